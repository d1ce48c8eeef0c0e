//! Scans: the methods, and their formulas. Each is its reduction's formula, over the row up to each
//! element.

use stridewise_kernels::dtype::DType::{self, I64};

use super::Expr;
use super::forward::forward;
use super::node::{Args, Node};
use super::promotion::{real, reducible, summable, total, working};
use super::request::Rows;
use super::task::{Direction, Extreme, Over, Request, Scan, Task, Weights};
use super::term::Term;
use crate::base::integer::Integer;
use crate::job::reduce::op::{Reducer, Rule};

macro_rules! scans {
    ($($(#[$doc:meta])* $name:ident $scan:expr;)*) => {
        /// Scans. Each element gets the reduction of its row up to and including itself, with the
        /// dtype and the bits of that reduction. [`flip`](Self::flip) before and after reverses one.
        impl Expr<'_> {
            $(
                $(#[$doc])*
                pub fn $name(&self, axis: impl Integer) -> Self {
                    Request::new(stringify!($name), Task::Scan($scan), Over::Axes(axis.into())).of([self.clone()])
                }
            )*
        }

        forward!("Expr": $($name(axis: impl Integer))*);
    };
}

scans! {
    /// The running [`sum`](Self::sum). That of values which are not negative never falls.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let lengths = Tensor::from_vec(vec![3, 1, 2], [3])?;
    /// assert_eq!(lengths.cumsum(0).eval()?.to_vec::<i64>()?, [3, 4, 6]);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    cumsum Scan::Sum(Direction::Forward);
    /// The running [`prod`](Self::prod).
    cumprod Scan::Prod;
    /// The running [`max`](Self::max). From a NaN on it is NaN.
    cummax Scan::Extreme(Extreme::Max);
    /// The running [`min`](Self::min). From a NaN on it is NaN.
    cummin Scan::Extreme(Extreme::Min);
    /// The running [`logsumexp`](Self::logsumexp).
    logcumsumexp Scan::LogSumExp;
}

impl Scan {
    pub(super) fn dtype(self, dtype: DType) -> DType {
        match self {
            Self::Sum(_) | Self::Prod => total(dtype),
            Self::Extreme(_) => dtype,
            Self::LogSumExp => real(dtype),
            Self::Position(_) => I64,
            Self::Weighted(..) | Self::ProdDerivative(_) => working(dtype),
        }
    }
}

impl Rows<'_> {
    pub(super) fn formula_of_scan(&self, scan: Scan) -> Expr<'static> {
        let (x, dtype) = (&self.x, self.dtype);
        let of_one = |rule, x| {
            let [value] = self.scan(rule, Direction::Forward, vec![x]);
            value
        };
        match scan {
            Scan::Sum(direction) => {
                let [sums] =
                    self.scan(Rule::Sum, direction, vec![x.cast(summable(dtype, self.len))]);
                sums.cast(total(dtype))
            }
            Scan::Prod => of_one(Rule::Product, x.cast(reducible(total(dtype)))).cast(total(dtype)),
            Scan::Extreme(extreme) => {
                let rule = if extreme == Extreme::Max { Rule::Maximum } else { Rule::Minimum };
                of_one(rule, x.cast(reducible(dtype))).cast(dtype)
            }
            Scan::LogSumExp => {
                let [maximum, excess] =
                    self.scan(Rule::Exponentials, Direction::Forward, vec![self.as_float()]);
                self.rounded(maximum + excess.log1p())
            }
            Scan::Position(extreme) => {
                let x = if extreme == Extreme::Max { self.as_float() } else { -self.as_float() };
                let [_, position] = self.scan(
                    Rule::Best(I64),
                    Direction::Forward,
                    vec![x, self.positions().cast(I64)],
                );
                position
            }
            Scan::Weighted(weights, direction) => {
                // Keys never fall along a row, so an element's own is the greatest that it meets.
                let keys = Expr::of(&self.args[1]);
                let keys = if direction == Direction::Forward { keys } else { -keys };
                let rule = match weights {
                    Weights::Ties => Rule::SumOfTies(working(dtype)),
                    Weights::Exponential => Rule::WeightedExponentials,
                };
                let [_, sums] = self.scan(rule, direction, vec![keys, self.as_float()]);
                sums
            }
            Scan::ProdDerivative(direction) => self.derivative_of_cumprod(direction),
        }
    }

    /// The running state at each element. `operands` start a state, and broadcast to the rows.
    pub(super) fn scan<const N: usize>(
        &self,
        rule: Rule,
        direction: Direction,
        operands: Vec<Expr<'static>>,
    ) -> [Expr<'static>; N] {
        let (shape, axis) = (&self.args[0].shape, self.axis());
        let reducer = Reducer { rule, dtype: operands[0].dtype().unwrap_or(DType::F32) };
        let in_order = |values: &Expr<'static>| {
            let values = values.broadcast(self.request.name, shape);
            if direction == Direction::Forward { values } else { values.flip(axis) }
        };
        if self.len < 2 {
            let seeds = reducer.seeds(operands.len()).map(Expr::constant);
            let state = Vec::from_iter(operands.into_iter().chain(seeds));
            return std::array::from_fn(|component| in_order(&state[component]));
        }
        let operands = Vec::from_iter(operands.iter().map(in_order));
        std::array::from_fn(|component| {
            let (term, dtype) =
                (Term::Scan { reducer, component, axis }, reducer.dtype_of(component));
            let node = |args: Args| Ok(Node::over(term, dtype, shape.clone(), None, args));
            in_order(&Expr::over(operands.clone(), node))
        })
    }
}
