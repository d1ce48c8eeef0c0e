//! Reorders the calls of a thread whose elements take nearly all of its registers.
//!
//! Emitted step by step, a kernel has every element halfway through a formula at once, and the
//! compiler spills them. Here each is finished before the next is begun.

use stridewise_kernels::snippets::{Effect, Snippet};

use super::kernel::{Arg, Call, Callee};
use crate::backend::gpu::snippets::SnippetText;
use crate::backend::gpu::tuning::reduce::WEIGHT_BETWEEN_FENCES;

/// Calls with an effect keep their order. A pure call is put off until one of them needs it.
pub(crate) fn depth_first(calls: &[Call]) -> Vec<Call> {
    let mut order = Order { old: calls, numbers: vec![None; calls.len()], new: vec![], weight: 0 };
    for (number, call) in calls.iter().enumerate() {
        if call.callee.effect() != Effect::Pure {
            order.add(number);
        }
    }
    order.new
}

struct Order<'a> {
    old: &'a [Call],
    /// Where each old call is among the new.
    numbers: Vec<Option<usize>>,
    new: Vec<Call>,
    /// The weight of the functions since the last fence.
    weight: usize,
}

impl Order<'_> {
    fn add(&mut self, number: usize) -> usize {
        if let Some(new_number) = self.numbers[number] {
            return new_number;
        }
        let mut call = self.old[number].clone();
        for arg in &mut call.args {
            if let Arg::Result { call, .. } = arg {
                *call = self.add(*call);
            }
        }
        if let Callee::Function(function) = call.callee {
            if self.weight >= WEIGHT_BETWEEN_FENCES {
                self.new.push(Call {
                    callee: Callee::Snippet(Snippet::Fence),
                    args: Default::default(),
                });
                self.weight = 0;
            }
            self.weight += SnippetText::named(function.name).weight;
        }
        self.new.push(call);
        *self.numbers[number].insert(self.new.len() - 1)
    }
}
