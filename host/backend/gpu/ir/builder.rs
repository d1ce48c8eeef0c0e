//! Collects a kernel's calls and parameters.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::snippets::{Effect, Snippet};

use super::kernel::{Arg, Call, Callee, Count, Kernel, Param};

/// A repeated call is made once, as far as its [`Effect`] allows. That is what shares index arithmetic
/// between operands, and arithmetic on broadcast values between elements.
#[derive(Default)]
pub(crate) struct Builder {
    params: Vec<Param>,
    calls: Vec<Call>,
    /// The number of each pure call, and of each read since memory last may have changed.
    pure: FxHashMap<Call, usize>,
    reads: FxHashMap<Call, usize>,
}

impl Builder {
    pub fn param(&mut self, param: Param) -> Arg {
        Arg::Param(self.params.iter().position(|&other| other == param).unwrap_or_else(|| {
            self.params.push(param);
            self.params.len() - 1
        }))
    }

    pub fn count(&mut self, count: impl Into<Count>) -> Arg {
        self.param(Param::Count(count.into()))
    }

    /// A count with what it takes to divide by it.
    pub fn divisor(&mut self, count: impl Into<Count>) -> [Arg; 3] {
        let count = count.into();
        [Param::Count(count), Param::Multiplier(count), Param::Shift(count)]
            .map(|param| self.param(param))
    }

    /// The first `N` outputs of a call.
    pub fn call<const N: usize>(&mut self, callee: Callee, args: &[Arg]) -> [Arg; N] {
        let (new, next) = (Call { callee, args: SmallVec::from_slice(args) }, self.calls.len());
        let call = match callee.effect() {
            Effect::Pure => *self.pure.entry(new.clone()).or_insert(next),
            Effect::Read => *self.reads.entry(new.clone()).or_insert(next),
            Effect::Write | Effect::Sync => {
                self.reads.clear();
                next
            }
        };
        if call == next {
            self.calls.push(new);
        }
        std::array::from_fn(|output| Arg::Result { call, output })
    }

    /// The first `N` outputs of a snippet.
    pub fn outputs<const N: usize>(&mut self, snippet: Snippet, args: &[Arg]) -> [Arg; N] {
        self.call(Callee::Snippet(snippet), args)
    }

    /// The one output of a snippet.
    pub fn snippet(&mut self, snippet: Snippet, args: &[Arg]) -> Arg {
        self.outputs::<1>(snippet, args)[0]
    }

    /// The quotient and the remainder.
    pub fn div_mod(&mut self, index: Arg, divisor: impl Into<Count>) -> [Arg; 2] {
        let [size, multiplier, shift] = self.divisor(divisor);
        self.outputs(Snippet::DivMod, &[index, size, multiplier, shift])
    }

    /// `index` if it is below `end`, and else `inside`. Then whether it is below.
    pub fn bounded(&mut self, index: Arg, end: Arg, inside: Arg) -> [Arg; 2] {
        self.outputs(Snippet::Bounded, &[index, end, inside])
    }

    pub fn is_less(&mut self, a: Arg, b: Arg) -> Arg {
        self.bounded(a, b, 0.into())[1]
    }

    pub fn is_zero(&mut self, number: Arg) -> Arg {
        self.is_less(number, 1.into())
    }

    /// `a - b`, which wraps.
    pub fn sub(&mut self, a: Arg, b: Arg) -> Arg {
        self.mul_add(b, usize::MAX, a)
    }

    pub fn plus(&mut self, index: Arg, step: usize) -> Arg {
        if step == 0 { index } else { self.snippet(Snippet::Plus, &[index, step.into()]) }
    }

    /// A field of the thread's index that has `count` values, `step` threads apart.
    pub fn thread_field(&mut self, step: usize, count: usize) -> Arg {
        if count == 1 {
            return 0.into();
        }
        let (shift, mask) = (step.ilog2() as usize, count.next_power_of_two() - 1);
        self.snippet(Snippet::ThreadBits, &[shift.into(), mask.into()])
    }

    /// The thread's index in a block of `threads`.
    pub fn thread(&mut self, threads: usize) -> Arg {
        self.thread_field(1, threads)
    }

    /// Whether all of the given conditions hold.
    pub fn all(&mut self, conditions: [Option<Arg>; 2]) -> Arg {
        let both = |a, b| self.snippet(Snippet::And, &[a, b]);
        conditions.into_iter().flatten().reduce(both).unwrap_or(1.into())
    }

    /// `index` as some other index plus a constant.
    pub fn summands(&self, index: Arg) -> (Arg, usize) {
        if let Arg::Result { call, .. } = index
            && let Call { callee: Callee::Snippet(Snippet::Plus), args } = &self.calls[call]
            && let [start, Arg::Constant(step)] = args[..]
        {
            return (start, step as usize);
        }
        (index, 0)
    }

    /// `count * step + start`.
    pub fn mul_add(&mut self, count: Arg, step: usize, start: Arg) -> Arg {
        if count == Arg::Constant(0) {
            start
        } else {
            self.snippet(Snippet::MulAdd, &[count, step.into(), start])
        }
    }

    /// The whole kernel, given its loop and bodies.
    pub fn finish(
        self,
        entry: Snippet,
        args: &[Arg],
        bodies: impl Into<Vec<Vec<Call>>>,
        shared_bytes: usize,
        threads: usize,
    ) -> Kernel {
        let entry = Call { callee: Callee::Snippet(entry), args: args.into() };
        Kernel {
            entry,
            bodies: bodies.into(),
            params: self.params,
            shared_bytes,
            threads,
            resident_blocks: None,
        }
    }

    /// Ends a body, and starts the next.
    pub fn take_body(&mut self) -> Vec<Call> {
        self.pure.clear();
        self.reads.clear();
        std::mem::take(&mut self.calls)
    }
}
