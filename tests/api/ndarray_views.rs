//! Borrowing `ndarray` arrays, against that crate's own arithmetic.

use ndarray::{Array, Array3, ArrayD, ArrayView, Axis, ShapeBuilder, arr0, s};
use stridewise::ndarray::{as_array, as_array_mut, to_array, view, view_mut};
use stridewise::{Device, ErrorKind, Tensor};

use crate::support::{Outcome, assert_refused};

on_every_device!(arrays_go_to_a_device_and_back);

fn counting() -> Array3<i32> {
    Array::from_shape_fn((4, 5, 70), |(i, j, k)| (i * 1000 + j * 100 + k) as i32)
}

fn arrays_go_to_a_device_and_back(device: &Device) -> Outcome {
    let x = counting();
    let row = x.slice(s![1, 2, ..]);
    let scalar = arr0(7);
    for array in [
        x.view().into_dyn(),
        x.t().into_dyn(),
        x.slice(s![..;-1, 1..;2, ..;-3]).into_dyn(),
        x.slice(s![.., 2..2, ..;-1]).into_dyn(),
        row.broadcast((3, 70)).unwrap().into_dyn(),
        scalar.view().into_dyn(),
    ] {
        let tensor = view(&array)?.to_device(device)?;
        assert_eq!(to_array::<i32>(&tensor)?, array);
    }
    Ok(())
}

#[test]
fn interleaved_mutable_views_write_only_their_own_elements() -> Outcome {
    let (mut ours, mut theirs) = (counting(), counting());
    let halves = (s![..;-1, 1..4, ..;2], s![.., 1..4, 1..;2]);
    let (even, odd) = ours.multi_slice_mut(halves);
    let odd = view(odd.t())?;
    view_mut(even.reversed_axes())?.update(|even| even * 3 + &odd)?;
    let (mut even, odd) = theirs.multi_slice_mut(halves);
    even.zip_mut_with(&odd, |even, odd| *even = *even * 3 + odd);
    assert_eq!(ours, theirs);
    Ok(())
}

#[test]
fn overlapping_windows_and_unused_strides_are_read() -> Outcome {
    let values = [1, 2, 3, 4];
    let windows = ArrayView::from_shape((3, 2).strides((1, 1)), &values).unwrap();
    assert_eq!((view(windows)? * 2).eval()?.to_vec::<i32>()?, [2, 4, 4, 6, 6, 8]);
    let mut row = ArrayView::from_shape((1, 4).strides((isize::MAX as usize, 1)), &values).unwrap();
    row.invert_axis(Axis(1));
    assert_eq!(view(row)?.reshape([2, 2])?.to_vec::<i32>()?, [4, 3, 2, 1]);
    Ok(())
}

#[test]
fn tensors_are_borrowed_as_arrays() -> Outcome {
    let mut theirs = counting();
    let mut x = view(&theirs)?.to_row_major()?;
    assert_eq!(as_array::<i32>(&x)?.as_ptr().addr() as u64, x.address());
    let row = theirs.slice(s![1, 2, ..;-1]);
    for (ours, expected) in [
        (x.transpose(0, 2)?, theirs.t().into_dyn()),
        (x.flip(0)?.slice_step(2, 1.., -3)?, theirs.slice(s![..;-1, .., 1..;-3]).into_dyn()),
        (x.flip(2)?.slice(1, 2..2)?, theirs.slice(s![.., 2..2, ..]).into_dyn()),
        (
            x.flip(2)?.index(0, 1)?.index(0, 2)?.broadcast_to([3, 70])?,
            row.broadcast((3, 70)).unwrap().into_dyn(),
        ),
        (x.flatten(..)?.index(0, 7)?, theirs.slice(s![0, 0, 7]).into_dyn()),
    ] {
        assert_eq!(as_array::<i32>(ours)?, expected);
    }

    let part = x.view_mut().flip(1)?.slice_step(2, .., 2)?.unsqueeze(0)?;
    as_array_mut::<i32>(part)?.iter_mut().zip(0..).for_each(|(to, from)| *to = from);
    theirs.slice_mut(s![.., ..;-1, ..;2]).iter_mut().zip(0..).for_each(|(to, from)| *to = from);
    assert_eq!(x.to_vec::<i32>()?, theirs.as_slice().unwrap());
    assert_eq!(as_array_mut::<i32>(&mut Tensor::from_vec::<i32>(vec![], [3, 0])?)?.shape(), [3, 0]);

    assert_refused(as_array::<u32>(&x), ErrorKind::DType, &["as_array", "u32", "i32"]);
    x.move_to(&Device::simulator())?;
    assert_refused(as_array_mut::<i32>(&mut x), ErrorKind::Device, &["to_device"]);
    Ok(())
}

#[test]
fn what_a_tensor_cannot_be_is_refused() -> Outcome {
    assert_refused(view(&ArrayD::<u8>::zeros(vec![1; 33])), ErrorKind::Limit, &["rank 33"]);
    assert_refused(to_array::<f32>(view(&counting())?), ErrorKind::DType, &["f32", "i32"]);
    Ok(())
}
