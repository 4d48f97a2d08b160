//! The crate as a Rust program uses it.

use ndarray::{Array1, Array2, array, s};
use rkaf::filters::{Klms, MknlmsCs, Qklms};
use rkaf::{Config, Error, Kernel, Layout};

fn stream(n: usize, features: usize) -> (Array2<f64>, Array1<f64>) {
    let mut rng = fastrand::Rng::with_seed(5);
    let x = Array2::from_shape_fn((n, features), |_| rng.f64());
    let y = x.rows().into_iter().map(|row| (5.0 * row.sum()).sin()).collect();
    (x, y)
}

#[test]
fn tree_and_flat_layouts_learn_the_same() -> rkaf::Result<()> {
    let (x, y) = stream(4000, 2);
    let qklms = Config::new(Qklms { step_size: 0.3, quantization: Some(0.01) });
    let multikernel = Config::new(MknlmsCs::default()).kernel(Kernel::Laplacian { sigma: 0.002 });
    for config in [qklms.clone(), qklms.max_centers(900), multikernel.clone(), multikernel.max_centers(700)] {
        let config = config.kernel(Kernel::Gaussian { sigma: 0.02 });
        let (mut flat, mut tree) =
            (config.clone().layout(Layout::Flat).build()?, config.layout(Layout::Tree).build()?);
        let learned = flat.run(&x, &y)? - tree.run(&x, &y)?;
        let predicted = flat.predict(&x)? - tree.predict(&x)?;
        assert!(tree.uses_tree() && !flat.uses_tree());
        assert!(learned.iter().chain(&predicted).all(|difference| difference.abs() < 1e-12));
        assert_eq!(flat.centers()?, tree.centers()?);
    }
    Ok(())
}

#[test]
fn strides_change_no_bit() -> rkaf::Result<()> {
    let (x, y) = stream(3000, 6);
    let (x, y) = (x.slice(s![..;-1, ..;2]), y.slice(s![..;-1]));
    let mut model = Config::new(Qklms::default()).kernel(Kernel::Gaussian { sigma: 0.2 }).build()?;
    assert_eq!(model.clone().run(x, y)?, model.run(&x.as_standard_layout(), &y.as_standard_layout())?);
    Ok(())
}

#[test]
fn a_bad_batch_teaches_nothing() -> rkaf::Result<()> {
    let mut model = Config::new(Klms::default()).kernel(Kernel::Linear).build()?;
    let error = model.run(&array![[1.0], [f64::NAN]], &[1.0, 2.0]).unwrap_err();
    assert!(
        matches!(&error, Error::Invalid { message, row: Some(1), .. } if message.contains("row 1")),
        "{error}"
    );
    assert_eq!(model.n_samples_seen(), 0);
    Ok(())
}
