//! A model that Python threads may share, and long calls that Ctrl-C can stop.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use pyo3::types::PyBytes;

use super::fork::Postponement;
use crate::threads::Watch;
use crate::{Persist, Result};

const BETWEEN_SIGNAL_CHECKS: Duration = Duration::from_millis(50);

/// No Python code may run while the lock is held: it could come back for the same lock.
pub(super) struct Shared<T>(Mutex<T>);

impl<T: Send> Shared<T> {
    pub fn new(value: T) -> Self {
        Self(Mutex::new(value))
    }

    #[inline]
    pub fn lock(&self, py: Python) -> MutexGuard<'_, T> {
        self.0.try_lock().ok().unwrap_or_else(|| self.wait_for_lock(py))
    }

    /// This gives up the GIL, and has the lock before it has the GIL back.
    #[cold]
    fn wait_for_lock(&self, py: Python) -> MutexGuard<'_, T> {
        let _postponement = Postponement::new(py);
        self.0.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner)
    }

    /// Runs `work` under the lock and without the GIL.
    pub fn detached<R: Send>(&self, py: Python, work: impl FnOnce(&mut T) -> R + Send) -> R {
        detach(py, || work(&mut self.0.lock().unwrap_or_else(PoisonError::into_inner)))
    }

    /// Calls `work` until it has done `total` rows. It is told how long it may take each time, and
    /// in between signals are handled and `progress` hears how many rows are done.
    pub fn in_slices(
        &self,
        py: Python,
        total: usize,
        progress: Option<&Bound<PyAny>>,
        mut work: impl FnMut(&mut T, &mut usize, Duration) -> Result<()> + Send,
    ) -> PyResult<()> {
        let mut done = 0;
        // Taking the GIL back beside a busy thread costs milliseconds, so short work keeps it.
        let mut outcome = work(&mut self.lock(py), &mut done, crate::models::BRIEF);
        loop {
            outcome?;
            if let Some(progress) = progress {
                progress.call1((done,))?;
            }
            if done == total {
                return Ok(());
            }
            py.check_signals()?;
            outcome = self.detached(py, |value| work(value, &mut done, BETWEEN_SIGNAL_CHECKS));
        }
    }
}

impl<T: Send + Persist> Shared<T> {
    pub fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.lock(py).to_bytes()?;
        new_bytes(py, &bytes)
    }
}

/// Unlike `PyBytes::new`, this raises `MemoryError`.
pub(super) fn new_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> PyResult<Bound<'py, PyBytes>> {
    PyBytes::new_with(py, bytes.len(), |copy| {
        copy.copy_from_slice(bytes);
        Ok(())
    })
}

fn detach<R: Send>(py: Python, work: impl FnOnce() -> R + Send) -> R {
    let _postponement = Postponement::new(py);
    py.detach(work)
}

/// Runs a pass over `size` numbers, without the GIL if that is long.
pub(super) fn pass<R: Send>(py: Python, size: usize, work: impl FnOnce() -> R + Send) -> R {
    if size > 1 << 22 { detach(py, work) } else { work() }
}

/// Runs a long job on a thread of its own, while this one handles signals and tells `progress` how far it is.
pub(super) fn watched<R: Send>(
    py: Python,
    progress: Option<&Bound<PyAny>>,
    work: impl FnOnce(&Watch) -> R + Send,
) -> PyResult<R> {
    let (watch, caller, outcome) = (Watch::default(), std::thread::current(), Mutex::new(None));
    let take = || outcome.lock().unwrap_or_else(PoisonError::into_inner).take();
    std::thread::scope(|scope| {
        let worker = std::thread::Builder::new().spawn_scoped(scope, || {
            let result = work(&watch);
            *outcome.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
            caller.unpark();
        })?;
        let follow = || loop {
            py.detach(|| std::thread::park_timeout(BETWEEN_SIGNAL_CHECKS));
            let has_ended = worker.is_finished();
            if let Some(result) = take() {
                progress.map(|progress| progress.call1((1_000_000,))).transpose()?;
                return Ok(result);
            }
            assert!(!has_ended, "the job has panicked");
            progress.map(|progress| progress.call1((watch.done.load(Relaxed),))).transpose()?;
            py.check_signals()?;
        };
        let result = follow();
        watch.is_stopped.store(true, Relaxed);
        py.detach(|| drop(worker.join()));
        result
    })
}
