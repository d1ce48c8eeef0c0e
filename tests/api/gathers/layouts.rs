//! Gathers alone, over dtypes, axes and layouts.

use fastrand::Rng;
use stridewise::{DType, Device, Result, Tensor, View};

use super::reference::{Array, Gather, index_dtypes};
use super::{assert_gives, random_array, random_indices};
use crate::operations::value::{Value, range};
use crate::support::Outcome;

on_every_device!(
    every_dtype_and_index_dtype,
    every_axis_and_layout,
    indices_of_any_rank,
    transposed_operands_beside_a_gather,
    indices_at_the_ends,
    empty_results,
);

fn check(gather: Gather, table: View<'_>, indices: View<'_>) -> Outcome {
    let copy = |view: &View<'_>| Array::of(&view.to_device(&Device::cpu())?);
    let expected = gather.expected(&copy(&table)?, &copy(&indices)?);
    let [from, at] = [&table, &indices]
        .map(|view| format!("{} {:?} by {:?}", view.dtype(), view.shape(), view.strides()));
    let what = format!("{gather:?} of {from} at {at}");
    assert_gives(gather.of(table.into(), indices.into()), &expected, &what)
}

/// A GPU takes long to compile each kernel, so it gets one case in `share`.
fn is_skipped(device: &Device, number: usize, share: usize) -> bool {
    device.is_cuda() && !number.is_multiple_of(share)
}

fn every_dtype_and_index_dtype(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    let pairs = DType::ALL.iter().flat_map(|&a| index_dtypes().into_iter().map(move |b| (a, b)));
    for (number, (dtype, index_dtype)) in pairs.enumerate() {
        if is_skipped(device, number, 7) {
            continue;
        }
        let table = random_array(rng, dtype, &[37, 64]).on(device)?;
        let rows = random_indices(rng, index_dtype, &[150], 37).on(device)?;
        check(Gather { axis: 0, is_along: false }, table.view(), rows.view())?;
        let places = random_indices(rng, index_dtype, &[37, 75], 64).on(device)?;
        check(Gather { axis: 1, is_along: true }, table.view(), places.view())?;
    }
    Ok(())
}

const LAYOUTS: usize = 9;

/// Memory enough for [`laid_out`].
fn buffer_len([a, b, c]: [usize; 3]) -> usize {
    2 * a * b * (c + 1) + 1
}

fn laid_out(buffer: &Tensor, shape @ [a, b, c]: [usize; 3], layout: usize) -> Result<View<'_>> {
    let dense = |shape: [usize; 3], first: usize| {
        buffer.slice(0, first..first + shape.iter().product::<usize>())?.reshape(shape)
    };
    match layout {
        0 => dense(shape, 0),
        1 => dense(shape, 1),
        2 => dense(shape, 0)?.slice_step(2, .., -1),
        3 => dense(shape, 1)?.slice_step(0, .., -1)?.slice_step(1, .., -1)?.slice_step(2, .., -1),
        4 => dense([a, b, c + 1], 0)?.slice(2, ..c),
        5 => dense([a, b, 2 * c], 0)?.slice_step(2, .., 2),
        6 => dense([c, a, b], 0)?.permute([1, 2, 0]),
        7 => dense([a, 1, c], 0)?.broadcast_to(shape),
        _ => dense([a, b, 1], 0)?.broadcast_to(shape),
    }
}

fn every_axis_and_layout(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    let mut number = 0;
    for dtype in [DType::U8, DType::F16, DType::F32, DType::I64] {
        for shape in [[3, 5, 256], [4, 33, 37], [70, 9, 2]] {
            let buffer = random_array(rng, dtype, &[buffer_len(shape)]).on(device)?;
            for (layout, axis) in (0..3 * LAYOUTS).map(|both| (both / 3, both % 3)) {
                number += 1;
                if is_skipped(device, number, 13) {
                    continue;
                }
                let (table, mut own) = (laid_out(&buffer, shape, layout)?, shape);
                own[axis] = rng.choice([1, 16, 19]).unwrap();
                let indices = random_indices(rng, DType::I32, &[buffer_len(own)], shape[axis]);
                let indices = indices.on(device)?;
                let (list, axis) = (indices.slice(0, ..own[axis])?, axis as isize);
                check(Gather { axis, is_along: false }, table.clone(), list)?;
                let places = laid_out(&indices, own, rng.usize(..LAYOUTS))?;
                check(Gather { axis: axis - 3, is_along: true }, table, places)?;
            }
        }
    }
    Ok(())
}

fn indices_of_any_rank(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    // Equal sizes hide a mix-up of axes from every check of shapes.
    let shapes: [&[usize]; 5] = [&[], &[1], &[4, 4], &[4, 1, 4], &[2, 3, 4]];
    let tables: [&[usize]; 4] = [&[4], &[1], &[4, 4, 4], &[4, 1, 4]];
    let cases = tables.iter().flat_map(|table| shapes.map(|own| (table, own)));
    for (_, (shape, own)) in cases.enumerate().filter(|case| !is_skipped(device, case.0, 6)) {
        let table = random_array(rng, DType::F32, shape).on(device)?;
        for axis in 0..shape.len() as isize {
            let indices = random_indices(rng, DType::I64, own, shape[axis as usize]).on(device)?;
            check(Gather { axis, is_along: false }, table.view(), indices.view())?;
            if own == [4, 1, 4] && shape.len() == 3 {
                check(Gather { axis, is_along: true }, table.view(), indices.view())?;
                check(Gather { axis, is_along: true }, table.view(), indices.permute([1, 0, 2])?)?;
            }
        }
    }
    Ok(())
}

/// These take the transpose kernel.
fn transposed_operands_beside_a_gather(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    for (dtype, [rows, columns]) in [(DType::I32, [128, 192]), (DType::U8, [131, 203])] {
        let table = random_array(rng, dtype, &[50, columns]);
        let other = random_array(rng, dtype, &[columns, rows]).on(device)?;
        let places = random_indices(rng, DType::I16, &[columns, rows], 50).on(device)?;
        let (other, places) = (other.permute([1, 0])?, places.permute([1, 0])?);
        let list = places.clone().index(1, 0)?;
        let source = table.on(device)?;
        for (is_along, indices) in [(false, list), (true, places)] {
            let (gather, cpu) = (Gather { axis: 0, is_along }, Device::cpu());
            let mut expected = gather.expected(&table, &Array::of(&indices.to_device(&cpu)?)?);
            for (x, y) in expected.values.iter_mut().zip(Array::of(&other.to_device(&cpu)?)?.values)
            {
                *x = Value::Int(x.int() ^ y.int());
            }
            let found = (gather.of((&source).into(), indices.into()) ^ &other).eval_row_major()?;
            assert_gives(found.into(), &expected, &format!("{gather:?} of {dtype}"))?;
        }
    }
    Ok(())
}

fn indices_at_the_ends(device: &Device) -> Outcome {
    // The axis is longer than the narrowest indices can count.
    let table = random_array(&mut Rng::with_seed(5), DType::I32, &[300]).on(device)?;
    for dtype in index_dtypes() {
        let (least, greatest) = range(dtype);
        let ends = [-300, -1, 0, 299];
        let values = Vec::from(ends.map(|end| Value::Int(end.clamp(least, greatest))));
        let indices = Array { dtype, shape: vec![values.len()], values }.on(device)?;
        check(Gather { axis: 0, is_along: false }, table.view(), indices.view())?;
    }
    Ok(())
}

fn empty_results(device: &Device) -> Outcome {
    for (shape, count) in [([3, 4], 0), ([0, 4], 0), ([3, 0], 2), ([0, 0], 2)] {
        let table = Tensor::zeros(shape, DType::F32, device)?;
        let indices = Tensor::zeros([count], DType::I64, device)?;
        let taken = table.take(0, &indices);
        assert_eq!(taken.eval()?.shape(), [count, shape[1]]);
        assert_eq!(taken.sum(..).eval()?.to_vec::<f32>()?, [0.0]);
    }
    Ok(())
}
