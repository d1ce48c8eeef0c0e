//! Fused expressions that NVIDIA's compiler has got wrong. Only a GPU can show that.

use fastrand::Rng;
use stridewise::{DType, Device, Expr, Fill, Generator, Program, Result, Tensor, ViewMut, ops};

use super::inputs::Table;
use super::value::{Value, assert_same, tensor, values};
use crate::support::Outcome;

on_every_device!(
    a_negation_survives_two_maxima_or_minima,
    the_least_integer_wraps_before_the_next_step,
    lanes_keep_their_own_values,
    division_by_a_zero_that_folds_gives_zero,
);

/// Elements that a block takes in vectors, at most.
const LARGEST_BLOCK: usize = 8192;
/// Too few for any block of vectors, so they go one by one.
const TAIL: usize = 511;

/// Every triple of an integer dtype's edge values.
struct Triples {
    dtype: DType,
    table: Table,
    columns: Vec<Tensor>,
}

impl Triples {
    fn of_each_integer(device: &Device) -> impl Iterator<Item = Result<Self>> {
        DType::ARITHMETIC.iter().filter(|dtype| dtype.is_integer()).map(|&dtype| {
            let mut table = Table::new(dtype, 3, 0);
            let len = table.rows().next_multiple_of(LARGEST_BLOCK);
            for column in &mut table.0 {
                *column = column.iter().cycle().take(len).chain(&column[..TAIL]).copied().collect();
            }
            let columns = table.0.iter().map(|column| tensor(column, dtype, device));
            Ok(Self { dtype, columns: columns.collect::<Result<_>>()?, table })
        })
    }

    fn operands(&self) -> [Expr<'_>; 3] {
        [0, 1, 2].map(|place| (&self.columns[place]).into())
    }

    fn wrap(&self, x: i128) -> i128 {
        Value::Int(x).cast(self.dtype).int()
    }

    /// `expr` gets a kernel to itself, since a step with a second user is not merged.
    #[track_caller]
    fn check(&self, name: &str, expr: Expr<'_>, right: impl Fn([i128; 3]) -> i128) -> Outcome {
        let result = expr.eval()?;
        let row = |i: usize| [0, 1, 2].map(|place| self.table.0[place][i].int());
        let expected = (0..result.len()).map(|i| Value::Int(right(row(i))).cast(result.dtype()));
        assert_same(&values(&result)?, &Vec::from_iter(expected), |i| {
            format!("{name} of {} {:?}, at {i},", self.dtype, row(i))
        });
        Ok(())
    }
}

fn a_negation_survives_two_maxima_or_minima(device: &Device) -> Outcome {
    for triples in Triples::of_each_integer(device) {
        let t = triples?;
        let [x, y, z] = t.operands();
        let (greatest, least) = ((-&x).maximum(&y).maximum(&z), (-&x).minimum(&y).minimum(&z));
        t.check("max(-x, y, z)", greatest, |[x, y, z]| t.wrap(-x).max(y).max(z))?;
        t.check("min(-x, y, z)", least, |[x, y, z]| t.wrap(-x).min(y).min(z))?;
        let (greatest, least) = (x.maximum(-&y).maximum(-&z), x.minimum(-&y).minimum(-&z));
        t.check("max(x, -y, -z)", greatest, |[x, y, z]| x.max(t.wrap(-y)).max(t.wrap(-z)))?;
        t.check("min(x, -y, -z)", least, |[x, y, z]| x.min(t.wrap(-y)).min(t.wrap(-z)))?;
    }
    Ok(())
}

fn the_least_integer_wraps_before_the_next_step(device: &Device) -> Outcome {
    for triples in Triples::of_each_integer(device) {
        let t = triples?;
        let [x, y, _] = t.operands();
        let abs: fn(i128) -> i128 = i128::abs;
        for (first, a, right) in [("abs(x)", x.abs(), abs), ("-x", -&x, |x| -x)] {
            let check = |second, expr, then: fn(i128, i128) -> i128| {
                let name = format!("{first}, then {second},");
                t.check(&name, expr, |[x, y, _]| then(t.wrap(right(x)), y))
            };
            check("sign", a.sign(), |a, _| a.signum())?;
            check("a cast to i64", a.cast(DType::I64), |a, _| a)?;
            check("a cast to f32", a.cast(DType::F32), |a, _| a)?;
            check("< y", a.less(&y), |a, y| (a < y).into())?;
            check("fmod y", a.fmod(&y), |a, y| a.checked_rem(y).unwrap_or(0))?;
            check("floor_divide 3", a.floor_divide(3), |a, _| a.div_euclid(3))?;
            check(">> 1", &a >> 1, |a, _| a >> 1)?;
        }
    }
    Ok(())
}

fn division_by_a_zero_that_folds_gives_zero(device: &Device) -> Outcome {
    for triples in Triples::of_each_integer(device) {
        let t = triples?;
        let [x, y, _] = t.operands();
        let never = y.less(&y);
        let (clipped, cancelled) = (y.clip(&never, &never), y.bitwise_xor(&y));
        for (name, zero) in [("clip(y, y < y, y < y)", clipped), ("y ^ y", cancelled)] {
            t.check(&format!("x % {name}"), x.remainder(&zero), |_| 0)?;
            t.check(&format!("fmod(x, {name})"), x.fmod(&zero), |_| 0)?;
            t.check(&format!("floor_divide(x, {name})"), x.floor_divide(&zero), |_| 0)?;
        }
    }
    Ok(())
}

/// The fifth output, a bool that becomes an f64 and then an f16, took another lane's value. That
/// depends on how registers are allocated, so every other step and each layout matters.
fn lanes_keep_their_own_values(device: &Device) -> Outcome {
    use DType::{BF16, Bool, F16, F32, F64, I64, U8, U32};
    const SHAPE: [usize; 9] = [3, 2, 2, 1, 1, 1, 2, 3, 33];
    const ROW_MAJOR: [usize; 9] = [0, 1, 2, 3, 4, 5, 6, 7, 8];
    const SHUFFLED: [usize; 9] = [5, 3, 6, 0, 7, 8, 1, 4, 2];
    const OUTPUTS: [(DType, [usize; 9]); 6] = [
        (BF16, SHUFFLED),
        (BF16, ROW_MAJOR),
        (F64, ROW_MAJOR),
        (F64, ROW_MAJOR),
        (F16, SHUFFLED),
        (F64, [8, 1, 2, 6, 5, 0, 3, 7, 4]),
    ];
    let program = Program::new(|slots| {
        let old = OUTPUTS.map(|(dtype, _)| slots.output(dtype));
        let (x, y) = (slots.input(BF16), slots.input(F32));
        let ones = Fill::bernoulli(1.0, Generator::new(1).next_key()).expr(SHAPE, F64);
        let bound = old[2].cast(F32);
        let is_above = x.greater(&bound);
        let chosen = ops::select(255, old[4].isfinite(), old[1].select(&bound, 10.0));
        let greater = old[4].maximum(&chosen);
        [
            old[3].maximum(ones).cast(Bool) + is_above.equal(&old[4]),
            old[5].logical_or(255).logical_or(chosen.cast(F16)).cast(F32) + y,
            old[0].cast(F64).cast(U8),
            greater.cast(I64).cast(U32),
            is_above.cast(F64),
            greater.sign().square().isfinite(),
        ]
    })?;

    let (rng, len) = (&mut Rng::with_seed(1), SHAPE.iter().product());
    let mut draw = |len| Vec::from_iter((0..len).map(|_| Value::Float(rng.i8(-9..9).into())));
    let (x, bounds) = (draw(len), draw(len));
    let inputs = [tensor(&x, BF16, device)?, tensor(&draw(len), F32, device)?];
    let mut memory = Vec::new();
    for (number, (dtype, _)) in OUTPUTS.into_iter().enumerate() {
        let old = if number == 2 { bounds.clone() } else { draw(len << usize::from(number == 3)) };
        memory.push(tensor(&old, dtype, device)?);
    }
    let mut outputs = Vec::<ViewMut<'_>>::new();
    for (memory, (_, order)) in memory.iter_mut().zip(OUTPUTS) {
        let places = ROW_MAJOR.map(|axis| order.iter().position(|&own| own == axis).unwrap());
        outputs.push(if memory.len() == len {
            memory.view_mut().reshape(order.map(|axis| SHAPE[axis]))?.permute(places)?
        } else {
            let doubled = memory.view_mut().reshape([3, 2, 2, 1, 1, 1, 4, 3, 33])?;
            doubled.slice_step(6, .., 2)?.slice_step(7, .., -1)?
        });
    }
    program.run(&[inputs[0].reshape(SHAPE)?, inputs[1].reshape(SHAPE)?], &[], &mut outputs)?;

    let is_above = x.iter().zip(&bounds).map(|(x, bound)| x.float() > bound.float());
    let expected = Vec::from_iter(is_above.map(|truth| Value::from(truth).cast(F16)));
    let actual = values(&outputs[4].to_device(&Device::cpu())?)?;
    assert_same(&actual, &expected, |i| format!("{:?} > {:?}, at {i},", x[i], bounds[i]));
    Ok(())
}
