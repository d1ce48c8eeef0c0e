//! Writes by index, of which the last wins.

use fastrand::Rng;
use stridewise::DType::{self, BF16, F32, F64, I32, I64, U8};
use stridewise::{Device, Expr, Program, Tensor, update_all};

use super::reference::{Array, Form};
use super::{assert_gives, assert_holds, index_dtypes, spread};
use crate::support::Outcome;

on_every_device!(
    the_last_write_wins,
    every_dtype_and_index_dtype,
    every_axis_form_and_layout,
    many_writes_to_few_targets,
    axes_that_do_not_merge,
    values_convert_as_in_assign,
    an_update_reads_the_old_values,
    a_cache_is_written_in_place,
);

/// Checks the expression and the update, the latter with indices that a step computes too.
fn check(device: &Device, form: Form, arrays: [&Array; 3], layouts: [usize; 3]) -> Outcome {
    let expected = form.after_put(arrays[0], arrays[1], arrays[2]);
    let laid_out = |at: usize| arrays[at].laid_out(device, layouts[at]);
    let memory = [laid_out(0)?, laid_out(1)?, laid_out(2)?];
    let [target, indices, values] = [memory[0].view()?, memory[1].view()?, memory[2].view()?];
    let what = format!(
        "{form:?} of {:?} in layouts {layouts:?}",
        arrays.map(|own| (own.dtype, &own.shape))
    );
    assert_gives(form.put(target.into(), (&indices).into(), (&values).into()), &expected, &what)?;
    for indices in [Expr::from(&indices), indices.maximum(&indices)] {
        let mut target = laid_out(0)?;
        target.view_mut()?.update(|old| form.put(old, indices, (&values).into()))?;
        assert_holds(&target.read()?, &expected, &what)?;
    }
    Ok(())
}

/// K49.
fn the_last_write_wins(device: &Device) -> Outcome {
    let values = Tensor::from_slice(&[5, 6, 7, 8], [4], device)?;
    let (zeros, indices) =
        (Tensor::zeros([3], I32, device)?, Tensor::from_slice(&[2, 0, 2, 2], [4], device)?);
    for result in [zeros.put(0, &indices, &values), zeros.put_along_axis(0, &indices, &values)] {
        assert_eq!(result.eval()?.to_vec::<i32>()?, [6, 0, 8]);
    }
    Ok(())
}

fn every_dtype_and_index_dtype(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    for (number, (&dtype, index_dtype)) in DType::ALL.iter().zip(index_dtypes().cycle()).enumerate()
    {
        let (len, width) = ([32, 33][number % 2], [16, 6, 1][number % 3]);
        let [target, values] = [200, len].map(|rows| Array::wild(rng, dtype, &[rows, width]));
        let indices = Array::indices(rng, index_dtype, &[len], 200);
        check(device, Form { axis: 0, is_along: false }, [&target, &indices, &values], [0; 3])?;
    }
    Ok(())
}

fn every_axis_form_and_layout(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..if device.is_cuda() { 40 } else { 150 } {
        let shape = Vec::from_iter((0..rng.usize(1..=4)).map(|_| [1, 2, 3, 4, 8][rng.usize(..5)]));
        let (rank, is_along) = (shape.len(), rng.bool());
        let axis = rng.usize(..rank);
        let mut own = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(..8)));
        if is_along {
            own = shape.iter().map(|&size| if rng.bool() { size } else { 1 }).collect();
            own[axis] = [0, 1, 2, 5, 32, 33][rng.usize(..6)];
        }
        let form =
            Form { axis: axis as isize - if rng.bool() { rank as isize } else { 0 }, is_along };
        let mut of_values = form.shape_of_values(&shape, &own);
        if rng.bool() {
            of_values.iter_mut().for_each(|size| *size = if rng.bool() { *size } else { 1 });
            of_values.drain(..rng.usize(..=of_values.len()));
        }
        let [target, values] = [&shape, &of_values].map(|shape| Array::noise(rng, F32, shape));
        let indices = Array::indices(rng, I64, &own, shape[axis]);
        check(device, form, [&target, &indices, &values], [(); 3].map(|()| rng.usize(..4)))?;
    }
    Ok(())
}

fn many_writes_to_few_targets(device: &Device) -> Outcome {
    let (rng, len) = (&mut Rng::with_seed(3), if device.is_cuda() { 600_000 } else { 3000 });
    for how in 0..4 {
        let [target, values] = [500, len].map(|len| Array::noise(rng, F32, &[len]));
        let indices = Array::of_targets(&spread(rng, how, len, 500));
        check(device, Form { axis: 0, is_along: false }, [&target, &indices, &values], [0; 3])?;
    }
    Ok(())
}

fn axes_that_do_not_merge(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    for len in [3, 34] {
        let [target, values] = [4, len].map(|size| Array::noise(rng, F32, &[2, 3, size, 2, 3, 2]));
        let indices = Array::indices(rng, I32, &[2, 1, len, 1, 3, 1], 4);
        check(device, Form { axis: 2, is_along: true }, [&target, &indices, &values], [2, 0, 0])?;
    }
    Ok(())
}

fn values_convert_as_in_assign(device: &Device) -> Outcome {
    let (doubles, bytes) =
        (Tensor::zeros([3], F64, device)?, Tensor::from_slice(&[1u8, 2, 3], [3], device)?);
    assert_eq!(doubles.put(0, -1, 0.1).eval()?.to_vec::<f64>()?, [0.0, 0.0, 0.1]);
    assert_eq!(doubles.put(0, &bytes - 1, &bytes).eval()?.to_vec::<f64>()?, [1.0, 2.0, 3.0]);
    assert_eq!(bytes.put(0, 1usize, 255).eval()?.to_vec::<u8>()?, [1, 255, 3]);
    Ok(())
}

fn an_update_reads_the_old_values(device: &Device) -> Outcome {
    let fresh = || Tensor::from_slice(&[2i64, 0, 1, 1], [4], device);
    let ends = Tensor::from_slice(&[0, -1], [2], device)?;
    let (mut x, mut y) = (fresh()?, fresh()?);
    x.update(|x| x.put(0, &x, x.flip(0) * 10))?;
    assert_eq!(x.to_vec::<i64>()?, [10, 20, 10, 1]);
    x.update(|x| x.put(0, &ends, 7).put(0, 1, x.take(0, 0)))?;
    assert_eq!(x.to_vec::<i64>()?, [7, 10, 10, 7]);
    update_all((&mut x, &mut y), |(x, y)| {
        (x.put(0, &ends, y.slice(0, ..2)), y.put(0, 1, x.sum(0)))
    })?;
    assert_eq!((x.to_vec::<i64>()?, y.to_vec::<i64>()?), (vec![2, 10, 10, 0], vec![2, 34, 1, 1]));
    update_all((&mut x, &mut y), |(x, y)| (x.put(0, &ends, 5), &x + y.put(0, 1, 0)))?;
    assert_eq!((x.to_vec::<i64>()?, y.to_vec::<i64>()?), (vec![5, 10, 10, 5], vec![4, 10, 11, 1]));
    update_all((&mut x, &mut y), |(x, y)| (y.put(0, 0, 0), x.put(0, 1, 0)))?;
    assert_eq!((x.to_vec::<i64>()?, y.to_vec::<i64>()?), (vec![0, 10, 11, 1], vec![5, 0, 10, 5]));
    Ok(())
}

fn a_cache_is_written_in_place(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(5);
    let program = Program::new(|slots| {
        let positions = slots.input(I64);
        [(); 2].map(|()| slots.output(BF16).put_along_axis(2, &positions, slots.input(BF16)))
    })?;
    let (form, mut expected) =
        (Form { axis: 2, is_along: true }, Array::noise(rng, BF16, &[2, 3, 100, 16]));
    let (mut keys, mut values) = (expected.on(device)?, expected.laid_out(device, 2)?);
    for len in [1, 5, 1] {
        let positions = Array::indices(rng, U8, &[2, 1, len, 1], 100);
        let rows = Array::noise(rng, BF16, &[2, 3, len, 16]);
        expected = form.after_put(&expected, &positions, &rows);
        let (positions, rows) = (positions.on(device)?.cast(I64).eval()?, rows.on(device)?);
        let (inputs, outputs) = (
            [positions.view(), rows.view(), rows.view()],
            &mut [keys.view_mut(), values.view_mut()?],
        );
        // The CPU checks the indices first.
        let explanation = program.explain(&inputs, outputs)?;
        let is_cpu = *device == Device::cpu();
        assert!(explanation.kernels() <= if is_cpu { 4 } else { 2 }, "{explanation}");
        assert!(explanation.scratch_bytes() <= if is_cpu { 512 } else { 0 }, "{explanation}");
        program.run(&inputs, &[], outputs)?;
    }
    assert_holds(&keys, &expected, "the keys")?;
    assert_holds(&values.read()?, &expected, "the values")
}
