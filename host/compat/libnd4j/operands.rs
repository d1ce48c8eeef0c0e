//! Brings operands of any dtypes to the types in which the table's formulas compute.

use crate::base::error::error;
use crate::expr::Expr;
use crate::expr::ops::{abs, greater, less, logical_or, not_equal, select};
use crate::expr::promotion::promote;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::dtype::DType::{Bool, F32, F64, I64, U8, U16, U32, U64};

/// libnd4j's `extraParams`, as far as any operation reads them.
pub(super) type Parameters = [Option<f64>; 3];

/// An operation or a formula over two operands.
type Binary<'a> = fn(Expr<'a>, Expr<'a>) -> Expr<'a>;

pub(super) struct Operands<'a> {
    /// The operation, for messages.
    pub name: &'static str,
    pub x: Expr<'a>,
    pub y: Expr<'a>,
    pub z: DType,
    pub parameters: Parameters,
}

/// Any dtype will do for an expression that has failed, since its error is passed on.
pub(super) fn dtype(expr: &Expr<'_>) -> DType {
    expr.dtype().unwrap_or(Bool)
}

impl<'a> Operands<'a> {
    fn dtypes(&self) -> [DType; 2] {
        [dtype(&self.x), dtype(&self.y)]
    }

    fn has_float(&self) -> bool {
        self.dtypes().into_iter().any(DType::is_float)
    }

    fn cast(&self, dtype: DType, formula: Binary<'a>) -> Expr<'a> {
        formula(self.x.cast(dtype), self.y.cast(dtype))
    }

    fn float_type(&self) -> DType {
        if self.has_float() && !self.dtypes().contains(&F64) && self.z != F64 { F32 } else { F64 }
    }

    fn wide_integer_type(&self) -> DType {
        let is_signed = self.z.is_signed() && self.dtypes().into_iter().any(DType::is_signed);
        if self.dtypes().contains(&U64) && !is_signed { U64 } else { I64 }
    }

    /// The operands' own type where Z would drop the bits that a wider one adds.
    fn integer_type(&self) -> DType {
        let [x, y] = self.dtypes();
        let suffices =
            |own: &DType| own.is_integer() && self.z.is_integer() && self.z.size() <= own.size();
        promote(x, y).filter(suffices).unwrap_or_else(|| self.wide_integer_type())
    }

    /// Computes in a float type if either operand is a float, and else in an integer type.
    pub fn arithmetic(&self, formula: Binary<'a>) -> Expr<'a> {
        self.cast(if self.has_float() { self.float_type() } else { self.integer_type() }, formula)
    }

    /// Computes in a float type.
    pub fn real(&self, formula: Binary<'a>) -> Expr<'a> {
        self.cast(self.float_type(), formula)
    }

    /// Computes in a float type if Z is a float too, so that negative powers of integers survive.
    pub fn power(&self, formula: Binary<'a>) -> Expr<'a> {
        let is_real = self.has_float() || self.z.is_float();
        self.cast(if is_real { self.float_type() } else { self.wide_integer_type() }, formula)
    }

    /// Like [`arithmetic`](Self::arithmetic), for the operations that refuse a bool `divisor`.
    pub fn division(&self, divisor: &Expr<'a>, formula: Binary<'a>) -> Expr<'a> {
        match divisor.dtype() {
            Ok(Bool) => Expr::failed(error!(DType, "{} refuses a bool divisor", self.name)),
            _ => self.arithmetic(formula),
        }
    }

    /// Computes in an integer type. Floats are truncated to i64.
    pub fn truncated(&self, formula: Binary<'a>) -> Expr<'a> {
        let whole = |v: &Expr<'a>| if dtype(v).is_float() { v.cast(I64) } else { v.clone() };
        let common = self.integer_type();
        formula(whole(&self.x).cast(common), whole(&self.y).cast(common))
    }

    fn if_integers(&self, result: Expr<'a>) -> Expr<'a> {
        match self.dtypes().into_iter().find(|dtype| !dtype.is_integer()) {
            Some(dtype) => Expr::failed(error!(DType, "{} has no meaning for {dtype}", self.name)),
            None => result,
        }
    }

    /// Computes in an integer type, and refuses operands that are not integers.
    pub fn bitwise(&self, formula: Binary<'a>) -> Expr<'a> {
        self.if_integers(self.cast(self.integer_type(), formula))
    }

    /// Rotates within X's width, which divides whatever a cast takes from the count.
    pub fn rotation(&self, rotate: Binary<'a>) -> Expr<'a> {
        self.if_integers(self.cast(dtype(&self.x), rotate))
    }

    /// Shifts within X's width. A count out of range stays so when it is cast to X's type.
    pub fn shift(&self, shift: Binary<'a>) -> Expr<'a> {
        let [x, y] = self.dtypes();
        let count = if x == y { self.y.clone() } else { self.y.cast(U64).minimum(u64::BITS) };
        self.if_integers(shift(self.x.cast(x), count.cast(x)))
    }

    /// Compares X with Y.
    pub fn compare(&self, comparison: Binary<'a>) -> Expr<'a> {
        comparison(self.x.clone(), self.y.clone())
    }

    /// Compares the magnitudes of X and Y.
    pub fn compare_magnitudes(&self, comparison: Binary<'a>) -> Expr<'a> {
        comparison(magnitude(&self.x), magnitude(&self.y))
    }

    /// X where `condition` holds, and Y elsewhere.
    pub fn choose(&self, condition: Expr<'a>) -> Expr<'a> {
        select(condition, self.x.cast(self.z), self.y.cast(self.z))
    }

    /// `|x - y|` as a float, without wrapping.
    pub fn distance(&self) -> Expr<'a> {
        let [x, y] = self.dtypes();
        let real = |dtype| self.cast(dtype, |x, y| abs(x - y));
        if self.has_float() {
            let is_narrow = |dtype: DType| dtype.is_float() && dtype != F64;
            return real(if is_narrow(x) && is_narrow(y) { F32 } else { F64 });
        }
        let (up, down) = (self.cast(U64, |x, y| x - y), self.cast(U64, |x, y| y - x));
        let exact = select(self.compare(greater), up, down).cast(F64);
        match promote(x, y) {
            Some(_) => exact,
            // A u64 and a negative integer can be more than 2^64 apart.
            None => select(logical_or(less(&self.x, 0), less(&self.y, 0)), real(F64), exact),
        }
    }

    /// Applies `logic` to whether each operand differs from parameter 0, or from zero.
    pub fn logic(&self, logic: Binary<'a>) -> Expr<'a> {
        let truth = |v: &Expr<'a>| match self.parameters[0].map(Expr::from) {
            None => v.cast(Bool),
            // libnd4j holds the parameter in the operand's type.
            Some(falsehood) if dtype(v).is_float() => not_equal(v, falsehood.cast(dtype(v))),
            Some(falsehood) => not_equal(v.cast(F64), falsehood),
        };
        logic(truth(&self.x), truth(&self.y))
    }
}

/// `|v|`, in a type that holds it even for the least signed integer.
pub(super) fn magnitude<'a>(v: &Expr<'a>) -> Expr<'a> {
    match dtype(v) {
        DType::I8 => abs(v).cast(U8),
        DType::I16 => abs(v).cast(U16),
        DType::I32 => abs(v).cast(U32),
        I64 => abs(v).cast(U64),
        float if float.is_float() => abs(v),
        _ => v.clone(),
    }
}
