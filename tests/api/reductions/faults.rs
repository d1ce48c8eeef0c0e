//! Inputs on which other libraries' reductions have gone wrong.

use stridewise::{DType, Device, Tensor, f16};

use crate::operations::value::{Value, range, tensor, values};
use crate::support::Outcome;

on_every_device!(
    narrow_types_do_not_overflow,
    integer_sums_are_whole_where_32_bits_run_out,
    a_rows_sum_ignores_the_batch_size,
    a_norm_survives_its_squares,
    argmax_takes_the_first_tie_or_nan,
    logsumexp_of_nothing_is_minus_infinity,
    a_small_term_survives_beside_the_maximum,
);

/// Too long for the simulator.
fn a_long_sum_keeps_growing(device: &Device) -> Outcome {
    let ones = Tensor::full([20_000_000, 2], 1, DType::F32, device)?;
    assert_eq!(ones.mean(0).eval()?.to_vec::<f32>()?, [1.0; 2]);
    Ok(())
}

#[test]
fn a_long_sum_keeps_growing_on_the_cpu() -> Outcome {
    a_long_sum_keeps_growing(&Device::cpu())
}

#[test]
#[ignore = "needs a GPU"]
fn a_long_sum_keeps_growing_on_the_gpu() -> Outcome {
    a_long_sum_keeps_growing(&Device::cuda(0)?)
}

fn narrow_types_do_not_overflow(device: &Device) -> Outcome {
    let large = f16::from_f32(40_000.0);
    let halves = Tensor::from_slice(&[large; 3], [3], device)?;
    assert_eq!(halves.mean(..).eval()?.to_vec::<f16>()?, [large]);
    let bytes = Tensor::from_slice(&[255u8; 500], [500], device)?;
    assert_eq!(bytes.sum(..).eval()?.to_vec::<u64>()?, [127_500]);
    Ok(())
}

fn integer_sums_are_whole_where_32_bits_run_out(device: &Device) -> Outcome {
    for (dtype, end) in [(DType::I16, range(DType::I16).0), (DType::U16, range(DType::U16).1)] {
        let longest = (1 << 31) / end.unsigned_abs() as usize;
        for len in [longest, longest + 1] {
            let sum = tensor(&vec![Value::Int(end); len], dtype, device)?.sum(..).eval()?;
            assert_eq!(values(&sum)?, [Value::Int(end * len as i128)], "{len} of {dtype}");
        }
    }
    Ok(())
}

fn a_rows_sum_ignores_the_batch_size(device: &Device) -> Outcome {
    let row = [16_777_216f32, 1.0, 1.0, -16_777_216.0, 0.5].repeat(2000);
    let sums = |batch: usize, device| {
        Tensor::from_slice(&row.repeat(batch), [batch, row.len()], device)?
            .sum(1)
            .eval()?
            .to_vec::<f32>()
    };
    let cpu = Device::cpu();
    let alone = sums(1, &cpu)?;
    for batch in [1, 2, 7, 64, if *device == Device::simulator() { 129 } else { 1024 }] {
        assert!(sums(batch, device)? == alone.repeat(batch), "a batch of {batch}");
    }
    Ok(())
}

fn a_norm_survives_its_squares(device: &Device) -> Outcome {
    for (dtype, powers) in [
        (DType::F16, [-24, -12, 8, 13]),
        (DType::BF16, [-133, -100, 70, 125]),
        (DType::F32, [-149, -100, 70, 125]),
        (DType::F64, [-1074, -600, 600, 1021]),
    ] {
        for power in powers {
            let [a, b, norm] = [3.0, 4.0, 5.0].map(|side| Value::Float(libm::scalbn(side, power)));
            let found = tensor(&[a, b], dtype, device)?.norm(..).eval()?;
            assert_eq!(values(&found)?, [norm], "{dtype} at 2^{power}");
        }
    }
    Ok(())
}

fn argmax_takes_the_first_tie_or_nan(device: &Device) -> Outcome {
    let x =
        Tensor::from_slice(&[0.0, 1.0, 1.0, 1.0, 1.0, f32::NAN, 5.0, f32::NAN], [2, 4], device)?;
    assert_eq!(x.argmax(1).eval()?.to_vec::<i64>()?, [1, 1]);
    Ok(())
}

fn logsumexp_of_nothing_is_minus_infinity(device: &Device) -> Outcome {
    let nothing = Tensor::from_slice::<f32>(&[], [0], device)?;
    assert_eq!(nothing.logsumexp(..).eval()?.to_vec::<f32>()?, [f32::NEG_INFINITY]);
    Ok(())
}

fn a_small_term_survives_beside_the_maximum(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[0.0, -40.0], [2], device)?;
    assert_eq!(x.logsumexp(..).eval()?.to_vec::<f64>()?, [4.248354255291589e-18]);
    let x = Tensor::from_slice(&[20f32, 0.0], [2], device)?;
    assert_eq!(x.log_softmax(..).eval()?.to_vec::<f32>()?, [-2.0611537e-9, -20.0]);
    Ok(())
}
