//! Calls that are not planned again, each among others that differ from it in one respect.

use stridewise::DType::{F16, F32, F64, I32};
use stridewise::{Axes, Device, Expr, Fill, Generator, Result, Tensor, View};

use crate::operations::value::{Value, values};
use crate::support::Outcome;

on_every_device!(
    each_call_gives_what_it_does_on_a_new_thread,
    a_half_form_is_not_taken_for_the_full
);

/// Of two square matrices.
type Formula = for<'a> fn(View<'a>, View<'a>) -> Result<Expr<'a>>;

const FORMULAS: [Formula; 45] = [
    |x, y| Ok(x - y),
    |x, y| Ok(x + y),
    |x, _| Ok(x.clone() - x),
    |x, _| Ok(x.clone() - x.transpose(0, 1)?),
    |x, y| Ok(x - y.transpose(0, 1)?),
    |x, y| Ok(x.transpose(0, 1)? - y.transpose(0, 1)?),
    |x, y| Ok(x - y.flip(0)?),
    |x, y| Ok(x - y.slice(0, ..1)?),
    |x, y| Ok(x - y.slice(0, 1..2)?),
    |x, y| Ok((x.clone() - y) * x),
    |x, y| Ok((x - y.clone()) * y),
    |x, y| Ok((x - y).pow(2)),
    |x, y| Ok((x - y).pow(3)),
    |x, _| Ok(x * 0.0),
    |x, _| Ok(x * -0.0),
    |x, _| Ok(x.cast(F16) * 0.1),
    |x, _| Ok(x.cast(F16) * Expr::from(0.1).cast(F64)),
    |x, _| Ok(x.sum(0)),
    |x, _| Ok(x.sum(1)),
    |x, _| Ok(x.sum(Axes::keep(1))),
    |x, _| Ok(x.transpose(0, 1)?.sum(1)),
    |x, _| Ok(x.sum_to([1, 8])),
    |x, _| Ok(x.cast(F16).sum(1)),
    |x, _| Ok((x * 8).cast(I32).sum(1)),
    |x, _| Ok(x.square().sum(1)),
    |x, _| Ok(x.softmax(0).sum(1)),
    |x, _| Ok(x.softmax(1).sum(1)),
    |x, _| Ok(x.slice(1, ..5)?.mean(1)),
    |x, _| Ok(x.slice(1, ..7)?.mean(1)),
    |x, _| Ok(x.prod(1)),
    |x, _| Ok(x.max(1)),
    |x, _| Ok(x.min(1)),
    |x, _| Ok(x.argmax(1)),
    |x, _| Ok(x.var(1)),
    |x, _| Ok(x.var_corrected(1, 1.0)),
    |x, y| Ok(x.softmax(1) - y.mean(0)),
    |x, y| Ok(x.take_along_axis(0, (y * 8).cast(I32))),
    |x, y| Ok(x.take_along_axis(1, (y * 8).cast(I32))),
    |x, y| Ok(x + y * Fill::range(0, 1).expr([8], F32)),
    |x, _| Ok(x.cast(F16).softplus().gradients_from(1.0, [x])[0].clone()),
    |x, _| Ok(x.cast(F16).cast(F32).softplus().gradients_from(1.0, [x])[0].clone()),
    |x, y| Ok((x - y).roll(0, 1)),
    |x, y| Ok((x - y).roll(0, 2)),
    |x, y| Ok((x - y).flip(0)),
    |x, y| Ok((x - y).flip(1)),
];

/// The new tensor's layout, and what it, an assignment and an update hold.
fn results(formula: Formula, x: &Tensor, y: &Tensor) -> Result<(String, [Vec<Value>; 3])> {
    let value = formula(x.view(), y.view())?;
    let (new, mut assigned, mut updated) = (value.eval()?, x.try_clone()?, y.try_clone()?);
    assigned.assign(&value)?;
    updated.update(|old| old - &value)?;
    let layout = format!("{} {:?} {:?}", new.dtype(), new.shape(), new.strides());
    Ok((layout, [values(&new)?, values(&assigned)?, values(&updated)?]))
}

fn each_call_gives_what_it_does_on_a_new_thread(device: &Device) -> Outcome {
    let (mut keys, mut kept) = (Generator::new(1), Vec::new());
    for round in 0..8 {
        let mut new =
            || Tensor::from_fill(Fill::uniform(0.0, 1.0, keys.next_key()), [8, 8], F32, device);
        let (x, y) = (new()?, new()?);
        for (number, formula) in FORMULAS.into_iter().enumerate() {
            let planned =
                std::thread::scope(|scope| scope.spawn(|| results(formula, &x, &y)).join());
            assert_eq!(results(formula, &x, &y)?, planned.unwrap()?, "{number} in round {round}");
        }
        // So that the next round has other addresses.
        kept.push((x, y));
    }
    Ok(())
}

/// The two gradients have the same steps but for the function that `softplus` takes.
fn a_half_form_is_not_taken_for_the_full(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[-0.068_449_02f32], [1], device)?;
    let z = x.cast(F32);
    let [half] = z.cast(F16).softplus().gradients_from(1.0, [&x]);
    let [full] = z.cast(F16).cast(F32).softplus().gradients_from(1.0, [&z]);
    for _ in 0..2 {
        assert_eq!(full.eval()?.item::<f32>()?, 0.482_901_57);
        assert_eq!(half.eval()?.item::<f32>()?, half.eval()?.item::<f32>()?);
    }
    Ok(())
}
