//! `ptxas` assembles spliced kernels that, between them, hold every part.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use rayon::prelude::*;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::parts::Part;

use super::parts::PartText;
use super::samples::sample_recipes;
use super::splice::{Architecture, splice};
use crate::backend::gpu::compose;
use crate::backend::gpu::kernel::{Arg, Call, Callee, Kernel};

fn assemble(kernel: &Kernel) {
    // sm_75 cannot stage.
    let stages =
        kernel.holes.iter().flatten().any(|call| call.callee == Callee::Part(Part::StageVector));
    let oldest = if stages { (Architecture::Sm80, "sm_80") } else { (Architecture::Sm75, "sm_75") };
    for (architecture, name) in [oldest, (Architecture::Sm90, "sm_90")] {
        let mut file = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
        let ptx = splice(kernel, architecture);
        file.write_all(ptx.text.as_bytes()).unwrap();
        let output = Command::new("ptxas")
            .args(["--gpu-name", name, "--output-file", "/dev/null"])
            .arg(file.path())
            .output()
            .expect("ptxas must be on the PATH: use `cargo xtask with-cuda`");
        assert!(
            output.status.success(),
            "{}: {}",
            ptx.entry,
            String::from_utf8_lossy(&output.stderr)
        );
    }
}

/// Parts of index arithmetic and memory access are named after variants, in capitals.
fn is_plumbing(part: &PartText) -> bool {
    part.name.starts_with(char::is_uppercase)
}

fn is_twin(part: &PartText) -> bool {
    ["_sm80", "_sm90"].iter().any(|suffix| part.name.ends_with(suffix))
}

#[test]
#[ignore = "needs ptxas"]
fn real_kernels_with_every_loop_and_access_assemble() {
    let mut unseen: BTreeSet<_> = PartText::all()
        .iter()
        .filter(|part| is_plumbing(part) && !is_twin(part))
        .map(|part| part.name)
        .collect();
    let mut kernels = Vec::new();
    for kernel in sample_recipes().iter().map(compose) {
        let calls = kernel.holes.iter().flatten().chain([&kernel.entry]);
        if calls.filter(|call| unseen.remove(call.callee.name())).count() > 0 {
            kernels.push(kernel);
        }
    }
    assert!(unseen.is_empty(), "no sample uses {unseen:?}");
    kernels.par_iter().for_each(assemble);
}

#[test]
#[ignore = "needs ptxas"]
fn every_arithmetic_part_assembles() {
    let is_wanted = |part: &&PartText| !is_plumbing(part) && !is_twin(part);
    let parts: Vec<_> = PartText::all().iter().filter(is_wanted).collect();
    parts.par_chunks(32).for_each(|parts| {
        let mut kernel = compose(&sample_recipes()[0]);
        kernel.holes[1].clear();
        parts.iter().for_each(|part| call_and_store(part, &mut kernel.holes[1]));
        assemble(&kernel);
    });
}

/// Calls the part on kernel arguments, and stores its first output so that it is not dropped.
fn call_and_store(part: &'static PartText, calls: &mut Vec<Call>) {
    let mut push = |callee, args: &[Arg]| {
        calls.push(Call { callee, args: args.into() });
        Arg::Result { call: calls.len() - 1, output: 0 }
    };
    let named =
        Function { name: part.name, ..*stridewise_kernels::cast::cast(DType::U8, DType::U8) };
    let args: Vec<_> = (0..part.inputs.len()).map(Arg::Param).collect();
    let result = push(Callee::Function(Box::leak(Box::new(named))), &args);
    let word = match part.outputs[0] {
        16 => push(Callee::Part(Part::JoinHalves), &[result, result]),
        64 => push(Callee::Part(Part::SplitDouble), &[result]),
        _ => result,
    };
    push(Callee::Part(Part::Store4), &[1.into(), Arg::Param(0), word, word, word, word]);
}
