//! Every operator, with every kind of operand on each side.

use stridewise::Expr;

use crate::{tensor, values};

/// Runs `$body` with `$name` as each kind of operand that holds `$value`.
macro_rules! each_operand {
    ($name:ident = $value:expr => $body:expr) => {{
        let (owned, mut other) = (tensor(&[$value], [1]), tensor(&[$value], [1]));
        let (view, view_mut, expr) = (owned.view(), other.view_mut(), Expr::from(&owned));
        each_operand!($name in [
            tensor(&[$value], [1]), &owned, owned.view(), &view, &view_mut, expr.clone(), &expr
        ] => $body);
    }};
    ($name:ident in [$($operand:expr),*] => $body:expr) => {{$(
        let $name = || $operand;
        $body;
    )*}};
}

#[track_caller]
fn check(expr: Expr<'_>, expected: f64) {
    assert_eq!(values(expr), [expected]);
}

/// A row gives the result for 14 and 4. Bitwise operators refuse floats, so those need only compile.
macro_rules! binary {
    ($($test:ident: $operator:tt $expected:literal;)*) => {$(
        #[test]
        fn $test() {
            each_operand!(x = 14 => {
                each_operand!(y = 4 => check(x() $operator y(), $expected));
                check(x() $operator 4i64, $expected);
                let _: Expr<'_> = x() $operator 4f64;
            });
            each_operand!(y = 4 => {
                check(14i64 $operator y(), $expected);
                let _: Expr<'_> = 14f64 $operator y();
            });
            check(&tensor(&[14], [1]) $operator 4u8, $expected);
        }
    )*};
}

binary! {
    add: + 18.0;
    sub: - 10.0;
    mul: * 56.0;
    div: / 3.5;
    rem: % 2.0;
    bitand: & 4.0;
    bitor: | 14.0;
    bitxor: ^ 10.0;
    shl: << 224.0;
    shr: >> 0.0;
}

#[test]
fn neg_and_not() {
    each_operand!(x = 14 => {
        check(-x(), -14.0);
        check(!x(), -15.0);
    });
}

#[test]
fn a_literal_on_the_left_is_inferred() {
    let x = tensor(&[-3f32], [1]);
    check((2.0 * &x).abs(), 6.0);
    check((1 - &x).abs(), 4.0);
}
