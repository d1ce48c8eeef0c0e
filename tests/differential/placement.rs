//! Where a tensor's elements lie in a larger buffer: once as a view, and once as plain arithmetic.

use std::fmt;

use fastrand::Rng;
use stridewise::{Result, TensorView};

/// Unused elements at each end of a buffer. This many keep any dtype aligned.
const GUARD: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub struct Placement {
    /// Elements past an aligned address.
    pub offset: usize,
    /// The axes in memory, outermost first.
    pub order: Vec<usize>,
    pub cuts: Vec<Cut>,
}

/// How an axis is sliced out of a longer one. A step of 0 broadcasts it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Cut {
    pub before: usize,
    pub step: isize,
    pub after: usize,
}

impl Cut {
    pub const WHOLE: Self = Self { before: 0, step: 1, after: 0 };

    /// From the first index that is kept to the last.
    fn reach(self, size: usize) -> usize {
        (size - 1) * self.step.unsigned_abs() + 1
    }
}

impl Placement {
    pub fn dense(rank: usize) -> Self {
        Self { offset: 0, order: (0..rank).collect(), cuts: vec![Cut::WHOLE; rank] }
    }

    pub fn random(rng: &mut Rng, rank: usize, may_repeat: bool) -> Self {
        let mut placement = Self::dense(rank);
        if rng.u8(..4) == 0 {
            placement.offset = rng.usize(1..16);
        }
        if rng.u8(..3) == 0 {
            rng.shuffle(&mut placement.order);
        }
        for _ in 0..rng.choice([0, 0, 1, 2]).unwrap().min(rank) {
            let cut = &mut placement.cuts[rng.usize(..rank)];
            match rng.u8(..6) {
                0 | 1 => cut.step = -1,
                2 => cut.step = rng.choice([2, 3, -2]).unwrap(),
                3 if may_repeat => cut.step = 0,
                _ => (cut.before, cut.after) = (rng.usize(..3), rng.usize(..3)),
            }
        }
        placement
    }

    /// The sizes of the axes before they are cut.
    fn extents(&self, shape: &[usize]) -> Vec<usize> {
        let extent = |(cut, &size): (&Cut, _)| cut.before + cut.reach(size) + cut.after;
        self.cuts.iter().zip(shape).map(extent).collect()
    }

    pub fn buffer_len(&self, shape: &[usize]) -> usize {
        self.offset + self.extents(shape).iter().product::<usize>() + 2 * GUARD
    }

    /// The tensor within `buffer`. Broadcast axes are left with size 1.
    pub fn view<B>(&self, buffer: TensorView<B>, shape: &[usize]) -> Result<TensorView<B>> {
        let extents = self.extents(shape);
        let mut inverse = Vec::from_iter(0..shape.len());
        inverse.sort_by_key(|&place| self.order[place]);
        let mut view = buffer
            .slice(0, GUARD + self.offset..self.buffer_len(shape) - GUARD)?
            .reshape(Vec::from_iter(self.order.iter().map(|&axis| extents[axis])))?
            .permute(inverse)?;
        for (axis, cut) in self.cuts.iter().enumerate() {
            let kept = cut.before..extents[axis] - cut.after;
            view = view.slice_step(axis, kept, if cut.step == 0 { 1 } else { cut.step })?;
        }
        Ok(view)
    }

    /// Each element's place in the buffer, in row-major order.
    pub fn places(&self, shape: &[usize]) -> Vec<usize> {
        let extents = self.extents(shape);
        let (mut first, mut pitch) = (GUARD + self.offset, 1);
        let mut strides = vec![0; shape.len()];
        for &axis in self.order.iter().rev() {
            let cut = self.cuts[axis];
            let skipped = if cut.step < 0 { cut.reach(shape[axis]) - 1 } else { 0 };
            first += (cut.before + skipped) * pitch;
            strides[axis] = cut.step * pitch as isize;
            pitch *= extents[axis];
        }
        strided_places(first, shape, &strides)
    }
}

/// For each element of shape `to`, the element of shape `from` that is broadcast to it.
pub fn broadcast_places(from: &[usize], to: &[usize]) -> Vec<usize> {
    let (mut strides, mut pitch) = (vec![0; to.len()], 1);
    for (stride, &size) in strides.iter_mut().rev().zip(from.iter().rev()) {
        *stride = if size == 1 { 0 } else { pitch };
        pitch *= size as isize;
    }
    strided_places(0, to, &strides)
}

fn strided_places(first: usize, shape: &[usize], strides: &[isize]) -> Vec<usize> {
    let mut places = vec![first];
    for (&size, &stride) in shape.iter().zip(strides) {
        let line =
            |start: usize| (0..size as isize).map(move |i| (start as isize + i * stride) as usize);
        places = places.into_iter().flat_map(line).collect();
    }
    places
}

impl fmt::Display for Placement {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.order.is_sorted() {
            true => write!(formatter, "row-major")?,
            false => write!(formatter, "axes in the order {:?}", self.order)?,
        }
        if self.offset != 0 {
            write!(formatter, ", {} past alignment", self.offset)?;
        }
        let mut cuts = self.cuts.iter().enumerate().filter(|(_, cut)| **cut != Cut::WHOLE);
        cuts.try_for_each(|(axis, cut)| write!(formatter, ", axis {axis} {cut:?}"))
    }
}
