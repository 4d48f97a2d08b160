//! What is known of a series' time, and where a step falls in a season.

/// The mean days of a month.
pub(super) const MONTH: f64 = 30.436_875;
/// Longer periods than this are never seen twice.
pub(crate) const MAX_PERIOD: f64 = 1e9;

/// The times of a series' steps. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Calendar {
    /// The periods that such steps may have, in steps: 24 and 168 for hours.
    pub periods: Vec<f64>,
    /// The wall clock at the first step in days since 1970, and the days in a step. They give the day of the
    /// month.
    pub days: Option<[f64; 2]>,
    /// Each step from which the wall clock has changed, in order, with the steps that it is then ahead.
    pub changes: Vec<[f64; 2]>,
}

/// A cycle, cut into slots.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Season {
    /// A period in steps, which need not be whole.
    Steps(f64),
    /// The same on the wall clock.
    Clock(f64),
    /// The day of the month, with its period in steps.
    Month(f64),
}

impl Calendar {
    fn wall(&self, position: u64) -> f64 {
        let passed = self.changes.partition_point(|&[first, _]| first <= position as f64);
        position as f64 + passed.checked_sub(1).map_or(0.0, |last| self.changes[last][1])
    }
}

impl Season {
    pub fn period(self) -> f64 {
        let (Self::Steps(period) | Self::Clock(period) | Self::Month(period)) = self;
        period
    }

    /// The period in whole steps.
    pub fn lag(self) -> usize {
        (self.period() + 0.5) as usize
    }

    pub fn slots(self) -> usize {
        if let Self::Month(_) = self { 31 } else { self.lag() }
    }

    pub fn slot(self, calendar: &Calendar, position: u64) -> usize {
        let time = if let Self::Steps(_) = self { position as f64 } else { calendar.wall(position) };
        if let (Self::Month(_), Some([first, step])) = (self, calendar.days) {
            // A rounding error must not put midnight into the day before.
            let day = (first + step * time + 1e-6).floor() as i64;
            // The last days of all months share a slot.
            return if day_of_month(day.saturating_add(1)) == 0 { 30 } else { day_of_month(day) };
        }
        let passed = time * self.slots() as f64 / self.period() + 0.5;
        // The same as below, without a call to `floor` or a slow division of 64 bits.
        if (0.0..u32::MAX as f64).contains(&passed) {
            return (passed as u32 % self.slots() as u32) as usize;
        }
        (passed.floor() as i64).rem_euclid(self.slots() as i64) as usize
    }

    /// The slot as a point on the unit circle.
    pub fn phase(self, calendar: &Calendar, position: u64) -> [f64; 2] {
        (std::f64::consts::TAU * self.slot(calendar, position) as f64 / self.slots() as f64).sin_cos().into()
    }
}

/// From 0, for a day since 1970. Years that begin in March have their leap day last, and their months come in
/// runs of five with 153 days.
fn day_of_month(day: i64) -> usize {
    const ERA: i64 = 146_097;
    let of_era = (day % ERA + 719_468) % ERA;
    let of_century = of_era - (of_era / 36_524).min(3) * 36_524;
    let of_leap_cycle = of_century % 1461;
    let of_year = of_leap_cycle - (of_leap_cycle / 365).min(3) * 365;
    ((5 * of_year + 2) % 153 / 5) as usize
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn days_of_the_month_follow_the_gregorian_calendar() {
        let mut day = -25_567;
        for year in 1900..2401 {
            let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
            for length in [31, 28 + usize::from(is_leap), 31, 30, 31, 30, 31, 31, 30, 31, 30, 31] {
                for expected in 0..length {
                    assert_eq!(day_of_month(day), expected);
                    day += 1;
                }
            }
        }
    }
}
