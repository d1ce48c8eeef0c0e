//! Writes a kernel as PTX. Every instruction but register moves, argument loads, a batch's choice of
//! record and the branch around rare paths comes from a snippet, and every name from a snippet or a
//! counter.
//!
//! `ptxas` does not inline calls, so each snippet's body is copied in as a `{ }` block, which scopes
//! its registers and labels.

use std::collections::BTreeSet;

use crate::backend::gpu::ir::kernel::{Arg, Call, Callee, Kernel};
use crate::backend::gpu::properties::MAX_PARAMS;
use crate::backend::gpu::snippets::{SnippetText, Support};

/// The instructions that a GPU offers, as far as snippets differ by them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Architecture {
    Sm75,
    Sm80,
    Sm90,
}

/// What a kernel's one argument holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// The parameters of one launch.
    Single,
    /// The records of a [batch](crate::backend::gpu::batch), in this many words.
    Batch { words: usize },
}

pub(crate) struct Ptx {
    pub entry: String,
    pub text: String,
}

pub(crate) fn splice(kernel: &Kernel, architecture: Architecture, form: Form) -> Ptx {
    let mut splicer = Splicer { architecture, needs: BTreeSet::new(), params: BTreeSet::new() };
    let mut body = splicer.block(&kernel.entry, 0);
    for (number, calls) in kernel.bodies.iter().enumerate() {
        body = body.replace(&format!("//BODY {number}"), &splicer.body(calls));
    }

    let (words, start, first) = match form {
        Form::Single => (kernel.params.len(), "args", 0),
        Form::Batch { words } => (words, "%record", 1),
    };
    // The oldest ISA versions that serve, so that old drivers load the kernel.
    let (version, target) = match architecture {
        Architecture::Sm75 => ("6.3", "sm_75"),
        Architecture::Sm80 => ("7.0", "sm_80"),
        Architecture::Sm90 => ("7.8", "sm_90"),
    };
    let version = if words > MAX_PARAMS { "8.1" } else { version };
    let mut text = format!(".version {version}\n.target {target}\n");
    text += ".address_size 64\n.extern .shared .align 16 .b8 shared_tile[];\n";
    text += ".visible .const .align 8 .b64 opaque_zero = 0;\n";
    text.extend(splicer.needs.iter().map(|support| support.declaration));
    text.extend(splicer.needs.iter().map(|support| support.definition));
    let (entry, bytes, threads) = (entry_name(kernel), 8 * words, kernel.threads);
    text += &format!(".visible .entry {entry}(.param .align 8 .b8 args[{bytes}])\n");
    text.extend(kernel.resident_blocks.map(|blocks| format!(".minnctapersm {blocks}\n")));
    text += &format!(".maxntid {threads}, 1, 1\n{{\n.reg .b32 %loop;\n");
    if form != Form::Single {
        text += &find_record(8 * (1 + kernel.params.len()));
    }
    for (param, bits) in splicer.params {
        let register = format!("%arg{param}_{bits}");
        text += &format!(
            ".reg .b{bits} {register};\nld.param.b{bits} {register}, [{start}+{}];\n",
            8 * (first + param)
        );
    }
    Ptx { entry, text: text + &body + "}\n" }
}

/// Points `%record` at the record of the block's row, and ends a block that the record does not need.
fn find_record(record_bytes: usize) -> String {
    format!(
        ".reg .b64 %record;
{{
.reg .b32 %row, %block, %blocks;
.reg .pred %is_idle;
mov.u32 %row, %ctaid.y;
mov.u32 %block, %ctaid.x;
mov.b64 %record, args;
mad.wide.u32 %record, %row, {record_bytes}, %record;
ld.param.b32 %blocks, [%record];
setp.ge.u32 %is_idle, %block, %blocks;
@%is_idle ret;
}}
"
    )
}

/// Names the loop and the first few functions, so that a profiler's line leads to the expression.
fn entry_name(kernel: &Kernel) -> String {
    let mut names = vec!["stridewise", kernel.entry.callee.name()];
    for call in kernel.bodies.iter().rev().flatten() {
        let name = call.callee.name();
        let is_telling = matches!(call.callee, Callee::Function(_) | Callee::Source(_))
            && !name.starts_with("cast_");
        if is_telling && names.len() < 8 && !names.contains(&name) {
            names.push(name);
        }
    }
    names.join("_")
}

struct Splicer {
    architecture: Architecture,
    needs: BTreeSet<&'static Support>,
    /// The parameters that are read, and with how many bits.
    params: BTreeSet<(usize, u8)>,
}

impl Splicer {
    fn snippet(&self, callee: Callee) -> &'static SnippetText {
        let twins = [(Architecture::Sm90, "sm90"), (Architecture::Sm80, "sm80")].into_iter();
        let newer = twins
            .filter(|&(least, _)| self.architecture >= least)
            .find_map(|(_, suffix)| SnippetText::find(&format!("{}_{suffix}", callee.name())));
        newer.unwrap_or_else(|| SnippetText::named(callee.name()))
    }

    fn body(&mut self, calls: &[Call]) -> String {
        let mut text = String::from("{\n");
        let calls: Vec<_> = calls.iter().enumerate().collect();
        let is_patch = |call: &Call| matches!(call.callee, Callee::Patch(_));
        for run in calls.chunk_by(|a, b| is_patch(a.1) && is_patch(b.1)) {
            let mut blocks = String::new();
            for &(number, call) in run {
                for (output, bits) in self.snippet(call.callee).outputs.iter().enumerate() {
                    text += &format!(".reg .b{bits} %v{number}_{output};\n");
                }
                blocks += &self.block(call, number);
            }
            text += &if run.len() > 1 { self.unless_all_common(run, &blocks) } else { blocks };
        }
        text + "}"
    }

    /// The `blocks` of some patches behind one branch, which is cheaper than one for each.
    fn unless_all_common(&mut self, patches: &[(usize, &Call)], blocks: &str) -> String {
        let mut text = String::from("{\n.reg .pred %is_rare, %own;\nmov.pred %is_rare, 0;\n");
        for &(number, call) in patches {
            let [.., value, is_rare] = call.args[..] else { unreachable!("a patch takes both") };
            let bits = self.snippet(call.callee).outputs[0];
            let (value, is_rare) = (self.operand(value, bits), self.operand(is_rare, 32));
            text += &format!("mov.b{bits} %v{number}_0, {value};\n");
            text +=
                &format!("setp.ne.b32 %own, {is_rare}, 0;\nor.pred %is_rare, %is_rare, %own;\n");
        }
        format!("{text}@!%is_rare bra $L_common;\n{blocks}$L_common:\n}}\n")
    }

    fn operand(&mut self, arg: Arg, bits: u8) -> String {
        match arg {
            Arg::Constant(value) => {
                format!("{:#x}", value.cast_unsigned() & u64::MAX >> (64 - bits))
            }
            Arg::LoopIndex => "%loop".to_owned(),
            Arg::Result { call, output } => format!("%v{call}_{output}"),
            Arg::Param(param) => {
                self.params.insert((param, bits));
                format!("%arg{param}_{bits}")
            }
        }
    }

    /// The snippet's body, with its registers joined to the call's arguments and results.
    fn block(&mut self, call: &Call, number: usize) -> String {
        let snippet = self.snippet(call.callee);
        assert_eq!(snippet.inputs.len(), call.args.len(), "{}", snippet.name);
        self.needs.extend(snippet.needs());
        let mut text = snippet.body.replace("%out", &format!("%v{number}_"));
        for (input, (&arg, &bits)) in call.args.iter().zip(snippet.inputs).enumerate() {
            let operand = self.operand(arg, bits);
            text = text.replace(&format!("%in{input};"), &format!("{operand};"));
        }
        format!("{{\n{text}}}\n")
    }
}
