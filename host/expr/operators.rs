//! Rust's operators, as other spellings of the functions in [`ops`].

use crate::expr::{Expr, ops};
use crate::tensor::Tensor;
use crate::tensor::view::{TensorView, View};

macro_rules! binary_operators {
    ($($trait:ident $method:ident $function:ident;)*) => {$(
        // A left side that has a lifetime takes anything on its right.
        binary_operators!(@any $trait $method $function:
            [] Expr<'a>, [] &Expr<'a>, [] &'a Tensor, [] View<'a>, [Borrow] &'a TensorView<Borrow>);
        // More scalar types on the left would keep `2.0 * &x` from being inferred.
        binary_operators!(@borrowed $trait $method $function: f64, i64, Tensor);
        binary_operators!(@one $trait $method $function: [] f64, Tensor, 'static);
        binary_operators!(@one $trait $method $function: [] i64, Tensor, 'static);
        binary_operators!(@one $trait $method $function: [] Tensor, f64, 'static);
        binary_operators!(@one $trait $method $function: [] Tensor, i64, 'static);
        binary_operators!(@one $trait $method $function: [] Tensor, Tensor, 'static);
    )*};
    (@any $trait:ident $method:ident $function:ident: $([$($more:ident)?] $left:ty),*) => {$(
        binary_operators!(@one $trait $method $function:
            ['a, Right: Into<Expr<'a>> $(, $more)?] $left, Right, 'a);
    )*};
    (@borrowed $trait:ident $method:ident $function:ident: $($left:ty),*) => {$(
        binary_operators!(@one $trait $method $function: ['a] $left, Expr<'a>, 'a);
        binary_operators!(@one $trait $method $function: ['a] $left, &Expr<'a>, 'a);
        binary_operators!(@one $trait $method $function: ['a] $left, &'a Tensor, 'a);
        binary_operators!(@one $trait $method $function: ['a] $left, View<'a>, 'a);
        binary_operators!(@one $trait $method $function: ['a, Borrow] $left, &'a TensorView<Borrow>, 'a);
    )*};
    (@one $trait:ident $method:ident $function:ident:
        [$($generics:tt)*] $left:ty, $right:ty, $life:lifetime) => {
        impl<$($generics)*> std::ops::$trait<$right> for $left {
            type Output = Expr<$life>;

            fn $method(self, right: $right) -> Expr<$life> {
                ops::$function(self, right)
            }
        }
    };
}

binary_operators! {
    Add add add;
    Sub sub subtract;
    Mul mul multiply;
    Div div divide;
    Rem rem remainder;
    BitAnd bitand bitwise_and;
    BitOr bitor bitwise_or;
    BitXor bitxor bitwise_xor;
    Shl shl bitwise_left_shift;
    Shr shr bitwise_right_shift;
}

macro_rules! unary_operators {
    ($($trait:ident $method:ident $function:ident;)*) => {$(
        unary_operators!(@each $trait $method $function:
            ['a] Expr<'a>, 'a; ['a] &Expr<'a>, 'a; ['a] &'a Tensor, 'a; ['a] View<'a>, 'a;
            ['a, Borrow] &'a TensorView<Borrow>, 'a; [] Tensor, 'static);
    )*};
    (@each $trait:ident $method:ident $function:ident:
        $([$($generics:tt)*] $operand:ty, $life:lifetime);*) => {$(
        impl<$($generics)*> std::ops::$trait for $operand {
            type Output = Expr<$life>;

            fn $method(self) -> Expr<$life> {
                ops::$function(self)
            }
        }
    )*};
}

unary_operators! {
    Neg neg negative;
    Not not bitwise_invert;
}
