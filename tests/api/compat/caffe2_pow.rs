//! Caffe2's `Pow`, against its own `[pre, n, post]` arithmetic.

use stridewise::compat::caffe2::Pow;
use stridewise::{Device, ErrorKind, Result, Tensor};

use crate::support::{Outcome, assert_refused};

on_every_device!(
    tensor_exponents,
    the_exponent_argument,
    checks_refuse_and_write_nothing,
    gradients_at_zero_and_in_place
);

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

/// Each with B's shape, `n` and `post`.
fn tensor_forms() -> [(Pow, &'static [usize], usize, usize); 12] {
    [
        (Pow::new(), &SHAPE[..], 120, 1),
        (Pow::new().exponent(9.0), &SHAPE, 120, 1),
        (broadcasting(), &SHAPE, 120, 1),
        (broadcasting(), &[], 1, 1),
        (broadcasting().axis(9), &[1; 6], 1, 1),
        (broadcasting(), &[4, 5], 20, 1),
        (broadcasting(), &[1, 4, 1], 4, 5),
        (broadcasting().axis(1), &[3, 4], 12, 5),
        (broadcasting().axis(-3), &[3, 4], 12, 5),
        (broadcasting().axis(0usize), &[2, 1], 2, 60),
        (broadcasting().axis_str("C"), &[3], 3, 20),
        (broadcasting().axis_str("C").order("NHWC"), &[5], 5, 1),
    ]
}

fn tensor_exponents(device: &Device) -> Outcome {
    for (pow, shape, n, post) in tensor_forms() {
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

#[test]
fn gradients_in_every_tensor_form() -> Outcome {
    let (cpu, positive) = (Device::cpu(), |place| base(place).abs());
    let (a, incoming) = (tensor(&SHAPE, positive, &cpu)?, tensor(&SHAPE, base, &cpu)?);
    for (pow, shape, n, post) in tensor_forms() {
        let b = tensor(shape, exponent, &cpu)?;
        let (mut by_a, mut by_b) = (Vec::new(), vec![(0.0, 0.0); n]);
        for i in 0..120 {
            let (place, x) = (i / post % n, positive(i));
            let product = base(i) * x.powi(exponent(place) as i32);
            by_a.push(product * exponent(place) / x);
            let term = f64::from(product) * f64::from(x).ln();
            by_b[place] = (by_b[place].0 + term, by_b[place].1 + term.abs());
        }
        assert_eq!(pow.gradient_by_a(&a, Some(b.view()), &incoming).eval()?.to_vec::<f32>()?, by_a);
        let found = pow.gradient_by_b(&a, b.view(), &incoming).eval()?;
        assert_eq!(found.shape(), shape);
        for (found, (sum, size)) in found.to_vec::<f32>()?.into_iter().zip(by_b) {
            assert!((f64::from(found) - sum).abs() <= 5e-7 * size, "{pow:?}: {found} for {sum}");
        }
    }
    Ok(())
}

fn gradients_at_zero_and_in_place(device: &Device) -> Outcome {
    let floats = |expr: stridewise::Expr<'_>| expr.eval()?.to_vec::<f32>();
    let vector = |values: [f32; 3]| Tensor::from_slice(&values, [3], device);
    let (mut a, b) = (vector([0.0, 0.0, 1.0])?, vector([0.0, 2.0, 5.0])?);
    assert_eq!(floats(Pow::new().gradient_by_a(&a, Some(b.view()), 1))?, [0.0, 0.0, 5.0]);
    assert_eq!(floats(Pow::new().gradient_by_b(&a, b.view(), 1))?, [0.0; 3]);
    // One tensor as both operands still has two gradients.
    assert_eq!(floats(Pow::new().gradient_by_b(&a, a.view(), 1))?, [0.0; 3]);

    a = vector([-3.0, 0.0, 2.0])?;
    let (square, cube) = (Pow::new().exponent(2.0), Pow::new().exponent(3.0));
    assert_eq!(floats(square.gradient_by_a(&a, None, 1))?, [-6.0, 0.0, 4.0]);
    cube.apply_over_a(&mut a, None)?;
    for (found, expected) in floats(cube.gradient_from_c(&a, 2))?.iter().zip([54.0, 0.0, 24.0]) {
        assert!((found - expected).abs() <= 3e-7 * expected, "{found} for {expected}");
    }
    for (pow, word) in [(square, "sign"), (Pow::new(), "exponent"), (cube.exponent(1e-13), "1e-12")]
    {
        assert_refused(pow.gradient_from_c(&a, 1).eval(), ErrorKind::Argument, &[word]);
    }
    let row = tensor(&[2], exponent, device)?;
    assert_refused(Pow::new().gradient_by_b(&a, row.view(), 1).eval(), ErrorKind::Shape, &["Pow"]);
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
        (broadcasting().axis(-5), &[2], Shape, "not -5"),
        (broadcasting().axis(-2), &[4, 5, 1], Shape, "not -2"),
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
