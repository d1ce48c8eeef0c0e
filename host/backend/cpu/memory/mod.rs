//! Moves elements between operands and the interpreter's buffers.

pub(super) mod copy;
pub(super) mod nontemporal;
