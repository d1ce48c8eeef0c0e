//! Borrowing `ndarray` arrays, against that crate's own arithmetic.

use ndarray::{Array, Array3, ArrayD, ArrayView, Axis, ShapeBuilder, arr0, s};
use stridewise::ndarray::{to_array, view, view_mut};
use stridewise::{Device, ErrorKind};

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
fn what_a_tensor_cannot_be_is_refused() -> Outcome {
    assert_refused(view(&ArrayD::<u8>::zeros(vec![1; 33])), ErrorKind::Limit, &["rank 33"]);
    assert_refused(to_array::<f32>(view(&counting())?), ErrorKind::DType, &["f32", "i32"]);
    Ok(())
}
