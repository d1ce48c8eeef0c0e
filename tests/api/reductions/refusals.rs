//! Reductions that are refused, and so write nothing.

use stridewise::{Axes, DType, Device, ErrorKind, Program, Tensor, update_all};

use super::table::Reduction;
use crate::support::{Outcome, assert_refused};

on_every_device!(a_bad_axis_is_named_and_nothing_is_written);

fn a_bad_axis_is_named_and_nothing_is_written(device: &Device) -> Outcome {
    let sevens = || Tensor::from_slice(&[7f32; 6], [2, 3], device);
    let (x, mut first, mut second) = (sevens()?, sevens()?, sevens()?);
    for (axes, words) in [
        (&[2][..], "no axis 2"),
        (&[0, -3], "no axis -3"),
        (&[i64::MIN], "no axis -9223372036854775808"),
        (&[1, 0, 1], "axis 1 of shape [2, 3] is named twice"),
        (&[1, -1], "axis -1 of shape [2, 3] is named twice"),
    ] {
        for &reduction in Reduction::ALL {
            let program = Program::new(|slots| {
                let x = slots.input(DType::F32);
                [&x + 1, reduction.of(x, Axes::keep(axes))]
            })?;
            for result in [
                reduction.of(&x, axes).eval().map(drop),
                first.assign(reduction.of(&x, Axes::keep(axes)) + 1),
                update_all((&mut first, &mut second), |(a, b)| (a + 1, reduction.of(b, axes))),
                program.run(&[x.view()], &[], &mut [first.view_mut(), second.view_mut()]),
            ] {
                assert_refused(result, ErrorKind::Shape, &[words, "[2, 3]"]);
            }
        }
    }
    let misfit = update_all((&mut first, &mut second), |(a, b)| (a + 1, b.sum(1)));
    assert_refused(misfit, ErrorKind::Shape, &["[2]", "[2, 3]"]);
    assert_eq!([first.to_vec::<f32>()?, second.to_vec()?], [[7.0; 6]; 2]);
    Ok(())
}

#[test]
fn an_error_names_the_call_that_was_made() -> Outcome {
    let x = Tensor::zeros([2, 3], DType::F32, &Device::cpu())?;
    let scalar = x.sum(..);
    for (result, kind, words) in [
        (x.argmax(5), ErrorKind::Shape, ["argmax", "axis 5"]),
        (x.log_softmax(5), ErrorKind::Shape, ["log_softmax", "axis 5"]),
        (x.layer_norm(5, 1, 0, 1e-5), ErrorKind::Shape, ["layer_norm", "axis 5"]),
        (x.rms_norm(5, 1, 1e-5), ErrorKind::Shape, ["rms_norm", "axis 5"]),
        (scalar.mean(0), ErrorKind::Shape, ["mean", "[] has no axis 0"]),
        (x.sum_to([2]), ErrorKind::Shape, ["sum_to", "[2]"]),
        (x.sum_to([1, 2, 3]), ErrorKind::Shape, ["sum_to", "[1, 2, 3]"]),
        (x.std_corrected(0, f64::NAN), ErrorKind::Argument, ["std_corrected", "NaN"]),
    ] {
        assert_refused(result.eval(), kind, &words);
    }
    Ok(())
}
