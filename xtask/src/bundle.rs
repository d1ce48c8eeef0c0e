//! Gathers everything that must run on a GPU into a folder that needs no Rust.

use std::path::Path;

use anyhow::{Result, ensure};
use xshell::{Shell, cmd};

use crate::tools;

/// Each program holds the library, at about 4 MiB, and the folder must stay easy to upload.
const MAX_BYTES: u64 = 60 << 20;
/// Examples that need files, or that would show nothing new.
const LEFT_OUT: [&str; 3] = ["npy", "quantise", "quickstart"];

pub fn bundle(shell: &Shell, folder: &Path) -> Result<()> {
    tools::use_cuda(shell)?;
    let messages = cmd!(
        shell,
        "cargo build --release --package stridewise --package beside-cudarc
         --test api --test differential --test endurance --examples --bins
         --message-format=json-render-diagnostics"
    )
    .read()?;
    shell.create_dir(folder)?;
    let mut bytes = 0;
    for line in messages.lines() {
        let message: serde_json::Value = serde_json::from_str(line)?;
        if let (Some(built), Some(name)) =
            (message["executable"].as_str(), message["target"]["name"].as_str())
            && !LEFT_OUT.contains(&name)
        {
            let stripped = folder.join(name);
            cmd!(shell, "strip -o {stripped} {built}").quiet().run()?;
            bytes += stripped.metadata()?.len();
        }
    }
    for (from, to) in [("benches/gpu", folder), ("tests/data", &folder.join("tests/data"))] {
        shell.create_dir(to)?;
        for file in shell.read_dir(from)?.iter().filter(|path| path.is_file()) {
            bytes += file.metadata()?.len();
            shell.copy_file(file, to)?;
        }
    }
    ensure!(bytes < MAX_BYTES, "the bundle takes {} MiB, which is too much", bytes >> 20);
    println!("{} MiB; on the GPU machine, start {}", bytes >> 20, folder.join("run").display());
    Ok(())
}
