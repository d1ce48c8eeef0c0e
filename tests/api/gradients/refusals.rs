//! What has no gradient is an error, never a zero.

use stridewise::ErrorKind::{self, Argument, Shape};
use stridewise::{DType, Device, Op, Tensor};

use super::{derivable, gradient, numbers, shaped, vector};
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
fn a_gather_has_none_by_its_source() -> Outcome {
    let (table, scale) = (vector(&[10.0, 20.0]), vector(&[1.0]));
    let indices = Tensor::from_vec(vec![1, 1, 0], [3])?;
    for taken in [table.take(0, &indices), table.take_along_axis(0, &indices)] {
        assert_refused(gradient(&taken * &scale, &table).eval(), Argument, &["take", "reads"]);
        assert_eq!(numbers(gradient(taken * &scale, &scale))?, [50.0]);
    }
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
fn each_view_is_a_variable_of_its_own() -> Outcome {
    let x = shaped(&[1.0, 2.0, 3.0, 4.0], &[2, 2], DType::F64, &Device::cpu())?;
    let (transposed, row) = (x.permute([1, 0])?, x.index(0, 1)?);
    let (left, right) = (x.index(1, 0)?, x.index(1, 1)?);
    let upright = left.clone().along(2, [0])?;
    for refused in [
        gradient(&x * &transposed, &x),
        gradient(transposed.exp(), &x),
        gradient(&x * &row, &row),
        gradient(&left * &upright, &left),
    ] {
        assert_refused(refused.eval(), Argument, &["another view"]);
    }
    let [by_x, by_transposed] = (&x * &transposed).sum(..).gradients([x.view(), transposed.view()]);
    assert_eq!(numbers(by_x)?, [1.0, 3.0, 2.0, 4.0]);
    assert_eq!(numbers(by_transposed)?, [1.0, 2.0, 3.0, 4.0]);
    // Views that share no element are unrelated, and equal views are one.
    assert_eq!(numbers(gradient(&left * &right, &left))?, [2.0, 4.0]);
    assert_eq!(numbers(gradient(&left * x.index(1, 0)?, &left))?, [2.0, 6.0]);
    Ok(())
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
