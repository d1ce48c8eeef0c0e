//! A program's slots for integers and keys, against the same values given directly.

use stridewise::ErrorKind::Argument;
use stridewise::{DType, Device, Expr, Fill, Generator, Key, Program, Tensor};

use crate::support::{Outcome, assert_refused};

on_every_device!(
    a_key_gives_the_values_that_it_gives_outside,
    keys_reach_reductions_and_their_own_slots,
    integers_are_exact_and_keep_the_tensors_dtype,
    a_comparison_takes_any_integer,
    isclose_keeps_large_neighbours_apart,
);

const SHAPE: [usize; 2] = [3, 40];

fn a_key_gives_the_values_that_it_gives_outside(device: &Device) -> Outcome {
    let fills: [fn(Key) -> Fill; 4] = [
        |key| Fill::uniform(-1.0, 2.0, key),
        |key| Fill::uniform_int(-5..1000, key),
        |key| Fill::bernoulli(0.3, key),
        |key| Fill::msra(key).shard([8, 40], [2, 0]),
    ];
    let (mut rng, mut x) = (Generator::new(5), Tensor::zeros(SHAPE, DType::F32, device)?);
    for fill in fills {
        let program = Program::new(|slots| [fill(slots.key()).expr(SHAPE, DType::F32)])?;
        program.prepare(&[], &mut [x.view_mut()])?;
        for key in [rng.next_key(), rng.next_key(), Generator::new(u64::MAX).next_key()] {
            program.run_with(&[], &[], &[], &[key], &mut [x.view_mut()])?;
            let outside = Tensor::from_fill(fill(key), SHAPE, DType::F32, &Device::cpu())?;
            assert_eq!(x.to_vec::<f32>()?, outside.as_slice::<f32>()?);
        }
    }
    Ok(())
}

fn keys_reach_reductions_and_their_own_slots(device: &Device) -> Outcome {
    fn formula<'a>(x: Expr<'a>, factor: Expr<'a>, keys: [Key; 3]) -> Expr<'a> {
        let [a, b, c] = keys.map(|key| Fill::uniform_int(0..1000, key).expr(SHAPE, DType::I32));
        (x + a * factor - b + c).sum(1)
    }
    let mut rng = Generator::new(6);
    let [fixed, first, second] = [(); 3].map(|()| rng.next_key());
    let program = Program::new(|slots| {
        [formula(slots.input(DType::I32), slots.integer(), [slots.key(), slots.key(), fixed])]
    })?;
    let x = Tensor::full(SHAPE, 1, DType::I32, device)?;
    let mut sums = Tensor::zeros([3], DType::I64, device)?;
    for [a, b] in [[first, second], [second, first], [fixed, fixed]] {
        program.run_with(&[x.view()], &[], &[3], &[a, b], &mut [sums.view_mut()])?;
        let outside = formula(1.into(), 3.into(), [a, b, fixed]).eval_on(&Device::cpu())?;
        assert_eq!(sums.to_vec::<i64>()?, outside.as_slice::<i64>()?);
    }
    Ok(())
}

fn integers_are_exact_and_keep_the_tensors_dtype(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        let (large, scale, small) = (slots.integer(), slots.scalar(), slots.integer());
        let (wide, narrow) = (slots.output(DType::I64), slots.output(DType::U8));
        [wide + large, narrow + &small, small * scale]
    })?;
    let mut wide = Tensor::from_slice(&[2i64], [1], device)?;
    let mut narrow = Tensor::from_slice(&[250u8], [1], device)?;
    let mut float = Tensor::zeros([1], DType::F32, device)?;
    let outputs = &mut [wide.view_mut(), narrow.view_mut(), float.view_mut()];
    program.prepare(&[], outputs)?;
    program.run_with(&[], &[0.5], &[i64::MAX - 4, 9], &[], outputs)?;
    let too_large = program.run_with(&[], &[0.5], &[1, 256], &[], outputs);
    assert_refused(too_large, Argument, &["256", "u8"]);
    assert_eq!((wide.item()?, narrow.item()?, float.item()?), (i64::MAX - 2, 3u8, 4.5f32));
    Ok(())
}

fn a_comparison_takes_any_integer(device: &Device) -> Outcome {
    let mut found = Tensor::zeros([2], DType::Bool, device)?;
    for (dtype, greatest) in [(DType::U8, 255), (DType::U64, u64::MAX)] {
        let x = Tensor::from_slice(&[0, greatest], [2], device)?.cast(dtype).eval()?;
        let program = Program::new(|slots| [slots.input(dtype).less(slots.integer())])?;
        for bound in [-1, 0, 1, 256, i64::MAX] {
            program.run_with(&[x.view()], &[], &[bound], &[], &mut [found.view_mut()])?;
            let expected = [0, greatest].map(|value| i128::from(value) < i128::from(bound));
            assert_eq!(found.to_vec::<bool>()?, expected, "{dtype} < {bound}");
        }
    }
    Ok(())
}

fn isclose_keeps_large_neighbours_apart(device: &Device) -> Outcome {
    let values = [0, 1, (1 << 53) + 1, (1 << 63) - 2, 1 << 63, u64::MAX];
    let x = Tensor::from_slice(&values, [6], device)?;
    let mut found = Tensor::zeros([2, 6], DType::Bool, device)?;
    let program = Program::new(|slots| {
        let (x, bound, atol) = (slots.input(DType::U64), slots.integer(), slots.scalar());
        [x.isclose(&bound, 0, &atol), bound.isclose(x, 0, atol)]
    })?;
    for bound in [i64::MIN, -1, 0, 1 << 53, (1 << 53) + 1, i64::MAX] {
        for atol in [0, 1] {
            let outputs = &mut <[_; 2]>::from(found.view_mut().split_at(0, 1)?);
            program.run_with(&[x.view()], &[atol as f64], &[bound], &[], outputs)?;
            let expected = values.map(|value| i128::from(value).abs_diff(bound.into()) <= atol);
            assert_eq!(found.to_vec::<bool>()?, expected.repeat(2), "within {atol} of {bound}");
        }
    }
    Ok(())
}

#[test]
fn missing_and_stray_slots_are_refused() -> Outcome {
    let noise = |key| Fill::uniform(1.0, 2.0, key).expr([2], DType::F32);
    let (key, mut escaped) = (Generator::new(1).next_key(), None);
    let program = Program::new(|slots| [noise(*escaped.insert(slots.key())) + slots.integer()])?;
    let escaped = escaped.unwrap();
    let other = Program::new(|slots| [noise(slots.key()) + noise(escaped)])?;

    let mut x = Tensor::zeros([2], DType::F32, &Device::cpu())?;
    let outputs = &mut [x.view_mut()];
    assert_refused(program.run(&[], &[], outputs), Argument, &["1 integers in run_with"]);
    assert_refused(program.run_with(&[], &[], &[1], &[], outputs), Argument, &["1 keys"]);
    assert_refused(program.run_with(&[], &[], &[1], &[escaped], outputs), Argument, &["outside"]);
    assert_refused(other.run_with(&[], &[], &[], &[key], outputs), Argument, &["outside"]);
    assert_refused(x.assign(noise(escaped)), Argument, &["outside"]);
    assert_eq!(x.as_slice::<f32>()?, [0.0; 2]);
    Ok(())
}
