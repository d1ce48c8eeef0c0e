//! Sorts, top-k, binary search and quantiles.

/// Calls `$function::<T>` for the element type of every dtype.
macro_rules! for_every_element {
    ($function:ident $args:tt) => {
        for_every_element!($function $args: bool, i8, u8, i16, u16, i32, u32, i64, u64, stridewise::f16,
            stridewise::bf16, f32, f64, stridewise::f8e4m3, stridewise::f8e5m2)
    };
    ($function:ident $args:tt: $($type:ty),*) => {{ $($function::<$type> $args?;)* }};
}

mod gradients;
mod large;
mod layouts;
mod quantiles;
mod reference;
mod refusals;
mod search;
mod strategies;
