//! Joins short rows in one kernel. A kernel for each part would write pieces of sectors, which a GPU
//! must first read back.
//!
//! Each part is seen as a matrix of the result's width, whose rows run on into their neighbours, and
//! the column chooses among the parts.

use stridewise_kernels::dtype::DType;

use super::join::put;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::memory::SECTOR_BYTES;
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View};

/// Every part is loaded for every element. Within these limits the caches absorb that.
const MAX_PARTS: usize = 8;
const MAX_ROW_BYTES: usize = 8 << 10;
/// Below this the parts' writes meet in the cache, and the margins' launch costs more than is saved.
const MIN_BYTES: usize = 4 << 20;

/// Row-major parts, as matrices with equally many rows.
pub(super) struct Weave<'a> {
    parts: Vec<&'a Region>,
    rows: usize,
    /// The rows at either end from which a run would leave some part.
    margin: usize,
}

impl<'a> Weave<'a> {
    /// None unless joining `parts` along `axis` of `joined` gains by it.
    pub fn of(parts: &'a [Expr<'_>], joined: &Tensor, axis: usize) -> Option<Self> {
        let (rows, size) =
            (joined.shape()[..axis].iter().product::<usize>(), joined.dtype().size());
        let is_large = joined.len() * size >= MIN_BYTES && *joined.device() != Device::cpu();
        if !is_large || joined.len() / rows * size > MAX_ROW_BYTES || parts.len() > MAX_PARTS {
            return None;
        }
        let plain = |part: &'a Expr<'_>| {
            part.node().ok()?.region().filter(|Region { dtype, layout, .. }| {
                *dtype == joined.dtype() && layout.is_row_major() && layout.len() > 0
            })
        };
        let parts: Vec<_> = parts.iter().map(plain).collect::<Option<_>>()?;
        let widths = || parts.iter().map(|part| part.layout.len() / rows);
        let margin = (joined.len() / rows).div_ceil(widths().min()?);
        let splits_sectors = widths().any(|width| !(width * size).is_multiple_of(SECTOR_BYTES));
        (parts.len() > 1 && splits_sectors && rows >= 16 * margin).then_some(Self {
            parts,
            rows,
            margin,
        })
    }

    pub fn write(&self, call: &str, joined: &mut Tensor) -> Result<()> {
        let (&Self { rows, margin, .. }, target) = (self, joined.view_mut().region);
        let total = target.layout.len() / rows;
        let (body, margins) = ([rows - 2 * margin, total], [2, margin, total]);
        let to_margins = |pitch| [(rows - margin) * pitch, pitch, 1];
        let column = Expr::index(Layout::row_major(&[total])?).cast(DType::U32);
        let (mut start, mut woven) = (0, None::<[Expr<'_>; 2]>);
        // SAFETY: each window lies in its row-major region. Those of the parts are only read, and
        // those of the target do not overlap themselves.
        unsafe {
            for part in &self.parts {
                let width = part.layout.len() / rows;
                let run: View<'_> = window(part, margin * width - start, body, [width, 1])?;
                // With a filler, a gather may leave the part.
                let whole: View<'_> = window(part, 0, [rows * width], [1])?;
                let places = Layout::strided(&margins, &to_margins(width).map(usize::cast_signed))?;
                let ends = Expr::from(whole).take_or(0, Expr::index(places) - start as u64, false);
                let is_earlier = column.less(start as u32);
                woven = Some(match woven {
                    Some([inner, outer]) => {
                        [is_earlier.select(inner, run), is_earlier.select(outer, ends)]
                    }
                    None => [run.into(), ends],
                });
                start += width;
            }
            let [inner, outer] = woven.expect("there are parts");
            put(call, window(&target, margin * total, body, [total, 1])?, inner)?;
            put(call, window(&target, 0, margins, to_margins(total))?, outer)
        }
    }
}

/// # Safety
/// As for [`TensorView::from_raw_parts`], from element `first` of the region.
unsafe fn window<Borrow, const RANK: usize>(
    region: &Region,
    first: usize,
    shape: [usize; RANK],
    strides: [usize; RANK],
) -> Result<TensorView<Borrow>> {
    let (address, strides) =
        (region.address() + (first * region.dtype.size()) as u64, strides.map(|s| s as isize));
    // SAFETY: passed on from the caller.
    unsafe { TensorView::from_raw_parts(address, region.dtype, shape, strides, &region.device) }
}
