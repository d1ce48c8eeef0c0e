//! The strict zeta function.

use std::f64::consts::PI;

use approx::assert_relative_eq;
use stridewise::compat::libnd4j::zeta;
use stridewise::{Device, Element, ErrorKind, Result, Tensor, f16};

use crate::support::{Outcome, assert_refused};

on_every_device!(values_in_the_domain, one_bad_element_refuses_the_call);

fn one<T: Element>(device: &Device, x: T, q: T) -> Result<T> {
    let (x, q) = (Tensor::from_slice(&[x], [1], device)?, Tensor::from_slice(&[q], [1], device)?);
    Ok(zeta(&x, &q)?.eval()?.to_vec()?[0])
}

fn values_in_the_domain(device: &Device) -> Outcome {
    for (x, q, expected) in [
        (2.0, 1.0, PI * PI / 6.0),
        (2.0, 100.0, 0.010_050_166_663_333_57),
        (1.1, 1.0, 10.584_448_464_950_8),
        (10.0, 9.0, 4.560_658_116_233_19e-10),
        (1.5, 0.5, 4.776_537_947_554_833),
        (1.01, 0.01, 205.274_398_731_092_5),
        (2.0, 1e200, 1e-200),
        // Rounding to f32 would put these two outside the domain.
        (1.0 + 1e-9, 1.0, 1.0 / ((1.0 + 1e-9) - 1.0) + 0.577_215_664_9),
        (2.0, 1e-50, 1e100),
    ] {
        assert_relative_eq!(one(device, x, q)?, expected, epsilon = 0.0, max_relative = 1e-14);
    }
    assert_relative_eq!(one(device, 2f32, 1e25)?, 1e-25, epsilon = 0.0, max_relative = 1e-6);
    assert_eq!([one(device, 50f32, 10.0)?, one(device, 2f32, f32::INFINITY)?], [0.0, 0.0]);
    assert_eq!(one(device, f16::from_f32(2.0), f16::ONE)?, f16::from_f64(PI * PI / 6.0));
    let empty = Tensor::from_slice::<f32>(&[], [0], device)?;
    assert_eq!(zeta(&empty, &empty)?.eval()?.shape(), [0]);
    Ok(())
}

fn one_bad_element_refuses_the_call(device: &Device) -> Outcome {
    let with = |value: f32| Tensor::from_slice(&[2.0, 2.0, 2.0, value, 2.0, 2.0], [2, 3], device);
    for (x, q) in
        [(1.0, 2.0), (0.5, 2.0), (f32::NAN, 2.0), (2.0, 0.0), (2.0, -0.5), (2.0, f32::NAN)]
    {
        let words = ["zeta", "[1, 0]", &format!("x = {x:?}, q = {q:?}")];
        assert_refused(zeta(&with(x)?, &with(q)?), ErrorKind::Argument, &words);
    }
    let (valid, integers) = (with(2.0)?, Tensor::from_slice(&[2; 6], [2, 3], device)?);
    assert_refused(zeta(&valid, valid.index(0, 0)?), ErrorKind::Shape, &["[2, 3]", "[3]"]);
    assert_refused(zeta(&valid, &integers), ErrorKind::DType, &["zeta", "i32"]);
    Ok(())
}
