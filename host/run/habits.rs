//! The scripts of the calls that a thread repeats, so that a loop need not plan them again.

use std::cell::RefCell;
use std::hash::BuildHasher;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use super::jobs::Jobs;
use super::lower::Bindings;
use super::script::{CAPACITY, Layouts, Script, describe};
use super::verify;
use crate::base::error::Result;
use crate::base::layout::Layout;
use crate::device::Device;
use crate::device::region::Region;
use crate::expr::Expr;
use crate::expr::node::{Node, Slot, Term, Ticket};
use crate::job::Action;
use crate::job::fold::Rule;
use crate::tensor::Tensor;

/// A larger expression is planned in each call. This also bounds the recursion.
const MAX_NODES: usize = 128;

thread_local! {
    static HABITS: RefCell<Habits> = RefCell::default();
}

#[derive(Default)]
struct Habits {
    known: FxHashMap<Box<[isize]>, Rc<Habit>>,
    /// The hashes of calls that came once. Many never come again, as when a scalar keeps changing.
    seen: FxHashSet<u64>,
}

struct Habit {
    script: Script,
    /// Of the tensors that the call makes.
    new: Vec<(Layout, DType)>,
}

/// All that planning takes from a call. Calls with equal words differ only in addresses.
pub(super) struct Signature<'a> {
    words: Layouts,
    /// A tensor for each distinct address.
    inputs: SmallVec<[&'a Region; 8]>,
    /// The nodes that have several owners, and so may come again, each with its number.
    shared: SmallVec<[(*const Node, usize); 16]>,
    nodes: usize,
    ticket: Option<Ticket>,
    outputs: &'a [&'a Region],
    device: &'a Device,
}

impl<'a> Signature<'a> {
    /// None for a call that must be planned. Without outputs in `bindings`, the call makes its own.
    pub fn new(values: &'a [Expr<'_>], bindings: Bindings<'a>, device: &'a Device) -> Option<Self> {
        let Bindings { ticket, outputs, .. } = bindings;
        if *verify::IS_ON || outputs.iter().any(|output| output.device != *device) {
            return None;
        }
        let (words, inputs, shared) = Default::default();
        let mut signature = Self { words, inputs, shared, nodes: 0, ticket, outputs, device };
        signature.words.push(outputs.len() as isize);
        outputs.iter().for_each(|output| describe(output, &mut signature.words));
        for value in values {
            let root = value.node().ok()?;
            root.device.iter().all(|own| own == device).then_some(())?;
            signature.add(root, true)?;
        }
        Some(signature)
    }

    fn add(&mut self, node: &'a Node, is_shared: bool) -> Option<()> {
        if is_shared {
            if let Some(&(_, number)) = self.shared.iter().find(|known| ptr::eq(known.0, node)) {
                self.words.push(!(number as isize));
                return Some(());
            }
            self.shared.push((node, self.nodes));
        }
        self.nodes += 1;
        let (kind, details) = self.term(node).filter(|_| self.nodes <= MAX_NODES)?;
        let args = match node.term {
            Term::Built(_) => node.operands(),
            _ => &node.args,
        };
        let flags = u8::from(node.is_weak) | u8::from(node.is_unrounded) << 1;
        let head = [kind, node.dtype as u8, flags, args.len() as u8];
        let rank = node.shape.len() as isize;
        self.words.extend_from_slice(&[
            u32::from_le_bytes(head) as _,
            details[0],
            details[1],
            rank,
        ]);
        self.words.extend(node.shape.iter().map(|size| size.cast_signed()));
        match &node.term {
            Term::Memory { region, .. } => describe(region, &mut self.words),
            Term::Index(layout) => self.words.extend_from_slice(&layout.strides),
            _ => {}
        }
        args.iter().try_for_each(|arg| self.add(arg, Arc::strong_count(arg) > 1))
    }

    /// A number for the kind of term, and two that tell those of a kind apart.
    fn term(&mut self, node: &'a Node) -> Option<(u8, [isize; 2])> {
        Some(match node.term {
            Term::Memory { ref region, .. } => {
                let known =
                    self.inputs.iter().position(|other| other.address() == region.address());
                self.inputs.extend(known.is_none().then_some(&**region));
                (0, [known.unwrap_or(self.inputs.len() - 1) as _, 0])
            }
            Term::Index(ref layout) => (1, [layout.offset, 0]),
            Term::Scalar(scalar) => (2, [scalar.word as u32 as _, (scalar.word >> 32) as _]),
            Term::Slot { ticket, slot: Slot::Output(place) } if Some(ticket) == self.ticket => {
                (3, [place as _, 0])
            }
            Term::Cast => (4, [0; 2]),
            Term::Broadcast => (5, [0; 2]),
            Term::Relabel | Term::Built(_) => (6, [0; 2]),
            Term::Operation { operation, operands, .. } => (7, [operation.row as _, operands as _]),
            Term::Function(function) => (8, [ptr::from_ref(function).addr() as _, 0]),
            Term::Gather { axis, width } => (9, [axis as _, width as _]),
            Term::Fold(fold, component) => {
                let rule = match fold.rule {
                    Rule::Sum => 0,
                    Rule::Product => 1,
                    Rule::Maximum => 2,
                    Rule::Minimum => 3,
                    Rule::Exponentials => 4,
                    Rule::Moments => 5,
                    Rule::Best(index) => 6 + index as u8,
                };
                (10 + rule, [fold.dtype as _, component as _])
            }
            // A random operand's key is new in nearly every call.
            Term::Source(..) | Term::Slot { .. } | Term::Pending(_) => return None,
        })
    }

    /// Runs the call from its script if it has one, and says whether it did.
    ///
    /// # Safety
    /// The outputs must come from mutable views, and all that the call reads must still be borrowed.
    pub unsafe fn replay(&self, new: &mut [Option<Tensor>]) -> Result<bool> {
        let known = HABITS.try_with(|habits| habits.borrow().known.get(&self.words[..]).cloned());
        let Ok(Some(habit)) = known else { return Ok(false) };
        let mut outputs = SmallVec::<[_; 8]>::from_slice(self.outputs);
        for (place, (layout, dtype)) in new.iter_mut().zip(&habit.new) {
            let tensor = Tensor::uninitialised(layout.clone(), *dtype, self.device)?;
            outputs.push(&place.insert(tensor).region);
        }
        let bindings = Bindings { inputs: &self.inputs, outputs: &outputs, ..Bindings::default() };
        // SAFETY: the layouts are in the words, and the caller vouches for the rest.
        unsafe { habit.script.run(bindings, self.device, Action::Run) }
    }

    /// Notes that the call was planned into `jobs`, which write `new`. The second time keeps them.
    pub fn note(&self, jobs: &Jobs<'_>, new: &[Option<Tensor>]) {
        // A thread that is ending keeps nothing.
        _ = HABITS.try_with(|habits| {
            let Habits { known, seen } = &mut *habits.borrow_mut();
            if seen.len() == 4 * CAPACITY {
                seen.clear();
            }
            if seen.insert(FxBuildHasher.hash_one(&self.words[..])) {
                return;
            }
            if known.len() == CAPACITY {
                known.clear();
            }
            let new = new.iter().flatten().map(|one| (one.region.layout.clone(), one.region.dtype));
            let habit = Habit { script: Script::new(jobs, &self.inputs), new: new.collect() };
            known.insert(self.words[..].into(), Rc::new(habit));
        });
    }
}
