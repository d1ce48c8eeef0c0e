//! Reorders the calls of a thread whose elements take nearly all of its registers.
//!
//! Composed step by step, a kernel has every element halfway through a formula at once, and the
//! compiler spills them. Here each is finished before the next is begun.

use stridewise_kernels::parts::Part;

use super::kernel::{Arg, Call, Callee};
use super::ptx::PartText;

/// The instructions between two fences, within which the compiler may overlap elements.
const WEIGHT_IN_GROUP: usize = 512;

/// Memory accesses and barriers keep their order. Any other call is put off until one needs it.
pub(super) fn depth_first(calls: &[Call]) -> Vec<Call> {
    let mut order = Order { old: calls, places: vec![None; calls.len()], new: vec![], weight: 0 };
    for (number, call) in calls.iter().enumerate() {
        if is_pinned(call) {
            order.place(number);
        }
    }
    order.new
}

fn is_pinned(call: &Call) -> bool {
    let kinds = ["Load", "Store", "Prefetch", "Post", "Barrier", "Stage", "Await"];
    matches!(call.callee, Callee::Part(part) if kinds.iter().any(|kind| part.name().starts_with(kind)))
}

struct Order<'a> {
    old: &'a [Call],
    /// Where each old call is among the new.
    places: Vec<Option<usize>>,
    new: Vec<Call>,
    /// That of the functions since the last fence.
    weight: usize,
}

impl Order<'_> {
    fn place(&mut self, number: usize) -> usize {
        if let Some(place) = self.places[number] {
            return place;
        }
        let mut call = self.old[number].clone();
        for arg in &mut call.args {
            if let Arg::Result { call, .. } = arg {
                *call = self.place(*call);
            }
        }
        if let Callee::Function(function) = call.callee {
            if self.weight >= WEIGHT_IN_GROUP {
                self.new.push(Call { callee: Callee::Part(Part::Fence), args: Default::default() });
                self.weight = 0;
            }
            self.weight += PartText::named(function.name).weight;
        }
        self.new.push(call);
        *self.places[number].insert(self.new.len() - 1)
    }
}
