//! Checks that each folder of `host/` imports only from lower ones, and that no imports form a circle.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::Shell;

use crate::fingerprint;
use crate::imports::Imports;

/// Lowest first, as in docs/architecture.md.
const LAYERS: [&str; 14] = [
    "base",
    "job",
    "backend::cpu",
    "backend::gpu",
    "backend::cuda",
    "device",
    "tensor",
    "expr",
    "schedule",
    "run",
    "array",
    "fill",
    "compat",
    "interop",
];

/// The files that only declare modules or re-export.
const EXEMPT: [&str; 3] = ["lib", "doctests", "backend::mod"];

pub fn check(shell: &Shell) -> Result<()> {
    let mut faults = Vec::new();
    for folder in ["host", "candle/src"] {
        let (root, mut files) = (shell.current_dir().join(folder), Vec::new());
        for file in fingerprint::sources(&root)? {
            files.push((file.strip_prefix(&root)?.to_owned(), shell.read_file(&file)?));
        }
        if folder == "host" {
            faults.extend(files.iter().flat_map(|(file, text)| faults_of(file, text)));
        }
        for circle in Imports::of(&files).circles() {
            faults.push(format!("in {folder}, these import one another: {}", circle.join(", ")));
        }
    }
    ensure!(faults.is_empty(), "the layers are broken:\n{}", faults.join("\n"));
    Ok(())
}

fn layer_of(path: &str) -> Option<usize> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    LAYERS
        .iter()
        .position(|layer| path.strip_prefix(layer).is_some_and(|rest| !rest.starts_with(is_name)))
}

fn faults_of(file: &Path, text: &str) -> Vec<String> {
    let module = file.with_extension("").to_string_lossy().replace(std::path::MAIN_SEPARATOR, "::");
    let Some(own) = layer_of(&module) else {
        let is_stray = !EXEMPT.contains(&module.as_str());
        return Vec::from_iter(is_stray.then(|| format!("{} is in no layer", file.display())));
    };
    let is_top = module == format!("{}::mod", LAYERS[own]);
    let is_fault = |line: &str| {
        let code = line.split("//").next().unwrap_or_default();
        code.split("crate::").skip(1).any(|path| layer_of(path).is_none_or(|layer| layer > own))
            || code.contains("super::super")
            || is_top && code.starts_with("use super::")
    };
    let lines = (1..).zip(text.lines()).filter(|(_, line)| is_fault(line));
    lines.map(|(number, line)| format!("{}:{number}: {}", file.display(), line.trim())).collect()
}

#[test]
fn upward_imports_and_re_exports_are_found() {
    let faults = |file, text| faults_of(Path::new(file), text).len();
    assert_eq!(faults("device/event.rs", "use crate::backend::cuda; // crate::Tensor"), 0);
    assert_eq!(faults("device/event.rs", "use crate::tensor::Tensor;\nuse crate::Error;"), 2);
    assert_eq!(faults("backend/gpu/mod.rs", "use super::cuda;\nuse crate::{base, run};"), 2);
    assert_eq!(faults("loose.rs", ""), 1);
}
