//! Packs elements into the 32-bit words that loads, stores and shuffles move, and unpacks them.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::registry::OpCode;
use stridewise_kernels::snippets::Snippet;

use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Callee};

/// Takes `count` elements of `width` bytes out of `words`.
pub(crate) fn unpack(code: &mut Builder, words: &[Arg], width: usize, count: usize) -> Vec<Arg> {
    let mut elements = Vec::new();
    for group in words.chunks(width.div_ceil(4)) {
        match width {
            1 if count > 1 => elements.extend(code.outputs::<4>(Snippet::SplitBytes, group)),
            2 => elements.extend(code.outputs::<2>(Snippet::SplitHalves, group)),
            8 => elements.push(code.snippet(Snippet::JoinDouble, group)),
            _ => elements.push(group[0]),
        }
    }
    elements.truncate(count);
    elements
}

/// Puts elements of `width` bytes into words.
pub(crate) fn pack(code: &mut Builder, elements: &[Arg], width: usize) -> Vec<Arg> {
    let mut words = Vec::new();
    for group in elements.chunks((4 / width).max(1)) {
        match width {
            1 if group.len() > 1 => {
                words.push(code.snippet(Snippet::JoinBytes, &padded::<4>(group)))
            }
            2 => words.push(code.snippet(Snippet::JoinHalves, &padded::<2>(group))),
            8 => words.extend(code.outputs::<2>(Snippet::SplitDouble, group)),
            _ => words.push(group[0]),
        }
    }
    words
}

pub(crate) fn padded<const N: usize>(args: &[Arg]) -> [Arg; N] {
    std::array::from_fn(|at| args.get(at).copied().unwrap_or(Arg::Constant(0)))
}

/// The one of `snippets` that moves `bytes` bytes, where the first moves 1 and each next twice as
/// many.
pub(crate) fn sized<const N: usize>(snippets: [Snippet; N], bytes: usize) -> Snippet {
    snippets[bytes.ilog2() as usize]
}

/// The `select` for any dtype of `width` bytes.
pub(crate) fn select_for(width: usize) -> Callee {
    let bits = [DType::U8, DType::U16, DType::U32, DType::U64][width.ilog2() as usize];
    Callee::Function(OpCode::Select.function(bits))
}

/// The element of `width` bytes that is `more` bytes after `offset` in shared memory.
pub(crate) fn load_shared(code: &mut Builder, offset: Arg, more: usize, width: usize) -> Arg {
    let load =
        sized([Snippet::LoadShared1, Snippet::LoadShared2, Snippet::LoadShared4], width.min(4));
    let offsets = (more..more + width).step_by(4);
    let words: Vec<_> = offsets.map(|more| code.snippet(load, &[offset, more.into()])).collect();
    unpack(code, &words, width, 1)[0]
}

pub(crate) fn offset(code: &mut Builder, address: Arg, bytes: i64) -> Arg {
    if bytes == 0 {
        address
    } else {
        code.snippet(Snippet::Advance, &[address, Arg::Constant(bytes), 1.into()])
    }
}
