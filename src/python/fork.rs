//! `os.fork` waits for the threads that are at work on a model.
//!
//! A child has only the thread that forked. A model that another thread held at that moment would
//! stay locked for ever, perhaps halfway through a step. A thread that has the GIL cannot be in the
//! way, so only those without it are counted. `run` and `predict` work in slices, so the wait for
//! them is short.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use pyo3::prelude::*;
use pyo3::types::PyDict;

/// The threads that may hold a model without the GIL, and the forks that have begun.
static WORKERS: AtomicUsize = AtomicUsize::new(0);
static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A fork that has not taken place this many polls after the last worker left is waiting in another
/// hook, perhaps for a lock that a thread which we are holding up has.
const PATIENCE: usize = 1000;

/// While this exists, no fork takes place.
pub(super) struct Postponement(());

impl Postponement {
    pub fn new(py: Python) -> Self {
        let mut idle_polls = 0;
        while FORKS.load(SeqCst) > 0 {
            pause(py);
            idle_polls = if WORKERS.load(SeqCst) == 0 { idle_polls + 1 } else { 0 };
            if idle_polls > PATIENCE {
                FORKS.store(0, SeqCst);
            }
        }
        // A fork begins only under the GIL, so none can have begun since the loop's last test.
        WORKERS.fetch_add(1, SeqCst);
        Self(())
    }
}

impl Drop for Postponement {
    fn drop(&mut self) {
        WORKERS.fetch_sub(1, SeqCst);
    }
}

/// Waiting is polling, because a lock or a condition variable would be left in any state in the child.
fn pause(py: Python) {
    py.detach(|| std::thread::sleep(Duration::from_millis(1)));
}

#[pyfunction]
fn before(py: Python) {
    FORKS.fetch_add(1, SeqCst);
    while WORKERS.load(SeqCst) > 0 {
        pause(py);
    }
}

#[pyfunction]
fn after_in_parent() {
    // A fork that was under way when the hooks were registered has not been counted.
    let _ = FORKS.try_update(SeqCst, SeqCst, |forks| forks.checked_sub(1));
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
