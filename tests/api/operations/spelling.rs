//! The ways to name an operation: Rust's operators, and names at run time.

use stridewise::{ErrorKind, Op, Tensor};

use crate::support::{Outcome, assert_refused};

/// The element-wise functions of the Python array API standard, 2024.12, without `conj`, `real`
/// and `imag`.
const ARRAY_API: &str = "abs acos acosh add asin asinh atan atan2 atanh bitwise_and \
    bitwise_left_shift bitwise_invert bitwise_or bitwise_right_shift bitwise_xor ceil clip \
    copysign cos cosh divide equal exp expm1 floor floor_divide greater greater_equal hypot \
    isfinite isinf isnan less less_equal log log1p log2 log10 logaddexp logical_and logical_not \
    logical_or logical_xor maximum minimum multiply negative nextafter not_equal positive pow \
    reciprocal remainder round sign signbit sin sinh square sqrt subtract tan tanh trunc";

#[test]
fn operations_are_found_by_name() -> Outcome {
    for name in ARRAY_API.split_whitespace() {
        assert_eq!(name.parse::<Op>()?.name(), name);
    }
    for &op in Op::ALL {
        assert_eq!(op.to_string().parse::<Op>()?, op);
    }
    assert_refused("power".parse::<Op>(), ErrorKind::Argument, &["power"]);
    assert_refused(Op::Clip.apply([1, 2]).dtype(), ErrorKind::Argument, &["clip", "3", "2"]);
    Ok(())
}

#[test]
fn operators_take_a_scalar_on_either_side() -> Outcome {
    let x = Tensor::from_vec(vec![-7i32, 2], [2])?;
    let cases = [
        (&x + 3, [-4, 5]),
        (3 - &x, [10, 1]),
        (3 * x.view(), [-21, 6]),
        (&x % 3, [2, 2]),
        (3 % &x, [-4, 1]),
        (&x & 3, [1, 2]),
        (4 | &x, [-3, 6]),
        (&x ^ &x, [0, 0]),
        (&x << 1, [-14, 4]),
        (1 << &x, [0, 4]),
        (&x >> 1, [-4, 1]),
        (-8 >> x.abs(), [-1, -2]),
        (-&x, [7, -2]),
        (!&x, [6, -3]),
        (-(!x.view()), [-6, 3]),
    ];
    for (place, (expr, expected)) in cases.into_iter().enumerate() {
        assert_eq!(expr.eval()?.to_vec::<i32>()?, expected, "case {place}");
    }
    assert_eq!((7.0 / &x).eval()?.to_vec::<f32>()?, [-1.0, 3.5]);
    assert_eq!((!x.less(0) & x.less(5)).eval()?.to_vec::<bool>()?, [false, true]);
    Ok(())
}
