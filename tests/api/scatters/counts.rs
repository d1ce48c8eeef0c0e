//! `bincount` and `histogram`.

use fastrand::Rng;
use stridewise::DType::{self, F32, F64, I64};
use stridewise::{Device, ErrorKind, Expr, Program, Tensor};

use super::reference::Array;
use super::refusals::outcome;
use super::{index_dtypes, spread};
use crate::operations::value::Value;
use crate::support::{Outcome, assert_refused};

on_every_device!(
    bincount_of_every_dtype,
    bincount_around_each_border,
    a_value_on_an_edge_is_in_the_bin_above,
    histograms_of_every_dtype,
    edges_must_be_in_order,
    a_program_counts,
);

pub(super) fn counted(targets: &[usize], size: usize) -> Vec<i64> {
    let mut counts = vec![0; size];
    targets.iter().for_each(|&target| counts[target] += 1);
    counts
}

fn bincount_of_every_dtype(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(1);
    for (layout, dtype) in index_dtypes().enumerate() {
        let targets = spread(rng, 0, 7 * 43, 128);
        let x = Array::drawn(dtype, &[7, 43], |at| Value::Int(targets[at] as i128))
            .laid_out(device, layout)?;
        let x = x.view()?;
        for x in [Expr::from(&x), x.maximum(&x)] {
            assert_eq!(x.bincount(130).eval()?.to_vec::<i64>()?, counted(&targets, 130), "{dtype}");
        }
    }
    let bools = Tensor::from_slice(&[true, false, true], [3], device)?;
    assert_eq!(bools.bincount(2).eval()?.to_vec::<i64>()?, [1, 2]);
    assert_eq!(bools.slice(0, ..0)?.bincount(2).eval()?.to_vec::<i64>()?, [0, 0]);
    Ok(())
}

fn bincount_around_each_border(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(2);
    let longest = if device.is_cuda() { 1_000_003 } else { 33_000 };
    let cases = [
        (1, 1),
        (2048, 3),
        (2049, 3),
        (16_385, 4096),
        (16_385, 4097),
        (longest, 50_000),
        (9, 50_000),
    ];
    for (len, size) in cases {
        for how in 0..4 {
            let targets = spread(rng, how, len, size);
            let counts = Array::of_targets(&targets).on(device)?.bincount(size).eval()?;
            assert!(
                counts.to_vec::<i64>()? == counted(&targets, size),
                "{len} in {size}, spread {how}"
            );
        }
    }
    Ok(())
}

/// K53.
fn a_value_on_an_edge_is_in_the_bin_above(device: &Device) -> Outcome {
    let x = Tensor::from_slice(&Vec::from_iter((0..50).map(f64::from)), [50], device)?;
    assert_eq!(x.histogram(&x).eval()?.to_vec::<i64>()?, [&[1; 48][..], &[2]].concat());
    Ok(())
}

fn histograms_of_every_dtype(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(3);
    for (number, &dtype) in DType::ARITHMETIC.iter().enumerate() {
        for (edge_dtype, len) in [(dtype, [2, 3, 9][number % 3]), (F64, [6, 256, 257][number % 3])]
        {
            // Halves make many elements equal an edge, and many edges equal each other.
            let mut draw = |dtype| Value::Float(f64::from(rng.i8(-9..9)) / 2.0).cast(dtype);
            let mut edges = Array::drawn(edge_dtype, &[len], |_| draw(edge_dtype));
            edges.values.sort_by(|a, b| a.float().total_cmp(&b.float()));
            let mut x = Array::drawn(dtype, &[9, 31], |_| draw(dtype));
            for (at, odd) in
                [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.0].into_iter().enumerate()
            {
                x.values[at] = Value::Float(odd).cast(dtype);
            }
            let edge = |at: usize| edges.values[at].float();
            let holds = |bin: usize, x: f64| {
                edge(bin) <= x && (x < edge(bin + 1) || bin + 2 == len && x == edge(bin + 1))
            };
            let count = |bin| x.values.iter().filter(|x| holds(bin, x.float())).count() as i64;
            let (on_x, on_edges) =
                (x.laid_out(device, number)?, edges.laid_out(device, number / 4)?);
            let found = on_x.view()?.histogram(on_edges.view()?).eval()?.to_vec::<i64>()?;
            assert_eq!(found, Vec::from_iter((0..len - 1).map(count)), "{dtype} in {edge_dtype}");
        }
    }
    let edges = Tensor::from_slice(&[f32::NEG_INFINITY, 0.0, f32::INFINITY], [3], device)?;
    assert_eq!(edges.histogram(&edges).eval()?.to_vec::<i64>()?, [1, 2]);
    assert_eq!(edges.slice(0, ..0)?.histogram(&edges).eval()?.to_vec::<i64>()?, [0, 0]);
    Ok(())
}

fn edges_must_be_in_order(device: &Device) -> Outcome {
    let device = &device.new_stream()?;
    let x = Tensor::zeros([5], F32, device)?;
    for (edges, words) in [
        ([0.0, 1.0, 3.0, 2.0], "edge 3 of 4"),
        ([1.0, 0.0, 2.0, 3.0], "edge 1 of 4"),
        ([f32::NAN, 1.0, 2.0, 3.0], "edge 0 of 4"),
        ([0.0, f32::NAN, 2.0, 3.0], "edge 1 of 4"),
    ] {
        let edges = Tensor::from_slice(&edges, [4], device)?;
        let result = outcome(device, || x.histogram(&edges).eval());
        assert_refused(result, ErrorKind::Argument, &["histogram", words]);
    }
    Ok(())
}

fn a_program_counts(device: &Device) -> Outcome {
    let program = Program::new(|slots| {
        let (x, edges) = (slots.input(F32), slots.input(F32));
        [x.histogram(edges), x.cast(I64).bincount(3)]
    })?;
    let x = Tensor::from_slice(&[0.5f32, 2.5, 2.0, 1.5], [4], device)?;
    for (edges, expected) in [(&[0f32, 2.0][..], &[3][..]), (&[1.0, 2.0, 4.0], &[1, 2])] {
        let edges = Tensor::from_slice(edges, [edges.len()], device)?;
        let mut bins = Tensor::zeros([expected.len()], I64, device)?;
        let mut counts = Tensor::zeros([3], I64, device)?;
        program.run(&[x.view(), edges.view()], &[], &mut [bins.view_mut(), counts.view_mut()])?;
        assert_eq!(bins.to_vec::<i64>()?, expected);
        assert_eq!(counts.to_vec::<i64>()?, [1, 1, 2]);
    }
    Ok(())
}
