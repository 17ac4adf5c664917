//! Reading users' files, within a limit.

use std::fs;
use std::io;
use std::path::Path;

use crate::text::size;

/// Reads a file, or refuses it if it holds more than `limit` bytes.
pub fn read_bytes(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let metadata = fs::metadata(path)?;
    if !metadata.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    if metadata.len() > limit {
        return Err(io::Error::other(format!("larger than the limit of {}", size(limit))));
    }
    fs::read(path)
}

/// Reads a text file as an editor saved it, with any byte-order mark and line ending.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    Ok(encoding_rs::UTF_8.decode(&read_bytes(path, limit)?).0.replace("\r\n", "\n"))
}
