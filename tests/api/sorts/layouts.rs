//! Any axis and layout, among other steps, and in a program.

use fastrand::Rng;
use stridewise::DType::{F32, I16, I64};
use stridewise::{Device, Expr, Program, Tensor, eval_all};

use super::reference::{Case, Keys, assert_equal, words};
use crate::support::Outcome;

on_every_device!(
    any_axis_of_any_view,
    empty_arrays_and_an_empty_selection,
    a_tensor_is_sorted_in_place,
    a_program_takes_other_shapes_in_each_run,
);

fn any_axis_of_any_view(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..30 {
        let shape = [(); 3].map(|()| rng.usize(2..7));
        let data = Keys::any(rng).draw::<i16>(rng, shape.iter().product());
        let x = Tensor::from_slice(&data, shape, device)?;
        let view = match rng.u8(..5) {
            0 => x.view(),
            1 => x.transpose(0, rng.usize(1..3))?,
            2 => x.flip(rng.usize(..3))?,
            3 => x.slice(rng.usize(..3), 1..)?,
            _ => x.slice(1, ..1)?.broadcast_to(shape)?,
        };
        let (axis, x) = (rng.isize(-3..3), if rng.bool() { view.into() } else { !view });
        let rows = x.transpose(axis, -1).eval()?;
        let len = rows.shape()[2];
        let case =
            Case { len, k: rng.bool().then(|| rng.usize(1..=len)), is_descending: rng.bool() };
        let (expected, what) = (case.expected(&rows.to_vec::<i16>()?), format!("{case:?}"));
        let [values, indices] = eval_all(case.of(&x, axis))?;
        let [values, indices] =
            [values, indices].map(|result| Expr::from(result).transpose(axis, -1));
        assert_equal(&words::<i16>(&values.eval()?)?, &expected.0, &what);
        assert_equal(&indices.eval()?.to_vec()?, &expected.1, &what);
    }
    Ok(())
}

fn empty_arrays_and_an_empty_selection(device: &Device) -> Outcome {
    for (shape, k) in [([0, 3], 2), ([3, 0], 0), ([2, 3], 0)] {
        let x = Tensor::zeros(shape, I16, device)?;
        assert_eq!(x.sort(1).eval()?.shape(), shape);
        let [values, indices] = eval_all(x.top_k(1, k))?;
        assert_eq!((values.shape(), values.dtype()), (&[shape[0], k][..], I16));
        assert_eq!((indices.shape(), indices.dtype()), (values.shape(), I64));
        assert_eq!(indices.device(), device);
    }
    Ok(())
}

fn a_tensor_is_sorted_in_place(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for len in [300, 5000] {
        let data = Keys::Edges.draw::<i16>(rng, len);
        let mut x = Tensor::from_slice(&data, [len], device)?;
        x.update(|x| x.sort(0))?;
        let (expected, _) = Case { len, k: None, is_descending: false }.expected(&data);
        assert_equal(&words::<i16>(&x)?, &expected, "in place");
    }
    Ok(())
}

fn a_program_takes_other_shapes_in_each_run(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        let (x, _, _) = (slots.input(F32), slots.output(F32), slots.output(I64));
        x.top_k(-1, 3)
    })?;
    let rng = &mut Rng::with_seed(3);
    for (rows, len) in [(4, 9), (1, 5000), (4, 9)] {
        let data = Keys::Random.draw::<f32>(rng, rows * len);
        let x = Tensor::from_slice(&data, [rows, len], device)?;
        let mut values = Tensor::zeros([rows, 3], F32, device)?;
        let mut indices = Tensor::zeros([3, rows], I64, device)?;
        program.run(
            &[x.view()],
            &[],
            &mut [values.view_mut(), indices.view_mut().transpose(0, 1)?],
        )?;
        let expected = Case { len, k: Some(3), is_descending: true }.expected(&data);
        assert_equal(&words::<f32>(&values)?, &expected.0, "values");
        assert_equal(&indices.transpose(0, 1)?.to_vec()?, &expected.1, "indices");
    }
    Ok(())
}
