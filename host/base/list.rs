//! Lists whose length may or may not be known when a program is compiled.

mod sealed {
    pub trait Sealed {}
}

/// An array, or a list whose length is known only at run time: a `Vec` or a slice. A call that takes
/// one gives an array for an array, and a `Vec` for the others.
pub trait List: sealed::Sealed + IntoIterator {
    /// A list of as many `T`.
    type Of<T>;

    /// Collects exactly as many items as the list had.
    #[doc(hidden)]
    fn collect<T>(items: impl Iterator<Item = T>) -> Self::Of<T>;
}

impl<Item, const N: usize> sealed::Sealed for [Item; N] {}

impl<Item, const N: usize> List for [Item; N] {
    type Of<T> = [T; N];

    fn collect<T>(mut items: impl Iterator<Item = T>) -> [T; N] {
        std::array::from_fn(|_| items.next().expect("there is one for each"))
    }
}

macro_rules! lists {
    ($($list:ty),*) => {$(
        impl<Item> sealed::Sealed for $list {}

        impl<Item> List for $list {
            type Of<T> = Vec<T>;

            fn collect<T>(items: impl Iterator<Item = T>) -> Vec<T> {
                items.collect()
            }
        }
    )*};
}

lists!(Vec<Item>, &Vec<Item>, &[Item]);
