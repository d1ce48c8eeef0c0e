//! Moves a tensor's elements from and to a file.

use std::fs::File;
use std::io::{Read, Write};

use stridewise_kernels::dtype::DType;

use super::file::{file_error, require};
use crate::base::element::with_element;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::memory::pointer_to;
use crate::device::Device;
use crate::tensor::Tensor;
use crate::tensor::view::View;

const _: () = assert!(cfg!(target_endian = "little"), "files are written as memory holds them");

/// Reads the elements of a dense `layout` from the file's position.
pub(super) fn read(
    mut file: &File,
    layout: Layout,
    dtype: DType,
    is_big_endian: bool,
    device: &Device,
) -> Result<Tensor> {
    let len = layout.len() * dtype.size();
    require(file, len as u64, format_args!("{dtype} of shape {:?}", layout.shape))?;
    let tensor = Tensor::uninitialised(layout, dtype, &Device::cpu())?;
    let start = pointer_to(tensor.region.address());
    // SAFETY: the new tensor owns these bytes, which are zeroed before they are borrowed.
    let bytes = unsafe {
        start.write_bytes(0, len);
        std::slice::from_raw_parts_mut(start, len)
    };
    file.read_exact(bytes).map_err(file_error)?;
    if dtype == DType::Bool {
        // NumPy takes any other byte as true, but in a Rust bool it is undefined behaviour.
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    } else if is_big_endian {
        bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    if *device == Device::cpu() { Ok(tensor) } else { tensor.to_device(device) }
}

/// Writes the elements little-endian, in row-major order.
pub(super) fn write(file: &mut File, view: &View<'_>) -> Result<()> {
    if view.is_empty() {
        return Ok(());
    }
    if *view.device() != Device::cpu() || !view.is_row_major() {
        return with_element!(view.dtype(), T => {
            write(file, &View::from_slice(&view.to_vec::<T>()?, view.shape())?)
        });
    }
    let region = &view.region;
    // SAFETY: a row-major view on the CPU borrows exactly these bytes, and no dtype has padding.
    let bytes = unsafe { std::slice::from_raw_parts(pointer_to(region.address()), region.bytes()) };
    file.write_all(bytes).map_err(file_error)
}
