//! Gives a plan its memory, and runs the jobs that result.

use std::mem::take;

use smallvec::{SmallVec, smallvec};

use super::lower::{AxisMap, Home, Lowering, Origin};
use super::plan::{Destination, Draft, Plan, Wanted};
use super::tape::Tape;
use super::verify;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::device::region::Region;
use crate::device::storage::Storage;
use crate::expr::node::Frame;
use crate::job::graph::Input;
use crate::job::walk::{ExtraAxis, Operand};
use crate::job::{Action, Job};
use crate::tensor::Tensor;

pub(super) struct Planned<'a> {
    pub job: Job,
    /// Those under which the caller knows the outputs.
    pub shapes: SmallVec<[&'a [usize]; 2]>,
    /// One for each operand.
    pub homes: SmallVec<[Home; 4]>,
    pub tape: Tape,
}

pub(super) struct Jobs<'a> {
    pub list: SmallVec<[Planned<'a>; 1]>,
    /// By number.
    pub temporaries: Vec<Option<(Storage, Region)>>,
}

impl<'a> Jobs<'a> {
    /// Puts each new tensor in its place in `new`. All memory is taken here, so that running out of
    /// it leaves the outputs as they were.
    pub fn new(plan: Plan<'a>, device: &Device, new: &mut [Option<Tensor>]) -> Result<Self> {
        let mut jobs = Self { list: SmallVec::new(), temporaries: Vec::new() };
        jobs.temporaries.resize_with(plan.temporaries, || None);
        for draft in plan.drafts.into_iter().rev() {
            jobs.add(draft, plan.bindings.outputs, device, new)?;
        }
        for (output, number) in plan.put_off {
            let to = plan.bindings.outputs[output];
            jobs.list.push(Planned {
                job: copy(jobs.temporary(number), to),
                shapes: smallvec![&to.layout.shape[..]],
                homes: smallvec![Home::Output(output), Home::Temporary(number)],
                tape: Tape::default(),
            });
        }
        Ok(jobs)
    }

    fn temporary(&self, number: usize) -> &Region {
        &self.temporaries[number].as_ref().expect("an earlier job writes it").1
    }

    fn add(
        &mut self,
        Draft { mut lowering, outputs, temporaries }: Draft<'a>,
        targets: &[&Region],
        device: &Device,
        new: &mut [Option<Tensor>],
    ) -> Result<()> {
        let Lowering { frame, steps, leaves, maps, has_idle_input, .. } = &mut *lowering;
        let (rank, mut numbers) = (frame.sizes.len(), temporaries.into_iter());
        let mut operands = Vec::with_capacity(outputs.len() + leaves.len());
        let mut homes = SmallVec::<[_; 4]>::new();
        for (leaf, input) in leaves.iter().zip(&steps.graph.inputs) {
            let (map, mut home) = (&maps[leaf.map], leaf.home);
            operands.push(match leaf.origin {
                Origin::Laid { address, layout, settings } => {
                    Operand { settings, ..operand(address, input.width(), layout, map, rank) }
                }
                Origin::Table(region, axis) => {
                    let Layout { shape, strides, .. } = &region.layout;
                    let stride = strides[axis] as i64 * input.width() as i64;
                    let last = shape[axis].saturating_sub(1);
                    let extra = ExtraAxis { last, stride, is_chunks: false };
                    Operand { extra, ..operand_of(region, map, rank) }
                }
                Origin::Earlier(_) => {
                    let number = numbers.next().expect("each such leaf has a temporary");
                    home = Home::Temporary(number);
                    operand_of(self.temporary(number), map, rank)
                }
            });
            homes.push(home);
        }
        for &(Wanted { shape, dtype, target, .. }, map) in &outputs {
            let layout = || layout_beside(shape, &maps[map], &steps.graph.inputs, &operands);
            let (region, home) = match target {
                Destination::Output(output) => (targets[output], Home::Output(output)),
                Destination::New(place) => {
                    let tensor = Tensor::uninitialised(layout()?, dtype, device)?;
                    (&new[place].insert(tensor).region, Home::Output(place))
                }
                Destination::Temporary(number) => {
                    let layout = layout()?;
                    let storage = Storage::scratch(layout.len() * dtype.size(), device)?;
                    let (device, origin) = (device.clone(), storage.address());
                    let region = Region { device, origin, dtype, layout };
                    (&self.temporaries[number].insert((storage, region)).1, Home::Temporary(number))
                }
            };
            operands.push(operand_of(region, &maps[map], rank));
            homes.push(home);
        }
        if *has_idle_input {
            steps.graph.idle_inputs().for_each(|input| operands[input].strides.fill(0));
        }
        operands.rotate_left(leaves.len());
        homes.rotate_left(leaves.len());
        let Frame { sizes: shape, reduced } = take(frame);
        let (graph, scalars) = (take(&mut steps.graph), take(&mut steps.scalars));
        self.list.push(Planned {
            job: Job { graph, scalars, shape, reduced, operands },
            shapes: outputs.iter().map(|(one, _)| one.shape).collect(),
            homes,
            tape: take(&mut steps.tape),
        });
        Ok(())
    }

    /// # Safety
    /// The plan's outputs must come from mutable views, and all that its nodes read from views of
    /// `device`, all still borrowed.
    pub unsafe fn run(self, device: &Device, action: Action) -> Result<()> {
        for Planned { job, shapes, .. } in self.list {
            if !job.shape.contains(&0) {
                // SAFETY: the caller vouches for the inputs and outputs, and the rest is new.
                unsafe { verify::execute(device, job, &shapes, action)? };
            }
        }
        Ok(())
    }
}

fn operand(origin: u64, width: usize, layout: &Layout, map: &AxisMap, rank: usize) -> Operand {
    let mut operand = Operand::new(origin, width, layout, 0);
    operand.strides.resize(rank, 0);
    for (own, axis) in map.pairs(&layout.shape) {
        operand.strides[axis] = layout.strides[own] as i64 * width as i64;
    }
    operand
}

fn operand_of(region: &Region, map: &AxisMap, rank: usize) -> Operand {
    operand(region.origin, region.dtype.size(), &region.layout, map, rank)
}

/// A layout for a new output, in the order of axes that the job's tensors share.
fn layout_beside(
    shape: &[usize],
    map: &AxisMap,
    inputs: &[Input],
    operands: &[Operand],
) -> Result<Layout> {
    let tensors =
        inputs.iter().zip(operands).filter(|(input, _)| matches!(input, Input::Memory(_)));
    let as_seen = |(_, operand): (_, &Operand)| {
        let mut layout =
            Layout { shape: shape.into(), strides: smallvec::smallvec![0; shape.len()], offset: 0 };
        map.pairs(shape)
            .for_each(|(own, axis)| layout.strides[own] = operand.strides[axis] as isize);
        layout
    };
    Layout::ordered_like(shape, tensors.map(as_seen).collect::<SmallVec<[_; 4]>>().iter())
}

fn copy(from: &Region, to: &Region) -> Job {
    let operand = |region: &Region| {
        Operand::new(region.origin, to.dtype.size(), &region.layout, to.layout.rank())
    };
    Job::copy(to.dtype, &to.layout.shape, operand(from), operand(to))
}
