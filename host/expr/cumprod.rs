//! The derivatives of `cumprod`, of any order. They divide by nothing, so zeros need no care, and
//! compute in [wide](crate::job::reduce::wide) numbers, so only their results can leave the range.
//!
//! The derivative by an element is the product of the factors before it, times the sum over later
//! results of their gradient and the factors in between. Both are linear recurrences. Taking them along
//! a set of *tangents* gives one more recurrence for each subset, by the product rule.

use stridewise_kernels::exponent::LDEXP;
use stridewise_kernels::function::Function;

use super::Expr;
use super::join::concat;
use super::promotion::working;
use super::request::Rows;
use super::task::Direction;
use crate::base::element::Scalar;
use crate::job::reduce::op::Rule;
use crate::job::reduce::wide::{Wide, WideArithmetic};

type Value = Expr<'static>;

impl Rows<'_> {
    /// Forward, the operands are `x` and at least one tangent, along all of which this derives
    /// `cumprod(x)`. Backward, they are `x`, a gradient by that derivative, and any tangents, and this
    /// gives the gradient by `x`.
    pub(super) fn derivative_of_cumprod(&self, direction: Direction) -> Value {
        let (dtype, shape) = (working(self.dtype), &self.args[0].shape);
        if self.len == 0 {
            return self.as_float();
        }
        let call = &mut |function: &'static Function, args: &[Value]| {
            Expr::function(function, args.to_vec())
        };
        let mut wide = WideArithmetic { dtype, call };
        let operand = |arg| Expr::of(arg).cast(dtype).broadcast(self.request.name, shape);
        let operands = Vec::from_iter(self.args.iter().map(operand));
        let (x, tangents) =
            (&operands[0], &operands[if direction == Direction::Forward { 1 } else { 2 }..]);

        let all = (1 << tangents.len()) - 1;
        let before = self.recurrences(&mut wide, Direction::Forward, x, None, tangents);
        let factors: Vec<_> = match direction {
            Direction::Forward => {
                let without = (0..tangents.len()).map(|at| all ^ 1 << at);
                let sets = [all].into_iter().chain(without);
                sets.zip(&operands).map(|(set, factor)| (set, wide.of(factor.clone()))).collect()
            }
            Direction::Backward => {
                let after = self.recurrences(&mut wide, direction, x, Some(&operands[1]), tangents);
                (0..=all).rev().zip(after).collect()
            }
        };
        let terms =
            factors.into_iter().map(|(set, factor)| wide.product(before[set].clone(), factor));
        let terms = Vec::from_iter(terms).into_iter();
        let sum = terms.reduce(|sum, term| wide.sum(sum, term)).expect("there is a term");
        Expr::function(LDEXP.function(dtype), sum)
    }

    /// The recurrence `h[i] = x[i - 1] h[i - 1] + terms[i]`, or its mirror image, derived along each
    /// subset of the tangents. Those are numbered by their bits. Without terms, `h` starts at 1.
    fn recurrences(
        &self,
        wide: &mut WideArithmetic<'_, Value>,
        direction: Direction,
        x: &Value,
        terms: Option<&Value>,
        tangents: &[Value],
    ) -> Vec<Wide<Value>> {
        let factors = wide.of(self.shifted(x, direction, 1));
        let solve = |terms: Wide<Value>| {
            let [a, of_a, b, of_b] =
                self.scan(Rule::Recurrence, direction, [factors.clone(), terms].concat());
            ([a, of_a], [b, of_b])
        };
        let mut solutions = vec![match terms {
            Some(terms) => solve(wide.of(terms.clone())).1,
            None => solve(factors.clone()).0,
        }];
        for set in 1..1usize << tangents.len() {
            let members = tangents.iter().enumerate().filter(|(at, _)| set >> at & 1 == 1);
            let terms = Vec::from_iter(members.map(|(at, tangent)| {
                let tangent = wide.of(tangent.clone());
                wide.product(tangent, solutions[set ^ 1 << at].clone())
            }));
            let sum = terms.into_iter().reduce(|sum, term| wide.sum(sum, term));
            let sum = sum.expect("the set has a member");
            solutions.push(solve(sum.map(|part| self.shifted(&part, direction, 0))).1);
        }
        solutions
    }

    /// Moves each element on by one in this direction. `first` takes the free place.
    fn shifted(&self, values: &Value, direction: Direction, first: i32) -> Value {
        let (axis, len) = (self.axis(), self.len);
        let first = values
            .dtype()
            .map_or_else(Expr::failed, |dtype| self.constant(Scalar::new(first).cast(dtype)));
        match direction {
            Direction::Forward => concat(axis, [first, values.slice(axis, ..len - 1)]),
            Direction::Backward => concat(axis, [values.slice(axis, 1..), first]),
        }
    }
}
