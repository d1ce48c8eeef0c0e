//! The 8-bit floats are stored and moved, and refuse arithmetic. `casts` has their roundings.

use stridewise::DType::{self, F8E4M3, F8E5M2, F32, U8};
use stridewise::{Device, ErrorKind, Expr, Fill, Generator, Op, Result, Tensor, f8e4m3, f8e5m2};

use super::value::{assert_same, values};
use crate::support::{Outcome, assert_refused};

const FP8: [DType; 2] = [F8E4M3, F8E5M2];

on_every_device!(
    casts_saturate_and_round_to_even_at_the_ends,
    every_value_widens_exactly,
    moving_keeps_every_bit
);

fn casts_saturate_and_round_to_even_at_the_ends(device: &Device) -> Outcome {
    let (least, inf) = (2f32.powi(-9), f32::INFINITY);
    let x = [464.0, 1000.0, -1000.0, 0.5 * least, 0.75 * least, 61_440.0, -f32::MAX, -inf];
    let x = Tensor::from_slice(&x, [8], device)?;
    let through = |dtype| x.cast(dtype).cast(F32).eval()?.to_vec::<f32>();
    assert_eq!(through(F8E4M3)?, [448.0, 448.0, -448.0, 0.0, least, 448.0, -448.0, -448.0]);
    assert_eq!(
        through(F8E5M2)?,
        [448.0, 1024.0, -1024.0, 0.5 * least, 0.75 * least, 57_344.0, -57_344.0, -inf]
    );
    Ok(())
}

fn every_value_widens_exactly(device: &Device) -> Outcome {
    let bytes = Tensor::from_slice(&Vec::from_iter(0..=u8::MAX), [256], device)?;
    for dtype in FP8 {
        let x = bytes.bitcast(dtype).eval()?;
        let found = values(&x.cast(F32).eval()?)?;
        assert_same(&found, &values(&x)?, |byte| format!("{dtype} {byte:#x}"));
    }
    Ok(())
}

fn moving_keeps_every_bit(device: &Device) -> Outcome {
    let bytes = Tensor::from_slice(&Vec::from_iter(0..=u8::MAX), [16, 16], device)?;
    let is_odd = &bytes & 1;
    let expected = is_odd.select(bytes.permute([1, 0])?, 0).eval()?.to_vec::<u8>()?;
    for dtype in FP8 {
        let x = bytes.bitcast(dtype).eval()?;
        let moved = is_odd.select(x.permute([1, 0])?, 0.0).eval()?;
        assert_eq!(moved.dtype(), dtype);
        assert_eq!(moved.bitcast(U8).eval()?.to_vec::<u8>()?, expected);
    }
    Ok(())
}

#[test]
fn elements_compare_and_print_as_their_values() -> Outcome {
    let x = Tensor::from_vec([0.3, -1e9, f32::NAN].map(f8e4m3::from_f32).to_vec(), [3])?;
    assert_eq!(format!("{x:?} {x}"), "Tensor(f8e4m3 [3] on cpu) [0.3125, -448.0, NaN]");
    assert_eq!(format!("{:.1}", x.cast(F8E5M2).eval()?), "[0.3, -448.0, NaN]");
    let [zero, minus_zero, minus_one, nan] = [0, 0x80, 0xbc, 0x7e].map(f8e5m2::from_bits);
    assert!(zero == minus_zero && minus_one < zero && nan.partial_cmp(&nan).is_none());
    assert_eq!((minus_one.to_f32(), minus_zero.to_bits()), (-1.0, 0x80));
    Ok(())
}

#[test]
fn they_have_names_but_are_not_among_the_dtypes_of_arithmetic() {
    assert_eq!(["f8e4m3", "f8e5m2"].map(DType::from_name), FP8.map(Some));
    assert!(FP8.iter().all(|dtype| dtype.is_float() && !DType::ARITHMETIC.contains(dtype)));
}

#[test]
fn whatever_would_compute_says_to_cast() -> Outcome {
    let wide = Tensor::zeros([2, 2], F32, &Device::cpu())?;
    let key = Generator::new(1).next_key();
    for dtype in FP8 {
        let x = wide.cast(dtype);
        let check = |name: &str, result: Result<DType>| {
            assert_refused(result, ErrorKind::DType, &[name, dtype.name(), "cast"]);
        };
        for &op in Op::ALL {
            for place in 0..op.arity() {
                let operand = |at| if at == place { x.clone() } else { Expr::from(&wide) };
                check(op.name(), op.apply((0..op.arity()).map(operand)).dtype());
            }
        }
        check("multiply", (&x * 2).dtype());
        let other = if dtype == F8E4M3 { F8E5M2 } else { F8E4M3 };
        check("select", wide.select(&x, wide.cast(other)).dtype());
        check("sum", x.sum(0).dtype());
        check("argmax", x.argmax(..).dtype());
        check("layer_norm", x.layer_norm(1, 1, 0, 1e-5).dtype());
        check("rms_norm", x.rms_norm(1, 1, 1e-5).dtype());
        for (name, fill) in [
            ("range", Fill::range(0, 1)),
            ("uniform", Fill::uniform(0.0, 1.0, key)),
            ("gaussian", Fill::gaussian(0.0, 1.0, key)),
            ("xavier", Fill::xavier(key)),
        ] {
            check(name, fill.expr([2, 2], dtype).dtype());
        }
    }
    Ok(())
}

/// A new GPU converts an f32 in hardware, and an f64 in software.
#[test]
#[ignore = "needs a GPU"]
fn every_f32_rounds_as_its_f64_does_on_the_gpu() -> Outcome {
    const CHUNK: usize = 1 << 24;
    let device = Device::cuda(0)?;
    for start in (0..=u32::MAX).step_by(CHUNK) {
        let x = stridewise::Fill::range(start, 1).expr([CHUNK], DType::U32).bitcast(F32);
        let wide = x.cast(DType::F64).eval_on(&device)?;
        for dtype in FP8 {
            let [found, expected] = [x.cast(dtype), wide.cast(dtype)].map(|x| x.bitcast(DType::U8));
            assert!(
                found.equal(expected).all(..).eval()?.item::<bool>()?,
                "{dtype} from {start:#x} on"
            );
        }
    }
    Ok(())
}
