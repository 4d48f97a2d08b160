//! How the size of the errors varies through the shortest season, as it does between night and day.

use super::series::Series;

/// The errors that the scale of each slot starts from, all of the usual size.
const PRIOR_ERRORS: f64 = 1.0;

/// Divides the errors at each horizon by their size in each slot, and returns those sizes. They differ from 1
/// only as far as chance does not account for it.
pub(super) fn even_out_slots(series: &Series, errors: &mut [Vec<(usize, f64)>]) -> Vec<f64> {
    let Some(&season) = series.seasons.first() else { return Vec::new() };
    // The errors of one value at many horizons count as one.
    let mut by_time = vec![[0.0; 2]; series.len()];
    for errors in errors.iter() {
        let usual = errors.iter().map(|(_, error)| error.abs()).sum::<f64>() / errors.len() as f64 + 1e-12;
        for &(time, error) in errors {
            by_time[time] = [by_time[time][0] + error.abs() / usual, by_time[time][1] + 1.0];
        }
    }
    let mut slots = vec![[PRIOR_ERRORS; 2]; season.slots()];
    let (mut squares, mut values) = (0.0, 0.0);
    for (time, [sum, count]) in by_time.into_iter().enumerate().filter(|(_, [_, count])| *count > 0.0) {
        let slot = &mut slots[series.slot(season, time)];
        *slot = [slot[0] + sum / count, slot[1] + 1.0];
        squares += (sum / count - 1.0).powi(2);
        values += 1.0;
    }
    // An analysis of variance: the share of the squares between slots that those within them do not explain.
    let between: f64 = slots.iter().map(|[total, count]| count * (total / count - 1.0).powi(2)).sum();
    let chance = slots.len() as f64 * (squares - between) / (values - slots.len() as f64).max(1.0);
    let share = (1.0 - chance / (between + 1e-12)).clamp(0.0, 1.0);
    let sizes: Vec<_> = slots.iter().map(|[total, count]| (total / count).powf(share)).collect();
    errors.iter_mut().flatten().for_each(|(time, error)| *error /= sizes[series.slot(season, *time)]);
    sizes
}
