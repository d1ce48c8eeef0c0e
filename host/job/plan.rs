//! What planning gives: launches, and the scratch memory that they share. A plan holds no address
//! and no value, so it serves every call whose operands are laid out and aligned alike.

use std::collections::BTreeSet;

use smallvec::SmallVec;

use super::graph::Graph;
use super::iter_space::IterSpace;
use super::operand::{Buffer, Operand};
use super::waves::{Accesses, waves};
use crate::base::layout::Layout;

/// Every temporary starts at a multiple of this, as memory from a GPU's allocator does.
const ALIGNMENT: usize = 256;

/// One kernel of a GPU, or one pass of the CPU. `Config` is what its back end chose for it.
pub(crate) struct Launch<Config> {
    pub config: Config,
    pub space: IterSpace,
    /// For each of the graph's scalars, its index in [`Arguments::scalars`].
    pub scalars: Vec<usize>,
}

/// What every back end tells of a launch.
pub(crate) trait Describe {
    fn graph(&self) -> &Graph;

    /// The kind of loop, in the words of docs/architecture.md.
    fn strategy(&self) -> &'static str;

    /// Whether it may run together with the other launches of its [wave](Plan::waves).
    fn can_be_batched(&self) -> bool {
        false
    }
}

/// The bytes of each temporary, by the number in its [`Buffer::Scratch`].
#[derive(Default)]
pub(crate) struct Temporaries(Vec<usize>);

impl Temporaries {
    /// New memory for `layout`, which must have no gaps.
    pub fn add(&mut self, width: usize, layout: &Layout) -> Operand {
        self.0.push(layout.len() * width);
        Operand::new(Buffer::Scratch(self.0.len() - 1), width, layout, layout.rank())
    }

    pub fn count(&self) -> usize {
        self.0.len()
    }

    /// The bytes of those after the first `count`.
    pub fn bytes_after(&self, count: usize) -> usize {
        self.0[count..].iter().copied().fold(0, usize::saturating_add)
    }
}

pub(crate) struct PlanBuilder<Config> {
    pub launches: Vec<Launch<Config>>,
    pub temporaries: Temporaries,
}

pub(crate) struct Plan<Config> {
    /// An operand in scratch memory has its address from the start of all of it.
    pub launches: Vec<Launch<Config>>,
    /// For each launch, the number of its wave. The launches of one wave may run in any order.
    #[cfg_attr(not(any(feature = "cuda", feature = "simulator")), expect(dead_code))]
    pub waves: Vec<usize>,
    pub scratch_bytes: usize,
}

impl<Config: Describe> PlanBuilder<Config> {
    /// Lays out the temporaries. Each takes the smallest block that fits it, among those whose last
    /// launch is over.
    pub fn finish(self) -> Plan<Config> {
        let Self { mut launches, temporaries: Temporaries(sizes) } = self;
        let number_of = |operand: &Operand| match operand.buffer {
            Buffer::Scratch(number) => Some(number),
            _ => None,
        };
        let mut last_uses = vec![0; sizes.len()];
        for (index, launch) in launches.iter().enumerate() {
            for number in launch.space.operands.iter().filter_map(number_of) {
                last_uses[number] = index;
            }
        }
        // A block is its bytes and its start.
        let (mut blocks, mut free) = (vec![None; sizes.len()], BTreeSet::new());
        let mut scratch_bytes = 0usize;
        for (index, launch) in launches.iter_mut().enumerate() {
            let mut ending = Vec::new();
            for operand in &mut launch.space.operands {
                let Some(number) = number_of(operand) else { continue };
                let block = *blocks[number].get_or_insert_with(|| {
                    let bytes = sizes[number].next_multiple_of(ALIGNMENT);
                    let fitting = free.range((bytes, 0)..).next().copied();
                    fitting.and_then(|block| free.take(&block)).unwrap_or_else(|| {
                        let start = scratch_bytes;
                        scratch_bytes = start.saturating_add(bytes);
                        (bytes, start)
                    })
                });
                operand.address = operand.address.wrapping_add(block.1 as u64);
                ending.extend((last_uses[number] == index).then_some(block));
            }
            free.extend(ending);
        }
        let starts = Vec::from_iter(blocks.iter().map(|block| block.unwrap_or_default().1));
        let accesses = launches.iter().map(|Launch { config, space, .. }| {
            let (outputs, inputs) = space.operands.split_at(config.graph().outputs.len());
            Accesses { outputs, inputs, can_be_batched: config.can_be_batched() }
        });
        Plan { waves: waves(accesses, &starts), launches, scratch_bytes }
    }
}

/// What differs between the runs of a plan.
#[derive(Clone, Default)]
pub(crate) struct Arguments {
    /// By the number in each [`Buffer::Tensor`], the address from which its operands count.
    pub tensors: SmallVec<[u64; 8]>,
    pub scalars: SmallVec<[u64; 16]>,
    /// By the number in each [`Buffer::Key`]: a seed and a position, or the address of such a pair.
    pub keys: SmallVec<[[u64; 2]; 2]>,
    pub scratch: u64,
}

impl Arguments {
    pub fn address(&self, operand: &Operand) -> u64 {
        operand.address.wrapping_add(match operand.buffer {
            Buffer::Tensor(number) => self.tensors[number],
            Buffer::Scratch(_) => self.scratch,
            Buffer::Key(_) | Buffer::None => 0,
        })
    }

    /// The operand's settings, with its key in them.
    pub fn settings(&self, operand: &Operand) -> [u64; 3] {
        let Buffer::Key(number) = operand.buffer else { return operand.settings };
        let [seed, position] = self.keys[number];
        [seed, position, operand.settings[2]]
    }
}
