//! Prints, as JSON, the milliseconds that stridewise and the Rust peers take on each workload.
//! `peers.py` runs this and adds NumPy. All write large results into a ready output, except candle,
//! which cannot.

use std::hint::black_box;
use std::time::Instant;

use candle_core::DType::BF16;
use ndarray::{Array1, Array2, ArrayView1, ArrayViewMut1, Axis, Zip, s};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde_json::json;
use stridewise::{DType, Device, Fill, Generator, INFER, Tensor};

const SIDE: usize = 4096;
/// The side of a stencil's grid, which fits in the caches.
const GRID: usize = 1024;

/// Of at least nine runs, and at least a second of them.
fn median_ms<T>(mut run: impl FnMut() -> T) -> f64 {
    let mut time = || {
        let start = Instant::now();
        black_box(run());
        start.elapsed().as_secs_f64() * 1e3
    };
    let (begun, mut times) = (Instant::now(), Vec::new());
    while times.len() < 9 || begun.elapsed().as_secs() < 1 {
        times.push(time());
    }
    times.sort_by(f64::total_cmp);
    times[times.len() / 2]
}

/// The same random values for each library.
fn operand(low: f32, high: f32, rng: &mut SmallRng) -> (Tensor, Array2<f32>, candle_core::Tensor) {
    let values: Vec<_> = (0..SIDE * SIDE).map(|_| rng.random_range(low..high)).collect();
    (
        Tensor::from_slice(&values, [SIDE, SIDE], &Device::cpu()).unwrap(),
        Array2::from_shape_vec((SIDE, SIDE), values.clone()).unwrap(),
        candle_core::Tensor::from_vec(values, (SIDE, SIDE), &candle_core::Device::Cpu).unwrap(),
    )
}

fn softmax(mut out: ArrayViewMut1<f32>, x: ArrayView1<f32>) {
    let peak = x.fold(f32::NEG_INFINITY, |peak, &x| peak.max(x));
    out.zip_mut_with(&x, |out, x| *out = (x - peak).exp());
    out *= out.sum().recip();
}

fn layer_norm(
    mut out: ArrayViewMut1<f32>,
    x: ArrayView1<f32>,
    weight: &Array1<f32>,
    bias: &Array1<f32>,
) {
    let mean = x.sum() / SIDE as f32;
    out.zip_mut_with(&x, |out, x| *out = x - mean);
    let scale = (out.dot(&out) / SIDE as f32 + 1e-5).sqrt().recip();
    Zip::from(out).and(weight).and(bias).for_each(|out, w, b| *out = *out * scale * w + b);
}

/// One step of the heat equation, as a plain loop.
fn stencil(out: &mut [f32], x: &[f32]) {
    out.par_chunks_mut(GRID).skip(1).zip(x.par_windows(3 * GRID).step_by(GRID)).for_each(
        |(out, x)| {
            let (above, row, below) = (&x[..GRID], &x[GRID..2 * GRID], &x[2 * GRID..3 * GRID]);
            for at in 1..GRID - 1 {
                let around = above[at] + below[at] + row[at - 1] + row[at + 1];
                out[..GRID][at] = row[at] + 0.2 * (around - 4.0 * row[at]);
            }
        },
    );
}

fn main() {
    let mut rng = SmallRng::seed_from_u64(0);
    let [(x, xa, xc), (y, ya, yc), (z, za, zc)] = [(); 3].map(|()| operand(0.5, 3.5, &mut rng));
    let [(s, sa, _), (q, qa, _)] = [1.1, 0.1].map(|low| operand(low, 10.0, &mut rng));
    let (row, row_c) = (y.index(0, 0).unwrap(), yc.get(0).unwrap());
    let row_a: Array1<f32> = ya.row(0).to_owned();
    let mut out = Tensor::zeros([SIDE, SIDE], DType::F32, &Device::cpu()).unwrap();
    let mut array = Array2::<f32>::ones((SIDE, SIDE));
    let gaussian = Fill::gaussian(0.0, 1.0, Generator::new(0).next_key());
    let band = SIDE.div_ceil(rayon::current_num_threads());
    let zeta = |s: f32, q: f32| spec_math::cephes64::zeta(s.into(), q.into()) as f32;

    let grid = x.reshape([INFER, GRID]).unwrap().slice(0, ..GRID).unwrap();
    let shifted = |down, right| {
        let rows = grid.view().slice(0, down..down + GRID - 2).unwrap();
        rows.slice(1, right..right + GRID - 2).unwrap()
    };
    let pairs = x.reshape([INFER, 2]).unwrap();
    let pairs_a = xa.to_shape((SIDE * SIDE / 2, 2)).unwrap();
    let (halves, halves_c) = (x.cast(DType::BF16).eval().unwrap(), xc.to_dtype(BF16).unwrap());
    let mut out_halves = Tensor::zeros_like(&halves).unwrap();

    let times = json!({
        "add": {
            "stridewise": median_ms(|| out.assign(&x + &y).unwrap()),
            "ndarray": median_ms(|| Zip::from(&mut array).and(&xa).and(&ya)
                .par_for_each(|out, x, y| *out = x + y)),
            "candle": median_ms(|| (&xc + &yc).unwrap()),
        },
        "add_row": {
            "stridewise": median_ms(|| out.assign(&x + &row).unwrap()),
            "ndarray": median_ms(|| Zip::from(&mut array).and(&xa).and_broadcast(&row_a)
                .par_for_each(|out, x, y| *out = x + y)),
            "candle": median_ms(|| xc.broadcast_add(&row_c).unwrap()),
        },
        "pow": {
            "stridewise": median_ms(|| out.assign(x.pow(&y)).unwrap()),
            "ndarray": median_ms(|| Zip::from(&mut array).and(&xa).and(&ya)
                .par_for_each(|out, x, &y| *out = x.powf(y))),
            "candle": median_ms(|| xc.pow(&yc).unwrap()),
        },
        "chain5": {
            "stridewise": median_ms(|| out.assign((&x * &y + &z).trunc() * &x + &y).unwrap()),
            "ndarray": median_ms(|| Zip::from(&mut array).and(&xa).and(&ya).and(&za)
                .par_for_each(|out, x, y, z| *out = (x * y + z).trunc() * x + y)),
            // candle has no trunc; on these positive values floor is the same.
            "candle": median_ms(|| (((&xc * &yc).unwrap() + &zc).unwrap().floor() * &xc)
                .and_then(|product| product + &yc).unwrap()),
        },
        "zeta": {
            "stridewise": median_ms(|| out.assign(s.zeta(&q)).unwrap()),
            "ndarray": median_ms(|| Zip::from(&mut array).and(&sa).and(&qa)
                .par_for_each(|out, &s, &q| *out = zeta(s, q))),
        },
        "gaussian": {
            "stridewise": median_ms(|| out.fill(gaussian.clone()).unwrap()),
            "ndarray": median_ms(|| array.axis_iter_mut(Axis(0)).into_par_iter().enumerate()
                .for_each(|(seed, mut row)| {
                    let mut rng = SmallRng::seed_from_u64(seed as u64);
                    row.map_inplace(|out| *out = rng.sample(rand_distr::StandardNormal));
                })),
            "candle": median_ms(|| xc.randn_like(0.0, 1.0).unwrap()),
        },
        "stencil": {
            "stridewise": median_ms(|| {
                let around = shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2);
                let next = shifted(1, 1) + 0.2 * (around - 4.0 * shifted(1, 1));
                let rows = out.view_mut().reshape([INFER, GRID]).unwrap().slice(0, 1..GRID - 1);
                rows.unwrap().slice(1, 1..GRID - 1).unwrap().assign(next).unwrap()
            }),
            "ndarray": median_ms(|| stencil(array.as_slice_mut().unwrap(),
                &xa.as_slice().unwrap()[..GRID * GRID])),
        },
        "swap_pairs": {
            "stridewise": median_ms(|| out.view_mut().reshape([INFER, 2]).unwrap()
                .assign(pairs.view().flip(1).unwrap() * 2.0).unwrap()),
            "ndarray": median_ms(|| for side in 0..2 {
                let mut out = array.view_mut().into_shape_with_order(pairs_a.dim()).unwrap();
                Zip::from(out.slice_mut(s![.., side])).and(pairs_a.slice(s![.., 1 - side]))
                    .par_for_each(|out, x| *out = x * 2.0);
            }),
        },
        "gelu_bf16": {
            "stridewise": median_ms(|| out_halves.assign(halves.gelu()).unwrap()),
            "candle": median_ms(|| halves_c.gelu_erf().unwrap()),
        },
        "sum_rows": {
            "stridewise": median_ms(|| x.sum(1).eval().unwrap()),
            "ndarray": median_ms(|| Zip::from(xa.rows()).par_map_collect(|row| row.sum())),
            "candle": median_ms(|| xc.sum(1).unwrap()),
        },
        "sum_columns": {
            "stridewise": median_ms(|| x.sum(0).eval().unwrap()),
            "ndarray": median_ms(|| xa.axis_chunks_iter(Axis(0), band).into_par_iter()
                .map(|rows| rows.sum_axis(Axis(0))).reduce_with(|a, b| a + b)),
            "candle": median_ms(|| xc.sum(0).unwrap()),
        },
        "softmax": {
            "stridewise": median_ms(|| out.assign(x.softmax(1)).unwrap()),
            "ndarray": median_ms(|| Zip::from(array.rows_mut()).and(xa.rows())
                .par_for_each(softmax)),
            "candle": median_ms(|| candle_nn::ops::softmax_last_dim(&xc).unwrap()),
        },
        "layer_norm": {
            "stridewise": median_ms(|| out.assign(x.layer_norm(1, &row, &row, 1e-5)).unwrap()),
            "ndarray": median_ms(|| Zip::from(array.rows_mut()).and(xa.rows())
                .par_for_each(|out, x| layer_norm(out, x, &row_a, &row_a))),
            "candle": median_ms(|| candle_nn::ops::layer_norm(&xc, &row_c, &row_c, 1e-5).unwrap()),
        },
    });
    println!("{times}");
}
