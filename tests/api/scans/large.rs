//! Sizes that only a GPU takes in time.

use stridewise::DType::{I64, U8};
use stridewise::{Device, Fill, Tensor};

use super::order::check_sums;
use crate::support::Outcome;

#[test]
#[ignore = "needs a GPU"]
fn long_and_many_rows_follow_the_tree() -> Outcome {
    let device = Device::cuda(0)?;
    let cases: [(&[usize], _); 6] = [
        (&[(1 << 22) + 3], 0),
        (&[401, 41_001], 1),
        (&[1301, 12_000], 0),
        (&[1 << 20, 3], 0),
        (&[1 << 20, 3], 1),
        (&[5, 1 << 20], 0),
    ];
    Ok(cases.into_iter().try_for_each(|(shape, axis)| check_sums(shape, axis, &device))?)
}

#[test]
#[ignore = "needs a GPU"]
fn a_scan_goes_past_32_bits() -> Outcome {
    const LEN: usize = (1 << 32) + 12_345;
    let ones = Tensor::full([LEN], 1, U8, &Device::cuda(0)?)?;
    let positions = Fill::range(1, 1).expr([LEN], I64);
    let are_right = ones.cumsum(0).cast(I64).equal(positions).eval()?;
    assert!(are_right.all(..).eval()?.item::<bool>()?);
    Ok(())
}
