//! Seeded property tests of shapes, strides and offsets, against naive index arithmetic.

use fastrand::Rng;
use stridewise::{DType, Device, Element, Error, Expr, Result, Tensor, TensorView, update_all};

use crate::support::Outcome;

on_every_device!(
    random_layouts_of_bytes,
    random_layouts_of_halves,
    random_layouts_of_words,
    random_layouts_of_doubles,
    several_permuted_operands_are_read_together,
    every_offset_and_length_is_copied_exactly,
    misaligned_rows_are_rewritten_up_to_their_ends,
    odd_transposes_are_added_to_misaligned_rows,
    values_for_short_rows_and_for_their_columns_are_repeated,
    outputs_of_different_layouts_are_updated_together,
    short_rows_are_reversed,
    values_that_repeat_within_a_block_reach_every_element,
);

/// A view of a row-major buffer: per axis a strided range, and then a permutation.
#[derive(Debug)]
struct Window {
    buffer: Vec<usize>,
    /// For each axis of the buffer: start, count and step.
    ranges: Vec<(usize, usize, isize)>,
    axes: Vec<usize>,
}

impl Window {
    /// A window of `shape`, with some axes cut down to size 1 if it `may_broadcast`.
    fn random(rng: &mut Rng, shape: &[usize], may_broadcast: bool) -> Self {
        let mut axes: Vec<_> = (0..shape.len()).collect();
        if rng.u8(..3) == 0 {
            rng.shuffle(&mut axes);
        }
        let (is_broadcast, is_padded, is_stepped) =
            (may_broadcast && rng.bool(), rng.u8(..3) == 0, rng.u8(..3) == 0);
        let (mut buffer, mut ranges) = (vec![0; shape.len()], vec![(0, 0, 0); shape.len()]);
        for (&axis, &size) in axes.iter().zip(shape) {
            let count = if is_broadcast && rng.bool() { 1 } else { size };
            let step = if is_stepped { rng.choice([1, 1, -1, -1, 2, -3]).unwrap() } else { 1isize };
            let mut pad = || if is_padded { rng.choice([0, 0, 1, 3, 16]).unwrap() } else { 0 };
            ranges[axis] = (pad(), count, step);
            buffer[axis] = ranges[axis].0 + Self::extent(count, step) + pad();
        }
        let window = Self { buffer, ranges, axes };
        if window.buffer_len() > 400_000 { Self::random(rng, shape, may_broadcast) } else { window }
    }

    fn extent(count: usize, step: isize) -> usize {
        (count - 1) * step.unsigned_abs() + 1
    }

    fn buffer_len(&self) -> usize {
        self.buffer.iter().product()
    }

    fn apply<B>(&self, mut view: TensorView<B>) -> Result<TensorView<B>> {
        for (axis, &(start, count, step)) in self.ranges.iter().enumerate() {
            view = view.slice_step(axis, start..start + Self::extent(count, step), step)?;
        }
        view.permute(&self.axes)
    }

    /// The place in the buffer of the element with row-major number `flat` in `shape`.
    fn place(&self, shape: &[usize], mut flat: usize) -> usize {
        let mut place = 0;
        for (&axis, &size) in self.axes.iter().zip(shape).rev() {
            let (start, count, step) = self.ranges[axis];
            let index = if count == 1 { 0 } else { flat % size };
            let index = if step > 0 { index } else { count - 1 - index };
            place += (start + index * step.unsigned_abs())
                * self.buffer[axis + 1..].iter().product::<usize>();
            flat /= size;
        }
        place
    }
}

/// Sizes on both sides of vector and tile borders, with enough elements for whole blocks.
fn random_shape(rng: &mut Rng) -> Vec<usize> {
    const SIZES: [usize; 20] =
        [1, 2, 3, 4, 5, 7, 8, 12, 16, 17, 32, 33, 48, 64, 96, 130, 256, 1000, 8192, 20011];
    loop {
        let shape: Vec<_> = (0..rng.usize(..=5)).map(|_| rng.choice(SIZES).unwrap()).collect();
        let len = shape.iter().fold(1usize, |len, &size| len.saturating_mul(size));
        if len < 40_000 && (len > 8000 || rng.u8(..16) == 0) {
            return shape;
        }
    }
}

/// `out = a - b` through random windows. Elements of `out` outside its window must stay.
fn random_layouts<A, B>(device: &Device, make_a: fn(u64) -> A, make_b: fn(u64) -> B) -> Outcome
where
    A: Element + Into<u64>,
    B: Element + Into<u64>,
{
    let mut rng = Rng::with_seed(size_of::<A>() as u64 * 10 + size_of::<B>() as u64);
    for _ in 0..60 {
        let shape = random_shape(&mut rng);
        let [at_out, at_a, at_b] =
            [false, true, true].map(|input| Window::random(&mut rng, &shape, input));
        let mut expected: Vec<_> = (0..at_out.buffer_len()).map(|_| make_a(rng.u64(..))).collect();
        let a: Vec<_> = (0..at_a.buffer_len()).map(|_| make_a(rng.u64(..))).collect();
        let b: Vec<_> = (0..at_b.buffer_len()).map(|_| make_b(rng.u64(..))).collect();
        let mut out = Tensor::from_slice(&expected, &at_out.buffer, device)?;
        let on_device = [
            Tensor::from_slice(&a, &at_a.buffer, device)?,
            Tensor::from_slice(&b, &at_b.buffer, device)?,
        ];

        let difference = at_a.apply(on_device[0].view())? - at_b.apply(on_device[1].view())?;
        at_out.apply(out.view_mut())?.assign(&difference)?;
        let fresh = difference.eval()?.broadcast_to(&shape)?.to_vec::<A>()?;

        for (flat, &fresh) in fresh.iter().enumerate() {
            let (a, b) = (a[at_a.place(&shape, flat)], b[at_b.place(&shape, flat)]);
            let value = make_a(a.into().wrapping_sub(b.into()));
            assert_eq!(fresh, value, "element {flat} of {shape:?}: {at_a:?} - {at_b:?}");
            expected[at_out.place(&shape, flat)] = value;
        }
        assert!(out.to_vec::<A>()? == expected, "{shape:?}: {at_out:?} = {at_a:?} - {at_b:?}");
    }
    Ok(())
}

fn random_layouts_of_bytes(device: &Device) -> Outcome {
    random_layouts(device, |bits| bits as u8, |bits| bits as u8)
}

fn random_layouts_of_halves(device: &Device) -> Outcome {
    random_layouts(device, |bits| bits as u16, |bits| bits as u16)?;
    random_layouts(device, |bits| bits as u16, |bits| bits as u8)
}

fn random_layouts_of_words(device: &Device) -> Outcome {
    random_layouts(device, |bits| bits as u32, |bits| bits as u16)?;
    random_layouts(device, |bits| bits as u32, |bits| bits as u8)
}

fn random_layouts_of_doubles(device: &Device) -> Outcome {
    random_layouts(device, |bits| bits, |bits| bits as u8)?;
    random_layouts(device, |bits| bits, |bits| bits)
}

/// The operands differ in width and share a permutation, so they share one tile.
fn several_permuted_operands_are_read_together(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(3);
    for _ in 0..60 {
        let shape = random_shape(&mut rng);
        let mut window = Window {
            buffer: shape.clone(),
            ranges: shape.iter().map(|&size| (0, size, 1)).collect(),
            axes: (0..shape.len()).collect(),
        };
        rng.shuffle(&mut window.axes);
        let values: Vec<_> = (0..window.buffer_len()).map(|_| rng.u8(..32)).collect();
        let bytes = Tensor::from_slice(&values, &shape, device)?;
        let dtypes = [DType::U8, DType::I16, DType::F32, DType::F64];
        let terms = (0..rng.usize(1..=4)).map(|_| bytes.cast(rng.choice(dtypes).unwrap()).eval());
        let terms = terms.collect::<Result<Vec<_>>>()?;
        let sum = terms.iter().try_fold(Expr::from(0), |sum, term| {
            Ok::<_, Error>(sum + window.apply(term.view())?)
        })?;
        let sum = sum.cast(DType::U8).eval_row_major()?;
        for (flat, found) in sum.to_vec::<u8>()?.into_iter().enumerate() {
            assert_eq!(
                found,
                terms.len() as u8 * values[window.place(sum.shape(), flat)],
                "{window:?}"
            );
        }
    }
    Ok(())
}

fn every_offset_and_length_is_copied_exactly(device: &Device) -> Outcome {
    const LEN: usize = 8300;
    let values: Vec<_> = (0..LEN).map(|index| (index % 251 + 1) as u8).collect();
    for dtype in [DType::U8, DType::F16, DType::F32, DType::F64] {
        let source = Tensor::from_slice(&values, [LEN], device)?.cast(dtype).eval()?;
        for from in 0..=16 / dtype.size() {
            for (to, len) in [(0, 8192), (1, 8250), (3, 2), (from, 8211)] {
                let mut out = Tensor::zeros([LEN], dtype, device)?;
                out.view_mut()
                    .slice(0, to..to + len)?
                    .assign(source.slice(0, from..from + len)?)?;
                let mut expected = vec![0; LEN];
                expected[to..to + len].copy_from_slice(&values[from..from + len]);
                assert!(
                    out.cast(DType::U8).eval()?.to_vec::<u8>()? == expected,
                    "{dtype} {from} {to} {len}"
                );
            }
        }
    }
    Ok(())
}

/// An odd pitch gives the rows every alignment, and the lengths give their ends every one too.
fn misaligned_rows_are_rewritten_up_to_their_ends(device: &Device) -> Outcome {
    const SHAPE: [usize; 2] = [150, 83];
    let level = |at: usize| (at % 101) as i32;
    let counting = Tensor::from_slice(&Vec::from_iter((0..150 * 83).map(level)), SHAPE, device)?;
    let dtypes = [DType::U8, DType::I16, DType::I32, DType::I64];
    for (dtype, other) in dtypes.into_iter().flat_map(|dtype| [(dtype, dtype), (dtype, DType::I32)])
    {
        let addend = counting.cast(other).eval()?;
        for len in 64..72 {
            let (mut out, addend) = (counting.cast(dtype).eval()?, addend.slice(1, ..len)?);
            out.view_mut().slice(1, 2..2 + len)?.update(|old| old + &addend)?;
            let is_written = |at: usize| (2..2 + len).contains(&(at % SHAPE[1]));
            let expected =
                (0..out.len()).map(|at| level(at) + if is_written(at) { level(at - 2) } else { 0 });
            let found = out.cast(DType::I32).eval()?.to_vec::<i32>()?;
            assert!(found.into_iter().eq(expected), "{dtype} and {other}, in rows of {len}");
        }
    }
    Ok(())
}

/// The widths end at several places in a realigned tile.
fn odd_transposes_are_added_to_misaligned_rows(device: &Device) -> Outcome {
    let level = |at: usize| (at % 101) as i32;
    let counting = |shape: [usize; 2], dtype| {
        let levels = Vec::from_iter((0..shape[0] * shape[1]).map(level));
        Tensor::from_slice(&levels, shape, device)?.cast(dtype).eval()
    };
    for dtype in [DType::U8, DType::I16, DType::I32, DType::I64] {
        let beside_borders = (669..=673).chain(717..=721).map(|len| (35, len));
        for (rows, len) in beside_borders.chain([(35, 209), (139, 561), (261, 331)]) {
            let (mut out, turned) =
                (counting([rows, len + 2], dtype)?, counting([len, rows], dtype)?);
            let turned = turned.transpose(0, 1)?;
            out.view_mut().slice(1, 1..=len)?.update(|old| old + turned)?;
            let expected = (0..out.len()).map(|at| match (at / (len + 2), at % (len + 2)) {
                (row, column) if (1..=len).contains(&column) => {
                    level(at) + level((column - 1) * rows + row)
                }
                _ => level(at),
            });
            let found = out.cast(DType::I32).eval()?.to_vec::<i32>()?;
            assert!(found.into_iter().eq(expected), "{dtype}, {rows} rows of {len}");
        }
    }
    Ok(())
}

fn values_for_short_rows_and_for_their_columns_are_repeated(device: &Device) -> Outcome {
    let rng = &mut Rng::with_seed(4);
    for len in 2..=17 {
        let rows = 20_000 / len;
        let [for_rows, for_columns] =
            [rows, len].map(|count| Vec::from_iter((0..count).map(|_| rng.u8(..))));
        let found = Tensor::from_slice(&for_rows, [rows, 1], device)?
            ^ Tensor::from_slice(&for_columns, [len], device)?;
        let expected = (0..rows * len).map(|at| for_rows[at / len] ^ for_columns[at % len]);
        assert!(found.eval()?.to_vec::<u8>()?.into_iter().eq(expected), "rows of {len}");
    }
    Ok(())
}

fn outputs_of_different_layouts_are_updated_together(device: &Device) -> Outcome {
    let mut rng = Rng::with_seed(7);
    for _ in 0..30 {
        let shape = random_shape(&mut rng);
        let [at_a, at_b] = [(); 2].map(|()| Window::random(&mut rng, &shape, false));
        let mut a: Vec<_> = (0..at_a.buffer_len()).map(|_| rng.i32(..)).collect();
        let mut b: Vec<_> = (0..at_b.buffer_len()).map(|_| rng.i16(..)).collect();
        let mut x = Tensor::from_slice(&a, &at_a.buffer, device)?;
        let mut y = Tensor::from_slice(&b, &at_b.buffer, device)?;

        update_all((at_a.apply(x.view_mut())?, at_b.apply(y.view_mut())?), |(x, y)| (&x + y, x))?;

        for flat in 0..shape.iter().product() {
            let (a, b) = (&mut a[at_a.place(&shape, flat)], &mut b[at_b.place(&shape, flat)]);
            (*a, *b) = (a.wrapping_add(i32::from(*b)), *a as i16);
        }
        assert!(
            x.to_vec::<i32>()? == a && y.to_vec::<i16>()? == b,
            "{shape:?}: {at_a:?}, {at_b:?}"
        );
    }
    Ok(())
}

/// The CPU's blocks start and end inside rows of three.
fn short_rows_are_reversed(device: &Device) -> Outcome {
    for dtype in [DType::U8, DType::U16, DType::U32, DType::U64] {
        for (len, rows) in (2..=5).flat_map(|len| [(len, 7), (len, 5001)]) {
            let numbers = Vec::from_iter((0..rows * len).map(|at| at as u64 % 251));
            let x = Tensor::from_slice(&numbers, [rows, len], device)?.cast(dtype).eval()?;
            let mut out = Tensor::zeros([rows, len], DType::U64, device)?;
            out.assign(x.view().flip(1)?)?;
            let expected = numbers.chunks(len).flat_map(|row| row.iter().rev().copied());
            assert!(out.to_vec::<u64>()?.into_iter().eq(expected), "{rows} x {len} of {dtype}");
        }
    }
    Ok(())
}

fn values_that_repeat_within_a_block_reach_every_element(device: &Device) -> Outcome {
    for (channels, skipped) in [(8, 0), (64, 0), (64, 3), (1024, 0), (2048, 0), (96, 0)] {
        let len = (5 * 4096 / channels + 1) * channels;
        let all = Tensor::from_slice(
            &Vec::from_iter(0..(skipped + len) as i32),
            [skipped + len],
            device,
        )?;
        let weights = Vec::from_iter((0..channels as i32).map(|channel| channel * 100_000));
        let x = all.slice(0, skipped..)?.reshape([len / channels, channels])?;
        let found = (x + Tensor::from_slice(&weights, [channels], device)?).eval()?;
        let expected = (0..len).map(|at| (skipped + at) as i32 + weights[at % channels]);
        assert_eq!(found.to_vec::<i32>()?, Vec::from_iter(expected), "{channels} channels");
    }
    Ok(())
}
