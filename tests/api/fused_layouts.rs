//! Views, joins and gathers inside expressions: their kernels, their mistakes and their cost.

use std::time::{Duration, Instant};

use stridewise::DType::{F8E4M3, F32, F64, I32};
use stridewise::ErrorKind::{Argument, Shape};
use stridewise::{
    Axes, Device, Expr, Fill, Generator, INFER, Program, Result, Tensor, concat, eval_all,
    explain_all, update_all,
};

use crate::support::{Outcome, assert_refused};
use crate::tensors::counting;

on_every_device!(
    the_steps_of_models_take_one_kernel_each,
    an_update_gives_the_out_of_place_result,
    a_program_views_each_shape_anew,
    nested_stencils_and_joins_take_linear_time,
    a_large_padded_image_is_pooled_without_a_copy,
    padded_pooling_may_be_joined_again,
    lists_may_have_any_length,
    empty_operands_pass_through_with_their_gradients,
    a_join_of_a_thousand_parts_is_right,
);

fn random(shape: &[usize], device: &Device) -> Result<Tensor> {
    Tensor::from_fill(Fill::uniform(-1.0, 1.0, Generator::new(1).next_key()), shape, F32, device)
}

fn five_points<'a>(u: &Expr<'a>) -> Expr<'a> {
    let [rows, columns] = [0, 1].map(|axis| u.shape().map_or(2, |shape| shape[axis]) - 2);
    let at = |row, column| u.slice(0, row..row + rows).slice(1, column..column + columns);
    at(0, 1) + at(2, 1) + at(1, 0) + at(1, 2) - at(1, 1) * 4
}

fn the_steps_of_models_take_one_kernel_each(device: &Device) -> Outcome {
    let (x, table) = (random(&[4, 8, 64, 128], device)?, random(&[2, 64, 1, 64], device)?);
    let (x, cos, sin) = (Expr::from(&x), table.index(0, 0)?, table.index(0, 1)?);
    let (a, b) = x.transpose(1, 2).split_at(-1, 64);
    let rotary = concat(-1, [&a * &cos - &b * &sin, &a * &sin + &b * &cos]);
    let heads = (x.reshape([4, 64, 1024]) + x.flatten(..).slice(0, ..1024))
        .reshape([4, 64, 16, INFER])
        .transpose(1, 2);
    let pooled = (&x * 2).tanh().windows(2, 2, 2).windows(3, 2, 2).max([4, 5]);
    let grouped = x.reshape([4, 4, INFER]).layer_norm(-1, 1, 0, 1e-5).reshape([4, 8, 64, 128]);
    let grouped = grouped * sin.view().index(1, 0)?.index(0, 0)?.slice(0, ..8)?.along(4, [1])?;
    let blocks = x.reshape([2048, 4, 32]);
    let scale = blocks.abs().max(Axes::keep(-1)) / 448;
    let quantised = vec![(blocks / &scale).cast(F8E4M3).reshape([2048, 128]), scale.squeeze(-1)];
    let stencil = five_points(&(x.reshape([512, 512]) * 0.5));
    let calls = [vec![rotary], vec![heads], vec![pooled], vec![grouped], quantised, vec![stencil]];
    for (number, call) in calls.iter().enumerate() {
        let explanation = explain_all(call)?;
        assert_eq!(
            (explanation.kernels(), explanation.scratch_bytes()),
            (1, 0),
            "{number}: {explanation}"
        );
    }
    Ok(())
}

#[test]
fn a_costly_value_that_is_broadcast_is_stored() -> Outcome {
    for device in [Device::cpu(), Device::simulator()] {
        let x = Tensor::zeros([8, 12, 512, 64], F32, &Device::cpu())?.to_device(&device)?;
        let (positions, frequencies) = (random(&[512, 1], &device)?, random(&[64], &device)?);
        assert_eq!((&x * (&positions * &frequencies).lgamma()).explain()?.kernels(), 2);
        assert_eq!((&x * positions.cast(F32).flip(0)).explain()?.kernels(), 1);
    }
    Ok(())
}

fn an_update_gives_the_out_of_place_result(device: &Device) -> Outcome {
    type Formula = for<'a> fn(Expr<'a>) -> Expr<'a>;
    let formulas: [Formula; 6] = [
        |x| x.transpose(0, 1),
        |x| x.flip(-1) + x.index(0, -1),
        |x| x.roll(0, 1) - x.roll(1, -3),
        |x| five_points(&x.pad_wrap([(1, 1); 2])),
        |x| concat(1, x.chunks(1, 20).rev()),
        |x| x.take(0, x.index(0, 0).flip(0)),
    ];
    for (number, formula) in formulas.into_iter().enumerate() {
        let mut x = counting(&[70, 70], device)?;
        let expected = formula((&x).into()).eval()?.to_vec::<i32>()?;
        x.update(formula)?;
        assert_eq!(x.to_vec::<i32>()?, expected, "{number}");
    }
    Ok(())
}

fn a_program_views_each_shape_anew(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        [slots.input(I32).reshape([INFER, 2]).flip(-1).flatten(..).pad([(1, 0)], -1)]
    })?;
    let run = |len: usize| {
        let (x, mut y) = (counting(&[len], device)?, Tensor::zeros([len + 1], I32, device)?);
        program.run(&[x.view()], &[], &mut [y.view_mut()])?;
        y.to_vec::<i32>()
    };
    assert_eq!((run(2)?, run(4)?), (vec![-1, 1, 0], vec![-1, 1, 0, 3, 2]));
    assert_refused(run(3), Shape, &["reshape"]);
    Ok(())
}

fn nested_stencils_and_joins_take_linear_time(device: &Device) -> Outcome {
    type Link = for<'a> fn(Expr<'a>) -> Expr<'a>;
    let links: [Link; 4] = [
        |u| five_points(&u.pad_wrap([(1, 1); 2])) * 0.125,
        |u| (u.roll(0, 1) + u.roll(1, -1) + u.transpose(0, 1)) * 0.25,
        |u| concat(0, [u.slice(0, 3..).sin(), u.slice(0, ..3) * 0.5]).transpose(0, 1),
        |u| u.windows(1, 3, 1).mean(-1).pad_edge([(0, 0), (1, 1)]),
    ];
    let x = random(&[12, 12], device)?.cast(F64).eval()?;
    for (number, link) in links.into_iter().enumerate() {
        let (start, nested) =
            (Instant::now(), |count| (0..count).fold(Expr::from(&x), |u, _| link(u)));
        let [few, many] = [25, 50].map(|count| nested(count).explain().unwrap().kernels());
        assert!(
            many <= few * 5 / 2 && many <= 50 * 8,
            "link {number} takes {few} and then {many} kernels"
        );
        let [gradient] = nested(50).gradients_from(1, [&x]);
        gradient.explain()?;
        assert!(start.elapsed() < Duration::from_secs(10), "link {number}");
        let staged = (0..50).try_fold(x.try_clone()?, |u, _| link((&u).into()).eval())?;
        assert_eq!(nested(50).eval()?.to_vec::<f64>()?, staged.to_vec::<f64>()?, "link {number}");
    }
    Ok(())
}

fn lists_may_have_any_length(device: &Device) -> Outcome {
    let ones = |len: usize| Tensor::full([len], 1, F32, device);
    let mut weights = (1..40).map(ones).collect::<Result<Vec<_>>>()?;
    let loss = weights
        .iter()
        .fold(Expr::from(0), |loss, weight| loss + weight.square().sum(..) * weight.len());
    let gradients = eval_all(loss.gradients(&weights))?;
    update_all(&mut weights, |old| old.iter().zip(&gradients).map(|(old, by)| old - by).collect())?;
    for weight in &weights {
        assert_eq!(weight.to_vec::<f32>()?, vec![1.0 - 2.0 * weight.len() as f32; weight.len()]);
    }
    assert!(eval_all(Vec::new())?.is_empty());
    assert_refused(
        update_all(&mut weights[..3], |old| old[..2].to_vec()),
        Argument,
        &["2 values", "3 targets"],
    );
    Ok(())
}

fn empty_operands_pass_through_with_their_gradients(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&[1f32, 2.0, 3.0, 4.0], [2, 2], device)?;
    let none = x.exp().slice(1, ..0);
    for (value, total, slope) in [
        (none.transpose(0, 1).roll(0, 1).flatten(..), 0.0, 0.0),
        (concat(0, [&none, &none]).pad([(0, 1), (1, 0)], 2), 10.0, 0.0),
        (concat(1, [none.clone(), &x * 3, none.flip(0)]), 30.0, 3.0),
        (none.windows(0, 2, 1).softmax(-1).reshape([0, 7]).sum(0) + x.sum(..), 70.0, 7.0),
    ] {
        let [gradient] = value.gradients_from(1, [&x]);
        let [found, gradient, _] = eval_all([value.sum(..), gradient, value])?;
        assert_eq!((found.item::<f32>()?, gradient.to_vec::<f32>()?), (total, vec![slope; 4]));
    }
    Ok(())
}

fn a_join_of_a_thousand_parts_is_right(device: &Device) -> Outcome {
    let x = counting(&[1000, 3], device)?;
    let rows = || (&x + 1).chunks(0, 1).rev();
    let nested = rows().reduce(|joined, row| concat(0, [joined, row])).unwrap();
    for joined in [concat(0, rows()), nested] {
        assert_eq!(joined.eval()?.to_vec::<i32>()?, (x.flip(0)? + 1).eval()?.to_vec::<i32>()?);
    }
    Ok(())
}

#[test]
fn a_mistake_comes_back_when_the_expression_runs() -> Outcome {
    let x = counting(&[2, 3], &Device::cpu())?;
    let x = Expr::from(&x);
    for (expr, kind, name) in [
        (x.reshape([4]), Shape, "reshape"),
        (x.permute([0, -2]), Shape, "permute"),
        (x.transpose(0, -3), Shape, "transpose"),
        (x.slice(1, 2..4), Shape, "slice"),
        (x.slice_step(1, .., 0), Argument, "step"),
        (x.index(0, 2), Shape, "index"),
        (x.flip(2), Shape, "flip"),
        (x.unsqueeze(3), Shape, "unsqueeze"),
        (x.squeeze(0), Shape, "squeeze"),
        (x.flatten(1..3), Shape, "flatten"),
        (x.broadcast_to([3, 3]), Shape, "broadcast_to"),
        (x.along(3, [0, 3]), Shape, "along"),
        (x.split_at(1, 4).1, Shape, "split_at"),
        (x.chunks(1, 0).next().unwrap(), Argument, "chunks"),
        (x.windows(1, 4, 1), Shape, "windows"),
    ] {
        assert_refused((expr + 1).eval(), kind, &[name]);
    }
    Ok(())
}

#[test]
fn an_expression_outlives_the_view_that_it_was_made_from() -> Outcome {
    let x = counting(&[2], &Device::cpu())?;
    let identity = x.unsqueeze(-1)?.equal(&x);
    let total = x.flip(0usize)?.take(0usize, &x).sum(..);
    assert_eq!(identity.eval()?.to_vec::<bool>()?, [true, false, false, true]);
    assert_eq!(total.eval()?.item::<i64>()?, 1);
    assert_eq!(Tensor::full([1], x.len(), I32, x.device())?.item::<i32>()?, 2);
    Ok(())
}

fn a_large_padded_image_is_pooled_without_a_copy(device: &Device) -> Outcome {
    type Pool = for<'a> fn(Expr<'a>) -> Expr<'a>;
    let pools: [Pool; 3] = [
        |padded| padded.windows(1, 3, 2).windows(2, 3, 2).max([3, 4]).relu(),
        |padded| padded.windows(1, 3, 1).windows(2, 3, 1).mean([3, 4]) * 2,
        |padded| padded.windows(2, 4, 3).argmax(3),
    ];
    let planes = if *device == Device::cpu() || *device == Device::simulator() { 16 } else { 2048 };
    let x = random(&[planes, 61, 64], device)?.cast(F32).eval()?;
    for (number, pool) in pools.into_iter().enumerate() {
        let padded = x.pad([(0, 0), (1, 1), (1, 2)], -1);
        assert_eq!(pool(padded.clone()).explain()?.scratch_bytes(), 0, "pool {number}");
        let [fused, staged] =
            [padded.clone(), padded.eval()?.into()].map(|x| pool(x).cast(F64).eval());
        assert_eq!(fused?.to_vec::<f64>()?, staged?.to_vec::<f64>()?, "pool {number}");
    }
    Ok(())
}

/// A later join has its deeply nested parts stored, which must leave a pooling a way to run.
fn padded_pooling_may_be_joined_again(device: &Device) -> Outcome {
    fn pooled(x: Expr<'_>) -> Expr<'_> {
        x.pad([(0, 0), (1, 1), (1, 1)], -1).windows(1, 3, 1).windows(2, 3, 1).max([3, 4])
    }
    let x = random(&[8, 45, 48], device)?.cast(F32).eval()?;
    let (mut fused, mut staged) = (Expr::from(&x), x.try_clone()?);
    for layers in 1..=3 {
        (fused, staged) = (pooled(fused), pooled((&staged).into()).eval()?);
        let [found, expected] =
            [fused.clone(), (&staged).into()].map(|y| concat(0, [y, (&x).into()]));
        assert_eq!(
            found.eval()?.to_vec::<f32>()?,
            expected.eval()?.to_vec::<f32>()?,
            "{layers} layers"
        );
    }
    Ok(())
}
