//! Gathers and cross-entropy.

use stridewise::{Axes, ErrorKind, Expr, Result};

use crate::{assert_all_near, refusal, tensor, values};

#[test]
fn taking() -> Result<()> {
    let (table, ids) = (tensor(&[1, 2, 4, 3, 5, 5], [3, 2]), tensor(&[1i64, -1], [2, 1]));
    for rows in [table.take(0, &ids), table.view().take(-2, &ids), Expr::from(&table).take(0, &ids)]
    {
        assert_eq!((rows.shape()?, values(&rows)), (&[2, 1, 2][..], vec![4.0, 3.0, 5.0, 5.0]));
    }
    assert_eq!(values(table.take(1, 0).sum(0)), [10.0]);

    let places = table.argmax(Axes::keep(1));
    for greatest in [
        table.take_along_axis(1, &places),
        table.view().take_along_axis(-1, &places),
        Expr::from(&table).take_along_axis(1, &places),
    ] {
        assert_eq!(values(greatest), [2.0, 4.0, 5.0]);
    }
    assert_eq!(refusal(table.take(0, 0.5).eval()), Some(ErrorKind::DType));
    Ok(())
}

#[test]
fn checking_indices() -> Result<()> {
    let table = tensor(&[10, 20, 30], [3]);
    table.check_indices(0, tensor(&[2, -3], [2]))?;
    assert!(table.view().check_indices(-1, 3).is_err());
    Ok(())
}

#[test]
fn cross_entropy() {
    let (logits, labels) = (tensor(&[1e8, 1e8, 0.0, f64::NAN], [2, 2]), tensor(&[1, -100], [2]));
    for losses in [
        logits.cross_entropy(&labels, Some(-100)),
        logits.view().cross_entropy(&labels, Some(-100)),
        (&logits + 1).cross_entropy(&labels, Some(-100)),
    ] {
        assert_all_near(losses, &[2f64.ln(), 0.0]);
    }
    assert_all_near(tensor(&[0.0; 3], [3]).cross_entropy(2, None), &[3f64.ln()]);
}

#[test]
fn indices_out_of_range() {
    let indices = tensor(&[0, 3, -4], [3]);
    assert_eq!(values(tensor(&[10, 20, 30], [3]).take_or(0, &indices, 0)), [10.0, 0.0, 0.0]);
    let floats = tensor(&[1f32, 2.0, 3.0], [3]);
    assert_eq!(values(floats.take_or(0, &indices, f32::NAN).isnan()), [0.0, 1.0, 1.0]);
    assert_eq!(values(floats.cross_entropy(3, Some(3))), [0.0]);
}
