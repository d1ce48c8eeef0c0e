//! What else is in an expression, or in a batch, changes no bit of a reduction.

use stridewise::{Axes, DType, Device, Expr, Result, Tensor};

use super::samples::{assert_same_bits, noise};
use super::table::Reduction;
use crate::support::Outcome;

on_every_device!(
    a_row_has_the_same_bits_in_any_batch,
    row_programs_have_the_bits_of_their_steps,
    folds_of_folds_have_the_bits_of_their_steps,
    sum_to_undoes_a_broadcast,
    more_steps_or_tensors_than_a_kernel_takes_are_reduced,
    a_long_chain_of_reductions_needs_little_stack,
    long_iterations_have_the_bits_of_their_steps,
);

fn a_row_has_the_same_bits_in_any_batch(device: &Device) -> Outcome {
    use Reduction::*;
    let (cpu, len) = (Device::cpu(), 1500);
    let reductions =
        if *device == cpu { Reduction::ALL } else { &[Var, Logsumexp, Softmax, LayerNorm] };
    let row = noise([len], 1, &cpu)?;
    for (batch, axis) in [(2, 1), (7, 1), (130, 1), (3, 0), (64, 0)] {
        let mut x = noise(if axis == 1 { [batch, len] } else { [len, batch] }, 2, &cpu)?;
        x.view_mut().index(1 - axis, batch - 1)?.assign(&row)?;
        let x = x.to_device(device)?;
        for &reduction in reductions {
            let results = reduction.of(&x, Axes::keep(axis)).eval()?.to_device(&cpu)?;
            let last = results.index(1 - axis, batch - 1)?.to_device(&cpu)?;
            let what = format!("{reduction:?} of {:?}", x.shape());
            assert_same_bits(&last, &reduction.of(&row, Axes::keep(0)).eval()?, &what)?;
        }
    }
    Ok(())
}

/// An expression of two tensors, which passes its steps through the function that it is given.
type Formula = fn([Expr<'static>; 2], fn(Expr<'static>) -> Expr<'static>) -> Expr<'static>;

fn assert_fusion_is_exact(formulas: &[Formula], shape: &[usize], device: &Device) -> Result<()> {
    let inputs = |device| -> Result<_> {
        Ok([noise(shape, 1, device)?.into(), noise(shape, 2, device)?.into()])
    };
    let cpu = Device::cpu();
    for (number, formula) in formulas.iter().enumerate() {
        let fused = formula(inputs(device)?, |step| step).eval()?;
        let stepped = formula(inputs(&cpu)?, |step| step.eval().unwrap().into()).eval()?;
        assert_same_bits(&fused, &stepped, &format!("formula {number} on {shape:?}"))?;
    }
    Ok(())
}

fn row_programs_have_the_bits_of_their_steps(device: &Device) -> Outcome {
    let formulas: [Formula; 5] = [
        |[x, y], step| step(step(x - y).square()).mean(-1),
        // A product and the addition after it must not become one operation.
        |[x, y], step| step(step(x * y).sum(0)).abs(),
        // Both casts round, although the sum works in f32.
        |[x, y], step| step(step(x.cast(DType::BF16)).sum(Axes::keep(1))) * y,
        |[x, y], step| {
            let centred = step(&x - step(x.mean(Axes::keep(1))));
            let scaled = step(&centred / step(step(centred.abs()).max(Axes::keep(1))));
            step(scaled * y).sum(1)
        },
        |[x, y], step| step(step(x.softmax(1)) * y).argmax(1),
    ];
    let shapes = [[37, 100], [2, 40_000], [1100, 6]];
    Ok(shapes.iter().try_for_each(|shape| assert_fusion_is_exact(&formulas, shape, device))?)
}

/// The CPU goes row by row, overlaps the last strips and tiles, and sums groups in registers.
#[test]
fn weighted_rows_of_any_length_have_the_bits_of_their_steps() -> Outcome {
    type Step = for<'a> fn(Expr<'a>) -> Expr<'a>;
    fn outputs<'a>(x: &Expr<'a>, weight: &Expr<'a>, step: Step) -> [Expr<'a>; 6] {
        let rows = || Axes::keep(1);
        let centred = step(x - step(x.mean(rows())));
        let spread = step(step(step(&centred * weight).square()).sum(rows()));
        let (scaled, squares) = (step(step(&centred / &spread) * weight), step(x.square()));
        [
            step(&scaled + weight),
            step(step(step(scaled.abs()) + &spread) * weight).max(rows()),
            step(step(&squares - weight) * 3).sum(rows()),
            step(step(x.abs()) * weight).sum(rows()),
            // These terms are read again, so they must be kept.
            step(squares.sum(rows())) + squares,
            step(weight * 2) + step(x.take_along_axis(1, step(x.argmax(rows())))),
        ]
    }
    let cpu = Device::cpu();
    let whole = [8, 24, 64, 72, 256, 264, 520, 1032, 4104, 16_392, 40_008];
    let lens = whole.into_iter().chain([1, 63, 65, 71, 100, 127, 255, 511, 1001, 1025, 16_387]);
    for (len, dtype) in lens.flat_map(|len| [(len, DType::F32), (len, DType::F64)]) {
        let x = noise([2 + 17_000 / len.max(100), len], 1, &cpu)?.cast(dtype).eval()?;
        let weights = noise([len], 2, &cpu)?.cast(dtype).eval()?;
        for weight in [weights.view(), weights.view().flip(0)?].map(Expr::from) {
            let stepped = outputs(&(&x).into(), &weight, |step| step.eval().unwrap().into());
            let fused = outputs(&(&x).into(), &weight, |step| step);
            let together = stridewise::eval_all(fused.clone())?;
            for (number, expected) in stepped.iter().enumerate() {
                let what = format!("output {number} on {:?} in {dtype}", x.shape());
                let expected = expected.eval()?;
                assert_same_bits(&fused[number].eval()?, &expected, &what)?;
                assert_same_bits(&together[number], &expected, &what)?;
            }
        }
    }
    Ok(())
}

fn folds_of_folds_have_the_bits_of_their_steps(device: &Device) -> Outcome {
    let formulas: [Formula; 6] = [
        |[x, _], step| step(step(x.sum(2)).max(0)).mean(0),
        |[x, y], step| step(step(x.sum(Axes::keep(0))) * y).var([1, 2]),
        |[x, _], step| step(&x - step(x.mean(Axes::keep(0)))) - step(x.mean(Axes::keep(2))),
        |[x, _], step| step(x.softmax(1)).softmax(2),
        // On a cube, a result that has dropped an axis lines up with other rows than its own.
        |[x, y], step| step(step(x.sum(2)) + y).sum(2),
        |[x, _], step| {
            let sums = step(x.sum(2));
            step(step(&sums + x).max(2)) + sums
        },
    ];
    let shapes = [[4; 3], [33; 3]];
    Ok(shapes.iter().try_for_each(|shape| assert_fusion_is_exact(&formulas, shape, device))?)
}

fn sum_to_undoes_a_broadcast(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&Vec::from_iter(1..=12u8), [2, 3, 2], device)?;
    for (shape, sums) in [
        (&[][..], &[78][..]),
        (&[2], &[36, 42]),
        (&[3, 1], &[18, 26, 34]),
        (&[2, 1, 2], &[9, 12, 27, 30]),
        (&[2, 3, 2], &Vec::from_iter(1..=12u64)),
    ] {
        let found = x.sum_to(shape).eval()?;
        assert_eq!((found.shape(), &found.to_vec::<u64>()?[..]), (shape, sums));
    }
    Ok(())
}

fn more_steps_or_tensors_than_a_kernel_takes_are_reduced(device: &Device) -> Outcome {
    let (cpu, shape) = (Device::cpu(), [3, 70]);
    let operands = |device: &Device| -> Result<[Expr<'static>; 2]> {
        let terms = (0..40).map(|seed| noise(shape, seed, device).map(Expr::from));
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let long = (0..300).fold(terms[0].clone(), |x, _| (x - &terms[1]).abs());
        Ok([long, terms.into_iter().reduce(|sum, term| sum + term).unwrap()])
    };
    for (fused, stepped) in operands(device)?.into_iter().zip(operands(&cpu)?) {
        let stepped = stepped.eval()?;
        for (reduction, axis) in
            [(Reduction::Argmax, 0), (Reduction::Var, 1), (Reduction::Softmax, 1)]
        {
            let [found, expected] =
                [fused.clone(), (&stepped).into()].map(|x| reduction.of(x, axis).eval());
            assert_same_bits(&found?, &expected?, &format!("{reduction:?}"))?;
        }
    }
    Ok(())
}

fn a_long_chain_of_reductions_needs_little_stack(device: &Device) -> Outcome {
    // Over one axis the links are stages of one job, and over two each is a job of its own.
    let chain = |axes: usize| {
        let x = Tensor::from_slice(&[1, 0, 0, 2], [2, 2], device)?;
        let link = |most, link: usize| (&x + most).max(Axes::keep(link % axes));
        (0..2000).fold(Expr::from(0), link).eval()?.to_vec::<i32>()
    };
    std::thread::scope(|scope| {
        let small = std::thread::Builder::new().stack_size(256 << 10);
        let results = small.spawn_scoped(scope, || [1, 2].map(chain))?.join().unwrap();
        assert_eq!(results.into_iter().collect::<Result<Vec<_>>>()?, [[2000, 4000], [3998, 4000]]);
        Ok(())
    })
}

/// Each link carries the whole tensor. Were all earlier ones computed again in each pass, this would
/// take many minutes.
fn long_iterations_have_the_bits_of_their_steps(device: &Device) -> Outcome {
    fn link(x: Expr<'_>, axis: usize) -> Expr<'_> {
        &x / x.sum(Axes::keep(axis)) * 2 + (&x * 0.125).square()
    }
    let links = if *device == Device::cpu() { 3000 } else { 70 };
    for (axes, dtype) in [(1, DType::F16), (2, DType::F32)] {
        let mut x = (noise([5, 3], 2, device)?.abs() + 1).cast(dtype).eval()?;
        let mut stepped = x.try_clone()?;
        for round in 0..links {
            stepped.update(|x| link(x, round % axes))?;
        }
        x.update(|x| (0..links).fold(x, |x, round| link(x, round % axes)))?;
        assert!(x.isfinite().all(..).eval()?.item::<bool>()?);
        assert_same_bits(&x, &stepped, &format!("{axes} axes"))?;
    }
    Ok(())
}
