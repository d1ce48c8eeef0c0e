//! The table of operations, expanded into functions that can be looked up by dtype.

use core::convert::identity;
use core::hash::{Hash, Hasher};

use crate::dtype::{DTYPE_COUNT, DType, facts, is_half};
use crate::exact::{bits, compare, division, float, integer};
use crate::fp8::{E4m3, E5m2};
use crate::function::{Function, function};
use crate::half::{Bf16, F16};
use crate::{math, primitives};

/// One entry of the table.
#[derive(Debug)]
pub struct Operation {
    pub code: OpCode,
    pub name: &'static str,
    /// For each argument, whether it is a `T`, and so takes part in promotion.
    pub promoted: &'static [bool],
    /// Whether the result is a `T`.
    pub keeps_type: bool,
    functions: [Option<&'static Function>; DTYPE_COUNT],
}

impl PartialEq for Operation {
    fn eq(&self, other: &Self) -> bool {
        self.code == other.code
    }
}

impl Eq for Operation {}

impl Hash for Operation {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.code.hash(state);
    }
}

impl Operation {
    /// The function for `T = dtype`.
    pub fn function(&self, dtype: DType) -> Option<&'static Function> {
        let own = |dtype| self.functions[dtype as usize];
        if is_half(dtype) {
            return own(dtype).or(own(DType::F16)).or(own(facts(dtype).working));
        }
        own(dtype)
    }
}

impl OpCode {
    pub fn operation(self) -> &'static Operation {
        &OPERATIONS[self as usize]
    }

    /// The function for `T = dtype`, which the operation must have.
    pub fn function(self, dtype: DType) -> &'static Function {
        self.operation().function(dtype).expect("the operation has this dtype")
    }
}

const fn by_dtype(
    mut groups: &'static [&'static [(DType, Function)]],
) -> [Option<&'static Function>; DTYPE_COUNT] {
    let mut functions = [None; DTYPE_COUNT];
    while let [group, later_groups @ ..] = groups {
        let mut group = *group;
        while let [(dtype, function), later @ ..] = group {
            functions[*dtype as usize] = Some(function);
            group = later;
        }
        groups = later_groups;
    }
    functions
}

macro_rules! is_generic {
    (T) => {
        true
    };
    ($other:ident) => {
        false
    };
}

/// The functions of one `types: function` entry.
macro_rules! group {
    (int $entry:tt) => { group!(@each $entry i8 i16 i32 i64 u8 u16 u32 u64) };
    (float $entry:tt) => { group!(@each $entry f32 f64) };
    (half $entry:tt) => { &[(DType::F16, group!(@one $entry half f32))] };
    ($type:ident $entry:tt) => { group!(@each $entry $type) };
    (@each $entry:tt $($type:ident)*) => {
        &[$((<$type as crate::word::Word>::DTYPE, group!(@one $entry $type $type))),*]
    };
    (@one [$name:ident $args:tt $out:ident $($paths:tt)*] $suffix:ident $type:ident) => {{
        #[allow(dead_code)]
        type T = $type;
        function!(concat!(stringify!($name), "_", stringify!($suffix)), $args -> $out, $($paths)*)
    }};
}

macro_rules! operation {
    (@promoted ($($arg:ident: $type:ident),*)) => { &[$(is_generic!($type)),*] };
    ($variant:ident $name:ident $args:tt $out:ident { $($types:ident: $common:path $(| $rare:path)?;)* }) => {
        Operation {
            code: OpCode::$variant,
            name: stringify!($name),
            promoted: operation!(@promoted $args),
            keeps_type: is_generic!($out),
            functions: by_dtype(&[$(group!($types [$name $args $out $common $(| $rare)?])),*]),
        }
    };
}

macro_rules! register {
    ($($(#[$doc:meta])* $variant:ident $name:ident $args:tt -> $out:ident $body:tt)*) => {
        /// An operation's index in [`OPERATIONS`].
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum OpCode {
            $($variant,)*
        }

        /// The operations, in the table's order.
        pub static OPERATIONS: &[Operation] = &[$(operation!($variant $name $args $out $body)),*];
    };
}

for_each_operation!(register);
