//! A program's later runs, which are not planned again, against the same expression run directly.

use fastrand::Rng;
use stridewise::ErrorKind::{self, Argument};
use stridewise::{DType, Device, Expr, Fill, Generator, Program, Result, Tensor};

use crate::operations::value::values;
use crate::support::{Outcome, assert_refused};

on_every_device!(
    new_tensors_layouts_and_numbers_give_their_own_results,
    slots_that_once_shared_a_tensor_need_not_again,
    an_integer_may_stop_fitting_and_fit_again,
);

/// Of two tensors and a number.
type Formula = for<'a> fn(Expr<'a>, Expr<'a>, Expr<'a>) -> Expr<'a>;

const FORMULAS: [Formula; 6] = [
    |x, y, s| x * (&s * &s + 1.0).sqrt() - y.less(0.5).select(&s, -&s),
    // More scalars than one kernel takes.
    |x, y, s| (0..110).fold(x + y, |sum, step| sum * 0.5 + (&s + step)),
    |x, y, s| (x * s).softmax(1) + y,
    // Two jobs, joined by a temporary.
    |x, y, s| (&x - x.mean(0) * s).layer_norm(1, 1, 0, 1e-5) * y,
    // Chunks, in scratch memory.
    |x, y, s| &x / (&x * y + s).sum(..),
    |x, y, s| x.take_along_axis(1, (y * 3).cast(DType::I32)) + s,
];

fn new_tensors_layouts_and_numbers_give_their_own_results(device: &Device) -> Outcome {
    let (mut rng, mut keys) = (Rng::with_seed(1), Generator::new(1));
    for (number, formula) in FORMULAS.into_iter().enumerate() {
        let program = Program::new(|slots| {
            [formula(slots.input(DType::F32), slots.input(DType::F32), slots.scalar())]
        })?;
        // Few kinds of run, so that each comes several times.
        for run in 0..16 {
            let ([rows, columns], start) = ([[3, 8], [40, 260]][run % 2], rng.usize(..2) * 3);
            let mut new = || {
                let noise = Fill::uniform(0.0, 1.0, keys.next_key());
                Tensor::from_fill(noise, [rows, columns + 4], DType::F32, device)
            };
            let (x, y, mut found, scalar) = (new()?, new()?, new()?, rng.f64());
            let mut expected = found.try_clone()?;
            let (x, y) = (x.slice(1, start..start + columns)?, y.slice(1, ..columns)?);
            let value = formula((&x).into(), (&y).into(), scalar.into());
            expected.view_mut().slice(1, ..columns)?.assign(value)?;
            program.run(&[x, y], &[scalar], &mut [found.view_mut().slice(1, ..columns)?])?;
            assert_eq!(values(&found)?, values(&expected)?, "formula {number}, run {run}");
        }
    }
    Ok(())
}

fn slots_that_once_shared_a_tensor_need_not_again(device: &Device) -> Outcome {
    let program = Program::new(|slots| [slots.input(DType::I32) - slots.input(DType::I32)])?;
    let (x, mut out) =
        (Tensor::from_slice(&[5; 16], [16], device)?, Tensor::zeros([8], DType::I32, device)?);
    let y = (&x + Fill::range(0, 1).expr([16], DType::I32)).eval()?;
    for (start, difference) in [(0, 0), (8, -8), (0, 0)] {
        program.run(
            &[y.slice(0, ..8)?, y.slice(0, start..start + 8)?],
            &[],
            &mut [out.view_mut()],
        )?;
        assert_eq!(out.to_vec::<i32>()?, [difference; 8]);
    }
    Ok(())
}

fn an_integer_may_stop_fitting_and_fit_again(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[-100i8, 0, 100], [3], device)?;
    let mut out = x.try_clone()?;
    let mut run = |program: &Program, integer| -> Result<Vec<i8>> {
        program.run_with(&[x.view()], &[], &[integer], &[], &mut [out.view_mut()])?;
        out.to_vec()
    };
    let bounded = Program::new(|slots| [slots.input(DType::I8).maximum(slots.integer())])?;
    for (bound, least) in [(-1000, -100), (-5, -5), (-1000, -100), (-7, -7)] {
        assert_eq!(run(&bounded, bound)?, [least, 0, 100]);
    }
    assert_refused(run(&bounded, 1000), Argument, &["1000", "i8"]);

    let chosen = Program::new(|slots| {
        let x = slots.input(DType::I8);
        [x.less(0).select(-9, x.equal(0).select(slots.integer(), 9))]
    })?;
    for integer in [1, 2] {
        assert_eq!(run(&chosen, integer)?, [-9, integer as i8, 9]);
    }
    assert_refused(run(&chosen, 300), Argument, &["300", "i8"]);
    Ok(())
}

#[test]
fn a_program_moves_between_devices_but_does_not_mix_them() -> Outcome {
    let devices = [Device::cpu(), Device::simulator()];
    let program = Program::new(|slots| [slots.input(DType::I32) + 1])?;
    // Enough tensors that some pairs are aligned alike.
    for _ in 0..8 {
        for (from, to) in [(0, 0), (1, 1), (0, 1), (1, 0)] {
            let x = Tensor::full([4], 1, DType::I32, &devices[from])?;
            let mut out = Tensor::zeros([4], DType::I32, &devices[to])?;
            let result = program.run(&[x.view()], &[], &mut [out.view_mut()]);
            if from != to {
                assert_refused(result, ErrorKind::Device, &["cpu", "simulator"]);
            }
            assert_eq!(out.to_vec::<i32>()?, [if from == to { 2 } else { 0 }; 4]);
        }
    }
    Ok(())
}
