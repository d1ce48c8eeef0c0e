//! Views: borrowed elements under a layout of their own.

use std::marker::PhantomData;
use std::ops::RangeBounds;

use stridewise_kernels::dtype::DType;

use crate::base::element::Element;
use crate::base::error::{Result, ensure};
use crate::base::layout::Layout;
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

    fn relaid(mut self, change: impl FnOnce(&mut Layout) -> Result<()>) -> Result<Self> {
        change(&mut self.region.layout)?;
        Ok(self)
    }

    /// A shared view of the same elements, leaving this one to be used again.
    pub fn view(&self) -> View<'_> {
        // SAFETY: the new view borrows this one.
        unsafe { View::new(self.region.clone()) }
    }

    /// Keeps `range` of `axis`.
    pub fn slice(self, axis: usize, range: impl RangeBounds<usize>) -> Result<Self> {
        self.slice_step(axis, range, 1)
    }

    /// Keeps every `step`-th index in `range` of `axis`. A negative step starts from the range's
    /// last index, so `slice_step(axis, .., -1)` reverses the axis.
    pub fn slice_step(
        self,
        axis: usize,
        range: impl RangeBounds<usize>,
        step: isize,
    ) -> Result<Self> {
        self.relaid(|layout| layout.slice(axis, range, step))
    }

    /// Fixes `axis` at `index` and drops it.
    pub fn index(self, axis: usize, index: usize) -> Result<Self> {
        self.relaid(|layout| layout.index(axis, index))
    }

    /// Reorders the axes: new axis `i` is old axis `axes[i]`.
    pub fn permute(self, axes: impl AsRef<[usize]>) -> Result<Self> {
        self.relaid(|layout| layout.permute(axes.as_ref()))
    }

    /// Swaps two axes.
    #[doc(alias = "swapaxes")]
    pub fn transpose(self, a: usize, b: usize) -> Result<Self> {
        self.relaid(|layout| layout.transpose(a, b))
    }

    /// Reverses `axis`.
    pub fn flip(self, axis: usize) -> Result<Self> {
        self.relaid(|layout| layout.flip(axis))
    }

    /// Adds an axis of size 1, which becomes `axis`.
    #[doc(alias = "expand_dims")]
    pub fn unsqueeze(self, axis: usize) -> Result<Self> {
        self.relaid(|layout| layout.unsqueeze(axis))
    }

    /// Drops `axis`, whose size must be 1.
    pub fn squeeze(self, axis: usize) -> Result<Self> {
        self.relaid(|layout| layout.squeeze(axis))
    }

    /// Merges a range of axes into one, so `flatten(..)` gives a vector. Fails where
    /// [`reshape`](Self::reshape) would.
    pub fn flatten(self, axes: impl RangeBounds<usize>) -> Result<Self> {
        self.relaid(|layout| layout.flatten(axes))
    }

    /// The same elements in row-major order under another shape, of which one size may be
    /// [`INFER`](crate::INFER). Fails where that needs a copy, which
    /// [`to_row_major`](Self::to_row_major) makes.
    pub fn reshape(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.relaid(|layout| layout.reshape("reshape", shape.as_ref()))
    }

    /// Lays this view on chosen axes of a larger operand: the result has `rank` axes, of which
    /// `axes[i]` is this view's axis `i` and the others have size 1.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![1, 2, 3, 4, 5, 6], [2, 3])?;
    /// let per_row = Tensor::from_vec(vec![10, 100], [2])?;
    /// let y = (&x * per_row.along(2, [0])?).eval()?;
    /// assert_eq!(y.to_vec::<i32>()?, [10, 20, 30, 400, 500, 600]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    pub fn along(self, rank: usize, axes: impl AsRef<[usize]>) -> Result<Self> {
        self.relaid(|layout| layout.along(rank, axes.as_ref()))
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
    pub fn split_at(self, axis: usize, index: usize) -> Result<(Self, Self)> {
        ensure!(
            index <= self.region.layout.size("split_at", axis)?,
            Shape,
            "split_at: {index} is past the end of axis {axis} of shape {:?}",
            self.shape()
        );
        // SAFETY: the parts are disjoint, and take this view's place.
        Ok(unsafe { (self.part(axis, ..index), self.part(axis, index..)) })
    }

    /// The consecutive parts of `axis` that have `size` indices each. The last may have fewer.
    #[doc(alias = "split")]
    pub fn chunks(
        self,
        axis: usize,
        size: usize,
    ) -> Result<impl ExactSizeIterator<Item = Self> + DoubleEndedIterator> {
        let len = self.region.layout.size("chunks", axis)?;
        ensure!(size != 0, Argument, "chunks: the size is 0");
        Ok((0..len).step_by(size).map(move |start| {
            // SAFETY: the parts are disjoint, each is made once, and they take this view's place.
            unsafe { self.part(axis, start..start + size.min(len - start)) }
        }))
    }

    /// A slice that leaves this view alive. The range must lie within the axis.
    ///
    /// # Safety
    /// If the view is mutable, nothing else may use the part's elements through it.
    unsafe fn part(&self, axis: usize, range: impl RangeBounds<usize>) -> Self {
        // SAFETY: passed on from the caller.
        let whole = unsafe { Self::new(self.region.clone()) };
        whole.slice(axis, range).expect("the range is within the axis")
    }

    common_methods!();
}

impl<'a> View<'a> {
    /// Views host memory as a row-major CPU tensor.
    pub fn from_slice<T: Element>(values: &'a [T], shape: impl AsRef<[usize]>) -> Result<Self> {
        let region = Region::over_host(values.as_ptr(), values.len(), shape.as_ref())?;
        // SAFETY: the region is exactly the borrowed slice.
        Ok(unsafe { Self::new(region) })
    }

    /// Repeats the elements to fill `shape`, by NumPy's rule. Operators do this by themselves.
    pub fn broadcast_to(self, shape: impl AsRef<[usize]>) -> Result<Self> {
        self.relaid(|layout| layout.broadcast_to(shape.as_ref()))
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
