//! Reductions as methods, and the folds that they are made of. The formulas are in `statistics`.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::node::{Args, Frame, Node, Term};
use super::statistics::{self, Formula, working};
use super::{Axes, Expr};
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure};
use crate::base::layout::{Layout, Shape, broadcasts_to};
use crate::job::fold::{Fold, Rule, State};
use crate::tensor::Tensor;
use crate::tensor::view::TensorView;

/// A reduction as it was asked for, before its operand's shape is looked at.
pub(crate) struct Request {
    name: &'static str,
    formula: Formula,
    over: Over,
    correction: f64,
}

enum Over {
    Axes(Axes),
    /// Those along which this shape was broadcast.
    Shape(Shape),
}

/// An operand, as rows to be reduced.
pub(super) struct Rows<'a> {
    pub name: &'static str,
    pub x: Expr<'a>,
    pub dtype: DType,
    /// The elements in a row.
    pub len: usize,
    pub correction: f64,
    node: Arc<Node>,
    reduced: u64,
}

impl Request {
    pub(super) fn apply<'a>(self: &Arc<Self>, x: &Expr<'a>) -> Expr<'a> {
        // A Rust scalar becomes the tensor that it would evaluate to.
        let x = match x.node() {
            Ok(node) if node.is_weak || node.is_unrounded => {
                x.dtype().map_or_else(Expr::failed, |dtype| x.cast(dtype))
            }
            _ => x.clone(),
        };
        Expr::over([x], |args| {
            if !args[0].is_open {
                return self.build(&args[0])?.node;
            }
            let stand_in = Expr::repeated(Scalar { dtype: args[0].dtype, word: 0 }, &[2]).node?;
            let dtype = (self.formula)(&self.rows(&stand_in, 1)).dtype()?;
            let device = args[0].device.clone();
            Ok(Arc::new(Node::over(Term::Pending(self.clone()), dtype, Shape::new(), device, args)))
        })
    }

    fn rows<'a>(&self, node: &Arc<Node>, reduced: u64) -> Rows<'a> {
        let sizes = node.shape.iter().enumerate().filter(|(axis, _)| reduced >> axis & 1 == 1);
        let (&Self { name, correction, .. }, len) = (self, sizes.map(|(_, size)| size).product());
        Rows {
            name,
            x: Expr::of(node),
            dtype: node.dtype,
            len,
            correction,
            node: node.clone(),
            reduced,
        }
    }

    fn build<'a>(&self, node: &Arc<Node>) -> Result<Expr<'a>> {
        let (name, shape) = (self.name, &node.shape);
        let axes = 0..shape.len();
        let (reduced, wanted) = match &self.over {
            Over::Axes(named) => {
                let reduced = named.resolve(name, shape)?;
                let rest = axes.filter(|axis| reduced >> axis & 1 == 0).map(|axis| shape[axis]);
                (reduced, (!named.are_kept).then(|| rest.collect()))
            }
            Over::Shape(to) => {
                ensure!(
                    broadcasts_to(to, shape),
                    Shape,
                    "{name}: shape {to:?} does not broadcast to {shape:?}"
                );
                let is_stretched = |axis: usize| {
                    (axis + to.len()).checked_sub(shape.len()).is_none_or(|own| to[own] == 1)
                };
                (axes.map(|axis| u64::from(is_stretched(axis)) << axis).sum(), Some(to.clone()))
            }
        };
        let result = (self.formula)(&self.rows(node, reduced));
        Ok(wanted.map_or_else(|| result.clone(), |shape| result.relabelled(shape)))
    }
}

impl Expr<'_> {
    /// The same values under `shape`, which must differ only by axes of size 1.
    fn relabelled(&self, shape: Shape) -> Self {
        Self::over([self.clone()], |args| {
            let (dtype, device) = (args[0].dtype, args[0].device.clone());
            Ok(Node::over(Term::Relabel, dtype, shape, device, args))
        })
    }
}

impl<'a> Rows<'a> {
    fn is_reduced(&self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    fn shape_of_result(&self) -> Shape {
        let shape = &self.node.shape;
        (0..shape.len()).map(|axis| if self.is_reduced(axis) { 1 } else { shape[axis] }).collect()
    }

    /// `value` for each row.
    pub fn constant(&self, value: Scalar) -> Expr<'a> {
        let device = self.node.device.clone();
        Expr::new(Ok(Node::leaf(Term::Scalar(value), value.dtype, &self.shape_of_result(), device)))
    }

    /// Each element's row-major place in its row.
    pub fn places(&self) -> Expr<'a> {
        let shape = &self.node.shape;
        let row: Shape = (0..shape.len())
            .map(|axis| if self.is_reduced(axis) { shape[axis] } else { 1 })
            .collect();
        Layout::row_major(&row).map_or_else(Expr::failed, Expr::index)
    }

    /// The state of each row. `first` must have the operand's shape; it and `rest` start a state.
    pub fn fold<const N: usize>(
        &self,
        rule: Rule,
        first: Expr<'a>,
        rest: Option<Expr<'a>>,
    ) -> [Expr<'a>; N] {
        let fold = Fold { rule, dtype: first.dtype().unwrap_or(DType::F32) };
        let operands: State<_> = [first].into_iter().chain(rest).collect();
        let constant = |scalar| self.constant(scalar);
        let state: State<_> = match self.len {
            0 => fold.identity().into_iter().map(constant).collect(),
            1 => operands.iter().cloned().chain(fold.seeds(operands.len()).map(constant)).collect(),
            _ => {
                let frame = Arc::new(Frame::new(&self.node.shape, |axis| self.is_reduced(axis)));
                let node = |args: Args, component| {
                    let (term, device) = (Term::Fold(fold, component), self.node.device.clone());
                    let mut node = Node::over(
                        term,
                        fold.dtype_of(component),
                        self.shape_of_result(),
                        device,
                        args,
                    );
                    node.level += u32::from(node.frame.as_ref() != Some(&frame));
                    node.frame = Some(frame.clone());
                    Ok(node)
                };
                (0..N)
                    .map(|component| Expr::over(operands.clone(), |args| node(args, component)))
                    .collect()
            }
        };
        std::array::from_fn(|component| state[component].clone())
    }
}

/// Each row is `name(further arguments) formula conversion_of_the_axes;`.
macro_rules! reductions {
    ($($(#[$doc:meta])* $name:ident($($correction:ident)?) $formula:ident $axes:path;)*) => {
        /// Reductions. [`Axes`] says how to name the axes. Results have the same bits on every
        /// device, for every layout, and however many other rows there are.
        impl<'a> Expr<'a> {
            $(
                $(#[$doc])*
                pub fn $name(&self, axes: impl Into<Axes> $(, $correction: f64)?) -> Self {
                    let (name, over) = (stringify!($name), Over::Axes($axes(axes)));
                    let correction = [$($correction,)? 0.0][0];
                    Arc::new(Request { name, formula: statistics::$formula, over, correction }).apply(self)
                }
            )*
        }

        reductions!(@forward $($name(axes: impl Into<Axes> $(, $correction: f64)?))*
            sum_to(shape: impl AsRef<[usize]>)
            layer_norm(axes: impl Into<Axes>, weight: impl Into<Expr<'a>>, bias: impl Into<Expr<'a>>, epsilon: f64)
            rms_norm(axes: impl Into<Axes>, weight: impl Into<Expr<'a>>, epsilon: f64));
    };
    (@forward $($name:ident $args:tt)*) => {
        /// The reductions of [`Expr`].
        impl Tensor {
            $(reductions!(@method $name $args);)*
        }

        /// The reductions of [`Expr`].
        impl<Borrow> TensorView<Borrow> {
            $(reductions!(@method $name $args);)*
        }
    };
    (@method $name:ident($($arg:ident: $type:ty),*)) => {
        #[doc = concat!("See [`Expr::", stringify!($name), "`].")]
        pub fn $name<'a>(&'a self $(, $arg: $type)*) -> Expr<'a> {
            Expr::from(self).$name($($arg),*)
        }
    };
}

reductions! {
    /// The sum, which is 0 for no elements. Bools and signed integers give i64, and unsigned ones
    /// u64. Floats are added pairwise, the half types in f32.
    sum() sum Into::into;
    /// The product, which is 1 for no elements, with the dtypes and the order of [`sum`](Self::sum).
    prod() prod Into::into;
    /// The mean. Bools and integers give f32.
    mean() mean Into::into;
    /// The mean of the squared deviations from the mean. Bools and integers give f32.
    var() var Into::into;
    /// [`var`](Self::var) with `n - correction` as the divisor. 1 gives the unbiased estimate.
    var_corrected(correction) var Into::into;
    /// The square root of [`var`](Self::var).
    std() std Into::into;
    /// The square root of [`var_corrected`](Self::var_corrected).
    std_corrected(correction) std Into::into;
    /// The least element. NaN wins, and an empty axis is an error.
    min() min Into::into;
    /// The greatest element. NaN wins, and an empty axis is an error.
    max() max Into::into;
    /// The index of the first least element or the first NaN, as an i64. Over several axes it
    /// counts in their row-major order. An empty axis is an error.
    argmin() argmin Into::into;
    /// As [`argmin`](Self::argmin), for the greatest element.
    argmax() argmax Into::into;
    /// Whether some element is not zero.
    any() any Into::into;
    /// Whether no element is zero.
    all() all Into::into;
    /// The number of elements that are not zero, as an i64.
    count_nonzero() count_nonzero Into::into;
    /// `log(sum(exp(x)))`, without overflow or underflow on the way. It is -inf for no elements.
    logsumexp() logsumexp Into::into;
    /// `sqrt(sum(x * x))`, without overflow or underflow on the way.
    norm() norm Into::into;
    /// `exp(x) / sum(exp(x))`, in the shape of `x`. A row of only -inf gives NaN.
    softmax() softmax Axes::keep;
    /// `x - logsumexp(x)`, in the shape of `x`, accurate even where it is tiny.
    log_softmax() log_softmax Axes::keep;
}

impl<'a> Expr<'a> {
    /// Undoes a broadcast: sums over the axes along which `shape` stretches to this one's.
    pub fn sum_to(&self, shape: impl AsRef<[usize]>) -> Self {
        let over = Over::Shape(Shape::from_slice(shape.as_ref()));
        Arc::new(Request { name: "sum_to", formula: statistics::sum, over, correction: 0.0 })
            .apply(self)
    }

    /// `(x - mean(x)) / sqrt(var(x) + epsilon) * weight + bias`, rounded once to the dtype of `x`.
    /// Give 1 and 0 for no weight and no bias.
    pub fn layer_norm(
        &self,
        axes: impl Into<Axes>,
        weight: impl Into<Self>,
        bias: impl Into<Self>,
        epsilon: f64,
    ) -> Self {
        let axes = Axes::keep(axes);
        self.in_working_type(|x| (&x - x.mean(axes.clone())).rms_norm(axes, weight, epsilon) + bias)
    }

    /// `x / sqrt(mean(x * x) + epsilon) * weight`, rounded once to the dtype of `x`.
    pub fn rms_norm(&self, axes: impl Into<Axes>, weight: impl Into<Self>, epsilon: f64) -> Self {
        self.in_working_type(|x| {
            &x * (x.square().mean(Axes::keep(axes)) + epsilon).rsqrt() * weight
        })
    }

    fn in_working_type(&self, formula: impl FnOnce(Self) -> Self) -> Self {
        self.dtype().map_or_else(Self::failed, |dtype| {
            formula(self.cast(working(dtype))).cast(statistics::real(dtype))
        })
    }
}
