//! Steps that depend on their operands' shapes, such as reductions and gathers. In a program those
//! are known only in each run, so each step is first a request.

use std::sync::Arc;

use stridewise_kernels::dtype::DType;

use super::Expr;
use super::node::Node;
use super::promotion::{real, total, working};
use super::states::reduced_state;
use super::task::{Over, Request, Scatter, Sort, Task};
use super::term::Term;
use crate::base::element::Scalar;
use crate::base::error::{Result, ensure, error};
use crate::base::fp8::ensure_computable;
use crate::base::layout::{Layout, Shape, broadcasts_to};
use crate::job::reduce::op::{Reducer, Rule, State};

/// An operand, as rows.
pub(crate) struct Rows<'a> {
    pub request: &'a Request,
    pub x: Expr<'static>,
    pub dtype: DType,
    /// The elements in a row.
    pub len: usize,
    pub args: &'a [Arc<Node>],
    /// A bit for each axis of a row.
    pub reduced: u64,
    /// The shape of a value for each row, as the caller sees it.
    pub outer_shape: Shape,
    /// Whether the call must find a bad index before any of its jobs writes an output.
    pub checks_before_writing: bool,
}

impl Request {
    pub(super) fn new(name: &'static str, task: Task, over: Over) -> Self {
        Self { name, task, over, correction: Scalar::new(0.0) }
    }

    pub(super) fn of<'a>(self, operands: impl IntoIterator<Item = Expr<'a>>) -> Expr<'a> {
        Expr::over(operands.into_iter().map(|operand| operand.settled()), |args| {
            if !matches!(
                self.task,
                Task::Gather(_)
                    | Task::Sort(Sort::Values(_) | Sort::Indices(_))
                    | Task::Scatter(Scatter::Put(_))
            ) {
                ensure_computable(self.name, args[0].dtype)?;
            }
            let dtype = self.dtype(&args)?;
            Node::new(Term::Request(Arc::new(self)), dtype, args)
        })
    }

    /// The result's dtype, which does not depend on shapes, or the first mistake that does not.
    pub(super) fn dtype(&self, args: &[Arc<Node>]) -> Result<DType> {
        let (name, dtype, correction) = (self.name, args[0].dtype, self.correction.to_f64());
        ensure!(
            correction.is_finite(),
            Argument,
            "{name}: the correction must be finite, not {correction}"
        );
        let integers = |what: &str| {
            let own = args[1].dtype;
            ensure!(own.is_integer(), DType, "{name}: {what} are integers, not {own}");
            Ok(own)
        };
        use Task::*;
        Ok(match self.task {
            Sum | Prod => total(dtype),
            Mean | Var | Std | LogSumExp | Norm | Softmax | LogSoftmax | CrossEntropy(_) => {
                real(dtype)
            }
            Min | Max => dtype,
            ArgMin | ArgMax | CountNonzero | Categorical => DType::I64,
            Any | All | IsLabel => DType::Bool,
            Normalised(_) | Gain(_) | Direction | SumOfOthers | ProductOfOthers | SoftmaxPivot
            | Len => working(dtype),
            Seed => DType::F32,
            Spread => args[1].dtype,
            Labels(_) => integers("labels")?,
            Gather(gather) => integers("indices").map(|_| gather.dtype(dtype))?,
            Scan(scan) => scan.dtype(dtype),
            Sort(sort) => sort.dtype(name, args)?,
            Search(_) => ensure_computable(name, args[1].dtype).map(|()| DType::I64)?,
            Scatter(scatter) => scatter.dtype(name, args)?,
        })
    }

    pub fn rows<'a>(&'a self, args: &'a [Arc<Node>]) -> Result<Rows<'a>> {
        let (name, shape) = (self.name, &args[0].shape);
        let stretched_from = |to: &Shape| {
            ensure!(
                broadcasts_to(to, shape),
                Shape,
                "{name}: shape {to:?} does not broadcast to {shape:?}"
            );
            let is_stretched = |axis: usize| {
                (axis + to.len()).checked_sub(shape.len()).is_none_or(|own| to[own] == 1)
            };
            Ok((
                (0..shape.len()).map(|axis| u64::from(is_stretched(axis)) << axis).sum(),
                to.clone(),
            ))
        };
        let (reduced, outer_shape) = match &self.over {
            Over::Axes(named) => {
                let reduced = named.resolve(name, shape)?;
                let size = |axis: usize| {
                    if reduced >> axis & 1 == 0 {
                        Some(shape[axis])
                    } else {
                        named.are_kept.then_some(1)
                    }
                };
                (reduced, (0..shape.len()).filter_map(size).collect())
            }
            Over::Shape(to) => stretched_from(to)?,
        };
        let len = (0..shape.len())
            .filter(|axis| reduced >> axis & 1 == 1)
            .map(|axis| shape[axis])
            .product();
        Ok(Rows {
            request: self,
            x: Expr::of(&args[0]),
            dtype: args[0].dtype,
            len,
            args,
            reduced,
            outer_shape,
            checks_before_writing: false,
        })
    }
}

/// These expressions are only ever put into the one that borrows the operands.
impl Rows<'_> {
    /// The result's shape, or a mistake that the shapes show. A call that repeats never builds the
    /// formula, whose nodes would be most of that call's cost.
    pub fn shape(&self) -> Result<Shape> {
        let (name, shape) = (self.request.name, &self.args[0].shape);
        use Task::*;
        match self.request.task {
            Min | Max | ArgMin | ArgMax | Categorical if self.len == 0 => {
                Err(error!(Shape, "{name}: an empty axis of shape {shape:?} has no such element"))
            }
            Seed if self.len != 1 => Err(error!(
                Shape,
                "{name}: the expression has shape {shape:?}; sum it, or give gradients_from an incoming gradient"
            )),
            Softmax | LogSoftmax | Normalised(_) | Direction | SumOfOthers | ProductOfOthers => {
                Ok(shape.clone())
            }
            Len => Ok(Shape::new()),
            Spread if broadcasts_to(&self.args[1].shape, &self.outer_shape) => Ok(shape.clone()),
            Spread | IsLabel => self.second().shape().map(|_| shape.clone()),
            Labels(_) => self.second().shape().map(|_| self.args[1].shape.clone()),
            Gather(gather) => self.shape_of_gather(gather),
            Scan(_) => Ok(shape.clone()),
            Sort(sort) => self.shape_of_sort(sort),
            Search(_) => self.shape_of_search(),
            Scatter(scatter) => self.shape_of_scatter(scatter),
            _ => Ok(self.outer_shape.clone()),
        }
    }

    /// The second operand as a value for each row, with the axes of the first.
    pub fn second(&self) -> Expr<'static> {
        Expr::of(&self.args[1])
            .broadcast(self.request.name, &self.outer_shape)
            .reshape(self.shape_of_result())
    }

    fn is_reduced(&self, axis: usize) -> bool {
        self.reduced >> axis & 1 == 1
    }

    pub fn shape_of_result(&self) -> Shape {
        let shape = &self.args[0].shape;
        (0..shape.len()).map(|axis| if self.is_reduced(axis) { 1 } else { shape[axis] }).collect()
    }

    /// `value` for each row.
    pub fn constant(&self, value: Scalar) -> Expr<'static> {
        Expr::repeated(value, &self.shape_of_result())
    }

    /// The operand's shape, with size 1 on every axis that is not reduced.
    fn shape_of_row(&self) -> Shape {
        let shape = &self.args[0].shape;
        (0..shape.len()).map(|axis| if self.is_reduced(axis) { shape[axis] } else { 1 }).collect()
    }

    /// The narrower unsigned type that holds every position in a row.
    pub fn dtype_of_positions(&self) -> DType {
        if u32::try_from(self.len).is_ok() { DType::U32 } else { DType::U64 }
    }

    /// Each element's row-major position in its row.
    pub fn positions(&self) -> Expr<'static> {
        Layout::row_major(&self.shape_of_row()).map_or_else(Expr::failed, Expr::offsets)
    }

    /// The [`state`](Self::state) of a rule that always has `N` values.
    pub fn reduce<const N: usize>(
        &self,
        rule: Rule,
        first: Expr<'static>,
        rest: Option<Expr<'static>>,
    ) -> [Expr<'static>; N] {
        let state = self.state(rule, first, rest);
        std::array::from_fn(|component| state[component].clone())
    }

    /// The state of each row. `first` must have the operand's shape; it and `rest` start a state.
    pub fn state(
        &self,
        rule: Rule,
        first: Expr<'static>,
        rest: Option<Expr<'static>>,
    ) -> State<Expr<'static>> {
        let reducer = Reducer { rule, dtype: first.dtype().unwrap_or(DType::F32) };
        let operands = [first].into_iter().chain(rest).collect();
        reduced_state(reducer, operands, &self.args[0].shape, self.reduced)
    }
}
