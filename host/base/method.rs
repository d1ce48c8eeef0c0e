//! The layout methods as values, so that an expression can apply one once its shape is known.

use super::error::Result;
use super::layout::{Layout, Shape};

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Method {
    Reshape(Shape),
    BroadcastTo(Shape),
    /// Any row-major indices into the operand.
    Strided(Layout),
}

impl Method {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Reshape(_) => "reshape",
            Self::BroadcastTo(_) => "broadcast_to",
            Self::Strided(_) => "view",
        }
    }

    /// For each element of the result, its row-major index in an operand of `shape`.
    pub fn layout(&self, shape: &[usize]) -> Result<Layout> {
        let mut layout = Layout::row_major(shape)?;
        match self {
            Self::Reshape(shape) => layout.reshape("reshape", shape)?,
            Self::BroadcastTo(shape) => layout.broadcast_to(shape)?,
            Self::Strided(strided) => layout = strided.clone(),
        }
        Ok(layout)
    }
}
