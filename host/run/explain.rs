//! What a call would do, without running it.

use std::fmt;

use super::invocation::Invocation;
use crate::base::error::Result;

/// The kernels that a call takes, from [`Expr::explain`](crate::Expr::explain),
/// [`explain_all`](crate::explain_all) or [`Program::explain`](crate::Program::explain). On the CPU a
/// kernel is one pass over memory. It prints with a line for each.
///
/// Kernels and strategies may change from one release to the next.
///
/// ```
/// # use stridewise::{DType, Device, Tensor};
/// let x = Tensor::zeros([64, 768], DType::F32, &Device::best())?;
/// let explanation = (&x * 2.0).softmax(1).explain()?;
/// assert_eq!((explanation.kernels(), explanation.scratch_bytes()), (1, 0));
/// println!("{explanation}");
/// # Ok::<(), stridewise::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Explanation {
    kernels: Vec<Kernel>,
    scratch_bytes: usize,
}

#[derive(Clone, Debug)]
struct Kernel {
    strategy: &'static str,
    elements: usize,
    inputs: usize,
    outputs: usize,
    /// The name of each kind of step, in the order of their first use.
    steps: Vec<String>,
}

impl Explanation {
    pub(super) fn of(invocation: &Invocation<'_>) -> Result<Self> {
        let (planned, _) = invocation.plan()?;
        let mut kernels = Vec::new();
        for (launch, elements) in planned.plan.kernels()? {
            let (graph, mut steps) = (launch.graph(), Vec::new());
            for name in graph.steps.iter().map(|step| step.work.name()) {
                steps.extend((!steps.contains(&name)).then_some(name));
            }
            let (inputs, outputs) = (graph.inputs.len(), graph.outputs.len());
            kernels.push(Kernel { strategy: launch.strategy(), elements, inputs, outputs, steps });
        }
        Ok(Self { kernels, scratch_bytes: planned.plan.scratch_bytes() })
    }

    /// The number of launches. 1 means that the whole call is fused.
    pub fn kernels(&self) -> usize {
        self.kernels.len()
    }

    /// The kind of loop in each kernel, such as `"map"`, `"transpose"` or `"reduce rows"`.
    pub fn strategies(&self) -> Vec<&'static str> {
        self.kernels.iter().map(|kernel| kernel.strategy).collect()
    }

    /// The memory that the call takes for what one kernel hands to another.
    pub fn scratch_bytes(&self) -> usize {
        self.scratch_bytes
    }
}

impl fmt::Display for Explanation {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "kernels: {}, scratch bytes: {}", self.kernels(), self.scratch_bytes)?;
        for (number, kernel) in (1..).zip(&self.kernels) {
            let Kernel { strategy, elements, inputs, outputs, steps } = kernel;
            let steps = if steps.is_empty() { "copy".to_owned() } else { steps.join(", ") };
            write!(
                formatter,
                "\n{number}. {strategy}, {elements} elements, {inputs} in, {outputs} out: {steps}"
            )?;
        }
        Ok(())
    }
}
