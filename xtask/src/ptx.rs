//! Compiles the kernel crate to PTX.

use std::collections::HashMap;

use anyhow::{Result, ensure};
use xshell::{Cmd, Shell, cmd};

use crate::{fingerprint, tools};

const TARGET: &str = "nvptx64-nvidia-cuda";

/// sm_75 keeps the PTX at an old ISA version. Merged functions would become calls to each other.
const FLAGS: &str = "-Ctarget-cpu=sm_75 -Clinker-flavor=llbc -Zunstable-options \
                     -Clink-self-contained=+linker -Zmerge-functions=disabled";

pub fn regenerate(shell: &Shell) -> Result<()> {
    generate(shell)?.iter().try_for_each(|(file, text)| Ok(shell.write_file(file, text)?))
}

pub fn check(shell: &Shell) -> Result<()> {
    for (file, text) in generate(shell)? {
        ensure!(
            shell.read_file(file)? == text,
            "{file} is not what the sources give; run `cargo xtask ptx`"
        );
    }
    let packages = ["--package=stridewise-entry", "--package=stridewise-kernels"];
    Ok(cargo(shell, "clippy").args(packages).args(["--", "--deny=warnings"]).run()?)
}

/// Each committed file, and what it should hold.
fn generate(shell: &Shell) -> Result<[(&'static str, String); 2]> {
    tools::use_kernel_toolchain(shell)?;
    cargo(shell, "build").run()?;
    let built = |name| {
        shell
            .read_file(format!("target/ptx/{TARGET}/release/{name}.ptx"))
            .map(|ptx| normalise(&ptx))
    };
    let header = fingerprint::header(&shell.current_dir().join("kernels-gpu"))?;
    Ok([
        ("kernels-gpu/kernels.ptx", format!("{header}\n{}", built("stridewise_entry")?)),
        ("examples/beside_cust/neighbour_sum.ptx", built("examples/neighbour_sum")?),
    ])
}

fn cargo<'a>(shell: &'a Shell, command: &str) -> Cmd<'a> {
    cmd!(
        shell,
        "cargo {command} --lib --examples --release --locked --target {TARGET} -Zbuild-std=core"
    )
    .args(["--manifest-path=kernels-gpu/entry/Cargo.toml", "--target-dir=target/ptx"])
    .env("RUSTC_BOOTSTRAP", "1")
    .env("RUSTFLAGS", FLAGS)
}

/// Drops comments and whatever depends on the build's folder or on a function's place in the file,
/// so that the text is reproducible and a change to one function changes only its own lines.
fn normalise(ptx: &str) -> String {
    let mut names = HashMap::new();
    let mut counts = HashMap::new();
    let mut text = String::new();
    for line in ptx.lines() {
        let code =
            if line.contains("//BODY") { line } else { line.split("//").next().unwrap_or("") };
        if code.trim().is_empty() {
            continue;
        }
        let is_name = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '$';
        for piece in code.trim_end().split_inclusive(|c| !is_name(c)) {
            let (token, rest) = piece.split_at(piece.find(|c| !is_name(c)).unwrap_or(piece.len()));
            let (symbol, suffix) = token.split_at(token.find("_param_").unwrap_or(token.len()));
            if let Some(label) = symbol.strip_prefix("$L__BB") {
                text += "$L";
                text += label.trim_start_matches(|c: char| c.is_ascii_digit());
            } else if symbol.starts_with("__local_depot") {
                text += "__local_depot";
            } else if let Some(stem) = stable_stem(symbol) {
                text += names.entry(symbol).or_insert_with(|| {
                    let count = counts.entry(stem.clone()).and_modify(|n| *n += 1).or_insert(0);
                    format!("{stem}_{count}")
                });
            } else {
                text += symbol;
            }
            text += suffix;
            text += rest;
        }
        text.push('\n');
    }
    text
}

/// A compiler-made symbol's name without its hash.
fn stable_stem(symbol: &str) -> Option<String> {
    if ["anon_", "alloc_", "switch_$_table", "__unnamed_"]
        .iter()
        .any(|start| symbol.starts_with(start))
    {
        return Some("table".to_owned());
    }
    let path = format!("{:#}", rustc_demangle::try_demangle(symbol).ok()?);
    let words: Vec<_> =
        path.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
    Some(words.join("_"))
}
