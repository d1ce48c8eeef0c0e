//! A kernel as calls of parts: what the splicer writes as PTX and the simulator interprets.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::parts::Part;
use stridewise_kernels::source::Source;

pub(crate) struct Kernel {
    /// The loop.
    pub entry: Call,
    /// The code for the loop's holes.
    pub holes: Vec<Vec<Call>>,
    /// What each 8-byte slot of the kernel's argument holds.
    pub params: Vec<Param>,
    pub shared_bytes: usize,
    /// In a block.
    pub threads: usize,
    /// The blocks that a multiprocessor must have registers for, or else the compiler's choice.
    #[cfg_attr(not(feature = "cuda"), allow(dead_code))]
    pub resident_blocks: Option<usize>,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub callee: Callee,
    pub args: SmallVec<[Arg; 6]>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Callee {
    Part(Part),
    Function(&'static Function),
    /// A function's second part, which mends rare results.
    Patch(&'static Function),
    Source(&'static Source),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arg {
    Constant(i64),
    /// A slot of the kernel's argument.
    Param(usize),
    /// What the loop passes to the hole.
    Hole,
    /// An output of an earlier call in the same hole.
    Result {
        call: usize,
        output: usize,
    },
}

/// A value that is supplied at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Param {
    Address {
        operand: usize,
    },
    Stride {
        operand: usize,
        axis: usize,
    },
    ExtraStride {
        operand: usize,
    },
    Setting {
        operand: usize,
        place: usize,
    },
    Scalar(usize),
    /// What a quotient needs of a scalar of this type, which would else be computed by every thread.
    Inverse(usize, DType),
    /// The address at which a bad index is reported.
    ErrorRecord,
    Count(Count),
    /// The two fields of a count's `Divisor`.
    Multiplier(Count),
    Shift(Count),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Count {
    Size {
        axis: usize,
    },
    /// The flat loop's elements or slots, or a window's elements.
    Len,
    /// The slots of a realigned row, or the elements of a line.
    Line,
    /// The lines of a row, and their groups: those that go abreast, or each where a block has all.
    Lines,
    LineGroups,
    /// The elements before the flat loop's first vector, or before a window's first.
    Head,
    /// The blocks, or the chunks of a row, that need no check against the end.
    WholeBlocks,
    /// The tiled matrix's width (0) or height (1); a window's end (0) or the number of rows (1).
    Side(usize),
    /// The tiles in the direction that consecutive blocks take, and whether that is across.
    FirstTiles,
    IsAcrossFirst,
}

#[cfg(feature = "cuda")]
impl Kernel {
    /// Whether it waits for the stream's earlier kernels by itself, and so may start before they end.
    pub fn may_start_early(&self) -> bool {
        let mut first_calls = self.holes.iter().filter_map(|calls| calls.first());
        first_calls.all(|call| call.callee == Callee::Part(Part::AwaitLaunch))
    }
}

#[cfg(feature = "cuda")]
impl Callee {
    /// The name of the PTX part.
    pub fn name(self) -> &'static str {
        match self {
            Self::Part(part) => part.name(),
            Self::Function(function) => function.name,
            Self::Patch(function) => {
                function.patch.expect("only a function with a patch is patched")
            }
            Self::Source(source) => source.name,
        }
    }
}

impl From<usize> for Arg {
    fn from(value: usize) -> Self {
        Self::Constant(value as i64)
    }
}

/// Collects a kernel's calls. A repeated call is made once, which is what shares index arithmetic
/// between operands, and arithmetic on broadcast values between lanes.
#[derive(Default)]
pub(super) struct Builder {
    params: Vec<Param>,
    calls: Vec<Call>,
    known: FxHashMap<Call, usize>,
}

impl Builder {
    pub fn param(&mut self, param: Param) -> Arg {
        Arg::Param(self.params.iter().position(|&other| other == param).unwrap_or_else(|| {
            self.params.push(param);
            self.params.len() - 1
        }))
    }

    pub fn count(&mut self, count: Count) -> Arg {
        self.param(Param::Count(count))
    }

    /// A count with what it takes to divide by it.
    pub fn divisor(&mut self, count: Count) -> [Arg; 3] {
        [Param::Count(count), Param::Multiplier(count), Param::Shift(count)]
            .map(|param| self.param(param))
    }

    /// The first `N` outputs of a call.
    pub fn call<const N: usize>(&mut self, callee: Callee, args: &[Arg]) -> [Arg; N] {
        let call = Call { callee, args: SmallVec::from_slice(args) };
        let call = *self.known.entry(call).or_insert_with_key(|call| {
            self.calls.push(call.clone());
            self.calls.len() - 1
        });
        std::array::from_fn(|output| Arg::Result { call, output })
    }

    pub fn parts<const N: usize>(&mut self, part: Part, args: &[Arg]) -> [Arg; N] {
        self.call(Callee::Part(part), args)
    }

    /// The one output of a part.
    pub fn part(&mut self, part: Part, args: &[Arg]) -> Arg {
        self.parts::<1>(part, args)[0]
    }

    pub fn plus(&mut self, index: Arg, step: usize) -> Arg {
        if step == 0 { index } else { self.part(Part::Plus, &[index, step.into()]) }
    }

    /// A field of the thread's index that has `count` values, `step` threads apart.
    pub fn thread_field(&mut self, step: usize, count: usize) -> Arg {
        if count == 1 {
            return 0.into();
        }
        let (shift, mask) = (step.ilog2() as usize, count.next_power_of_two() - 1);
        self.part(Part::ThreadBits, &[shift.into(), mask.into()])
    }

    /// The thread's index in a block of `threads`.
    pub fn thread(&mut self, threads: usize) -> Arg {
        self.thread_field(1, threads)
    }

    /// Whether all of the given conditions hold.
    pub fn all(&mut self, conditions: [Option<Arg>; 2]) -> Arg {
        let both = |a, b| self.part(Part::Both, &[a, b]);
        conditions.into_iter().flatten().reduce(both).unwrap_or(1.into())
    }

    /// `index` as some other index plus a constant.
    pub fn summands(&self, index: Arg) -> (Arg, usize) {
        if let Arg::Result { call, .. } = index
            && let Call { callee: Callee::Part(Part::Plus), args } = &self.calls[call]
            && let [start, Arg::Constant(step)] = args[..]
        {
            return (start, step as usize);
        }
        (index, 0)
    }

    /// `count * step + start`.
    pub fn scaled(&mut self, count: Arg, step: usize, start: Arg) -> Arg {
        if count == Arg::Constant(0) {
            start
        } else {
            self.part(Part::Scaled, &[count, step.into(), start])
        }
    }

    /// The whole kernel, given its loop and holes.
    pub fn finish(
        self,
        entry: Part,
        args: &[Arg],
        holes: impl Into<Vec<Vec<Call>>>,
        shared_bytes: usize,
        threads: usize,
    ) -> Kernel {
        let entry = Call { callee: Callee::Part(entry), args: args.into() };
        Kernel {
            entry,
            holes: holes.into(),
            params: self.params,
            shared_bytes,
            threads,
            resident_blocks: None,
        }
    }

    /// Ends a hole, and starts the next.
    pub fn take_hole(&mut self) -> Vec<Call> {
        self.known.clear();
        std::mem::take(&mut self.calls)
    }
}
