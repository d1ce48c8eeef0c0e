//! Checks the library on targets other than the host's.

use anyhow::Result;
use xshell::{Cmd, Shell, cmd};

use crate::tools;

const ARM: &str = "aarch64-unknown-linux-gnu";
const WINDOWS: &str = "x86_64-pc-windows-msvc";

pub fn check(shell: &Shell) -> Result<()> {
    // Both standard libraries are built from the source that this toolchain has.
    tools::use_kernel_toolchain(shell)?;
    // `npy` is left out, since it needs a C compiler for the target.
    let features = "--features=cuda,ndarray,safetensors";
    cargo(shell, "check", WINDOWS).args(["--package=stridewise", features]).run()?;
    // The stored formats, and the start without a driver. All the programs would take minutes.
    let tests = ["fills::", "the_order_of_a_sum", "files::", "devices::"];
    cargo(shell, "test", ARM)
        .args(["--quiet", "--package=released", "--features=cuda", "--"])
        .args(tests)
        .env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc")
        .env(
            "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
            "qemu-aarch64 -L /usr/aarch64-linux-gnu",
        )
        .run()?;
    Ok(())
}

/// Optimising would take longer than it saves.
fn cargo<'a>(shell: &'a Shell, command: &str, target: &str) -> Cmd<'a> {
    cmd!(shell, "cargo {command} --locked --target {target} -Zbuild-std")
        .arg("--config=profile.dev.opt-level=0")
        .arg("--config=profile.dev.package.stridewise-kernels.opt-level=0")
        .env("RUSTC_BOOTSTRAP", "1")
}
