//! How well each role has been predicting, and the weight that this earns it.

/// The rates at which the two means of the squared error forget.
const FAST: f64 = 0.05;
const SLOW: f64 = 0.004;
/// One error counts for at most this many times the best recent mean, so that an outlier, on which
/// all fail alike, does not wipe out the differences between them.
const CAP: f64 = 1000.0;

/// One role's record on one output.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Record {
    pub fast: f64,
    pub slow: f64,
    /// The greatest of the last few.
    pub peak: f64,
}

/// The records of all the roles: for each output, for each role.
#[derive(Clone, Debug)]
pub(crate) struct Records {
    pub table: Vec<Vec<Record>>,
    /// Samples counted so far.
    pub age: f64,
    /// How sharply the weights favour the better records.
    pub sharpness: u8,
}

impl Records {
    pub fn new(roles: usize, outputs: usize, sharpness: u8) -> Self {
        Self { table: vec![vec![Record::default(); roles]; outputs], age: 0.0, sharpness }
    }

    pub fn fits(&self, roles: usize, outputs: usize) -> bool {
        self.sharpness <= 3
            && self.table.len() == outputs
            && self.table.iter().all(|records| records.len() == roles)
    }

    /// Makes the means forget quickly for a while.
    pub fn rejuvenate(&mut self) {
        self.age = self.age.min(30.0);
    }

    /// Whether one of a sample's `errors` is far beyond what the best role usually makes.
    pub fn is_shock(&self, errors: impl Iterator<Item = f64>, is_working: &[bool]) -> bool {
        self.table
            .iter()
            .zip(errors)
            .any(|(records, error)| error * error > 23.0 * least(records, is_working).slow)
    }

    /// Whether these mean squared errors are well below the best recent ones, on every output.
    pub fn is_beaten_by(&self, errors: &[f64], is_working: &[bool]) -> bool {
        self.table
            .iter()
            .zip(errors)
            .all(|(records, &error)| ratio(error, least(records, is_working).fast) < 0.4)
    }

    /// Counts in the `predictions` of one sample: for each role, for each output.
    pub fn add(&mut self, predictions: &[f64], y: &[f64], is_working: &[bool]) {
        self.age += 1.0;
        // Early errors are large and say little, so the young means lean on the latest.
        let rates = [FAST, SLOW].map(|rate| (3.0 / (self.age + 2.0)).max(rate));
        for (output, (records, target)) in self.table.iter_mut().zip(y).enumerate() {
            let best = least(records, is_working);
            let cap = if best.fast > 0.0 { CAP * best.fast.max(best.slow) } else { f64::MAX };
            for (role, record) in records.iter_mut().enumerate().filter(|(role, _)| is_working[*role]) {
                let square = (predictions[role * y.len() + output] - target).powi(2).min(cap).min(1e250);
                record.fast = crate::simd::flush(record.fast + rates[0] * (square - record.fast));
                record.slow = crate::simd::flush(record.slow + rates[1] * (square - record.slow));
                record.peak = crate::simd::flush(square.max(0.6 * record.peak));
                // A young filter can improve by many orders of magnitude, faster than a mean forgets.
                if self.age < 150.0 {
                    (record.fast, record.slow) =
                        (record.fast.min(30.0 * record.peak), record.slow.min(30.0 * record.peak));
                }
            }
        }
    }

    /// Writes the weights: for each role, for each output.
    pub fn weigh(&self, is_working: &[bool], weights: &mut [f64]) {
        let outputs = self.table.len();
        for (output, records) in self.table.iter().enumerate() {
            let best = least(records, is_working);
            let column = &mut weights[output..];
            for ((weight, record), &is_working) in
                column.iter_mut().step_by(outputs).zip(records).zip(is_working)
            {
                let merit = (ratio(best.fast, record.fast) * ratio(best.slow, record.slow))
                    .max(1e-90)
                    .powi(self.sharpness.into());
                *weight = if is_working { merit } else { 0.0 };
            }
            // Slight weights are dropped: they cost time, and let a wild prediction through.
            let least = 1e-3 * column.iter().step_by(outputs).copied().fold(0.0, f64::max);
            column.iter_mut().step_by(outputs).for_each(|weight| *weight = (*weight - least).max(0.0));
            let total: f64 = column.iter().step_by(outputs).sum();
            column.iter_mut().step_by(outputs).for_each(|weight| *weight /= total);
        }
    }

    /// How the best of some `roles` compares with the best of the `others`, on the output where it
    /// does best: below 1 if it is better.
    pub fn compare(
        &self,
        roles: impl Fn(usize) -> bool,
        others: impl Fn(usize) -> bool,
        field: impl Fn(&Record) -> f64,
    ) -> f64 {
        let best = |records: &[Record], is_in: &dyn Fn(usize) -> bool| {
            records
                .iter()
                .enumerate()
                .filter(|(role, _)| is_in(*role))
                .map(|(_, record)| field(record))
                .fold(f64::MAX, f64::min)
        };
        self.table
            .iter()
            .map(|records| ratio(best(records, &roles), best(records, &others)))
            .fold(f64::MAX, f64::min)
    }

    /// Gives some `roles` the best record there is, so that they are judged on what they do next.
    pub fn pardon(&mut self, roles: impl Fn(usize) -> bool, is_working: &[bool], handicap: f64) {
        for records in &mut self.table {
            let best = least(records, is_working);
            for (_, record) in records.iter_mut().enumerate().filter(|(role, _)| roles(*role)) {
                *record = Record {
                    fast: handicap * best.fast,
                    slow: handicap * best.slow,
                    peak: handicap * best.slow,
                };
            }
        }
    }
}

/// `a / b`, where two zeros are equal.
fn ratio(a: f64, b: f64) -> f64 {
    (a + f64::MIN_POSITIVE) / (b + f64::MIN_POSITIVE)
}

fn least(records: &[Record], is_working: &[bool]) -> Record {
    let working = records.iter().zip(is_working).filter(|(_, is_working)| **is_working);
    working.fold(Record { fast: f64::MAX, slow: f64::MAX, peak: 0.0 }, |a, (b, _)| Record {
        fast: a.fast.min(b.fast),
        slow: a.slow.min(b.slow),
        ..a
    })
}
