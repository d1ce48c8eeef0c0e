//! The zeta function that refuses arguments outside its plain domain.

use stridewise_kernels::dtype::DType;

use crate::base::error::{Result, ensure, error};
use crate::base::layout::Shape;
use crate::device::Device;
use crate::expr::{Expr, ops};
use crate::tensor::view::View;

/// libnd4j's Hurwitz zeta: an error unless `x` and `q` are floats of one shape, with every `x > 1`
/// and every `q > 0`. NaN is refused too.
///
/// The check runs now. It copies one byte for each element to the host, and so waits for the
/// device. [`ops::zeta`] does not, since it gives NaN for elements outside the domain.
pub fn zeta<'a>(x: impl Into<View<'a>>, q: impl Into<View<'a>>) -> Result<Expr<'a>> {
    let (x, q) = (x.into(), q.into());
    ensure!(
        x.shape() == q.shape(),
        Shape,
        "zeta: x and q must have one shape, not {:?} and {:?}",
        x.shape(),
        q.shape()
    );
    for dtype in [x.dtype(), q.dtype()] {
        ensure!(dtype.is_float(), DType, "zeta: x and q must be floats, not {dtype}");
    }
    let result = ops::zeta(x.clone(), q.clone());
    result.dtype()?;
    let verdicts = x.greater(1).logical_and(q.greater(0)).eval_row_major()?.to_vec::<bool>()?;
    let Some(mut position) = verdicts.iter().position(|is_valid| !is_valid) else {
        return Ok(result);
    };
    let mut index = Shape::from_slice(x.shape());
    for entry in index.iter_mut().rev() {
        (position, *entry) = (position / *entry, position % *entry);
    }
    let (x, q) = (element(x, &index)?, element(q, &index)?);
    Err(error!(
        Argument,
        "zeta: x must be above 1 and q above 0, but at {index:?} x = {x:?}, q = {q:?}"
    ))
}

fn element(view: View<'_>, index: &[usize]) -> Result<f64> {
    let one = index.iter().try_fold(view, |view, &entry| view.index(0, entry))?;
    Ok(one.to_device(&Device::cpu())?.cast(DType::F64).eval()?.to_vec()?[0])
}
