//! What the CPU's work costs. The unit is one byte of a cheap step's results.

use std::sync::LazyLock;

use rustc_hash::FxHashMap;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::registry::{OPERATIONS, OpCode};

use crate::job::cost::{Costs, SLAB_BYTES};

pub(crate) const COSTS: Costs =
    Costs { function: of_function, byte: 1, launch: 1 << 15, slab_bytes: SLAB_BYTES };

fn of_function(function: &'static Function) -> usize {
    static FACTORS: LazyLock<FxHashMap<&Function, usize>> = LazyLock::new(|| {
        let of_operations = OPERATIONS.iter().flat_map(|operation| {
            let functions = DType::ARITHMETIC.iter().filter_map(|&dtype| operation.function(dtype));
            functions.map(|function| (function, factor(operation.code)))
        });
        of_operations.collect()
    });
    function.result.size() * FACTORS.get(function).copied().unwrap_or(1)
}

/// Whether the function takes longer than memory needs to move its arguments and result.
pub(super) fn is_slow(function: &'static Function) -> bool {
    of_function(function) >= 16 * function.result.size()
}

/// About how many additions take as long as the operation.
fn factor(code: OpCode) -> usize {
    use OpCode::*;
    match code {
        Zeta | Igamma | Igammac | Lgamma | Digamma => 64,
        FloorDivide | Remainder | Fmod | Pow | Hypot | Erf | Erfc | Erfinv => 16,
        Exp | Exp2 | Expm1 | Log | Log2 | Log10 | Log1p | Logaddexp | Xlogy | Xlog1py => 8,
        Sin | Cos | Tan | Asin | Acos | Atan | Atan2 => 8,
        Sinh | Cosh | Tanh | Asinh | Acosh | Atanh => 8,
        Sigmoid | Softplus | Silu | Gelu | GeluTanh => 8,
        Divide | Reciprocal | Sqrt | Rsqrt => 2,
        _ => 1,
    }
}
