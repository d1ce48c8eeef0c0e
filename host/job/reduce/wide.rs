//! Products and sums of numbers that never leave their range. Each is a significand and an i64
//! exponent. A product with 0 is 0, whatever the other factor.

use stridewise_kernels::dtype::DType;
use stridewise_kernels::exponent::{EXPONENT, LDEXP};
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::OpCode;
use stridewise_kernels::wide::{COMMON_EXPONENT, NORMALISED, PRODUCT};

pub(crate) type Wide<V> = [V; 2];

/// `call` applies a function, and the significands have this dtype.
pub(crate) struct WideArithmetic<'a, V> {
    pub dtype: DType,
    pub call: &'a mut dyn FnMut(&'static Function, &[V]) -> V,
}

impl<V: Clone> WideArithmetic<'_, V> {
    pub fn of(&mut self, x: V) -> Wide<V> {
        let x = [x];
        [&NORMALISED, &EXPONENT].map(|part| (self.call)(part.function(self.dtype), &x))
    }

    pub fn product(&mut self, [x, of_x]: Wide<V>, [y, of_y]: Wide<V>) -> Wide<V> {
        let product = (self.call)(PRODUCT.function(self.dtype), &[x, y]);
        let exponent = (self.call)(OpCode::Add.function(DType::I64), &[of_x, of_y]);
        self.normalised(product, exponent)
    }

    pub fn sum(&mut self, [x, of_x]: Wide<V>, [y, of_y]: Wide<V>) -> Wide<V> {
        let args = [x.clone(), y.clone(), of_x.clone(), of_y.clone()];
        let common = (self.call)(COMMON_EXPONENT.function(self.dtype), &args);
        let terms = [(x, of_x), (y, of_y)].map(|(term, exponent)| {
            let subtract = OpCode::Subtract.function(DType::I64);
            let shift = (self.call)(subtract, &[exponent, common.clone()]);
            (self.call)(LDEXP.function(self.dtype), &[term, shift])
        });
        let sum = (self.call)(OpCode::Add.function(self.dtype), &terms);
        self.normalised(sum, common)
    }

    fn normalised(&mut self, x: V, exponent: V) -> Wide<V> {
        let [significand, more] = self.of(x);
        [significand, (self.call)(OpCode::Add.function(DType::I64), &[exponent, more])]
    }
}
