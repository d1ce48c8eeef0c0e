//! Writing reductions into tensors that exist gives what new tensors would get.

use stridewise::{Axes, DType, Device, Expr, Program, Result, Tensor, eval_all, update_all};

use super::samples::{assert_same_bits, noise};
use crate::support::Outcome;

on_every_device!(
    an_update_finishes_its_folds_before_it_writes,
    an_assignment_converts_broadcasts_and_keeps_to_its_view,
    a_row_may_be_written_while_others_read_it,
    every_output_of_a_call_sees_the_old_values,
    a_program_takes_other_shapes_in_each_run,
);

fn an_update_finishes_its_folds_before_it_writes(device: &Device) -> Outcome {
    let changes: [for<'a> fn(Expr<'a>) -> Expr<'a>; 4] = [
        |x| &x - x.mean(..),
        |x| &x - x.mean(Axes::keep(1)),
        |x| &x - x.max(0),
        |x| x.sum(Axes::keep(1)),
    ];
    for shape in [[50, 6], [2, 70_001], [3000, 8]] {
        for (number, change) in changes.into_iter().enumerate() {
            let (mut x, old) = (noise(shape, 1, device)?, noise(shape, 1, &Device::cpu())?);
            x.update(change)?;
            let expected =
                change(old.into()).eval()?.broadcast_to(shape)?.to_device(&Device::cpu())?;
            assert_same_bits(&x, &expected, &format!("change {number} of {shape:?}"))?;
        }
    }
    Ok(())
}

fn an_assignment_converts_broadcasts_and_keeps_to_its_view(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[1u8, 2, 3, 4, 5, 6], [2, 3], device)?;
    let mut target = Tensor::from_slice(&[-1f32; 12], [3, 4], device)?;
    target.view_mut().index(1, 0)?.slice_step(0, .., -1)?.assign(x.sum(0))?;
    target.view_mut().slice(1, 2..)?.assign(x.prod(1))?;
    assert_eq!(
        target.to_vec::<f32>()?,
        [9.0, 7.0, 5.0].map(|sum| [sum, -1.0, 6.0, 120.0]).concat()
    );
    Ok(())
}

type Change = for<'a> fn(Expr<'a>, Expr<'a>) -> (Expr<'a>, Expr<'a>);

/// Holds `eval_all`, `update_all` and a `Program` to the two results, evaluated apart on the CPU.
fn check(change: Change, shapes: [&[usize]; 2], what: &str, device: &Device) -> Result<()> {
    let old =
        |device| -> Result<_> { Ok([noise(shapes[0], 1, device)?, noise(shapes[1], 2, device)?]) };
    let cpu = Device::cpu();
    let [a, b] = old(&cpu)?;
    let (a, b) = change(a.into(), b.into());
    let expected = [a.eval()?, b.eval()?];

    let [mut a, mut b] = old(device)?;
    let evaluated = eval_all(<[_; 2]>::from(change((&a).into(), (&b).into())))?;
    update_all((&mut a, &mut b), |(a, b)| change(a, b))?;
    let program = Program::new(|slots| {
        <[_; 2]>::from(change(slots.output(DType::F32), slots.output(DType::F32)))
    })?;
    let mut run = old(device)?;
    program.run(&[], &[], &mut run.each_mut().map(Tensor::view_mut))?;
    for (call, found) in [("eval_all", evaluated), ("update_all", [a, b]), ("a program", run)] {
        for (output, (found, expected)) in found.iter().zip(&expected).enumerate() {
            assert_same_bits(
                found,
                expected,
                &format!("output {output} of {what} on {shapes:?} in {call}"),
            )?;
        }
    }
    Ok(())
}

/// On a square, `b` lies along the rows of `a`, and yet has an element for each of them.
fn a_row_may_be_written_while_others_read_it(device: &Device) -> Outcome {
    let changes: [Change; 4] = [
        |a, b| (&a + b, a.sum(1)),
        |a, b| (&a + b, a.sum(0)),
        |a, b| (-&a, (a * b).sum(1)),
        |a, b| (&a - a.max(1), &b - b.mean(0)),
    ];
    for side in [5, 300] {
        for (number, change) in changes.into_iter().enumerate() {
            check(change, [&[side, side], &[side]], &format!("change {number}"), device)?;
        }
    }
    Ok(())
}

fn every_output_of_a_call_sees_the_old_values(device: &Device) -> Outcome {
    let running_mean: Change = |x, mean| (&x - &mean, mean * 0.5 + x.mean(Axes::keep(1)));
    let exchange: Change = |a, b| (&a + b.sum(..), &b * a.max(..));
    let unrelated: Change = |a, b| (a + 1, b * 2);
    for (what, change, shapes) in [
        ("a running mean", running_mean, [&[9, 40][..], &[9, 1]]),
        ("a running mean", running_mean, [&[2, 70_000], &[2, 1]]),
        ("an exchange", exchange, [&[6, 7], &[6, 7]]),
        ("an exchange", exchange, [&[70_000], &[3, 5]]),
        ("an exchange", exchange, [&[], &[100]]),
        ("unrelated steps", unrelated, [&[2, 3], &[5]]),
        ("unrelated steps", unrelated, [&[0], &[5]]),
    ] {
        check(change, shapes, what, device)?;
    }
    Ok(())
}

fn a_program_takes_other_shapes_in_each_run(device: &Device) -> Outcome {
    fn results<'a>(x: Expr<'a>, scale: Expr<'a>) -> [Expr<'a>; 2] {
        [(&x * scale).softmax(-1), x.sum(0)]
    }
    let program = Program::new(|slots| results(slots.input(DType::F32), slots.scalar()))?;
    for shape in [&[7][..], &[4, 100], &[2, 3, 1], &[2, 33_000]] {
        let x = noise(shape, 1, device)?;
        let mut found = [noise(shape, 2, device)?, noise(&shape[1..], 3, device)?];
        program.prepare(&[x.view()], &mut found.each_mut().map(Tensor::view_mut))?;
        assert_same_bits(&found[1], &noise(&shape[1..], 3, device)?, "a prepared output")?;
        program.run(&[x.view()], &[0.3], &mut found.each_mut().map(Tensor::view_mut))?;
        for (found, expected) in
            found.iter().zip(results(x.to_device(&Device::cpu())?.into(), 0.3.into()))
        {
            assert_same_bits(found, &expected.eval()?, &format!("a run on {shape:?}"))?;
        }
    }
    Ok(())
}
