//! Maintenance commands, run as `cargo xtask COMMAND`.

mod bundle;
mod cross;
#[path = "../../build/fingerprint.rs"]
mod fingerprint;
mod imports;
mod layers;
mod ptx;
mod tools;

use std::path::Path;
use std::process::ExitCode;

use anyhow::{Result, bail};
use xshell::Shell;

const USAGE: &str = "usage: cargo xtask COMMAND
  ptx              regenerate kernels-gpu/kernels.ptx
  ptx --check      fail unless the committed PTX is what the sources give, and lint the GPU target
  layers           fail if a folder of host/ imports from a higher one, or any imports form a circle
  cross            compile for Windows, and test the stored formats for aarch64 Linux under qemu
  bundle DIR       put the tests, examples and benchmarks in DIR, for a GPU machine without Rust
  bundle DIR P..   the same with only the programs P, such as `api differential` for the gate
  with-cuda CMD..  run CMD with ptxas and cuobjdump on the PATH";

fn main() -> ExitCode {
    run()
        .inspect_err(|error| eprintln!("error: {error:#}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run() -> Result<()> {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let shell = Shell::new()?;
    shell.change_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["ptx"] => ptx::regenerate(&shell),
        ["ptx", "--check"] => ptx::check(&shell),
        ["cross"] => cross::check(&shell),
        ["layers"] => layers::check(&shell),
        ["bundle", folder, ref names @ ..] => {
            bundle::bundle(&shell, &std::path::absolute(folder)?, names)
        }
        ["with-cuda", program, ref args @ ..] => {
            tools::use_cuda(&shell)?;
            Ok(shell.cmd(program).args(args).quiet().run()?)
        }
        _ => bail!(USAGE),
    }
}
