//! Each reduction as a formula over reducers. Results keep the reduced axes, with size 1.
//!
//! A formula may depend on the dtype, the length of a row and the request, and on nothing else. That
//! is what keeps a row's bits the same in every layout and batch.

use stridewise_kernels::dtype::DType::{self, Bool, I64};
use stridewise_kernels::exponent::{EXPONENT, LDEXP, SIGNIFICAND};

use super::Expr;
use super::promotion::{real, reducible, summable, total, working};
use super::request::Rows;
use super::task::Task;
use crate::base::element::Scalar;
use crate::job::reduce::op::Rule;

/// Up to this length a row is likely to be held on the chip, where going over it again is free.
const HELD_ROW: usize = 1 << 16;

impl Rows<'_> {
    pub fn formula(&self) -> Expr<'static> {
        let (x, dtype) = (&self.x, self.dtype);
        let widened = || x.cast(reducible(dtype));
        match self.request.task {
            Task::Sum => self.total_of(x, dtype),
            Task::Prod => {
                self.reduced_by(Rule::Product, x.cast(reducible(total(dtype)))).cast(total(dtype))
            }
            Task::Mean => self.rounded(self.mean()),
            Task::Var => self.rounded(self.variance()),
            Task::Std => self.rounded(self.standard_deviation()),
            Task::Min => self.extreme(Rule::Minimum),
            Task::Max => self.extreme(Rule::Maximum),
            Task::ArgMin => {
                self.index_of_greatest(if dtype.is_float() { -widened() } else { !widened() })
            }
            Task::ArgMax => self.index_of_greatest(widened()),
            Task::Any => self.reduced_by(Rule::Maximum, x.cast(Bool)),
            Task::All => self.reduced_by(Rule::Minimum, x.cast(Bool)),
            Task::CountNonzero => self.total_of(&x.cast(Bool), Bool),
            Task::LogSumExp => {
                let [maximum, excess] = self.exponentials();
                self.rounded(maximum + excess.log1p())
            }
            Task::Norm => self.rounded(self.norm()),
            Task::Softmax => softmax(self),
            Task::LogSoftmax => log_softmax(self),
            Task::Normalised(how) => self.normalised(how),
            Task::Gain(how) => self.gain(how),
            Task::Direction => self.direction(),
            Task::SumOfOthers => sum_of_others(self),
            Task::ProductOfOthers => product_of_others(self),
            Task::SoftmaxPivot => softmax_pivot(self),
            Task::Len => self.number(self.len as f64),
            Task::Seed => self.constant(Scalar::new(1f32)),
            Task::IsLabel => self.is_label(),
            Task::CrossEntropy(ignored) => self.cross_entropy(ignored),
            Task::Labels(ignored) => self.checked_labels(ignored),
            Task::Gather(gather) => self.gathered(gather),
            Task::Scan(scan) => self.formula_of_scan(scan),
            Task::Categorical => self.categorical(),
            Task::Sort(sort) => self.formula_of_sort(sort),
            Task::Search(side) => self.searched(side),
            Task::Scatter(scatter) => self.formula_of_scatter(scatter),
            Task::Spread => self.second().broadcast(self.request.name, &self.args[0].shape),
        }
    }

    pub fn as_float(&self) -> Expr<'static> {
        self.x.cast(working(self.dtype))
    }

    pub fn rounded(&self, value: Expr<'static>) -> Expr<'static> {
        value.cast(real(self.dtype))
    }

    pub fn reduced_by(&self, rule: Rule, x: Expr<'static>) -> Expr<'static> {
        let [value] = self.reduce(rule, x, None);
        value
    }

    pub fn sum_of(&self, x: Expr<'static>) -> Expr<'static> {
        match x.dtype() {
            // The identity would be -0.
            Ok(dtype) if self.len == 0 => self.constant(Scalar { dtype, word: 0 }),
            _ => self.reduced_by(Rule::Sum, x),
        }
    }

    /// The sum of `x`, which has `dtype`.
    fn total_of(&self, x: &Expr<'static>, dtype: DType) -> Expr<'static> {
        self.sum_of(x.cast(summable(dtype, self.len))).cast(total(dtype))
    }

    fn extreme(&self, rule: Rule) -> Expr<'static> {
        self.reduced_by(rule, self.x.cast(reducible(self.dtype))).cast(self.dtype)
    }

    pub fn index_of_greatest(&self, x: Expr<'static>) -> Expr<'static> {
        let index = self.dtype_of_positions();
        let [_, position] = self.reduce(Rule::Best(index), x, Some(self.positions().cast(index)));
        // The positions in a row of one element have neither the operand's shape nor its device.
        if self.len == 1 { self.constant(Scalar::new(0i64)) } else { position.cast(I64) }
    }

    /// The maximum, and the sum of `exp(x - maximum)` less 1.
    pub fn exponentials(&self) -> [Expr<'static>; 2] {
        self.reduce(Rule::Exponentials, self.as_float(), None)
    }
}

fn sum_of_others(rows: &Rows<'_>) -> Expr<'static> {
    let x = rows.as_float();
    let [greatest, rest] = rows.reduce(Rule::SplitSum, x.clone(), None);
    x.equal(&greatest).select(&rest, &rest - &x + &greatest)
}

fn product_of_others(rows: &Rows<'_>) -> Expr<'static> {
    let (x, dtype) = (rows.as_float(), working(rows.dtype));
    let [significand, exponent] =
        [&SIGNIFICAND, &EXPONENT].map(|part| Expr::function(part.function(dtype), [x.clone()]));
    let [product, total] =
        rows.reduce(Rule::WideProduct, significand.clone(), Some(exponent.clone()));
    Expr::function(LDEXP.function(dtype), [product / significand, total - exponent])
}

/// The terms of a softmax of a short row, and the inverse of their sum.
fn powers(rows: &Rows<'_>) -> [Expr<'static>; 2] {
    let x = rows.as_float();
    let powers = (&x - rows.reduced_by(Rule::Maximum, x.clone())).exp();
    [powers.clone(), rows.sum_of(powers).reciprocal()]
}

/// Either formula is done when the softmax's own sum is, and so adds no round.
fn softmax_pivot(rows: &Rows<'_>) -> Expr<'static> {
    let values = Expr::of(&rows.args[1]);
    let pivot = if rows.len <= HELD_ROW {
        let [powers, inverse] = powers(rows);
        rows.sum_of(powers * values) * inverse
    } else {
        let [_, of_greatest] =
            rows.reduce(Rule::Best(working(rows.dtype)), rows.as_float(), Some(values));
        let [_, excess] = rows.exponentials();
        excess.less(0.5).select(of_greatest, 0)
    };
    pivot.isfinite().select(&pivot, 0)
}

fn softmax(rows: &Rows<'_>) -> Expr<'static> {
    if rows.len <= HELD_ROW {
        let [powers, inverse] = powers(rows);
        return rows.rounded(powers * inverse);
    }
    let x = rows.as_float();
    // A second exponential of each element saves a pass over memory.
    let [maximum, excess] = rows.exponentials();
    rows.rounded((x - &maximum).exp() * (spoilt_by_infinity(excess, &maximum) + 1).reciprocal())
}

fn log_softmax(rows: &Rows<'_>) -> Expr<'static> {
    let [maximum, excess] = rows.exponentials();
    rows.rounded(rows.as_float() - &maximum - spoilt_by_infinity(excess, &maximum).log1p())
}

/// NaN where `guard` is infinite, as the direct formula would give.
pub(super) fn spoilt_by_infinity(value: Expr<'static>, guard: &Expr<'static>) -> Expr<'static> {
    value + guard * 0.0
}
