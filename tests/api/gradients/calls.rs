//! Gradients in each kind of call.

use stridewise::{DType, Device, Expr, Fill, Generator, Program, Tensor, eval_all, update_all};

use super::{gradient, numbers, read, shaped, vector};
use crate::support::Outcome;

on_every_device!(dropout_draws_its_mask_again, an_optimiser_step_is_one_call);

fn dropout_draws_its_mask_again(device: &Device) -> Outcome {
    let x = Tensor::full([1000], 3.0, DType::F32, device)?;
    let mask = Fill::bernoulli(0.5, Generator::new(1).next_key()).expr([1000], DType::Bool);
    let dropped = mask.select(&x * 2, 0);
    let [by_x] = dropped.gradients_from(5, [&x]);
    let (dropped, by_x) = (numbers(dropped)?, numbers(by_x)?);
    assert!(dropped.contains(&0.0) && dropped.contains(&6.0));
    assert_eq!(by_x, Vec::from_iter(dropped.iter().map(|kept| kept / 6.0 * 10.0)));
    Ok(())
}

/// Descent with momentum on half the sum of `(x * weights - 1)^2`.
fn descend<'a>(
    x: Expr<'a>,
    weights: Expr<'a>,
    velocity: Expr<'a>,
    rate: Expr<'a>,
) -> [Expr<'a>; 2] {
    let [slope] = ((x * &weights - 1).square().sum(..) / 2).gradients([&weights]);
    let velocity = velocity * 0.5 + slope;
    [weights - &velocity * rate, velocity]
}

fn an_optimiser_step_is_one_call(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        let (x, rate) = (slots.input(DType::F64), slots.scalar());
        descend(x, slots.output(DType::F64), slots.output(DType::F64), rate)
    })?;
    let data = [1.0, -2.0, 0.5, 3.0, 2.0, -1.0];
    for (rows, is_program) in [(3, false), (3, true), (2, true)] {
        let x = shaped(&data[..2 * rows], &[rows, 2], DType::F64, device)?;
        let zeros = || Tensor::zeros([2], DType::F64, device);
        let (mut weights, mut velocity) = (zeros()?, zeros()?);
        // Every step of this is exact.
        let mut expected = [(0.0, 0.0); 2];
        for _ in 0..3 {
            if is_program {
                program.run(
                    &[x.view()],
                    &[0.125],
                    &mut [weights.view_mut(), velocity.view_mut()],
                )?;
            } else {
                update_all((&mut weights, &mut velocity), |(weights, velocity)| {
                    descend((&x).into(), weights, velocity, 0.125.into()).into()
                })?;
            }
            for (column, (weight, velocity)) in expected.iter_mut().enumerate() {
                let column = (0..rows).map(|row| data[2 * row + column]);
                *velocity = *velocity * 0.5 + column.map(|x| (x * *weight - 1.0) * x).sum::<f64>();
                *weight -= *velocity * 0.125;
            }
        }
        assert_eq!(read(&weights)?, expected.map(|(weight, _)| weight));
        assert_eq!(read(&velocity)?, expected.map(|(_, velocity)| velocity));
    }
    Ok(())
}

#[test]
fn a_step_or_a_scalar_slot_can_be_the_variable() -> Outcome {
    let x = vector(&[1.0, 2.0]);
    let inner = &x * 3;
    let found = eval_all(inner.square().sum(0).gradients([inner.clone(), (&x).into()]))?;
    assert_eq!([read(&found[0])?, read(&found[1])?], [[6.0, 12.0], [18.0, 36.0]]);

    let program = Program::new(|slots| {
        let (x, scale) = (slots.input(DType::F64), slots.scalar());
        (x * scale.square()).sum(..).gradients([scale])
    })?;
    let mut out = vector(&[0.0]);
    program.run(&[x.view()], &[0.1], &mut [out.view_mut()])?;
    assert_eq!(read(&out)?, [3.0 * 0.2]);
    Ok(())
}

#[test]
fn a_scalar_that_decides_a_formula_can_be_the_variable() -> Outcome {
    let (x, two, one) = (vector(&[4.0]), Expr::from(2.0), Expr::from(1.0));
    let [by_two] = (x.pow(&two) + &two).gradients([&two]);
    let [by_one] = ((&one - x.sigmoid()) * 3 + &one).gradients([&one]);
    assert_eq!([numbers(by_two)?, numbers(by_one)?], [[16.0 * 4f64.ln() + 1.0], [4.0]]);
    Ok(())
}

#[test]
fn a_join_that_changes_nothing_is_a_step_of_its_own() -> Outcome {
    let x = shaped(&[2.0], &[], DType::F64, &Device::cpu())?;
    let joined = x.pad_edge([]);
    assert_eq!(numbers(gradient(&joined * 3 + &x, joined))?, [3.0]);
    Ok(())
}

/// The calls differ only in addresses, which no plan sees.
#[test]
fn a_repeated_call_follows_where_its_views_lie() -> Outcome {
    let (x, apart) = (vector(&[1.0; 4]), vector(&[1.0; 2]));
    for _ in 0..2 {
        for (view, expected) in [
            (x.slice(0, ..2)?, [4.0, 4.0, 1.0, 1.0]),
            (x.slice(0, 2..)?, [1.0, 1.0, 4.0, 4.0]),
            (apart.view(), [1.0; 4]),
        ] {
            let loss = x.sum(0) + view.sum(0) + (&view * 2).sum(0);
            assert_eq!(numbers(gradient(loss, &x))?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_half_gradient_is_summed_in_f32_and_rounded_once() -> Outcome {
    let x = Tensor::full([4096], 1.0, DType::BF16, &Device::cpu())?;
    let scale = Tensor::full([], 1.0, DType::BF16, &Device::cpu())?;
    let [by_scale] = (&x * &scale * 1e30 * 1e30).gradients_from(1e-30, [&scale]);
    let expected = stridewise::bf16::from_f32(4096e30);
    assert_eq!(by_scale.eval()?.to_vec::<stridewise::bf16>()?, [expected]);
    Ok(())
}
