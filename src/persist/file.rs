//! Files on disk.

use std::fs::{self, File};
use std::io::{ErrorKind, Read, Write};
use std::path::Path;

use super::container::{HEADER, read_header};
use crate::error::{Result, ensure};

/// Reads the header first, so that a large foreign file is refused at once.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let mut file = File::open(path)?;
    let mut bytes = Vec::new();
    (&mut file).take(HEADER as u64).read_to_end(&mut bytes)?;
    let (_, length) = read_header(&bytes)?;
    file.take(length).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    // Through a symbolic link, so that the link survives.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(|old| old.is_file()), "{} is not a regular file", path.display());
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let folder = path.parent().unwrap_or(&path);
    let mut file = tempfile::Builder::new().prefix(".rkaf-").make_in(folder, create)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    sync(folder)
}

/// Makes a rename outlast a power cut, where the system lets a folder be opened and synced.
fn sync(folder: &Path) -> Result<()> {
    use ErrorKind::{InvalidInput, PermissionDenied, Unsupported};
    match File::open(folder).and_then(|folder| folder.sync_all()) {
        Err(error) if matches!(error.kind(), InvalidInput | PermissionDenied | Unsupported) => Ok(()),
        outcome => Ok(outcome?),
    }
}
