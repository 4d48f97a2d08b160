use ndarray::Array2;

use super::folds::Folds;
use super::simulation::{Sensitivities, Simulation};
use super::*;
use crate::simd::{Lanes, on_every_level};

/// Two outputs, of which one integrates, so that every path of the recursion is taken.
#[test]
fn sensitivities_match_finite_differences() {
    on_every_level(|| {
        let mut rng = fastrand::Rng::with_seed(0);
        let mut draw = |size: f64| size * (rng.f64() - 0.5);
        let [u, y] = [1, 2].map(|columns| Array2::from_shape_simple_fn((40, columns), || draw(2.0)));
        let records = [Record::of(u.view(), y.view())];
        let folds = Folds::new(&records, 3);
        let bounds = Bounds::of(&records, 1e3);
        let centers = (0..4).map(|_| Lanes(std::array::from_fn(|_| draw(2.0)))).collect();
        let basis = Basis::Radial { rank: 2, centers };
        let mut map = folds.blank(Lags { outputs: 2, inputs: 2 }, &[0.0, 0.7], basis, &[0.0; 12]);
        map.parameters.fill_with(|| draw(0.4));

        let run = |map: &Map| {
            let mut simulation = Simulation::new(map, &bounds);
            let mut sensitivities = Sensitivities::new(map);
            simulation.seek(&records[0], 3);
            for time in 3..40 {
                simulation.step(records[0].input(time));
                sensitivities.follow(&simulation);
            }
            (simulation.outputs, sensitivities.outputs)
        };
        let slopes = run(&map).1;
        for index in 0..map.parameters.len() {
            let [above, below] = [1e-6, -1e-6].map(|step| {
                let mut moved = map.clone();
                moved.parameters[index] += step;
                run(&moved).0
            });
            for output in 0..2 {
                let slope = slopes[output * map.parameters.len() + index];
                let difference = (above[output] - below[output]) / 2e-6;
                assert!(slope != 0.0 && (slope - difference).abs() < 1e-6 * (1.0 + slope.abs()), "{index}");
            }
        }
    });
}
