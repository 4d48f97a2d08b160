//! Saved models: one versioned, checksummed format that holds data and never code.
//!
//! A file is the magic bytes, the version (u32), the payload's length (u64), the payload, and the
//! CRC-32 of all that (u32). Numbers are little-endian. The payload is MessagePack with named
//! fields: a map from the kind of model to its state.

use std::borrow::Cow;
use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::error::{Error, Result, check_memory, ensure};
use crate::{Fleet, Forecaster, Model, Quantizer};

/// The line ends and the control byte show up a transfer in text mode.
const MAGIC: &[u8; 8] = b"RKAF\r\n\x1a\n";
const VERSION: u32 = 1;
const HEADER: usize = 20;
const CHECKSUM: usize = 4;

/// Saving and loading. A loaded model carries on bit for bit, on the same instruction set.
///
/// ```
/// use rkaf::{Config, Model, Persist, filters::Qklms};
///
/// let mut model = Config::new(Qklms::default()).build()?;
/// model.update(&[1.0], 2.0)?;
/// let mut copy = Model::from_bytes(&model.to_bytes()?)?;
/// assert_eq!(copy.update(&[3.0], 1.0)?, model.update(&[3.0], 1.0)?);
/// # Ok::<(), rkaf::Error>(())
/// ```
pub trait Persist: Sized {
    /// The model in the saved format.
    fn to_bytes(&self) -> Result<Vec<u8>>;

    /// Reads the saved format. Anything else gives [`Error::Invalid`].
    fn from_bytes(bytes: &[u8]) -> Result<Self>;

    /// Writes a file atomically: whatever happens, it is either the old file or the whole new one.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), &self.to_bytes()?)
    }

    /// Reads a file that [`save`](Self::save) wrote.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        Self::from_bytes(&read(path.as_ref())?)
    }
}

macro_rules! kinds {
    ($($kind:ident),*) => {
        /// Any kind of saved model.
        #[derive(Serialize, Deserialize)]
        pub(crate) enum Saved<'a> {
            $($kind(Cow<'a, $kind>),)*
        }

        impl Saved<'_> {
            fn check(&self) -> Result<()> {
                match self { $(Self::$kind(model) => model.check_loaded(),)* }
            }
        }

        $(impl Persist for $kind {
            fn to_bytes(&self) -> Result<Vec<u8>> {
                encode(&Saved::$kind(Cow::Borrowed(self)))
            }

            fn from_bytes(bytes: &[u8]) -> Result<Self> {
                match decode(bytes)? {
                    Saved::$kind(model) => Ok(model.into_owned()),
                    _ => Err(Error::Invalid(concat!("the saved model is not a ", stringify!($kind)).into())),
                }
            }
        })*
    };
}
kinds!(Model, Quantizer, Forecaster, Fleet);

/// A buffer that fails where a `Vec` would abort.
struct Buffer(Vec<u8>);

impl Write for Buffer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.try_reserve(bytes.len() + CHECKSUM)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

fn encode(saved: &Saved) -> Result<Vec<u8>> {
    let mut buffer = Buffer([MAGIC, &VERSION.to_le_bytes()[..], &[0; 8]].concat());
    rmp_serde::encode::write_named(&mut buffer, saved).map_err(|_| Error::Memory)?;
    let Buffer(mut bytes) = buffer;
    let length = (bytes.len() - HEADER) as u64;
    bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// The length of the whole file that these bytes begin.
fn read_header(bytes: &[u8]) -> Result<u64> {
    ensure!(bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic), "this is not a saved rkaf model");
    let Some(&[.., a, b, c, d]) = bytes.first_chunk::<12>().filter(|_| bytes.len() >= HEADER) else {
        return Err(Error::Invalid(format!("the saved model is truncated: it has {} bytes", bytes.len())));
    };
    let version = u32::from_le_bytes([a, b, c, d]);
    ensure!(
        version <= VERSION,
        "the saved model has format version {version}, newer than this rkaf's {VERSION}; upgrade rkaf"
    );
    let length = u64::from_le_bytes(std::array::from_fn(|i| bytes[12 + i]));
    Ok(length.saturating_add((HEADER + CHECKSUM) as u64))
}

pub(crate) fn decode(bytes: &[u8]) -> Result<Saved<'static>> {
    let (expected, found) = (read_header(bytes)?, bytes.len() as u64);
    ensure!(found >= expected, "the saved model is truncated: it has {found} of {expected} bytes");
    let (body, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
    let is_intact = found == expected && crc32fast::hash(body).to_le_bytes() == checksum;
    ensure!(is_intact, "the saved model is corrupt: its checksum does not match");

    check_memory(3 * bytes.len())?;
    let mut reader = rmp_serde::Deserializer::from_read_ref(&body[HEADER..]);
    reader.set_max_depth(64);
    let corrupt = |cause: String| Error::Invalid(format!("the saved model is corrupt: {cause}"));
    let saved = Saved::deserialize(&mut reader).map_err(|error| corrupt(error.to_string()))?;
    match saved.check() {
        Err(Error::Invalid(cause)) => Err(corrupt(cause)),
        outcome => outcome.map(|()| saved),
    }
}

/// Reads the header first, so that a large foreign file is refused at once.
pub(crate) fn read(path: &Path) -> Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    (&mut file).take(HEADER as u64).read_to_end(&mut bytes)?;
    file.take(read_header(&bytes)?).read_to_end(&mut bytes)?;
    Ok(bytes)
}

pub(crate) fn write_atomically(path: &Path, bytes: &[u8]) -> Result<()> {
    // Through a symbolic link, so that the link survives.
    let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let old = fs::metadata(&path).ok();
    ensure!(old.as_ref().is_none_or(|old| old.is_file()), "{} is not a regular file", path.display());
    let create = |path: &Path| File::options().write(true).create_new(true).open(path);
    let mut file =
        tempfile::Builder::new().prefix(".rkaf-").make_in(path.parent().unwrap_or(&path), create)?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file_mut().write_all(bytes)?;
    file.as_file().sync_all()?;
    file.persist(&path).map_err(|failure| failure.error)?;
    Ok(())
}
