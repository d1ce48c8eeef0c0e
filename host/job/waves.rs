//! Which launches of a plan need not wait for one another.

use rustc_hash::{FxHashMap, FxHashSet};

use super::operand::{Buffer, ExtraAxis, Operand};

/// Memory that operands may share. Temporaries take turns in one block of scratch memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Memory {
    Tensor(usize),
    Block { start: usize },
}

/// What one launch writes and reads.
pub(super) struct Accesses<'a> {
    pub outputs: &'a [Operand],
    pub inputs: &'a [Operand],
    pub can_be_batched: bool,
}

/// The number of each launch's *wave*: a run of launches of which none touches an element that
/// another writes. `starts` has the start of each temporary's block.
///
/// Launches may write the same buffer, as the parts of a join do: maps and reductions write each of
/// its elements once between them.
pub(super) fn waves<'a>(
    launches: impl Iterator<Item = Accesses<'a>>,
    starts: &[usize],
) -> Vec<usize> {
    let place = |operand: &Operand| match operand.buffer {
        Buffer::Tensor(number) => Some((Memory::Tensor(number), operand.buffer)),
        Buffer::Scratch(number) => Some((Memory::Block { start: starts[number] }, operand.buffer)),
        Buffer::Key(_) | Buffer::None => None,
    };
    let (mut read, mut written) = (FxHashSet::default(), FxHashMap::default());
    let (mut waves, mut wave, mut was_alone) = (Vec::new(), 0, false);
    for Accesses { outputs, inputs, can_be_batched } in launches {
        let writes_by_index = outputs.iter().any(|to| matches!(to.extra, ExtraAxis::Table { .. }));
        let is_alone = writes_by_index || !can_be_batched;
        let [outputs, inputs] = [outputs, inputs].map(|operands| operands.iter().filter_map(place));
        let overwrites = |(memory, buffer)| {
            read.contains(&memory) || written.get(&memory).is_some_and(|&other| other != buffer)
        };
        let must_wait = outputs.clone().any(overwrites)
            || inputs.clone().any(|(memory, _)| written.contains_key(&memory));
        if !waves.is_empty() && (is_alone || was_alone || must_wait) {
            (read, written, wave) = (FxHashSet::default(), FxHashMap::default(), wave + 1);
        }
        read.extend(inputs.map(|(memory, _)| memory));
        written.extend(outputs);
        waves.push(wave);
        was_alone = is_alone;
    }
    waves
}
