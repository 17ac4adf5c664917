//! Bytes that lie somewhere in a file, compressed or not.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::fs::FileExt;

use serde::{Deserialize, Serialize};

use crate::text;

pub fn damaged(what: impl std::fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, format!("the file is damaged: {what}"))
}

const MAX_CODE_OBJECT: u64 = 256 << 20;

/// A reader of one range of a file. Several can share a file, as none moves its cursor.
#[derive(Clone)]
pub struct Region<'a> {
    file: &'a File,
    pub range: Range<u64>,
}

impl<'a> Region<'a> {
    pub fn new(file: &'a File, range: Range<u64>) -> Self {
        Self { file, range }
    }

    pub fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Takes the first `len` bytes away, and returns them.
    pub fn split_off(&mut self, len: u64) -> io::Result<Self> {
        if len > self.len() {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        let start = self.range.start;
        self.range.start += len;
        Ok(Self::new(self.file, start..start + len))
    }

    pub fn starts_with(&self, magic: &[u8]) -> bool {
        let mut found = vec![0; magic.len()];
        self.clone().read_exact(&mut found).is_ok() && found == magic
    }

    /// Passes over the zeros with which a linker aligns what follows.
    pub fn skip_padding(&mut self) -> io::Result<()> {
        let bytes = BufReader::new(self.clone()).bytes();
        for byte in bytes {
            if byte? != 0 {
                break;
            }
            self.range.start += 1;
        }
        Ok(())
    }
}

impl Read for Region<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = self.len().min(buffer.len() as u64) as usize;
        let read = self.file.read_at(&mut buffer[..len], self.range.start)?;
        self.range.start += read as u64;
        Ok(read)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Compression {
    None,
    Zlib,
    Zstd,
    /// One block, which can only be decompressed whole, to this length.
    Lz4(u64),
}

impl Compression {
    pub fn reader<'a>(self, mut region: Region<'a>) -> io::Result<Box<dyn Read + 'a>> {
        fn buffered(region: Region<'_>) -> impl BufRead {
            BufReader::with_capacity(1 << 16, region)
        }
        Ok(match self {
            Self::None => Box::new(region),
            Self::Zlib => Box::new(flate2::bufread::ZlibDecoder::new(buffered(region))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(buffered(region))?.single_frame()),
            Self::Lz4(len) => {
                let mut block = Vec::new();
                region.read_to_end(&mut block)?;
                let bytes = lz4_flex::block::decompress(&block, len as usize);
                Box::new(io::Cursor::new(bytes.map_err(io::Error::other)?))
            }
        })
    }
}

/// Where a code object is.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stored {
    in_file: Range<u64>,
    compression: Compression,
    /// Its place in what `in_file` decompresses to. One compressed bundle holds every target.
    decompressed: Range<u64>,
}

impl Stored {
    pub fn plain(region: &Region<'_>) -> Self {
        Self::compressed(region, Compression::None, 0..region.len())
    }

    pub fn compressed(region: &Region<'_>, compression: Compression, place: Range<u64>) -> Self {
        Self { in_file: region.range.clone(), compression, decompressed: place }
    }

    pub fn len(&self) -> u64 {
        self.decompressed.end - self.decompressed.start
    }

    /// How many bytes have to be decompressed to read it.
    pub fn cost(&self) -> u64 {
        self.decompressed.end
    }

    pub fn read(&self, file: &File) -> io::Result<Vec<u8>> {
        if self.len() > MAX_CODE_OBJECT {
            let limit = text::size(MAX_CODE_OBJECT);
            return Err(io::Error::other(format!("a code object is over the limit of {limit}")));
        }
        let read = || {
            let mut reader = self.compression.reader(Region::new(file, self.in_file.clone()))?;
            io::copy(&mut reader.by_ref().take(self.decompressed.start), &mut io::sink())?;
            let mut bytes = vec![0; self.len() as usize];
            reader.read_exact(&mut bytes).map(|()| bytes)
        };
        read().map_err(|error| damaged(format_args!("a code object cannot be read ({error})")))
    }
}

/// Reads the little-endian fields of a header.
pub trait Fields: Read {
    fn field<const N: usize>(&mut self) -> io::Result<u64> {
        let mut bytes = [0; 8];
        self.read_exact(&mut bytes[..N])?;
        Ok(u64::from_le_bytes(bytes))
    }
}

impl<R: Read + ?Sized> Fields for R {}
