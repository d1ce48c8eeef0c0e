//! The current `rayon` pool, or the calling thread alone where the system will start no more.

use std::error::Error;
use std::sync::OnceLock;

/// Elements times steps below which a task is not worth another thread's waking.
pub(super) const TASK_WORK: usize = 1 << 18;
/// Enough tasks to even out the threads' loads. More would only cost their setting up.
pub(super) const TASKS_PER_THREAD: usize = 16;

/// `rayon` would panic on finding that its global pool cannot start.
fn has_pool() -> bool {
    static HAS_GLOBAL_POOL: OnceLock<bool> = OnceLock::new();
    // An error without a cause says that the pool is running already.
    let start = || {
        rayon::ThreadPoolBuilder::new()
            .build_global()
            .err()
            .is_none_or(|error| error.source().is_none())
    };
    rayon::current_thread_index().is_some() || *HAS_GLOBAL_POOL.get_or_init(start)
}

pub(super) fn count() -> usize {
    if has_pool() { rayon::current_num_threads() } else { 1 }
}

pub(super) fn join<R: Send>(a: impl FnOnce() -> R + Send, b: impl FnOnce() -> R + Send) -> (R, R) {
    if has_pool() { rayon::join(a, b) } else { (a(), b()) }
}
