//! Native throughput: `cargo bench`. Each figure is for one sample, on one thread.

use std::time::Duration;

use criterion::measurement::WallTime;
use criterion::{BenchmarkGroup, BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use ndarray::{Array1, Array2};
use rkaf::filters::*;
use rkaf::{Config, Hammerstein, Kernel, Layout, Model, Narx};

const SAMPLES: usize = 4096;

fn stream(n: usize, features: usize, seed: u64) -> (Array2<f64>, Array1<f64>) {
    let mut rng = fastrand::Rng::with_seed(seed);
    let x = Array2::from_shape_fn((n, features), |_| rng.f64());
    let y = x.rows().into_iter().map(|row| (5.0 * row.sum()).sin()).collect();
    (x, y)
}

/// A QKLMS of exactly this size, which will grow no further.
fn qklms(centers: usize, features: usize, sigma: f64, layout: Layout) -> rkaf::Result<Model> {
    let config = |quantization| {
        let qklms = Qklms { step_size: 0.1, quantization: Some(quantization) };
        Config::new(qklms).kernel(Kernel::Gaussian { sigma }).layout(layout)
    };
    let (mut model, (x, y)) = (config(0.0).build()?, stream(centers, features, 1));
    model.run(&x, &y)?;
    model.reconfigure(config(1e3))?;
    Ok(model)
}

fn by_size_and_dimension(criterion: &mut Criterion) {
    rkaf::set_num_threads(1).unwrap();
    for (name, layout, dimensions) in
        [("flat", Layout::Flat, &[2, 8, 64][..]), ("tree", Layout::Tree, &[2, 3])]
    {
        let mut group = criterion.benchmark_group(name);
        for (&features, centers) in dimensions.iter().flat_map(|d| [16, 1000, 20_000].map(|r| (d, r))) {
            // The kernel is as wide as the spacing of the centres.
            let sigma = (centers as f64).powf(-1.0 / features as f64);
            let (mut model, (x, y)) =
                (qklms(centers, features, sigma, layout).unwrap(), stream(SAMPLES, features, 2));
            time_calls(&mut group, &format!("{features} features, {centers} centres"), &mut model, &x, &y);
        }
    }
}

fn time_calls(
    group: &mut BenchmarkGroup<WallTime>,
    name: &str,
    model: &mut Model,
    x: &Array2<f64>,
    y: &Array1<f64>,
) {
    let id = |call| BenchmarkId::new(call, name);
    group.throughput(Throughput::Elements(y.len() as u64));
    group.bench_function(id("run"), |b| b.iter(|| model.run(x, y).unwrap()));
    group.bench_function(id("predict"), |b| b.iter(|| model.predict(x).unwrap()));
    group.bench_function(id("update"), |b| {
        b.iter(|| x.rows().into_iter().zip(y).map(|(x, &y)| model.update(x, y).unwrap()).sum::<f64>());
    });
}

fn by_filter(criterion: &mut Criterion) {
    rkaf::set_num_threads(1).unwrap();
    let one = |config: Config| config.kernel(Kernel::Gaussian { sigma: 0.3 }).max_centers(100);
    let two = |config: Config| one(config).kernel(Kernel::Gaussian { sigma: 0.2 });
    let configs = [
        ("KLMS", one(Config::new(Klms::default()))),
        ("QKLMS", one(Config::new(Qklms::default()))),
        ("QKLMSGU", one(Config::new(QklmsGu::default()))),
        ("NCKLMS", one(Config::new(NcKlms::default()))),
        ("SCKLMS", one(Config::new(ScKlms::default()))),
        ("KNLMS", one(Config::new(Knlms::default()))),
        ("MKNLMSCS", two(Config::new(MknlmsCs::default()))),
        ("MKNLMSBT", two(Config::new(MknlmsBt::default()))),
        ("KAP", one(Config::new(Kap::default()))),
        ("QKAPA", one(Config::new(Qkapa::default()))),
        ("QKMCC", one(Config::new(Qkmcc::default()))),
        ("KRLS", one(Config::new(Krls::default()))),
        ("QKRLS", one(Config::new(Qkrls::default()))),
        ("SWKRLS", one(Config::new(SwKrls::default()))),
        ("FBKRLS", one(Config::new(FbKrls::default()))),
        ("KRLST", one(Config::new(Krlst::default()))),
        ("AutoFilter", Config::new(Auto {})),
        ("RLS", Config::new(Rls::default())),
        ("LMS", Config::new(Lms::default())),
        ("NLMS", Config::new(Nlms::default())),
    ];
    for features in [2, 30, 500] {
        let mut group = criterion.benchmark_group(format!("{features} features"));
        // Rows lie as far apart at every width, and are too many for a filter to keep.
        let (x, y) = stream(SAMPLES / 8, features, 2);
        let x = x / (features as f64).sqrt();
        for (name, config) in &configs {
            time_calls(&mut group, name, &mut config.clone().build().unwrap(), &x, &y);
        }
    }
}

/// A plant's fit, free run and online step, and an echo canceller.
fn systems(criterion: &mut Criterion) {
    let (u, mut y) = (stream(SAMPLES, 1, 1).0, Array2::zeros((SAMPLES, 1)));
    for time in 1..SAMPLES {
        y[[time, 0]] = 0.8 * y[[time - 1, 0]] + (5.0 * u[[time - 1, 0]]).sin();
    }
    let mut plant = Narx::new(None).unwrap();
    let mut canceller = Hammerstein::new(512).unwrap();
    plant.fit(&u, &y).unwrap();
    let mut group = criterion.benchmark_group("systems");
    group.throughput(Throughput::Elements(SAMPLES as u64));
    group.bench_function("narx fit", |bench| bench.iter(|| plant.fit(&u, &y).unwrap()));
    group.bench_function("narx simulate", |bench| bench.iter(|| plant.simulate(&u, None).unwrap()));
    group.bench_function("narx run", |bench| bench.iter(|| plant.run(&u, &y).unwrap()));
    group.bench_function("hammerstein 512", |bench| {
        bench.iter(|| canceller.run(u.column(0), y.column(0)).unwrap())
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default().sample_size(10).warm_up_time(Duration::from_millis(200)).measurement_time(Duration::from_millis(600));
    targets = by_size_and_dimension, by_filter, systems
}
criterion_main!(benches);
