//! Medians and quantiles, from sorted rows.

use stridewise_kernels::dtype::DType;

use super::forward::forward;
use super::promotion::working;
use super::request::Rows;
use super::task::{Over, Request, Sort, Sorting, Task};
use super::{Axes, Expr};
use crate::base::element::Scalar;

impl Expr<'_> {
    /// The middle value over `axes`, or the mean of the two middle ones. See
    /// [`quantile`](Self::quantile).
    pub fn median(&self, axes: impl Into<Axes>) -> Self {
        self.quantile_by("median", axes.into(), 0.5)
    }

    /// The value at the index `q * (len - 1)` of each sorted row, interpolated linearly between its
    /// neighbours. `q` is from 0 to 1. A row that is empty or has a NaN gives NaN. The dtype is that of
    /// [`mean`](Self::mean). Evaluated together, several quantiles sort once.
    ///
    /// ```
    /// # use stridewise::Tensor;
    /// let x = Tensor::from_vec(vec![40.0f32, 10.0, 20.0, 30.0], [4])?;
    /// assert_eq!(x.quantile(.., 0.25).eval()?.item::<f32>()?, 17.5);
    /// # Ok::<(), stridewise::Error>(())
    /// ```
    #[doc(alias = "percentile")]
    pub fn quantile(&self, axes: impl Into<Axes>, q: f64) -> Self {
        self.quantile_by("quantile", axes.into(), q)
    }

    fn quantile_by(&self, name: &'static str, axes: Axes, q: f64) -> Self {
        let task = Task::Sort(Sort::Quantile(Scalar::new(q)));
        Request::new(name, task, Over::Axes(axes)).of([self.clone()])
    }
}

forward! {
    "Expr":
    median(axes: impl Into<Axes>)
    quantile(axes: impl Into<Axes>, q: f64)
}

impl Rows<'_> {
    /// The indices in a sorted row on either side of the quantile, and the share of the second.
    fn neighbours(&self, q: f64) -> ([usize; 2], f64) {
        let index = q * (self.len - 1) as f64;
        ([index.floor() as usize, index.ceil() as usize], index.fract())
    }

    /// For each row, the value at `rank` once it is sorted, and that value's position.
    fn ranked(&self, rank: usize) -> [Expr<'static>; 2] {
        let sorted = self.sorted_matrix(Sorting { is_descending: false, keep: None });
        sorted.map(|matrix| matrix.slice(1, rank..=rank).reshape(self.shape_of_result()))
    }

    fn unless_row_has_nan(&self, value: Expr<'static>) -> Expr<'static> {
        let [greatest, _] = self.ranked(self.len - 1);
        if self.dtype.is_float() { greatest.isnan().select(f64::NAN, value) } else { value }
    }

    pub(super) fn quantile(&self, q: f64) -> Expr<'static> {
        if self.len == 0 {
            return self.rounded(self.constant(Scalar::new(f32::NAN)));
        }
        let (ranks, share) = self.neighbours(q);
        let [low, high] = ranks.map(|rank| self.ranked(rank)[0].cast(working(self.dtype)));
        // Starting from the nearer neighbour keeps the result between the two.
        let between = match share {
            0.0 => return self.rounded(self.unless_row_has_nan(low)),
            0.5 => (&low + &high) * 0.5,
            ..0.5 => &low + (&high - &low) * share,
            _ => &high - (&high - &low) * (1.0 - share),
        };
        // This form serves where a neighbour is infinite, or their sum or difference overflows.
        let weighted = low * (1.0 - share) + high * share;
        self.rounded(self.unless_row_has_nan(between.isfinite().select(&between, weighted)))
    }

    pub(super) fn shares_in_quantile(&self, q: f64) -> Expr<'static> {
        if self.len == 0 {
            return self.as_float();
        }
        let ([low, high], share) = self.neighbours(q);
        let at = |rank, share| {
            let is_there = self.positions().equal(self.ranked(rank)[1].cast(DType::U64));
            is_there.select(self.number(share), 0)
        };
        self.unless_row_has_nan(at(low, 1.0 - share) + at(high, share))
    }
}
