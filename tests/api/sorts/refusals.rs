//! Mistakes, and the limit on a row's length.

use stridewise::DType::{F8E4M3, F32};
use stridewise::{Device, ErrorKind, Side, Tensor, eval_all};

use crate::support::{Outcome, assert_refused};

#[test]
fn mistakes_are_named() -> Outcome {
    let x = Tensor::zeros([2, 3], F32, &Device::cpu())?;
    assert_refused(x.sort(2).eval(), ErrorKind::Shape, &["sort", "no axis 2"]);
    assert_refused(eval_all(x.top_k(1, 4)), ErrorKind::Shape, &["top_k", "[2, 3]", "fewer than 4"]);
    for q in [-0.1, 1.5, f64::NAN] {
        assert_refused(x.quantile(1, q).eval(), ErrorKind::Argument, &["quantile", "0 to 1"]);
    }
    for values in [x.transpose(0, 1)?, x.index(0, 0)?] {
        let found = x.searchsorted(values, Side::Left).eval();
        assert_refused(found, ErrorKind::Shape, &["searchsorted", "[2, 3]"]);
    }
    assert_refused(x.cast(F8E4M3).median(1).eval(), ErrorKind::DType, &["median", "f8e4m3"]);
    Ok(())
}

#[test]
fn more_rows_than_memory_holds_are_refused() -> Outcome {
    for device in [Device::cpu(), Device::simulator()] {
        let x = Tensor::zeros([1], F32, &device)?;
        let [best, _] = x.broadcast_to([1 << 14, 1 << 31])?.top_k(1, 1);
        assert_refused(best.eval(), ErrorKind::OutOfMemory, &["bytes"]);
    }
    Ok(())
}

#[test]
fn a_row_past_the_limit_is_refused_before_any_memory_is_taken() -> Outcome {
    let x = Tensor::zeros([1], F32, &Device::cpu())?;
    assert!(x.broadcast_to([1 << 31])?.argsort(0).shape().is_ok());
    let long = x.broadcast_to([(1 << 31) + 1])?;
    for expr in [long.sort(0), long.top_k(0, 1)[1].clone(), long.median(..)] {
        assert_refused(expr.eval(), ErrorKind::Limit, &["2^31", "2147483649"]);
    }
    Ok(())
}
