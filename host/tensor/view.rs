//! Views: borrowed elements under a layout of their own.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use stridewise_kernels::dtype::DType;

use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::integer::{AxisRange, Integer};
use crate::base::layout::Layout;
use crate::base::method::{Method, chunk_ranges, for_each_layout_method, listed};
use crate::device::Device;
use crate::device::region::Region;

/// Borrowed elements with a shape and strides. Use it as [`View`] or [`ViewMut`].
///
/// The layout methods take the view and give another over the same memory. None copies.
#[derive(Clone)]
pub struct TensorView<Borrow> {
    pub(crate) region: Region,
    borrow: PhantomData<Borrow>,
}

/// A view that reads, like `&[T]`.
pub type View<'a> = TensorView<&'a ()>;

/// A view that reads and writes, like `&mut [T]`.
pub type ViewMut<'a> = TensorView<&'a mut ()>;

/// The methods that read a tensor or view. `Self` has a `region`.
macro_rules! common_methods {
    () => {
        /// The size of each axis.
        pub fn shape(&self) -> &[usize] {
            &self.region.layout.shape
        }

        /// The distance between neighbours along each axis, in elements.
        pub fn strides(&self) -> &[isize] {
            &self.region.layout.strides
        }

        /// The number of axes.
        pub fn rank(&self) -> usize {
            self.region.layout.rank()
        }

        /// The number of elements.
        pub fn len(&self) -> usize {
            self.region.layout.len()
        }

        /// Whether some axis has size 0.
        pub fn is_empty(&self) -> bool {
            self.len() == 0
        }

        /// The type of the elements.
        pub fn dtype(&self) -> DType {
            self.region.dtype
        }

        /// The device that holds the elements.
        pub fn device(&self) -> &Device {
            &self.region.device
        }

        /// The address of the element whose indices are all 0: a `CUdeviceptr` on a GPU, an exposed
        /// pointer on the CPU. Other code must use it in the order of this device's stream, and
        /// may write only through the address of something that is borrowed mutably.
        pub fn address(&self) -> u64 {
            self.region.address()
        }

        /// Whether the elements lie in row-major order without gaps.
        pub fn is_row_major(&self) -> bool {
            self.region.layout.is_row_major()
        }
    };
}

pub(crate) use common_methods;

impl<Borrow> TensorView<Borrow> {
    /// # Safety
    /// The region must hold valid elements that stay alive for the borrow, and that nothing else
    /// writes. For a mutable view they must be distinct, and nothing else may read them either.
    pub(crate) unsafe fn new(region: Region) -> Self {
        Self { region, borrow: PhantomData }
    }

    /// Views memory that something else owns. `address` is that of the element whose indices are
    /// all 0: a `CUdeviceptr` on a GPU, an exposed pointer on the CPU. Strides count elements.
    ///
    /// # Safety
    /// - Every element must be a valid value of `dtype` (0 or 1 for bool) that `device` can reach,
    ///   and all must lie in one allocation.
    /// - Nothing else may write them. For a [`ViewMut`], nothing else may read them either, and
    ///   no two indices may share an element.
    /// - Both must hold not only while the view lives, but until the work that was queued on it is
    ///   done. So other users of the memory, and its freeing, must be ordered with the device's
    ///   stream: by running on it, by an [`Event`](crate::Event), or by [`Device::synchronize`].
    pub unsafe fn from_raw_parts(
        address: u64,
        dtype: DType,
        shape: impl AsRef<[usize]>,
        strides: impl AsRef<[isize]>,
        device: &Device,
    ) -> Result<Self> {
        let layout = Layout::strided(shape.as_ref(), strides.as_ref())?;
        ensure!(
            layout.len() == 0 || address != 0 && address.is_multiple_of(dtype.size() as u64),
            Argument,
            "from_raw_parts: address {address:#x} is null or not aligned for {dtype}"
        );
        // SAFETY: the caller's conditions are those of `new`.
        Ok(unsafe { Self::new(Region { device: device.clone(), origin: address, dtype, layout }) })
    }

    fn relaid(mut self, method: Method) -> Result<Self> {
        method.apply(&mut self.region.layout)?;
        Ok(self)
    }

    /// A shared view of the same elements, leaving this one to be used again.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the new view borrows this one.
        unsafe { View::new(self.region.clone()) }
    }

    /// The parts of `axis` before `index` and from it on. Mutable ones can be written together.
    ///
    /// ```
    /// # use stridewise::{Tensor, update_all};
    /// let mut x = Tensor::from_vec(vec![1, 2, 3, 4], [4])?;
    /// update_all(x.view_mut().split_at(0, 2)?, |(a, b)| (-b, a))?;
    /// assert_eq!(x.to_vec::<i32>()?, [-3, -4, 1, 2]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn split_at(self, axis: impl Integer, index: usize) -> Result<(Self, Self)> {
        // SAFETY: the parts are disjoint, and take this view's place.
        let part = |is_second| unsafe {
            self.part(Method::SplitAt { axis: axis.wide(), index, is_second })
        };
        Ok((part(false)?, part(true)?))
    }

    /// The consecutive parts of `axis` that have `size` indices each. The last may have fewer.
    #[doc(alias = "split")]
    pub fn chunks(
        self,
        axis: impl Integer,
        size: usize,
    ) -> Result<impl ExactSizeIterator<Item = Self> + DoubleEndedIterator> {
        Ok(chunk_ranges(axis.wide(), size, self.shape())?.map(move |range| {
            // SAFETY: the parts are disjoint, each is made once, and they take this view's place.
            unsafe { self.part(Method::slice(axis, range, 1)) }
                .expect("the range is within the axis")
        }))
    }

    /// A part that leaves this view alive.
    ///
    /// # Safety
    /// If the view is mutable, nothing else may use the part's elements through it.
    unsafe fn part(&self, method: Method) -> Result<Self> {
        // SAFETY: passed on from the caller.
        unsafe { Self::new(self.region.clone()) }.relaid(method)
    }

    common_methods!();
}

macro_rules! layout_methods {
    ($apart:tt $repeating:tt) => {
        layout_methods!(@for [Borrow] TensorView<Borrow>, $apart);
        layout_methods!(@for [] View<'_>, $repeating);
    };
    (@for [$($borrow:ident)?] $view:ty,
        {$($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($arg:ident: $type:ty),*) = $method:expr;)*}) => {
        impl<$($borrow)?> $view {
            $(
                $(#[$doc])*
                pub fn $name<$($generics)*>(self, $($arg: $type),*) -> Result<Self> {
                    self.relaid($method)
                }
            )*
        }
    };
}

for_each_layout_method!(layout_methods);

impl<'a> View<'a> {
    /// Views host memory as a row-major CPU tensor.
    pub fn from_slice<T: Element>(values: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        let region = Region::over_host(values.as_ptr(), values.len(), shape.as_ref())?;
        // SAFETY: the region is exactly the borrowed slice.
        Ok(unsafe { Self::new(region) })
    }
}

impl<'a> ViewMut<'a> {
    /// Views host memory as a row-major CPU tensor that can be written.
    pub fn from_mut_slice<T: Element>(
        values: &'a mut [T],
        shape: impl AsRef<[usize]>,
    ) -> Result<Self> {
        let region = Region::over_host(values.as_mut_ptr(), values.len(), shape.as_ref())?;
        // SAFETY: the region is exactly the exclusively borrowed slice.
        Ok(unsafe { Self::new(region) })
    }

    /// A mutable view of the same elements, leaving this one to be used again.
    pub fn view_mut(&mut self) -> ViewMut<'_> {
        // SAFETY: the new view borrows this one exclusively.
        unsafe { ViewMut::new(self.region.clone()) }
    }
}

impl<'a, Borrow> From<&'a TensorView<Borrow>> for View<'a> {
    fn from(view: &'a TensorView<Borrow>) -> Self {
        view.view()
    }
}

impl<'a> From<&'a mut ViewMut<'_>> for ViewMut<'a> {
    fn from(view: &'a mut ViewMut<'_>) -> Self {
        view.view_mut()
    }
}
