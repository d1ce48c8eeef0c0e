//! All that a plan may depend on. It is the key of the plan cache.

use smallvec::SmallVec;
use stridewise_kernels::dtype::DType;

use crate::base::hashed::Hashed;
use crate::base::layout::Layout;
use crate::device::plan::Processor;
use crate::expr::signature::Signature;
use crate::job::graph::KeyIn;
use crate::job::operand::Buffer;

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct Call {
    pub signature: Hashed<Signature>,
    /// One for each of the signature's roots.
    pub outputs: SmallVec<[Output; 2]>,
    /// One for each of the signature's tensors, and for each of its keys.
    pub inputs: SmallVec<[Input; 4]>,
    pub keys: SmallVec<[KeyIn; 8]>,
    pub processor: Processor,
}

/// A tensor that is somewhere in memory.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct TensorType {
    pub dtype: DType,
    /// Its offset is that of the first element from the start of its sector.
    pub layout: Layout,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Output {
    Existing(TensorType),
    /// A new tensor, in the order of axes that its inputs share.
    New,
    NewRowMajor,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Tensor(TensorType),
    /// What the output with this number holds before the call.
    Output(usize),
}

impl Call {
    pub fn input(&self, number: usize) -> &TensorType {
        match self.inputs[number] {
            Input::Tensor(ref tensor) => tensor,
            Input::Output(output) => match &self.outputs[output] {
                Output::Existing(tensor) => tensor,
                Output::New | Output::NewRowMajor => unreachable!("a new tensor has no old values"),
            },
        }
    }

    pub(super) fn buffer_of_input(&self, number: usize) -> Buffer {
        Buffer::Tensor(match self.inputs[number] {
            Input::Tensor(_) => self.outputs.len() + number,
            Input::Output(output) => output,
        })
    }

    /// Whether a bad index must be found before any output is written. Only the CPU can stop there.
    pub(super) fn checks_before_writing(&self) -> bool {
        matches!(self.processor, Processor::Cpu(_))
            && self.outputs.iter().any(|output| matches!(output, Output::Existing(_)))
    }
}
