//! Making tensors and views, laying them out, and reading them.

use stridewise::{DType, Device, ErrorKind, INFER, Result, Tensor, TensorView, View, ViewMut};

use crate::{refusal, tensor, values};

fn matrix() -> Tensor {
    tensor(&[0, 1, 2, 3, 4, 5], [2, 3])
}

/// `$make` gives the matrix. Views lay out by value, and tensors by reference.
macro_rules! check_methods {
    ($make:expr) => {
        let (x, device) = ($make, Device::best());
        assert_eq!((x.shape(), x.strides()), (&[2usize, 3][..], &[3isize, 1][..]));
        assert_eq!((x.rank(), x.len(), x.is_empty()), (2usize, 6usize, false));
        assert_eq!((x.dtype(), x.device(), x.is_row_major()), (DType::I32, &device, true));
        assert_eq!(x.view().index(0, 1)?.address(), x.address() + 12u64);
        assert_eq!(x.to_device(&Device::cpu())?.to_vec::<i32>()?, [0, 1, 2, 3, 4, 5]);
        assert_eq!(refusal(x.to_vec::<f32>()), Some(ErrorKind::DType));
        assert_eq!(x.to_string(), "[[0, 1, 2],\n [3, 4, 5]]");

        assert_eq!($make.slice(1, 1..)?.to_vec::<i32>()?, [1, 2, 4, 5]);
        assert_eq!($make.slice_step(1, ..=2, -2)?.to_vec::<i32>()?, [2, 0, 5, 3]);
        assert_eq!($make.index(1, 2)?.to_vec::<i32>()?, [2, 5]);
        assert_eq!($make.permute([1, 0])?.to_vec::<i32>()?, [0, 3, 1, 4, 2, 5]);
        assert_eq!($make.reshape(vec![3, 2])?.strides(), [2, 1]);
        assert_eq!($make.along(3, [2, 0])?.shape(), [3, 1, 2]);
        assert_eq!($make.reshape([INFER, 2])?.shape(), [3, 2]);
        assert_eq!($make.flip(1)?.to_vec::<i32>()?, [2, 1, 0, 5, 4, 3]);
        assert_eq!($make.transpose(0, 1)?.strides(), [1, 3]);
        assert_eq!($make.unsqueeze(1)?.shape(), [2, 1, 3]);
        assert_eq!($make.unsqueeze(2)?.squeeze(2)?.shape(), [2, 3]);
        assert_eq!(refusal($make.squeeze(0)), Some(ErrorKind::Shape));
        assert_eq!($make.flatten(0..)?.shape(), [6]);
        assert_eq!($make.split_at(1, 2)?.1.to_vec::<i32>()?, [2, 5]);
        assert_eq!($make.chunks(1, 2)?.len(), 2);
        assert_eq!($make.chunks(1, 2)?.next_back().unwrap().to_vec::<i32>()?, [2, 5]);
        assert_eq!($make.to_row_major()?.to_vec::<i32>()?, [0, 1, 2, 3, 4, 5]);
        assert_eq!($make.index(0, 1)?.slice(0, ..1)?.item::<i32>()?, 3);
        assert_eq!(refusal($make.slice(1, ..4)), Some(ErrorKind::Shape));
    };
}

#[test]
fn tensors_and_views_share_their_methods() -> Result<()> {
    let mut x = matrix();
    check_methods!(matrix());
    check_methods!(x.view());
    check_methods!(x.view_mut());
    assert_eq!(x.broadcast_to([4, 2, 3])?.strides(), [0, 3, 1]);
    assert_eq!(x.index(0, 1)?.broadcast_to([2, 3])?.to_vec::<i32>()?, [3, 4, 5, 3, 4, 5]);
    Ok(())
}

#[test]
fn code_can_be_generic_over_views() -> Result<()> {
    fn last_row<Borrow>(view: TensorView<Borrow>) -> Result<TensorView<Borrow>> {
        view.index(0, 1)
    }
    let mut x = matrix();
    last_row(x.view_mut())?.assign(7)?;
    assert_eq!(last_row(x.view())?.to_vec::<i32>()?, [7; 3]);
    Ok(())
}

#[test]
fn constructors() -> Result<()> {
    let device = Device::best();
    assert_eq!(Tensor::zeros([2], DType::U16, &device)?.to_vec::<u16>()?, [0; 2]);
    assert_eq!(Tensor::full([2], 3, DType::F32, &device)?.to_vec::<f32>()?, [3.0; 2]);
    assert!(Tensor::zeros([2, 0], DType::F32, &device)?.is_empty());
    let mut x = Tensor::from_vec(vec![1.5f32, 2.0], [2])?;
    assert_eq!(format!("{x:?} {x} {x:.2}"), "Tensor(f32 [2] on cpu) [1.5, 2.0] [1.50, 2.00]");
    x.move_to(&device)?;
    assert_eq!((x.device(), values(&x)), (&device, vec![1.5, 2.0]));
    assert_eq!(refusal(Tensor::from_vec(vec![1], [2])), Some(ErrorKind::Shape));
    Ok(())
}

#[test]
fn host_memory_is_borrowed() -> Result<()> {
    let (source, mut target) = ([1i16, 2, 3], [0i16; 3]);
    ViewMut::from_mut_slice(&mut target, [3])?.assign(View::from_slice(&source, [3])? * 2)?;
    assert_eq!(target, [2, 4, 6]);

    let cpu = Device::cpu();
    let last = source.as_ptr().expose_provenance() as u64 + 4;
    let first = target.as_mut_ptr().expose_provenance() as u64;
    // SAFETY: each view covers one array, which nothing else uses meanwhile.
    unsafe {
        let reversed = View::from_raw_parts(last, DType::I16, [3], [-1], &cpu)?;
        ViewMut::from_raw_parts(first, DType::I16, [3], [1], &cpu)?.assign(reversed)?;
    }
    assert_eq!(target, [3, 2, 1]);
    Ok(())
}

#[test]
fn copies_keep_the_order_of_axes() -> Result<()> {
    let turned = (matrix().transpose(0, 1)? + 1).eval()?;
    let (copy, zeros) = (turned.try_clone()?, Tensor::zeros_like(&turned)?);
    assert_eq!([copy.strides(), zeros.strides()], [[1, 3]; 2]);
    assert_eq!((zeros.dtype(), values(zeros)), (DType::I32, vec![0.0; 6]));
    assert_eq!(copy.into_vec::<i32>()?, [1, 4, 2, 5, 3, 6]);
    Ok(())
}

#[test]
fn a_cpu_tensor_lends_its_memory() -> Result<()> {
    let mut x = Tensor::from_vec(vec![1u8, 2, 3], [3])?;
    x.as_mut_slice::<u8>()?[0] = 7;
    x.view_mut().slice(0, 1..)?.as_mut_slice::<u8>()?[1] = 9;
    let tail: &[u8] = x.slice(0, 1..)?.as_slice()?;
    assert_eq!((x.as_slice::<u8>()?, tail), (&[7, 2, 9][..], &[2, 9][..]));
    assert!(x.flip(0)?.as_slice::<u8>().is_err());
    Ok(())
}

#[test]
fn host_memory_is_borrowed_with_strides() -> Result<()> {
    let (source, mut target) = ([1, 2, 3], [0; 4]);
    let reversed = View::from_strided_slice(&source, [2], [-1], 2)?;
    ViewMut::from_strided_mut_slice(&mut target, [2], [2], 1)?.assign(reversed)?;
    assert_eq!(target, [0, 3, 0, 2]);
    assert!(View::from_strided_slice(&source, [2], [3], 0).is_err());
    Ok(())
}
