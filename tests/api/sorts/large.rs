//! Arrays too large for the simulator. Only in these does a block take several tiles in turn.

use fastrand::Rng;
use stridewise::DType::{I64, U8};
use stridewise::{Device, Expr, Fill, Tensor, bf16, eval_all};

use super::reference::{Case, Keys, Sample};
use crate::support::Outcome;

/// Holds a whole sort to its definition, which takes no second sort, and each selection to its start.
fn check<T: Sample>(keys: &[Keys], len: usize) -> Outcome {
    let rng = &mut Rng::with_seed(len as u64);
    let data = Vec::from_iter(keys.iter().flat_map(|keys| keys.draw::<T>(rng, len)));
    let x = Expr::from(Tensor::from_slice(&data, [keys.len(), len], &Device::cuda(0)?)?);
    let whole = Case { len, k: None, is_descending: rng.bool() };
    let sorted = eval_all(whole.of(&x, 1))?;
    let (values, indices) = (sorted[0].to_vec::<T>()?, sorted[1].to_vec::<i64>()?);
    for (at, (value, &index)) in values.iter().zip(&indices).enumerate() {
        assert_eq!(value.word(), data[at - at % len..][..len][index as usize].word(), "at {at}");
        if at % len > 0 {
            let order = values[at - 1].compare(value);
            let order = if whole.is_descending { order.reverse() } else { order };
            assert!(order.then(indices[at - 1].cmp(&index)).is_lt(), "at {at}");
        }
    }
    for k in [rng.usize(1..len.min(3000)), len / 3] {
        let [_, first] = Case { k: Some(k), ..whole }.of(&x, 1);
        assert!(first.equal(sorted[1].slice(1, ..k)?).all(..).eval()?.item::<bool>()?, "first {k}");
    }
    Ok(())
}

#[test]
#[ignore = "needs a GPU"]
fn one_long_row() -> Outcome {
    check::<f32>(&[Keys::Random], 2049 * 4096 + 5)
}

#[test]
#[ignore = "needs a GPU"]
fn long_rows_of_few_distinct_keys() -> Outcome {
    check::<i64>(&[Keys::Few, Keys::Close], 1025 * 4096 + 1)
}

#[test]
#[ignore = "needs a GPU"]
fn more_rows_than_spans() -> Outcome {
    check::<bf16>(&[Keys::Random, Keys::Edges, Keys::Few].repeat(700), 4099)
}

#[test]
#[ignore = "needs a GPU"]
fn every_kind_of_keys() -> Outcome {
    check::<f64>(&Keys::ALL, 70_001)?;
    check::<i8>(&Keys::ALL.repeat(6000), 13)
}

/// Two rows at the limit, and so 2^32 values, which repeat 0 to 255.
#[test]
#[ignore = "needs a GPU"]
fn the_longest_rows() -> Outcome {
    const LEN: usize = 1 << 31;
    let positions = Fill::range(0, 1).expr([LEN], I64);
    let x = (&positions & 255).cast(U8).broadcast_to([2, LEN]).eval_on(&Device::cuda(0)?)?;
    assert!(x.sort(1).equal(&positions >> 23).all(..).eval()?.item::<bool>()?);
    let last = x.index(0, 1)?.top_k(0, (1 << 23) + 1)[1].slice(0, (1 << 23) - 1..).eval()?;
    assert_eq!(last.to_vec::<i64>()?, [LEN as i64 - 1, 254]);
    Ok(())
}
