//! Updates in place and calls over lists, against candle's own operations.

mod common;

use std::iter;

use candle_core::{DType, Result, Tensor, Var};
use candle_nn::{AdamW, Optimizer, ParamsAdamW};
use fastrand::Rng;
use stridewise_candle::{fuse, reduce_each, update, update_each};

use crate::common::{DEVICE, assert_close, assert_refused, random, values, variable};

#[test]
fn an_optimiser_matches_candles_and_its_state_is_never_tracked() -> Result<()> {
    let weights = || {
        let (rng, shapes) = (&mut Rng::with_seed(1), [&[3, 4][..], &[], &[5], &[2, 1, 3], &[3, 4]]);
        shapes.into_iter().map(|shape| variable(rng, shape)).collect::<Result<Vec<_>>>()
    };
    let gradients = |weights: &[Var]| {
        let losses = weights.iter().map(|weight| fuse([weight], |[x]| x.sin().sum(..)));
        Tensor::stack(&losses.collect::<Result<Vec<_>>>()?, 0)?.sum_all()?.backward()
    };
    let (ours, theirs, settings) = (weights()?, weights()?, ParamsAdamW::default());
    let ParamsAdamW { lr, beta1, beta2, eps, weight_decay } = settings;
    let mut optimiser = AdamW::new(theirs.clone(), settings)?;
    let zeros = ours.iter().map(|weight| Ok([weight.zeros_like()?, weight.zeros_like()?]));
    let moments = zeros.collect::<Result<Vec<_>>>()?;
    for step in 1..4 {
        optimiser.step(&gradients(&theirs)?)?;
        let gradients = gradients(&ours)?;
        let groups = iter::zip(&ours, &moments)
            .map(|(w, [m, v])| ([w.as_tensor(), m, v], [gradients.get(w).unwrap()]));
        update_each(groups, |[w, m, v], [g]| {
            let (m, v) = (m * beta1 + &g * (1.0 - beta1), v * beta2 + g.square() * (1.0 - beta2));
            let spread = (&v / (1.0 - beta2.powi(step))).sqrt() + eps;
            [w * (1.0 - lr * weight_decay) - &m / (1.0 - beta1.powi(step)) / spread * lr, m, v]
        })?;
    }
    assert!(moments.as_flattened().iter().all(|moment| !moment.track_op()));
    iter::zip(&ours, &theirs).try_for_each(|(ours, theirs)| assert_close(ours, theirs, 1e-14))
}

#[test]
fn slices_of_a_cache_are_written_and_nothing_else() -> Result<()> {
    let rng = &mut Rng::with_seed(2);
    let (cache, new) = (random(rng, (2, 3, 6, 4))?, variable(rng, (2, 3, 4))?);
    let (expected, turned) = (cache.copy()?, new.transpose(0, 1)?);
    expected.slice_set(&Tensor::stack(&[&turned, &turned.neg()?], 0)?.contiguous()?, 2, 3)?;
    let [keys, values] = [0, 1].map(|half| cache.get(half)?.narrow(1, 3, 2));
    update([&keys?, &values?], [&turned], |_, [new]| [new.clone(), -new])?;
    assert!(!cache.track_op());
    assert_close(&cache, &expected, 0.0)?;

    update([&cache.get(0)?.t()?], [&cache.get(1)?.t()?], |[old], [other]| [old + other])?;
    assert_close(&cache.get(0)?, &expected.sum(0)?, 0.0)
}

#[test]
fn shared_elements_and_mistakes_are_refused_and_write_nothing() -> Result<()> {
    let rng = &mut Rng::with_seed(3);
    let (x, y) = (random(rng, (3, 3))?, random(rng, 2)?);
    let (before, row) = (x.copy()?, x.get(1)?);
    for other in [&x, &x.t()?, &row, &x.narrow(1, 2, 1)?] {
        assert_refused(update([&x], [other], |_, new| new), &["update", "share", "[3, 3]"]);
        assert_refused(update([other, &x], [], |old, []| old), &["update", "share"]);
        let groups = [([&x], []), ([&y], []), ([other], [])];
        assert_refused(update_each(groups, |[x], []| [x + 1]), &["update_each", "share"]);
    }
    assert_refused(update([&row.broadcast_left(2)?], [], |old, []| old), &["repeats"]);
    let groups = [([&row], [&before.get(0)?]), ([&y], [&before])];
    assert_refused(update_each(groups, |[x], [y]| [x + y]), &["[2]", "[3, 3]"]);
    assert_close(&x, &before, 0.0)
}

#[test]
fn a_long_list_may_hold_empty_tensors() -> Result<()> {
    let zeros = (0..5000).map(|number| Tensor::zeros((2, number % 3), DType::F32, &DEVICE));
    let (tensors, one) = (zeros.collect::<Result<Vec<_>>>()?, Tensor::new(1f32, &DEVICE)?);
    update_each(tensors.iter().map(|x| ([x], [&one])), |[x], [one]| [x + one])?;
    let sums = reduce_each(tensors.iter().map(|x| [x]), |[x]| x.sum(..))?;
    assert_eq!(values(&sums)?, Vec::from_iter(tensors.iter().map(|x| x.elem_count() as f64)));
    update_each([], |[x], []| [x + 1])
}

#[test]
fn threads_may_update_the_same_tensors_in_any_order() -> Result<()> {
    let [a, b] = [0, 1].map(|_| Tensor::zeros(64, DType::I64, &candle_core::Device::Cpu));
    let (a, b) = (a?, b?);
    let repeat = |first, second| {
        (0..300).try_for_each(|_| {
            update([first, second], [], |[x, y], []| [x + 1, y + 1])?;
            update([first], [second], |[x], [y]| [x.maximum(y)])?;
            assert_eq!(values(&fuse([first, second], |[x, y]| x - y)?)?, [0.0; 64]);
            Ok(())
        })
    };
    std::thread::scope(|scope| -> Result<()> {
        let other = scope.spawn(|| repeat(&a, &b));
        repeat(&b, &a).and(other.join().unwrap())
    })?;
    assert_eq!(values(&a)?, [600.0; 64]);
    Ok(())
}

#[test]
fn a_gradient_is_never_silently_wrong_or_lost() -> Result<()> {
    let rng = &mut Rng::with_seed(4);
    let (x, y, other) = (variable(rng, 3)?, random(rng, 3)?, random(rng, 3)?);
    let product = fuse([&x, &y], |[x, y]| x * y)?;
    update([&other], [&y], |_, new| new)?;
    assert_close(product.backward()?.get(&x).unwrap(), &y, 0.0)?;
    update([&y.narrow(0, 1, 1)?], [], |[y], []| [y + 1])?;
    assert_refused(product.backward(), &["updated", "forward pass"]);

    let norms = reduce_each([[&y], [&x]], |[x]| x.square().sum(..))?;
    assert_close(&norms, &Tensor::stack(&[&y, &x], 0)?.sqr()?.sum(1)?, 1e-14)?;
    assert_refused(norms.backward(), &["backward", "reduce_each"]);
    assert!(!reduce_each([[&y]], |[y]| y.sum(..))?.track_op());
    assert_refused(reduce_each([], |[x]| x), &["reduce_each", "empty"]);
    DEVICE.synchronize()
}
