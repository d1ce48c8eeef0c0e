//! `update_each` and `reduce_each` against the same calls one by one.

use std::cell::Cell;

use stridewise::{
    DType, Device, ErrorKind, Expr, Fill, Generator, Result, Tensor, View, ViewMut, concat,
    reduce_each, stack, update_all, update_each,
};

use crate::support::{Outcome, assert_refused};

on_every_device!(
    an_optimiser_step_has_the_bits_of_the_calls_one_by_one,
    reductions_have_the_bits_of_the_calls_one_by_one,
    k56_empty_tensors_make_no_other_be_skipped,
    a_thousand_groups_each_get_their_own_values,
    a_mistake_in_any_group_writes_nothing,
    a_bad_index_in_any_group_is_an_error,
    the_parts_of_a_join_share_a_launch,
);

fn bits(tensor: &Tensor) -> Result<Vec<u64>> {
    let values = tensor.cast(DType::F64).eval()?.to_vec::<f64>()?;
    Ok(values.into_iter().map(f64::to_bits).collect())
}

/// Matrices whose sizes repeat, and lie on both sides of a block, a row and a chunk.
fn matrices(seed: u64, dtypes: &[DType], device: &Device) -> Result<Vec<Tensor>> {
    const SHAPES: [[usize; 2]; 9] =
        [[1, 1], [0, 4], [1, 5], [3, 7], [2, 512], [33, 65], [64, 64], [1, 9001], [130, 300]];
    let (mut shapes, mut rng) = (fastrand::Rng::with_seed(1), Generator::new(seed));
    let matrix = |_| {
        let (shape, dtype) = (SHAPES[shapes.usize(..9)], dtypes[shapes.usize(..dtypes.len())]);
        Tensor::from_fill(Fill::uniform(0.5, 2.0, rng.next_key()), shape, dtype, device)
    };
    (0..if device.is_cuda() { 400 } else { 24 }).map(matrix).collect()
}

/// The whole of a matrix, or a misaligned, reversed or transposed view of it.
macro_rules! varied {
    ($view:expr, $number:expr) => {
        match $number % 5 {
            0 => $view.slice(1, 1..),
            1 => $view.flip(0),
            2 => $view.transpose(0, 1),
            _ => Ok($view),
        }
        .unwrap()
    };
}

fn groups<'a>(
    [weights, moments]: &'a mut [Vec<Tensor>; 2],
    gradients: &'a [Tensor],
) -> impl Iterator<Item = ([ViewMut<'a>; 2], [View<'a>; 1])> {
    let tensors = weights.iter_mut().zip(moments).zip(gradients).enumerate();
    tensors.map(|(number, ((weight, moment), gradient))| {
        let targets = [weight, moment].map(|target| varied!(target.view_mut(), number));
        (targets, [varied!(gradient.view(), number)])
    })
}

type Step = for<'a> fn([Expr<'a>; 2], Expr<'a>) -> [Expr<'a>; 2];

fn an_optimiser_step_has_the_bits_of_the_calls_one_by_one(device: &Device) -> Outcome {
    let steps: [Step; 3] = [
        |[weight, moment], gradient| {
            let moment = moment * 0.9 + gradient.square() * 0.1;
            [weight - gradient / (moment.sqrt() + 1e-8), moment]
        },
        // Each group has reductions, and so scratch memory, of its own.
        |[weight, moment], gradient| [&weight - &gradient * weight.norm(..), moment + gradient],
        // These go through temporaries.
        |[weight, moment], gradient| [moment.flip(1) + gradient, weight.roll(0, 1)],
    ];
    let dtypes = [DType::F32, DType::F32, DType::BF16];
    let scale = Tensor::full([], 0.75, DType::F32, device)?;
    let gradients = matrices(3, &dtypes, device)?;
    for step in steps {
        let state = || {
            Ok::<_, stridewise::Error>([
                matrices(1, &dtypes, device)?,
                matrices(2, &dtypes, device)?,
            ])
        };
        let (mut together, mut alone) = (state()?, state()?);
        update_each(groups(&mut together, &gradients), |old, [g]| step(old, g * &scale))?;
        for (targets, [g]) in groups(&mut alone, &gradients) {
            update_all(targets, |old| step(old, g * &scale))?;
        }
        for (found, expected) in together.iter().flatten().zip(alone.iter().flatten()) {
            assert!(bits(found)? == bits(expected)?, "{found:?}");
        }
    }
    Ok(())
}

fn reductions_have_the_bits_of_the_calls_one_by_one(device: &Device) -> Outcome {
    let formulas: [for<'a> fn([Expr<'a>; 2]) -> Expr<'a>; 3] = [
        |[x, _]| x.norm(..),
        |[x, y]| (x * y).sum(0).sum(0),
        |[x, y]| stack(0, [(&x - x.mean(..)).abs().sum(..), y.sum(..)]),
    ];
    let [xs, ys] = [matrices(1, &[DType::F32], device)?, matrices(2, &[DType::F32], device)?];
    let pairs = xs.iter().zip(&ys).enumerate();
    let pairs = pairs.map(|(number, (x, y))| [x, y].map(|one| varied!(one.view(), number)));
    for formula in formulas {
        let alone = pairs.clone().map(|pair| bits(&formula(pair.map(Expr::from)).eval()?));
        let (alone, together) =
            (alone.collect::<Result<Vec<_>>>()?, reduce_each(pairs.clone(), formula)?);
        assert_eq!(together.shape()[0], xs.len());
        assert_eq!(bits(&together)?, alone.concat());
    }
    Ok(())
}

fn k56_empty_tensors_make_no_other_be_skipped(device: &Device) -> Outcome {
    for sizes in [[3, 0, 2, 0], [0, 3, 0, 2], [0, 0, 3, 2], [3, 2, 0, 0], [0; 4]] {
        let zeros = sizes.iter().map(|&size| Tensor::zeros([size], DType::F32, device));
        let mut tensors = zeros.collect::<Result<Vec<_>>>()?;
        update_each(tensors.iter_mut().map(|x| ([x.view_mut()], [])), |[x], []| [x + 1])?;
        for (tensor, size) in tensors.iter().zip(sizes) {
            assert_eq!(tensor.to_vec::<f32>()?, vec![1.0; size]);
        }
        let sums = reduce_each(tensors.iter().map(|x| [x.view()]), |[x]| x.sum(..))?;
        assert_eq!(sums.to_vec::<f32>()?, sizes.map(|size| size as f32));
    }
    Ok(update_each([], |[x], []| [x + 1])?)
}

fn a_thousand_groups_each_get_their_own_values(device: &Device) -> Outcome {
    let numbers = Tensor::from_fill(Fill::range(0, 1), [1000, 8], DType::I64, device)?;
    let (mut sums, calls) = (Tensor::zeros([1000, 8], DType::I64, device)?, Cell::new(0));
    let rows = sums.view_mut().chunks(0, 1)?.zip(numbers.chunks(0, 1)?.rev());
    update_each(rows.map(|(sum, row)| ([sum], [row])), |[_], [row]| {
        calls.set(calls.get() + 1);
        [row]
    })?;
    assert_eq!((sums.to_vec::<i64>()?, calls.get()), (numbers.flip(0)?.to_vec()?, 1));
    Ok(())
}

fn a_mistake_in_any_group_writes_nothing(device: &Device) -> Outcome {
    let ones = |len, dtype| Tensor::full([len], 1, dtype, device);
    let (mut a, mut b) = (ones(2, DType::F32)?, ones(3, DType::F32)?);
    let (pair, wide) = (ones(2, DType::F32)?, ones(2, DType::F64)?);
    let groups = [([a.view_mut()], [pair.view()]), ([b.view_mut()], [pair.view()])];
    assert_refused(
        update_each(groups, |[x], [y]| [x + y]),
        ErrorKind::Shape,
        &["add", "[3]", "[2]"],
    );
    if *device != Device::cpu() {
        let elsewhere = pair.to_device(&Device::cpu())?;
        let groups = [([a.view_mut()], [pair.view()]), ([b.view_mut()], [elsewhere.view()])];
        assert_refused(update_each(groups, |[x], _| [x + 1]), ErrorKind::Device, &["update_each"]);
    }
    assert_eq!(a.to_vec::<f32>()?, [1.0; 2]);

    let refused = reduce_each([[a.view()], [b.view()]], |[x]| x * 2);
    assert_refused(refused, ErrorKind::Shape, &["reduce_each", "[2]", "[3]"]);
    let refused = reduce_each([[a.view()], [wide.view()]], |[x]| x.sum(..));
    assert_refused(refused, ErrorKind::DType, &["f32", "f64", "cast"]);
    assert_refused(reduce_each([], |[x]| x.sum(..)), ErrorKind::Device, &["empty"]);
    Ok(())
}

fn a_bad_index_in_any_group_is_an_error(device: &Device) -> Outcome {
    // A stream of its own, so that no other test is told of the index.
    let device = &if device.is_cuda() { device.new_stream()? } else { device.clone() };
    let table = Tensor::from_slice(&[1f32, 2.0], [2], device)?;
    let indices = Tensor::from_slice(&[0i64, 1, 7, 1], [4], device)?;
    let taken = reduce_each(indices.chunks(0, 1)?.map(|one| [one]), |[index]| table.take(0, index));
    assert_refused(taken.and_then(|_| device.synchronize()), ErrorKind::Argument, &["take", "7"]);
    Ok(())
}

fn the_parts_of_a_join_share_a_launch(device: &Device) -> Outcome {
    let part = |number: usize, len: usize| Tensor::full([2, len], number, DType::I32, device);
    let equal = (0..32).map(|number| part(number, 64)).collect::<Result<Vec<_>>>()?;
    let unequal = (1..=32).map(|number| part(number, 8 * number)).collect::<Result<Vec<_>>>()?;
    let of_equal = Vec::from_iter((0..32).flat_map(|number| [number; 128]));
    let row = Vec::from_iter((1..=32).flat_map(|number| vec![number; 8 * number as usize]));
    for (join, expected) in [(stack(0, &equal), of_equal), (concat(1, &unequal), row.repeat(2))] {
        assert_eq!(join.eval()?.to_vec::<i32>()?, expected);
        let explanation = join.explain()?;
        assert!(*device == Device::cpu() || explanation.kernels() <= 2, "{explanation}");
    }
    Ok(())
}
