//! The broadcast operations and the strict zeta of libnd4j, the engine of ND4J and Deeplearning4j.
//!
//! ```
//! use stridewise::Tensor;
//! use stridewise::compat::libnd4j::{BroadcastOp, Family, Form};
//!
//! let mut x = Tensor::from_vec(vec![1.0f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
//! let y = Tensor::from_vec(vec![10, 20], [2])?;
//! let op = BroadcastOp::from_number(Family::Broadcast, 5)?;
//! assert_eq!(op.name(), "ReverseSubtract");
//! op.apply_in_place(&mut x, &y, &Form::along([0]))?;
//! assert_eq!(x.to_vec::<f32>()?, [9.0, 8.0, 7.0, 16.0, 15.0, 14.0]);
//! # Ok::<(), stridewise::Error>(())
//! ```
//!
//! X, Y and Z may have any dtypes, and the result is [cast](crate::Expr::cast) to Z's in the same
//! kernel. `docs/porting.md` gives the meaning of each operation, and the type that it computes in.

mod form;
mod op;
mod operands;
mod table;
mod zeta;

pub use self::form::Form;
pub use self::op::BroadcastOp;
pub use self::table::Family;
pub use self::zeta::zeta;
