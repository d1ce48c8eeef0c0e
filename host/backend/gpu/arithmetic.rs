//! Composes one step of a graph for all the elements that a thread holds.

use rustc_hash::FxHashSet;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::parts::Part;
use stridewise_kernels::quotient::{INVERSE, QUOTIENT};
use stridewise_kernels::registry::Row;

use super::access::{Accessor, pack, select_for, sized};
use super::kernel::{Arg, Builder, Callee, Param};
use super::recipe::{Form, KernelKey, Sweep};
use crate::job::graph::{Graph, Step, Value, Work};

/// The registers of each of `args`, from those of all values by number.
///
/// `ptxas` gets integer algebra across steps wrong, so it is left to know no more of a step's
/// integer result than it does of a loaded one.
pub(super) fn operands(
    code: &mut Builder,
    graph: &Graph,
    args: &[Value],
    values: &[Vec<Arg>],
) -> Vec<Vec<Arg>> {
    let column = |&value: &Value| {
        let (dtype, registers) = (graph.dtype(value), &values[graph.number(value)]);
        if !matches!(value, Value::Step(_)) || !dtype.is_integer() {
            return registers.clone();
        }
        let hide = sized([Part::Hide4, Part::Hide2, Part::Hide4, Part::Hide8], dtype.size());
        registers.iter().map(|&register| code.part(hide, &[register])).collect()
    };
    args.iter().map(column).collect()
}

/// The registers of a step other than a reduction. `values` holds whole vectors of `sweep`.
pub(super) fn step(
    code: &mut Builder,
    key: &KernelKey,
    sweep: &Sweep,
    Step { work, args }: &Step,
    values: &[Vec<Arg>],
) -> Vec<Arg> {
    let columns = operands(code, &key.graph, args, values);
    // A thread that folds has no registers to keep dividends in for the rare path.
    let is_folding = matches!(key.form, Form::Folding(_));
    match work {
        Work::Call(function) if is_division_by_few(function, &columns) && !is_folding => {
            let inverses = match args[1] {
                Value::Scalar(scalar) => {
                    vec![code.param(Param::Inverse(scalar, function.result)); columns[1].len()]
                }
                _ => apply(code, INVERSE.function(function.result), &columns[1..]),
            };
            let (quotient, columns) =
                (QUOTIENT.function(function.result), [columns, vec![inverses]].concat());
            let mut common = common_paths(code, quotient, &columns);
            // A true division serves any lane, and one flag for all takes fewer registers.
            let flags = common.iter().map(|&[_, is_rare]| is_rare);
            let any =
                flags.reduce(|a, b| code.part(Part::Either, &[a, b])).expect("there are lanes");
            common.iter_mut().for_each(|[_, is_rare]| *is_rare = any);
            patched(code, quotient, &columns, &common)
        }
        Work::Call(function) => apply(code, function, &columns),
        Work::Gather => {
            let table = Accessor::new(key, sweep, key.graph.table(args));
            let vector = |start: usize| {
                table.gather(code, std::array::from_fn(|arg| &columns[arg][start..][..sweep.lanes]))
            };
            (0..columns[0].len()).step_by(sweep.lanes).flat_map(vector).collect()
        }
        Work::CheckIndex => {
            report_bad_index(code, &columns);
            columns[0].clone()
        }
        Work::Reduce(..) => unreachable!("a reducer needs more than one thread"),
    }
}

/// One store for all of a thread's elements, which is made only if one of them is out of range.
fn report_bad_index(code: &mut Builder, columns: &[Vec<Arg>]) {
    let (lanes, mut seen) = (columns[0].iter().zip(&columns[1]), FxHashSet::default());
    let (are_in_range, index) = lanes
        .filter(|&lane| seen.insert(lane))
        .map(|(&is_in_range, &index)| (is_in_range, index))
        .reduce(|earlier, lane| {
            let [index] = code.call(select_for(8), &[lane.0, earlier.1, lane.1]);
            (code.part(Part::Both, &[earlier.0, lane.0]), index)
        })
        .expect("there are lanes");
    let not = Callee::Function(Row::LogicalNot.function(DType::Bool));
    let ([is_bad], record) = (code.call(not, &[are_in_range]), code.param(Param::ErrorRecord));
    let words = pack(code, &[index, columns[2][0]], 8);
    let [] = code.parts(Part::Store16, &[&[is_bad, record], &words[..]].concat());
}

/// Whether several elements share each divisor, as with a scalar.
fn is_division_by_few(function: &Function, columns: &[Vec<Arg>]) -> bool {
    let distinct = |column: &[Arg]| FxHashSet::from_iter(column).len();
    Row::Divide.operation().function(function.result) == Some(function)
        && 2 * distinct(&columns[1]) <= distinct(&columns[0])
}

/// All common paths come before the first rare one, so that they overlap.
fn apply(code: &mut Builder, function: &'static Function, columns: &[Vec<Arg>]) -> Vec<Arg> {
    let common = common_paths(code, function, columns);
    patched(code, function, columns, &common)
}

fn args_of(columns: &[Vec<Arg>], lane: usize) -> Vec<Arg> {
    columns.iter().map(|column| column[lane]).collect()
}

/// Each lane's result, and whether it needs the rare path.
fn common_paths(
    code: &mut Builder,
    function: &'static Function,
    columns: &[Vec<Arg>],
) -> Vec<[Arg; 2]> {
    let call = |lane| code.call(Callee::Function(function), &args_of(columns, lane));
    (0..columns[0].len()).map(call).collect()
}

fn patched(
    code: &mut Builder,
    function: &'static Function,
    columns: &[Vec<Arg>],
    common: &[[Arg; 2]],
) -> Vec<Arg> {
    let patched = common.iter().enumerate().map(|(lane, outputs)| match function.patch {
        Some(_) => code
            .call::<1>(Callee::Patch(function), &[&args_of(columns, lane), &outputs[..]].concat())
            [0],
        None => outputs[0],
    });
    patched.collect()
}
