//! Compiled kernels, kept by recipe.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use cust::module::Module;
use cust::sys::CUfunction;
use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::driver::{self, checked};
use crate::backend::gpu::kernel::Param;
use crate::backend::gpu::ptx::{Architecture, splice};
use crate::backend::gpu::{Recipe, compose};
use crate::base::error::Result;

/// Kernels kept for each context. The one that has gone unused longest makes room.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

pub(super) struct Compiled {
    pub function: CUfunction,
    pub params: Vec<Param>,
    pub shared_bytes: usize,
    _module: Module,
}

// SAFETY: the function belongs to the module, which may be used from any thread.
unsafe impl Send for Compiled {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Compiled {}

impl Drop for Compiled {
    fn drop(&mut self) {
        // A launch of this kernel may still be queued on any stream.
        let _ = driver::cuCtxSynchronize();
    }
}

/// Filled outside the cache's lock: threads that want one kernel wait for the first of them, and
/// other threads go on.
type Entry = Arc<OnceLock<Result<Arc<Compiled>>>>;

/// Every method needs the context to be current.
pub(super) struct KernelCache {
    architecture: Architecture,
    entries: Mutex<LruCache<Recipe, Entry, FxBuildHasher>>,
    /// Kernels that a CUDA graph may refer to, which must never be unloaded.
    captured: Mutex<FxHashMap<Recipe, Arc<Compiled>>>,
}

/// Nothing here is left half-changed by a panic.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl KernelCache {
    pub fn new(architecture: Architecture) -> Self {
        let entries = Mutex::new(LruCache::with_hasher(CAPACITY, FxBuildHasher));
        Self { architecture, entries, captured: Mutex::default() }
    }

    pub fn get(&self, recipe: &Recipe) -> Result<Arc<Compiled>> {
        let mut entries = lock(&self.entries);
        let known = entries.get(recipe).cloned();
        let (entry, evicted) = known.map_or_else(
            || {
                let entry = Entry::default();
                (entry.clone(), entries.push(recipe.clone(), entry))
            },
            |entry| (entry, None),
        );
        drop(entries);
        drop(evicted);
        // A failure, such as a lack of memory, may not last, so it is not kept.
        entry
            .get_or_init(|| self.compile(recipe))
            .clone()
            .inspect_err(|_| _ = lock(&self.entries).pop(recipe))
    }

    pub fn get_for_capture(&self, recipe: Recipe) -> Result<Arc<Compiled>> {
        let compiled = self.get(&recipe)?;
        Ok(lock(&self.captured).entry(recipe).or_insert_with(|| compiled.clone()).clone())
    }

    fn compile(&self, recipe: &Recipe) -> Result<Arc<Compiled>> {
        let kernel = compose(recipe);
        let ptx = splice(&kernel, self.architecture);
        let module = checked(Module::from_ptx(&ptx.text, &[]), &format!("compile {}", ptx.entry))?;
        let function = checked(module.get_function(&ptx.entry), "load a kernel")?.to_raw();
        Ok(Arc::new(Compiled {
            function,
            params: kernel.params,
            shared_bytes: kernel.shared_bytes,
            _module: module,
        }))
    }

    pub fn clear(&self) {
        lock(&self.entries).clear();
        lock(&self.captured).clear();
    }
}
