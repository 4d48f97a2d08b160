//! How many threads to use, and the pool that lives for one call.
//!
//! There is no global pool, because one would hang in a child after `fork()`. Work is always cut
//! into the same independent pieces, so the number of threads changes no bit of a result.

use std::cell::Cell;
use std::num::NonZero;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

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

static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
/// Microseconds after [`EPOCH`] until which fine-grained work stays on one thread.
static SOLO_UNTIL: AtomicU64 = AtomicU64::new(0);

/// A helper that shares its core with another process is paused for milliseconds at a time, and
/// the leader must wait for it. After such a wait, the leader works alone for many times as long.
fn note_wait(wait: Duration) {
    if wait > Duration::from_micros(500) {
        SOLO_UNTIL
            .store((EPOCH.elapsed() + 16 * wait.min(Duration::from_millis(10))).as_micros() as u64, Relaxed);
    }
}

fn is_solo() -> bool {
    (EPOCH.elapsed().as_micros() as u64) < SOLO_UNTIL.load(Relaxed)
}

/// Inside any rayon pool the cores are already taken.
fn has_spare_cores() -> bool {
    num_threads() > 1 && rayon::current_thread_index().is_none()
}

/// Whether [`with_pool`] would start threads.
pub(crate) fn can_start_pool() -> bool {
    has_spare_cores() && !is_solo()
}

fn in_new_pool<R: Send>(mut work: impl FnMut() -> R + Send) -> R {
    let builder = rayon::ThreadPoolBuilder::new().num_threads(num_threads());
    builder.build_scoped(rayon::ThreadBuilder::run, |pool| pool.install(&mut work)).unwrap_or_else(|_| work())
}

/// Runs `work` where [`for_each`] has helpers, if the job is `worthwhile` and they can be had.
pub(crate) fn with_pool<R: Send>(worthwhile: bool, mut work: impl FnMut() -> R + Send) -> R {
    if !(worthwhile && can_start_pool()) {
        return work();
    }
    in_new_pool(|| {
        LEADS.set(rayon::current_thread_index().is_some());
        work()
    })
}

/// Calls `work` with the index and the content of each chunk of `items`, with helpers if there are
/// any. The chunks should take about equally long.
pub(crate) fn for_each<T: Send>(items: &mut [T], chunk: usize, work: impl Fn(usize, &mut [T]) + Sync) {
    let count = items.len().div_ceil(chunk);
    let mut chunks = items.chunks_mut(chunk).enumerate();
    if count < 2 || !LEADS.get() || is_solo() {
        return chunks.for_each(|(index, chunk)| work(index, chunk));
    }
    let start = Instant::now();
    let first = chunks.next();
    let chunks = Mutex::new(chunks);
    let next = || chunks.lock().ok()?.next();
    let drain = || std::iter::from_fn(next).for_each(|(index, chunk)| work(index, chunk));
    let finished = rayon::in_place_scope(|scope| {
        (1..count.min(rayon::current_num_threads())).for_each(|_| scope.spawn(|_| drain()));
        first.into_iter().for_each(|(index, chunk)| work(index, chunk));
        let one_chunk = start.elapsed();
        drain();
        start.elapsed() + one_chunk
    });
    note_wait(start.elapsed().saturating_sub(finished));
}

/// Calls `work` on each of some long, independent tasks, with threads if that is `worthwhile`.
pub(crate) fn for_each_task<T: Send>(worthwhile: bool, tasks: &mut [T], work: impl Fn(&mut T) + Sync) {
    if !(worthwhile && tasks.len() > 1 && has_spare_cores()) {
        return tasks.iter_mut().for_each(work);
    }
    // In order, so that a caller can put the longest first.
    let tasks = Mutex::new(tasks.iter_mut());
    let drain = || std::iter::from_fn(|| tasks.lock().ok()?.next()).for_each(&work);
    in_new_pool(|| match rayon::current_thread_index() {
        Some(_) => drop(rayon::broadcast(|_| drain())),
        None => drain(),
    });
}

/// How another thread follows a long job, and stops it. What a stopped job returns means nothing.
#[derive(Default)]
pub(crate) struct Watch {
    /// In millionths of the job.
    pub done: AtomicUsize,
    pub is_stopped: AtomicBool,
}

impl Watch {
    pub fn advance(&self, share: f64) {
        self.done.fetch_add((1e6 * share) as usize, Relaxed);
    }

    pub fn is_stopped(&self) -> bool {
        self.is_stopped.load(Relaxed)
    }
}
