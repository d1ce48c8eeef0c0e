//! Reductions, softmax and the norms.

use stridewise::DType::{self, Bool, F16, F32, F64, I8, I64, U8, U64};
use stridewise::{Axes, ErrorKind, Expr, Result};

use crate::{assert_all_near, ones, refusal, tensor, values};

const ROW: [f64; 4] = [1.0, 6.0, 3.0, 2.0];

/// A row gives the result for `ROW`, and the dtypes of the results for i8 and f16.
macro_rules! reductions {
    ($($name:ident($($rest:expr),*) = $expected:expr, $of_i8:ident $of_f16:ident;)*) => {$(
        #[test]
        fn $name() -> Result<()> {
            let (x, mut other) = (tensor(&ROW, [4]), tensor(&ROW, [4]));
            let (view, view_mut) = (x.view(), other.view_mut());
            for form in [
                Expr::from(&x).$name(0 $(, $rest)*),
                x.$name(-1 $(, $rest)*),
                view.$name(.. $(, $rest)*),
                view_mut.$name([0] $(, $rest)*),
            ] {
                assert_all_near(form, &$expected);
            }
            for (dtype, expected) in [(I8, $of_i8), (F16, $of_f16)] {
                assert_eq!(ones(dtype).$name(0 $(, $rest)*).eval()?.dtype(), expected);
            }
            Ok(())
        }
    )*};
}

fn total_of_exponentials() -> f64 {
    ROW.map(f64::exp).iter().sum()
}

reductions! {
    sum() = [12.0], I64 F16;
    prod() = [36.0], I64 F16;
    mean() = [3.0], F32 F16;
    var() = [3.5], F32 F16;
    std() = [3.5f64.sqrt()], F32 F16;
    var_corrected(1.0) = [14.0 / 3.0], F32 F16;
    std_corrected(0.5) = [2.0], F32 F16;
    min() = [1.0], I8 F16;
    max() = [6.0], I8 F16;
    argmin() = [0.0], I64 I64;
    argmax() = [1.0], I64 I64;
    any() = [1.0], Bool Bool;
    all() = [1.0], Bool Bool;
    count_nonzero() = [4.0], I64 I64;
    logsumexp() = [total_of_exponentials().ln()], F32 F16;
    norm() = [50f64.sqrt()], F32 F16;
    softmax() = ROW.map(|x| x.exp() / total_of_exponentials()), F32 F16;
    log_softmax() = ROW.map(|x| x - total_of_exponentials().ln()), F32 F16;
    layer_norm(4, 1, 0.5) = [-3.0, 7.0, 1.0, -1.0], F32 F16;
    rms_norm(2, 3.5) = [0.5, 3.0, 1.5, 1.0], F32 F16;
}

#[test]
fn axes_are_named_in_many_ways() -> Result<()> {
    let x = tensor(&[1, 2, 3, 4, 5, 6], [2, 3, 1]);
    let all: [Axes; 6] = [
        1usize.into(),
        (-2isize).into(),
        1i64.into(),
        [1, -1].into(),
        vec![1usize].into(),
        Axes::from(&[1][..]),
    ];
    all.into_iter().for_each(|axes| assert_eq!(values(x.sum(axes)), [6.0, 15.0]));
    assert_eq!(x.sum([0, 2]).shape()?, [3]);
    assert_eq!(x.sum(Axes::keep(1)).shape()?, [2, 1, 1]);
    assert_eq!(values(x.sum_to([3, 1])), [5.0, 7.0, 9.0]);
    assert_eq!(values(x.view().sum_to([])), values(Expr::from(&x).sum_to([1])));
    assert_eq!(refusal(x.sum(3).eval()), Some(ErrorKind::Shape));
    assert_eq!(refusal(x.sum([1, -2]).eval()), Some(ErrorKind::Shape));
    Ok(())
}

#[test]
fn empty_rows_ties_and_nan() -> Result<()> {
    let empty = tensor::<f32>(&[], [0]);
    let forms = [empty.sum(0), empty.prod(0), empty.any(0), empty.all(0), empty.logsumexp(0)];
    assert_eq!(forms.map(|form| values(form)[0]), [0.0, 1.0, 0.0, 1.0, f64::NEG_INFINITY]);
    assert!(values(empty.mean(0))[0].is_nan() && empty.max(0).eval().is_err());

    let x = tensor(&[2f32, 2.0, 1.0, f32::NAN], [2, 2]);
    assert_eq!(values(x.argmax(1)), [0.0, 1.0]);
    assert!(values(x.min(..))[0].is_nan());
    assert_eq!(ones(U8).sum(0).dtype()?, U64);
    Ok(())
}

/// The order that docs/reductions.md fixes.
fn pairwise<T: Copy>(mut row: Vec<T>, join: fn(T, T) -> T) -> T {
    while row.len() > 1 {
        row = row.chunks(2).map(|pair| pair.iter().copied().reduce(join).unwrap()).collect();
    }
    row[0]
}

#[test]
fn the_order_of_a_sum_is_a_stable_format() -> Result<()> {
    for [rows, columns] in [[1, 3], [7, 1], [5, 13], [32, 32], [37, 129], [301, 1001]] {
        // Terms of many sizes and both signs, so that nearly every addition rounds.
        let term = |place: usize| ((place * 7919 % 2003) as f64 - 1001.0) / (place % 97 + 3) as f64;
        let wide = Vec::from_iter((0..rows * columns).map(term));
        let narrow = Vec::from_iter(wide.iter().map(|&term| term as f32));
        let factors = Vec::from_iter(wide.iter().map(|term| 1.0 + term / 1e4));
        let stored =
            |terms: &[f64], dtype: DType| tensor(terms, [rows, columns]).cast(dtype).eval();

        let x = stored(&wide, F32)?;
        let expected = pairwise(narrow.clone(), |a, b| a + b);
        assert_eq!(x.sum(..).eval()?.item::<f32>()?, expected);
        let by_columns = x.transpose(0, 1)?.to_row_major()?;
        assert_eq!(by_columns.transpose(0, 1)?.sum(..).eval()?.item::<f32>()?, expected);
        let each = narrow.chunks(columns).map(|row| pairwise(row.to_vec(), |a, b| a + b));
        assert_eq!(by_columns.sum(0).eval()?.to_vec::<f32>()?, Vec::from_iter(each));

        assert_eq!(values(stored(&factors, F64)?.prod(..)), [pairwise(factors, |a, b| a * b)]);
        assert_eq!(values(stored(&wide, F64)?.sum(..)), [pairwise(wide, |a, b| a + b)]);

        let halves = x.cast(DType::BF16).eval()?;
        let expected = pairwise(halves.cast(F32).eval()?.to_vec::<f32>()?, |a, b| a + b);
        assert_eq!(halves.sum(..).eval()?.item::<half::bf16>()?, half::bf16::from_f32(expected));
    }
    Ok(())
}
