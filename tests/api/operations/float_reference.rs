//! What operations give on floats, from `std`'s f64 and from integer arithmetic.

use std::f64::consts::LN_2;

use libm::{frexp, ilogb, scalbn};
use stridewise::Op;

use super::measure::Format;
use super::precise;
use super::value::round_integer;
use super::wide::{self, Scaled, Wide};

/// The result of an exact operation, still to be cast to its dtype. For arithmetic, f64 is so much
/// wider than the other types that rounding twice does no harm.
pub fn exact(op: Op, args: &[f64], format: Format) -> f64 {
    use Op::*;
    let [x, y, z, w] = [0, 1, 2, 3].map(|place| args.get(place).copied().unwrap_or(0.0));
    let is_negative = |x: f64| x.is_sign_negative() && !x.is_nan();
    match op {
        Add => x + y,
        Subtract => x - y,
        Multiply => x * y,
        Divide => x / y,
        FloorDivide => floor_divide(x, y, format),
        Remainder if x % y == 0.0 => 0f64.copysign(y),
        Remainder if (x < 0.0) != (y < 0.0) => x % y + y,
        Remainder | Fmod => x % y,
        Fma => fma(x, y, z, format),
        Negative => -x,
        Positive => x,
        Abs => x.abs(),
        Square => x * x,
        Reciprocal => x.recip(),
        Sqrt => x.sqrt(),
        Trunc => x.trunc(),
        Floor => x.floor(),
        Ceil => x.ceil(),
        Round => x.round_ties_even(),
        Sign if x == 0.0 => 0.0,
        Sign => x.signum(),
        Signbit => is_negative(x).into(),
        Copysign => x.copysign(if is_negative(y) { -1.0 } else { 1.0 }),
        Nextafter => nextafter(x, y, format),
        IsNan => x.is_nan().into(),
        IsInf => x.is_infinite().into(),
        IsFinite => x.is_finite().into(),
        Equal => (x == y).into(),
        NotEqual => (x != y).into(),
        Less => (x < y).into(),
        LessEqual => (x <= y).into(),
        Greater => (x > y).into(),
        GreaterEqual => (x >= y).into(),
        IsClose if x.is_infinite() || y.is_infinite() => (x == y).into(),
        IsClose => {
            let round = |x: f64| if format.precision < 53 { f64::from(x as f32) } else { x };
            (round(x - y).abs() <= round(round(w) + round(round(z) * y.abs()))).into()
        }
        Maximum | Minimum if x.is_nan() || y.is_nan() => f64::NAN,
        Maximum => std::cmp::max_by(x, y, f64::total_cmp),
        Minimum => std::cmp::min_by(x, y, f64::total_cmp),
        Relu => exact(Maximum, &[x, 0.0], format),
        Clip => exact(Minimum, &[exact(Maximum, &[x, y], format), z], format),
        Select => [z, y][usize::from(x != 0.0)],
        LogicalAnd => (x != 0.0 && y != 0.0).into(),
        LogicalOr => (x != 0.0 || y != 0.0).into(),
        LogicalXor => ((x != 0.0) != (y != 0.0)).into(),
        LogicalNot => (x == 0.0).into(),
        _ => panic!("{op} has no reference for {}", format.name),
    }
}

fn floor_divide(x: f64, y: f64, format: Format) -> f64 {
    if x == 0.0 || y == 0.0 {
        return x / y;
    } else if !x.is_finite() || y.is_nan() {
        return f64::NAN;
    }
    let is_negative = (x < 0.0) != (y < 0.0);
    if x.abs() < y.abs() {
        return if is_negative { -1.0 } else { 0.0 };
    }
    let [(top, top_exponent), (bottom, bottom_exponent)] =
        [x, y].map(|x| frexp(x.abs())).map(|(m, e)| (scalbn(m, 53) as u128, e));
    // Two steps of long division. The second only shows whether any bits follow the first.
    let shift = top_exponent - bottom_exponent;
    let (first, second) = (shift.min(64), (shift - 64).clamp(0, 64));
    let (head, rest) = ((top << first) / bottom, ((top << first) % bottom) << second);
    let tail = if is_negative { rest.div_ceil(bottom) } else { rest / bottom };
    let halves = 2 * (head + (tail >> second)) + u128::from(tail % (1 << second) != 0);
    round_integer(halves as i128, shift - first - 1, format).copysign(x * y)
}

fn fma(x: f64, y: f64, z: f64, format: Format) -> f64 {
    let rounded = x.mul_add(y, z);
    if format.precision == 53 || !rounded.is_finite() {
        return rounded;
    }
    // Where f64 has rounded onto a tie, what it lost decides.
    let Wide(_, lost) = Wide(x * y, 0.0) + Wide(z, 0.0);
    match lost {
        _ if lost == 0.0 || rounded.to_bits() % 2 == 1 => rounded,
        ..0.0 => rounded.next_down(),
        _ => rounded.next_up(),
    }
}

fn nextafter(x: f64, y: f64, format: Format) -> f64 {
    if x == y || x.is_nan() || y.is_nan() {
        return if x == y { y } else { f64::NAN };
    } else if x.is_infinite() {
        return format.largest().copysign(x);
    }
    let beside = if y > x { x.next_up() } else { x.next_down() };
    let exponent = ilogb(beside).saturating_sub(format.precision - 1).max(format.min_exponent());
    if format.precision == 53 {
        beside
    } else {
        (x + scalbn(1.0, exponent).copysign(y - x)).copysign(beside)
    }
}

/// The true result of an inexact operation, with bits to spare beyond `format`.
pub fn inexact(op: Op, args: &[f64], format: Format) -> Scaled {
    let (x, y) = (args[0], args.get(1).copied().unwrap_or(1.0));
    let plain = plain(op, x, y);
    let is_plain_enough = format.precision < 53 && !is_plain_rough(op);
    let is_special = |x: f64| !x.is_finite() || x == 0.0 && op != Op::Logaddexp;
    if is_plain_enough || !plain.is_finite() || is_special(x) || is_special(y) {
        return plain.into();
    }
    let precise = precise(op, x, y);
    if precise.0.0.is_finite() && precise.0.0 != 0.0 { precise } else { plain.into() }
}

/// Whether [`plain`] is right only on special values.
fn is_plain_rough(op: Op) -> bool {
    use Op::*;
    matches!(op, Erf | Erfc | Logaddexp | Gelu | GeluTanh | Erfinv | Digamma)
}

/// Right on special values, and unless [`is_plain_rough`], good to a few ulp of f64.
fn plain(op: Op, x: f64, y: f64) -> f64 {
    use Op::*;
    match op {
        Pow => x.powf(y),
        Exp => x.exp(),
        Expm1 => x.exp_m1(),
        Log => x.ln(),
        Log1p => x.ln_1p(),
        Log2 => x.log2(),
        Log10 => x.log10(),
        Logaddexp if x == y => x + LN_2,
        Logaddexp => x.max(y) + (-(x - y).abs()).exp().ln_1p(),
        Xlogy | Xlog1py if x == 0.0 && !y.is_nan() => 0.0,
        Xlogy => x * y.ln(),
        Xlog1py => x * y.ln_1p(),
        Rsqrt => x.sqrt().recip(),
        Hypot => x.hypot(y),
        Sin => x.sin(),
        Cos => x.cos(),
        Tan => x.tan(),
        Asin => x.asin(),
        Acos => x.acos(),
        Atan => x.atan(),
        Atan2 => x.atan2(y),
        Sinh => x.sinh(),
        Cosh => x.cosh(),
        Tanh => x.tanh(),
        // Here `std` overflows on the way.
        Asinh if x.abs() > 1e300 => (x.abs().ln() + LN_2).copysign(x),
        Acosh if x > 1e300 => x.ln() + LN_2,
        Asinh => x.asinh(),
        Acosh => x.acosh(),
        Atanh => x.abs().atanh().copysign(x),
        Sigmoid => 1.0 / (1.0 + (-x).exp()),
        Erf => x.clamp(-1.0, 1.0),
        Erfc => 1.0 - x.clamp(-1.0, 1.0),
        Exp2 => x.exp2(),
        Softplus => plain(Logaddexp, x, 0.0),
        Silu | Gelu | GeluTanh if x == f64::NEG_INFINITY => -0.0,
        Silu | Gelu | GeluTanh => x / (1.0 + (-x).exp()),
        Erfinv => plain(Atanh, x, y),
        Digamma if x == 0.0 => -1.0 / x,
        Digamma if x < 0.0 && x == x.floor() => f64::NAN,
        Digamma => x,
        _ => panic!("{op} has no reference"),
    }
}

/// For finite arguments inside the domain. Zero or NaN stands for no answer.
fn precise(op: Op, x: f64, y: f64) -> Scaled {
    use Op::*;
    match op {
        Pow => precise::times(1f64.copysign(x.powf(y)), wide::pow(x.abs(), y)),
        Exp => wide::exp(x),
        Expm1 => wide::expm1(x),
        Log => wide::log(x),
        Log1p => wide::log1p(x),
        Log2 => wide::log(x).over(wide::LN_2),
        Log10 => wide::log(x).over(wide::LN_10),
        Logaddexp => precise::logaddexp(x, y),
        Xlogy => precise::times(x, wide::log(y)),
        Xlog1py => precise::times(x, wide::log1p(y)),
        Rsqrt => precise::rsqrt(x),
        Hypot => precise::hypot(x, y),
        Sin => precise::odd(x, |x| precise::sin_cos(x).0),
        Cos => Scaled(precise::sin_cos(x.abs()).1, 0),
        Tan => precise::odd(x, |x| precise::sin_cos(x).0 / precise::sin_cos(x).1),
        Asin => precise::odd(x, precise::asin),
        Acos => Scaled(precise::acos(x), 0),
        Atan => precise::atan2(x, 1.0),
        Atan2 => precise::atan2(x, y),
        Sinh => precise::sinh(x),
        Cosh => precise::cosh(x),
        Tanh => wide::tanh(x),
        Asinh => precise::odd(x, |x| precise::log_with_root(x, 1.0)),
        Acosh => Scaled(precise::log_with_root(x, -1.0), 0),
        Atanh => precise::odd(x, precise::atanh),
        Sigmoid => wide::sigmoid(x),
        Erf => wide::erf(x),
        Erfc => precise::erfc(x),
        Exp2 => wide::pow(2.0, x),
        Softplus => precise::logaddexp(x, 0.0),
        Silu => precise::times(x, wide::sigmoid(x)),
        Gelu => precise::gelu(x),
        GeluTanh => precise::gelu_tanh(x),
        Erfinv => precise::erfinv(x),
        Digamma => precise::digamma(x),
        _ => panic!("{op} has no reference for f64"),
    }
}
