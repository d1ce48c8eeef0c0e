//! The table of operations. Names, dtype rules, dispatch and the public methods follow from it.

/// Hands the table to the macro `$callback`.
///
/// An entry is `Variant name(arguments) -> result { types: function; ... }`.
///
/// - Arguments of type `T` are promoted together; the others are cast to their own type.
/// - `types` is a Rust type, `int` (all eight integers), `half` (f16 and bf16) or `float` (f32, f64).
/// - `half` has `T = f32` and is rounded afterwards. Without it, the f32 function serves.
/// - `F16` and `Bf16`, which come as a pair, are for functions that take the 16 bits themselves.
/// - `E4m3` and `E5m2` are only for a function that moves values without computing on them.
/// - An entry with float functions and no integer ones takes integers and bools as f32.
/// - `common | rare` names a function whose common path returns `(value, is_rare)`.
#[macro_export]
macro_rules! for_each_operation {
    ($callback:ident) => {
        $callback! {
            /// `x + y`. For bools, logical or.
            Add add(x: T, y: T) -> T { bool: bits::or; int: integer::add; float: float::add; }
            /// `x - y`.
            Subtract subtract(x: T, y: T) -> T { int: integer::subtract; float: float::subtract; }
            /// `x * y`. For bools, logical and.
            Multiply multiply(x: T, y: T) -> T {
                bool: bits::and; int: integer::multiply; float: float::multiply;
            }
            /// `x / y`, in floating point.
            Divide divide(x: T, y: T) -> T { float: float::divide; }
            /// `x / y`, rounded down to a whole number. Integer division by zero gives 0.
            FloorDivide floor_divide(x: T, y: T) -> T {
                int: integer::floor_divide;
                float: division::floor_divide | division::floor_divide_rare;
            }
            /// What `floor_divide` leaves, with the sign of `y`. This is `%`.
            Remainder remainder(x: T, y: T) -> T {
                int: integer::remainder; float: division::remainder | division::remainder_rare;
            }
            /// What division toward zero leaves, with the sign of `x`.
            Fmod fmod(x: T, y: T) -> T {
                int: integer::fmod; float: division::fmod | division::fmod_rare;
            }
            /// `x * y + z`, rounded once.
            #[doc(alias = "mul_add")]
            Fma fma(x: T, y: T, z: T) -> T {
                int: integer::fma;
                half: float::fma_half | float::fma_half_rare;
                float: primitives::fma;
            }
            /// `-x`.
            Negative negative(x: T) -> T { int: integer::negative; float: float::negative; }
            /// `x` itself.
            Positive positive(x: T) -> T { int: identity; float: identity; }
            /// The magnitude. The least signed integer wraps to itself.
            Abs abs(x: T) -> T { int: integer::abs; float: primitives::abs; }
            /// `x * x`.
            Square square(x: T) -> T { int: integer::square; float: float::square; }
            /// `1 / x`, in floating point.
            #[doc(alias = "recip")]
            Reciprocal reciprocal(x: T) -> T { float: float::reciprocal; }
            /// The square root.
            Sqrt sqrt(x: T) -> T { float: primitives::sqrt; }
            /// `1 / sqrt(x)`.
            Rsqrt rsqrt(x: T) -> T { float: math::rsqrt; }
            /// Rounds toward zero.
            Trunc trunc(x: T) -> T { int: identity; float: primitives::trunc; }
            /// Rounds down.
            Floor floor(x: T) -> T { int: identity; float: primitives::floor; }
            /// Rounds up.
            Ceil ceil(x: T) -> T { int: identity; float: primitives::ceil; }
            /// Rounds to the nearest whole number, ties to even.
            Round round(x: T) -> T { int: identity; float: primitives::round; }
            /// -1, 0 or 1 by the sign of `x`, and NaN for NaN.
            #[doc(alias = "signum")]
            Sign sign(x: T) -> T { int: integer::sign; float: float::sign; }
            /// Whether `x` is negative or -0. NaN counts as positive.
            Signbit signbit(x: T) -> bool { float: float::signbit; }
            /// The magnitude of `x` with the sign of `y`. NaN counts as positive.
            Copysign copysign(x: T, y: T) -> T { float: float::copysign; }
            /// The neighbour of `x` in the direction of `y`.
            Nextafter nextafter(x: T, y: T) -> T {
                F16: float::nextafter::<T, f32>;
                Bf16: float::nextafter::<T, f32>;
                float: float::nextafter::<T, T>;
            }
            /// Whether `x` is NaN.
            IsNan isnan(x: T) -> bool { float: T::is_nan; }
            /// Whether `x` is an infinity.
            IsInf isinf(x: T) -> bool { float: T::is_infinite; }
            /// Whether `x` is neither an infinity nor NaN.
            IsFinite isfinite(x: T) -> bool { float: T::is_finite; }
            /// `x == y`.
            #[doc(alias = "eq")]
            Equal equal(x: T, y: T) -> bool {
                bool: compare::equal; int: compare::equal; float: compare::equal;
            }
            /// `x != y`.
            #[doc(alias = "ne")]
            NotEqual not_equal(x: T, y: T) -> bool {
                bool: compare::not_equal; int: compare::not_equal; float: compare::not_equal;
            }
            /// `x < y`.
            #[doc(alias = "lt")]
            Less less(x: T, y: T) -> bool {
                bool: compare::less; int: compare::less; float: compare::less;
            }
            /// `x <= y`.
            #[doc(alias = "le")]
            LessEqual less_equal(x: T, y: T) -> bool {
                bool: compare::less_equal; int: compare::less_equal; float: compare::less_equal;
            }
            /// `x > y`.
            #[doc(alias = "gt")]
            Greater greater(x: T, y: T) -> bool {
                bool: compare::greater; int: compare::greater; float: compare::greater;
            }
            /// `x >= y`.
            #[doc(alias = "ge")]
            GreaterEqual greater_equal(x: T, y: T) -> bool {
                bool: compare::greater_equal;
                int: compare::greater_equal;
                float: compare::greater_equal;
            }
            /// Whether `x == y`, or both are finite and `|x - y| <= atol + rtol * |y|`.
            IsClose isclose(x: T, y: T, rtol: f64, atol: f64) -> bool {
                int: integer::isclose; float: float::isclose;
            }
            /// The greater operand. NaN wins, and +0 is above -0.
            Maximum maximum(x: T, y: T) -> T {
                bool: bits::or; int: Ord::max; float: float::maximum;
            }
            /// The lesser operand. NaN wins, and -0 is below +0.
            Minimum minimum(x: T, y: T) -> T {
                bool: bits::and; int: Ord::min; float: float::minimum;
            }
            /// `minimum(maximum(x, min), max)`.
            #[doc(alias = "clamp")]
            Clip clip(x: T, min: T, max: T) -> T {
                bool: compare::clip; int: compare::clip; float: float::clip;
            }
            /// `x` where `condition` is not zero, and `y` elsewhere. This is NumPy's `where`.
            #[doc(alias = "where")]
            Select select(condition: bool, x: T, y: T) -> T {
                bool: compare::select;
                int: compare::select;
                F16: compare::select;
                Bf16: compare::select;
                E4m3: compare::select;
                E5m2: compare::select;
                float: compare::select;
            }
            /// Whether neither operand is zero.
            LogicalAnd logical_and(x: bool, y: bool) -> bool { bool: bits::and; }
            /// Whether either operand is not zero.
            LogicalOr logical_or(x: bool, y: bool) -> bool { bool: bits::or; }
            /// Whether exactly one operand is not zero.
            LogicalXor logical_xor(x: bool, y: bool) -> bool { bool: bits::xor; }
            /// Whether `x` is zero.
            LogicalNot logical_not(x: bool) -> bool { bool: bits::not; }
            /// `x & y`.
            BitwiseAnd bitwise_and(x: T, y: T) -> T { bool: bits::and; int: bits::and; }
            /// `x | y`.
            BitwiseOr bitwise_or(x: T, y: T) -> T { bool: bits::or; int: bits::or; }
            /// `x ^ y`.
            BitwiseXor bitwise_xor(x: T, y: T) -> T { bool: bits::xor; int: bits::xor; }
            /// `!x`: every bit flipped.
            BitwiseInvert bitwise_invert(x: T) -> T { bool: bits::not; int: bits::not; }
            /// `x << count`. A negative count, or one past the width, gives 0.
            BitwiseLeftShift bitwise_left_shift(x: T, count: T) -> T { int: bits::shift_left; }
            /// `x >> count`. A negative count, or one past the width, leaves only the sign: 0 or -1.
            BitwiseRightShift bitwise_right_shift(x: T, count: T) -> T { int: bits::shift_right; }
            /// Rotates the bits left, by `count` modulo the width.
            RotateLeft rotate_left(x: T, count: T) -> T { int: bits::rotate_left; }
            /// Rotates the bits right, by `count` modulo the width.
            RotateRight rotate_right(x: T, count: T) -> T { int: bits::rotate_right; }
            /// `x` to the power `y`, with C's special cases. A negative power of an integer is 0,
            /// unless the base is 1 or -1. The Rust scalars 2, 3, -1, -2 and ±0.5 take a product or
            /// a root, whose last bit may differ from what a tensor or a program's slot gives.
            #[doc(alias = "powf", alias = "powi", alias = "power")]
            Pow pow(x: T, y: T) -> T {
                int: integer::pow;
                half: math::pow_half | math::pow_half_rare;
                f32: math::pow_f32 | math::pow_f32_rare;
                f64: math::pow_f64 | math::pow_f64_rare;
            }
            /// e to the power `x`.
            Exp exp(x: T) -> T {
                half: math::exp_half; f32: math::exp_f32; f64: math::exp_f64;
            }
            /// 2 to the power `x`.
            Exp2 exp2(x: T) -> T { half: math::exp2_half; float: math::exp2; }
            /// `exp(x) - 1`, accurate near 0.
            #[doc(alias = "exp_m1")]
            Expm1 expm1(x: T) -> T {
                half: math::expm1_half; f32: math::expm1_f32; f64: math::expm1_f64;
            }
            /// The natural logarithm.
            #[doc(alias = "ln")]
            Log log(x: T) -> T {
                half: math::log_half; f32: math::log_f32; f64: math::log_f64;
            }
            /// `log(1 + x)`, accurate near 0.
            #[doc(alias = "ln_1p")]
            Log1p log1p(x: T) -> T {
                half: math::log1p_half; f32: math::log1p_f32; f64: math::log1p_f64;
            }
            /// The logarithm to base 2.
            Log2 log2(x: T) -> T {
                half: math::log2_half; f32: math::log2_f32; f64: math::log2_f64;
            }
            /// The logarithm to base 10.
            Log10 log10(x: T) -> T {
                half: math::log10_half; f32: math::log10_f32; f64: math::log10_f64;
            }
            /// The sine.
            Sin sin(x: T) -> T {
                half: math::sin_half | math::sin_half_rare;
                f32: math::sin_f32 | math::sin_f32_rare;
                f64: math::sin_f64 | math::sin_f64_rare;
            }
            /// The cosine.
            Cos cos(x: T) -> T {
                half: math::cos_half | math::cos_half_rare;
                f32: math::cos_f32 | math::cos_f32_rare;
                f64: math::cos_f64 | math::cos_f64_rare;
            }
            /// The tangent.
            Tan tan(x: T) -> T { float: math::tan | math::tan_rare; }
            /// The inverse sine.
            Asin asin(x: T) -> T { float: math::asin; }
            /// The inverse cosine.
            Acos acos(x: T) -> T { float: math::acos; }
            /// The inverse tangent.
            Atan atan(x: T) -> T { float: math::atan; }
            /// The angle of the point `(x, y)`, from -pi to pi. Note that `y` comes first.
            Atan2 atan2(y: T, x: T) -> T { half: math::atan2_half; float: math::atan2; }
            /// The hyperbolic sine.
            Sinh sinh(x: T) -> T { float: math::sinh; }
            /// The hyperbolic cosine.
            Cosh cosh(x: T) -> T { float: math::cosh; }
            /// The hyperbolic tangent.
            Tanh tanh(x: T) -> T {
                half: math::tanh_half; f32: math::tanh_f32; f64: math::tanh_f64;
            }
            /// The inverse hyperbolic sine.
            Asinh asinh(x: T) -> T { float: math::asinh; }
            /// The inverse hyperbolic cosine.
            Acosh acosh(x: T) -> T { float: math::acosh; }
            /// The inverse hyperbolic tangent.
            Atanh atanh(x: T) -> T { float: math::atanh; }
            /// `sqrt(x * x + y * y)`, without overflow or underflow on the way.
            Hypot hypot(x: T, y: T) -> T { float: math::hypot; }
            /// `log(exp(x) + exp(y))`, without overflow or underflow on the way.
            Logaddexp logaddexp(x: T, y: T) -> T {
                half: math::logaddexp_half | math::logaddexp_f32_rare;
                f32: math::logaddexp_f32 | math::logaddexp_f32_rare;
                f64: math::logaddexp_f64;
            }
            /// `x * log(y)`, but 0 where `x` is 0 and `y` is not NaN.
            Xlogy xlogy(x: T, y: T) -> T { half: math::xlogy_half; float: math::xlogy; }
            /// `x * log1p(y)`, but 0 where `x` is 0 and `y` is not NaN.
            Xlog1py xlog1py(x: T, y: T) -> T { half: math::xlog1py_half; float: math::xlog1py; }
            /// The error function.
            Erf erf(x: T) -> T {
                half: math::erf_half; f32: math::erf_f32; f64: math::erf_f64;
            }
            /// `1 - erf(x)`, accurate for large `x`.
            Erfc erfc(x: T) -> T { float: math::erfc; }
            /// The inverse of `erf`. It is infinite at 1 and -1, and NaN beyond them.
            Erfinv erfinv(x: T) -> T {
                half: math::erfinv_half;
                f32: math::erfinv_f32;
                f64: math::erfinv_f64 | math::erfinv_f64_rare;
            }
            /// The Hurwitz zeta function, the sum of `(q + k)^-x` over `k >= 0`, for `x > 1`.
            Zeta zeta(x: T, q: T) -> T {
                f32: $crate::special::zeta_f32 | $crate::special::zeta_f32_rare;
                f64: $crate::special::zeta_f64 | $crate::special::zeta_f64_rare;
            }
            /// The regularised lower incomplete gamma function, SciPy's `gammainc`.
            Igamma igamma(a: T, x: T) -> T {
                f32: $crate::special::igamma_f32; f64: $crate::special::igamma_f64;
            }
            /// `1 - igamma(a, x)`, accurate even where it is tiny. SciPy's `gammaincc`.
            Igammac igammac(a: T, x: T) -> T {
                f32: $crate::special::igammac_f32; f64: $crate::special::igammac_f64;
            }
            /// The logarithm of the gamma function's magnitude.
            #[doc(alias = "gammaln")]
            Lgamma lgamma(x: T) -> T {
                f32: $crate::special::lgamma_f32 | $crate::special::lgamma_f32_rare;
                f64: $crate::special::lgamma_f64 | $crate::special::lgamma_f64_rare;
            }
            /// The derivative of `lgamma`. It is `-1 / x` at either zero, and NaN at negative integers.
            #[doc(alias = "psi")]
            Digamma digamma(x: T) -> T {
                half: math::digamma_half | math::digamma_f32_rare;
                f32: math::digamma | math::digamma_f32_rare;
                f64: math::digamma | math::digamma_f64_rare;
            }
            /// `maximum(x, 0)`.
            Relu relu(x: T) -> T { int: compare::relu; float: compare::relu; }
            /// `1 / (1 + exp(-x))`.
            #[doc(alias = "expit")]
            Sigmoid sigmoid(x: T) -> T {
                half: math::sigmoid_half; f32: math::sigmoid_f32; f64: math::sigmoid_f64;
            }
            /// `x * sigmoid(x)`.
            #[doc(alias = "swish")]
            Silu silu(x: T) -> T { half: math::silu_half; float: math::silu; }
            /// `log(1 + exp(x))`, without overflow or underflow on the way.
            Softplus softplus(x: T) -> T { half: math::softplus_half; float: math::softplus; }
            /// `x * (1 + erf(x / sqrt(2))) / 2`, without cancellation.
            Gelu gelu(x: T) -> T { half: math::gelu_half; float: math::gelu; }
            /// `x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2`, without cancellation.
            GeluTanh gelu_tanh(x: T) -> T { half: math::gelu_tanh_half; float: math::gelu_tanh; }
        }
    };
}
