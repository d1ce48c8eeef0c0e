//! Operands too large for the CPU's caches, which are read ahead and written past them.

use stridewise::{Axes, DType, Device, Element, Result, Tensor, View, update_all};

use crate::support::Outcome;

/// Enough for every path, with an end that no strip or cache line shares.
const BYTES: usize = (16 << 20) + 1000;
const UNTOUCHED: u8 = 77;

/// Small whole numbers without a short period.
fn values(len: usize) -> Vec<u8> {
    (0..len).map(|at| (at.wrapping_mul(at) % 1009 % 50) as u8).collect()
}

fn bytes_of(view: View<'_>) -> Result<Vec<u8>> {
    view.cast(DType::U8).eval()?.into_vec()
}

fn chains_write_exactly_their_outputs<T: Element>() -> Outcome {
    let (len, cpu) = (BYTES / size_of::<T>(), Device::cpu());
    let values = values(len);
    let x = View::from_slice(&values, [len])?.cast(T::DTYPE).eval()?;
    // From a plain copy to more steps than one chain takes.
    for (offset, steps) in [(1, 0), (0, 1), (3, 5), (9, 40)] {
        let mut outputs = Tensor::full([2, len + 10], UNTOUCHED, T::DTYPE, &cpu)?;
        let (first, second) = outputs.view_mut().slice(1, offset..offset + len)?.split_at(0, 1)?;
        let halfway = (0..steps / 2).fold((&x).into(), |x: stridewise::Expr<'_>, _| x + 1);
        let whole = (steps / 2..steps).fold(halfway.clone(), |x, _| x + 1);
        update_all((first, second), |_| (halfway, whole))?;
        for (row, added) in [steps / 2, steps].into_iter().enumerate() {
            let mut expected = vec![UNTOUCHED; len + 10];
            expected[offset..].iter_mut().zip(&values).for_each(|(to, value)| *to = value + added);
            assert!(bytes_of(outputs.index(0, row)?)? == expected, "{steps} steps, row {row}");
        }
    }
    Ok(())
}

#[test]
fn chains_of_bytes() -> Outcome {
    chains_write_exactly_their_outputs::<u8>()
}

#[test]
fn chains_of_words() -> Outcome {
    chains_write_exactly_their_outputs::<f32>()
}

#[test]
fn chains_of_doubles() -> Outcome {
    chains_write_exactly_their_outputs::<i64>()
}

#[test]
fn row_programs() -> Outcome {
    for row_len in [5, 384, 1025, 20_001] {
        let rows = (BYTES / 4).div_ceil(row_len);
        let values = values(rows * row_len);
        let x = View::from_slice(&values, [rows, row_len])?.cast(DType::F32).eval()?;
        let raised = &x + 1;
        let found = (raised.max(Axes::keep(1)) - &raised + x.sum(Axes::keep(1)) % 7).eval()?;
        let expected = values.chunks(row_len).flat_map(|row| {
            let sum: usize = row.iter().map(|&value| usize::from(value)).sum();
            let peak = row.iter().max().unwrap();
            row.iter().map(move |value| peak - value + (sum % 7) as u8)
        });
        assert!(expected.eq(bytes_of(found.view())?), "rows of {row_len}");
    }
    Ok(())
}
