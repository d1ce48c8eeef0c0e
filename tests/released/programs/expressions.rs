//! The ways of running an expression, and the errors that they give.

use stridewise::{
    DType, Device, ErrorKind, Expr, Fill, Generator, MAX_RANK, Op, Program, Result, Slots, Tensor,
    eval_all, ops, update_all,
};

use crate::{ones, refusal, tensor, values};

#[test]
fn evaluating() -> Result<()> {
    let x = tensor(&[1.5f32, -2.25, 3.0, 4.0], [2, 2]);
    let sum: Expr<'_> = x.permute([1, 0])? + tensor(&[1f32], []);
    assert_eq!((sum.dtype()?, sum.shape()?), (DType::F32, &[2usize, 2][..]));
    assert_eq!(sum.eval()?.strides(), [1, 2]);
    assert_eq!(sum.eval_row_major()?.strides(), [2, 1]);
    assert_eq!(values(&sum), [2.5, 4.0, -1.25, 5.0]);
    assert_eq!(ops::add(1, 2).eval_on(&Device::best())?.to_vec::<i64>()?, [3]);

    let [whole, fraction]: [Tensor; 2] = eval_all([x.trunc(), &x - x.trunc()])?;
    assert_eq!([values(whole), values(fraction)], [[1.0, -2.0, 3.0, 4.0], [0.5, -0.25, 0.0, 0.0]]);
    Ok(())
}

#[test]
fn writing_in_place() -> Result<()> {
    let (mut x, row) = (tensor(&[0f32; 4], [2, 2]), tensor(&[1, 2], [2]));
    x.assign(&row)?;
    x.update(|x| x * &row)?;
    let mut view = x.view_mut();
    view.view_mut().index(0, 0)?.assign(-1)?;
    view.update(|x| x + 0.5)?;
    assert_eq!(values(&x), [-0.5, -0.5, 1.5, 4.5]);
    Ok(())
}

#[test]
fn updating_one_to_eight_tensors() -> Result<()> {
    let mut all = [0, 1, 2, 3, 4, 5, 6, 7].map(|value| tensor(&[value], [1]));
    let [a, b, c, d, e, f, g, h] = &mut all;
    update_all((&mut *a, b.view_mut(), &mut c.view_mut()), |(a, b, c)| (b, c, a))?;
    macro_rules! add_ten {
        ($(($($name:ident)*))*) => {$(
            update_all(($(&mut *$name,)*), |($($name,)*)| ($($name + 10,)*))?;
        )*};
    }
    add_ten! { (a) (a b) (a b c) (a b c d) (a b c d e) (a b c d e f) (a b c d e f g) (a b c d e f g h) }
    assert_eq!(all.map(|x| values(x)[0]), [81.0, 72.0, 60.0, 53.0, 44.0, 35.0, 26.0, 17.0]);
    Ok(())
}

#[test]
fn programs() -> Result<()> {
    let descend = Program::new(|slots: &mut Slots| {
        let step: Expr<'static> = slots.input(DType::F32) * slots.scalar();
        [slots.output(DType::F32) - &step, step.less(0)]
    })?;
    let gradient = tensor(&[4f32, -4.0], [2]);
    let (mut weights, mut rose) = (ones(DType::F32), ones(DType::Bool));
    descend.prepare(&[gradient.view()], &mut [weights.view_mut(), rose.view_mut()])?;
    descend.run(&[gradient.view()], &[0.25], &mut [weights.view_mut(), rose.view_mut()])?;
    assert_eq!([values(weights), values(rose)], [[0.0, 2.0], [0.0, 1.0]]);
    Ok(())
}

#[test]
fn updating_arrays_and_parts() -> Result<()> {
    let mut all = [0, 1, 2, 3, 4, 5, 6, 7, 8].map(|value| tensor(&[value], [1]));
    update_all(all.each_mut(), |all| all.map(|x| x * 2usize))?;
    assert_eq!(values(&all[8]), [16.0]);
    let mut x = tensor(&[1, 2, 3, 4], [4]);
    update_all(x.view_mut().split_at(0, 2)?, |(a, b)| (b, -a))?;
    assert_eq!(values(x), [3.0, 4.0, -1.0, -2.0]);
    Ok(())
}

#[test]
fn programs_with_integers_and_keys() -> Result<()> {
    let roll = |key| Fill::uniform_int(1..=6, key).expr([50], DType::I32);
    let program = Program::new(|slots| [roll(slots.key()) + slots.integer()])?;
    let (mut generator, mut dice) = (Generator::new(1), tensor(&[0; 50], [50]));
    for bonus in [10, -3, 0] {
        let key = generator.next_key();
        program.run_with(&[], &[], &[bonus], &[key], &mut [dice.view_mut()])?;
        assert_eq!(values(&dice), values((roll(key) + bonus).eval_on(&Device::best())?));
    }
    assert_eq!(refusal(program.run(&[], &[], &mut [dice.view_mut()])), Some(ErrorKind::Argument));
    Ok(())
}

#[test]
fn programs_reduce_and_gather_at_any_shape() -> Result<()> {
    let program = Program::new(|slots| [slots.input(DType::F32).take(0, slots.integer()).sum(-1)])?;
    let mut total = tensor(&[0f32], []);
    for (shape, expected) in [([2, 3], 15.0), ([3, 2], 7.0)] {
        let table = tensor(&[1f32, 2.0, 3.0, 4.0, 5.0, 6.0], shape);
        program.run_with(&[table.view()], &[], &[1], &[], &mut [total.view_mut()])?;
        assert_eq!(total.item::<f32>()?, expected);
    }
    Ok(())
}

/// `ErrorKind::File` is with the files.
#[test]
fn errors_have_kinds() {
    let (mut x, cpu) = (ones(DType::U8), Device::cpu());
    assert_eq!(refusal((&x + tensor(&[1u8; 3], [3])).eval()), Some(ErrorKind::Shape));
    assert_eq!(refusal(x.assign(0.5)), Some(ErrorKind::DType));
    assert_eq!(refusal("no such device".parse::<Device>()), Some(ErrorKind::Device));
    assert_eq!(refusal("no such operation".parse::<Op>()), Some(ErrorKind::Argument));
    assert_eq!(refusal(Tensor::zeros([1; MAX_RANK + 1], DType::U8, &cpu)), Some(ErrorKind::Limit));
    assert_eq!(refusal(Tensor::zeros([1 << 55], DType::F64, &cpu)), Some(ErrorKind::OutOfMemory));
    assert_ne!(refusal(x.assign(256)).expect("256 is no u8"), ErrorKind::Driver);
    assert_eq!(values(x), [1.0, 1.0]);
}
