//! A graph's steps as text, for reports.

use std::collections::BTreeSet;

use super::graph::{Graph, Step, Value, Work};
use crate::base::element::Scalar;

/// The last steps of an expression that a listing has.
const LISTED_STEPS: usize = 40;

impl Work {
    pub fn name(self) -> String {
        match self {
            Self::Call(function) => function.name.to_owned(),
            Self::Reduce(reducer, _) => format!("{:?}", reducer.rule),
            Self::Scan(reducer, _) => format!("Running{:?}", reducer.rule),
            Self::Gather => "gather".to_owned(),
            Self::CheckIndex => "check_index".to_owned(),
        }
    }
}

impl Graph {
    /// The steps that lead to `result`. `word_of` gives the bits of a scalar.
    pub fn listing(&self, result: Value, word_of: impl Fn(usize) -> u64) -> String {
        let name = |value: Value| match value {
            Value::Input(input) => format!("{}_input{input}", self.dtype(value)),
            Value::Scalar(own) => {
                Scalar { dtype: self.dtype(value), word: word_of(own) }.to_string()
            }
            Value::Step(step) => format!("t{step}"),
        };
        let (mut waiting, mut lines) =
            (BTreeSet::from_iter(result.step()), vec![format!("result = {}", name(result))]);
        while let Some(step) = waiting.pop_last().filter(|_| lines.len() <= LISTED_STEPS) {
            let Step { work, args } = &self.steps[step];
            let listed = Vec::from_iter(args.iter().map(|&arg| name(arg))).join(", ");
            lines.push(format!("t{step} = {}({listed})", work.name()));
            waiting.extend(args.iter().filter_map(|arg| arg.step()));
        }
        lines.reverse();
        lines.join("; ")
    }
}
