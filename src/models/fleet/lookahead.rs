//! Filters brought into cache ahead of their turns. With one row to a key, waiting for memory would take
//! longer than the step.
//!
//! A filter lies behind a chain of pointers. At each turn, one link is asked for on behalf of each of a few
//! later keys, so the waits overlap each other and the work.

use super::{KeyRef, Member, Shard};
use crate::simd::{prefetch, prefetch_all};

/// The keys that are looked up together, so that those waits overlap too.
const WINDOW: usize = 256;
/// The turns that one link is given to arrive.
const LEAD: usize = 2;
/// A model, its filter, the dictionary's headers, and the centres.
const LINKS: usize = 4;

#[derive(Default)]
pub(super) struct Lookahead {
    /// Where each key of the window is in the shard, if it is there.
    places: Vec<Option<usize>>,
    turn: usize,
}

impl Lookahead {
    /// The place of the first of the `coming` keys, whose turn it is. Until the last turn, the shard may only
    /// grow.
    #[inline(always)]
    pub fn next(&mut self, shard: &Shard, coming: &[(KeyRef, usize)]) -> Option<usize> {
        if self.turn == self.places.len() {
            self.look_up(shard, &coming[..coming.len().min(WINDOW)]);
        }
        self.prefetch(shard, self.turn + LINKS * LEAD);
        self.turn += 1;
        self.places[self.turn - 1]
    }

    fn look_up(&mut self, shard: &Shard, window: &[(KeyRef, usize)]) {
        self.turn = 0;
        self.places.clear();
        self.places.extend(window.iter().map(|(key, _)| shard.get_index_of(key)));
        (0..LINKS * LEAD).for_each(|newest| self.prefetch(shard, newest));
    }

    /// Asks for the first link of the `newest` key, and for later links of those before it.
    #[inline(always)]
    fn prefetch(&self, shard: &Shard, newest: usize) {
        let model = |link: usize| match &shard[(*self.places.get(newest.checked_sub(link * LEAD)?)?)?] {
            Member::Filter(model) => Some(model),
            _ => None,
        };
        let filter = |link| model(link)?.started.as_ref()?.1.filter();
        let dictionary = |link| filter(link)?.function().dictionary();
        model(0).inspect(|model| {
            prefetch(&raw const model.seen);
            prefetch_all(&model.started);
        });
        filter(1).inspect(|filter| prefetch_all(filter.learner()));
        dictionary(2).inspect(|dictionary| dictionary.prefetch_headers());
        dictionary(3).inspect(|dictionary| dictionary.prefetch_centers());
    }
}
