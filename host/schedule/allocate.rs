//! Lays out a call's new tensors and temporaries, which turns drafts into jobs.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::call::{Call, Output};
use super::dag::{Dag, Vertex};
use super::domain::row_major;
use super::lower::Leaf;
use super::maps::Maps;
use super::partition::{Draft, Partition};
use super::queue::{Root, Target};
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::expr::term::Term;
use crate::job::graph::Input;
use crate::job::operand::{Buffer, ExtraAxis, Operand};
use crate::job::plan::Temporaries;
use crate::job::{Job, Kind};

struct Allocator<'a> {
    call: &'a Call,
    dag: &'a Dag,
    partition: Partition,
    temporaries: Temporaries,
    /// Where the jobs so far have written each target.
    homes: FxHashMap<Target, (Buffer, Layout)>,
}

pub(crate) struct Schedule {
    pub jobs: Vec<Job>,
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
    let mut jobs =
        drafts.into_iter().rev().map(|draft| allocator.job(draft)).collect::<Result<Vec<_>>>()?;
    let mut layouts = Vec::new();
    for (number, (Root { dtype, target, .. }, output)) in
        outputs.iter().zip(&call.outputs).enumerate()
    {
        let (buffer, layout) = &allocator.homes[target];
        if let (Buffer::Scratch(_), Output::Existing(own)) = (buffer, output) {
            let [from, to] = [(*buffer, layout), (Buffer::Tensor(number), &own.layout)]
                .map(|(buffer, layout)| Operand::new(buffer, dtype.size(), layout, layout.rank()));
            jobs.push(Job::copy(*dtype, &layout.shape, from, to));
        }
        layouts.push((*dtype, layout.clone()));
    }
    jobs.retain(|job| !job.shape.contains(&0));
    Ok(Schedule { jobs, temporaries: allocator.temporaries, outputs: layouts })
}

impl Allocator<'_> {
    fn job(&mut self, draft: Draft) -> Result<Job> {
        let Draft { maps, graph, scalars, outputs, leaves, temporaries } = draft;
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
        let kind = Kind::reducing(((1 << maps.row_rank) - 1) << maps.row_start());
        Ok(Job { kind, graph, scalars, shape: maps.shape, operands })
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
