//! The gradient rule of each operation. The conventions at kinks are in docs/gradients.md.

use std::f64::consts::{FRAC_1_SQRT_2, FRAC_2_SQRT_PI, LN_2, LOG2_E, LOG10_E};
use std::sync::Arc;

use stridewise_kernels::bitcast::to_bits;
use stridewise_kernels::dtype::{DType, facts};
use stridewise_kernels::function::{ForFloats, Function};
use stridewise_kernels::registry::{OpCode, Operation};
use stridewise_kernels::special::derivatives::{
    GAMMA_DENSITY, GELU_SLOPE_HALF, GELU_TANH_SLOPE, IGAMMA_BY_A, POW_BY_BASE, POW_BY_BASE_HALF,
    POW_BY_EXPONENT, POW_BY_EXPONENT_HALF, SIGMOID_SLOPE, SIGMOID_SLOPE_HALF, ZETA_BY_X,
    ZETA_TIMES,
};

use super::guarded::{ratio, times};
use crate::base::error::error;
use crate::expr::moments::{LEAST_NORMAL, two_to};
use crate::expr::node::Node;
use crate::expr::patterns::is_guarded_product;
use crate::expr::term::Term;
use crate::expr::{Expr, ops};

/// The standard normal density at 0.
const NORMAL_PEAK: f64 = FRAC_2_SQRT_PI * FRAC_1_SQRT_2 / 2.0;

/// One step, in the type that it works in.
struct Step<'a> {
    args: Vec<Expr<'a>>,
    /// The result before it is rounded to a half type.
    result: Expr<'a>,
    dtype: DType,
}

pub(super) fn by_operand<'a>(
    node: &Arc<Node>,
    operation: &'static Operation,
    function: &'static Function,
    position: usize,
    flow: &Expr<'a>,
    may_underflow: bool,
) -> Option<Expr<'a>> {
    let working = facts(node.dtype).working;
    let widen = |arg: &Arc<Node>| {
        if arg.dtype == working && !arg.is_weak {
            Expr::of(arg)
        } else {
            Expr::of(arg).cast(working)
        }
    };
    let args: Vec<_> = node.args.iter().map(widen).collect();
    let result = match node.dtype == working {
        true => Expr::of(node),
        false => unrounded(operation, function, node.args.iter().map(Expr::of), working),
    };
    let step = Step { args, result, dtype: node.dtype };
    let condition = || Expr::of(&node.args[0]);
    let (x, y) = (&step.args[0], step.second());
    let (own, other) = if position == 0 { (x, y) } else { (y, x) };
    use OpCode::*;
    // A result that vanishes with an operand that has underflowed, such as `p log p`, may have an
    // infinite slope there. The operand's own slope vanishes faster.
    let scaled = |slope: Expr<'a>| match (operation.code, position) {
        (Multiply, _) | (Xlogy | Xlog1py | Sqrt | Pow, 0) if may_underflow => {
            let is_void = own.equal(0) & !slope.isfinite() & !step.result.isinf();
            times(flow, is_void.select(0, slope))
        }
        _ => times(flow, slope),
    };
    // An operand that is not chosen gets 0 by selection, since `flow` may be infinite.
    Some(match (operation.code, position) {
        (Add | Positive, _) | (Subtract | Remainder | Fmod | Nextafter, 0) | (Fma, 2) => {
            flow.clone()
        }
        (Subtract | Negative, _) => -flow,
        (Select, 1) if is_guarded_product(&node.args) => {
            condition().logical_or((flow * y).equal(0)).select(flow, 0)
        }
        (Select, 1) => condition().select(flow, 0),
        (Select, 2) => condition().select(0, flow),
        (Relu, _) => x.less_equal(0).select(0, flow),
        (Abs, _) => x.select(times(flow, x.sign()), 0),
        (Hypot, _) => x.logical_or(y).select(times(flow, Step::cosine(own, other)), 0),
        (Maximum, _) => own.less(other).select(0, own.equal(other).select(flow * 0.5, flow)),
        (Minimum, _) => own.greater(other).select(0, own.equal(other).select(flow * 0.5, flow)),
        (Clip, _) => {
            let (is_raised, is_lowered) = (x.less(y), x.maximum(y).greater(&step.args[2]));
            let is_chosen = [!(&is_raised | &is_lowered), is_raised & !&is_lowered, is_lowered];
            is_chosen[position].select(flow, 0)
        }
        // These need no logarithm, as their values do not.
        (Pow, 0) if let Some(power @ (2.0 | 3.0 | -1.0 | 0.5)) = node.args[1].literal() => {
            scaled(power * if power == 2.0 { x.clone() } else { x.pow(power - 1.0) })
        }
        (Divide, 0) => ratio(flow, y),
        (Log, _) => ratio(flow, positive(x)),
        (Log1p, _) => ratio(flow, x + 1),
        (code, _) => scaled(step.slope(code, position)?),
    })
}

/// The same for a function outside the table.
pub(super) fn by_argument<'a>(
    node: &Arc<Node>,
    function: &'static Function,
    position: usize,
    flow: &Expr<'a>,
) -> Option<Expr<'a>> {
    let is = |known: &'static ForFloats| std::ptr::eq(known.function(node.dtype), function);
    if is(&GAMMA_DENSITY) {
        let [a, x] = [0, 1].map(|position| Expr::of(&node.args[position]));
        let of_logarithm =
            if position == 0 { x.log() - a.digamma() } else { ratio(&(a - 1), x) - 1 };
        return Some(times(flow, times(&Expr::of(node), of_logarithm)));
    }
    if std::ptr::eq(function, &GELU_SLOPE_HALF) {
        let square = Expr::of(&node.args[0]).clip(-40, 40).square();
        return Some(times(flow, (&square * -0.5).exp() * (2 - square) * NORMAL_PEAK));
    }
    if is(&SIGMOID_SLOPE) || std::ptr::eq(function, &SIGMOID_SLOPE_HALF) {
        return Some(times(&times(flow, Expr::of(node)), (Expr::of(&node.args[0]) * -0.5).tanh()));
    }
    if is(&POW_BY_BASE) || std::ptr::eq(function, &POW_BY_BASE_HALF) {
        return Some(times(flow, second_slope_of_pow(node, [0, position])?));
    }
    if is(&POW_BY_EXPONENT) || std::ptr::eq(function, &POW_BY_EXPONENT_HALF) {
        return Some(times(flow, second_slope_of_pow(node, [1, position])?));
    }
    if is(&ZETA_TIMES) {
        // It is the product of its last two arguments.
        let [value, factor] = [2, 3].map(|position| Expr::of(&node.args[position]));
        let flow = value.select(flow, 0);
        return (position >= 2).then(|| times(&flow, if position == 2 { factor } else { value }));
    }
    if is(&GELU_TANH_SLOPE) {
        return (position == 1).then(|| flow.clone());
    }
    let name = match () {
        _ if is(&ZETA_BY_X) => "the derivative of zeta by x",
        _ if is(&IGAMMA_BY_A) => "the derivative of igamma by a",
        _ if to_bits(node.args[0].dtype).is_some_and(|bits| std::ptr::eq(bits, function)) => {
            "bitcast"
        }
        _ => function.name,
    };
    Some(Expr::failed(error!(Argument, "gradients: there is none through {name}")))
}

/// The second derivative of `pow` by its operands at `positions`. `slope` is that by the first of them.
fn second_slope_of_pow<'a>(slope: &Arc<Node>, positions: [usize; 2]) -> Option<Expr<'a>> {
    let [x, y] = [0, 1].map(|position| Expr::of(&slope.args[position]));
    let (logarithm, error) = (x.log(), (&y - (&y - 1 + 1)) * x.log());
    let lowered = Step { result: x.pow(&y - 1), args: vec![x, &y - 1], dtype: slope.dtype };
    Some(match positions {
        [0, 0] => times(&y, lowered.mended(lowered.slope(OpCode::Pow, 0)?, error)),
        [1, 1] => times(&Expr::of(slope), logarithm),
        _ => times(&lowered.mended(lowered.result.clone(), error), times(&y, logarithm) + 1),
    })
}

/// Turns -0 into the side of zero that is in the domain.
fn positive<'a>(x: &Expr<'a>) -> Expr<'a> {
    x + 0
}

/// An operation's own function, with its result left in the `working` type. For a half type that is the
/// very step that the value takes, so the two share it.
fn unrounded<'a>(
    operation: &'static Operation,
    function: &'static Function,
    args: impl IntoIterator<Item = Expr<'a>>,
    working: DType,
) -> Expr<'a> {
    let term = Term::Operation { operation, operands: working, function };
    Expr::over(args, |args| Node::branch(operation.name, term, working, args))
}

impl<'a> Step<'a> {
    /// The second operand, if there are several.
    fn second(&self) -> &Expr<'a> {
        &self.args[1.min(self.args.len() - 1)]
    }

    fn is_half(&self) -> bool {
        facts(self.dtype).working != self.dtype
    }

    fn special(&self, derivative: &'static ForFloats, args: impl Into<Vec<Expr<'a>>>) -> Expr<'a> {
        Expr::function(derivative.function(facts(self.dtype).working), args.into())
    }

    /// `value`, mended for the relative error that a rounded argument gave it. An error that is not
    /// small comes from an infinity, and a half type needs no mending.
    fn mended(&self, value: Expr<'a>, error: Expr<'a>) -> Expr<'a> {
        if self.is_half() { value } else { value * (error.abs().less(0.01).select(error, 0) + 1) }
    }

    /// The form of a derivative that suits the step's dtype.
    fn form(&self, full: &'static ForFloats, half: &'static Function) -> &'static Function {
        if self.is_half() { half } else { full.function(self.dtype) }
    }

    fn sigmoid_slope(&self, x: Expr<'a>) -> Expr<'a> {
        Expr::function(self.form(&SIGMOID_SLOPE, &SIGMOID_SLOPE_HALF), [x])
    }

    /// Whether `own` is the longer side, the longer side, and the shorter over that. A function of this
    /// tangent cannot overflow, and its derivatives do not cancel beside an axis.
    fn tangent(own: &Expr<'a>, other: &Expr<'a>) -> [Expr<'a>; 3] {
        let is_longer = own.abs().greater_equal(other.abs());
        let (longer, shorter) = (is_longer.select(own, other), is_longer.select(other, own));
        let tangent =
            shorter.isinf().select(shorter.sign() * longer.sign(), ratio(&shorter, &longer));
        [is_longer, longer, tangent]
    }

    /// `own / hypot(own, other)`.
    fn cosine(own: &Expr<'a>, other: &Expr<'a>) -> Expr<'a> {
        let [is_longer, longer, tangent] = Self::tangent(own, other);
        is_longer.select(1, &tangent) * tangent.fma(&tangent, 1).rsqrt() * longer.sign()
    }

    /// `x / y^2`, given the `quotient` of the two. A subnormal one has lost digits that a second division
    /// would bring back.
    fn divided_again(&self, quotient: &Expr<'a>, x: &Expr<'a>, y: &Expr<'a>) -> Expr<'a> {
        let is_subnormal =
            quotient.abs().less(two_to(LEAST_NORMAL, self.dtype)) & y.abs().greater(1e-17);
        is_subnormal.select(x, quotient) / is_subnormal.select(y.square(), y)
    }

    /// The slope of `x * sigmoid(z)`, given that of `z`. The limit is for an infinite result.
    fn gated(&self, z: &Expr<'a>, z_slope: impl Into<Expr<'a>>) -> Expr<'a> {
        let rest = self.quick(OpCode::Sigmoid, [-z]) * z_slope;
        self.result.minimum(1000).fma(rest, self.quick(OpCode::Sigmoid, [z.clone()]))
    }

    /// Another operation, no more accurate than the step's dtype needs.
    fn quick<const N: usize>(&self, code: OpCode, args: [Expr<'a>; N]) -> Expr<'a> {
        unrounded(code.operation(), code.function(self.dtype), args, facts(self.dtype).working)
    }

    /// `exp(-scale * x^2)` for a power of two `scale`. It keeps what rounding the square loses.
    fn bell(&self, x: &Expr<'a>, scale: f64) -> Expr<'a> {
        if self.is_half() {
            return self.quick(OpCode::Exp, [x.square() * -scale]);
        }
        let x = x.clip(-64, 64);
        let square = x.square();
        (&square * -scale).exp() * x.fma(&x, -square).fma(-scale, 1)
    }

    /// The derivative by the operand at `position`. None stands for zero.
    fn slope(&self, code: OpCode, position: usize) -> Option<Expr<'a>> {
        use OpCode::*;
        let (x, y, r) = (&self.args[0], self.second(), &self.result);
        let (own, other) = if position == 0 { (x, y) } else { (y, x) };
        Some(match (code, position) {
            (Add | Subtract | Negative | Positive | Log | Log1p, _)
            | (Relu | Abs | Hypot | Maximum | Minimum | Clip, _) => {
                unreachable!("`by_operand` has these")
            }
            (FloorDivide | Trunc | Floor | Ceil | Round | Sign | Select | Nextafter, _)
            | (Copysign, 1) => return None,
            (Signbit | IsNan | IsInf | IsFinite | IsClose, _)
            | (Equal | NotEqual | Less | LessEqual | Greater | GreaterEqual, _)
            | (LogicalAnd | LogicalOr | LogicalXor | LogicalNot, _)
            | (BitwiseAnd | BitwiseOr | BitwiseXor | BitwiseInvert, _)
            | (BitwiseLeftShift | BitwiseRightShift | RotateLeft | RotateRight, _) => {
                unreachable!("these give no float")
            }
            (Multiply | Fma, _) => other.clone(),
            (Divide, _) if self.is_half() => -(r / y),
            (Divide, _) => -self.divided_again(r, x, y),
            (Remainder, _) => -x.floor_divide(y),
            (Fmod, _) => x.abs().floor_divide(y.abs()).copysign(-(x * y)),
            (Square, _) => x * 2,
            (Reciprocal, _) => -r.square(),
            (Sqrt, _) => 0.5 / positive(r),
            (Rsqrt, _) => r * -0.5 / x,
            (Copysign, _) => y.signbit().select(-x.sign(), x.sign()),
            (Pow, 0) => {
                Expr::function(self.form(&POW_BY_BASE, &POW_BY_BASE_HALF), self.args.clone())
            }
            (Pow, _) => Expr::function(
                self.form(&POW_BY_EXPONENT, &POW_BY_EXPONENT_HALF),
                self.args.clone(),
            ),
            (Exp, _) => r.clone(),
            (Expm1, _) => self.quick(Exp, [x.clone()]),
            (Exp2, _) => {
                // The power overflows before the slope does, but its half does not.
                let is_halved = x.greater(1);
                self.quick(Exp2, [x - &is_halved]) * is_halved.select(2.0 * LN_2, LN_2)
            }
            (Log2, _) => LOG2_E / positive(x),
            (Log10, _) => LOG10_E / positive(x),
            (Tanh, _) => self.sigmoid_slope(x * 2) * 4,
            (Sigmoid, _) => self.sigmoid_slope(x.clone()),
            (Softplus, _) => self.quick(Sigmoid, [x.clone()]),
            (Silu, _) => self.gated(x, 1),
            (GeluTanh, _) => {
                let (linear, cubic) = (4.0 * NORMAL_PEAK, 4.0 * NORMAL_PEAK * 0.044715);
                // Past this the slope is that of `relu`.
                let end = if self.dtype == DType::F64 { 25 } else { 12 };
                let x = x.clip(-end, end);
                let square = x.square();
                let z = &x * square.fma(cubic, linear);
                let slope = self.gated(&z, square.fma(3.0 * cubic, linear));
                if self.is_half() { slope } else { self.special(&GELU_TANH_SLOPE, [x, slope]) }
            }
            (Gelu, _) if self.is_half() => Expr::function(&GELU_SLOPE_HALF, [x.clone()]),
            (Gelu, _) => {
                let x = x.clip(-40, 40);
                let by_erf = (&x * FRAC_1_SQRT_2).erf().fma(0.5, 0.5);
                let distribution = x.less(-1).select(r.clip(-40, 40) / &x, by_erf);
                self.bell(&x, 0.5).fma(&x * NORMAL_PEAK, distribution)
            }
            (Erfinv, _) => (self.bell(&x.erfinv(), 1.0) * FRAC_2_SQRT_PI).reciprocal(),
            (Erf, _) => self.bell(x, 1.0) * FRAC_2_SQRT_PI,
            (Erfc, _) => self.bell(x, 1.0) * -FRAC_2_SQRT_PI,
            (Sin, _) => self.quick(Cos, [x.clone()]),
            (Cos, _) => -self.quick(Sin, [x.clone()]),
            (Tan, _) => r.fma(r, 1),
            (Asin, _) => x.fma(-x, 1).rsqrt(),
            (Acos, _) => -x.fma(-x, 1).rsqrt(),
            (Atan, _) => x.hypot(1).reciprocal().square(),
            (Atan2, _) => {
                let [is_longer, longer, tangent] = Self::tangent(other, own);
                let share = is_longer.select(1, &tangent) / tangent.fma(&tangent, 1);
                let slope = longer.select(self.divided_again(&share, other, &longer), 0);
                if position == 0 { slope } else { -slope }
            }
            (Sinh, _) => x.cosh(),
            (Cosh, _) => x.sinh(),
            (Asinh, _) => x.hypot(1).reciprocal(),
            (Acosh, _) => ((x - 1).sqrt() * (x + 1).sqrt()).reciprocal(),
            (Atanh, _) => x.fma(-x, 1).reciprocal(),
            (Logaddexp, _) => {
                let gap = (own.isinf() & own.equal(other)).select(0, own - other);
                let (share, taken) = (self.quick(Sigmoid, [gap.clone()]), own - &gap);
                let lost = (own - (gap + &taken)) + (taken - other);
                self.mended(share.clone(), lost * (1 - share))
            }
            (Xlogy, 0) => self.quick(Log, [y.clone()]),
            (Xlogy, _) => ratio(x, positive(y)),
            (Xlog1py, 0) => self.quick(Log1p, [y.clone()]),
            (Xlog1py, _) => ratio(x, y + 1),
            (Zeta, 0) => self.special(&ZETA_BY_X, &self.args[..]),
            (Zeta, _) => {
                let raised = x + 1;
                let error = (&raised - 1 - x) * y.log();
                let args = [raised.clone(), y.clone(), raised.zeta(y), x.clone()];
                let sum = self.mended(self.special(&ZETA_TIMES, args), error);
                // A huge `x + 1` is odd, but rounds to an even number. The base that is nearest to 0
                // then gives the sign, and two that are equally near cancel.
                let is_huge = x.greater_equal(two_to([24, 53], self.dtype));
                let nearest = (is_huge & y.less(0)).select(y - y.round(), 0);
                nearest.abs().equal(0.5).select(0, nearest.less(0).select(&sum, -&sum))
            }
            (Igamma, _) => self.special([&IGAMMA_BY_A, &GAMMA_DENSITY][position], &self.args[..]),
            (Igammac, _) => -self.special([&IGAMMA_BY_A, &GAMMA_DENSITY][position], &self.args[..]),
            (Lgamma, _) => self.quick(Digamma, [x.clone()]),
            (Digamma, _) => ops::zeta(2, x),
        })
    }
}
