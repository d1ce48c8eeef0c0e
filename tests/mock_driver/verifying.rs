//! The verifying mode, on a GPU that is always wrong: the mock's launches leave zeros.

use stridewise::{Device, ErrorKind, Tensor};

use crate::driver::{Driver, FIRST};
use crate::stream_of;
use crate::support::{Outcome, assert_refused, is_in_own_process};

const COPY: &str = "cuMemcpyAsync";

fn zeros_but_one() -> stridewise::Result<Tensor> {
    Tensor::from_slice(&[0, 0, 0, 0, 0, 21], [2, 3], &Device::cuda(FIRST)?)
}

#[test]
fn a_wrong_result_is_an_error_that_says_what_and_where() -> Outcome {
    if !is_in_own_process(&[("STRIDEWISE_VERIFY", "1")]) {
        return Ok(());
    }
    let (_driver, mut x) = (Driver::take(), zeros_but_one()?);
    for (result, words) in [
        ((&x * 2).eval().map(drop), ["multiply", "element [1, 2] is 0 ", "gives 42 "]),
        (
            (-x.permute([1, 0])?).eval().map(drop),
            ["negative", "element [2, 1] is 0 ", "gives -21 "],
        ),
        (x.max(0).eval().map(drop), ["Maximum", "element [2] is 0 ", "gives 21 "]),
        (x.update(|x| x * 3), ["multiply", "element [1, 2] is 21 ", "gives 63 "]),
    ] {
        assert_refused(
            result,
            ErrorKind::Driver,
            &[&words[..], &["Mock GPU", "driver", "CUDA 12.4"]].concat(),
        );
    }
    assert_eq!((&x * 0).eval()?.to_vec::<i32>()?, [0; 6]);
    Ok(())
}

#[test]
fn a_captured_call_is_not_verified() -> Outcome {
    if !is_in_own_process(&[("STRIDEWISE_VERIFY", "1")]) {
        return Ok(());
    }
    let driver = Driver::take();
    let mut x = zeros_but_one()?.to_device(&Device::cuda(FIRST)?.new_stream()?)?;
    driver.calls(&[]);
    driver.capture(stream_of(x.device()), || x.update(|x| x * 3))?;
    assert!(driver.calls(&[COPY]).is_empty());
    Ok(())
}

fn assert_nothing_is_copied() -> Outcome {
    let (driver, x) = (Driver::take(), zeros_but_one()?);
    driver.calls(&[]);
    (&x * 2).sum(1).eval()?;
    assert_eq!(driver.calls(&[COPY, "cuStreamSynchronize", "cuLaunchKernel"]), ["cuLaunchKernel"]);
    Ok(())
}

#[test]
fn it_is_off_by_default() -> Outcome {
    assert_nothing_is_copied()
}

#[test]
fn zero_turns_it_off() -> Outcome {
    if is_in_own_process(&[("STRIDEWISE_VERIFY", "0")]) {
        assert_nothing_is_copied()
    } else {
        Ok(())
    }
}
