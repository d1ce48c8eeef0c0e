//! Gives tensors and views the methods of [`Expr`](super::Expr) that build an expression.

/// Each method is its name and its further arguments, in which `'a` is the expression's lifetime. The
/// docs point to the item of the same name in `$home`. One that gives several expressions ends in `-> N`.
macro_rules! forward {
    ($home:literal: $($name:ident $args:tt $(-> $count:literal)?)*) => {
        impl $crate::tensor::Tensor {
            $(forward!(@borrowing $home $name $args $($count)?);)*
        }

        impl $crate::tensor::view::ViewMut<'_> {
            $(forward!(@borrowing $home $name $args $($count)?);)*
        }

        // The expression borrows the memory and not the view, which may be a temporary.
        impl<'a> $crate::tensor::view::View<'a> {
            $(forward!(@copying $home $name $args $($count)?);)*
        }
    };
    (@result $life:lifetime) => { Expr<$life> };
    (@result $life:lifetime $count:literal) => { [Expr<$life>; $count] };
    (@borrowing $home:literal $name:ident($($arg:ident: $type:ty),*) $($count:literal)?) => {
        #[doc = concat!("See [`", stringify!($name), "`](", $home, "::", stringify!($name), "()).")]
        pub fn $name<'a>(&'a self $(, $arg: $type)*) -> forward!(@result 'a $($count)?) {
            Expr::from(self).$name($($arg),*)
        }
    };
    (@copying $home:literal $name:ident($($arg:ident: $type:ty),*) $($count:literal)?) => {
        #[doc = concat!("See [`", stringify!($name), "`](", $home, "::", stringify!($name), "()).")]
        pub fn $name(&self $(, $arg: $type)*) -> forward!(@result 'a $($count)?) {
            Expr::from(self.clone()).$name($($arg),*)
        }
    };
}

pub(crate) use forward;
