//! `RunningSum` against `sum` over the same terms.

use stridewise::{DType, Device, ErrorKind, Fill, Generator, Result, RunningSum, Tensor};

use crate::support::{Outcome, assert_refused};

on_every_device!(any_shares_give_the_bits_of_sum, a_refused_term_changes_nothing);

fn any_shares_give_the_bits_of_sum(device: &Device) -> Outcome {
    let (mut cuts, mut rng) = (fastrand::Rng::with_seed(5), Generator::new(5));
    for dtype in [DType::F32, DType::F64, DType::BF16, DType::F16, DType::I8, DType::Bool] {
        let values = Fill::gaussian(0.0, 50.0, rng.next_key()).expr([23, 9], DType::F64);
        let terms = values.cast(dtype).eval_on(device)?;
        for len in [1, 2, 7, 8, 13, 23] {
            let (mut whole, mut start) = (RunningSum::new(), 0);
            while start < len {
                let (mut own, end) = (RunningSum::starting_at(start), cuts.usize(start..=len));
                (start..end).try_for_each(|number| own.add(terms.index(0, number)?))?;
                own.parts().try_for_each(|(count, part)| whole.add_part(count, part))?;
                start = end;
            }
            let expected = terms.slice(0, ..len)?.sum(0);
            let [found, expected] = [whole.total().cast(expected.dtype()?), expected]
                .map(|sum| sum.cast(DType::F64).eval()?.to_vec::<f64>());
            assert_eq!(found?, expected?, "{len} terms of {dtype}");
            assert_eq!(whole.parts().len(), len.count_ones() as usize);
        }
    }
    Ok(())
}

fn a_refused_term_changes_nothing(device: &Device) -> Outcome {
    let ones = |len, dtype| -> Result<_> { Tensor::full([len], 1, dtype, device) };
    let (mut sum, pair) = (RunningSum::new(), ones(2, DType::F32)?);
    assert_refused(sum.total().eval(), ErrorKind::Argument, &["no term"]);
    sum.add(&pair)?;
    assert_refused(sum.add(&ones(1, DType::F32)?), ErrorKind::Shape, &["[1]", "[2]"]);
    assert_refused(sum.add(&ones(2, DType::F64)?), ErrorKind::DType, &["f64", "f32"]);
    for count in [0, 2, 3] {
        assert_refused(sum.add_part(count, &pair), ErrorKind::Argument, &["term 1"]);
    }
    sum.add(&pair * 2)?;
    assert_eq!(sum.total().eval()?.to_vec::<f32>()?, [3.0; 2]);

    let mut share = RunningSum::starting_at(3);
    share.add(&pair)?;
    assert_refused(share.total().eval(), ErrorKind::Argument, &["term 3"]);
    Ok(())
}
