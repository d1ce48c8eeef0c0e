//! The table of operations. Names, dtype rules, dispatch and the public methods follow from it.

/// Hands the table to the macro `$callback`.
///
/// A row is `Variant name(arguments) -> result { types: function; ... }`.
///
/// - Arguments of type `T` are promoted together; the others are cast to their own type.
/// - `types` is a Rust type, `int` (all eight integers), `half` (f16 and bf16) or `float` (f32, f64).
/// - `half` has `T = f32` and is rounded afterwards. Without it, the f32 function serves.
/// - A row with float functions and no integer ones takes integers and bools as f32.
/// - `common | rare` names a function whose common path returns `(value, is_rare)`.
#[macro_export]
macro_rules! for_each_operation {
    ($callback:ident) => {
        $callback! {
            /// `x + y`. For bools, logical or.
            Add add(x: T, y: T) -> T { bool: logic::or; int: integer::add; float: float::add; }
            /// `x - y`.
            Subtract subtract(x: T, y: T) -> T { int: integer::subtract; float: float::subtract; }
            /// `x * y`. For bools, logical and.
            Multiply multiply(x: T, y: T) -> T {
                bool: logic::and; int: integer::multiply; float: float::multiply;
            }
            /// `x / y`, in floating point.
            Divide divide(x: T, y: T) -> T { float: float::divide; }
            /// Rounds toward zero.
            Trunc trunc(x: T) -> T { int: core::convert::identity; float: primitives::trunc; }
            /// `x` to the power `y`, with C's special cases.
            Pow pow(x: T, y: T) -> T {
                half: math::pow_half | math::pow_half_rare;
                f32: math::pow_f32 | math::pow_f32_rare;
                f64: math::pow_f64 | math::pow_f64_rare;
            }
            /// e to the power `x`.
            Exp exp(x: T) -> T {
                half: math::exp_half; f32: math::exp_f32; f64: math::exp_f64;
            }
            /// `exp(x) - 1`, accurate near 0.
            Expm1 expm1(x: T) -> T {
                half: math::expm1_half; f32: math::expm1_f32; f64: math::expm1_f64;
            }
            /// The natural logarithm.
            Log log(x: T) -> T {
                half: math::log_half; f32: math::log_f32; f64: math::log_f64;
            }
            /// `log(1 + x)`, accurate near 0.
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
            /// The hyperbolic tangent.
            Tanh tanh(x: T) -> T {
                half: math::tanh_half; f32: math::tanh_f32; f64: math::tanh_f64;
            }
            /// `1 / (1 + exp(-x))`.
            Sigmoid sigmoid(x: T) -> T {
                half: math::sigmoid_half; f32: math::sigmoid_f32; f64: math::sigmoid_f64;
            }
            /// The error function.
            Erf erf(x: T) -> T {
                half: math::erf_half; f32: math::erf_f32; f64: math::erf_f64;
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
            Lgamma lgamma(x: T) -> T {
                f32: $crate::special::lgamma_f32 | $crate::special::lgamma_f32_rare;
                f64: $crate::special::lgamma_f64 | $crate::special::lgamma_f64_rare;
            }
        }
    };
}
