//! The values of libnd4j's broadcast operations, in every dtype.

use stridewise::DType::{self, BF16, Bool, F16, F32, F64, I8, I32, I64, U8, U64};
use stridewise::compat::libnd4j::{BroadcastOp, Family, Form};
use stridewise::{Device, Element, ErrorKind, Result, Tensor, bf16};

use super::libnd4j_reference::Value::{self, Float, Int};
use super::libnd4j_reference::{Expected, Reference, limits};
use crate::support::{Outcome, assert_refused};

on_every_device!(
    arithmetic_on_f32,
    arithmetic_on_i32,
    predicates_on_f32,
    bit_operations_on_i32,
    three_different_dtypes,
    upstream_defects_are_absent,
);

/// The operations of `family`, each with every kind of parameters that it takes.
fn variants(family: Family) -> Vec<(BroadcastOp, Vec<f64>)> {
    let parameters = |op: BroadcastOp| match op.name() {
        "MatchCondition" => (0..16).map(|mode| vec![99.0, 1.0, mode.into()]).collect(),
        "Epsilon" => vec![vec![], vec![1e-9], vec![2.0]],
        "And" | "Or" | "Xor" => vec![vec![], vec![3.0], vec![0.1]],
        _ => vec![vec![]],
    };
    let ops = BroadcastOp::all().filter(|op| op.family() == family);
    ops.flat_map(|op| parameters(op).into_iter().map(move |list| (op, list))).collect()
}

fn edge_values(dtype: DType) -> Vec<Value> {
    let values = if dtype.is_float() {
        let extremes = [1e-7, 1e-40, 1e10, -3e38, f64::INFINITY, f64::NEG_INFINITY, f64::NAN];
        let plain = [0.0, -0.0, 0.1, 0.5, 1.0, -1.0, 2.0, 3.0, -7.0, 2.9];
        let integer_limits = [-2f64.powi(63), 2f64.powi(63), 2f64.powi(64)];
        plain.into_iter().chain(extremes).chain(integer_limits).map(Float).collect()
    } else if dtype == Bool {
        vec![Int(0), Int(1)]
    } else {
        let (least, most) = limits(dtype);
        [0, 1, -1, 2, 3, -7, 17, 32, 256, (1 << 24) + 1, 1 << 32, least, most - 1, most]
            .map(Int)
            .into()
    };
    values.into_iter().map(|value| value.cast(dtype)).collect()
}

fn tensor_of(values: &[Value], dtype: DType) -> Result<Tensor> {
    let wide = match dtype.is_float() {
        true => Tensor::from_vec(values.iter().map(|v| v.float()).collect(), [values.len()])?,
        false => {
            Tensor::from_vec(values.iter().map(|v| v.int(I64) as i64).collect(), [values.len()])?
        }
    };
    wide.cast(dtype).eval()
}

fn values_of(tensor: &Tensor) -> Result<Vec<Value>> {
    let (dtype, host) = (tensor.dtype(), tensor.to_device(&Device::cpu())?);
    if dtype.is_float() {
        return Ok(host.cast(F64).eval()?.to_vec()?.into_iter().map(Float).collect());
    }
    let words = host.cast(I64).eval()?.to_vec::<i64>()?;
    Ok(words.into_iter().map(|word| Int(word.into()).cast(dtype)).collect())
}

/// The relative and the absolute error of one rounding.
fn spacing(dtype: DType) -> (f64, f64) {
    match dtype {
        F32 => (1.2e-7, 1.5e-45),
        _ => (2.3e-16, 5e-324),
    }
}

fn agrees(actual: Value, expected: &Expected, z: DType) -> bool {
    let is_same = |expected: Value| match (actual, expected.cast(z)) {
        (Int(a), Int(b)) => a == b,
        (a, b) if b.float().is_nan() => a.float().is_nan(),
        (a, b) => a.float().to_bits() == b.float().to_bits(),
    };
    match *expected {
        Expected::Unknown => true,
        Expected::Exactly(value) => is_same(value),
        Expected::About(value, dtype) => {
            let (relative, absolute) = spacing(dtype);
            let slack =
                if value.is_finite() { 16.0 * (relative * value.abs() + absolute) } else { 0.0 };
            let [low, high] =
                [value - slack, value + slack].map(|v| Float(v).cast(dtype).cast(z).float());
            is_same(Float(value).cast(dtype)) || (low..=high).contains(&actual.float())
        }
    }
}

/// Checks operations on all pairs of edge values.
fn check(device: &Device, variants: &[(BroadcastOp, Vec<f64>)], dtypes: [DType; 3]) -> Outcome {
    let (xs, ys) = (edge_values(dtypes[0]), edge_values(dtypes[1]));
    let x = tensor_of(&xs, dtypes[0])?.to_device(device)?;
    let y = tensor_of(&ys, dtypes[1])?.to_device(device)?;
    let mut z = Tensor::zeros([xs.len(), ys.len()], dtypes[2], device)?;
    for (op, parameters) in variants {
        let reference = Reference { name: op.name(), parameters, dtypes };
        let op = op.with_parameters(parameters);
        let outcome = op.apply(x.along(2, [0])?, &y, &mut z, &Form::full_shape());
        if reference.is_refused() {
            assert_refused(outcome, ErrorKind::DType, &[op.name()]);
            continue;
        }
        outcome.map_err(|error| format!("{op:?} on {dtypes:?}: {error}"))?;
        for (place, actual) in values_of(&z)?.into_iter().enumerate() {
            let (x, y) = (xs[place / ys.len()], ys[place % ys.len()]);
            let is_right = agrees(actual, &reference.result(x, y), dtypes[2]);
            assert!(is_right, "{op:?} on {dtypes:?} gave {actual:?} for {x:?}, {y:?}");
        }
    }
    Ok(())
}

fn arithmetic_on_f32(device: &Device) -> Outcome {
    check(device, &variants(Family::Broadcast), [F32; 3])
}

fn arithmetic_on_i32(device: &Device) -> Outcome {
    let mut variants = variants(Family::Broadcast);
    // These run in f64, which is slow to compile and has its own tests.
    variants.retain(|(op, _)| !matches!(op.number(), 26 | 32 | 33 | 36 | 37));
    check(device, &variants, [I32; 3])
}

fn predicates_on_f32(device: &Device) -> Outcome {
    check(device, &variants(Family::Bool), [F32, F32, Bool])
}

fn bit_operations_on_i32(device: &Device) -> Outcome {
    check(device, &variants(Family::Int), [I32; 3])
}

fn three_different_dtypes(device: &Device) -> Outcome {
    for (name, dtypes) in [
        ("Add", [F32, F64, F16]),
        ("Multiply", [U8, I8, I32]),
        ("Divide", [I64, BF16, U8]),
        ("AMaxPairwise", [U64, I8, F64]),
        ("Epsilon", [I64, U64, F32]),
        ("ShiftRight", [I8, U64, I32]),
    ] {
        check(device, &[(name.parse()?, vec![])], dtypes)?;
    }
    Ok(())
}

#[test]
fn every_operation_on_every_pair_of_dtypes() -> Outcome {
    let all = [Family::Broadcast, Family::Bool, Family::Int].map(variants).concat();
    for (i, &x) in DType::ARITHMETIC.iter().enumerate() {
        for (j, &y) in DType::ARITHMETIC.iter().enumerate() {
            // Each dtype of Z meets each of X, and each of Y.
            for z in [x, DType::ARITHMETIC[(i + j + 5) % DType::ARITHMETIC.len()]] {
                check(&Device::cpu(), &all, [x, y, z])?;
            }
        }
    }
    Ok(())
}

fn one<Z: Element>(device: &Device, name: &str, x: impl Element, y: impl Element) -> Result<Z> {
    let (x, y) = (Tensor::from_slice(&[x], [], device)?, Tensor::from_slice(&[y], [], device)?);
    Ok(name.parse::<BroadcastOp>()?.expr(&x, &y, Z::DTYPE).eval()?.to_vec()?[0])
}

fn upstream_defects_are_absent(device: &Device) -> Outcome {
    let float = |name, x: f32, y: f32| one::<f32>(device, name, x, y);
    let long = |name, x: i64, y: i64| one::<i64>(device, name, x, y);
    assert_eq!(long("Pow", 3, 17)?, 129_140_163);
    assert_eq!(long("Pow", 123_456_789, 2)?, 15_241_578_750_190_521);
    assert_eq!(long("FloorMod", 16_777_217, 2)?, 1);
    assert_eq!(long("FloorDiv", (1 << 60) + 1, 1)?, (1 << 60) + 1);
    assert_eq!([long("FloorDiv", 1, -2)?, long("FloorDiv", -3, 2)?], [-1, -2]);
    assert_eq!(long("LogicalOr", 1 << 32, 0)?, 1 << 32);
    assert_eq!(long("ReverseMod", 1 << 33, (1 << 33) + 5)?, 5);
    assert_eq!([long("ShiftRight", 1, 64)?, long("ShiftLeft", 1, -1)?], [0, 0]);
    assert_eq!(one::<i32>(device, "CyclicShiftLeft", i32::MIN, 1)?, 1);
    assert_eq!(one::<i32>(device, "CyclicShiftLeft", -5, 0)?, -5);

    assert_eq!([float("TruncateDiv", 5.0, 2.9)?, float("TruncateDiv", 1.0, 0.5)?], [1.0, 2.0]);
    assert_eq!([float("Mod", 1e10, 3.0)?, float("Mod", 1.0, f32::INFINITY)?], [1.0, 1.0]);
    assert_eq!(float("FloorMod", -1.0, f32::INFINITY)?, f32::INFINITY);
    assert!(float("FloorMod", -1.0, 1.0)?.is_sign_positive());
    assert!(float("FloorMod", 2.0, -1.0)?.is_sign_negative());
    assert_eq!(one::<f64>(device, "FloorDiv", 1.0, 0.2)?, 4.0);
    assert_eq!(one::<f64>(device, "FloorMod", 1.0, 0.2)?, 0.199_999_999_999_999_96);
    assert_eq!(float("Pow", -0.0, 0.5)?.to_bits(), 0);
    assert_eq!(float("Pow", -0.0, -0.5)?, f32::INFINITY);
    assert_eq!(
        [float("PowDerivative", 0.0, 0.0)?, float("PowDerivative", -3.0, 2.0)?],
        [0.0, -6.0]
    );
    for (a, x, lower) in [(2.0, 30.0, 1.0), (2.0, 10.0, 0.999_500_6), (8e5, 8e5, 0.500_148_7)] {
        assert!((float("IGamma", a, x)? - lower).abs() < 1e-6);
        assert!((float("IGammac", a, x)? - (1.0 - lower)).abs() < 1e-6);
    }

    assert_eq!(one::<f64>(device, "Add", 1e-10, bf16::ONE)?, 1.0 + 1e-10);
    assert_eq!(one::<i64>(device, "Add", -1000i64, 1u8)?, -999);
    assert_eq!(one::<f32>(device, "Add", 1f32, 2f64)?, 3.0);
    Ok(())
}

#[test]
fn upstreams_own_conventions_are_kept() -> Outcome {
    let cpu = &Device::cpu();
    for (name, x, y, z) in [
        ("MaxPairwise", f64::NAN, 1.0, 1.0),
        ("AMaxPairwise", -3.0, 2.0, -3.0),
        ("Mod", -7.0, 3.0, 2.0),
        ("Atan2", 1.0, 0.0, 0.0),
        ("LogicalAnd", 1.0, 2.0, 0.0),
        ("LogicalOr", 0.5, 0.0, 0.0),
        ("SafeDivide", f64::NAN, 0.0, 0.0),
        ("Xlogy", 0.0, f64::NAN, 0.0),
        ("Epsilon", f64::INFINITY, f64::INFINITY, 0.0),
        ("And", 0.5, f64::NAN, 1.0),
    ] {
        assert_eq!(one::<f64>(cpu, name, x, y)?, z, "{name}");
    }
    assert_eq!([one::<i32>(cpu, "Mod", -7, 3)?, one(cpu, "Divide", -7, 2)?], [-1, -3]);
    Ok(())
}

#[test]
fn operations_are_found_by_number_and_name_as_the_manual_lists_them() -> Outcome {
    let manual = include_str!("../../../docs/porting.md");
    for op in BroadcastOp::all() {
        assert_eq!(BroadcastOp::from_number(op.family(), op.number())?.name(), op.name());
        assert_eq!(op.to_string().parse::<BroadcastOp>()?.family(), op.family());
        let row = format!("| {:?} | {} | `{op}` |", op.family(), op.number());
        assert!(manual.contains(&row), "{row}");
    }
    let numbers = |family| -> Vec<u32> {
        (0..99).filter(|&number| BroadcastOp::from_number(family, number).is_ok()).collect()
    };
    assert_eq!(numbers(Family::Broadcast), Vec::from_iter((0..8).chain(13..24).chain(26..38)));
    assert_eq!(numbers(Family::Bool), Vec::from_iter(0..12));
    assert_eq!(numbers(Family::Int), Vec::from_iter(0..7));
    assert_refused(BroadcastOp::from_number(Family::Int, 7), ErrorKind::Argument, &["Int", "7"]);
    assert_refused("Remainder".parse::<BroadcastOp>(), ErrorKind::Argument, &["Remainder"]);
    Ok(())
}

#[test]
fn match_condition_needs_its_parameters() -> Outcome {
    let op: BroadcastOp = "MatchCondition".parse()?;
    let bad_modes = [16.0, -1.0, 2.5, f64::NAN].map(|mode| vec![0.0, 0.0, mode]);
    for parameters in bad_modes.into_iter().chain([vec![], vec![0.0, 0.0]]) {
        let result = op.with_parameters(parameters).expr(1.0, 1.0, Bool).dtype();
        assert_refused(result, ErrorKind::Argument, &["MatchCondition", "mode"]);
    }
    Ok(())
}
