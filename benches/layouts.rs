//! Is the automatic choice among flat scan, blocks and tree the best of them?
//! `cargo bench --bench layouts` prints nanoseconds for each sample, learning from nothing.

use std::time::{Duration, Instant};

use ndarray::{Array1, Array2};
use rkaf::filters::{Algorithm, Knlms, Qklms};
use rkaf::{Config, Kernel, Layout};

/// Feature `k` of the sample at `t`, which runs from 0 to 1.
type Stream = fn(&mut fastrand::Rng, f64, usize) -> f64;

const STREAMS: [(&str, Stream); 4] = [
    ("uniform", |rng, _, _| rng.f64()),
    ("clustered", |rng, t, k| ((t * 1e7 % 19.0).floor() * (1 + k) as f64).sin() + 0.2 * rng.f64()),
    ("sorted", |rng, t, k| if k == 0 { t } else { rng.f64() }),
    ("drifting", |rng, t, _| 3.0 * t + 0.3 * rng.f64()),
];

fn main() -> rkaf::Result<()> {
    rkaf::set_num_threads(1)?;
    println!("filter stream features sigma centres auto scan blocks tree auto/best");
    let mut ratios = Vec::new();
    for ((stream, value), features) in
        STREAMS.into_iter().flat_map(|stream| [1, 2, 3, 7, 16].map(|d| (stream, d)))
    {
        let (mut rng, n) = (fastrand::Rng::with_seed(1), 12_000);
        let x = Array2::from_shape_fn((n, features), |(row, k)| value(&mut rng, row as f64 / n as f64, k));
        let y: Array1<_> = x.rows().into_iter().map(|row| row.sum().sin()).collect();
        for sigma in [0.002, 0.01, 0.03, 0.1, 0.3] {
            for (name, algorithm) in
                [("QKLMS", Algorithm::from(Qklms::default())), ("KNLMS", Knlms::default().into())]
            {
                let config = Config::new(algorithm).kernel(Kernel::Gaussian { sigma });
                let ways =
                    [(Layout::Auto, true), (Layout::Flat, false), (Layout::Flat, true), (Layout::Tree, true)];
                let (mut best, mut centers, start) = ([f64::MAX; 4], 0, Instant::now());
                for _ in (0..20).take_while(|&turn| turn < 2 || start.elapsed() < Duration::from_millis(100))
                {
                    for (best, (layout, in_batch)) in best.iter_mut().zip(ways) {
                        let (mut model, start) = (config.clone().layout(layout).build()?, Instant::now());
                        if in_batch {
                            model.run(&x, &y)?;
                        } else {
                            x.rows()
                                .into_iter()
                                .zip(&y)
                                .try_for_each(|(x, &y)| model.update(x, y).map(drop))?;
                        }
                        (*best, centers) =
                            (best.min(start.elapsed().as_nanos() as f64 / n as f64), model.n_centers());
                    }
                }
                let [auto, scan, blocks, tree] = best;
                let ratio = auto / scan.min(blocks).min(tree);
                println!(
                    "{name} {stream} {features} {sigma} {centers} {auto:.0} {scan:.0} {blocks:.0} {tree:.0} {ratio:.2}"
                );
                ratios.push(ratio);
            }
        }
    }
    ratios.sort_by(f64::total_cmp);
    let (within, worst) = (ratios.partition_point(|&ratio| ratio <= 1.15), ratios[ratios.len() - 1]);
    println!(
        "within 15% of the best in {within} of {} cases; at worst {worst:.2} times its time",
        ratios.len()
    );
    Ok(())
}
