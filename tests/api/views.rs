//! The named views, splits and copies, against `ndarray`'s.

use ndarray::{ArrayD, ArrayViewD, Axis};
use stridewise::ErrorKind::{Argument, Limit, Shape};
use stridewise::ndarray::to_array;
use stridewise::{DType, Device, ErrorKind, INFER, MAX_RANK, Tensor, View, update_all};

use crate::support::{Outcome, assert_refused};
use crate::tensors::counting;

on_every_device!(
    named_views_pick_the_right_elements,
    splits_cover_an_axis,
    mutable_parts_are_rewritten_together,
    copies_have_the_promised_layout_and_their_own_memory,
    an_only_element_is_read,
);

/// What [`counting`] holds.
pub fn counting_array(shape: &[usize]) -> ArrayD<i32> {
    ArrayD::from_shape_vec(shape, (0..).take(shape.iter().product()).collect()).unwrap()
}

#[track_caller]
fn assert_shows(view: View<'_>, expected: ArrayViewD<'_, i32>) -> Outcome {
    assert_eq!(to_array::<i32>(view)?, expected);
    Ok(())
}

fn named_views_pick_the_right_elements(device: &Device) -> Outcome {
    let (x, array) = (counting(&[2, 3, 4], device)?, counting_array(&[2, 3, 4]));
    for axis in 0..3 {
        let (mut flipped, mut swapped) = (array.view(), array.view());
        flipped.invert_axis(Axis(axis));
        swapped.swap_axes(axis, 1);
        assert_shows(x.flip(axis)?, flipped)?;
        assert_shows(x.transpose(axis, 1)?, swapped)?;
    }
    for axis in 0..=3 {
        assert_shows(x.unsqueeze(axis)?, array.view().insert_axis(Axis(axis)))?;
        assert_shows(x.unsqueeze(axis)?.squeeze(axis)?, array.view())?;
    }
    for (view, shape) in [
        (x.flatten(..)?, &[24][..]),
        (x.flatten(1..)?, &[2, 12]),
        (x.flatten(..=1)?, &[6, 4]),
        (x.flatten(1..1)?, &[2, 1, 3, 4]),
        (x.reshape([INFER])?, &[24]),
        (x.reshape([4, INFER, 2])?, &[4, 3, 2]),
    ] {
        assert_shows(view, counting_array(shape).view())?;
    }
    assert_eq!(x.slice(1, ..0)?.reshape([INFER, 5])?.shape(), [0, 5]);
    assert_eq!(counting(&[], device)?.flatten(..)?.shape(), [1]);
    Ok(())
}

fn splits_cover_an_axis(device: &Device) -> Outcome {
    let (x, array) = (counting(&[2, 5], device)?, counting_array(&[2, 5]));
    for index in 0..=5 {
        let (ours, theirs) = (x.split_at(1, index)?, array.view().split_at(Axis(1), index));
        assert_shows(ours.0, theirs.0)?;
        assert_shows(ours.1, theirs.1)?;
    }
    for size in [1, 2, 5, 6] {
        let (ours, theirs) = (x.chunks(1, size)?, array.axis_chunks_iter(Axis(1), size));
        assert_eq!(ours.len(), theirs.len());
        ours.zip(theirs).try_for_each(|(ours, theirs)| assert_shows(ours, theirs))?;
    }
    assert_eq!(x.chunks(1, usize::MAX)?.len(), 1);
    assert_eq!(x.slice(1, ..0)?.chunks(1, 3)?.len(), 0);
    Ok(())
}

fn mutable_parts_are_rewritten_together(device: &Device) -> Outcome {
    // With the odd width, the halves meet within a vector.
    for half in [64, 37] {
        let mut x = counting(&[50, 2 * half], device)?;
        update_all(x.view_mut().split_at(1, half)?, |(a, b)| (&a * 3 - &b, &a + &b * 3))?;
        let old = counting_array(x.shape());
        let expected = ArrayD::from_shape_fn(x.shape(), |at| {
            let (a, b) = (old[[at[0], at[1] % half]], old[[at[0], at[1] % half + half]]);
            if at[1] < half { a * 3 - b } else { a + b * 3 }
        });
        assert_shows(x.view(), expected.view())?;
    }
    let mut x = counting(&[5], device)?;
    for (mut part, value) in Vec::from_iter(x.view_mut().chunks(0, 2)?).into_iter().zip(7..) {
        part.assign(value)?;
    }
    assert_eq!(x.to_vec::<i32>()?, [7, 7, 8, 8, 9]);
    Ok(())
}

fn copies_have_the_promised_layout_and_their_own_memory(device: &Device) -> Outcome {
    let columns = counting(&[2, 3], device)?.transpose(0, 1)?.to_device(device)?;
    let values = vec![0, 3, 1, 4, 2, 5];
    for (copy, strides, expected) in [
        (columns.try_clone()?, [1, 3], &values),
        (columns.to_row_major()?, [2, 1], &values),
        (Tensor::zeros_like(&columns)?, [1, 3], &vec![0; 6]),
    ] {
        assert_eq!((copy.shape(), copy.strides()), (&[3, 2][..], &strides[..]));
        assert_eq!((copy.device(), &copy.to_vec::<i32>()?), (device, expected));
        assert_ne!(copy.address(), columns.address());
    }
    let repeated = columns.index(0, 1)?.broadcast_to([2, 2])?;
    assert_eq!(repeated.to_row_major()?.flatten(..)?.to_vec::<i32>()?, [1, 4, 1, 4]);
    assert_eq!(Tensor::zeros_like(repeated)?.strides(), [2, 1]);
    Ok(())
}

fn an_only_element_is_read(device: &Device) -> Outcome {
    let x = counting(&[2, 3], device)?;
    assert_eq!(x.index(0, 1)?.slice(0, 1..2)?.item::<i32>()?, 4);
    assert_eq!(counting(&[], device)?.item::<i32>()?, 0);
    assert_refused(x.item::<i32>(), Shape, &["item", "[2, 3]"]);
    assert_refused(x.slice(0, ..0)?.item::<i32>(), Shape, &["item", "[0, 3]"]);
    assert_refused(
        counting(&[1], device)?.item::<f32>(),
        ErrorKind::DType,
        &["item", "f32", "i32"],
    );
    Ok(())
}

#[test]
fn bad_axes_and_sizes_are_refused() -> Outcome {
    let x = counting(&[2, 3], &Device::cpu())?;
    assert_refused(x.transpose(2, 0), Shape, &["transpose", "no axis 2"]);
    assert_refused(x.flip(2), Shape, &["flip", "no axis 2"]);
    assert_refused(x.unsqueeze(3), Shape, &["unsqueeze", "axis 3"]);
    assert_refused(x.squeeze(1), Shape, &["squeeze", "size 1"]);
    assert_refused(x.flatten(1..3), Shape, &["flatten", "1..3"]);
    assert_refused(x.transpose(0, 1)?.flatten(..), Shape, &["flatten", "to_row_major"]);
    assert_refused(x.reshape([INFER, INFER]), Shape, &["only one"]);
    assert_refused(x.reshape([INFER, 4]), Shape, &["6 elements", "[4]"]);
    assert_refused(x.slice(0, ..0)?.reshape([0, INFER]), Shape, &["no single size"]);
    assert_refused(x.split_at(1, 4), Shape, &["split_at", "4"]);
    assert_refused(x.chunks(2, 1), Shape, &["chunks", "no axis 2"]);
    assert_refused(x.chunks(0, 0), Argument, &["chunks", "0"]);
    let deep = Tensor::zeros([1; MAX_RANK], DType::U8, &Device::cpu())?;
    assert_refused(deep.unsqueeze(0), Limit, &["rank 32"]);
    assert_refused(deep.flatten(0..0), Limit, &["rank 33"]);
    Ok(())
}
