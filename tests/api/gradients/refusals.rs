//! What has no gradient is an error, never a zero.

use stridewise::ErrorKind::{self, Argument, Shape};
use stridewise::{DType, Device, Op, Tensor};

use super::{derivable, gradient, numbers, vector};
use crate::support::{Outcome, assert_refused};

#[test]
fn only_floats_have_gradients() -> Outcome {
    let (x, whole) = (vector(&[1.0, 2.0]), Tensor::from_vec(vec![1, 2], [2])?);
    assert_refused(gradient(&x * &whole, &whole).eval(), ErrorKind::DType, &["operand 0", "i32"]);
    assert_refused(gradient(x.argmax(0), &x).eval(), ErrorKind::DType, &["i64", "floats"]);
    for op in Op::ALL.iter().filter(|&&op| derivable().all(|other| other != op)) {
        assert_refused(gradient(op.apply(vec![&x; op.arity()]), &x).eval(), ErrorKind::DType, &[]);
    }
    Ok(())
}

#[test]
fn mistakes_are_named_and_write_nothing() -> Outcome {
    let (x, other, mut out) = (vector(&[1.0, 2.0]), vector(&[1.0, 2.0, 3.0]), vector(&[7.0; 2]));
    let [by_x, _] = x.sum(0).gradients([&x, &other]);
    assert_refused(out.assign(by_x), Argument, &["does not read operand 1"]);
    assert_refused(out.assign(&x.exp().gradients([&x])[0]), Shape, &["[2]", "gradients_from"]);
    assert_refused(out.assign(&x.exp().gradients_from(&other, [&x])[0]), Shape, &["[3]", "[2]"]);
    assert_refused(out.assign(gradient(&x + &other, &x)), Shape, &["add"]);
    let elsewhere = x.to_device(&Device::simulator())?;
    let [by_x] = x.exp().gradients_from(&elsewhere, [&x]);
    assert_refused(out.assign(by_x), ErrorKind::Device, &["gradients"]);
    assert_eq!(out.to_vec::<f64>()?, [7.0; 2]);
    Ok(())
}

#[test]
fn two_special_derivatives_have_none_of_their_own() {
    let (x, y) = (vector(&[2.0]), vector(&[1.5]));
    for (op, name) in
        [(Op::Zeta, "zeta by x"), (Op::Igamma, "igamma by a"), (Op::Igammac, "igamma by a")]
    {
        for by in [&x, &y] {
            assert_refused(
                gradient(gradient(op.apply([&x, &y]), &x), by).eval(),
                Argument,
                &[name],
            );
        }
    }
}

#[test]
fn there_is_none_through_bitcast() -> Outcome {
    let x = vector(&[1.0, -2.0]);
    let bits = x.bitcast(DType::I64);
    for through in [(&bits & i64::MAX).bitcast(DType::F64), bits.cast(DType::F64)] {
        assert_refused(gradient(through + &x, &x).eval(), Argument, &["bitcast"]);
    }
    // A test of the bits is a step, like any comparison.
    assert_eq!(numbers(gradient(bits.less(0).select(-&x, &x), &x))?, [1.0, -1.0]);
    Ok(())
}
