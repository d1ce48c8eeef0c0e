//! Trait implementations and constants. The compiler makes these checks.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;

use stridewise::compat::caffe2::Pow;
use stridewise::compat::libnd4j::{BroadcastOp, Family, Form};
use stridewise::safetensors::Reader;
use stridewise::{
    Axes, DType, Device, Element, Error, ErrorKind, Event, Expr, Fan, Fill, Gain, Generator, Key,
    MAX_RANK, MAX_STEPS, Op, PinnedBuffer, Program, Result, Slots, Targets, Tensor, TensorView,
    View, ViewMut, bf16, f8e4m3, f8e5m2, f16,
};

macro_rules! implement {
    ($([$($bounds:tt)*] $($type:ty),*;)*) => {$(
        const _: () = {
            const fn check<T: $($bounds)*>() {}
            $(check::<$type>();)*
        };
    )*};
}

implement! {
    [Debug + Send + Sync + Unpin]
        Axes, BroadcastOp, DType, Device, Error, ErrorKind, Event, Expr, Family, Fan, Fill, Form, Gain,
        Generator, Key, Op, PinnedBuffer<f32>, Pow, Program, Reader, Slots, Tensor, View, ViewMut;
    [RefUnwindSafe + UnwindSafe]
        BroadcastOp, DType, Device, Error, ErrorKind, Event, Family, Fan, Fill, Form, Gain,
        Generator, Key, Op, Pow, Reader, View, &ViewMut;
    [Copy + Eq + Hash] DType, ErrorKind, Family, Fan, Key, Op;
    [Copy + PartialEq] Gain;
    [Copy] BroadcastOp;
    [Clone + Eq] Device, Generator;
    [Clone] Axes, Error, Expr, Fill, Form, Pow, Program, View;
    [Default] Device, Pow;
    [Display] BroadcastOp, DType, Device, Op, Tensor, View, ViewMut;
    [FromStr<Err = Error>] BroadcastOp, Device, Op;
    [std::error::Error + 'static] Error;
    [Element] bool, i8, i16, i32, i64, u8, u16, u32, u64, f16, bf16, f32, f64, f8e4m3, f8e5m2;
    [Into<Expr<'static>>] f32, usize, &Expr, Tensor, &Tensor, View, &View, &ViewMut;
    [Into<View<'static>>] TensorView<&()>, &Tensor, &View, &ViewMut;
    [Into<ViewMut<'static>>] TensorView<&mut ()>, &mut Tensor, &mut ViewMut;
    [Into<half::f16>] f16;
    [Into<half::bf16>] bf16;
    [Targets<'static, (Expr<'static>,)>] (&mut Tensor,), (ViewMut,), (&mut ViewMut,);
    [Targets<'static, [Expr<'static>; 9]>] [&mut Tensor; 9], [ViewMut; 9], [&mut ViewMut; 9];
    [Into<std::result::Result<u8, Error>>] Result<u8>, Result<u8, Error>;
}

/// What generic code may assume of an element.
fn _element<T: Element>()
-> impl Copy + Default + PartialOrd + Debug + Display + Send + Sync + 'static {
    T::default()
}

/// A longer borrow serves where a shorter one is wanted.
fn _covariant<'a>(
    all: (Expr<'static>, View<'static>, ViewMut<'static>),
) -> (Expr<'a>, View<'a>, ViewMut<'a>) {
    all
}

// Limits may rise.
const _: () = assert!(MAX_RANK >= 32_usize && MAX_STEPS >= 100_000_usize);
const _: (&str, usize, [bool; 3]) = {
    let dtype = DType::F32;
    (dtype.name(), dtype.size(), [dtype.is_float(), dtype.is_integer(), dtype.is_signed()])
};
