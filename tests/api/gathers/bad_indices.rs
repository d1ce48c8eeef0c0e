//! An index or a label out of range is an error, unless the caller gives a filler.

use fastrand::Rng;
use stridewise::ErrorKind::Argument;
use stridewise::{DType, Device, Expr, Program, Result, Tensor};

use super::reference::{Array, Gather, index_dtypes};
use super::{assert_gives, random_array, random_indices};
use crate::operations::value::{Value, range};
use crate::support::{Outcome, assert_refused};

on_every_device!(
    the_error_names_the_call_the_index_and_the_size,
    one_bad_index_is_found_in_any_kernel,
    a_bad_label_fails_the_loss_and_its_gradient,
    a_filler_stands_for_every_index_out_of_range,
);

/// The error of the call, or of the wait after it. It must come once.
fn outcome(device: &Device, call: impl FnOnce() -> Result<Tensor>) -> Result<()> {
    let first = call().and_then(|_| device.synchronize());
    device.synchronize().expect("the error comes once");
    first
}

fn the_error_names_the_call_the_index_and_the_size(device: &Device) -> Outcome {
    // On a GPU, another test's wait would take the error.
    let device = &device.new_stream()?;
    let table = Tensor::from_slice(&[10, 20, 30], [3], device)?;
    for dtype in index_dtypes() {
        let (least, greatest) = range(dtype);
        let ends = [3, -4, least, greatest, 1 << 32, -1 << 32].into_iter();
        for bad in ends.filter(|bad| (least..=greatest).contains(bad) && *bad != 0) {
            let values = [0, bad, 2].map(Value::Int).into();
            let indices = Array { dtype, shape: vec![3], values }.on(device)?;
            for (is_along, name) in [(false, "take:"), (true, "take_along_axis:")] {
                let taken = Gather { axis: 0, is_along }.of((&table).into(), (&indices).into());
                let words = [name, &format!("index {bad} "), "size 3"];
                assert_refused(outcome(device, || taken.eval()), Argument, &words);
            }
        }
    }
    assert_refused(table.take(0, 3).eval().and_then(|x| x.to_vec::<i32>()), Argument, &["index 3"]);
    assert_refused(
        outcome(device, || table.slice(0, ..1)?.take(0, 1).eval()),
        Argument,
        &["size 1"],
    );
    assert_eq!(table.take(0, -1).eval()?.item::<i32>()?, 30);
    Ok(())
}

fn one_bad_index_is_found_in_any_kernel(device: &Device) -> Outcome {
    let (device, rng) = (&device.new_stream()?, &mut Rng::with_seed(1));
    let users: [for<'a> fn(Expr<'a>) -> Expr<'a>; 4] =
        [|x| x + 1, |x| x.sum(0), |x| x.sum(1), |x| x.softmax(1)];
    for shape @ [rows, columns] in [[300, 3], [70, 41], [9, 2048], [2, 70_001]] {
        let table = Tensor::zeros(shape, DType::BF16, device)?;
        for (axis, own) in [(0, &[rows][..]), (1, &shape)] {
            let gather = Gather { axis, is_along: axis == 1 };
            let size = [rows, columns][axis as usize];
            for (number, user) in users.into_iter().enumerate() {
                let mut indices = random_indices(rng, DType::I32, own, size);
                let run = |indices: &Array| {
                    let taken = gather.of((&table).into(), indices.on(device)?.into());
                    outcome(device, || user(taken).eval())
                };
                run(&indices)?;
                let last = indices.values.len() - 1;
                indices.values[[0, last, rng.usize(..last), last][number]] =
                    Value::Int(size as i128);
                assert_refused(run(&indices), Argument, &[&format!("index {size} ")]);
            }
        }
    }
    Ok(())
}

fn a_bad_label_fails_the_loss_and_its_gradient(device: &Device) -> Outcome {
    let device = &device.new_stream()?;
    let logits = Tensor::zeros([3, 5], DType::F32, device)?;
    for (label, ignored) in [(5i64, None), (-1, None), (-100, Some(-1)), (1 << 32, Some(0))] {
        let labels = Tensor::from_slice(&[0, label, 4], [3], device)?;
        for x in [Expr::from(&logits), &logits * 2] {
            let loss = x.cross_entropy(&labels, ignored);
            let [gradient] = loss.gradients_from(1.0, [&logits]);
            for result in [loss, gradient] {
                let words = ["cross_entropy", &format!("label {label} "), "size 5"];
                assert_refused(outcome(device, || result.eval()), Argument, &words);
            }
        }
    }
    let no_classes = logits.slice(1, ..0)?;
    assert_refused(
        outcome(device, || no_classes.cross_entropy(0, None).eval()),
        Argument,
        &["size 0"],
    );
    Ok(())
}

fn a_filler_stands_for_every_index_out_of_range(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    for (&dtype, index_dtype) in DType::ALL.iter().zip(index_dtypes().into_iter().cycle()) {
        // The axis is longer than the narrowest indices can count.
        let (table, filler) = (random_array(rng, dtype, &[300, 2]), random_array(rng, dtype, &[]));
        let (least, greatest) = range(index_dtype);
        let ends = [least, -1 << 32, -301, -300, -1, 0, 299, 300, 1 << 32, 1 << 63, greatest];
        let ends = ends.map(|end| end.clamp(least, greatest));
        let indices =
            Array { dtype: index_dtype, shape: vec![11], values: ends.map(Value::Int).into() };
        let row = |index: i128| match index {
            -300..300 => table.values[2 * index.rem_euclid(300) as usize..][..2].to_vec(),
            _ => filler.values.repeat(2),
        };
        let expected = Array { dtype, shape: vec![11, 2], values: ends.map(row).concat() };
        let found =
            Expr::from(table.on(device)?).take_or(0, indices.on(device)?, filler.on(device)?);
        assert_gives(found, &expected, &format!("{dtype} at {index_dtype}"))?;
    }
    let table = Tensor::from_slice(&[10, 20, 30], [3], device)?;
    let indices = Tensor::from_slice(&[0, 3, -4], [3], device)?;
    assert_eq!(table.take_or(0, &indices, -1).eval()?.to_vec::<i32>()?, [10, -1, -1]);
    Ok(())
}

#[test]
fn the_cpu_finds_a_bad_index_before_it_writes() -> Outcome {
    let table = Tensor::from_vec(vec![1f32; 10], [10])?;
    let mut indices = vec![0; 100_000];
    indices[99_999] = 10;
    let indices = Tensor::from_vec(indices, [100_000])?;
    let [mut first, mut second] =
        [(); 2].map(|()| Tensor::from_vec(vec![7f32; 100_000], [100_000]).unwrap());
    assert_refused(first.update(|x| x + table.take(0, &indices)), Argument, &["index 10"]);
    let program = Program::new(|slots| {
        let taken = slots.input(DType::F32).take(0, slots.input(DType::I32));
        [slots.output(DType::F32) + 1, taken.softmax(0)]
    })?;
    let outputs = &mut [first.view_mut(), second.view_mut()];
    assert_refused(
        program.run(&[table.view(), indices.view()], &[], outputs),
        Argument,
        &["index 10"],
    );
    assert!([first, second].iter().all(|x| x.as_slice::<f32>().unwrap() == [7.0; 100_000]));
    Ok(())
}
