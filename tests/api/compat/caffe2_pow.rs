//! Caffe2's `Pow`, against its own `[pre, n, post]` arithmetic.

use stridewise::compat::caffe2::Pow;
use stridewise::{Device, ErrorKind, Result, Tensor};

use crate::support::{Outcome, assert_refused};

on_every_device!(tensor_exponents, the_exponent_argument, checks_refuse_and_write_nothing);

const SHAPE: [usize; 4] = [2, 3, 4, 5];

// Every power of these is exact.
fn base(place: usize) -> f32 {
    [2.0, -2.0, 0.5, 4.0, -0.5, 1.0, 0.25][place % 7]
}

fn exponent(place: usize) -> f32 {
    (place % 23) as f32 - 11.0
}

fn tensor(shape: &[usize], value: fn(usize) -> f32, device: &Device) -> Result<Tensor> {
    Tensor::from_slice(&Vec::from_iter((0..shape.iter().product()).map(value)), shape, device)
}

fn broadcasting() -> Pow {
    Pow::new().broadcast(true)
}

fn tensor_exponents(device: &Device) -> Outcome {
    for (pow, shape, n, post) in [
        (Pow::new(), &SHAPE[..], 120, 1),
        (Pow::new().exponent(9.0), &SHAPE, 120, 1),
        (broadcasting(), &SHAPE, 120, 1),
        (broadcasting(), &[], 1, 1),
        (broadcasting().axis(9), &[1; 6], 1, 1),
        (broadcasting(), &[4, 5], 20, 1),
        (broadcasting(), &[1, 4, 1], 4, 5),
        (broadcasting().axis(1), &[3, 4], 12, 5),
        (broadcasting().axis(0), &[2, 1], 2, 60),
        (broadcasting().axis_str("C"), &[3], 3, 20),
        (broadcasting().axis_str("C").order("NHWC"), &[5], 5, 1),
    ] {
        let (mut a, mut b) = (tensor(&SHAPE, base, device)?, tensor(shape, exponent, device)?);
        let expected =
            Vec::from_iter((0..120).map(|i| base(i).powi(exponent(i / post % n) as i32)));
        let c = pow.expr(&a, Some(b.view())).eval()?;
        assert_eq!((c.shape(), &c.to_vec::<f32>()?), (&SHAPE[..], &expected), "{pow:?}");
        pow.apply_over_a(&mut a, Some(b.view()))?;
        assert_eq!(a.to_vec::<f32>()?, expected, "{pow:?}");
        if shape == SHAPE {
            Pow::new().apply_over_b(&tensor(&SHAPE, base, device)?, &mut b)?;
            assert_eq!(b.to_vec::<f32>()?, expected);
        }
    }
    let (a, b) = (tensor(&[2, 0], base, device)?, tensor(&[0], exponent, device)?);
    assert_eq!(broadcasting().expr(&a, Some(b.view())).eval()?.shape(), [2, 0]);
    Ok(())
}

fn the_exponent_argument(device: &Device) -> Outcome {
    let mut a = Tensor::from_slice(&[4.0f32, -0.0], [2], device)?;
    let roots = Pow::new().exponent(0.5).expr(&a, None).eval()?.to_vec::<f32>()?;
    assert_eq!([roots[0].to_bits(), roots[1].to_bits()], [2f32.to_bits(), 0]);
    Pow::new().exponent(-0.5).apply_over_a(&mut a, None)?;
    assert_eq!(a.to_vec::<f32>()?, [0.5, f32::INFINITY]);
    Ok(())
}

fn checks_refuse_and_write_nothing(device: &Device) -> Outcome {
    use ErrorKind::{Argument, Shape};

    let mut a = tensor(&SHAPE, base, device)?;
    for (pow, shape, kind, word) in [
        (Pow::new(), &[1][..], Shape, "must be equal"),
        (Pow::new(), &[4, 5], Shape, "[4, 5]"),
        (Pow::new().axis(0), &SHAPE, Argument, "broadcast on"),
        (Pow::new().axis_str("N"), &SHAPE, Argument, "broadcast on"),
        (broadcasting(), &[3, 1, 5], Shape, "[3, 1, 5]"),
        (broadcasting(), &[1, 2, 3, 4, 5], Shape, "more axes"),
        (broadcasting(), &[4], Shape, "from axis 3"),
        (broadcasting().axis(3), &[5, 1], Shape, "not 3"),
        (broadcasting().axis(-2), &[4], Shape, "not -2"),
        (broadcasting().axis(i64::MAX), &[4], Shape, "0 to 3"),
        (broadcasting().axis_str("CH"), &[3, 4], Argument, "one letter"),
        (broadcasting().axis_str("D"), &[1], Argument, "NCHW"),
        (broadcasting().axis_str("C").axis(1), &[3], Argument, "not both"),
    ] {
        let b = tensor(shape, exponent, device)?;
        assert_refused(pow.apply_over_a(&mut a, Some(b.view())), kind, &["Pow", word]);
    }
    assert_refused(Pow::new().expr(&a, None).eval(), Argument, &["exponent"]);
    let (full, row) = (tensor(&SHAPE, exponent, device)?, tensor(&[5], exponent, device)?);
    assert_refused(broadcasting().apply_over_b(&full, &mut a), Argument, &["not B"]);
    assert_refused(Pow::new().apply_over_b(&row, &mut a), Shape, &["must be equal"]);
    let column = tensor(&[4, 1], base, device)?;
    assert_refused(broadcasting().expr(&column, Some(row.view())).eval(), Shape, &["[4, 1]"]);
    assert_eq!(a.to_vec::<f32>()?, Vec::from_iter((0..120).map(base)));
    Ok(())
}
