//! Draws from logits: their distribution, what they depend on, and their stable mapping.

use stridewise::DType::{BF16, F32, F64, I64, U32};
use stridewise::{Device, ErrorKind, Expr, Fill, Generator, Key, Program, Tensor};

use super::{read, vector};
use crate::reductions::samples::noise;
use crate::support::{Outcome, assert_refused};

on_every_device!(
    draws_follow_the_documented_mapping,
    a_draw_depends_on_its_row_alone,
    a_weight_of_zero_is_never_drawn,
    a_row_with_nothing_to_draw_is_an_error,
);

const INF: f32 = f32::INFINITY;

fn key(seed: u64) -> Key {
    Generator::new(seed).next_key()
}

fn draws_follow_the_documented_mapping(device: &Device) -> Outcome {
    let logits = Fill::range(0.0, 0.001).expr([12, 1000], F32).eval_on(device)?;
    let pinned = [975, 606, 846, 649, 649, 950, 66, 169, 723, 57, 429, 193];
    assert_eq!(read::<i64>(logits.categorical(1, key(2026)))?, pinned);

    for shape in [[200, 7], [2, 70_001]] {
        let logits = noise(shape, 1, device)?;
        let words = Fill::uniform_int(..=u32::MAX, key(2)).expr(shape, U32).eval_on(device)?;
        let score = |(logit, word): (f32, u32)| {
            f64::from(logit) - (-(-(f64::from(word) + 0.5) / 2f64.powi(32)).ln_1p()).ln()
        };
        let scores = Vec::from_iter(logits.to_vec()?.into_iter().zip(words.to_vec()?).map(score));
        let best = |row: &[f64]| (0..row.len()).max_by(|&a, &b| row[a].total_cmp(&row[b]));
        let expected = scores.chunks(shape[1]).filter_map(best).map(|index| index as i64);
        assert_eq!(read::<i64>(logits.categorical(-1, key(2)))?, Vec::from_iter(expected));
    }
    Ok(())
}

fn a_draw_depends_on_its_row_alone(device: &Device) -> Outcome {
    let logits = noise([40, 33], 3, device)?.cast(BF16).eval()?;
    let (logits, draws) = (Expr::from(&logits), read::<i64>(logits.categorical(1, key(4)))?);
    assert_eq!(read::<i64>(logits.slice(0, ..9).categorical(1, key(4)))?, draws[..9]);
    assert_eq!(
        read::<i64>(logits.transpose(0, 1).eval_row_major()?.categorical(0, key(4)))?,
        draws
    );
    assert_eq!(read::<i64>(logits.reshape([5, 8, 33]).cast(F64).categorical(2, key(4)))?, draws);
    assert_ne!(read::<i64>(logits.categorical(1, key(5)))?, draws);

    let program = Program::new(|slots| {
        let (logits, _) = (slots.input(BF16), slots.output(I64));
        [logits.categorical(-1, slots.key())]
    })?;
    let (logits, mut found) = (logits.eval()?, Tensor::zeros([40], I64, device)?);
    let on_device = Generator::new(4).to_device(device)?.next_key()?;
    program.run_with(&[logits.view()], &[], &[], &[on_device], &mut [found.view_mut()])?;
    assert_eq!(found.to_vec::<i64>()?, draws);
    Ok(())
}

#[test]
fn frequencies_are_those_of_the_softmax() -> Outcome {
    const DRAWS: usize = 100_000;
    let weights = [0.5f64, 0.001, 0.25, 0.0, 0.249];
    let logits = vector(&weights, &Device::cpu())?;
    let equal = vector(&[-1e30f32; 4], &Device::cpu())?;
    let infinite = vector(&[INF, 1e38, INF], &Device::cpu())?;
    let cases = [
        (logits.log() + 1e9, &weights[..]),
        (equal.into(), &[0.25; 4]),
        (infinite.into(), &[0.5, 0.0, 0.5]),
    ];
    for (logits, shares) in cases {
        let draws = read::<i64>(logits.broadcast_to([DRAWS, shares.len()]).categorical(1, key(6)))?;
        for (index, share) in (0..).zip(shares) {
            let (count, mean) =
                (draws.iter().filter(|&&draw| draw == index).count(), DRAWS as f64 * share);
            assert!(
                (count as f64 - mean).abs() <= 5.0 * (mean * (1.0 - share)).sqrt(),
                "{count} of {index}"
            );
        }
    }
    Ok(())
}

fn a_weight_of_zero_is_never_drawn(device: &Device) -> Outcome {
    let count = if device.is_cuda() { 100_000_000 } else { 10_000 };
    let weights = vector(&[0.0f32, 1.0, 0.0], device)?;
    let draws = weights.log().broadcast_to([count, 3]).categorical(1, key(7));
    assert!(draws.equal(1).all(..).eval()?.item::<bool>()?);
    Ok(())
}

fn a_row_with_nothing_to_draw_is_an_error(device: &Device) -> Outcome {
    for row in [&[-INF, -INF][..], &[1.0, f32::NAN], &[-INF]] {
        let draws = read::<i64>(vector(row, device)?.categorical(0, key(8)));
        assert_refused(draws, ErrorKind::Argument, &["categorical", "NaN, or only -inf"]);
    }
    let empty = Tensor::zeros([2, 0], F32, device)?;
    assert_refused(
        empty.categorical(1, key(8)).eval(),
        ErrorKind::Shape,
        &["categorical", "empty"],
    );
    assert_eq!(empty.categorical(0, key(8)).eval()?.shape(), [0]);
    assert_eq!(read::<i64>(vector(&[3], device)?.categorical(0, key(8)))?, [0]);
    Ok(())
}
