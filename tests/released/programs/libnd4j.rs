//! `compat::libnd4j`.

use stridewise::compat::libnd4j::Family::{self, Bool, Broadcast, Int};
use stridewise::compat::libnd4j::{BroadcastOp, Form, zeta};
use stridewise::{DType, ErrorKind, Result};

use crate::{assert_near, refusal, tensor, values};

/// Each operation, with its f64 result for the u8 operands 7 and 3.
const OPERATIONS: [(Family, u32, &str, f64); 50] = [
    (Broadcast, 0, "Add", 10.0),
    (Broadcast, 1, "Subtract", 4.0),
    (Broadcast, 2, "Multiply", 21.0),
    (Broadcast, 3, "Divide", 2.0),
    (Broadcast, 4, "ReverseDivide", 0.0),
    (Broadcast, 5, "ReverseSubtract", -4.0),
    (Broadcast, 6, "CopyPws", 3.0),
    (Broadcast, 7, "Pow", 343.0),
    (Broadcast, 13, "MinPairwise", 3.0),
    (Broadcast, 14, "MaxPairwise", 7.0),
    (Broadcast, 15, "AMinPairwise", 3.0),
    (Broadcast, 16, "AMaxPairwise", 7.0),
    (Broadcast, 17, "SquaredSubtract", 16.0),
    (Broadcast, 18, "FloorMod", 1.0),
    (Broadcast, 19, "FloorDiv", 2.0),
    (Broadcast, 20, "ReverseMod", 3.0),
    (Broadcast, 21, "SafeDivide", 2.0),
    (Broadcast, 22, "Mod", 1.0),
    (Broadcast, 23, "TruncateDiv", 2.0),
    (Broadcast, 26, "Atan2", 0.4048917862851),
    (Broadcast, 27, "LogicalOr", 7.0),
    (Broadcast, 28, "LogicalXor", 4.0),
    (Broadcast, 29, "LogicalNot", 0.0),
    (Broadcast, 30, "LogicalAnd", 3.0),
    (Broadcast, 31, "DivideNoNan", 2.0),
    (Broadcast, 32, "IGamma", 0.03350853530884),
    (Broadcast, 33, "IGammac", 0.9664914646912),
    (Broadcast, 34, "PowDerivative", 147.0),
    (Broadcast, 35, "Xdivy", 2.0),
    (Broadcast, 36, "Xlogy", 7.690286020677),
    (Broadcast, 37, "Xlog1py", 9.704060527839),
    (Bool, 0, "EqualTo", 0.0),
    (Bool, 1, "GreaterThan", 1.0),
    (Bool, 2, "LessThan", 0.0),
    (Bool, 3, "Epsilon", 0.0),
    (Bool, 4, "GreaterThanOrEqual", 1.0),
    (Bool, 5, "MatchCondition", 1.0),
    (Bool, 6, "NotEqualTo", 1.0),
    (Bool, 7, "And", 1.0),
    (Bool, 8, "Or", 1.0),
    (Bool, 9, "Xor", 0.0),
    (Bool, 10, "Not", 1.0),
    (Bool, 11, "LessThanOrEqual", 0.0),
    (Int, 0, "ShiftLeft", 56.0),
    (Int, 1, "ShiftRight", 0.0),
    (Int, 2, "CyclicShiftLeft", 56.0),
    (Int, 3, "CyclicShiftRight", 224.0),
    (Int, 4, "IntAnd", 3.0),
    (Int, 5, "IntOr", 7.0),
    (Int, 6, "IntXor", 4.0),
];

#[test]
fn operations() -> Result<()> {
    let (x, y) = (tensor(&[7u8], [1]), tensor(&[3u8], [1]));
    for (family, number, name, expected) in OPERATIONS {
        let op = BroadcastOp::from_number(family, number)?;
        assert_eq!((op.family(), op.number(), op.name()), (family, number, name));
        assert_eq!(name.parse::<BroadcastOp>()?.to_string(), name);
        assert!(BroadcastOp::all().any(|op| op.name() == name));
        // Mode 3 of `MatchCondition` is x > y.
        let z = op.with_parameters([0.0, 0.0, 3.0]).expr(&x, &y, DType::F64).eval()?;
        assert_near(z.to_vec()?[0], expected, name);
    }
    Ok(())
}

#[test]
fn forms() -> Result<()> {
    let subtract: BroadcastOp = "Subtract".parse()?;
    let (large, small) = (tensor(&[10, 20, 30, 40], [2, 2]), tensor(&[1f32, 2.0], [2]));
    let mut z = tensor(&[0i16; 4], [2, 2]);
    subtract.apply(&large, &small, &mut z, &Form::full_shape())?;
    assert_eq!(values(&z), [9.0, 18.0, 29.0, 38.0]);
    subtract.apply(&small, &large, &mut z, &Form::inverse([0]))?;
    assert_eq!(values(&z), [-9.0, -19.0, -28.0, -38.0]);
    subtract.apply_in_place(&mut z, &small, &Form::along([1]).sub_tensors(1..2))?;
    assert_eq!(values(&z), [-9.0, -19.0, -29.0, -40.0]);
    Ok(())
}

#[test]
fn strict_zeta() -> Result<()> {
    let (two, one) = (tensor(&[2f64], [1]), tensor(&[1f64], [1]));
    assert_near(values(zeta(&two, &one)?)[0], std::f64::consts::PI.powi(2) / 6.0, "zeta");
    assert_eq!(refusal(zeta(&one, &two)), Some(ErrorKind::Argument));
    Ok(())
}
