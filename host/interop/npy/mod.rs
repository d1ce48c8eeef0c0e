//! Reads and writes NumPy's `.npy` files.
//!
//! ```no_run
//! use stridewise::{Device, npy};
//!
//! let x = npy::load("x.npy", &Device::best())?;
//! npy::save("tanh.npy", &x.tanh().eval()?)?;
//! # Ok::<(), stridewise::Error>(())
//! ```

mod header;

use std::io::Write;
use std::path::Path;

use self::header::Header;
use super::{elements, file};
use crate::base::error::Result;
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::view::View;

/// Reads the array in a `.npy` file onto `device`.
///
/// It takes header versions 1 to 3, both byte orders, and every dtype that NumPy has too.
/// An array in Fortran order keeps that order in memory. A bool is true if its byte is not 0.
pub fn load(path: impl AsRef<Path>, device: &Device) -> Result<Tensor> {
    let path = path.as_ref();
    file::naming("read", path, || {
        let file = file::open(path)?;
        let Header { layout, dtype, is_big_endian } = header::read(&file)?;
        elements::read(&file, layout, dtype, is_big_endian, device)
    })
}

/// Writes a tensor or view, from any device, as a little-endian, row-major `.npy` file.
///
/// If this fails, a file that was at `path` is left as it was. bf16 and fp8 are refused.
pub fn save<'a>(path: impl AsRef<Path>, tensor: impl Into<View<'a>>) -> Result<()> {
    let (path, view) = (path.as_ref(), tensor.into());
    file::naming("write", path, || {
        let header = header::encode(view.dtype(), view.shape())?;
        file::replace(path, |file| {
            file.write_all(&header).map_err(file::file_error)?;
            elements::write(file, &view)
        })
    })
}
