//! Gathers among other steps.

use fastrand::Rng;
use stridewise::{Axes, DType, Device, Expr, Fill, Program, Tensor, eval_all};

use super::reference::{Array, Gather};
use super::{assert_gives, random_array, random_indices};
use crate::operations::value::Value;
use crate::support::Outcome;

on_every_device!(
    computed_indices,
    gathers_feed_reductions,
    long_rows_keep_to_one_table,
    reductions_feed_indices,
    an_axis_of_one_element_needs_no_index,
    gathers_feed_indices,
    gathers_of_gathers_take_one_pass,
    one_tensor_is_read_in_several_ways,
    an_update_may_index_by_its_target,
    programs_take_new_shapes_in_each_run,
);

const ROWS: Gather = Gather { axis: 0, is_along: false };
const COLUMNS: Gather = Gather { axis: 1, is_along: false };
const ALONG_ROWS: Gather = Gather { axis: 1, is_along: true };

/// For a thread, part of a warp, several warps, and several chunks.
const SHAPES: [[usize; 2]; 4] = [[300, 3], [70, 40], [9, 2048], [2, 70_001]];

fn integers(shape: &[usize], values: impl Iterator<Item = i128>) -> Array {
    Array { dtype: DType::I64, shape: shape.to_vec(), values: values.map(Value::Int).collect() }
}

fn sums(matrix: &Array, axis: usize) -> Array {
    let (columns, mut sums) = (matrix.shape[1], vec![0; matrix.shape[1 - axis]]);
    for (at, value) in matrix.values.iter().enumerate() {
        sums[[at % columns, at / columns][axis]] += value.int();
    }
    integers(&[sums.len()], sums.into_iter())
}

fn gathers_of_gathers_take_one_pass(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(7);
    let table = random_array(rng, DType::I32, &[5, 6, 7]);
    let x = table.on(device)?;
    let turned = x.permute([2, 0, 1])?.to_device(device)?.to_row_major()?;
    for axes in (0..27).map(|number| [number / 9, number / 3 % 3, number % 3]) {
        for source in [x.view(), turned.permute([1, 2, 0])?] {
            let (mut taken, mut expected) = (Expr::from(source), table.clone());
            for axis in axes {
                let size = expected.shape[axis] as i128;
                let indices = integers(&[4], (0..4).map(|_| rng.i128(-size..size)));
                // The flips have some gathers run backward through the one below.
                let flips = rng.bool();
                let flipped = integers(&[4], indices.values.iter().map(|at| -1 - at.int()));
                taken = match flips {
                    true => taken.flip(axis).take(axis, flipped.on(device)?),
                    false => taken.take(axis, indices.on(device)?),
                };
                expected =
                    Gather { axis: axis as isize, is_along: false }.expected(&expected, &indices);
            }
            assert_gives(taken, &expected, &format!("axes {axes:?}"))?;
        }
    }
    let indices = integers(&[3], 0..3).on(device)?;
    assert_eq!(x.take(1, &indices).take(2, &indices).explain()?.kernels(), 1);
    Ok(())
}

fn computed_indices(device: &Device) -> Outcome {
    let table = random_array(&mut Rng::with_seed(1), DType::F64, &[40, 24]);
    let (x, count) = (table.on(device)?, Fill::range(0, 1).expr([50], DType::I64));
    let expected = ROWS.expected(&table, &integers(&[50], (0..50).map(|i| i - 39)));
    assert_gives(x.take(0, count - 39), &expected, "a range")?;

    let [a, b] = [[7, 1], [1, 6]].map(|shape| Fill::range(0, 1).expr(shape, DType::U8));
    let products = integers(&[7, 6], (0..42).map(|at| at / 6 * (at % 6) % 24));
    assert_gives(x.take(1, a * b % 24), &COLUMNS.expected(&table, &products), "a product")
}

fn gathers_feed_reductions(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for shape @ [rows, columns] in SHAPES {
        let table = random_array(rng, DType::I32, &shape);
        for (gather, own) in [(ROWS, &[rows + 1][..]), (ALONG_ROWS, &[rows, columns + 8])] {
            let indices = random_indices(rng, DType::I32, own, shape[gather.axis as usize]);
            let taken = gather.expected(&table, &indices);
            let found = gather.of(table.on(device)?.into(), indices.on(device)?.into());
            for axis in 0..2 {
                let what = format!("{gather:?} of {shape:?}, summed over {axis}");
                assert_gives(found.sum(axis as isize), &sums(&taken, axis), &what)?;
            }
        }
        // A softmax goes over its row again.
        let table = Fill::range(0.0, 1e-4).expr(shape, DType::F32).eval_on(device)?;
        let indices = random_indices(rng, DType::I64, &[rows], rows);
        let taken = ROWS.expected(&Array::of(&table)?, &indices).on(&Device::cpu())?;
        let expected = Array::of(&taken.softmax(1).eval()?)?;
        assert_gives(table.take(0, indices.on(device)?).softmax(1), &expected, "softmax")?;
    }
    Ok(())
}

/// Such rows are cut into chunks, and the longest into several launches.
fn long_rows_keep_to_one_table(device: &Device) -> Outcome {
    let len: usize = if device.is_cuda() { (1 << 30) + 5 } else { (1 << 18) + 5 };
    let table = Tensor::from_slice(&[1i64, 10, 100, 1000], [4], device)?;
    let ends = (0..4).map(|at| (len + 3 - at) as i64 / 4);
    let expected: i64 = ends.zip([1, 10, 100, 1000]).map(|(count, value)| count * value).sum();
    let indices = Fill::range(0, 1).expr([len], DType::I32) & 3;
    assert_eq!(table.take(0, indices).sum(..).eval()?.item::<i64>()?, expected);
    Ok(())
}

fn reductions_feed_indices(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    for shape in SHAPES.into_iter().chain([[33, 33], [5, 1]]) {
        let table = random_array(rng, DType::I64, &shape);
        let x = table.on(device)?;
        for axis in 0..2 {
            let mut greatest = vec![i128::MIN; shape[1 - axis]];
            let row_of = |at: usize| [at % shape[1], at / shape[1]][axis];
            for (at, value) in table.values.iter().enumerate() {
                greatest[row_of(at)] = value.int().max(greatest[row_of(at)]);
            }
            let (mut kept, what) = (shape, format!("{shape:?} along {axis}"));
            kept[axis] = 1;
            let best = x.take_along_axis(axis as isize, x.argmax(Axes::keep(axis as isize)));
            assert_gives(best.clone(), &integers(&kept, greatest.iter().copied()), &what)?;
            let mixed =
                table.values.iter().enumerate().map(|(at, x)| x.int() ^ greatest[row_of(at)]);
            assert_gives(best ^ &x, &integers(&shape, mixed), &what)?;
        }
        // Each row's result picks a whole row of another table.
        let other = random_array(rng, DType::F32, &[shape[1], 8]);
        let first_greatest = |row: &[Value]| (0..row.len()).min_by_key(|&at| -row[at].int());
        let places = table.values.chunks(shape[1]).map(|row| first_greatest(row).unwrap() as i128);
        let expected = ROWS.expected(&other, &integers(&shape[..1], places));
        assert_gives(other.on(device)?.take(0, x.argmax(1)), &expected, "rows at argmax")?;
    }
    Ok(())
}

/// The reductions and scans behind such an index are lowered, although no result reads them.
fn an_axis_of_one_element_needs_no_index(device: &Device) -> Outcome {
    let table = Tensor::from_slice(&[5i64], [1], device)?;
    for shape in SHAPES.into_iter().chain([[59, 602], [602, 590]]) {
        let zeros = Fill::constant(0).expr(shape, DType::F32).eval_on(device)?;
        let (all, rows) = (Axes::keep([0, 1]), Axes::keep(1));
        for index in
            [zeros.var(all), zeros.sum(rows), zeros.cumsum(1), zeros.layer_norm(1, 1, 0, 1.0)]
        {
            let index = index.cast(DType::I32);
            for taken in [table.take(0, &index), table.take_or(0, &index, 7)] {
                let mut out =
                    Tensor::from_slice(&vec![0i64; zeros.len()], [shape[1], shape[0]], device)?;
                out.view_mut().transpose(0, 1)?.assign(taken)?;
                assert!(out.to_vec::<i64>()?.iter().all(|&x| x == 5), "{shape:?}");
            }
        }
    }
    Ok(())
}

fn gathers_feed_indices(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    let table = random_array(rng, DType::BF16, &[20, 48]);
    let inner = random_indices(rng, DType::I8, &[30, 5], 20);
    let outer = random_indices(rng, DType::U16, &[6, 7], 30);
    let expected = ROWS.expected(&table, &ROWS.expected(&inner, &outer));
    let (table, inner, outer) = (table.on(device)?, inner.on(device)?, outer.on(device)?);
    assert_gives(table.take(0, inner.take(0, &outer)), &expected, "two gathers")
}

fn one_tensor_is_read_in_several_ways(device: &Device) -> Outcome {
    let table = random_indices(&mut Rng::with_seed(5), DType::I32, &[32, 32], 32);
    let x = table.on(device)?;
    let gathers = [0, 1].map(|axis| Gather { axis, is_along: true });
    let found = eval_all(gathers.map(|gather| gather.of((&x).into(), (&x).into())))?;
    for (gather, found) in gathers.into_iter().zip(found) {
        assert_gives(found.into(), &gather.expected(&table, &table), &format!("{gather:?}"))?;
    }
    Ok(())
}

fn an_update_may_index_by_its_target(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(6);
    let table = random_array(rng, DType::I32, &[100]);
    let indices = random_indices(rng, DType::I32, &[9001], 100);
    let (source, mut target) = (table.on(device)?, indices.on(device)?);
    target.update(|old| source.take(0, old))?;
    assert_gives(target.into(), &ROWS.expected(&table, &indices), "in place")
}

fn programs_take_new_shapes_in_each_run(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(7);
    let program = Program::new(|slots| {
        let taken = slots.input(DType::I16).take(0, slots.input(DType::I64));
        [taken.sum(-1), taken]
    })?;
    let owned = random_array(rng, DType::F32, &[6, 5]);
    let source = Expr::from(owned.on(device)?);
    let lookup = Program::new(|slots| [source.take(-1, slots.input(DType::I64))])?;
    for (shape, count) in [([10, 32], 50), ([3, 7], 7), ([1, 1], 1)] {
        let table = random_array(rng, DType::I16, &shape);
        let indices = random_indices(rng, DType::I64, &[count], shape[0].min(5));
        let (x, at) = (table.on(device)?, indices.on(device)?);
        let mut totals = Tensor::zeros([count], DType::I64, device)?;
        let mut taken = Tensor::zeros([count, shape[1]], DType::I16, device)?;
        program.run(&[x.view(), at.view()], &[], &mut [totals.view_mut(), taken.view_mut()])?;
        let expected = ROWS.expected(&table, &indices);
        assert_gives(taken.into(), &expected, "rows")?;
        assert_gives(totals.into(), &sums(&expected, 1), "sums")?;

        let mut taken = Tensor::zeros([6, count], DType::F32, device)?;
        lookup.run(&[at.view()], &[], &mut [taken.view_mut()])?;
        assert_gives(taken.into(), &COLUMNS.expected(&owned, &indices), "the program's own table")?;
    }
    Ok(())
}
