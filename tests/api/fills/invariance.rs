//! Values do not depend on the device, strides, threads, sharding or fusion.

use stridewise::{DType, Device, Fan, Fill, Gain, Tensor};

use super::{bits, key};
use crate::support::Outcome;

on_every_device!(
    devices_agree,
    strided_views_get_the_same_values,
    shards_are_blocks_of_the_whole,
    fills_are_operands,
    an_odd_count_is_filled_exactly,
);

/// One fill for each source and each way of using an index.
fn fills() -> Vec<(Fill, DType)> {
    vec![
        (Fill::uniform(-1.0, 1.0, key(1)), DType::BF16),
        (Fill::xavier(key(2)), DType::F32),
        (Fill::kaiming_normal(Fan::Out, Gain::Relu, key(3)), DType::F16),
        (Fill::gaussian(1.0, 2.0, key(4)), DType::F64),
        (Fill::uniform_int(0..3_000_000_000u32, key(5)), DType::U32),
        (Fill::range(0.1, 0.3), DType::F32),
        (Fill::diagonal(7), DType::I8),
    ]
}

fn on_cpu(fill: &Fill, shape: &[usize], dtype: DType) -> Outcome<Tensor> {
    Ok(Tensor::from_fill(fill.clone(), shape, dtype, &Device::cpu())?)
}

fn devices_agree(device: &Device) -> Outcome {
    let shape = [if device.is_cuda() { 1001 } else { 9 }, 1003];
    let more = [
        (Fill::uniform(-1e-7, 1e-7, key(6)), DType::F16),
        (Fill::uniform(f64::MIN, f64::MAX, key(7)), DType::F64),
        (Fill::uniform(-1e-44, 0.0, key(7)), DType::F32),
        (Fill::uniform_int(0..=1u64 << 63, key(8)), DType::U64),
        (Fill::gaussian(0.0, 1.0, key(9)), DType::F32),
        (Fill::msra(key(10)), DType::BF16),
        (Fill::bernoulli(0.25, key(11)), DType::Bool),
    ];
    for (fill, dtype) in fills().into_iter().chain(more) {
        let got = Tensor::from_fill(fill.clone(), shape, dtype, device)?;
        assert!(bits(got.view())? == bits(on_cpu(&fill, &shape, dtype)?.view())?, "{fill:?}");
    }
    Ok(())
}

fn strided_views_get_the_same_values(device: &Device) -> Outcome {
    for (fill, dtype) in fills() {
        let expected = bits(on_cpu(&fill, &[40, 48], dtype)?.view())?;

        let mut columns = Tensor::zeros([48, 40], dtype, device)?;
        let mut transposed = columns.view_mut().permute([1, 0])?;
        transposed.fill(fill.clone())?;
        assert!(bits(transposed.view())? == expected, "transposed {fill:?}");

        let mut padded = Tensor::zeros([40, 97], dtype, device)?;
        let mut stepped = padded.view_mut().slice_step(1, 1..96, -2)?;
        stepped.fill(fill.clone())?;
        assert!(bits(stepped.view())? == expected, "stepped {fill:?}");
        assert!(bits(padded.slice_step(1, .., 2)?)?.iter().all(|&gap| gap == 0));
    }
    Ok(())
}

fn shards_are_blocks_of_the_whole(device: &Device) -> Outcome {
    for (fill, dtype) in fills() {
        let whole = on_cpu(&fill, &[37, 64], dtype)?;
        for ([row, column], shape) in [([5, 0], [20, 64]), ([3, 7], [30, 21]), ([37, 64], [0, 0])] {
            let shard = fill.clone().shard(whole.shape(), [row, column]);
            let got = Tensor::from_fill(shard, shape, dtype, device)?;
            let block = whole.slice(0, row..row + shape[0])?.slice(1, column..column + shape[1])?;
            assert!(bits(got.view())? == bits(block)?, "{fill:?} at {row}, {column}");
        }
    }
    Ok(())
}

fn fills_are_operands(device: &Device) -> Outcome {
    let (shape, dtype) = ([33, 20], DType::F16);
    let parts = [
        (Fill::range(0, 1), &shape[..], dtype),
        (Fill::bernoulli(0.9, key(1)), &shape, DType::Bool),
        (Fill::gaussian(0.0, 0.1, key(2)), &shape[1..], dtype),
    ];
    let [ramp, keep, noise] = parts.clone().map(|(fill, shape, dtype)| fill.expr(shape, dtype));
    let mut fused = ramp.eval_on(device)?;
    fused.update(|x| x * keep / 0.9 + noise)?;

    let [ramp, keep, noise] = parts.map(|(fill, shape, dtype)| on_cpu(&fill, shape, dtype));
    let stepwise = (ramp? * keep? / 0.9 + noise?).eval()?;
    assert_eq!(bits(fused.view())?, bits(stepwise.view())?);
    Ok(())
}

fn an_odd_count_is_filled_exactly(device: &Device) -> Outcome {
    let mut lasts = Vec::new();
    for seed in 0..3 {
        let mut buffer = Tensor::from_slice(&[f32::NAN; 20], [20], device)?;
        let mut inner = buffer.view_mut().slice(0, 1..16)?.reshape([5, 3])?;
        inner.fill(Fill::gaussian(0.0, 1.0, key(seed)))?;
        let got = buffer.to_vec::<f32>()?;
        assert!(got.iter().enumerate().all(|(at, x)| x.is_finite() == (1..16).contains(&at)));
        assert!(!lasts.contains(&got[15]));
        lasts.push(got[15]);
    }
    Ok(())
}

#[test]
fn the_number_of_threads_does_not_matter() -> Outcome {
    for (fill, dtype) in fills() {
        let with_threads = |threads| -> Outcome<_> {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build()?;
            let run = || Tensor::from_fill(fill.clone(), [601, 499], dtype, &Device::cpu());
            bits(pool.install(run)?.view())
        };
        assert!(with_threads(1)? == with_threads(5)?, "{fill:?}");
    }
    Ok(())
}
