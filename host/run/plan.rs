//! Shares out the expressions of one call among jobs.
//!
//! Jobs are drafted last first, since lowering one shows which folds it needs from earlier ones.

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::lower::{AxisMap, Bindings, Lowering, Origin};
use crate::base::error::Result;
use crate::base::memo::Memo;
use crate::expr::node::{Frame, Node};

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

pub(super) struct Draft<'a> {
    pub lowering: Box<Lowering<'a>>,
    /// Each with the place of its map.
    pub outputs: SmallVec<[(Wanted<'a>, usize); 2]>,
    /// For each input that an earlier job computes, in order, the temporary that holds it.
    pub temporaries: SmallVec<[usize; 2]>,
}

pub(super) struct Plan<'a> {
    pub bindings: Bindings<'a>,
    pub drafts: SmallVec<[Draft<'a>; 1]>,
    pub temporaries: usize,
    /// Outputs that are still read after their job, and the temporaries that stand in until then.
    pub put_off: Vec<(usize, usize)>,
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
        let Lowering { frame, outputs_read, .. } = &*draft.lowering;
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
}
