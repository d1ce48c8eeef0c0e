//! The order in which a graph's steps are emitted.

use stridewise_kernels::dtype::DType::F32;
use stridewise_kernels::registry::OpCode::{Add, Cos, Sin};

use super::eval::Evaluator;
use crate::backend::gpu::ir::builder::Builder;
use crate::backend::gpu::ir::kernel::{Arg, Callee};
use crate::backend::gpu::pattern::AccessPattern;
use crate::backend::gpu::samples::job;
use crate::base::layout::Layout;
use crate::job::graph::{Input, Value, Work};

/// The calls for `sin(x) + cos(of)` on two elements.
fn calls_with_cosine(of: Value) -> Vec<&'static str> {
    let [sin, cos, add] = [Sin, Cos, Add].map(|code| Work::Call(code.function(F32)));
    let steps: [(_, &[_]); 3] =
        [(sin, &[Value::Input(0)]), (cos, &[of]), (add, &[Value::Step(0), Value::Step(1)])];
    let graph = job(Input::Memory(F32), &steps, [&Layout::row_major(&[2]).unwrap(); 2], 0).graph;
    let [minor, major] = Default::default();
    let pattern = AccessPattern { minor, major, vector_len: 2, unroll: 1, accesses: vec![].into() };
    let mut code = Builder::default();
    let mut values = Evaluator::new(&mut code, &graph, &pattern, 2);
    values.set(Value::Input(0), vec![Arg::Constant(1), Arg::Constant(2)]);
    values.run(&mut code, |value| value != Value::Step(2));
    let name = |callee| match callee {
        Callee::Function(function) => function.name,
        Callee::Patch(_) => "rare",
        _ => "fence",
    };
    code.take_body().into_iter().map(|call| name(call.callee)).collect()
}

#[test]
fn functions_of_one_argument_run_their_common_paths_before_any_rare_one() {
    let [sin, cos, rare] = ["sin_f32", "cos_f32", "rare"];
    let together = ["fence", sin, sin, cos, cos, rare, rare, rare, rare];
    assert_eq!(calls_with_cosine(Value::Input(0)), together);
    assert_eq!(calls_with_cosine(Value::Step(0)), [sin, sin, rare, rare, cos, cos, rare, rare]);
}
