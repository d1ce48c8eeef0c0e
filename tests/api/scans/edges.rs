//! Special values, empty rows, and refusals.

use stridewise::DType::{F8E4M3, F32};
use stridewise::{Device, ErrorKind, Expr, Tensor};

use super::{read, vector};
use crate::reductions::samples::assert_same_bits;
use crate::reductions::table::Reduction;
use crate::support::{Outcome, assert_refused};

on_every_device!(special_values_are_those_of_the_reductions, rows_of_one_element_or_none_stay);

fn special_values_are_those_of_the_reductions(device: &Device) -> Outcome {
    const INF: f32 = f32::INFINITY;
    let rows = [
        [-0.0, -0.0, 0.0, -0.0, 1.0],
        [-INF, -INF, 2.0, INF, INF],
        [1.0, f32::NAN, INF, 0.0, -1.0],
        [3e38, 3e38, -3e38, -3e38, 1e-45],
        [0.0, -90.0, -110.0, 200.0, 1e30],
    ];
    let x = Tensor::from_slice(rows.as_flattened(), [5, 5], device)?;
    let on_cpu = Expr::from(x.to_device(&Device::cpu())?);
    for reduction in Reduction::RUNNING {
        let found = reduction.running(&x, 1).eval()?.to_device(&Device::cpu())?;
        for at in 0..5 {
            let expected = reduction.of(on_cpu.slice(1, ..=at), 1).eval()?;
            let found = Expr::from(found.index(1, at)?).eval()?;
            assert_same_bits(&found, &expected, &format!("{reduction:?} up to {at}"))?;
        }
    }
    let wrapped = read::<i64>(vector(&[i64::MAX, 1, -1], device)?.cumsum(0))?;
    assert_eq!(wrapped, [i64::MAX, i64::MIN, i64::MAX]);
    Ok(())
}

fn rows_of_one_element_or_none_stay(device: &Device) -> Outcome {
    for reduction in Reduction::RUNNING {
        for (shape, axis) in [([3, 1], 1), ([3, 0], 1), ([0, 3], 1), ([1, 3], 0)] {
            let x = Tensor::full(shape, 2.5, F32, device)?;
            let result = reduction.running(&x, axis);
            let [gradient] = result.gradients_from(2.5, [&x]);
            assert_same_bits(&result.eval()?, &x, "a scan")?;
            assert_same_bits(&gradient.eval()?, &x, "its gradient")?;
        }
    }
    Ok(())
}

#[test]
fn mistakes_are_refused_by_name() -> Outcome {
    let x = Tensor::zeros([2, 3], F32, &Device::cpu())?;
    assert_refused(x.cumsum(2).eval(), ErrorKind::Shape, &["cumsum", "axis 2", "[2, 3]"]);
    assert_refused(x.cummin(-3).eval(), ErrorKind::Shape, &["cummin", "axis -3"]);
    assert_refused(x.sum(..).cumprod(0).eval(), ErrorKind::Shape, &["cumprod", "axis 0"]);
    assert_refused(x.cast(F8E4M3).cummax(0).eval(), ErrorKind::DType, &["cummax"]);
    Ok(())
}

#[test]
fn a_row_beyond_memory_is_refused() -> Outcome {
    let huge =
        |device| Tensor::zeros([1], F32, &device).map(|x| Expr::from(x).broadcast_to([1 << 50]));
    assert_refused(huge(Device::cpu())?.cumsum(0).eval(), ErrorKind::OutOfMemory, &["memory"]);
    let explanation = huge(Device::simulator())?.cumsum(0).explain();
    assert_refused(explanation, ErrorKind::Limit, &["1125899906842624", "too long to scan"]);
    Ok(())
}
