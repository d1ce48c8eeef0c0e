//! Inputs on which other tensor libraries have gone wrong, with results from NumPy and IEEE 754.

use approx::assert_relative_eq;
use stridewise::{DType, Device, Element, Op, Tensor, bf16, f16};

use super::value::values;
use crate::support::Outcome;

on_every_device!(
    integers_never_pass_through_floats,
    division_rounds_down_and_agrees_with_its_remainder,
    remainders_of_huge_quotients_are_exact,
    zeros_keep_their_signs,
    counts_past_the_width_do_not_wrap,
    halves_are_rounded_once,
    intermediates_do_not_overflow,
);

const INF: f32 = f32::INFINITY;

/// Each case is the operands and the result.
#[track_caller]
fn check<T: Element, const N: usize>(op: Op, cases: &[([T; N], T)], device: &Device) -> Outcome {
    let vector = |values: Vec<T>| Tensor::from_slice(&values, [cases.len()], device);
    let columns = (0..N).map(|place| vector(cases.iter().map(|case| case.0[place]).collect()));
    let actual = op.apply(columns.collect::<Result<Vec<_>, _>>()?).eval()?;
    let expected = vector(cases.iter().map(|case| case.1).collect())?;
    assert_eq!(values(&actual)?, values(&expected)?, "{op} of {cases:?}");
    Ok(())
}

fn integers_never_pass_through_floats(device: &Device) -> Outcome {
    let odd = (1i64 << 53) + 1;
    let powers = [([123_456_789i64, 2], 15_241_578_750_190_521), ([3, 17], 129_140_163)];
    check(Op::Pow, &powers, device)?;
    check(Op::Pow, &[([2i64, -1], 0), ([-1, -3], -1), ([1, i64::MIN], 1), ([0, 0], 1)], device)?;
    check(Op::Remainder, &[([16_777_217, 2], 1), ([odd, 2], 1)], device)?;
    check(Op::Trunc, &[([odd], odd)], device)?;
    check(Op::BitwiseOr, &[([1i64 << 32, 0], 1 << 32)], device)?;
    let x = Tensor::from_slice(&[odd, odd - 1, 1 << 32, 0], [4], device)?;
    assert_eq!(x.isclose(odd, 0.0, 0.0).eval()?.to_vec::<bool>()?, [true, false, false, false]);
    assert_eq!(x.logical_or(0).eval()?.to_vec::<bool>()?, [true, true, true, false]);
    Ok(())
}

fn division_rounds_down_and_agrees_with_its_remainder(device: &Device) -> Outcome {
    check(Op::FloorDivide, &[([1i64, -2], -1), ([2, 1], 2), ([-3, 2], -2)], device)?;
    check(Op::FloorDivide, &[([7, 0], 0), ([i64::MIN, -1], i64::MIN)], device)?;
    check(Op::Remainder, &[([-7, 3], 2), ([7, 0], 0), ([i64::MIN, -1], 0)], device)?;
    check(Op::FloorDivide, &[([1.0, 0.2], 4.0), ([1.0, 0.1], 9.0), ([5.0, 2.9], 1.0)], device)?;
    check(Op::Remainder, &[([1.0, 0.2], 0.19999999999999996), ([-7.0, 3.0], 2.0)], device)
}

fn remainders_of_huge_quotients_are_exact(device: &Device) -> Outcome {
    check(Op::Remainder, &[([1e10, 3.0], 1.0), ([1.0, INF], 1.0), ([-1.0, INF], INF)], device)?;
    check(
        Op::Fmod,
        &[([-1e10, 3.0], -1.0), ([f32::MAX, 11.0], 9.0), ([f32::MAX, 1e-45], 0.0)],
        device,
    )
}

fn zeros_keep_their_signs(device: &Device) -> Outcome {
    check(Op::Pow, &[([-0.0, 0.5], 0.0), ([-0.0, -0.5], INF), ([-INF, 0.5], INF)], device)?;
    let zero = Tensor::from_slice(&[-0.0f32], [1], device)?;
    assert_eq!(zero.pow(0.5).eval()?.to_vec::<f32>()?[0].to_bits(), 0);
    assert_eq!(zero.pow(-0.5).eval()?.to_vec::<f32>()?, [INF]);
    check(Op::Remainder, &[([-1.0f32, 1.0], 0.0), ([2.0, -1.0], -0.0)], device)?;
    check(
        Op::Maximum,
        &[([0.0, -0.0], 0.0), ([-0.0, 0.0], 0.0), ([f32::NAN, 1.0], f32::NAN)],
        device,
    )?;
    // The NaN of 0 / 0 is negative on x86 and positive on a GPU.
    assert_eq!((&zero / 0).signbit().eval()?.to_vec::<bool>()?, [false]);
    Ok(())
}

fn counts_past_the_width_do_not_wrap(device: &Device) -> Outcome {
    check(Op::BitwiseRightShift, &[([1i64, 64], 0), ([-8, 64], -1), ([1, 1 << 32], 0)], device)?;
    check(Op::BitwiseLeftShift, &[([1i64, -1], 0), ([1, 64], 0), ([1, 63], i64::MIN)], device)?;
    check(Op::RotateLeft, &[([i32::MIN, 1], 1), ([-5, 0], -5), ([1, -1], i32::MIN)], device)
}

fn halves_are_rounded_once(device: &Device) -> Outcome {
    // Each value is just past a tie, and rounding it to f32 first would land on that tie.
    let double = Tensor::from_slice(&[1.0 + 2f64.powi(-11) + 2f64.powi(-40)], [1], device)?;
    assert_eq!(double.cast(DType::F16).eval()?.to_vec::<f16>()?[0].to_bits(), 0x3c01);
    let integer = Tensor::from_slice(&[(1i64 << 62) + (1 << 54) + 1], [1], device)?;
    assert_eq!(integer.cast(DType::BF16).eval()?.to_vec::<bf16>()?[0].to_bits(), 0x5e81);
    let half = f16::from_f32;
    check(Op::Fma, &[([3.0, 683.0, 6e-8].map(half), half(2050.0))], device)?;
    let brain = bf16::from_f32;
    check(Op::Fma, &[([7.0, 37.0, -1e-30].map(brain), brain(258.0))], device)
}

fn intermediates_do_not_overflow(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[3e38f32, 89.0], [2], device)?;
    let first = |expr: stridewise::Expr| expr.eval()?.to_vec::<f32>().map(|values| values[0]);
    assert_relative_eq!(first(x.hypot(1e38))?, 3.162_277_7e38, max_relative = 3e-7);
    assert_relative_eq!(first(x.asinh())?, 89.289_99, max_relative = 3e-7);
    assert_relative_eq!(first(x.slice(0, 1..)?.sinh())?, 2.244_806_4e38, max_relative = 3e-7);
    assert_relative_eq!(first(x.slice(0, 1..)?.logaddexp(89))?, 89.693_146, max_relative = 3e-7);
    Ok(())
}
