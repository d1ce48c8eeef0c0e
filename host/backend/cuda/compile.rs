//! From a kernel key to a loaded kernel.

use std::ptr::null_mut;
use std::sync::Arc;

use cust::module::Module;
use cust::sys::CUlinkState;

use super::cache::Compiled;
use super::capture::Relaxed;
use super::context::Context;
use super::driver::{self, checked};
use super::lock::lock;
use crate::backend::gpu::ptx::{Architecture, Form, splice};
use crate::backend::gpu::{KernelKey, SharedKey};
use crate::base::error::Result;

impl Context {
    /// The kernel for `key`, which is compiled at its first use. Needs the context to be current.
    pub(super) fn kernel(
        &self,
        key: &SharedKey,
        form: Form,
        is_capturing: bool,
    ) -> Result<Arc<Compiled>> {
        let (compile, key) =
            (|is_contended| Compiled::new(key, form, self, is_contended), &(key.clone(), form));
        let compiled = self.kernels.get(key, compile)?;
        Ok(if is_capturing { self.kernels.keep_for_graphs(key, compiled) } else { compiled })
    }
}

impl Compiled {
    /// Needs the context to be current.
    ///
    /// Loading PTX as a module stalls every other thread's launches until it is compiled. The
    /// driver's linker does not, but its kernels make their calls by the full ABI, which has cost
    /// `pow` a tenth of its speed and `zeta` a third. So it serves only if the context `is_contended`.
    fn new(key: &KernelKey, form: Form, context: &Context, is_contended: bool) -> Result<Self> {
        let (relaxed, evicted) = (Relaxed::enter()?, context.kernels.evicted.clone());
        if !lock(&evicted).is_empty() {
            context.wait_and_unload(&relaxed)?;
        }
        let kernel = key.emit();
        let ptx = splice(&kernel, context.gpu.architecture, form);
        let (function, module) = context.with_room(|| {
            // After a failure the linker gives the driver's own code, which `cust` may have lost.
            let loaded = (!is_contended).then(|| Module::from_ptx(&ptx.text, &[]).ok()).flatten();
            let module = loaded.map_or_else(|| link(&ptx.text, &ptx.entry, context), Ok)?;
            let function = checked(module.get_function(&ptx.entry), "load a kernel")?.to_raw();
            Ok((function, Some(module)))
        })?;
        Ok(Self {
            function,
            may_start_early: kernel.may_start_early()
                && context.gpu.architecture >= Architecture::Sm90,
            params: kernel.params,
            shared_bytes: kernel.shared_bytes,
            module,
            evicted,
        })
    }
}

struct Linker(CUlinkState);

impl Drop for Linker {
    fn drop(&mut self) {
        // SAFETY: the linker is ours, and its output has been copied.
        let _ = unsafe { driver::cuLinkDestroy(self.0) };
    }
}

fn link(ptx: &str, entry: &str, context: &Context) -> Result<Module> {
    let (mut ptx, doing) =
        (format!("{ptx}\0"), &format!("compile {entry} for {}", context.description()));
    let (mut raw, mut cubin, mut bytes) = (null_mut(), null_mut(), 0);
    // SAFETY: there are no options, the text is terminated, and the linker owns `bytes` at `cubin`.
    unsafe {
        driver::cuLinkCreate_v2(0, null_mut(), null_mut(), &mut raw).check(doing)?;
        let linker = Linker(raw);
        driver::cuLinkAddData_v2(
            linker.0,
            driver::LINK_INPUT_PTX,
            ptx.as_mut_ptr().cast(),
            ptx.len(),
            c"stridewise".as_ptr(),
            0,
            null_mut(),
            null_mut(),
        )
        .check(doing)?;
        driver::cuLinkComplete(linker.0, &mut cubin, &mut bytes).check(doing)?;
        checked(
            Module::from_cubin(std::slice::from_raw_parts(cubin.cast::<u8>(), bytes), &[]),
            "load a kernel",
        )
    }
}
