//! Compares a case's fused run with its reference.

use std::fmt::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};

use stridewise::{Device, Result, Tensor};

use crate::case::{Case, Output, Step};
use crate::operations::value::{Value, values};
use crate::placement::broadcast_places;
use crate::{fused, reference};

pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    /// The first output with a wrong element or guard.
    Wrong(usize),
    /// This is how the simulator reports a bad access.
    Panic,
    Error,
}

pub fn failure(case: &Case, device: &Device) -> Option<Failure> {
    let check = || {
        // The reference also panics at a case that shrinking has made invalid.
        let steps = attempt(Kind::Error, || reference::steps(case))?;
        let results = attempt(Kind::Panic, || fused::run(case, device))?;
        attempt(Kind::Error, || compare(case, &steps, &results))
    };
    check().unwrap_or_else(Some)
}

fn attempt<T>(on_panic: Kind, work: impl FnOnce() -> Result<T>) -> Result<T, Failure> {
    let result = catch_unwind(AssertUnwindSafe(work)).map_err(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or_default();
        Failure { kind: on_panic, message: format!("a panic: {text}") }
    })?;
    result.map_err(|error| Failure { kind: Kind::Error, message: error.to_string() })
}

fn compare(case: &Case, steps: &[Tensor], results: &[Tensor]) -> Result<Option<Failure>> {
    for (number, (output, result)) in case.outputs.iter().zip(results).enumerate() {
        if let Some(difference) = difference(case, output, steps, result)? {
            let message = format!("out{number} {difference}");
            return Ok(Some(Failure { kind: Kind::Wrong(number), message }));
        }
    }
    Ok(None)
}

fn difference(
    case: &Case,
    output @ Output { dtype, shape, buffer, .. }: &Output,
    steps: &[Tensor],
    result: &Tensor,
) -> Result<Option<String>> {
    let elements = reference::elements(output, steps)?;
    let (expected, places) = if case.call.allocates() {
        if (result.dtype(), result.shape()) != (*dtype, shape) {
            return Ok(Some(format!("is {} {:?}", result.dtype(), result.shape())));
        }
        (elements, Vec::from_iter(0..result.len()))
    } else {
        let (mut whole, places) = (buffer.contents(*dtype, shape), buffer.placement.places(shape));
        places.iter().zip(elements).for_each(|(&place, element)| whole[place] = element);
        (whole, places)
    };
    let actual = values(&result.to_device(&Device::cpu())?)?;
    let wrong = Vec::from_iter((0..expected.len()).filter(|&i| actual[i] != expected[i]));
    let Some(&first) = wrong.first() else { return Ok(None) };

    let (actual, expected) = (show(actual[first]), show(expected[first]));
    let mut text = format!("differs in {} places. ", wrong.len());
    let Some(element) = places.iter().position(|&place| place == first) else {
        return Ok(Some(text + &format!("The guard at {first} went from {expected} to {actual}")));
    };
    write!(text, "Element {element} is {actual}, not {expected}, from").unwrap();
    // A kernel of the sweep has many chains, and only one of them matters.
    let mut needed = std::collections::BTreeSet::from([output.node]);
    while let Some(node) = needed.pop_last() {
        let source = broadcast_places(steps[node].shape(), shape)[element];
        write!(text, " n{node}={}", show(values(&steps[node])?[source])).unwrap();
        // No single element stands behind a reduction's or a gradient's, and a gather's lies elsewhere.
        let step = &case.nodes[node].step;
        let is_element_wise =
            !step.reduces() && !matches!(step, Step::Gather(..) | Step::Gradient(_));
        needed.extend(step.operands().into_iter().filter(|_| is_element_wise));
    }
    Ok(Some(text))
}

fn show(value: Value) -> String {
    match value {
        Value::Int(x) => x.to_string(),
        Value::Float(x) => format!("{x:?}"),
    }
}
