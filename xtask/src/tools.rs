//! Installs the tools that only maintainers need, into the user's cache folder.

use std::env;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use xshell::{Shell, cmd};

/// The version in rust-toolchain.toml.
const RUST: &str = "1.95.0";
const CUDA: &str = "13.0";

/// Makes `cargo` one that can build for the GPU: rustup's where its components can be had, else
/// conda-forge's repackaging of the same release.
pub fn use_kernel_toolchain(shell: &Shell) -> Result<()> {
    let name = format!("rust-{RUST}");
    let rustup = cmd!(
        shell,
        "rustup component add --toolchain {RUST} rust-src llvm-tools llvm-bitcode-linker"
    )
    .env("RUSTUP_DOWNLOAD_TIMEOUT", "20")
    .env("RUSTUP_MAX_RETRIES", "0");
    if !is_installed(&cache()?.join(&name)) && rustup.quiet().ignore_stderr().run().is_ok() {
        return Ok(());
    }
    let std = format!("rust-std-{}-unknown-linux-gnu", env::consts::ARCH);
    let packages = ["rust", "rust-src", &std].map(|package| format!("{package}={RUST}"));
    let [rust, source, std] = packages.each_ref().map(String::as_str);
    let prefix = install(shell, &name, &["--no-deps", rust, source, std])?;
    // `cargo run` points this at rustup's compiler library, which would bring its own sysroot.
    prepend(shell, "LD_LIBRARY_PATH", &prefix.join("lib"))?;
    prepend(shell, "PATH", &prefix.join("bin"))
}

/// Puts `ptxas` and `cuobjdump` on the path.
pub fn use_cuda(shell: &Shell) -> Result<()> {
    let version = format!("cuda-version={CUDA}");
    let packages = [&version, "cuda-nvcc-tools", "cuda-cuobjdump", "cuda-nvdisasm"];
    let prefix = install(shell, &format!("cuda-{CUDA}"), &packages)?;
    prepend(shell, "PATH", &prefix.join("bin"))
}

fn cache() -> Result<PathBuf> {
    let base = env::var_os("XDG_CACHE_HOME")
        .map(PathBuf::from)
        .or_else(|| Some(env::home_dir()?.join(".cache")))
        .context("neither XDG_CACHE_HOME nor HOME is set")?;
    Ok(base.join("stridewise"))
}

fn is_installed(prefix: &Path) -> bool {
    prefix.join("installed").exists()
}

fn install(shell: &Shell, name: &str, packages: &[&str]) -> Result<PathBuf> {
    let prefix = cache()?.join(name);
    if !is_installed(&prefix) {
        shell.remove_path(&prefix)?;
        cmd!(
            shell,
            "micromamba create --yes --quiet --prefix {prefix} --channel conda-forge {packages...}"
        )
        .run()
        .with_context(|| format!("could not install {name}; is micromamba on the PATH?"))?;
        shell.write_file(prefix.join("installed"), "")?;
    }
    Ok(prefix)
}

fn prepend(shell: &Shell, variable: &str, folder: &Path) -> Result<()> {
    let old = shell.var_os(variable);
    let folders = std::iter::once(folder.to_owned()).chain(old.iter().flat_map(env::split_paths));
    shell.set_var(variable, env::join_paths(folders)?);
    Ok(())
}
