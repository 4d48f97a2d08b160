//! How many threads to use, and the pool that lives for one call.
//!
//! There is no global pool, because one would hang in a child after `fork()`. Work is always cut
//! into the same independent pieces, so the number of threads changes no bit of a result.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use rayon::prelude::*;

use crate::error::{Result, require};

/// The least work, in nanoseconds on one core, that repays starting threads.
pub(crate) const WORTH_A_POOL: usize = 1_000_000;

static THREADS: LazyLock<AtomicUsize> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
    // OpenMP allows a list, with one count for each level of nesting.
    let setting = std::env::var("OMP_NUM_THREADS").unwrap_or_default();
    let limit = setting.split(',').next().and_then(|count| count.trim().parse::<NonZero<usize>>().ok());
    AtomicUsize::new(limit.map_or(cores, |limit| limit.get().min(cores)))
});

thread_local! {
    /// Whether this thread leads a pool whose other threads are free to help.
    static LEADS: Cell<bool> = const { Cell::new(false) };
}

/// Sets the most threads that one call may use, from 1 to 1024.
pub fn set_num_threads(threads: usize) -> Result<()> {
    require((1..=1024).contains(&threads), "threads", "from 1 to 1024", threads)?;
    THREADS.store(threads, Relaxed);
    Ok(())
}

/// The most threads that one call may use. At first it is the number of cores that the process
/// may run on, or `OMP_NUM_THREADS` if that is lower.
pub fn num_threads() -> usize {
    THREADS.load(Relaxed)
}

/// Whether [`with_pool`] would start threads. Inside any rayon pool the cores are already taken.
pub(crate) fn can_start_pool() -> bool {
    num_threads() > 1 && rayon::current_thread_index().is_none()
}

/// Runs `work` where [`for_each`] has threads, if the job is `worthwhile` and they can be had.
pub(crate) fn with_pool<R: Send>(worthwhile: bool, mut work: impl FnMut() -> R + Send) -> R {
    if !(worthwhile && can_start_pool()) {
        return work();
    }
    let builder = rayon::ThreadPoolBuilder::new().num_threads(num_threads());
    let pooled = builder.build_scoped(rayon::ThreadBuilder::run, |pool| {
        pool.install(|| {
            LEADS.set(true);
            work()
        })
    });
    pooled.unwrap_or_else(|_| work())
}

/// How many other threads [`for_each`] would use now.
pub(crate) fn helpers() -> usize {
    if LEADS.get() { rayon::current_num_threads() - 1 } else { 0 }
}

/// Calls `work` with the index and the content of each chunk of `items`, on the pool if there is one.
pub(crate) fn for_each<T: Send>(items: &mut [T], chunk: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let work = |(index, chunk)| work(index, chunk);
    if items.len() > chunk && LEADS.replace(false) {
        items.par_chunks_mut(chunk).with_max_len(1).enumerate().for_each(work);
        LEADS.set(true);
    } else {
        items.chunks_mut(chunk).enumerate().for_each(work);
    }
}
