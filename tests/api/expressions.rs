//! Building and running expressions: outputs, updates, programs, and very large ones.

use std::time::{Duration, Instant};

use stridewise::ErrorKind::{Argument, Limit, Shape};
use stridewise::{
    DType, Device, ErrorKind, Expr, MAX_STEPS, Program, Tensor, eval_all, update_all,
};

use crate::support::{Outcome, assert_refused, is_in_own_process};
use crate::tensors::counting;

on_every_device!(
    a_result_keeps_the_order_that_its_inputs_share,
    several_outputs_come_from_one_call,
    updates_read_old_values,
    a_refused_call_writes_nothing,
    a_program_runs_on_new_operands,
    a_chain_of_ten_thousand_steps_runs,
    an_expression_that_reuses_itself_runs,
    hundreds_of_operands_are_split_without_notice,
    many_operands_of_high_rank_fit_the_kernel_arguments,
);

fn a_result_keeps_the_order_that_its_inputs_share(device: &Device) -> Outcome {
    let (nhwc, bias, nchw) = (
        counting(&[2, 4, 5, 3], device)?,
        counting(&[3], device)?,
        counting(&[2, 3, 4, 5], device)?,
    );
    let channels_last = nhwc.permute([0, 3, 1, 2])?;
    let sum = bias.along(4, [1])? + &channels_last;
    let (kept, row_major) = (sum.eval()?, sum.eval_row_major()?);
    assert_eq!((kept.strides(), row_major.strides()), (&[60, 1, 15, 3][..], &[60, 20, 5, 1][..]));
    assert_eq!(kept.to_vec::<i32>()?, row_major.to_vec::<i32>()?);
    assert!((channels_last + &nchw).eval()?.is_row_major());
    Ok(())
}

fn several_outputs_come_from_one_call(device: &Device) -> Outcome {
    let x = counting(&[3], device)?;
    let shared = &x * 3;
    let [sum, same, again, half] = eval_all([&shared + 1, (&x).into(), &shared + 1, &shared / 2])?;
    assert_eq!(
        [sum.to_vec::<i32>()?, same.to_vec()?, again.to_vec()?],
        [[1, 4, 7], [0, 1, 2], [1, 4, 7]]
    );
    assert_eq!(half.to_vec::<f32>()?, [0.0, 1.5, 3.0]);
    let [vector, scalar] = eval_all([shared, x.index(0, 2)?.into()])?;
    assert_eq!([vector.to_vec::<i32>()?, scalar.to_vec()?], [&[0, 3, 6][..], &[2]]);
    Ok(())
}

fn updates_read_old_values(device: &Device) -> Outcome {
    const LEN: usize = 20_000;
    let mut a = counting(&[LEN], device)?;
    let mut b = (&a * -2).eval()?;
    update_all((&mut a, &mut b), |(a, b)| (b, a))?;
    update_all((&mut a, &mut b), |(a, b)| (&a + &b, a - b))?;
    a.view_mut().slice(0, 1..)?.update(|a| a * 5)?;
    assert!(a.to_vec::<i32>()? == (0..LEN as i32).map(|at| -5 * at).collect::<Vec<_>>());
    assert!(b.to_vec::<i32>()? == (0..LEN as i32).map(|at| -3 * at).collect::<Vec<_>>());
    Ok(())
}

fn a_refused_call_writes_nothing(device: &Device) -> Outcome {
    let (mut x, mut y, long) =
        (counting(&[3], device)?, counting(&[3], device)?, counting(&[2, 3], device)?);
    assert_refused(x.assign(&long), Shape, &["assign", "[2, 3]", "[3]"]);
    assert_refused(x.update(|x| x / 2), ErrorKind::DType, &["update", "f32", "i32", "cast"]);
    assert_refused(x.assign(1i64 << 40), Argument, &["1099511627776", "i32"]);
    assert_refused(update_all((&mut x, &mut y), |(x, y)| (x + 1, y + &long)), Shape, &["[2, 3]"]);

    // An update's argument is refused everywhere else.
    let mut escaped = None;
    x.update(|old| escaped.insert(old).clone())?;
    let escaped = escaped.unwrap();
    assert_refused(y.assign(&escaped), Argument, &["outside"]);
    assert_refused(y.update(|y| y + &escaped), Argument, &["outside"]);

    let other = if *device == Device::cpu() { Device::simulator() } else { Device::cpu() };
    let (stranger, names) = (counting(&[3], &other)?, [device.to_string(), other.to_string()]);
    assert_refused((&y * &stranger).eval(), ErrorKind::Device, &["multiply", &names[0], &names[1]]);
    assert_refused(y.assign(&stranger), ErrorKind::Device, &["assign", &names[0], &names[1]]);
    assert_refused((Expr::from(1) + 2).eval(), ErrorKind::Device, &["eval_on"]);
    assert_eq!([x.to_vec::<i32>()?, y.to_vec()?], [[0, 1, 2]; 2]);
    Ok(())
}

fn a_program_runs_on_new_operands(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        let (x, weight, mean) = (slots.input(DType::I32), slots.scalar(), slots.output(DType::F32));
        [&mean * (1.0 - &weight) + &x * &weight, mean - x]
    })?;
    for (shape, weight) in [([2, 3], 0.5f32), ([700, 5], 0.25)] {
        let row = counting(&shape[1..], device)?;
        let mut mean = Tensor::full(shape, 8, DType::F32, device)?;
        let mut change = Tensor::zeros(shape, DType::F64, device)?;
        program.prepare(&[row.view()], &mut [mean.view_mut(), change.view_mut()])?;
        assert!(mean.to_vec::<f32>()?.iter().all(|&value| value == 8.0));
        program.run(&[row.view()], &[weight.into()], &mut [mean.view_mut(), change.view_mut()])?;
        for (at, (mean, change)) in
            mean.to_vec::<f32>()?.into_iter().zip(change.to_vec::<f64>()?).enumerate()
        {
            let x = (at % shape[1]) as f32;
            assert_eq!((mean, change), (8.0 * (1.0 - weight) + x * weight, f64::from(8.0 - x)));
        }

        let (wrong, outputs) = (counting(&[4], device)?, &mut [mean.view_mut(), change.view_mut()]);
        assert_refused(program.run(&[row.view()], &[], outputs), Argument, &["1 scalars, not 0"]);
        assert_refused(program.run(&[wrong.view()], &[0.5], outputs), Shape, &["[4]"]);
        outputs.reverse();
        assert_refused(
            program.run(&[row.view()], &[0.5], outputs),
            ErrorKind::DType,
            &["output 0", "f32", "f64"],
        );
    }
    Ok(())
}

fn a_chain_of_ten_thousand_steps_runs(device: &Device) -> Outcome {
    let mut x = counting(&[100], device)?;
    x.update(|x| (0..5000).fold(x, |x, step| x * 3 + step))?;
    let expected =
        (0..100).map(|x| (0..5000).fold(x, |x: i32, step| x.wrapping_mul(3).wrapping_add(step)));
    assert_eq!(x.to_vec::<i32>()?, expected.collect::<Vec<_>>());
    Ok(())
}

fn an_expression_that_reuses_itself_runs(device: &Device) -> Outcome {
    let x = counting(&[4], device)?;
    let doubled = (0..60).fold(x.cast(DType::U64), |sum, _| &sum + &sum);
    assert_eq!(doubled.eval()?.to_vec::<u64>()?, [0, 1 << 60, 2 << 60, 3 << 60]);
    Ok(())
}

fn hundreds_of_operands_are_split_without_notice(device: &Device) -> Outcome {
    let table = counting(&[200, 50], device)?;
    let rows = (0..200).map(|row| table.index(0, row)).collect::<Result<Vec<_>, _>>()?;
    let (mut a, mut b) = (counting(&[50, 50], device)?, counting(&[50, 50], device)?);
    // The old `a` is read at both ends, and is itself a result.
    update_all((a.view_mut().permute([1, 0])?, &mut b), |(a, _)| {
        (rows.iter().fold(a.clone(), |sum, row| row * row - sum) - &a * 2, a)
    })?;
    let (a, b) = (a.to_vec::<i32>()?, b.to_vec::<i32>()?);
    for (row, column) in (0..50).flat_map(|row| (0..50).map(move |column| (row, column))) {
        let old = (column * 50 + row) as i32;
        let sum = (0..200).fold(old, |sum, term| (term * 50 + column as i32).pow(2) - sum);
        assert_eq!((a[column * 50 + row], b[row * 50 + column]), (sum - 2 * old, old));
    }
    Ok(())
}

fn many_operands_of_high_rank_fit_the_kernel_arguments(device: &Device) -> Outcome {
    const RANK: usize = 13;
    let x = counting(&[2; RANK], device)?;
    let mut sum = Expr::from(0);
    for term in 0..30 {
        let axes: Vec<_> = (0..RANK).map(|axis| (axis + term) % RANK).collect();
        sum = sum + x.slice_step(term / RANK, .., -1)?.permute(axes)?;
    }
    for (at, found) in sum.eval_row_major()?.to_vec::<i32>()?.into_iter().enumerate() {
        let term = |term: usize| {
            let rotated = (at << RANK | at) >> (term % RANK) & ((1 << RANK) - 1);
            rotated ^ 1 << (RANK - 1 - term / RANK)
        };
        assert_eq!(found as usize, (0..30).map(term).sum::<usize>());
    }
    Ok(())
}

/// Other tests may hold the cores for a while, so the work gets several tries. Each has a new thread,
/// which knows no plans.
#[track_caller]
fn assert_can_take_under(seconds: u64, work: impl Fn() + Sync) {
    let is_quick = |_| {
        let start = Instant::now();
        std::thread::scope(|scope| _ = scope.spawn(&work));
        start.elapsed() < Duration::from_secs(seconds)
    };
    assert!((0..10).any(is_quick), "it always took over {seconds} s");
}

#[test]
fn an_expression_past_the_limit_is_refused_quickly_and_drops() -> Outcome {
    let x = counting(&[2], &Device::cpu())?;
    let endless = (0..5 * MAX_STEPS).fold(Expr::from(&x), |x, _| -x);
    assert_can_take_under(2, || assert_refused(endless.eval(), Limit, &["100000 steps"]));
    Ok(())
}

/// On the CPU, outputs this large are written past the caches, in whole lines.
#[test]
fn a_very_large_output_is_written_to_its_edges_and_no_further() -> Outcome {
    let (rows, columns, cpu) = (4100, 1031, Device::cpu());
    let (x, mut out) =
        (counting(&[rows, columns], &cpu)?, Tensor::zeros([rows, columns + 3], DType::I32, &cpu)?);
    out.view_mut().slice(1, 1..=columns)?.assign(&x + 1)?;
    for (row, values) in out.to_vec::<i32>()?.chunks(columns + 3).enumerate() {
        let inside = (1..=columns).map(|column| (row * columns + column) as i32);
        assert!(
            values.iter().copied().eq([0].into_iter().chain(inside).chain([0, 0])),
            "row {row}"
        );
    }
    Ok(())
}

#[test]
fn operators_take_every_kind_of_operand() -> Outcome {
    let x = Tensor::from_vec(vec![1.0f32, -2.0], [2])?;
    let (owned, view) = (|| x.to_device(x.device()), x.view());
    let expr = (2.0 * &x).abs() + (1 - view.clone()) * &view;
    let expr = (owned()? * 2.0 - &expr) / owned()? + (owned()? + &expr);
    assert_eq!(expr.eval()?.to_vec::<f32>()?, [3.0, -3.0]);
    Ok(())
}

#[test]
fn a_repeated_operand_counts_once_against_the_limit() -> Outcome {
    let x = Tensor::from_vec(vec![1i64], [1])?;
    let sum = (2..MAX_STEPS).fold(Expr::from(&x), |sum, _| sum + &x);
    assert_eq!(sum.eval()?.to_vec::<i64>()?, [MAX_STEPS as i64 - 1]);
    Ok(())
}

#[test]
fn a_program_takes_linear_time_in_its_outputs() -> Outcome {
    const OUTPUTS: usize = 45_000;
    let program =
        Program::new(|slots| Vec::from_iter((0..OUTPUTS).map(|_| slots.output(DType::I32) + 1)))?;
    assert_can_take_under(1, || {
        let mut values = vec![[4]; OUTPUTS];
        let views = values.iter_mut().map(|value| stridewise::ViewMut::from_mut_slice(value, [1]));
        program.run(&[], &[], &mut views.collect::<Result<Vec<_>, _>>().unwrap()).unwrap();
        assert!(values.iter().all(|&value| value == [5]));
    });
    Ok(())
}

#[test]
fn the_cpu_works_alone_when_no_thread_can_start() -> Outcome {
    // No system grants a stack this large.
    if is_in_own_process(&[("RUST_MIN_STACK", "1000000000000000000")]) {
        let x = counting(&[1024, 1024], &Device::cpu())?;
        let y = (x.permute([1, 0])? + &x).eval()?;
        assert_eq!(y.index(0, 1023)?.to_vec::<i32>()?[1], 1023 * 1025 + 1025);
    }
    Ok(())
}
