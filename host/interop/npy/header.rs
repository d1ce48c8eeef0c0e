//! The header of a `.npy` file.

use std::fs::File;
use std::io::Read;

use npyz::{Endianness, NpyHeader, Order, TypeStr, WriteOptions, WriterBuilder};
use stridewise_kernels::dtype::DType;

use crate::base::error::{Error, Result, ensure, error};
use crate::base::layout::{Layout, Shape, checked_len};
use crate::interop::file::{file_error, read_header};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The most bytes in a header with its padding. NumPy's own limit is 10,000.
const MAX_HEADER: u64 = 1 << 20;

/// The most bytes in a header without its padding. No supported array comes near.
const MAX_TEXT: usize = 4096;

pub(super) struct Header {
    pub layout: Layout,
    pub dtype: DType,
    pub is_big_endian: bool,
}

/// NumPy's type string for `dtype`, without the byte order.
fn code(dtype: DType) -> Option<String> {
    let kind = match dtype {
        DType::BF16 | DType::F8E4M3 | DType::F8E5M2 => return None,
        DType::Bool => 'b',
        _ if dtype.is_float() => 'f',
        _ if dtype.is_signed() => 'i',
        _ => 'u',
    };
    Some(format!("{kind}{}", dtype.size()))
}

/// Everything that comes before the elements.
pub(super) fn encode(dtype: DType, shape: &[usize]) -> Result<Vec<u8>> {
    let code = code(dtype)
        .ok_or_else(|| error!(DType, ".npy has no {dtype}; cast to f32, or use safetensors"))?;
    let order = if dtype.size() == 1 { '|' } else { '<' };
    let descr: TypeStr = format!("{order}{code}").parse().map_err(file_error)?;
    WriteOptions::new_header_only()
        .dtype(npyz::DType::Plain(descr))
        .shape(&shape.iter().map(|&size| size as u64).collect::<Vec<_>>())
        .writer(Vec::new())
        .write_header_only()
        .map_err(file_error)
}

/// Reads the header, and leaves the file at the first element.
pub(super) fn read(file: &File) -> Result<Header> {
    let text = read_text(file)?;
    let shape = screen(&text)?;
    // Python 2 wrote sizes as `3L`.
    let text = text.replace("L,", ",").replace("L)", ")");
    let framed = [MAGIC, &[3, 0], &(text.len() as u32).to_le_bytes(), text.as_bytes()].concat();
    let header = NpyHeader::from_reader(&*framed).map_err(|cause| {
        // A syntax error goes on to mark its position over several lines.
        let cause = cause.to_string();
        error!(File, "its header is not valid: {}", cause.lines().next().unwrap_or_default())
    })?;
    let npyz::DType::Plain(descr) = header.dtype() else { return Err(invalid(&text)) };
    let own_code = Some(format!("{}{}", descr.type_char(), descr.size_field()));
    let dtype = DType::ARITHMETIC.iter().copied().find(|&dtype| code(dtype) == own_code);
    let dtype = dtype.ok_or_else(|| {
        error!(File, "dtype '{descr}' is not supported: only bools, integers, f16, f32 and f64 are")
    })?;
    let layout = match header.order() {
        Order::C => Layout::row_major(&shape)?,
        Order::Fortran => Layout::dense(&shape, (0..shape.len()).rev())?,
    };
    Ok(Header { layout, dtype, is_big_endian: descr.endianness() == Endianness::Big })
}

fn read_text(file: &File) -> Result<String> {
    let mut start = Vec::new();
    file.take(MAGIC.len() as u64 + 2).read_to_end(&mut start).map_err(file_error)?;
    ensure!(!start.starts_with(b"PK"), File, "it is a zip archive such as .npz, not a .npy file");
    let width = match start.strip_prefix(MAGIC) {
        Some([1, 0]) => 2,
        Some([2 | 3, 0]) => 4,
        Some([major, minor]) => {
            return Err(error!(File, ".npy version {major}.{minor} is not supported"));
        }
        _ => return Err(error!(File, "it does not start as a .npy file does")),
    };
    Ok(String::from_utf8_lossy(read_header(file, width, MAX_HEADER)?.trim_ascii()).into_owned())
}

/// The shape, if `text` is fit for npyz. That crate takes exponential time over nested brackets,
/// and overflows on a huge shape.
fn screen(text: &str) -> Result<Shape> {
    ensure!(
        !text.contains('['),
        File,
        "structured and date dtypes are not supported, and its header is {:?}",
        excerpt(text)
    );
    let is_flat = text.len() <= MAX_TEXT && text.matches(['{', '(']).eq(["{", "("]);
    let tuple = text.split(['(', ')']).nth(1).filter(|_| is_flat).ok_or_else(|| invalid(text))?;
    let sizes = tuple.trim().split_terminator(',');
    let shape = sizes.map(|size| size.trim().trim_end_matches('L').parse());
    let shape = shape.collect::<Result<Shape, _>>().map_err(|_| invalid(text))?;
    checked_len(&shape).map_err(file_error)?;
    Ok(shape)
}

fn invalid(text: &str) -> Error {
    error!(File, "its header is not valid: {:?}", excerpt(text))
}

fn excerpt(text: &str) -> &str {
    &text[..text.floor_char_boundary(120)]
}
