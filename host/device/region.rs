//! A description of elements in memory, which owns and borrows nothing.

use stridewise_kernels::dtype::DType;

use crate::base::element::Element;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::memory::address_of;
use crate::device::Device;

#[derive(Clone)]
pub(crate) struct Region {
    pub device: Device,
    /// The address from which the layout counts.
    pub origin: u64,
    pub dtype: DType,
    pub layout: Layout,
}

impl Region {
    /// A row-major region over `len` host elements.
    pub fn over_host<T: Element>(start: *const T, len: usize, shape: &[usize]) -> Result<Self> {
        Self::over(Device::cpu(), address_of(start), T::DTYPE, len, shape)
    }

    /// A row-major region over `len` elements.
    pub fn over(
        device: Device,
        origin: u64,
        dtype: DType,
        len: usize,
        shape: &[usize],
    ) -> Result<Self> {
        let layout = Layout::row_major(shape)?;
        crate::base::error::ensure!(
            layout.len() == len,
            Shape,
            "shape {shape:?} needs {} elements, but {len} were given",
            layout.len()
        );
        Ok(Self { device, origin, dtype, layout })
    }

    /// The address of the element whose indices are all 0.
    pub fn address(&self) -> u64 {
        self.origin.wrapping_add_signed(self.layout.offset as i64 * self.dtype.size() as i64)
    }

    /// The addresses that its elements cover, if it has any.
    pub fn extent(&self) -> std::ops::Range<u64> {
        let [below, above] =
            self.layout.reach().map(|elements| (elements * self.dtype.size()) as u64);
        self.address() - below..self.address() + above + self.dtype.size() as u64
    }

    pub fn bytes(&self) -> usize {
        self.layout.len() * self.dtype.size()
    }
}
