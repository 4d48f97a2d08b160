//! Run-time dispatch and vector maths, written once for every instruction set.
//!
//! Everything under [`dispatch!`] must be `#[inline(always)]`, closures too: only inlined code is
//! compiled for the chosen instruction set.

mod exp;
mod roots;
mod single;
mod slices;
mod wide;

use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};
pub(crate) use exp::CUTOFF;
pub(crate) use fearless_simd::{f32x16, f64x8, i64x8, prelude::*, u64x8};
pub(crate) use single::{BLOCK, Block, Singles};
pub(crate) use slices::*;
pub(crate) use wide::{Wide, each};

/// Numbers in one vector. Narrower instruction sets use several registers for it.
pub(crate) const LANES: usize = 8;

/// One vector in memory: a cache line.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C, align(64))]
pub(crate) struct Lanes(pub [f64; LANES]);

impl Lanes {
    pub const ZERO: Self = Self([0.0; LANES]);
    pub const INFINITY: Self = Self([f64::INFINITY; LANES]);
    pub const NUMBERS: Self = Self([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);

    #[inline(always)]
    pub fn load<S: Simd>(&self, simd: S) -> f64x8<S> {
        f64x8::load_array_ref(simd, &self.0)
    }

    #[inline(always)]
    pub fn store<S: Simd>(&mut self, vector: f64x8<S>) {
        vector.store_array(&mut self.0);
    }

    /// The part that one register holds. A loop with many sums works on parts, to have the registers.
    #[inline(always)]
    pub fn load_part<S: Simd>(&self, simd: S, part: usize) -> S::f64s {
        S::f64s::from_slice(simd, &self.0[part * S::f64s::LEN..][..S::f64s::LEN])
    }

    #[inline(always)]
    pub fn store_part<S: Simd>(&mut self, part: usize, register: S::f64s) {
        register.store_slice(&mut self.0[part * S::f64s::LEN..][..S::f64s::LEN]);
    }
}

/// The parts of a vector: one for each register that it takes.
#[inline(always)]
pub(crate) fn parts<S: Simd>() -> std::ops::Range<usize> {
    0..LANES / S::f64s::LEN
}

#[inline(always)]
pub(crate) fn numbers(lanes: &[Lanes]) -> &[f64] {
    bytemuck::cast_slice(lanes)
}

#[inline(always)]
pub(crate) fn numbers_mut(lanes: &mut [Lanes]) -> &mut [f64] {
    bytemuck::cast_slice_mut(lanes)
}

/// -1 where `value` is above `limit`, which may not be negative, and 0 elsewhere. Such floats are ordered
/// as their bits are, and comparing those leaves the float units free.
#[inline(always)]
pub(crate) fn exceeds<S: Simd>(value: f64x8<S>, limit: f64x8<S>) -> i64x8<S> {
    let is_above = value.bitcast::<i64x8<S>>().simd_gt(limit.bitcast::<i64x8<S>>());
    is_above.select(i64x8::splat(value.simd, -1), i64x8::splat(value.simd, 0))
}

/// Rounds a value to 0 before it can decay into the subnormal range, which is slow on Intel.
#[inline(always)]
pub(crate) fn flush(value: f64) -> f64 {
    // Cheaper than a comparison.
    value + 1e-270 - 1e-270
}

/// [`flush`] changes no value of this size or more.
pub(crate) const NEVER_FLUSHED: f64 = 1e-250;

/// Asks for a cache line, where the processor has a way to. Any address is harmless.
#[inline(always)]
#[allow(unsafe_code, unused_variables)]
pub(crate) fn prefetch<T>(address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has the instruction, and it reads nothing that a program can see.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
}

/// Asks for every cache line of a value.
#[inline(always)]
pub(crate) fn prefetch_all<T: ?Sized>(value: &T) {
    let (start, size) = (std::ptr::from_ref(value).cast::<Lanes>(), size_of_val(value));
    for line in 0..size.div_ceil(size_of::<Lanes>()) {
        prefetch(start.wrapping_add(line));
    }
    prefetch(start.wrapping_byte_add(size.saturating_sub(1)));
}

/// An instruction set, with the proof that this processor has it.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Level {
    #[cfg(target_arch = "x86_64")]
    Avx512(fearless_simd::Avx512),
    #[cfg(target_arch = "x86_64")]
    Avx2(fearless_simd::Avx2),
    #[cfg(target_arch = "aarch64")]
    Neon(fearless_simd::Neon),
    Portable(fearless_simd::Fallback),
}

impl Level {
    /// The levels of this processor, best first.
    fn available() -> impl Iterator<Item = (&'static str, Self)> {
        [
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx512().map(|simd| ("avx512", Self::Avx512(simd))),
            #[cfg(target_arch = "x86_64")]
            fearless_simd::Level::new().as_avx2().map(|simd| ("avx2", Self::Avx2(simd))),
            #[cfg(target_arch = "aarch64")]
            fearless_simd::Level::new().as_neon().map(|simd| ("neon", Self::Neon(simd))),
            Some(("portable", Self::Portable(fearless_simd::Fallback::new()))),
        ]
        .into_iter()
        .flatten()
    }

    #[inline(always)]
    pub fn current() -> Self {
        #[cfg(test)]
        if let Some(level) = FORCED.get() {
            return level;
        }
        CHOSEN.1
    }
}

static CHOSEN: LazyLock<(&str, Level)> = LazyLock::new(|| {
    let wanted = std::env::var("RKAF_SIMD").unwrap_or_default();
    let named = Level::available().find(|(name, _)| *name == wanted);
    named.or(Level::available().next()).expect("the portable level is always there")
});

/// The instruction set in use: the best of [`simd_levels`], or the one among them that the
/// environment variable `RKAF_SIMD` names.
pub fn simd_level() -> &'static str {
    CHOSEN.0
}

/// The instruction sets that this processor offers, best first.
pub fn simd_levels() -> Vec<&'static str> {
    Level::available().map(|(name, _)| name).collect()
}

/// Runs the body compiled for the current level. `$n`, if named, is a constant: the number of
/// vectors that the level has the registers to keep in flight.
macro_rules! dispatch {
    (|$simd:ident| $body:expr) => {
        $crate::simd::dispatch!(|$simd, _N| $body)
    };
    (|$simd:ident, $n:ident| $body:expr) => {
        match $crate::simd::Level::current() {
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx512($simd) => $crate::simd::dispatch!($simd, $n = 4, $body),
            #[cfg(target_arch = "x86_64")]
            $crate::simd::Level::Avx2($simd) => $crate::simd::dispatch!($simd, $n = 3, $body),
            #[cfg(target_arch = "aarch64")]
            $crate::simd::Level::Neon($simd) => $crate::simd::dispatch!($simd, $n = 2, $body),
            // The other levels are calls already. This one would be inlined, and slow them down.
            $crate::simd::Level::Portable($simd) => {
                $crate::simd::out_of_line(|| $crate::simd::dispatch!($simd, $n = 1, $body))
            }
        }
    };
    ($simd:ident, $n:ident = $width:literal, $body:expr) => {{
        const $n: usize = $width;
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || $body,
        )
    }};
}
pub(crate) use dispatch;

/// How many points to measure against a block at once, on a level that keeps `in_flight` vectors. A
/// distance needs one register where an exponential needs two, and the count must divide a block.
pub(crate) const fn points_at_once(in_flight: usize) -> usize {
    (in_flight + 1).next_power_of_two()
}

/// Keeps a rarer path from crowding the registers of the usual one.
#[inline(never)]
pub(crate) fn out_of_line<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Runs the body on `$len` vectors, `$n` at a time and then singly. It sees the index of the
/// group's first vector, and the group's size as a constant.
macro_rules! in_groups {
    ($len:expr, $n:expr, |$first:ident, $size:ident| $body:block) => {{
        let (len, mut $first) = ($len, 0);
        while $first + $n <= len {
            let $size = $crate::simd::Size::<$n>;
            $body
            $first += $n;
        }
        while $n > 1 && $first < len {
            let $size = $crate::simd::Size::<1>;
            $body
            $first += 1;
        }
    }};
}
pub(crate) use in_groups;

/// The size of a group, as a value from which the compiler can infer the constant.
#[derive(Clone, Copy)]
pub(crate) struct Size<const N: usize>;

impl<const N: usize> Size<N> {
    #[inline(always)]
    pub fn load<S: Simd>(self, simd: S, lanes: &[Lanes]) -> Wide<S, N> {
        Wide::load(simd, lanes)
    }

    /// The leading blocks of `features` vectors each.
    #[inline(always)]
    pub fn blocks(self, mut lanes: &[Lanes], features: usize) -> [&[Lanes]; N] {
        let mut blocks = [lanes; N];
        for block in &mut blocks {
            (*block, lanes) = lanes.split_at(features);
        }
        blocks
    }
}

#[cfg(test)]
thread_local! {
    static FORCED: std::cell::Cell<Option<Level>> = const { std::cell::Cell::new(None) };
}

/// Runs a test once on each level that this processor has.
#[cfg(test)]
pub(crate) fn on_every_level(test: impl Fn()) {
    for (name, level) in Level::available() {
        println!("level {name}");
        FORCED.set(Some(level));
        test();
    }
}
