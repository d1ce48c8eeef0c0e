//! Making, viewing, copying and printing tensors.

use stridewise::ErrorKind::{Argument, Limit, Shape};
use stridewise::{DType, Device, ErrorKind, MAX_RANK, Result, Tensor, View, ViewMut};

use crate::support::{Outcome, assert_refused};

on_every_device!(
    views_pick_the_right_elements,
    reshape_keeps_row_major_order_or_refuses,
    along_lays_an_operand_on_any_axes,
    empty_shapes_work,
    ranks_from_zero_to_the_limit_work,
    copies_between_devices_keep_values_and_order,
    tensors_print_readably,
    lack_of_memory_is_an_error_and_the_device_goes_on,
);

/// 0, 1, 2, ... in row-major order.
pub fn counting(shape: &[usize], device: &Device) -> Result<Tensor> {
    let len: usize = shape.iter().product();
    Tensor::from_slice(&(0..len as i32).collect::<Vec<_>>(), shape, device)
}

fn views_pick_the_right_elements(device: &Device) -> Outcome {
    let x = counting(&[3, 4], device)?;
    assert_eq!(x.slice(1, 1..=2)?.to_vec::<i32>()?, [1, 2, 5, 6, 9, 10]);
    assert_eq!(x.slice_step(1, .., -2)?.to_vec::<i32>()?, [3, 1, 7, 5, 11, 9]);
    assert_eq!(x.slice_step(0, 1.., isize::MIN)?.to_vec::<i32>()?, [8, 9, 10, 11]);
    assert_eq!(x.index(1, 2)?.to_vec::<i32>()?, [2, 6, 10]);
    assert_eq!(x.permute([1, 0])?.slice(0, ..2)?.to_vec::<i32>()?, [0, 4, 8, 1, 5, 9]);
    assert_eq!(x.index(1, 0)?.broadcast_to([2, 3])?.to_vec::<i32>()?, [0, 4, 8, 0, 4, 8]);
    Ok(())
}

fn reshape_keeps_row_major_order_or_refuses(device: &Device) -> Outcome {
    let x = counting(&[4, 6, 4], device)?;
    let views = [
        x.view(),
        x.slice(2, ..2)?,
        x.slice_step(2, .., 2)?,
        x.permute([1, 0, 2])?,
        x.slice_step(0, .., -1)?,
    ];
    for view in views {
        let values = view.to_vec::<i32>()?;
        // A new shape can be had without a copy exactly when each of its axes is evenly spaced.
        for shape in [vec![], vec![2], vec![4], vec![6, 1], vec![2, 2, 3], vec![24], vec![3, 8]] {
            let shape = [&shape[..], &[values.len() / shape.iter().product::<usize>()]].concat();
            let is_viewable = (0..shape.len()).filter(|&axis| shape[axis] > 1).all(|axis| {
                let step: usize = shape[axis + 1..].iter().product();
                let mut starts =
                    (0..values.len()).filter(|at| at / step % shape[axis] + 1 < shape[axis]);
                starts.all(|at| values[at + step] - values[at] == values[step] - values[0])
            });
            match view.clone().reshape(&shape) {
                Ok(reshaped) => assert_eq!(reshaped.to_vec::<i32>()?, values),
                Err(error) => assert!(!is_viewable, "{error}"),
            }
        }
    }
    Ok(())
}

fn along_lays_an_operand_on_any_axes(device: &Device) -> Outcome {
    let (x, y) = (counting(&[2, 3, 4], device)?, counting(&[2, 4], device)?);
    let expected: Vec<_> = (0..24).map(|at| at / 12 * 4 + at % 4 - at).collect();
    assert_eq!((y.along(3, [0, 2])? - &x).eval()?.to_vec::<i32>()?, expected);
    let turned = y.permute([1, 0])?.along(3, [2, 0])?;
    assert_eq!((0 - (&x - turned)).eval()?.to_vec::<i32>()?, expected);
    assert_refused(y.along(3, [1]), Shape, &["along", "[2, 4]", "[1]"]);
    assert_refused((&x + y.along(3, [0, 1])?).eval(), Shape, &["add", "[2, 3, 4]", "[2, 4, 1]"]);
    Ok(())
}

fn empty_shapes_work(device: &Device) -> Outcome {
    let zeros = |shape: &[usize]| Tensor::zeros(shape, DType::F32, device);
    assert_eq!((zeros(&[0, 2])? + zeros(&[1, 2])?).eval()?.shape(), [0, 2]);
    assert_eq!((zeros(&[1, 0, 3])? - zeros(&[3])?).eval()?.shape(), [1, 0, 3]);
    let mut wide = zeros(&[0, (1 << 31) + 1])?;
    wide.update(|x| x.trunc())?;
    assert_eq!(wide.reshape([5, 0])?.to_device(&Device::cpu())?.to_vec::<f32>()?.len(), 0);
    assert_eq!(zeros(&[4])?.slice_step(0, 4..4, -1)?.to_string(), "[]");
    Ok(())
}

fn ranks_from_zero_to_the_limit_work(device: &Device) -> Outcome {
    let single = Tensor::from_slice(&[2.5f64], [], device)?;
    assert_eq!((&single * &single).eval()?.to_vec::<f64>()?, [6.25]);

    // Reversing the axes of a tensor of twos reverses the bits of each index.
    let shape: Vec<_> = (0..MAX_RANK).map(|axis| 1 + axis % 2).collect();
    let x = counting(&shape, device)?;
    let reversed = x.permute((0..MAX_RANK).rev().collect::<Vec<_>>())?;
    let expected: Vec<_> = (0..=u16::MAX).map(|at| i32::from(at.reverse_bits())).collect();
    assert!(reversed.to_vec::<i32>()? == expected);
    assert_refused(Tensor::zeros([1; MAX_RANK + 1], DType::U8, device), Limit, &["rank 33"]);
    Ok(())
}

fn copies_between_devices_keep_values_and_order(device: &Device) -> Outcome {
    let mut x = counting(&[3, 4], &Device::cpu())?;
    let turned = x.permute([1, 0])?.to_device(device)?;
    assert_eq!((turned.shape(), turned.strides()), (&[4, 3][..], &[1, 4][..]));
    let gappy = turned.slice_step(0, .., -3)?.to_device(&Device::cpu())?;
    assert_eq!(gappy.to_vec::<i32>()?, [3, 7, 11, 0, 4, 8]);
    x.move_to(device)?;
    assert_eq!((x.device(), x.to_vec::<i32>()?), (device, (0..12).collect()));
    Ok(())
}

fn tensors_print_readably(device: &Device) -> Outcome {
    let x = counting(&[2, 2, 3], device)?;
    assert_eq!(
        x.to_string(),
        "[[[ 0,  1,  2],\n  [ 3,  4,  5]],\n\n [[ 6,  7,  8],\n  [ 9, 10, 11]]]"
    );
    assert_eq!(format!("{x:?}"), format!("Tensor(i32 [2, 2, 3] on {device})"));
    assert_eq!(
        format!("{:?}", x.index(2, 0)?),
        format!("View(i32 [2, 2], strides [6, 3] on {device})")
    );
    assert_eq!(counting(&[2000], device)?.to_string(), "[0, 1, 2, ..., 1997, 1998, 1999]");
    assert_eq!(format!("{:.2}", Tensor::full([], 0.5, DType::BF16, device)?), "0.50");
    let huge = x.index(0, 0)?.index(0, 0)?.slice(0, ..1)?.broadcast_to([2; 32])?;
    assert!(huge.to_string().len() < 200_000);
    Ok(())
}

fn lack_of_memory_is_an_error_and_the_device_goes_on(device: &Device) -> Outcome {
    assert_refused(
        Tensor::zeros([1 << 50], DType::F32, device),
        ErrorKind::OutOfMemory,
        &["out of memory", "4503599627370496"],
    );
    let x = counting(&[2], device)?;
    assert_refused(x.broadcast_to([1 << 50, 2])?.to_vec::<i32>(), ErrorKind::OutOfMemory, &["cpu"]);
    assert_eq!((&x + 1).eval()?.to_vec::<i32>()?, [1, 2]);
    Ok(())
}

#[test]
fn host_slices_are_borrowed_in_place() -> Outcome {
    let (values, mut out) = ([1.0f32, 2.0, 3.0, 4.0], [0.0f32; 4]);
    let view = View::from_slice(&values, [2, 2])?;
    assert_eq!(view.address(), values.as_ptr().addr() as u64);
    ViewMut::from_mut_slice(&mut out, [2, 2])?.assign(view.permute([1, 0])?)?;
    assert_eq!(out, [1.0, 3.0, 2.0, 4.0]);
    Ok(())
}

#[test]
fn raw_parts_are_checked_as_far_as_they_can_be() -> Outcome {
    let values = [1u16, 2, 3];
    let last = values.as_ptr().wrapping_add(2).expose_provenance() as u64;
    let view = |address, strides: &[isize]| {
        // SAFETY: the one call that is not refused stays within `values`.
        unsafe { View::from_raw_parts(address, DType::U16, [3], strides, &Device::cpu()) }
    };
    assert_eq!(view(last, &[-1])?.to_vec::<u16>()?, [3, 2, 1]);
    assert_refused(view(last + 1, &[-1]), Argument, &["aligned"]);
    assert_refused(view(0, &[1]), Argument, &["null"]);
    assert_refused(view(last, &[isize::MIN]), Shape, &["strides"]);
    assert_refused(view(last, &[1, 1]), Shape, &["strides"]);
    Ok(())
}

#[test]
#[allow(clippy::reversed_empty_ranges)]
fn bad_layout_arguments_are_named() -> Outcome {
    let x = counting(&[2, 3], &Device::cpu())?;
    assert_refused(x.slice(2, ..), Shape, &["slice", "[2, 3]", "axis 2"]);
    assert_refused(x.slice(1, 1..=usize::MAX), Shape, &["slice", "[2, 3]"]);
    assert_refused(x.slice(1, 2..1), Shape, &["2..1"]);
    assert_refused(x.slice_step(1, .., 0), Argument, &["step"]);
    assert_refused(x.index(0, 2), Shape, &["index", "[2, 3]"]);
    assert_refused(x.permute([0, 0]), Shape, &["permute", "[0, 0]"]);
    assert_refused(x.reshape([4]), Shape, &["[2, 3]", "[4]"]);
    assert_refused(x.permute([1, 0])?.reshape([6]), Shape, &["to_row_major"]);
    assert_refused(x.broadcast_to([3]), Shape, &["[2, 3]", "[3]"]);
    assert_refused(x.along(usize::MAX, [0, 1]), Limit, &["rank"]);
    assert_refused(x.to_vec::<f32>(), ErrorKind::DType, &["f32", "i32"]);
    assert_refused(Tensor::from_vec(vec![1u8; 5], [2, 3]), Shape, &["6", "5"]);
    assert_refused(Tensor::zeros([usize::MAX, 2, 0], DType::U8, x.device()), Limit, &["overflows"]);
    let one = x.index(0, 0)?.slice(0, ..1)?;
    let outer = one.clone().broadcast_to([1 << 40, 1])? + one.broadcast_to([1 << 40])?;
    assert_refused(outer.eval(), Limit, &["overflows"]);
    Ok(())
}

#[test]
fn large_floats_print_their_own_digits() -> Outcome {
    let x = Tensor::from_vec(vec![2f32.powi(29), -2f32.powi(60), 0.1], [3])?;
    assert_eq!(x.to_string(), "[536870912.0, -1.1529215e18, 0.1]");
    assert_eq!(x.slice(0, ..1)?.cast(DType::BF16).eval()?.to_string(), "[536870912.0]");
    Ok(())
}

#[test]
fn any_precision_prints() -> Outcome {
    let text = format!("{:.65535}", Tensor::from_vec(vec![0.5f32, 10.0], [2, 1])?);
    assert!(text.starts_with("[[ 0.500") && text.len() > 2 * 65_535);
    Ok(())
}
