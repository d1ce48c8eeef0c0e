//! The gradient rule of each operation. The conventions at kinks are in docs/gradients.md.

use std::f64::consts::{FRAC_2_SQRT_PI, LOG2_E, LOG10_E};
use std::sync::Arc;

use stridewise_kernels::dtype::{DType, facts};
use stridewise_kernels::function::{ForFloats, Function};
use stridewise_kernels::registry::{Operation, Row};
use stridewise_kernels::special::derivatives::{GAMMA_DENSITY, IGAMMA_BY_A, ZETA_BY_X};

use super::{ratio, times};
use crate::expr::Expr;
use crate::expr::node::{Node, Term};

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
    place: usize,
    flow: &Expr<'a>,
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
    use Row::*;
    Some(match (operation.row, place) {
        (Add | Positive, _) | (Subtract | Remainder | Fmod | Nextafter, 0) | (Fma, 2) => {
            flow.clone()
        }
        (Subtract | Negative, _) => -flow,
        (Select, 1) => condition().select(flow, 0),
        (Select, 2) => condition().select(0, flow),
        (Divide, 0) => ratio(flow, &step.args[1]),
        (row, _) => times(flow, step.slope(row, place)?),
    })
}

/// A row's own function, with its result left in the `working` type. For a half type that is the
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
    /// Another operation, no more accurate than the step's dtype needs.
    fn quick<const N: usize>(&self, row: Row, args: [Expr<'a>; N]) -> Expr<'a> {
        unrounded(row.operation(), row.function(self.dtype), args, facts(self.dtype).working)
    }

    /// `exp(-scale * x^2)` for a power of two `scale`. It keeps what rounding the square loses.
    fn bell(&self, x: &Expr<'a>, scale: f64) -> Expr<'a> {
        if facts(self.dtype).working != self.dtype {
            return self.quick(Row::Exp, [x.square() * -scale]);
        }
        let x = x.clip(-64, 64);
        let square = x.square();
        (&square * -scale).exp() * x.fma(&x, -square).fma(-scale, 1)
    }

    fn special(&self, derivative: &'static ForFloats) -> Expr<'a> {
        Expr::function(derivative.function(facts(self.dtype).working), self.args.clone())
    }

    /// The derivative by the operand at `place`. None stands for zero.
    fn slope(&self, row: Row, place: usize) -> Option<Expr<'a>> {
        use Row::*;
        let (x, y, r) = (&self.args[0], &self.args[1.min(self.args.len() - 1)], &self.result);
        let (own, other) = if place == 0 { (x, y) } else { (y, x) };
        // Adding 0 turns -0 into the side of zero that is in the domain.
        let positive = |x: &Expr<'a>| x + 0;
        Some(match (row, place) {
            (Add | Subtract | Negative | Positive, _) => unreachable!("these pass the gradient on"),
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
            (Divide, _) => -(r / y),
            (Remainder, _) => -x.floor_divide(y),
            (Fmod, _) => x.abs().floor_divide(y.abs()).copysign(-(x * y)),
            (Abs, _) => x.sign(),
            (Square, _) => x * 2,
            (Reciprocal, _) => -r.square(),
            (Sqrt, _) => 0.5 / positive(r),
            (Rsqrt, _) => -0.5 * (r / x),
            (Copysign, _) => y.signbit().select(-x.sign(), x.sign()),
            (Maximum | Minimum, _) => {
                let loses = if row == Maximum { own.less(other) } else { own.greater(other) };
                own.equal(other).select(0.5, (!loses).cast(facts(self.dtype).working))
            }
            (Clip, _) => {
                let (is_raised, is_lowered) = (x.less(y), x.maximum(y).greater(&self.args[2]));
                [!(&is_raised | &is_lowered), is_raised & !&is_lowered, is_lowered][place].clone()
            }
            (Pow, 0) => times(y, self.quick(Pow, [x.clone(), y - 1])),
            (Pow, _) => {
                (x.equal(0) & y.greater_equal(0)).select(0, times(r, self.quick(Log, [x.clone()])))
            }
            (Exp, _) => r.clone(),
            (Expm1, _) => self.quick(Exp, [x.clone()]),
            (Log, _) => positive(x).reciprocal(),
            (Log1p, _) => (x + 1).reciprocal(),
            (Log2, _) => LOG2_E / positive(x),
            (Log10, _) => LOG10_E / positive(x),
            (Tanh, _) => x.cosh().reciprocal().square(),
            (Sigmoid, _) => r * self.quick(Sigmoid, [-x]),
            (Erf, _) => self.bell(x, 1.0) * FRAC_2_SQRT_PI,
            (Erfc, _) => self.bell(x, 1.0) * -FRAC_2_SQRT_PI,
            (Sin, _) => self.quick(Cos, [x.clone()]),
            (Cos, _) => -self.quick(Sin, [x.clone()]),
            (Tan, _) => r.fma(r, 1),
            (Asin, _) => x.fma(-x, 1).rsqrt(),
            (Acos, _) => -x.fma(-x, 1).rsqrt(),
            (Atan, _) => x.hypot(1).reciprocal().square(),
            (Atan2, _) => {
                let radius = x.hypot(y);
                let slope = radius.isinf().select(0, ratio(&ratio(other, &radius), &radius));
                if place == 0 { slope } else { -slope }
            }
            (Sinh, _) => x.cosh(),
            (Cosh, _) => x.sinh(),
            (Asinh, _) => x.hypot(1).reciprocal(),
            (Acosh, _) => ((x - 1).sqrt() * (x + 1).sqrt()).reciprocal(),
            (Atanh, _) => x.fma(-x, 1).reciprocal(),
            (Hypot, _) => {
                let radius = r.isinf().select(x.isinf().cast(self.dtype).hypot(y.isinf()), r);
                r.equal(0).select(0, r.isinf().select(own.sign() * own.isinf(), own) / radius)
            }
            (Logaddexp, _) => (own.isinf() & own.equal(other)).select(0, own - other).sigmoid(),
            (Xlogy, 0) => self.quick(Log, [y.clone()]),
            (Xlogy, _) => x.equal(0).select(0, x / positive(y)),
            (Xlog1py, 0) => self.quick(Log1p, [y.clone()]),
            (Xlog1py, _) => ratio(x, y + 1),
            (Zeta, 0) => self.special(&ZETA_BY_X),
            (Zeta, _) => -x * (x + 1).zeta(y),
            (Igamma, _) => self.special([&IGAMMA_BY_A, &GAMMA_DENSITY][place]),
            (Igammac, _) => -self.special([&IGAMMA_BY_A, &GAMMA_DENSITY][place]),
            (Lgamma, _) => x.digamma(),
            (Digamma, _) => Expr::from(2).zeta(x),
            (Exp2, _) => r * std::f64::consts::LN_2,
            (Erfinv, _) => r.square().exp() / FRAC_2_SQRT_PI,
            (Relu, _) => x.greater(0),
            (Softplus, _) => self.quick(Sigmoid, [x.clone()]),
            (Silu, _) => x.sigmoid() * (times(&(-x).sigmoid(), x) + 1),
            (Gelu, _) => {
                x.abs().less(1e-20).select(0.5, r / x)
                    + x * self.bell(x, 0.5) * 0.398_942_280_401_432_7
            }
            (GeluTanh, _) => todo!(),
        })
    }
}
