//! What feeds and follows a scan shares its kernel, and changes no bit.

use stridewise::DType::{F32, I64};
use stridewise::{
    Device, ErrorKind, Expr, Fill, Generator, Program, Tensor, eval_all, update_each,
};

use super::{read, vector};
use crate::reductions::samples::{assert_same_bits, noise};
use crate::reductions::table::Reduction;
use crate::support::{Outcome, assert_refused};

on_every_device!(
    steps_around_a_scan_share_its_kernel,
    a_scan_runs_in_place_and_in_a_program,
    a_list_of_tensors_is_scanned_in_one_call,
    a_row_may_span_axes_in_any_order,
    a_graph_too_large_for_a_kernel_is_cut,
    only_real_elements_report_bad_indices,
);

fn steps_around_a_scan_share_its_kernel(device: &Device) -> Outcome {
    for (shape, axis) in [([6, 301], 1), ([301, 6], 0), ([1, 41_000], 1)] {
        let (x, bias) = (noise(shape, 1, device)?, noise([shape[1]], 2, device)?);
        let mask = Fill::bernoulli(0.5, Generator::new(3).next_key()).expr(shape, F32);
        let feeding = (&x + &bias) * mask;
        let fused = (feeding.flip(axis).cumsum(axis).flip(axis) - &x).tanh();
        assert_eq!(fused.explain()?.kernels(), x.cumsum(axis).explain()?.kernels());

        let reversed = feeding.eval()?.flip(axis)?.to_device(&Device::cpu())?;
        let sums = reversed.cumsum(axis).eval()?.flip(axis)?.to_device(device)?;
        let [fused, fed] = eval_all([fused, feeding.clone()])?;
        assert_same_bits(&fused, &(sums - &x).tanh().eval()?, "the fused scan")?;
        assert_same_bits(&fed, &feeding.eval()?, "its operand")?;
    }
    Ok(())
}

fn a_scan_runs_in_place_and_in_a_program(device: &Device) -> Outcome {
    for reduction in Reduction::RUNNING {
        let program =
            Program::new(|slots| [reduction.running(slots.output(F32) * slots.scalar(), 0)])?;
        for shape in [[70, 5], [1100, 32]] {
            let x = noise(shape, 4, device)?;
            let expected = reduction.running(&x * 0.5, 0).eval()?;
            let mut y = x.try_clone()?;
            program.run(&[], &[0.5], &mut [y.view_mut()])?;
            assert_same_bits(&y, &expected, "a program")?;
        }
    }
    let mut x = vector(&[1.0f32, 2.0, 4.0], device)?;
    x.update(|x| x.flip(0).cumsum(0))?;
    assert_eq!(x.to_vec::<f32>()?, [4.0, 6.0, 7.0]);
    Ok(())
}

/// The long rows' carries must not meet in launches that the tensors share.
fn a_list_of_tensors_is_scanned_in_one_call(device: &Device) -> Outcome {
    let (mut list, mut expected) = (Vec::new(), Vec::new());
    for (seed, len) in (0..).zip([41_000, 7, 41_000, 0, 7, 45_000]) {
        list.push(noise([len], seed, device)?);
        expected.push(noise([len], seed, &Device::cpu())?.cumsum(0).eval()?);
    }
    update_each(list.iter_mut().map(|x| ([x.view_mut()], [])), |[x], []| [x.cumsum(0)])?;
    Ok(list.iter().zip(&expected).try_for_each(|(a, b)| assert_same_bits(a, b, "a tensor"))?)
}

fn a_row_may_span_axes_in_any_order(device: &Device) -> Outcome {
    for shape in [[12, 8], [37, 30], [101, 103], [210, 200]] {
        let x = noise(shape, 5, device)?;
        let row = Expr::from(&x).transpose(0, 1).flatten(..);
        let expected = row.eval()?.to_device(&Device::cpu())?.logcumsumexp(0).eval()?;
        assert_same_bits(&row.logcumsumexp(0).eval()?, &expected, "a transposed row")?;

        let mut target = Tensor::zeros(shape, F32, device)?;
        target
            .view_mut()
            .transpose(0, 1)?
            .assign(row.logcumsumexp(0).reshape([shape[1], shape[0]]))?;
        let written = Expr::from(&target).transpose(0, 1).flatten(..).eval()?;
        assert_same_bits(&written, &expected, "a transposed target")?;
    }
    Ok(())
}

fn a_graph_too_large_for_a_kernel_is_cut(device: &Device) -> Outcome {
    let terms = (0..40).map(|seed| noise([3, 50], seed, device)).collect::<Result<Vec<_>, _>>()?;
    let sum = terms.iter().fold(Expr::from(0), |sum, term| sum + term);
    let expected = (sum.eval()?.logcumsumexp(1).eval()? * &terms[0]).eval()?;
    Ok(assert_same_bits(&(sum.logcumsumexp(1) * &terms[0]).eval()?, &expected, "many operands")?)
}

/// A GPU's idle threads go on counting past the end of the row.
fn only_real_elements_report_bad_indices(device: &Device) -> Outcome {
    let (table, ones) =
        (vector(&[10, 20, 30, 40, 50], device)?, Tensor::full([5], 1, I64, device)?);
    assert_eq!(read::<i32>(table.take(0, ones.cumsum(0) - 1))?, [10, 20, 30, 40, 50]);
    assert_refused(read::<i32>(table.take(0, ones.cumsum(0))), ErrorKind::Argument, &["index 5"]);
    Ok(())
}
