//! Compiled kernels, kept by key.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::ThreadId;
use std::time::{Duration, Instant};

use cust::module::Module;
use cust::sys::CUfunction;
use lru::LruCache;
use rustc_hash::{FxBuildHasher, FxHashMap};

use super::lock::lock;
use crate::backend::gpu::SharedKey;
use crate::backend::gpu::ir::kernel::Param;
use crate::backend::gpu::ptx::Form;
use crate::base::error::Result;

/// Kernels kept for each context. The one that has gone unused longest makes room.
const CAPACITY: NonZeroUsize = NonZeroUsize::new(1024).unwrap();

/// For how long after its last call a thread counts as working in the context.
const ACTIVE_FOR: Duration = Duration::from_secs(10);

/// When the latest thread asked for a kernel, and when any other did.
#[derive(Default)]
struct Callers {
    latest: Option<(ThreadId, Instant)>,
    other: Option<Instant>,
}

impl Callers {
    /// Notes a call, and says whether another thread is at work too.
    fn enter(&mut self) -> bool {
        thread_local!(static THREAD: ThreadId = std::thread::current().id());
        let (thread, now) = (THREAD.with(|id| *id), Instant::now());
        let before = self.latest.replace((thread, now)).filter(|before| before.0 != thread);
        self.other = before.map(|before| before.1).or(self.other);
        self.other.is_some_and(|other| now - other < ACTIVE_FOR)
    }
}

pub(super) type Key = (SharedKey, Form);

pub(super) struct Compiled {
    pub function: CUfunction,
    pub params: Vec<Param>,
    pub shared_bytes: usize,
    pub may_start_early: bool,
    pub module: Option<Module>,
    pub evicted: Arc<Mutex<Vec<Module>>>,
}

// SAFETY: the function belongs to the module, which may be used from any thread.
unsafe impl Send for Compiled {}
// SAFETY: as above, and concurrently.
unsafe impl Sync for Compiled {}

impl Drop for Compiled {
    fn drop(&mut self) {
        // A launch of this kernel may still be queued on any stream.
        lock(&self.evicted).extend(self.module.take());
    }
}

/// Filled outside the cache's lock: threads that want one kernel wait for the first of them, and
/// other threads go on.
type Entry = Arc<OnceLock<Result<Arc<Compiled>>>>;

/// Every method needs the context to be current.
pub(super) struct KernelCache {
    /// One lock covers both, since every launch takes it.
    state: Mutex<(LruCache<Key, Entry, FxBuildHasher>, Callers)>,
    /// Kernels that a CUDA graph may refer to, which must never be unloaded.
    captured: Mutex<FxHashMap<Key, Arc<Compiled>>>,
    /// Modules that nothing can launch any more, to be unloaded after a wait.
    pub evicted: Arc<Mutex<Vec<Module>>>,
}

impl KernelCache {
    pub fn new() -> Self {
        let state =
            Mutex::new((LruCache::with_hasher(CAPACITY, FxBuildHasher), Callers::default()));
        Self { state, captured: Mutex::default(), evicted: Arc::default() }
    }

    /// `compile` is told whether other threads are at work in the context.
    pub fn get(
        &self,
        key: &Key,
        compile: impl FnOnce(bool) -> Result<Compiled>,
    ) -> Result<Arc<Compiled>> {
        let (entry, is_contended) = {
            let (entries, callers) = &mut *lock(&self.state);
            let (entry, is_contended) =
                (entries.get_or_insert_ref(key, Entry::default), callers.enter());
            if let Some(Ok(compiled)) = entry.get() {
                return Ok(compiled.clone());
            }
            (entry.clone(), is_contended)
        };
        // A failure, such as a lack of memory, may not last, so it is not kept.
        entry
            .get_or_init(|| compile(is_contended).map(Arc::new))
            .clone()
            .inspect_err(|_| _ = lock(&self.state).0.pop(key))
    }

    /// Gives the kernel for `key` that is never unloaded, which is `compiled` if there was none.
    pub fn keep_for_graphs(&self, key: &Key, compiled: Arc<Compiled>) -> Arc<Compiled> {
        lock(&self.captured).entry(key.clone()).or_insert(compiled).clone()
    }

    pub fn clear(&self) {
        lock(&self.state).0.clear();
        lock(&self.captured).clear();
    }
}
