//! Random shapes, axes and layouts, and the rows that they make.

use fastrand::Rng;
use stridewise::{Device, Element, Result, Tensor, View};

#[derive(Clone, Debug)]
pub struct Problem {
    pub shape: Vec<usize>,
    /// In ascending order.
    pub axes: Vec<usize>,
}

impl Problem {
    /// Sizes gather at and beside powers of two, where strategies change.
    pub fn random(rng: &mut Rng, most_elements: usize) -> Self {
        let (mut shape, mut room) = (Vec::new(), most_elements);
        for _ in 0..rng.usize(1..5) {
            let power = 1 << rng.u32(..=room.ilog2());
            let size = match rng.u8(..5) {
                0 => power,
                1 => power + rng.usize(..3) - 1,
                2 => power / 4 * 3,
                3 => rng.usize(..=power).next_multiple_of(8),
                _ => rng.usize(..=power),
            };
            shape.push(size.clamp(1, room));
            room /= size.clamp(1, room);
        }
        rng.shuffle(&mut shape);
        let sure = rng.usize(..shape.len());
        let axes = (0..shape.len()).filter(|&axis| axis == sure || rng.u8(..3) == 0).collect();
        Self { shape, axes }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    /// For each row, the row-major places of its elements, in their row-major order.
    pub fn rows(&self) -> Vec<Vec<usize>> {
        let places = |is_reduced: bool| {
            let axes = (0..self.shape.len()).filter(|axis| self.axes.contains(axis) == is_reduced);
            axes.fold(vec![0], |places, axis| {
                let (size, stride) =
                    (self.shape[axis], self.shape[axis + 1..].iter().product::<usize>());
                places
                    .into_iter()
                    .flat_map(|place| (0..size).map(move |at| place + at * stride))
                    .collect()
            })
        };
        let within = places(true);
        places(false)
            .into_iter()
            .map(|start| within.iter().map(|place| start + place).collect())
            .collect()
    }
}

/// Values under some other layout than row-major.
pub struct Laid {
    memory: Tensor,
    /// For each axis of the memory: the logical axis, the indices skipped, and the step.
    axes: Vec<(usize, usize, isize)>,
}

impl Laid {
    pub fn new<T: Element>(
        values: &[T],
        shape: &[usize],
        rng: &mut Rng,
        device: &Device,
    ) -> Result<Self> {
        let mut order = Vec::from_iter(0..shape.len());
        if rng.bool() {
            rng.shuffle(&mut order);
        }
        let is_plain = rng.bool();
        let draw = |axis| match if is_plain { 9 } else { rng.u8(..8) } {
            0 => (axis, 1, 1),
            1 => (axis, 0, -1),
            2 => (axis, 0, 2),
            _ => (axis, 0, 1isize),
        };
        let axes = Vec::from_iter(order.iter().copied().map(draw));
        let sizes =
            axes.iter().map(|&(axis, skipped, step)| skipped + shape[axis] * step.unsigned_abs());
        let mut memory = Tensor::zeros(Vec::from_iter(sizes), T::DTYPE, &Device::cpu())?;
        let mut target = memory.view_mut();
        for (own, &(_, skipped, step)) in axes.iter().enumerate() {
            target = target.slice_step(own, skipped.., step)?;
        }
        target.assign(View::from_slice(values, shape)?.permute(order)?)?;
        Ok(Self { memory: memory.to_device(device)?, axes })
    }

    pub fn view(&self) -> Result<View<'_>> {
        let mut view = self.memory.view();
        for (own, &(_, skipped, step)) in self.axes.iter().enumerate() {
            view = view.slice_step(own, skipped.., step)?;
        }
        view.along(self.axes.len(), Vec::from_iter(self.axes.iter().map(|axis| axis.0)))
    }
}
