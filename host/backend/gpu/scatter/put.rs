//! Puts. Each thread writes straight to its target.

use stridewise_kernels::scatter::put::{FIND_LAST, FindLast, RANK, WRITE, Write};

use super::launch::{checks, of_threads};
use crate::backend::gpu::launch::Config;
use crate::backend::gpu::properties::VECTOR_BYTES;
use crate::backend::gpu::tuning::scatter::MAX_COMPARED_INDICES;
use crate::backend::gpu::whole_launch::Address::{self, Read, Wide, Written};
use crate::backend::gpu::whole_launch::Array;
use crate::backend::gpu::whole_launch::Number::{Fixed, Given};
use crate::base::layout::Shape;
use crate::job::iter_space::IterSpace;
use crate::job::operand::Operand;
use crate::job::plan::PlanBuilder;
use crate::job::scatter::PutJob;

const STRATEGY: &str = "put";
/// A launch numbers its threads in 32 bits.
const MAX_POINTS: usize = 1 << 31;

pub(crate) fn add_put(plan: &mut PlanBuilder<Config>, job: &PutJob, mut space: IterSpace) {
    let [outer, len, inner] = job.index_shape;
    let (indices, size) = (Array::of(&space.operands[1], outer * len * inner), job.indexing.size);
    let mut last_positions = Address::Null;
    if len > MAX_COMPARED_INDICES {
        let places = Array::temporary(plan, size_of::<u32>(), outer * size * inner);
        for is_second in [0, 1] {
            let arguments = FindLast {
                last_positions: Written(places),
                is_second: Fixed(is_second),
                count: Given(indices.len),
                len: Given(len),
                inner: Given(inner),
                indices: Read(indices),
                format: checks(job.indexing, job.index_dtype).0,
                size: Wide(size as u64),
            };
            of_threads(STRATEGY, &FIND_LAST, indices.len, indices.len).add(plan, arguments);
        }
        last_positions = Read(places);
    }
    while widen(&mut space) {}
    Writes { job, indices, last_positions }.add(plan, &space);
}

/// Makes each two neighbouring elements one, if they share an index and every access stays aligned.
fn widen(space: &mut IterSpace) -> bool {
    let [result, indices, values] = &mut space.operands[..] else {
        unreachable!("a put has three")
    };
    let wider = 2 * result.width;
    let allows = |operand: &Operand| {
        let mut offsets = operand.strides[1..]
            .iter()
            .copied()
            .chain([operand.address.cast_signed(), operand.extra.stride()]);
        operand.strides[0] == operand.width as i64
            && offsets.all(|offset| offset % wider as i64 == 0)
    };
    let is_possible = wider <= VECTOR_BYTES
        && space.sizes[0].is_multiple_of(2)
        && indices.strides[0] == 0
        && allows(result)
        && allows(values);
    if is_possible {
        space.sizes[0] /= 2;
        for operand in [result, values] {
            (operand.width, operand.strides[0]) = (wider, wider as i64);
        }
    }
    is_possible
}

struct Writes<'a> {
    job: &'a PutJob,
    indices: Array,
    last_positions: Address,
}

impl Writes<'_> {
    /// Only the last write to an element is made, so the space may be cut anywhere.
    fn add(&self, plan: &mut PlanBuilder<Config>, space: &IterSpace) {
        let axes = 0..space.rank();
        let cut = match space.len() {
            _ if space.rank() > RANK => axes.min_by_key(|&axis| space.sizes[axis]),
            points if points > MAX_POINTS => axes.max_by_key(|&axis| space.sizes[axis]),
            _ => return self.add_launch(plan, space),
        };
        let axis = cut.expect("a space has an axis");
        match space.sizes[axis] {
            1 => {
                let others = Shape::from_iter((0..space.rank()).filter(|&other| other != axis));
                self.add(plan, &IterSpace::merged(&space.sizes, &others, space.operands.clone()));
            }
            _ => space.halves(axis).iter().for_each(|half| self.add(plan, half)),
        }
    }

    fn add_launch(&self, plan: &mut PlanBuilder<Config>, space: &IterSpace) {
        let [result, indices, values] = &space.operands[..] else {
            unreachable!("a put has three")
        };
        let [(result_bytes, result_offset), (value_bytes, _)] = [result, values].map(|operand| {
            let extent = operand.extent(&space.sizes);
            let len = extent.end.wrapping_sub(extent.start) as usize;
            let bytes = Array { buffer: operand.buffer, address: extent.start, width: 1, len };
            (bytes, operand.address.wrapping_sub(extent.start))
        });
        // What is fixed for an axis that the space lacks costs the kernel nothing.
        let size = |axis: usize| space.sizes.get(axis).map_or(Fixed(1), |&size| Given(size));
        let stride = |operand: &Operand, axis: usize| {
            operand.strides.get(axis).map_or(Address::Null, |stride| Wide(stride.cast_unsigned()))
        };
        let index_stride = |axis: usize| {
            indices
                .strides
                .get(axis)
                .map_or(Fixed(0), |&stride| Given(stride as usize / indices.width))
        };
        let ([_, len, inner], (format, record, site)) =
            (self.job.index_shape, checks(self.job.indexing, self.job.index_dtype));
        let arguments = Write {
            result: Written(result_bytes),
            result_offset: Wide(result_offset),
            between_targets: Wide(result.extra.stride().cast_unsigned()),
            values: Read(value_bytes),
            width: Fixed(result.width as u32),
            points: Given(space.len()),
            size_0: size(0),
            size_1: size(1),
            size_2: size(2),
            result_stride_0: stride(result, 0),
            result_stride_1: stride(result, 1),
            result_stride_2: stride(result, 2),
            result_stride_3: stride(result, 3),
            value_stride_0: stride(values, 0),
            value_stride_1: stride(values, 1),
            value_stride_2: stride(values, 2),
            value_stride_3: stride(values, 3),
            index_stride_0: index_stride(0),
            index_stride_1: index_stride(1),
            index_stride_2: index_stride(2),
            index_stride_3: index_stride(3),
            first_position: Given(
                (indices.address - self.indices.address) as usize / indices.width,
            ),
            last_positions: self.last_positions,
            len: Given(len),
            inner: if inner == 1 { Fixed(1) } else { Given(inner) },
            indices: Read(self.indices),
            format,
            size: Wide(self.job.indexing.size as u64),
            record,
            site,
        };
        of_threads(STRATEGY, &WRITE, space.len(), space.len()).add(plan, arguments);
    }
}
