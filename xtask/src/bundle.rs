//! Gathers everything that must run on a GPU into a folder that needs no Rust.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde_json::Value;
use xshell::{Shell, cmd};

/// The folder must stay easy to upload.
const MAX_BYTES: u64 = 44 << 20;
const PACKAGES: [&str; 2] = ["stridewise", "beside-cudarc"];
/// Programs that need files or a mock of the driver.
const LEFT_OUT: [&str; 3] = ["mock_driver", "npy", "quantise"];
const ARCHIVE: &str = "programs.tar.xz";

/// Bundles the programs called `names`, or all if there are none.
pub fn bundle(shell: &Shell, folder: &Path, names: &[&str]) -> Result<()> {
    let programs = build(shell, names)?;
    shell.create_dir(folder)?;
    let mut bytes = pack(shell, &programs, &folder.join(ARCHIVE))?;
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

/// Cargo's options for the programs called `names`, such as `--test=api`.
fn selection(shell: &Shell, names: &[&str]) -> Result<Vec<String>> {
    let metadata = cmd!(shell, "cargo metadata --no-deps --format-version=1").read()?;
    let metadata: Value = serde_json::from_str(&metadata)?;
    let packages = metadata["packages"].as_array().into_iter().flatten();
    let targets = packages
        .filter(|package| PACKAGES.iter().any(|name| package["name"] == *name))
        .flat_map(|package| package["targets"].as_array().into_iter().flatten())
        .filter_map(|target| target["name"].as_str().zip(target["kind"][0].as_str()))
        .filter(|(name, kind)| {
            ["bin", "example", "test"].contains(kind) && !LEFT_OUT.contains(name)
        });
    let targets = Vec::from_iter(targets);
    for name in names {
        ensure!(targets.iter().any(|target| target.0 == *name), "no program is called {name}");
    }
    let chosen = targets.iter().filter(|(name, _)| names.is_empty() || names.contains(name));
    Ok(chosen.map(|(name, kind)| format!("--{kind}={name}")).collect())
}

/// Gives each program's name and file.
fn build(shell: &Shell, names: &[&str]) -> Result<Vec<(String, PathBuf)>> {
    let (packages, targets) =
        (PACKAGES.map(|name| format!("--package={name}")), selection(shell, names)?);
    let messages = cmd!(
        shell,
        "cargo build --release {packages...} {targets...} --message-format=json-render-diagnostics"
    )
    .read()?;
    let mut programs = Vec::new();
    for line in messages.lines() {
        let message: Value = serde_json::from_str(line)?;
        let program = message["target"]["name"].as_str().zip(message["executable"].as_str());
        programs.extend(program.map(|(name, file)| (name.to_owned(), file.into())));
    }
    Ok(programs)
}

/// Writes the stripped programs into `archive`, and gives its size.
fn pack(shell: &Shell, programs: &[(String, PathBuf)], archive: &Path) -> Result<u64> {
    let folder = shell.create_temp_dir()?;
    let folder = folder.path();
    for (name, file) in programs {
        cmd!(shell, "strip -o {folder}/{name} {file}").quiet().run()?;
    }
    // Every program holds the library. With one thread and a long dictionary, xz finds it in the
    // program before, even at a quick preset.
    let names = programs.iter().map(|(name, _)| name);
    cmd!(shell, "tar --create --xz --file {archive} --directory {folder} {names...}")
        .env("XZ_OPT", "--threads=1 --lzma2=preset=1,dict=64MiB")
        .quiet()
        .run()
        .context("could not pack the programs; is xz on the PATH?")?;
    Ok(archive.metadata()?.len())
}

#[cfg(all(test, target_os = "linux"))]
mod tests;
