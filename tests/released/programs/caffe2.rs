//! `compat::caffe2`.

use stridewise::compat::caffe2::{self, Pow};
use stridewise::{DType, Device, Fill, Generator, Result, Tensor};

use crate::{assert_all_near, tensor, values};

#[test]
fn pow() -> Result<()> {
    let (mut a, mut b) = (tensor(&[2, 3, 4, 5], [2, 2]), tensor(&[1, 2], [2]));
    let squares = Pow::new().exponent(2.0).expr(&a, None);
    assert_eq!(
        (squares.dtype()?, values(squares.round())),
        (DType::F32, vec![4.0, 9.0, 16.0, 25.0])
    );

    let by_column = Pow::default().broadcast(true);
    assert_eq!(values(by_column.expr(&a, Some(b.view()))), [2.0, 9.0, 4.0, 25.0]);
    let by_row = by_column.clone().axis(0i64);
    assert_eq!(values(by_row.expr(&a, Some(b.view()))), [2.0, 3.0, 16.0, 25.0]);
    by_column.axis_str("C").order("CN").apply_over_a(&mut a, Some(b.view()))?;
    Pow::new().apply_over_b(a.index(0, 1)?, &mut b)?;
    assert_eq!(b.to_vec::<i32>()?, [16, 625]);
    Ok(())
}

#[test]
fn pow_gradient() {
    let (a, b) = (tensor(&[2.0, 3.0], [2]), tensor(&[2.0], [1]));
    let (pow, cube) = (Pow::new().broadcast(true), Pow::new().exponent(3.0));
    assert_all_near(pow.gradient_by_a(&a, Some(b.view()), 0.5), &[2.0, 3.0]);
    assert_all_near(pow.gradient_by_b(&a, b.view(), 1.0), &[4.0 * 2f64.ln() + 9.0 * 3f64.ln()]);
    assert_all_near(cube.gradient_by_a(&a, None, 1.0), &[12.0, 27.0]);
    assert_all_near(cube.gradient_from_c(tensor(&[-8.0], [1]), 1.0), &[12.0]);
}

#[test]
fn shapes() -> Result<()> {
    let input = tensor(&[4i64, 5], [2]);
    let shapes: [Vec<usize>; 2] =
        [caffe2::shape_of_input(&input, &[3])?, caffe2::input_as_shape(&input, &[3])?];
    assert_eq!(shapes, [vec![2, 3], vec![4, 5, 3]]);
    Ok(())
}

#[test]
fn fillers() -> Result<()> {
    let key = Generator::new(7).next_key();
    let made = |fill, dtype| Tensor::from_fill(fill, [4, 1], dtype, &Device::best());
    assert_eq!(values(made(caffe2::diagonal_fill(2), DType::I8)?), [2.0, 0.0, 2.0, 0.0]);
    assert_eq!(caffe2::constant_fill([2], &tensor(&[5u8, 6], [2]))?.to_vec::<u8>()?, [5, 5]);

    let (min, max) = (tensor(&[-1f32], []), tensor(&[2f32], []));
    let expected = made(Fill::uniform(-1.0, 2.0, key), DType::F32)?.to_vec::<f32>()?;
    assert_eq!(caffe2::uniform_fill([4, 1], &min, &max, key)?.to_vec::<f32>()?, expected);

    let (min, max) = (tensor(&[-9i16], []), tensor(&[99i16], []));
    let expected = made(Fill::uniform_int(-9..=99, key), DType::I16)?.to_vec::<i16>()?;
    assert_eq!(caffe2::uniform_int_fill([4, 1], &min, &max, key)?.to_vec::<i16>()?, expected);
    assert_eq!(caffe2::uniform_int_fill([4, 1], &max, &min, key)?.shape(), [0, 1]);
    Ok(())
}
