//! An expression of one 8- or 16-bit tensor has few results. A large job can compute each of them
//! once, with the same steps and so the same bits, and then only look them up.

use smallvec::{SmallVec, smallvec};
use stridewise_kernels::bitcast::from_bits;
use stridewise_kernels::cast::cast;
use stridewise_kernels::dtype::DType;

use super::Job;
use super::graph::{Graph, Input, Step, Value, Work};
use super::passes::Backend;
use super::walk::Operand;
use crate::base::error::Result;
use crate::base::layout::Layout;

impl Job {
    /// The length of a table with an entry for each bit pattern of the job's one input, if that has
    /// few.
    pub fn table_len(&self) -> Option<usize> {
        let [Input::Memory(key)] = self.graph.inputs[..] else { return None };
        (key.size() <= 2).then(|| 1 << (8 * key.size()))
    }

    /// Fills a table for each output. Each comes with its address.
    pub fn tabulate<B: Backend>(&self, backend: &B) -> Result<Vec<(B::Scratch, u64)>> {
        let layout = Layout::row_major(self.table_len().as_slice())?;
        let outputs = &self.operands[..self.graph.outputs.len()];
        let tables = outputs.iter().map(|output| backend.scratch(output.width * layout.len()));
        let tables = tables.collect::<Result<Vec<_>>>()?;
        let columns = tables.iter().zip(outputs).map(|(table, output)| (table.1, output.width));
        let column = |(address, width)| Operand::new(address, width, &layout, 1);
        let job = Job {
            graph: self.graph.of_every_key(),
            scalars: self.scalars.clone(),
            operands: columns.chain([(0, Input::Index.width())]).map(column).collect(),
            shape: layout.shape,
            reduced: 0,
        };
        // SAFETY: it reads no memory, and the tables are new.
        unsafe { backend.map(job)? };
        Ok(tables)
    }
}

impl Graph {
    /// The same steps, on an input whose bits are each element's own index.
    fn of_every_key(&self) -> Self {
        let dtype = self.inputs[0].dtype();
        let as_float = from_bits(dtype);
        let narrowed = cast(DType::U64, as_float.map_or(dtype, |function| function.args[0]));
        let mut steps = SmallVec::new();
        let mut key = Value::Input(0);
        for function in [narrowed].into_iter().chain(as_float) {
            steps.push(Step { work: Work::Call(function), args: smallvec![key] });
            key = Value::Step(steps.len() - 1);
        }
        let added = steps.len();
        let moved = |&value: &Value| match value {
            Value::Input(_) => key,
            Value::Scalar(_) => value,
            Value::Step(step) => Value::Step(added + step),
        };
        let step =
            |step: &Step| Step { work: step.work, args: step.args.iter().map(moved).collect() };
        steps.extend(self.steps.iter().map(step));
        Self {
            inputs: smallvec![Input::Index],
            scalars: self.scalars.clone(),
            steps,
            outputs: self.outputs.iter().map(moved).collect(),
        }
    }
}
