//! What every version of the format shares: a header, MessagePack values in a row, and a checksum.

use std::io::Write;

use rmpv::Value;

use super::field::Field;
use crate::error::{Error, Result};
use crate::memory::check_allocation;

/// The line ends and the control byte show up a transfer in text mode.
const MAGIC: &[u8; 8] = b"RKAF\r\n\x1a\n";
const VERSION: u32 = 2;
/// The magic bytes, the version and the payload's length.
pub(super) const HEADER: usize = 20;
const CHECKSUM: usize = 4;
/// Well beyond any model, and well within the stack. The decoder counts two for each level.
const MAX_DEPTH: usize = 128;

/// Writes values one after another. It fails where a `Vec` would abort.
#[derive(Default)]
pub(super) struct Writer(pub Vec<u8>);

impl Writer {
    pub fn push(&mut self, value: Result<Value>) -> Result<()> {
        rmpv::encode::write_value(self, &value?).map_err(|_| Error::Memory)
    }
}

impl Write for Writer {
    #[inline]
    fn write(&mut self, bytes: &[u8]) -> std::io::Result<usize> {
        self.0.try_reserve(bytes.len() + CHECKSUM)?;
        self.0.write(bytes)
    }

    fn flush(&mut self) -> std::io::Result<()> {
        Ok(())
    }
}

/// Reads values one after another.
pub(super) struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    pub fn new(payload: &'a [u8]) -> Result<Self> {
        // The model and the numbers on their way to it, some of which cannot fail cleanly.
        check_allocation(3 * payload.len())?;
        Ok(Self(payload))
    }

    /// Decodes the next value, and hands it to `read` under this name.
    pub fn next<T>(&mut self, name: &str, read: impl FnOnce(Field) -> Result<T>) -> Result<T> {
        let value = rmpv::decode::value_ref::read_value_ref_with_max_depth(&mut self.0, MAX_DEPTH)
            .map_err(|error| Error::invalid(format_args!("{name} is not MessagePack: {error}")))?;
        read(Field::new(name, &value))
    }

    pub fn is_at_end(&self) -> bool {
        self.0.is_empty()
    }
}

/// A whole file around the payload that `write` gives.
pub(super) fn seal(write: impl FnOnce(&mut Writer) -> Result<()>) -> Result<Vec<u8>> {
    let mut writer = Writer([MAGIC, &VERSION.to_le_bytes()[..], &[0; 8]].concat());
    write(&mut writer)?;
    let Writer(mut bytes) = writer;
    let length = (bytes.len() - HEADER) as u64;
    bytes[HEADER - 8..HEADER].copy_from_slice(&length.to_le_bytes());
    bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
    Ok(bytes)
}

/// The version, and the length of the whole file that these bytes begin.
pub(super) fn read_header(bytes: &[u8]) -> Result<(u32, u64)> {
    if !bytes.iter().zip(MAGIC).all(|(byte, magic)| byte == magic) {
        return Err(Error::Corrupt("this is not a saved rkaf model".into()));
    }
    if bytes.len() < HEADER {
        return Err(Error::Corrupt(format!("the saved model is truncated: it has {} bytes", bytes.len())));
    }
    let version = u32::from_le_bytes(std::array::from_fn(|i| bytes[8 + i]));
    let length = u64::from_le_bytes(std::array::from_fn(|i| bytes[12 + i]));
    match version {
        0 => Err(Error::Corrupt("the saved model is corrupt: there is no format version 0".into())),
        1..=VERSION => Ok((version, length.saturating_add((HEADER + CHECKSUM) as u64))),
        _ => Err(Error::Newer { version, supported: VERSION }),
    }
}

/// The version and the payload of a file that is intact.
pub(super) fn open(bytes: &[u8]) -> Result<(u32, &[u8])> {
    let (version, expected) = read_header(bytes)?;
    let found = bytes.len() as u64;
    if found < expected {
        return Err(Error::Corrupt(format!(
            "the saved model is truncated: it has {found} of {expected} bytes"
        )));
    }
    let (body, checksum) = bytes.split_at(bytes.len() - CHECKSUM);
    if found > expected || crc32fast::hash(body).to_le_bytes() != checksum {
        return Err(Error::Corrupt("the saved model is corrupt: its checksum does not match".into()));
    }
    Ok((version, &body[HEADER..]))
}
