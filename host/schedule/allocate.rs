//! Lays out a call's new tensors and temporaries, which turns drafts into jobs.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::call::{Call, Output};
use super::dag::{Dag, Vertex};
use super::domain::row_major;
use super::lower::Leaf;
use super::maps::Maps;
use super::partition::{Dense, Draft, FusedDraft, Partition, UnfusedDraft};
use super::queue::{Root, Target};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::expr::term::Term;
use crate::job::graph::Input;
use crate::job::operand::{Buffer, ExtraAxis, Operand};
use crate::job::plan::Temporaries;
use crate::job::unfused::{Array, UnfusedJob};
use crate::job::{AnyJob, Job};

struct Allocator<'a> {
    call: &'a Call,
    dag: &'a Dag,
    partition: Partition,
    temporaries: Temporaries,
    /// Where the jobs so far have written each target.
    homes: FxHashMap<Target, (Buffer, Layout)>,
}

pub(crate) struct Schedule {
    pub jobs: Vec<AnyJob>,
    pub temporaries: Temporaries,
    /// The dtype and layout of each output.
    pub outputs: Vec<(DType, Layout)>,
}

pub(super) fn allocate(
    call: &Call,
    dag: &Dag,
    outputs: &[Root],
    mut partition: Partition,
) -> Result<Schedule> {
    let (drafts, (temporaries, homes)) =
        (std::mem::take(&mut partition.drafts), Default::default());
    let mut allocator = Allocator { call, dag, partition, temporaries, homes };
    let mut jobs = Vec::new();
    for draft in drafts.into_iter().rev() {
        match draft {
            Draft::Fused(draft) => jobs.push(allocator.job(*draft)?.into()),
            Draft::Unfused(draft) => jobs.extend(allocator.unfused_job(draft)?),
        }
    }
    let mut layouts = Vec::new();
    for (number, (Root { dtype, target, .. }, output)) in
        outputs.iter().zip(&call.outputs).enumerate()
    {
        let (buffer, layout) = &allocator.homes[target];
        if let (Buffer::Scratch(_), Output::Existing(own)) = (buffer, output) {
            let [from, to] = [(*buffer, layout), (Buffer::Tensor(number), &own.layout)]
                .map(|(buffer, layout)| Operand::new(buffer, dtype.size(), layout, layout.rank()));
            jobs.push(Job::copy(*dtype, &layout.shape, from, to).into());
        }
        layouts.push((*dtype, layout.clone()));
    }
    jobs.retain(|job| !matches!(job, AnyJob::Fused(job) if job.shape.contains(&0)));
    Ok(Schedule { jobs, temporaries: allocator.temporaries, outputs: layouts })
}

impl Allocator<'_> {
    fn job(&mut self, draft: FusedDraft) -> Result<Job> {
        let FusedDraft { kind, maps, graph, scalars, outputs, leaves, temporaries } = draft;
        let mut temporaries = temporaries.into_iter();
        let input = |(&leaf, input): (&Leaf, &Input)| match leaf {
            Leaf::Laid { buffer, parameter, map } => {
                let settings = [0, 0, parameter];
                Operand { settings, ..operand(buffer, input.width(), &maps[map].layout, &maps) }
            }
            Leaf::Stored(_, map) => {
                let number = temporaries.next().expect("each stored leaf has a temporary");
                let home = &self.homes[&Target::Temporary(number)];
                operand_in(home, input.width(), &maps[map].layout, &maps)
            }
        };
        let mut inputs = Vec::from_iter(leaves.iter().zip(&graph.inputs).map(input));
        let tensors =
            graph.inputs.iter().zip(&inputs).filter(|one| matches!(one.0, Input::Memory(_)));
        let tensors = Vec::from_iter(tensors.map(|(_, operand)| operand));
        let mut operands = Vec::new();
        for (root, map) in outputs {
            let indices = &maps[map].layout;
            let width = root.dtype.size();
            let home = self.home(root, |shape| layout_beside(shape, indices, &tensors))?;
            operands.push(operand_in(home, width, indices, &maps));
        }
        graph.idle_inputs().for_each(|input| inputs[input].strides.fill(0));
        operands.append(&mut inputs);
        Ok(Job { kind, graph, scalars, shape: maps.shape, operands })
    }

    /// The job, and then a copy for each result that is wanted in a further place.
    fn unfused_job(&mut self, draft: UnfusedDraft) -> Result<Vec<AnyJob>> {
        let UnfusedDraft { work, inputs, outputs } = draft;
        let dag = self.dag;
        let inputs = inputs.into_iter().map(|(id, place)| {
            let (buffer, offset) = match place {
                Dense::Input(input, offset) => (self.call.buffer_of_input(input), offset),
                Dense::Temporary(number) => (self.homes[&Target::Temporary(number)].0, 0),
            };
            array(&dag[id], buffer, &Layout { offset, ..row_major(&dag[id].shape) })
        });
        let mut job = UnfusedJob { work, inputs: inputs.collect(), results: [None, None] };
        let mut copies = Vec::new();
        for root in outputs {
            let vertex = &dag[dag.unshaped(root.vertex)];
            let Term::Unfused(_, result) = vertex.term else { unreachable!("the queue found one") };
            let (buffer, layout) = self.home(root, Layout::row_major)?;
            let mut layout = layout.clone();
            layout.reshape("copy", &vertex.shape)?;
            let to = array(vertex, *buffer, &layout);
            match &job.results[result] {
                Some(from) => {
                    copies.push(Job::copy(to.dtype, &to.shape, from.operand.clone(), to.operand))
                }
                None => job.results[result] = Some(to),
            }
        }
        Ok([AnyJob::Unfused(Box::new(job))]
            .into_iter()
            .chain(copies.into_iter().map(AnyJob::from))
            .collect())
    }

    /// `natural` gives the layout of a shape that nothing else decides.
    fn home(
        &mut self,
        Root { whole, dtype, target, region, .. }: Root,
        natural: impl Fn(&[usize]) -> Result<Layout>,
    ) -> Result<&(Buffer, Layout)> {
        if self.homes.contains_key(&target) {
            return Ok(&self.homes[&target]);
        }
        let (Vertex { shape, term, .. }, Partition { are_row_major, deferred, .. }) =
            (&self.dag[whole], &self.partition);
        // The regions of a join may each have inputs in an order of their own.
        let is_joined = region.is_some() || matches!(term, Term::Concat(_));
        let natural = |shape| if is_joined { Ok(row_major(shape)) } else { natural(shape) };
        let mut scratch = |layout| (self.temporaries.add(dtype.size(), &layout).buffer, layout);
        let home = match target {
            Target::Temporary(number) if are_row_major[number] => scratch(row_major(shape)),
            Target::Temporary(_) => scratch(natural(shape)?),
            Target::Output(number) => match &self.call.outputs[number] {
                Output::Existing(_) if deferred.contains(&number) => scratch(natural(shape)?),
                Output::Existing(tensor) => (Buffer::Tensor(number), tensor.layout.clone()),
                Output::New => (Buffer::Tensor(number), natural(shape)?),
                Output::NewRowMajor => (Buffer::Tensor(number), row_major(shape)),
            },
        };
        Ok(self.homes.entry(target).or_insert(home))
    }
}

fn array(&Vertex { dtype, ref shape, .. }: &Vertex, buffer: Buffer, layout: &Layout) -> Array {
    Array {
        dtype,
        shape: shape.clone(),
        operand: Operand::new(buffer, dtype.size(), layout, shape.len()),
    }
}

/// The operand at the `offsets` that a map gives. An axis after the job's is that of a gather.
fn operand(buffer: Buffer, width: usize, offsets: &Layout, maps: &Maps) -> Operand {
    let mut operand = Operand::new(buffer, width, offsets, offsets.rank());
    if let Some(&size) = offsets.shape.get(maps.shape.len()) {
        let stride = operand.strides.pop().unwrap_or(0);
        operand.extra = ExtraAxis::Table { last: size.saturating_sub(1), stride };
    }
    operand
}

/// The operand at the row-major `indices` that a map gives.
fn operand_in(
    (buffer, layout): &(Buffer, Layout),
    width: usize,
    indices: &Layout,
    maps: &Maps,
) -> Operand {
    let offsets = indices.through(&layout.merged()).expect("the job's axes were split to suit it");
    operand(*buffer, width, &offsets, maps)
}

/// A layout in the order of axes that the job's tensors share, for an output that the job writes at
/// the row-major `indices`.
fn layout_beside(shape: &[usize], indices: &Layout, tensors: &[&Operand]) -> Result<Layout> {
    let own = row_major(shape);
    let job_axis = |stride: &isize| indices.strides.iter().position(|other| other == stride);
    let as_seen = |tensor: &&Operand| {
        let stride = |own| job_axis(own).map_or(0, |axis| tensor.strides[axis] as isize);
        Layout { strides: own.strides.iter().map(stride).collect(), ..own.clone() }
    };
    Layout::ordered_like(shape, tensors.iter().map(as_seen).collect::<SmallVec<[_; 4]>>().iter())
}
