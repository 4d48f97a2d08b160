//! Both layouts against brute force, on every level and on awkward streams.

use fastrand::Rng;

use super::store::LEAF_SIZE;
use super::*;
use crate::data::Shape;
use crate::kernel::{Bank, Kernel};
use crate::simd::on_every_level;

type Stream = fn(&mut Rng, f64, usize) -> f64;

/// Each gives feature `k` of the sample at time `t`.
const STREAMS: [(&str, Stream); 7] = [
    ("uniform", |rng, _, _| 10.0 * rng.f64()),
    ("sorted", |rng, t, k| if k == 0 { t / 50.0 } else { rng.f64() }),
    ("ramp", |_, t, _| -t / 50.0),
    ("spiral", |_, t, k| t / 300.0 * (t / 20.0 + k as f64 * 1.57).sin()),
    ("lattice", |rng, _, _| rng.u8(..12).into()),
    ("one varying feature", |rng, _, k| if k == 0 { rng.u8(..3).into() } else { 1e9 }),
    ("identical", |_, _, _| 1.0),
];

fn dictionary(kernel: &Kernel, features: usize, layout: Layout) -> Dictionary {
    let (shape, upkeep) = (Shape { features, outputs: 1 }, Upkeep::Automatic { layout, floor: NEGLIGIBLE });
    Dictionary::new(Spec { kernels: vec![kernel.clone()], shape, max_centers: None, upkeep }).unwrap()
}

fn squared(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

fn insert(dictionary: &mut Dictionary, x: &[f64], coefficient: f64) {
    let nearest = dictionary.scan(x, &mut [0.0]);
    let slot = dictionary.push(x, nearest).unwrap();
    dictionary.add(slot, 0, [coefficient].into_iter());
    dictionary.tidy(x, nearest, Some(slot));
}

#[test]
fn scans_agree_with_brute_force_through_insertions_and_removals() {
    on_every_level(|| {
        let mut rng = Rng::with_seed(2);
        for ((name, stream), features) in
            STREAMS.into_iter().flat_map(|stream| [1, 2, 5].map(|d| (stream, d)))
        {
            for layout in [Layout::Flat, Layout::Tree] {
                // Narrow kernels leave the nearest centre beyond their reach.
                let sigma = [0.001, 0.1, 1.0][rng.usize(..3)];
                let mut dictionary = dictionary(&Kernel::Gaussian { sigma }, features, layout);
                let mut centers: Vec<(Vec<f64>, f64)> = Vec::new();
                for t in 0..1200 {
                    let x: Vec<_> = (0..features).map(|k| stream(&mut rng, t.into(), k)).collect();
                    if t % 7 == 1 {
                        // Quarters add exactly, so they keep the lattice's ties.
                        let query: Vec<_> = x.iter().map(|x| x + f64::from(rng.i8(-2..3)) / 4.0).collect();
                        let (mut sum, squares) = ([0.0], centers.iter().map(|(c, _)| squared(c, &query)));
                        let nearest = dictionary.scan(&query, &mut sum);
                        let terms = squares
                            .clone()
                            .zip(&centers)
                            .map(|(r, (_, a))| a * (-0.5 * r / sigma / sigma).exp());
                        assert!((sum[0] - terms.sum::<f64>()).abs() < 1e-12, "{name} {layout:?}");

                        let (oldest, least) = squares.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)).unwrap();
                        let found = dictionary
                            .store
                            .slots()
                            .unwrap()
                            .iter()
                            .position(|&slot| slot == nearest.slot)
                            .unwrap();
                        let is_rounding = found != oldest
                            && (nearest.squared / least - 1.0).abs() < 1e-15
                            && name == "ramp";
                        assert!(found == oldest || is_rounding, "{name} {layout:?}");
                        assert_eq!(dictionary.search(&query), nearest);
                    }
                    centers.push((x, rng.f64() - 0.5));
                    insert(&mut dictionary, &centers[centers.len() - 1].0, centers[centers.len() - 1].1);
                    // Late on, the oldest go faster than new ones come, which empties whole leaves.
                    for _ in 0..if t > 900 { 3 } else { usize::from(t > 9 && t % 5 == 0) } {
                        let index = if t > 900 { 0 } else { rng.usize(..centers.len()) };
                        dictionary.remove(dictionary.store.slots().unwrap()[index]);
                        centers.remove(index);
                    }
                }
                assert_eq!(dictionary.is_tree(), layout == Layout::Tree);
                let expected = centers.iter().flat_map(|(center, _)| center);
                assert!(dictionary.centers().unwrap().iter().eq(expected), "{name} {layout:?}");
            }
        }
    });
}

#[test]
fn the_tree_stays_balanced() {
    let mut rng = Rng::with_seed(3);
    for (name, stream) in STREAMS {
        let mut dictionary = dictionary(&Kernel::Gaussian { sigma: 1e-3 }, 2, Layout::Tree);
        for t in 0..12_000 {
            insert(&mut dictionary, &[0, 1].map(|k| stream(&mut rng, t.into(), k)), 1.0);
        }
        let sizes = LEAF_SIZE / 2..=LEAF_SIZE;
        assert!(dictionary.store.leaves.iter().all(|leaf| sizes.contains(&leaf.len())), "{name}");
        assert!(dictionary.store.tree.unwrap().depth() <= 4, "{name}");
    }
}

#[test]
fn the_layout_follows_the_stream() {
    let mut rng = Rng::with_seed(4);
    let mut is_tree_after = |sigma: f64, features: usize| {
        let mut dictionary = dictionary(&Kernel::Gaussian { sigma }, features, Layout::Auto);
        for _ in 0..4000 {
            insert(&mut dictionary, &(0..features).map(|_| rng.f64()).collect::<Vec<_>>(), 1.0);
        }
        dictionary.is_tree()
    };
    assert!(is_tree_after(0.005, 2));
    assert!(!is_tree_after(0.3, 2), "every centre is within reach");
    assert!(!is_tree_after(0.005, 30), "no box rules out the nearest centre");
}

#[test]
fn kernels_are_negligible_beyond_their_reach() {
    for kernel in [
        Kernel::Gaussian { sigma: 0.3 },
        Kernel::GaussianPerFeature { sigma: vec![0.3, 0.1] },
        Kernel::Laplacian { sigma: 0.3 },
        Kernel::Matern { sigma: 0.3, nu: 1.5 },
        Kernel::Matern { sigma: 0.3, nu: 2.5 },
    ] {
        let (bank, reach) = (Bank::new(std::slice::from_ref(&kernel), 2).unwrap(), kernel.reach(NEGLIGIBLE));
        let at = |distance: f64| bank.between(0, &[0.0, 0.0][..], &[distance, 0.0][..]);
        assert!(at(reach * (1.0 + 1e-12)) <= NEGLIGIBLE && at(0.9 * reach) > NEGLIGIBLE, "{kernel:?}");
    }
}
