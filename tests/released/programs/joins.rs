//! Joins, borders and rolls.

use stridewise::{DType, ErrorKind, Expr, Result, Tensor, concat, stack};

use crate::{refusal, tensor, values};

/// Every join and pad here passes its result through this function.
fn joined(result: stridewise::Expr<'_>) -> Result<Tensor> {
    result.eval()
}

#[test]
fn concatenating_and_stacking() -> Result<()> {
    let (x, y) = (tensor(&[1, 2], [2, 1]), tensor(&[0.5f32, 1.5], [2, 1]));
    let both = joined(concat(1, [&x, &y]))?;
    assert_eq!((both.dtype(), both.shape(), both.is_row_major()), (DType::F32, &[2, 2][..], true));
    assert_eq!(values(both), [1.0, 0.5, 2.0, 1.5]);
    assert_eq!(values(joined(concat(0, vec![x.view(), x.flip(0)?]))?), [1.0, 2.0, 2.0, 1.0]);

    let stacked = joined(stack(0, (1..=2).map(|factor| &x * factor)))?;
    assert_eq!((stacked.shape(), values(&stacked)), (&[2, 2, 1][..], vec![1.0, 2.0, 2.0, 4.0]));
    assert_eq!(refusal(joined(stack(0, [x.view(), x.transpose(0, 1)?]))), Some(ErrorKind::Shape));
    Ok(())
}

#[test]
fn padding() -> Result<()> {
    let x = tensor(&[1, 2, 3], [3]);
    macro_rules! check {
        ($($x:expr),*) => {$(
            assert_eq!(joined($x.pad([(1, 2)], 9))?.to_vec::<i32>()?, [9, 1, 2, 3, 9, 9]);
            assert_eq!(joined($x.pad_edge([(1, 2)]))?.to_vec::<i32>()?, [1, 1, 2, 3, 3, 3]);
            assert_eq!(joined($x.pad_wrap(vec![(1, 2)]))?.to_vec::<i32>()?, [3, 1, 2, 3, 1, 2]);
        )*};
    }
    check!(x, x.view(), Expr::from(&x));
    Ok(())
}

#[test]
fn rolling() -> Result<()> {
    let x = tensor(&[1, 2, 3], [3]);
    assert_eq!(joined(x.roll(0, 1))?.to_vec::<i32>()?, [3, 1, 2]);
    assert_eq!(joined(x.view().roll(0, -4))?.to_vec::<i32>()?, [2, 3, 1]);
    Ok(())
}
