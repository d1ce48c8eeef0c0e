//! The steps that are built only once the shapes of their operands are known.

use std::sync::Arc;

use crate::base::method::Method;

#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Deferred {
    View(Method),
    Join(Join),
    /// The gradient by one operand of another such step. Its own operands are the gradient by that
    /// step's result, and then that step's.
    Pullback(Arc<Deferred>, usize),
}

/// Axes are as the caller gave them, and so may count from the end.
#[derive(PartialEq, Eq, Hash)]
pub(crate) enum Join {
    Concat(i128),
    Stack(i128),
    Roll { axis: i128, shift: i128 },
    Pad(Vec<(usize, usize)>, Border),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Border {
    /// The second operand.
    Constant,
    Edge,
    Wrap,
}

impl Deferred {
    /// What errors call it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::View(_) => "view",
            Self::Join(join) => join.name(),
            Self::Pullback(..) => "gradients",
        }
    }
}

impl Join {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Concat(_) => "concat",
            Self::Stack(_) => "stack",
            Self::Roll { .. } => "roll",
            Self::Pad(_, Border::Constant) => "pad",
            Self::Pad(_, Border::Edge) => "pad_edge",
            Self::Pad(_, Border::Wrap) => "pad_wrap",
        }
    }
}
