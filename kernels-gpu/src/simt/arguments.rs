//! A whole kernel's arguments as a struct that the host fills and the kernel reads, so that the two
//! cannot disagree about their order.

use super::Simt;

pub enum Argument<Address, Number> {
    Address(Address),
    Number(Number),
}

/// The host's form of the struct, whose fields say where each value comes from.
pub trait Arguments<Address, Number> {
    fn in_order(self) -> impl Iterator<Item = Argument<Address, Number>>;
}

/// The kernel's form, in which an address is a u64 and a number a u32.
pub(crate) trait Receive {
    fn receive(thread: &dyn Simt) -> Self;
}

/// Declares such a struct. Each of up to 32 fields is an `Address` or a `Number`.
macro_rules! arguments {
    ($(#[$doc:meta])* pub struct $name:ident {
        $($(#[$field_doc:meta])* $field:ident: $kind:ident,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        pub struct $name<Address = u64, Number = u32> {
            $($(#[$field_doc])* pub $field: $kind,)*
        }

        impl<A, N> $crate::simt::Arguments<A, N> for $name<A, N> {
            fn in_order(self) -> impl Iterator<Item = $crate::simt::Argument<A, N>> {
                [$($crate::simt::Argument::$kind(self.$field)),*].into_iter()
            }
        }

        impl $crate::simt::Receive for $name {
            #[inline(always)]
            fn receive(thread: &dyn $crate::simt::Simt) -> Self {
                type Address = u64;
                type Number = u32;
                #[allow(non_camel_case_types)]
                enum Field {
                    $($field,)*
                }
                Self {
                    $($field: thread.argument(Field::$field as usize, size_of::<$kind>()) as $kind,)*
                }
            }
        }
    };
}

pub(crate) use arguments;
