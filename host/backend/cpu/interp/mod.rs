//! The interpreter. It takes a graph's steps one after another, each over a whole *block* of elements.
//! A chain of calls takes the block in shorter *strips*, and plain arithmetic stays in registers.

pub(super) mod block;
mod gather;
mod registers;
pub(super) mod schedule;
pub(super) mod strip;
