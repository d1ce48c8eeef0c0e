//! Lets a program link where there is no `libcuda.so`.
//!
//! `cust` passes `-lcuda` to the linker, although the loader's trampolines define all that it calls.
//! An empty library satisfies that option. But it must not hide a real one, from which C code or
//! `cudarc` may need newer functions.

use std::env;
use std::error::Error;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;

/// Whether the target gets host/backend/cuda/loader.rs. Any other links the driver.
pub fn has_loader() -> bool {
    let is = |key, value| env::var(format!("CARGO_CFG_TARGET_{key}")).is_ok_and(|own| own == value);
    is("OS", "linux") && (is("ARCH", "x86_64") || is("ARCH", "aarch64"))
}

pub fn offer_empty_library() -> Result<(), Box<dyn Error>> {
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let (empty, script) = (out.join("empty"), out.join("script"));
    fs::create_dir_all(&empty)?;
    fs::create_dir_all(&script)?;
    fs::write(empty.join("libcuda.a"), "!<arch>\n")?;
    // A folder that a linker script names is searched after all others.
    let search = format!("SEARCH_DIR(\"{}\")\n", empty.display());
    fs::write(script.join("libstridewise_search.so"), search)?;

    if links(&out, std::slice::from_ref(&script), &["stridewise_search", "cuda"]) {
        println!("cargo::rustc-link-search=native={}", script.display());
        println!("cargo::rustc-link-lib=dylib=stridewise_search");
        return rerun_if_moved(&out);
    }
    // mold and gold do not know `SEARCH_DIR`. They get the empty library only if they find no other.
    println!("cargo::rerun-if-env-changed=LIBRARY_PATH");
    let toolkits = ["CUDA_HOME", "CUDA_PATH", "CUDA_ROOT"].into_iter().filter_map(env::var_os);
    let stubs = toolkits
        .flat_map(|root| ["lib64/stubs", "lib/stubs"].map(|end| Path::new(&root).join(end)));
    let folders = Vec::from_iter(find_cuda_helper::find_cuda_lib_dirs().into_iter().chain(stubs));
    if links(&out, &folders, &["cuda"]) {
        folders
            .iter()
            .for_each(|folder| println!("cargo::rustc-link-search=native={}", folder.display()));
    } else {
        println!("cargo::rustc-link-search=native={}", empty.display());
    }
    Ok(())
}

/// Whether the target's linker, set up as for the caller's program, takes these libraries.
fn links(out: &Path, folders: &[PathBuf], libraries: &[&str]) -> bool {
    let variable = |name| env::var(name).unwrap_or_default();
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split('\x1f').filter(|flag| !flag.is_empty()));
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(folders.iter().flat_map(|folder| ["-L".as_ref(), folder.as_os_str()]));
    rustc.args(libraries.iter().map(|name| format!("-l{name}")));
    let source = out.join("probe.rs");
    rustc
        .args(["--cap-lints=allow", "--target", &variable("TARGET"), "--out-dir"])
        .args([out, &source]);
    fs::write(&source, "fn main() {}").is_ok()
        && rustc.output().is_ok_and(|done| done.status.success())
}

/// The linker script holds an absolute path, so it must be written again when `target` moves.
fn rerun_if_moved(out: &Path) -> Result<(), Box<dyn Error>> {
    File::create(out.join("here"))?.set_modified(SystemTime::UNIX_EPOCH)?;
    // After a move, cargo would correct a path that starts with `out` as it is spelled.
    let (parent, name) = out.parent().zip(out.file_name()).ok_or("OUT_DIR has no parent")?;
    println!("cargo::rerun-if-changed={}/./{}/here", parent.display(), name.display());
    Ok(())
}
