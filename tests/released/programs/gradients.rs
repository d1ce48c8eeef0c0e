//! Gradients, and their conventions at kinks.

use stridewise::{DType, Expr, Program, Result, eval_all, update_all};

use crate::{assert_all_near, ones, tensor, values};

#[test]
fn by_tensors_views_and_steps() -> Result<()> {
    let (x, weight) = (tensor(&[1f32, 2.0, 3.0, 4.0], [2, 2]), tensor(&[0.5f64, -1.0], [2]));
    let product = &x * weight.view();
    let loss = product.square().sum(..);
    let [by_x, by_weight, by_product]: [Expr<'_>; 3] =
        loss.gradients([Expr::from(&x), weight.view().into(), product]);
    let [loss, by_x, by_weight] = eval_all([loss, by_x, by_weight])?;
    assert_eq!((by_x.dtype(), by_weight.shape()), (DType::F32, &[2][..]));
    assert_eq!((values(loss), values(by_weight)), (vec![22.5], vec![10.0, -40.0]));
    assert_eq!([values(by_x), values(by_product)], [[0.5, 4.0, 1.5, 8.0], [1.0, -4.0, 3.0, -8.0]]);
    Ok(())
}

#[test]
fn from_an_incoming_gradient_and_again() {
    let x = tensor(&[1.0, 2.0], [2]);
    let [first] = x.pow(3).gradients_from(tensor(&[1.0, 10.0], [2]), [&x]);
    let [second] = first.gradients_from(1.0, [&x]);
    assert_all_near(first, &[3.0, 120.0]);
    assert_all_near(second, &[6.0, 120.0]);
}

#[test]
fn in_updates_and_programs() -> Result<()> {
    let mut x = tensor(&[1f32, -2.0], [2]);
    update_all([&mut x], |[x]| {
        let [slope] = x.square().sum(..).gradients([&x]);
        [x - 0.25 * slope]
    })?;
    let descend = Program::new(|slots| {
        let x = slots.output(DType::F32);
        let [slope] = x.square().mean(..).gradients([&x]);
        [x - slope * slots.scalar()]
    })?;
    descend.run(&[], &[0.5], &mut [x.view_mut()])?;
    assert_eq!(values(x), [0.25, -0.5]);
    Ok(())
}

#[test]
fn conventions() {
    let x = tensor(&[0f32, 4.0, 4.0], [3]);
    for (value, expected) in [
        (x.abs(), [0.0, 1.0, 1.0]),
        (x.relu(), [0.0, 1.0, 1.0]),
        (x.maximum(4), [0.0, 0.5, 0.5]),
        (x.max(0), [0.0, 0.5, 0.5]),
        (x.clip(0, 1), [1.0, 0.0, 0.0]),
        (x.floor(), [0.0; 3]),
        (x.cast(DType::F16), [1.0; 3]),
        (x.sqrt(), [f64::INFINITY, 0.25, 0.25]),
        (x.greater(0).select(x.log(), 0), [0.0, 0.25, 0.25]),
    ] {
        let [slope] = value.gradients_from(1.0, [&x]);
        assert_eq!(values(slope), expected);
    }
}

#[test]
fn refusals() {
    let (x, unread, integers) = (ones(DType::F32), ones(DType::F32), ones(DType::I32));
    let loss = (&x * &integers).sum(..);
    for [gradient] in
        [loss.gradients([&unread]), loss.gradients([&integers]), x.exp().gradients([&x])]
    {
        assert!(gradient.eval().is_err());
    }
}
