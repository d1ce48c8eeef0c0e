//! Slices and vectors that share a tensor's memory.

use std::collections::BTreeSet;

use stridewise::ErrorKind::Shape;
use stridewise::{Device, ErrorKind, Tensor, View, ViewMut};

use crate::support::{Outcome, assert_refused};
use crate::tensors::counting;

on_every_device!(any_tensor_becomes_a_vector_but_only_the_cpu_lends_slices);

fn any_tensor_becomes_a_vector_but_only_the_cpu_lends_slices(device: &Device) -> Outcome {
    let mut x = counting(&[2, 3], device)?;
    if *device != Device::cpu() {
        assert_refused(x.as_slice::<i32>(), ErrorKind::Device, &["as_slice", "to_device"]);
        assert_refused(x.as_mut_slice::<i32>(), ErrorKind::Device, &["as_mut_slice"]);
    }
    assert_eq!(x.transpose(0, 1)?.to_device(device)?.into_vec::<i32>()?, [0, 3, 1, 4, 2, 5]);
    assert_eq!(x.into_vec::<i32>()?, [0, 1, 2, 3, 4, 5]);
    assert_eq!(counting(&[0, 3], device)?.into_vec::<i32>()?, [0; 0]);
    assert_refused(counting(&[3], device)?.into_vec::<u32>(), ErrorKind::DType, &["into_vec"]);
    Ok(())
}

#[test]
fn cpu_tensors_give_their_own_memory() -> Outcome {
    let given = Tensor::from_vec(vec![0i16, -1, -2, -3], [2, 2])?;
    for mut x in [(&given + 0).eval()?, given] {
        let address = x.address() as usize;
        x.as_mut_slice::<i16>()?[0] = 7;
        x.view_mut().index(0, 1)?.as_mut_slice::<i16>()?[1] = 8;
        let row = x.index(0, 1)?.as_slice::<i16>()?;
        assert_eq!((row, row.as_ptr().addr()), (&[-2, 8][..], address + 4));
        assert_eq!(x.slice(1, 2..)?.as_slice::<i16>()?, [0; 0]);
        assert_refused(x.flip(1)?.as_slice::<i16>(), Shape, &["[2, -1]", "to_row_major"]);
        assert_refused(x.as_slice::<u16>(), ErrorKind::DType, &["u16", "i16"]);
        let mut values = x.into_vec::<i16>()?;
        assert_eq!(values.as_ptr().addr(), address);
        values.extend([9; 100]);
        assert_eq!(values[..5], [7, -1, -2, 8, 9]);
    }
    Ok(())
}

/// Every small layout is held against a list of the places that it names.
#[test]
fn strided_views_stay_within_their_slice_and_mutable_ones_do_not_overlap() -> Outcome {
    let mut values: Vec<i64> = (0..12).collect();
    let pairs = |range: std::ops::RangeInclusive<isize>| {
        range.clone().flat_map(move |a| range.clone().map(move |b| [a, b]))
    };
    for [rows, columns] in pairs(0..=3) {
        for (strides, offset) in pairs(-4..=4).flat_map(|pair| (0..14).map(move |at| (pair, at))) {
            let place =
                |at| (offset + at / columns * strides[0] + at % columns * strides[1]) as i64;
            let places = Vec::from_iter((0..rows * columns).map(place));
            let (shape, offset) = ([rows as usize, columns as usize], offset as usize);
            let is_inside = places.iter().all(|place| (0..12).contains(place));
            match View::from_strided_slice(&values, shape, strides, offset) {
                view if is_inside => assert_eq!(view?.to_vec::<i64>()?, places),
                view => assert_refused(view, Shape, &["outside the 12 elements"]),
            }
            if let Ok(view) = ViewMut::from_strided_mut_slice(&mut values, shape, strides, offset) {
                assert!(is_inside && BTreeSet::from_iter(&places).len() == places.len());
                assert_eq!(view.to_vec::<i64>()?, places);
            }
        }
    }
    Ok(())
}

#[test]
fn an_image_with_padded_rows_is_written_bottom_up() -> Outcome {
    let mut pixels = [9; 7];
    ViewMut::from_strided_mut_slice(&mut pixels, [2, 3], [-4, 1], 4)?
        .assign(counting(&[2, 3], &Device::cpu())?)?;
    assert_eq!(pixels, [3, 4, 5, 9, 0, 1, 2]);
    let windows = ViewMut::from_strided_mut_slice(&mut pixels, [2, 3], [2, 1], 0);
    assert_refused(windows, Shape, &["overlap"]);
    assert_refused(View::from_strided_slice(&pixels, [2], [1], usize::MAX), Shape, &["outside"]);
    assert_refused(View::from_strided_slice(&pixels, [3], [isize::MIN], 0), Shape, &["too far"]);
    assert_refused(View::from_strided_slice(&pixels, [2, 2], [1], 0), Shape, &["rank"]);
    Ok(())
}
