use super::basis::LEAST_RIDGE;
use super::mknlms_cs::is_incoherent;
use super::state::{Function, State};
use super::{Family, Filter, Knlms, parameters};
use crate::data::{Ring, Sample};
use crate::dictionary::{Dictionary, Layout, NEGLIGIBLE, Spec, Upkeep};
use crate::error::{Error, Result, require, sound};
use crate::linalg::{Vector, solve_small};

parameters! {
    /// Kernel affine projection (Richard, Bermudez and Honeine 2009): [`Knlms`] that fits the last
    /// `memory` samples at once, by `a += η Hᵀ (H Hᵀ + ρ I)⁻¹ (t - H a)`.
    Kap {
        /// η, in (0, 2).
        step_size: f64 = 0.2,
        /// δ, in (0, 1]: a sample becomes a centre if no normalised kernel value exceeds it.
        coherence: f64 = 0.9,
        /// ρ, at least 0.
        regularization: f64 = 0.1,
        /// p, from 1 to 256.
        memory: usize = 5,
    }
}

#[derive(Clone, Debug)]
pub(crate) struct KapState {
    pub dictionary: Dictionary,
    /// Each sample's input and targets.
    pub recent: Ring,
    pub cache: Cache,
}

/// `H` and `H Hᵀ`. A sample changes one row of `H`, and a centre that comes or goes one column.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache {
    /// Empty if it must be worked out anew.
    h: Vec<Vector>,
    products: Vec<f64>,
    /// Whether the products are of the present columns.
    is_current: bool,
    system: Vec<f64>,
    errors: Vec<f64>,
}

pub(super) fn check_projection_order(memory: usize) -> Result<()> {
    require((1..=256).contains(&memory), "memory", "from 1 to 256", memory)
}

impl Filter for Kap {
    type State = KapState;
    const FAMILY: Family = Family::Kernel;

    fn check(&self, max_centers: Option<usize>) -> Result<()> {
        let Self { step_size, coherence, regularization, memory } = *self;
        Knlms { step_size, coherence, regularization }.check(max_centers).and(check_projection_order(memory))
    }

    fn upkeep(&self, _: Layout) -> Upkeep {
        Upkeep::Automatic { layout: Layout::Flat, floor: NEGLIGIBLE }
    }

    fn continues(&self, earlier: &Self) -> bool {
        self.memory == earlier.memory
    }

    fn step(&self, KapState { dictionary, recent, cache }: &mut KapState, sample: &mut Sample) -> Result<()> {
        let x = sample.x;
        let outputs = sample.y.len();
        let p = self.memory;
        let Cache { h, products, is_current, system, errors } = cache;
        if h.len() != recent.len() {
            h.resize_with(recent.len(), Vector::default);
            for (i, values) in h.iter_mut().enumerate() {
                dictionary.evaluate(&recent.at(i)[..x.len()], false, sample.prediction);
                values.copy_from(dictionary.kernel_values(), dictionary.len());
            }
            *is_current = false;
        }
        let scan = dictionary.evaluate(x, false, sample.prediction);
        sample.check().and(sound((scan.energy + dictionary.own_energy(x)).sqrt()))?;
        recent.reserve(p)?;

        // The sample joins the ring only once the step is known to be sound.
        let newest = recent.next_place(p);
        let n = recent.len().max(newest + 1);
        let row = |i: usize| if i == newest { (x, sample.y) } else { recent.at(i).split_at(x.len()) };
        h.resize_with(n, Vector::default);
        h[newest].copy_from(dictionary.kernel_values(), dictionary.len());
        let added = is_incoherent(self.coherence, dictionary, x, &scan)
            .then(|| dictionary.push(x, scan.nearest).inspect_err(|_| h.clear()))
            .transpose()?;
        if added.is_some() {
            (0..n).for_each(|i| h[i].push(dictionary.bank().between(0, row(i).0, x)));
            *is_current = false;
        }

        products.resize(p * p, 0.0);
        errors.resize(n * outputs, 0.0);
        let mut multiply = |i: usize, j: usize| products[i.max(j) * p + i.min(j)] = h[i].dot(h[j].lanes());
        if *is_current {
            (0..n).for_each(|j| multiply(newest, j));
        } else {
            (0..n).for_each(|i| (0..=i).for_each(|j| multiply(i, j)));
        }

        system.clear();
        for i in 0..n {
            system.extend_from_slice(&products[i * p..][..n]);
            system[i * n + i] += self.regularization.max(LEAST_RIDGE * system[i * n + i]);
            for (output, target) in row(i).1.iter().enumerate() {
                errors[output * n + i] = target - h[i].dot(dictionary.coefficient_lanes(output));
            }
        }
        solve_small(system, n, errors);
        if errors.iter().any(|&weight| sound(weight).is_err()) {
            added.into_iter().for_each(|slot| dictionary.remove(slot));
            h.clear();
            return Err(Error::DIVERGED);
        }

        recent.push(p, &[x, sample.y]);
        for (i, row) in h.iter().enumerate() {
            let steps = errors[i..].iter().step_by(n).map(|weight| self.step_size * weight);
            dictionary.step_along(steps, row.lanes());
        }
        let eviction = dictionary.record_use(scan.nearest, added);
        dictionary.tidy_after(x, added, eviction, None);
        eviction.inspect(|eviction| h.iter_mut().for_each(|values| values.remove(eviction.slot.index)));
        *is_current = eviction.is_none();
        Ok(())
    }
}

impl State for KapState {
    fn new(spec: Spec) -> Result<Self> {
        let recent = Ring::new(spec.shape.features + spec.shape.outputs);
        Ok(Self { dictionary: Dictionary::new(spec)?, recent, cache: Cache::default() })
    }

    fn function(&self) -> Function<'_> {
        Function::Expansion(&self.dictionary)
    }

    fn cost(&self) -> usize {
        (1 + self.recent.len()) * self.dictionary.cost() + self.recent.len().pow(3) / 4
    }
}
