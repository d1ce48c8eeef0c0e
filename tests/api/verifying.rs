//! The verifying mode lets right results through. The mock driver's tests give it wrong ones.

use stridewise::{
    Axes, DType, Device, Fill, Generator, Result, Tensor, eval_all, lengths_range, update_all,
};

use crate::reductions::samples::{assert_same_bits, noise};
use crate::support::{Outcome, is_in_own_process};

on_every_device!(right_results_pass);

fn results(device: &Device) -> Result<Vec<Tensor>> {
    let (mut x, mut row) = (noise([40, 40], 1, device)?, noise([40], 2, device)?);
    let (long, key) = (noise([2, 70_000], 3, device)?, Generator::new(4).next_key());
    let mut results = vec![
        // Half of these are NaN, whose bits may differ.
        x.sqrt().cast(DType::F16).eval()?,
        (x.permute([1, 0])?.slice_step(0, 1.., -3)? + &row).greater(0).eval()?,
        x.slice(0, ..0)?.exp().eval()?,
        x.slice(0, ..0)?.sum(0).eval()?,
        Tensor::from_fill(Fill::gaussian(0.0, 1.0, key), [7, 9], DType::BF16, device)?,
        Tensor::from_fill(Fill::range(3, 2).shard([9, 9], [1, 2]), [4, 5], DType::I64, device)?,
        lengths_range(&Tensor::from_slice(&[4, 0, 3], [3], device)?)?,
        x.slice_step(1, .., -2)?.argmax(..).eval()?,
        row.broadcast_to([3, 40])?.var(0).eval()?,
        long.softmax(1).eval()?,
    ];
    results.extend(eval_all([x.softmax(0), x.mean(0), x.max(1).sum(..)])?);

    x.update(|x| x * 2 + 1)?;
    x.view_mut().slice_step(1, 1.., -2)?.update(|x| &x - x.mean(Axes::keep(1)))?;
    x.view_mut().index(1, 4)?.fill(Fill::uniform(0.0, 1.0, key))?;
    update_all((&mut x, &mut row), |(x, row)| (&x + row, x.sum(1)))?;
    results.extend([x, row]);
    Ok(results)
}

fn right_results_pass(device: &Device) -> Outcome {
    if is_in_own_process(&[("STRIDEWISE_VERIFY", "1")]) {
        for (number, (found, expected)) in
            results(device)?.iter().zip(results(&Device::cpu())?).enumerate()
        {
            assert_same_bits(found, &expected, &format!("result {number}"))?;
        }
    }
    Ok(())
}
