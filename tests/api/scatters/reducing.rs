//! Each target gets the reduction of its values in order, bit for bit.

use fastrand::Rng;
use stridewise::DType::{self, BF16, F16, F32, F64, I32, I64};
use stridewise::{Device, Expr, Program, Tensor, eval_all};

use super::reference::{Array, Form, Rule};
use super::{assert_gives, assert_holds, index_dtypes, spread};
use crate::operations::value::Value;
use crate::support::Outcome;

on_every_device!(
    every_rule_and_dtype,
    runs_of_every_length_at_every_offset,
    lengths_around_each_border,
    rows_of_every_width,
    every_axis_form_and_layout,
    a_target_has_the_bits_of_sum_and_mean,
    extremes_of_every_pair_of_edge_values,
    half_types_keep_growing,
    a_mean_is_right_where_the_sum_overflows,
    expressions_go_in_and_come_out,
    a_program_takes_new_shapes,
    nothing_to_scatter,
);

const ROWS: Form = Form { axis: 0, is_along: false };

fn check(device: &Device, rule: Rule, values: &Array, indices: &Array, size: usize) -> Outcome {
    let targets = [&[size], &values.shape[1..]].concat();
    let found = rule.of(ROWS, values.on(device)?.into(), indices.on(device)?.into(), &targets);
    let what =
        format!("{rule:?} of {} {:?} into {size} at {}", values.dtype, values.shape, indices.dtype);
    assert_gives(found, &rule.expected(ROWS, values, indices, &targets), &what)
}

fn every_rule_and_dtype(device: &Device) -> Outcome {
    let (rng, mut index_dtypes) = (&mut Rng::with_seed(1), index_dtypes().cycle());
    for &dtype in DType::ARITHMETIC {
        for rule in Rule::ALL {
            // Few values meet, or a NaN would be every result.
            let indices = Array::indices(rng, index_dtypes.next().unwrap(), &[45], 30);
            check(
                device,
                rule,
                &Array::wild(rng, dtype, &[45, 3]),
                &indices,
                [30, 46][rng.usize(..2)],
            )?;
            let indices = Array::of_targets(&spread(rng, 1, 140, 5));
            check(device, rule, &Array::noise(rng, dtype, &[140, 8]), &indices, 6)?;
        }
    }
    Ok(())
}

fn runs_of_every_length_at_every_offset(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    let long = [95, 96, 97, 511, 512, 513, 544, 545, 1025];
    for round in 0..4 {
        let mut lens = Vec::from_iter((0..=66).chain(long).filter(|len| len % 2 == round % 2));
        rng.shuffle(&mut lens);
        let mut targets =
            Vec::from_iter(lens.iter().enumerate().flat_map(|(at, &len)| vec![at; len]));
        rng.shuffle(&mut targets);
        let values = Array::noise(rng, F32, &[targets.len(), [1, 4][round / 2]]);
        check(device, Rule::Sum, &values, &Array::of_targets(&targets), lens.len())?;
        // The CPU takes another way with more targets than indices.
        if *device == Device::cpu() {
            check(device, Rule::Sum, &values, &Array::of_targets(&targets), targets.len() + 1)?;
        }
    }
    Ok(())
}

fn lengths_around_each_border(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    let longest = if *device == Device::simulator() { 8193 } else { 131_073 };
    let lens = [2, 31, 32, 33, 64, 65, 512, 513, 4096, 4097, 8192, 8193, 131_072, 131_073];
    for (number, len) in lens.into_iter().filter(|&len| len <= longest).enumerate() {
        // All values meet in one case of each length, so that every round of merging has work.
        for how in [2, number % 2 * 3, 1].into_iter().take(if len > 513 { 2 } else { 3 }) {
            let size = if how == 2 { 2 } else { [1, 7, 256, 257, 70_000][rng.usize(..5)] };
            let indices = Array::of_targets(&spread(rng, how, len, size));
            let rule = if how == 2 { Rule::Sum } else { Rule::ALL[number % 4] };
            check(device, rule, &Array::noise(rng, F32, &[len]), &indices, size)?;
        }
    }
    Ok(())
}

fn rows_of_every_width(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    for (number, width) in [2, 7, 8, 9, 24, 130, 1024, 1032].into_iter().enumerate() {
        let indices = Array::of_targets(&spread(rng, 1, 80, 9));
        let (rule, dtype) = (Rule::ALL[number / 4], [F32, BF16, F16, F64][number % 4]);
        check(device, rule, &Array::noise(rng, dtype, &[80, width]), &indices, 9)?;
        check(device, rule, &Array::noise(rng, dtype, &[80, width]), &indices, 81)?;
    }
    Ok(())
}

fn every_axis_form_and_layout(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(5);
    for case in 0..if device.is_cuda() { 60 } else { 150 } {
        let targets =
            Vec::from_iter((0..rng.usize(1..=4)).map(|_| [1, 2, 3, 4, 8][rng.usize(..5)]));
        let (rank, is_along) = (targets.len(), rng.bool());
        let axis = rng.usize(..rank);
        let mut own = Vec::from_iter((0..rng.usize(..3)).map(|_| rng.usize(1..7)));
        if is_along {
            own = targets.iter().map(|&size| if rng.bool() { size } else { 1 }).collect();
            own[axis] = [1, 2, 5, 37][rng.usize(..4)];
        }
        let form =
            Form { axis: axis as isize - if rng.bool() { rank as isize } else { 0 }, is_along };
        let (rule, dtype) = [(Rule::Sum, F32), (Rule::Mean, F32), (Rule::Max, I32)][case % 3];
        let indices = Array::indices(rng, I64, &own, targets[axis]);
        let values = Array::noise(rng, dtype, &form.shape_of_values(&targets, &own));
        let [on_values, on_indices] =
            [&values, &indices].map(|own| own.laid_out(device, rng.usize(..)));
        let (on_values, on_indices) = (on_values?, on_indices?);
        let found = rule.of(form, on_values.view()?.into(), on_indices.view()?.into(), &targets);
        let expected = rule.expected(form, &values, &indices, &targets);
        let what = format!("case {case}: {rule:?} by {form:?} into {targets:?} at {own:?}");
        assert_gives(found.clone(), &expected, &what)?;
        let mut existing = Array::noise(rng, dtype, &targets).laid_out(device, case)?;
        existing.view_mut()?.assign(found)?;
        assert_holds(&existing.read()?, &expected, &what)?;
    }
    Ok(())
}

fn a_target_has_the_bits_of_sum_and_mean(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(6);
    for dtype in [F16, BF16, F32, F64, I32] {
        let x = Array::noise(rng, dtype, &[3 * 77, 4]).on(device)?;
        let indices =
            Array::of_targets(&Vec::from_iter((0..3 * 77).map(|at| at % 3))).on(device)?;
        let runs = x.reshape([77, 3, 4])?;
        let pairs = [
            (x.scatter_sum(0, &indices, 3), runs.sum(0)),
            (x.scatter_mean(0, &indices, 3), runs.mean(0)),
        ];
        for (scattered, reduced) in pairs {
            assert!(scattered.equal(reduced).all(..).eval()?.item::<bool>()?, "{dtype}");
        }
    }
    Ok(())
}

fn extremes_of_every_pair_of_edge_values(device: &Device) -> Outcome {
    let edges = [0.0, -0.0, 1.5, -1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, -f64::NAN];
    let indices = Array::of_targets(&Vec::from_iter((0..128).map(|at| at / 2)));
    for dtype in [F16, BF16, F32, F64] {
        let pair = |at: usize| Value::Float(edges[[at / 16, at / 2 % 8][at % 2]]).cast(dtype);
        for rule in [Rule::Min, Rule::Max] {
            check(device, rule, &Array::drawn(dtype, &[128], pair), &indices, 64)?;
            check(
                device,
                rule,
                &Array::drawn(dtype, &[128, 16], |at| pair(at / 16)),
                &indices,
                64,
            )?;
        }
    }
    Ok(())
}

/// K48.
fn half_types_keep_growing(device: &Device) -> Outcome {
    for (dtype, len) in [(F16, 5000), (BF16, 1000)] {
        let (ones, indices) =
            (Tensor::full([len], 1, dtype, device)?, Tensor::zeros([len], I64, device)?);
        let table = Tensor::zeros([2], dtype, device)?;
        let [gradient] = table.take(0, &indices).gradients_from(1, [&table]);
        for sums in [ones.scatter_sum(0, &indices, 2), gradient] {
            assert_eq!(sums.cast(F32).eval()?.to_vec::<f32>()?, [len as f32, 0.0]);
        }
    }
    Ok(())
}

fn a_mean_is_right_where_the_sum_overflows(device: &Device) -> Outcome {
    let indices = Tensor::zeros([64], I32, device)?;
    for (dtype, huge) in
        [(BF16, 2f64.powi(127)), (F32, f32::MAX.into()), (F64, f64::MAX), (F16, 65504.0)]
    {
        let mean = Tensor::full([64], huge, dtype, device)?.scatter_mean(0, &indices, 1).eval()?;
        assert_eq!(mean.cast(F64).eval()?.to_vec::<f64>()?, [huge]);
    }
    Ok(())
}

fn expressions_go_in_and_come_out(device: &Device) -> Outcome {
    let points = Tensor::from_slice(&[0f32, 1.0, 9.0, 2.0, 11.0], [5, 1], device)?;
    let mut centres = Tensor::from_slice(&[3f32, 7.0], [2, 1], device)?;
    let nearest = |centres: &Expr<'_>| (&points - centres.transpose(0, 1)).abs().argmin(1).eval();
    let labels = nearest(&Expr::from(&centres))?;
    // Two sizes over the same operands are two jobs.
    let [two, three] =
        eval_all([2, 3].map(|size| (&points * 2).scatter_max(0, 1 - &labels, size) + 1))?;
    assert_eq!(two.to_vec::<f32>()?, [23.0, 5.0]);
    assert_eq!(three.to_vec::<f32>()?, [23.0, 5.0, f32::NEG_INFINITY]);
    centres
        .update(|old| points.scatter_mean(0, (&points - old.transpose(0, 1)).abs().argmin(1), 2))?;
    assert_eq!(centres.to_vec::<f32>()?, [1.0, 10.0]);
    centres.update(|old| old.scatter_sum(0, labels.slice(0, 1..3).unwrap() * -1 + 1, 2))?;
    assert_eq!(centres.to_vec::<f32>()?, [10.0, 1.0]);
    Ok(())
}

fn a_program_takes_new_shapes(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(7);
    let program = Program::new(|slots| {
        let (values, indices, table) = (slots.input(F32), slots.input(I64), slots.input(F32));
        let [by_table] = table.take(0, &indices).gradients_from(&values, [&table]);
        [values.scatter_sum(0, &indices, 5), by_table]
    })?;
    for (len, width) in [(1, 2), (40, 3), (0, 4)] {
        let (values, indices) =
            (Array::noise(rng, F32, &[len, width]), Array::indices(rng, I64, &[len], 5));
        let zeros = || Tensor::full([5, width], 7, F32, device);
        let ([mut sums, mut gradient], inputs) =
            ([zeros()?, zeros()?], [values.on(device)?, indices.on(device)?, zeros()?]);
        program.run(
            &inputs.each_ref().map(Tensor::view),
            &[],
            &mut [sums.view_mut(), gradient.view_mut()],
        )?;
        let expected = Rule::Sum.expected(ROWS, &values, &indices, &[5, width]);
        assert_holds(&sums, &expected, "the sums")?;
        assert_holds(&gradient, &expected, "the gradient")?;
    }
    Ok(())
}

fn nothing_to_scatter(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(8);
    for (shape, size) in [([0, 2], 3), ([0, 2], 0), ([4, 0], 3)] {
        for (rule, dtype) in Rule::ALL.into_iter().flat_map(|rule| [(rule, F32), (rule, DType::U8)])
        {
            let indices = Array::indices(rng, I32, &shape[..1], 3);
            check(device, rule, &Array::noise(rng, dtype, &shape), &indices, size)?;
        }
    }
    Ok(())
}
