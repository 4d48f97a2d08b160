//! `os.fork` waits for the threads that are at work on a model.
//!
//! A child has only the thread that forked. A model that another thread held at that moment would
//! stay locked for ever, perhaps halfway through a step. A thread that has the GIL cannot be in the
//! way, so only those without it are counted. Long work comes in slices, so the wait is short.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The threads that may hold a model without the GIL, and the forks that have begun.
static WORKERS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// While this exists, no fork takes place.
pub(super) struct Postponement(());

impl Postponement {
    pub fn new(py: Python) -> Self {
        // A fork begins only under the GIL, so none can come between these two lines.
        wait_for_none(py, &FORKS);
        WORKERS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Postponement {
    fn drop(&mut self) {
        WORKERS.fetch_sub(1, SeqCst);
    }
}

/// Polls, because a lock or a condition variable would itself be left in any state in the child.
fn wait_for_none(py: Python, count: &AtomicUsize) {
    while count.load(SeqCst) > 0 {
        py.detach(|| std::thread::sleep(Duration::from_millis(1)));
    }
}

#[pyfunction]
fn before(py: Python) {
    FORKS.fetch_add(1, SeqCst);
    wait_for_none(py, &WORKERS);
}

#[pyfunction]
fn after_in_parent() {
    // A fork that was under way when the hooks were registered has not been counted.
    let _ = FORKS.fetch_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
}

#[pyfunction]
fn after_in_child() {
    FORKS.store(0, SeqCst);
}

pub(super) fn register_hooks(py: Python) -> PyResult<()> {
    // Windows has no fork.
    let Some(register) = py.import("os")?.getattr_opt("register_at_fork")? else { return Ok(()) };
    let hooks = PyDict::new(py);
    hooks.set_item("before", wrap_pyfunction!(before, py)?)?;
    hooks.set_item("after_in_parent", wrap_pyfunction!(after_in_parent, py)?)?;
    hooks.set_item("after_in_child", wrap_pyfunction!(after_in_child, py)?)?;
    register.call((), Some(&hooks)).map(drop)
}
