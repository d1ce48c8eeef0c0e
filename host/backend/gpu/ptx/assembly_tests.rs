//! `ptxas` assembles spliced kernels that, between them, hold every snippet.

use std::collections::BTreeSet;
use std::io::Write;
use std::process::Command;

use rayon::prelude::*;
use stridewise_kernels::dtype::DType;
use stridewise_kernels::function::Function;
use stridewise_kernels::simt::WholeKernel;
use stridewise_kernels::snippets::Snippet;

use super::samples::sample_kernels;
use super::splice::{Architecture, Form, splice};
use crate::backend::gpu::ir::kernel::{Arg, Call, Callee, Kernel, Param};
use crate::backend::gpu::kernels::whole::{self, BlockSize, WholePlan};
use crate::backend::gpu::properties::{MAX_PARAMS, MAX_PARAMS_SINCE_12_1};
use crate::backend::gpu::snippets::SnippetText;

fn assemble(kernel: &Kernel) {
    assemble_as(kernel, Form::Single);
}

fn assemble_as(kernel: &Kernel, form: Form) {
    for (architecture, name) in [(Architecture::Sm75, "sm_75"), (Architecture::Sm90, "sm_90")] {
        let mut file = tempfile::Builder::new().suffix(".ptx").tempfile().unwrap();
        let ptx = splice(kernel, architecture, form);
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

/// Snippets of index arithmetic and memory access are named after variants, in capitals.
fn is_plumbing(snippet: &SnippetText) -> bool {
    snippet.name.starts_with(char::is_uppercase)
}

fn is_whole(snippet: &SnippetText) -> bool {
    snippet.name.starts_with("whole_")
}

fn is_twin(snippet: &SnippetText) -> bool {
    ["_sm80", "_sm90"].iter().any(|suffix| snippet.name.ends_with(suffix))
}

#[test]
#[ignore = "needs ptxas"]
fn real_kernels_with_every_loop_and_access_assemble() {
    let mut unseen: BTreeSet<_> = SnippetText::all()
        .iter()
        .filter(|snippet| is_plumbing(snippet) && !is_twin(snippet))
        .map(|snippet| snippet.name)
        .collect();
    let mut kernels = Vec::new();
    for kernel in sample_kernels() {
        let calls = kernel.bodies.iter().flatten().chain([&kernel.entry]);
        if calls.filter(|call| unseen.remove(call.callee.name())).count() > 0 {
            kernels.push(kernel);
        }
    }
    assert!(unseen.is_empty(), "no sample uses {unseen:?}");
    kernels.par_iter().for_each(assemble);
}

#[test]
#[ignore = "needs ptxas"]
fn a_batch_of_each_loop_assembles_in_both_sizes() {
    let mut loops = BTreeSet::new();
    for kernel in sample_kernels().iter().filter(|kernel| loops.insert(kernel.entry.callee.name()))
    {
        for words in [MAX_PARAMS, MAX_PARAMS_SINCE_12_1] {
            assemble_as(kernel, Form::Batch { words });
        }
    }
}

#[test]
#[ignore = "needs ptxas"]
fn every_arithmetic_snippet_assembles() {
    let is_wanted =
        |snippet: &&SnippetText| !is_plumbing(snippet) && !is_twin(snippet) && !is_whole(snippet);
    let snippets: Vec<_> = SnippetText::all().iter().filter(is_wanted).collect();
    let template = sample_kernels().swap_remove(0);
    snippets.par_chunks(32).for_each(|snippets| {
        let mut kernel = template.clone();
        kernel.bodies[1].clear();
        snippets.iter().for_each(|snippet| call_and_store(snippet, &mut kernel.bodies[1]));
        assemble(&kernel);
    });
}

#[test]
#[ignore = "needs ptxas"]
fn every_whole_kernel_assembles_and_keeps_its_arrays_in_registers() {
    SnippetText::all().par_iter().filter(|snippet| is_whole(snippet)).for_each(|snippet| {
        assert!(!snippet.body.contains(".local"), "{} uses local memory", snippet.name);
        let count = snippet.inputs.len();
        assemble(&whole::emit(&WholePlan {
            kernel: Box::leak(Box::new(WholeKernel { name: snippet.name, run: |_| {} })),
            block: BlockSize { threads: 256, shared_words: 0, resident_blocks: None },
            strategy: "",
            args: (0..count).map(Arg::Param).collect(),
            params: (0..count).map(Param::Scalar).collect(),
        }));
    });
}

/// Calls the snippet on kernel arguments, and stores its first output so that it is not dropped.
fn call_and_store(snippet: &'static SnippetText, calls: &mut Vec<Call>) {
    let mut push = |callee, args: &[Arg]| {
        calls.push(Call { callee, args: args.into() });
        Arg::Result { call: calls.len() - 1, output: 0 }
    };
    let named =
        Function { name: snippet.name, ..*stridewise_kernels::cast::cast(DType::U8, DType::U8) };
    let args: Vec<_> = (0..snippet.inputs.len()).map(Arg::Param).collect();
    let result = push(Callee::Function(Box::leak(Box::new(named))), &args);
    let word = match snippet.outputs[0] {
        16 => push(Callee::Snippet(Snippet::JoinHalves), &[result, result]),
        64 => push(Callee::Snippet(Snippet::SplitDouble), &[result]),
        _ => result,
    };
    push(Callee::Snippet(Snippet::Store4), &[1.into(), Arg::Param(0), word, word, word, word]);
}
