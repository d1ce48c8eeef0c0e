//! Every operation: as a value, a function and a method, with its result and its dtypes.

use stridewise::{DType, Expr, Op, Result, ops};

use crate::dtypes::RELEASED;
use crate::{assert_near, ones, tensor, values};

// Each of these gives the dtype in which an operation takes a dtype, or None if it was refused.

fn any(dtype: DType) -> Option<DType> {
    Some(dtype)
}

fn numbers(dtype: DType) -> Option<DType> {
    (dtype != DType::Bool).then_some(dtype)
}

fn floats(dtype: DType) -> Option<DType> {
    Some(if dtype.is_float() { dtype } else { DType::F32 })
}

fn integers(dtype: DType) -> Option<DType> {
    dtype.is_integer().then_some(dtype)
}

fn bits(dtype: DType) -> Option<DType> {
    (!dtype.is_float()).then_some(dtype)
}

fn check_name(op: Op, name: &str, arity: usize) -> Result<()> {
    assert_eq!((op.name(), op.arity(), name.parse()?), (name, arity, op));
    assert_eq!(op.to_string(), name);
    assert!(Op::ALL.contains(&op));
    Ok(())
}

fn check_dtypes(op: Op, takes: fn(DType) -> Option<DType>, gives: &[DType]) -> Result<()> {
    for dtype in RELEASED {
        let Some(taken) = takes(dtype) else { continue };
        let result = op.apply((0..op.arity()).map(|_| ones(dtype))).eval()?;
        assert_eq!(result.dtype(), *gives.first().unwrap_or(&taken), "{op} of {dtype}");
    }
    Ok(())
}

macro_rules! operations {
    ($($op:ident $name:ident($first:literal $(, $rest:literal)*) = $expected:literal,
        $takes:ident $(-> $gives:ident)?;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let (x, mut other) = (tensor(&[$first], [1]), tensor(&[$first], [1]));
            let (view, view_mut) = (x.view(), other.view_mut());
            for form in [
                Op::$op.apply([Expr::from(&x) $(, $rest.into())*]),
                ops::$name(&x $(, $rest)*),
                Expr::from(&x).$name($($rest),*),
                x.$name($(tensor(&[$rest], [1])),*),
                view.$name($($rest),*),
                view_mut.$name($($rest),*),
            ] {
                assert_near(values(form)[0], $expected, stringify!($name));
            }
            check_name(Op::$op, stringify!($name), [$first $(, $rest)*].len())?;
            check_dtypes(Op::$op, $takes, &[$(DType::$gives)?])
        }
    )*};
}

// The results are those of NumPy, SciPy or Python's own library, to 13 digits.
operations! {
    Add add(1.5, 2.0) = 3.5, any;
    Subtract subtract(1.5, 2.0) = -0.5, numbers;
    Multiply multiply(1.5, 2.0) = 3.0, any;
    Divide divide(1.5, 2.0) = 0.75, floats;
    FloorDivide floor_divide(-7.5, 2.0) = -4.0, numbers;
    Remainder remainder(-7.5, 2.0) = 0.5, numbers;
    Fmod fmod(-7.5, 2.0) = -1.5, numbers;
    Fma fma(1.5, 2.0, 0.25) = 3.25, numbers;
    Negative negative(0.75) = -0.75, numbers;
    Positive positive(0.75) = 0.75, numbers;
    Abs abs(-1.5) = 1.5, numbers;
    Square square(0.75) = 0.5625, numbers;
    Reciprocal reciprocal(4.0) = 0.25, floats;
    Sqrt sqrt(2.25) = 1.5, floats;
    Trunc trunc(-1.5) = -1.0, numbers;
    Floor floor(-1.5) = -2.0, numbers;
    Ceil ceil(1.5) = 2.0, numbers;
    Round round(2.5) = 2.0, numbers;
    Sign sign(-1.5) = -1.0, numbers;
    Signbit signbit(-1.5) = 1.0, floats -> Bool;
    Copysign copysign(1.5, -2.0) = -1.5, floats;
    Nextafter nextafter(0.0, 1.0) = 5e-324, floats;
    IsNan isnan(0.75) = 0.0, floats -> Bool;
    IsInf isinf(0.75) = 0.0, floats -> Bool;
    IsFinite isfinite(0.75) = 1.0, floats -> Bool;
    Equal equal(1.5, 2.0) = 0.0, any -> Bool;
    NotEqual not_equal(1.5, 2.0) = 1.0, any -> Bool;
    Less less(1.5, 2.0) = 1.0, any -> Bool;
    LessEqual less_equal(1.5, 2.0) = 1.0, any -> Bool;
    Greater greater(1.5, 2.0) = 0.0, any -> Bool;
    GreaterEqual greater_equal(1.5, 2.0) = 0.0, any -> Bool;
    IsClose isclose(1.5, 2.0, 0.125, 0.25) = 1.0, numbers -> Bool;
    Maximum maximum(1.5, 2.0) = 2.0, any;
    Minimum minimum(1.5, 2.0) = 1.5, any;
    Clip clip(3.0, 1.0, 2.0) = 2.0, any;
    Select select(0.0, 1.5, 2.0) = 2.0, any;
    LogicalAnd logical_and(1.5, 0.0) = 0.0, any -> Bool;
    LogicalOr logical_or(1.5, 0.0) = 1.0, any -> Bool;
    LogicalXor logical_xor(1.5, 0.0) = 1.0, any -> Bool;
    LogicalNot logical_not(0.75) = 0.0, any -> Bool;
    BitwiseAnd bitwise_and(14, 3) = 2.0, bits;
    BitwiseOr bitwise_or(14, 3) = 15.0, bits;
    BitwiseXor bitwise_xor(14, 3) = 13.0, bits;
    BitwiseInvert bitwise_invert(14) = -15.0, bits;
    BitwiseLeftShift bitwise_left_shift(14, 3) = 112.0, integers;
    BitwiseRightShift bitwise_right_shift(14, 3) = 1.0, integers;
    RotateLeft rotate_left(14, 3) = 112.0, integers;
    RotateRight rotate_right(12, 2) = 3.0, integers;
    Pow pow(1.5, 2.0) = 2.25, numbers;
    Exp exp(0.75) = 2.117000016613, floats;
    Expm1 expm1(0.75) = 1.117000016613, floats;
    Log log(0.75) = -0.2876820724518, floats;
    Log1p log1p(0.75) = 0.5596157879354, floats;
    Log2 log2(0.75) = -0.4150374992788, floats;
    Log10 log10(0.75) = -0.1249387366083, floats;
    Tanh tanh(0.75) = 0.6351489523873, floats;
    Sigmoid sigmoid(0.75) = 0.6791786991754, floats;
    Erf erf(0.75) = 0.7111556336535, floats;
    Sin sin(0.75) = 0.6816387600233, floats;
    Cos cos(0.75) = 0.7316888688738, floats;
    Tan tan(0.75) = 0.9315964599441, floats;
    Asin asin(0.75) = 0.8480620789815, floats;
    Acos acos(0.75) = 0.7227342478134, floats;
    Atan atan(0.75) = 0.6435011087933, floats;
    Atan2 atan2(1.5, 2.0) = 0.6435011087933, floats;
    Sinh sinh(0.75) = 0.8223167319358, floats;
    Cosh cosh(0.75) = 1.294683284677, floats;
    Asinh asinh(1.5) = 1.194763217287, floats;
    Acosh acosh(1.5) = 0.9624236501192, floats;
    Atanh atanh(0.75) = 0.9729550745277, floats;
    Rsqrt rsqrt(4.0) = 0.5, floats;
    Hypot hypot(1.5, 2.0) = 2.5, floats;
    Logaddexp logaddexp(1.5, 2.0) = 2.47407698418, floats;
    Xlogy xlogy(1.5, 2.0) = 1.03972077084, floats;
    Xlog1py xlog1py(1.5, 2.0) = 1.647918433002, floats;
    Erfc erfc(0.75) = 0.2888443663465, floats;
    Zeta zeta(1.5, 2.0) = 1.612375348685, floats;
    Igamma igamma(1.5, 2.0) = 0.7385358700509, floats;
    Igammac igammac(1.5, 2.0) = 0.2614641299491, floats;
    Lgamma lgamma(0.75) = 0.2032809514313, floats;
    Relu relu(-1.5) = 0.0, numbers;
    Silu silu(0.75) = 0.5093840243815, floats;
    Softplus softplus(0.75) = 1.136871006115, floats;
    Gelu gelu(0.75) = 0.5800294857173, floats;
    GeluTanh gelu_tanh(0.75) = 0.5799605551656, floats;
    Exp2 exp2(0.75) = 1.681792830507, floats;
    Erfinv erfinv(0.75) = 0.8134198475976, floats;
    Digamma digamma(0.75) = -1.085860879786, floats;
}

#[test]
fn integers_wrap_and_divide_by_zero() {
    let x = tensor(&[127i8, -7], [2]);
    assert_eq!(values(&x + 1), [-128.0, -6.0]);
    assert_eq!(values(x.floor_divide(tensor(&[0i8, 2], [2]))), [0.0, -4.0]);
    assert_eq!(values(x.pow(-1)), [0.0, 0.0]);
    assert_eq!(values(x.rotate_left(2)), [-3.0, -25.0]);
    assert_eq!(values(x.rotate_right(1)), [-65.0, -4.0]);
}

#[test]
fn comparisons_are_exact_across_signs_and_ranges() {
    assert_eq!(values(tensor(&[u64::MAX], []).greater(tensor(&[-1i8], []))), [1.0]);
    assert_eq!(values(ones(DType::U8).less(256)), [1.0, 1.0]);
    assert_eq!(values(ones(DType::U8).clip(-1, 300)), [1.0, 1.0]);
}
