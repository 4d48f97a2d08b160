//! What the heap sees: no allocation in a step, and memory close to the raw size of the centres.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use rkaf::filters::*;
use rkaf::{Config, Kernel, Model};

thread_local! {
    /// Allocations made, and bytes held.
    static HEAP: Cell<(usize, isize)> = const { Cell::new((0, 0)) };
}

struct Counting;

// SAFETY: both methods hand their arguments to the system's allocator unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP.set((HEAP.get().0 + 1, HEAP.get().1 + layout.size() as isize));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP.set((HEAP.get().0, HEAP.get().1 - layout.size() as isize));
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

fn feed(model: &mut Model, samples: usize, seed: u64) {
    let mut rng = fastrand::Rng::with_seed(seed);
    for _ in 0..samples {
        let x = [rng.f64(), rng.f64()];
        model.update(&x, (5.0 * x[0]).sin() + x[1]).unwrap();
    }
}

#[test]
fn a_full_filter_allocates_nothing() {
    let algorithms: [Algorithm; _] = [
        Klms::default().into(),
        Qklms::default().into(),
        Knlms::default().into(),
        Kap::default().into(),
        Qkapa::default().into(),
        Qkmcc::default().into(),
        Krls::default().into(),
        Qkrls::default().into(),
        SwKrls::default().into(),
        FbKrls::default().into(),
        Krlst::default().into(),
        MknlmsBt { min_centers: Some(20), ..Default::default() }.into(),
    ];
    for algorithm in algorithms {
        // Ridge regressions solve afresh every few thousand samples, in new memory.
        let is_ridge = matches!(algorithm, Algorithm::Qkrls(_) | Algorithm::SwKrls(_) | Algorithm::FbKrls(_));
        let refreshes = if is_ridge { 3 } else { 0 };
        let mut model =
            Config::new(algorithm).kernel(Kernel::Gaussian { sigma: 0.1 }).max_centers(40).build().unwrap();
        feed(&mut model, 2000, 1);
        let allocates = |&seed: &u64| {
            let before = HEAP.get().0;
            feed(&mut model, 1, seed);
            HEAP.get().0 > before
        };
        let steps = (0..5000).filter(allocates).count();
        assert!(steps <= refreshes, "{steps} steps allocated in {:?}", model.config());
    }
}

#[test]
fn memory_is_within_twice_the_raw_size() {
    for (sigma, samples) in [(0.001, 50_000), (1.0, 5000)] {
        let before = HEAP.get().1;
        let mut model = Config::new(Klms::default()).kernel(Kernel::Gaussian { sigma }).build().unwrap();
        feed(&mut model, samples, 3);
        let per_center = (HEAP.get().1 - before) as usize / samples;
        assert!(per_center <= 2 * 8 * (2 + 1), "{per_center} bytes at sigma {sigma}");
    }
}
