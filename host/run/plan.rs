//! Shares out the expressions of one call among jobs, and runs those.
//!
//! Jobs are drafted last first, since lowering one shows which folds it needs from earlier ones.

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::lower::{AxisMap, Bindings, Lowering, Origin};
use super::verify;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::base::memo::Memo;
use crate::device::Device;
use crate::device::region::Region;
use crate::device::storage::Storage;
use crate::expr::node::{Frame, Node};
use crate::job::graph::Input;
use crate::job::walk::{ExtraAxis, Operand};
use crate::job::{Action, Job};
use crate::tensor::Tensor;

/// A value that some job must write.
#[derive(Clone, Copy)]
pub(super) struct Wanted<'a> {
    pub node: &'a Node,
    pub shape: &'a [usize],
    pub dtype: DType,
    pub target: Destination,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Destination {
    /// One of the bindings' outputs.
    Output(usize),
    /// One of the new tensors that the call returns.
    New(usize),
    /// A temporary, by its number.
    Temporary(usize),
}

struct Draft<'a> {
    lowering: Lowering<'a>,
    /// Each with the place of its map.
    outputs: SmallVec<[(Wanted<'a>, usize); 2]>,
    /// For each input that an earlier job computes, in order, the temporary that holds it.
    temporaries: SmallVec<[usize; 2]>,
}

pub(super) struct Plan<'a> {
    bindings: Bindings<'a>,
    drafts: SmallVec<[Draft<'a>; 1]>,
    temporaries: usize,
    /// Outputs that are still read after their job, and the temporaries that stand in until then.
    put_off: Vec<(usize, usize)>,
}

impl Wanted<'_> {
    /// The frame of the job that would serve it best, if that has folds.
    fn frame(&self) -> Option<&Frame> {
        self.node.frame.as_deref().filter(|frame| AxisMap::of_output(self.shape, frame).is_some())
    }

    /// Orders values so that each comes after those that it needs.
    fn lateness(&self) -> impl Ord + use<> {
        (self.node.era(), self.node.level, self.frame().is_some(), self.node.depth)
    }

    fn map_in(&self, frame: &Frame) -> Option<AxisMap> {
        let is_welcome = match self.frame() {
            Some(own) => own == frame,
            None => self.shape.iter().filter(|&&size| size != 1).eq(&frame.sizes),
        };
        is_welcome.then(|| AxisMap::of_output(self.shape, frame))?
    }
}

impl<'a> Plan<'a> {
    pub fn new(
        call: &str,
        mut wanted: SmallVec<[Wanted<'a>; 2]>,
        bindings: Bindings<'a>,
    ) -> Result<Self> {
        let mut plan =
            Self { bindings, drafts: SmallVec::new(), temporaries: 0, put_off: Vec::new() };
        let mut read_later = Memo::default();
        while let Some(leader) = wanted.iter().max_by_key(|one| one.lateness()) {
            let era = leader.node.era();
            let frame =
                leader.frame().cloned().unwrap_or_else(|| Frame::new(leader.shape, |_| false));
            let (mut lowering, mut outputs) = (Lowering::new(bindings, frame), SmallVec::new());
            for one in std::mem::take(&mut wanted) {
                match one.map_in(&lowering.frame).filter(|_| one.node.era() == era) {
                    Some(map) => {
                        outputs.push((one, lowering.output(call, one.node, map, one.dtype)?))
                    }
                    None => wanted.push(one),
                }
            }
            let mut draft = Draft { lowering, outputs, temporaries: SmallVec::new() };
            for leaf in &draft.lowering.leaves {
                if let Origin::Earlier(node) = leaf.origin {
                    draft.temporaries.push(plan.request(node, &mut wanted));
                }
            }
            if !(plan.drafts.is_empty() && wanted.is_empty() && draft.lowering.frame.reduced == 0) {
                plan.protect_old_values(&mut draft, &mut read_later);
            }
            plan.drafts.push(draft);
        }
        Ok(plan)
    }

    fn new_temporary(&mut self) -> usize {
        self.temporaries += 1;
        self.temporaries - 1
    }

    /// The temporary into which a job that is still to be drafted will write `node`.
    fn request(&mut self, node: &'a Node, wanted: &mut SmallVec<[Wanted<'a>; 2]>) -> usize {
        let known = wanted.iter().find_map(|one| match one.target {
            Destination::Temporary(number) if std::ptr::eq(one.node, node) => Some(number),
            _ => None,
        });
        known.unwrap_or_else(|| {
            let number = self.new_temporary();
            wanted.push(Wanted {
                node,
                shape: &node.shape,
                dtype: node.dtype,
                target: Destination::Temporary(number),
            });
            number
        })
    }

    /// A job may overwrite only what no later job reads, and what it reads point by point itself.
    fn protect_old_values(&mut self, draft: &mut Draft<'a>, read_later: &mut Memo<usize, ()>) {
        let Lowering { frame, outputs_read, .. } = &draft.lowering;
        for (one, _) in &mut draft.outputs {
            let Destination::Output(output) = one.target else { continue };
            let is_per_row =
                one.shape.iter().filter(|&&size| size != 1).count() < frame.sizes.len();
            if read_later.get(&output).is_some() || is_per_row && outputs_read.contains(&output) {
                let number = self.new_temporary();
                one.target = Destination::Temporary(number);
                self.put_off.push((output, number));
            }
        }
        outputs_read.iter().for_each(|&output| read_later.get_or_insert_with(output, |_| ()));
    }

    /// Runs the jobs, and puts each new tensor in its place in `new`.
    ///
    /// # Safety
    /// The bindings' outputs must come from mutable views, and all that the nodes read from views
    /// of `device`, all still borrowed.
    pub unsafe fn run(
        self,
        device: &Device,
        action: Action,
        new: &mut [Option<Tensor>],
    ) -> Result<()> {
        let mut temporaries: Vec<Option<(Storage, Region)>> = Vec::new();
        temporaries.resize_with(self.temporaries, || None);
        // All memory is taken first, so that running out of it leaves the outputs as they were.
        let mut jobs = SmallVec::<[_; 1]>::new();
        for Draft { lowering, outputs, temporaries: numbers } in self.drafts.into_iter().rev() {
            let Lowering { frame, steps, leaves, maps, .. } = lowering;
            let (rank, mut numbers) = (frame.sizes.len(), numbers.into_iter());
            let mut operands = Vec::with_capacity(outputs.len() + leaves.len());
            for (leaf, input) in leaves.iter().zip(&steps.graph.inputs) {
                operands.push(match leaf.origin {
                    Origin::Laid { address, layout, settings } => Operand {
                        settings,
                        ..operand(address, input.width(), layout, &maps[leaf.map], rank)
                    },
                    Origin::Table(region, axis) => {
                        let Layout { shape, strides, .. } = &region.layout;
                        let stride = strides[axis] as i64 * input.width() as i64;
                        let extra = ExtraAxis {
                            last: shape[axis].saturating_sub(1),
                            stride,
                            is_chunks: false,
                        };
                        Operand { extra, ..operand_of(region, &maps[leaf.map], rank) }
                    }
                    Origin::Earlier(_) => {
                        let held = numbers.next().and_then(|number| temporaries[number].as_ref());
                        operand_of(
                            &held.expect("an earlier job writes it").1,
                            &maps[leaf.map],
                            rank,
                        )
                    }
                });
            }
            for &(Wanted { shape, dtype, target, .. }, map) in &outputs {
                let layout = || layout_beside(shape, &maps[map], &steps.graph.inputs, &operands);
                let region = match target {
                    Destination::Output(output) => self.bindings.outputs[output],
                    Destination::New(place) => {
                        &new[place].insert(Tensor::uninitialised(layout()?, dtype, device)?).region
                    }
                    Destination::Temporary(number) => {
                        let layout = layout()?;
                        let storage = Storage::scratch(layout.len() * dtype.size(), device)?;
                        let region = Region {
                            device: device.clone(),
                            origin: storage.address(),
                            dtype,
                            layout,
                        };
                        &temporaries[number].insert((storage, region)).1
                    }
                };
                operands.push(operand_of(region, &maps[map], rank));
            }
            operands.rotate_left(leaves.len());
            let shapes: SmallVec<[_; 2]> = outputs.iter().map(|(one, _)| one.shape).collect();
            let Frame { sizes: shape, reduced } = frame;
            jobs.push((
                Job { graph: steps.graph, scalars: steps.scalars, shape, reduced, operands },
                shapes,
            ));
        }
        for &(output, number) in &self.put_off {
            let (to, (_, from)) = (
                self.bindings.outputs[output],
                temporaries[number].as_ref().expect("a job writes it"),
            );
            jobs.push((copy(from, to), smallvec::smallvec![&to.layout.shape[..]]));
        }
        let mut jobs = jobs.into_iter().filter(|(job, _)| !job.shape.contains(&0));
        // SAFETY: the caller vouches for the inputs and outputs, and the rest is new.
        jobs.try_for_each(|(job, shapes)| unsafe { verify::execute(device, job, &shapes, action) })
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
