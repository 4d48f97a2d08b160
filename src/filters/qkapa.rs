use super::kap::check_projection_order;
use super::local::{is_quantized, quantization_size};
use super::state::{Function, State};
use super::{Family, Filter, Qklms, parameters};
use crate::data::{Ring, Sample, Shape};
use crate::dictionary::{Dictionary, Eviction, Probes, Slot, Spec};
use crate::error::{Result, sound};
use crate::simd::flush;

parameters! {
    /// Quantized kernel affine projection, which Chen et al. (2012) name as future work:
    /// [`Qklms`] that learns from each of the last `memory` samples at every step.
    Qkapa {
        /// η, above 0. Keep it below `2 / memory`.
        step_size: f64 = 0.15,
        /// The distance within which a sample joins a centre; `None` for half the kernel's width.
        quantization: Option<f64> = None,
        /// p, from 1 to 256.
        memory: usize = 5,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct QkapaState {
    pub dictionary: Dictionary,
    /// Each sample's input, its centre, its targets, and the present prediction for it.
    pub recent: Ring,
    /// The same inputs, whose predictions follow each edit at the cost of one kernel value, and
    /// where each one's centre last was.
    pub cache: Option<(Probes, Vec<Slot>)>,
}

impl Filter for Qkapa {
    type State = QkapaState;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, max_centers: Option<usize>) -> Result<()> {
        Qklms { step_size: self.step_size, quantization: self.quantization }.check(max_centers)?;
        check_projection_order(self.memory)
    }

    fn resolved(&self, spec: &Spec) -> Self {
        Self { quantization: Some(quantization_size(self.quantization, spec)), ..*self }
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.memory == earlier.memory
    }

    fn step(
        &self,
        QkapaState { dictionary, recent, cache }: &mut QkapaState,
        sample: &mut Sample,
    ) -> Result<()> {
        let shape @ Shape { features, outputs } = dictionary.spec().shape;
        let (targets, guesses) = (2 * features, 2 * features + outputs);
        let (probes, slots) = match cache {
            Some(cache) => cache,
            None => {
                let mut probes = Probes::new(shape, self.memory)?;
                (0..recent.len())
                    .for_each(|i| probes.set(i, &recent.at(i)[..features], &recent.at(i)[guesses..]));
                cache.insert((probes, vec![Slot::default(); self.memory]))
            }
        };
        let steps = |row: &[f64], output: usize| {
            flush(self.step_size * (row[targets + output] - row[guesses + output]))
        };

        let nearest = dictionary.scan(sample.x, sample.prediction);
        sample.steps(self.step_size)?;
        sound(dictionary.bank().own(0, sample.x))?;
        recent.rows().try_for_each(|row| (0..outputs).try_for_each(|output| sound(steps(row, output))))?;
        recent.reserve(self.memory)?;
        let is_close = is_quantized(self.quantization, dictionary, nearest);
        let added = (!is_close).then(|| dictionary.push(sample.x, nearest)).transpose()?;

        let place = recent.next_place(self.memory);
        slots[place] = added.unwrap_or(nearest.slot);
        recent.push(self.memory, &[sample.x, sample.x, sample.y, sample.prediction]);
        let center = dictionary.center(slots[place]).coordinates();
        recent.at_mut(place)[features..].iter_mut().zip(center).for_each(|(copy, value)| *copy = value);
        probes.set(place, sample.x, sample.prediction);

        for (i, slot) in slots.iter_mut().enumerate().take(recent.len()) {
            *slot = dictionary.locate(&recent.at(i)[features..targets], *slot);
            let steps = (0..outputs).map(|output| steps(recent.at(i), output));
            dictionary.add(*slot, 0, steps.clone());
            probes.follow(dictionary, *slot, false, steps);
        }
        let eviction = dictionary.record_use(nearest, added);
        dictionary.tidy_after(sample.x, added, eviction, Some(probes));
        // `locate` would find the centres that have moved down, but only by a search.
        if let Some(Eviction { slot: gone, .. }) = eviction {
            let later = slots.iter_mut().filter(|slot| slot.leaf == gone.leaf && slot.index > gone.index);
            later.for_each(|slot| slot.index -= 1);
        }
        for i in 0..recent.len() {
            recent.at_mut(i)[guesses..]
                .iter_mut()
                .zip(probes.prediction(i))
                .for_each(|(copy, value)| *copy = value);
        }
        Ok(())
    }
}

fn width(shape: Shape) -> usize {
    2 * (shape.features + shape.outputs)
}

impl State for QkapaState {
    fn new(spec: Spec) -> Result<Self> {
        Ok(Self { recent: Ring::new(width(spec.shape)), dictionary: Dictionary::new(spec)?, cache: None })
    }

    fn function(&self) -> Function<'_> {
        Function::Expansion(&self.dictionary)
    }

    fn cost(&self) -> usize {
        self.dictionary.cost()
            + self.recent.len() * (20 + self.recent.len() * self.dictionary.spec().shape.features / 8)
    }
}
