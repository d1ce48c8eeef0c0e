//! Results whose size depends on a mask's values. Building one waits for the device.

use stridewise_kernels::dtype::DType::{Bool, I64, U32};

use crate::base::error::{Result, ensure, error};
use crate::base::integer::Integer;
use crate::base::layout::Shape;
use crate::base::method::axis_of;
use crate::device::Device;
use crate::expr::Expr;
use crate::expr::forward::forward;
use crate::expr::join::stack;
use crate::expr::node::{in_order, shared_device};
use crate::job::scatter::MAX_INDICES;
use crate::tensor::Tensor;

impl<'a> Expr<'a> {
    /// The i64 indices of the elements that are not zero, in row-major order. The shape is
    /// `[rank, count]`: a row for each axis. This call evaluates `self`, and waits for the count.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![0, 7, 0, 8, 0, 9], [2, 3])?;
    /// assert_eq!(x.nonzero().eval()?.to_vec::<i64>()?, [0, 1, 1, 1, 0, 2]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "argwhere")]
    pub fn nonzero(&self) -> Self {
        let build = || {
            let (name, device) = ("nonzero", device_of("nonzero", &[self])?);
            let shape = self.shape()?;
            ensure!(!shape.is_empty(), Shape, "{name}: the expression has no axis");
            let positions = Expr::from(positions_of_true(name, self, &device)?);
            let index = |axis: usize| {
                let stride: usize = shape[axis + 1..].iter().product();
                let index = positions.cast(I64).floor_divide(stride);
                if axis == 0 { index } else { index % shape[axis] }
            };
            Ok(stack(0, (0..shape.len()).map(index)))
        };
        build().unwrap_or_else(Self::failed)
    }

    /// The slices for which `mask` is not zero. The mask has the shape of one or more axes from `axis`
    /// on, and one axis takes their place. This call evaluates the mask, and waits for the count.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![1, -2, 3, 4], [2, 2])?;
    /// assert_eq!(x.compress(0, x.greater(0)).eval()?.to_vec::<i32>()?, [1, 3, 4]);
    /// assert_eq!(x.compress(1, x.min(0).greater(0)).eval()?.to_vec::<i32>()?, [1, 3]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "masked_select", alias = "extract", alias = "filter")]
    pub fn compress(&self, axis: impl Integer, mask: impl Into<Self>) -> Self {
        let (name, mask) = ("compress", mask.into());
        let build = || {
            let (device, shape, own) =
                (device_of(name, &[self, &mask])?, self.shape()?, mask.shape()?);
            let axis = axis_of(name, axis.wide(), shape)?;
            ensure!(
                !own.is_empty() && shape[axis..].starts_with(own),
                Shape,
                "{name}: a mask of shape {own:?} does not fit shape {shape:?} from axis {axis} on"
            );
            let flat =
                [&shape[..axis], &[own.iter().product()], &shape[axis + own.len()..]].concat();
            Ok(self
                .reshape(Shape::from_vec(flat))
                .take(axis, positions_of_true(name, &mask, &device)?))
        };
        build().unwrap_or_else(Self::failed)
    }
}

forward! {
    "Expr":
    nonzero()
    compress(axis: impl Integer, mask: impl Into<Expr<'a>>)
}

/// The last of the operands is the mask.
fn device_of(name: &str, operands: &[&Expr<'_>]) -> Result<Device> {
    let nodes =
        operands.iter().map(|operand| operand.node().cloned()).collect::<Result<Vec<_>>>()?;
    let is_slot = in_order(&nodes[nodes.len() - 1..]).iter().any(|node| node.slot().is_some());
    ensure!(
        !is_slot && !nodes[0].is_open,
        Argument,
        "{name}: the result's size needs the mask's values at once, but the operands of a program or an update have none yet"
    );
    shared_device(name, &nodes)?.ok_or_else(|| {
        error!(Device, "{name}: the expression reads no tensor, so it has no device")
    })
}

/// The row-major position of each element that is not zero, as a u32.
fn positions_of_true(name: &'static str, mask: &Expr<'_>, device: &Device) -> Result<Tensor> {
    let len: usize = mask.shape()?.iter().product();
    ensure!(
        len <= MAX_INDICES,
        Limit,
        "{name}: {len} elements are above the limit of {MAX_INDICES}"
    );
    let mask = mask.cast(Bool).eval_on(device)?;
    match mask.count_nonzero(..).eval()?.item::<i64>()? {
        0 => Tensor::zeros([0], U32, device),
        count => Expr::from(&mask).positions_of_true(name, count as usize).eval(),
    }
}
