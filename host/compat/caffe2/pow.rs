//! Caffe2's `Pow`, and its legacy rule of broadcasting.

use stridewise_kernels::dtype::facts;

use crate::base::error::{Result, ensure, error};
use crate::base::integer::{Integer, position};
use crate::expr::{Expr, ops};
use crate::tensor::view::{View, ViewMut};

/// Caffe2's `Pow` operator, `C = A ^ B`. C always has A's shape.
///
/// The setters are the operator's arguments, and are checked when it runs. They choose among four
/// forms:
///
/// | B | `broadcast` | The exponent |
/// |---|---|---|
/// | none | | the argument `exponent` |
/// | of A's shape | off | B's element at the same place |
/// | one element, of any rank | on | that element, read on the device |
/// | any other | on | B, laid on A from `axis` on |
///
/// Caffe2 takes only f32. Here dtypes promote as they do for [`ops::pow`].
///
/// ```
/// use stridewise::Tensor;
/// use stridewise::compat::caffe2::Pow;
///
/// let a = Tensor::from_vec(vec![2.0f32; 4], [1, 2, 1, 2])?;
/// let b = Tensor::from_vec(vec![3.0f32, -1.0], [2])?;
/// let c = Pow::new().broadcast(true).axis_str("C").expr(&a, Some(b.view())).eval()?;
/// assert_eq!(c.to_vec::<f32>()?, [8.0, 8.0, 0.5, 0.5]);
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "an operator does nothing until it is given operands"]
pub struct Pow {
    exponent: Option<f64>,
    broadcast: bool,
    axis: i128,
    axis_str: String,
    order: String,
}

/// The `axis` that aligns B with A's last axes.
const TRAILING: i128 = -1;

impl Default for Pow {
    fn default() -> Self {
        Self::new()
    }
}

impl Pow {
    /// The operator with every argument at its default.
    pub fn new() -> Self {
        let (axis_str, order) = (String::new(), "NCHW".to_owned());
        Self { exponent: None, broadcast: false, axis: TRAILING, axis_str, order }
    }

    /// The exponent when there is no B. With a B it is ignored.
    pub fn exponent(self, exponent: f64) -> Self {
        Self { exponent: Some(exponent), ..self }
    }

    /// Whether B may be smaller than A. It is off by default.
    pub fn broadcast(self, broadcast: bool) -> Self {
        Self { broadcast, ..self }
    }

    /// The axis of A on which B's axis 0 lies. The default, -1, aligns their last axes, as in
    /// Caffe2. Any other negative axis counts from the end of A.
    ///
    /// Once B is placed, its leading and trailing sizes of 1 are dropped, and the rest must equal
    /// A's: a 1 between other sizes does not stretch.
    pub fn axis(self, axis: impl Integer) -> Self {
        Self { axis: axis.wide(), ..self }
    }

    /// Gives the axis as one letter of [`order`](Self::order), in place of [`axis`](Self::axis).
    pub fn axis_str(self, axis_str: &str) -> Self {
        Self { axis_str: axis_str.to_owned(), ..self }
    }

    /// The letters that name A's axes, `"NCHW"` by default.
    pub fn order(self, order: &str) -> Self {
        Self { order: order.to_owned(), ..self }
    }

    /// C as an expression, to be evaluated, assigned or built upon.
    pub fn expr<'a>(&self, a: impl Into<Expr<'a>>, b: Option<View<'a>>) -> Expr<'a> {
        let a = a.into();
        let exponent = a.shape().and_then(|shape| self.exponent_for(shape, b));
        ops::pow(a, exponent.unwrap_or_else(Expr::failed))
    }

    /// Writes C over A.
    pub fn apply_over_a<'a>(&self, a: impl Into<ViewMut<'a>>, b: Option<View<'_>>) -> Result<()> {
        a.into().update(|a| self.expr(a, b))
    }

    /// Writes C over B, which is allowed only with `broadcast` off.
    pub fn apply_over_b<'a, 'b>(
        &self,
        a: impl Into<Expr<'a>>,
        b: impl Into<ViewMut<'b>>,
    ) -> Result<()> {
        let (a, mut b) = (a.into(), b.into());
        ensure!(!self.broadcast, Argument, "Pow: with broadcast on, C may be A but not B");
        self.check_same_shape(a.shape()?, b.shape())?;
        b.update(|b| ops::pow(a, b))
    }

    /// `PowGradient`'s dA, where `incoming` is the gradient by C.
    pub fn gradient_by_a<'a>(
        &self,
        a: impl Into<Expr<'a>>,
        b: Option<View<'a>>,
        incoming: impl Into<Expr<'a>>,
    ) -> Expr<'a> {
        // A step of its own keeps A apart from a B in the same memory.
        let a = ops::positive(a);
        let [gradient] = self.expr(&a, b).gradients_from(incoming, [a]);
        gradient
    }

    /// `PowGradient`'s dB, summed into B's shape. Evaluated with dA or C, it shares their steps.
    pub fn gradient_by_b<'a>(
        &self,
        a: impl Into<Expr<'a>>,
        b: View<'a>,
        incoming: impl Into<Expr<'a>>,
    ) -> Expr<'a> {
        let (a, shape) = (a.into(), b.shape().to_vec());
        let laid = a.shape().and_then(|shape| self.exponent_for(shape, Some(b)));
        let exponent = laid.map_or_else(Expr::failed, ops::positive);
        let [gradient] = a.pow(&exponent).gradients_from(incoming, [exponent]);
        gradient.reshape(shape)
    }

    /// `PowGradient`'s dA from C alone, after [`apply_over_a`](Self::apply_over_a) with no B.
    ///
    /// An even exponent is refused, since C has lost A's sign. So is one within 1e-12 of 0.
    pub fn gradient_from_c<'a>(
        &self,
        c: impl Into<Expr<'a>>,
        incoming: impl Into<Expr<'a>>,
    ) -> Expr<'a> {
        let c = c.into();
        let derive = || {
            let (dtype, exponent) = (c.dtype()?, self.exponent.unwrap_or(0.0));
            ensure!(dtype.is_float(), DType, "PowGradient: C is {dtype}, and only floats have one");
            ensure!(
                exponent.abs() > 1e-12,
                Argument,
                "PowGradient: without A it needs the argument exponent, over 1e-12 in magnitude"
            );
            ensure!(
                exponent as f32 % 2.0 != 0.0,
                Argument,
                "PowGradient: with the even exponent {exponent}, C has lost A's sign; keep A"
            );
            // Only an odd exponent gives a negative C, and A's power in the slope is then even.
            let magnitude = c.cast(facts(dtype).working).abs();
            let slope = magnitude.pow((exponent - 1.0) / exponent) * exponent;
            let factor = c.positive();
            let [gradient] = (&factor * slope).gradients_from(incoming, [factor]);
            Ok(gradient)
        };
        derive().unwrap_or_else(Expr::failed)
    }

    /// The exponent, laid out so that NumPy's rule stretches it over `shape`.
    fn exponent_for<'a>(&self, shape: &[usize], b: Option<View<'a>>) -> Result<Expr<'a>> {
        let Some(b) = b else {
            let missing = || error!(Argument, "Pow: without B it needs the argument exponent");
            return self.exponent.map(Expr::from).ok_or_else(missing);
        };
        if !self.broadcast {
            return self.check_same_shape(shape, b.shape()).map(|()| b.into());
        }
        let axis = self.chosen_axis()?;
        if b.len() == 1 { b.reshape([]) } else { lay(b, shape, axis) }.map(Expr::from)
    }

    fn check_same_shape(&self, a: &[usize], b: &[usize]) -> Result<()> {
        ensure!(
            self.axis == TRAILING && self.axis_str.is_empty(),
            Argument,
            "Pow: axis and axis_str need broadcast on"
        );
        ensure!(a == b, Shape, "Pow: with broadcast off, shapes {a:?} and {b:?} must be equal");
        Ok(())
    }

    fn chosen_axis(&self) -> Result<i128> {
        let Self { axis, axis_str, order, .. } = self;
        if axis_str.is_empty() {
            return Ok(*axis);
        }
        ensure!(*axis == TRAILING, Argument, "Pow: give axis or axis_str, not both");
        let found = order.chars().position(|letter| axis_str.chars().eq([letter]));
        found.map(|at| at as i128).ok_or_else(|| {
            error!(Argument, "Pow: axis_str {axis_str:?} is not one letter of order {order:?}")
        })
    }
}

/// Lays `b` on an A of `shape`, from `axis` on.
fn lay<'a>(b: View<'a>, shape: &[usize], axis: i128) -> Result<View<'a>> {
    let (rank, own) = (b.rank(), b.shape());
    let last = (shape.len().checked_sub(rank))
        .ok_or_else(|| error!(Shape, "Pow: B {own:?} has more axes than A {shape:?}"))?;
    let first = if axis == TRAILING { Some(last) } else { position(axis, shape.len()) };
    let first = first.filter(|&first| first <= last).ok_or_else(|| {
        error!(
            Shape,
            "Pow: for B {own:?} and A {shape:?}, axis is -1 or names one of 0 to {last}, not {axis}"
        )
    })?;
    let start = own.iter().position(|&size| size != 1).unwrap_or(0);
    let end = own.iter().rposition(|&size| size != 1).map_or(0, |at| at + 1);
    ensure!(
        own[start..end] == shape[first + start..first + end],
        Shape,
        "Pow: B {own:?} does not match A {shape:?} from axis {first} on"
    );
    b.along(shape.len(), Vec::from_iter(first..first + rank))
}
