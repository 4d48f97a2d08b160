//! The crate as a Rust program uses it.

use rkaf::filters::{Klms, Lms, MknlmsCs, Qklms};
use rkaf::ndarray::{Array1, Array2, array, s};
use rkaf::{Config, Error, Fleet, Kernel, Key, Labelled, Labels, Layout, Model, Persist};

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

#[test]
fn divergence_names_its_row() -> rkaf::Result<()> {
    let template = Config::new(Lms { step_size: Some(1.0) }).build()?;
    let x = array![[1.0], [1.0], [1.0], [1e90], [1.0]];
    let y = array![[1.0], [1.0], [1.0], [1.0], [1.0]];
    let error = template.clone().run_outputs(&x, &y).unwrap_err();
    assert!(matches!(error, Error::Diverged { row: Some(3), .. }), "{error}");

    let outcome = Fleet::new(template).run(&[1, 2, 1, 2, 2], &x, &y)?;
    let failures: Vec<_> = outcome.failures.iter().map(|(key, error)| (key, error.row())).collect();
    assert_eq!(failures, [(&Key::Number(2), Some(3))]);
    Ok(())
}

#[test]
fn a_corrupt_file_a_newer_one_and_one_of_another_kind_are_told_apart() -> rkaf::Result<()> {
    let mut bytes = Config::new(Klms::default()).build()?.to_bytes()?;
    assert!(matches!(Fleet::from_bytes(&bytes), Err(Error::Invalid { .. })));
    assert!(matches!(Model::from_bytes(&bytes[..30]), Err(Error::Corrupt(_))));
    bytes[8] = 200;
    assert!(matches!(Model::from_bytes(&bytes), Err(Error::Newer { version: 200, .. })));
    Ok(())
}

#[test]
fn labels_pass_through_a_rust_program() -> rkaf::Result<()> {
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/saved/v2/named_columns_and_several_outputs.rkaf");
    let mut saved = Labelled::<Model>::load(path)?;
    assert_ne!(saved.labels, Labels::default());
    assert_eq!(saved.model.centers()?, Model::load(path)?.centers()?);
    saved.model.update_outputs(&[0.1, 0.2, 0.3], &[1.0, 1.0], &mut [0.0; 2])?;
    assert_eq!(Labelled::<Model>::from_bytes(&saved.to_bytes()?)?.labels, saved.labels);
    Ok(())
}
