//! NumPy's `.npy` files.
//!
//! `ndarray_npy` reads and writes the header. The data is moved here as bytes, since its type is
//! known only at run time, and so that a large array is read straight into its buffer.

mod dtype;

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::Path;

use ndarray_npy::npy::header::{Header, Layout};
use rayon::prelude::*;

use self::dtype::Dtype;
use super::{Elements, Scalar, Type};

pub const MAGIC: &[u8] = b"\x93NUMPY";

/// Enough for the 64 dimensions that NumPy allows.
const MAX_HEADER: u64 = 4096;
/// The header of an array of numbers has one pair of braces and one of parentheses.
const MAX_BRACKETS: usize = 2;
/// Values that one thread moves at a time.
const BATCH: usize = 1 << 14;

/// How many values lie along each dimension. A vector's components count as values.
#[derive(Clone, Debug, PartialEq)]
pub struct Shape(Vec<usize>);

impl Shape {
    /// One dimension, and a second for the components of vectors.
    pub fn flat(kind: Type, len: usize) -> Self {
        Self([len].into_iter().chain(Some(kind.components).filter(|count| *count > 1)).collect())
    }

    pub fn has_rows(&self) -> bool {
        self.0.len() > 1
    }

    /// The indices of the value at `place` in C's order, such as `[2, 3]`.
    pub fn indices(&self, mut place: usize) -> String {
        let mut indices = vec![0; self.0.len()];
        for (index, len) in indices.iter_mut().zip(&self.0).rev() {
            (place, *index) = (place / len, place % len);
        }
        format!("{indices:?}")
    }
}

/// An array in a file, with its header read.
pub struct Array {
    file: File,
    /// The type of each value, or of each part of a complex one.
    dtype: Dtype,
    pub shape: Shape,
    /// For each dimension, how many values apart neighbours are stored. Absent in C's order.
    strides: Option<Vec<usize>>,
    values: usize,
    /// The type that the values are stored as, where that is wider than the buffer's.
    wider: Option<Scalar>,
    kind: Type,
}

impl Array {
    /// Fails unless the file holds elements of `kind`, or if `may_be_wider`, of a wider type.
    pub fn open(path: &Path, kind: Type, may_be_wider: bool) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let Header { type_descriptor, layout, mut shape } = read_header(&mut file)?;
        let whole = type_descriptor.as_string().and_then(|text| Dtype::parse(text));
        let whole = whole.ok_or_else(not_numbers)?;
        let dtype = whole.part();
        let wider = dtype.wider_than(kind.scalar);
        let fits = dtype.is(kind.scalar) || (may_be_wider && wider.is_some());
        if !fits || (whole.is_complex() && kind.components != 2) {
            return Err(wrong_type(whole, kind));
        }

        let mut strides = layout.is_fortran().then(|| fortran_strides(&shape));
        if whole.is_complex() {
            shape.push(2);
            strides =
                strides.map(|it| it.iter().map(|it| it.saturating_mul(2)).chain([1]).collect());
        }
        let values = shape.iter().copied().fold(1, usize::saturating_mul);
        let needed = values.saturating_mul(wider.unwrap_or(kind.scalar).size()) as u64;
        let present = file.metadata()?.len().saturating_sub(file.stream_position()?);
        if present != needed {
            let why = format!("its header promises {needed} bytes of data, but it has {present}");
            return Err(io::Error::other(why));
        }
        Ok(Self { file, dtype, shape: Shape(shape), strides, values, wider, kind })
    }

    /// How many bytes it gives.
    pub fn bytes(&self) -> usize {
        self.values * self.kind.scalar.size()
    }

    /// The values as a buffer holds them: little-endian, in C's order, and of the buffer's type.
    pub fn read(mut self) -> io::Result<Elements> {
        let size = self.wider.unwrap_or(self.kind.scalar).size();
        let mut bytes = vec![0; self.values * size];
        self.file.read_exact(&mut bytes)?;
        if self.dtype.is_big_endian {
            bytes.par_chunks_mut(size).with_min_len(BATCH).for_each(<[u8]>::reverse);
        }
        if let Some(strides) = &self.strides {
            bytes = in_c_order(&bytes, size, &self.shape, strides);
        }
        match self.wider {
            Some(wider) => self.narrowed(&bytes, wider),
            None => Ok(bytes),
        }
    }

    /// Rounds floats to the nearest. A value that is out of the type's range is an error.
    fn narrowed(&self, bytes: &[u8], wider: Scalar) -> io::Result<Elements> {
        let scalar = self.kind.scalar;
        let mut narrowed = vec![0; self.bytes()];
        let narrow = |(place, (to, from)): (usize, (&mut [u8], &[u8]))| {
            let bits = wider.load(from);
            let encoded = if wider.is_float() {
                scalar.encode_float(wider.float_of(bits))
            } else {
                scalar.encode_int(wider.int_of(bits))
            };
            encoded.map(|encoded| scalar.store(encoded, to)).ok_or((place, bits))
        };
        let pairs = narrowed.par_chunks_mut(scalar.size()).zip(bytes.par_chunks(wider.size()));
        match pairs.enumerate().with_min_len(BATCH).map(narrow).find_map_first(Result::err) {
            None => Ok(narrowed),
            Some((place, bits)) => {
                let indices = self.shape.indices(place);
                let value = wider.show(bits);
                Err(io::Error::other(format!("{value}, at {indices}, does not fit in {scalar}")))
            }
        }
    }
}

/// Starts a file of `shape`. The buffer's bytes follow as they are.
pub fn write_header(file: impl Write, scalar: Scalar, shape: &Shape) -> io::Result<()> {
    let descriptor = format!("'{}'", Dtype::of(scalar).descriptor());
    let header = Header {
        type_descriptor: descriptor.parse().map_err(io::Error::other)?,
        layout: Layout::Standard,
        shape: shape.0.clone(),
    };
    header.write(file).map_err(io::Error::other)
}

/// Leaves the file at the start of its data.
fn read_header(file: &mut File) -> io::Result<Header> {
    let mut start = Vec::new();
    Read::take(&*file, MAX_HEADER).read_to_end(&mut start)?;
    if !start.starts_with(MAGIC) {
        return Err(io::Error::other("it is not a file that `numpy.save` wrote"));
    }
    // The parser takes very long over deeply nested text. A header is one line after its length.
    let line = start.iter().skip(MAGIC.len() + 4).take_while(|byte| **byte != b'\n');
    if line.filter(|byte| b"{([".contains(byte)).count() > MAX_BRACKETS {
        return Err(not_numbers());
    }
    let mut rest = &start[..];
    let header = Header::from_reader(&mut rest)
        .map_err(|error| io::Error::other(format!("its header is damaged: {error}")))?;
    file.seek(SeekFrom::Start((start.len() - rest.len()) as u64))?;
    Ok(header)
}

fn not_numbers() -> io::Error {
    io::Error::other("it holds records, text or objects, and not plain numbers")
}

fn wrong_type(found: Dtype, kind: Type) -> io::Error {
    let own = Dtype::of(kind.scalar);
    let advice = if kind.scalar.is_float() && !own.to_string().starts_with("float") {
        format!("NumPy has no such type, so save its bits as {own}")
    } else {
        format!("convert it with `.astype(numpy.{own})`")
    };
    io::Error::other(format!("it holds {found}, but the type here is {kind}; {advice}"))
}

/// In Fortran's order, the first index varies fastest.
fn fortran_strides(shape: &[usize]) -> Vec<usize> {
    let stride = |before: usize| shape[..before].iter().copied().fold(1, usize::saturating_mul);
    (0..shape.len()).map(stride).collect()
}

fn in_c_order(stored: &[u8], size: usize, Shape(shape): &Shape, strides: &[usize]) -> Vec<u8> {
    let mut ordered = vec![0; stored.len()];
    let fetch = |(mut place, value): (usize, &mut [u8])| {
        let mut offset = 0;
        for (len, stride) in shape.iter().zip(strides).rev() {
            offset += place % len * stride;
            place /= len;
        }
        value.copy_from_slice(&stored[offset * size..][..size]);
    };
    ordered.par_chunks_mut(size).enumerate().with_min_len(BATCH).for_each(fetch);
    ordered
}
