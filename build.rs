//! Cuts the kernel crate's PTX into checked snippets, which the GPU back end embeds, and lets a
//! program link without the driver.

#[path = "build/cut.rs"]
mod cut;
#[path = "build/doubles.rs"]
mod doubles;
#[path = "build/fingerprint.rs"]
mod fingerprint;
#[cfg(feature = "cuda")]
#[path = "build/link.rs"]
mod link;
#[path = "build/mend.rs"]
mod mend;

use std::error::Error;
use std::path::PathBuf;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=build");
    if ["CARGO_FEATURE_CUDA", "CARGO_FEATURE_SIMULATOR"]
        .iter()
        .any(|name| env::var_os(name).is_some())
        && let Err(error) = embed_snippets()
    {
        println!("cargo::error={error}");
    }
    println!("cargo::rustc-check-cfg=cfg(has_loader)");
    #[cfg(feature = "cuda")]
    if link::has_loader() {
        println!("cargo::rustc-cfg=has_loader");
        link::offer_empty_library().unwrap_or_else(|error| println!("cargo::error={error}"));
    }
}

fn embed_snippets() -> Result<(), Box<dyn Error>> {
    let kernels = PathBuf::from(env::var("DEP_STRIDEWISE_KERNELS_0_1_ROOT")?);
    let ptx_file = kernels.join("kernels.ptx");
    println!("cargo::rerun-if-changed={}", ptx_file.display());
    println!("cargo::rerun-if-changed={}", kernels.join("src").display());
    let ptx = fs::read_to_string(&ptx_file).unwrap_or_default();
    if ptx.lines().next() != Some(&fingerprint::header(&kernels)?) {
        let file = ptx_file.display();
        return Err(format!("{file} is stale: run `cargo xtask ptx` to regenerate it").into());
    }
    let table = cut::table(&doubles::pooled(&ptx))?;
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("snippets.rs"), table)?)
}
