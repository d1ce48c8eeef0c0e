//! Arrays too large for the simulator.

use stridewise::DType::{BF16, F32, I64, U8, U32};
use stridewise::{Device, Expr, Fill, Generator, Result, Tensor};

use crate::reductions::samples::assert_same_bits;
use crate::support::Outcome;

fn holds(condition: Expr<'_>) -> Result<bool> {
    condition.all(..).eval()?.item()
}

#[test]
#[ignore = "needs a GPU"]
fn long_runs_have_the_bits_of_the_cpu() -> Outcome {
    let (gpu, cpu, mut generator) = (Device::cuda(0)?, Device::cpu(), Generator::new(1));
    for (shape, size, dtype) in [([2_200_001, 1], 70_000, F32), ([20_001, 72], 300, BF16)] {
        let values = Fill::gaussian(0.0, 1.0, generator.next_key()).expr(shape, dtype);
        // Index 0 takes half the values.
        let indices = Fill::uniform_int(-size..size, generator.next_key()).expr([shape[0]], I64);
        let (values, indices) = (values.eval_on(&gpu)?, indices.maximum(0).eval_on(&gpu)?);
        let results = |device: &Device| {
            let (values, indices) = (values.to_device(device)?, indices.to_device(device)?);
            let means = values.scatter_mean(0, &indices, size as usize);
            let sums = values.scatter_sum(0, &indices, size as usize);
            stridewise::eval_all([sums, means, indices.bincount(size as usize)])
        };
        for (found, expected) in results(&gpu)?.iter().zip(&results(&cpu)?) {
            assert_same_bits(found, expected, &format!("{shape:?}"))?;
        }
    }
    Ok(())
}

/// Offsets into the result pass 32 bits.
#[test]
#[ignore = "needs a GPU"]
fn a_table_of_over_four_billion_elements() -> Outcome {
    const ROWS: usize = (1 << 20) + 2;
    let gpu = &Device::cuda(0)?;
    let indices = Tensor::from_slice(&[-1, 1, -1], [3], gpu)?;
    let values = Fill::range(1, 1).expr([3, 1], BF16).broadcast_to([3, 4096]);
    let mut table = values.scatter_sum(0, &indices, ROWS).eval()?;
    assert!(holds(table.take(0, &indices).equal(4 - 2 * indices.reshape([3, 1])?.equal(1)))?);
    table.update(|table| table.put(0, &indices, &values + 4))?;
    assert!(holds(table.index(0, 1)?.equal(6) & table.index(0, -1)?.equal(7))?);
    assert_eq!(table.count_nonzero(..).eval()?.item::<i64>()?, 2 * 4096);
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn the_most_indices() -> Outcome {
    const LEN: usize = (1 << 31) - 1;
    let (gpu, positions) = (&Device::cuda(0)?, Fill::range(0, 1).expr([LEN], U32));
    let x = (&positions >> 30).cast(U8).eval_on(gpu)?;
    assert_eq!(x.bincount(2).eval()?.to_vec::<i64>()?, [1 << 30, (1 << 30) - 1]);
    let ends = (&positions & ((1 << 30) - 1)).equal((1 << 30) - 2).eval_on(gpu)?;
    assert_eq!(ends.nonzero().eval()?.to_vec::<i64>()?, [(1 << 30) - 2, LEN as i64 - 1]);
    Ok(())
}
