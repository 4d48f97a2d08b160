//! The online vector quantizer of Chen et al. (2012), on its own.

use ndarray::{Array2, ArrayView2};

use super::expansion::Dictionary;
use super::spec::{Layout, NEGLIGIBLE, Spec, Upkeep};
use crate::data::{Shape, check_inputs, check_width_kept, contiguous, zeros};
use crate::error::{Result, non_negative};
use crate::kernel::Kernel;
use crate::memory::filled;

/// Gives each input its nearest centre, or makes it a new centre if none is within `size`.
///
/// ```
/// let mut quantizer = rkaf::Quantizer::new(0.5)?;
/// let inputs = ndarray::array![[0.0], [1.0], [0.25], [0.5]];
/// // The last input is as far from both centres, so it goes to the older.
/// assert_eq!(quantizer.quantize(inputs.view())?, [0, 1, 0, 0]);
/// assert_eq!(quantizer.centers()?, ndarray::array![[0.0], [1.0]]);
/// # Ok::<(), rkaf::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantizer {
    size: f64,
    pub(crate) dictionary: Option<Dictionary>,
}

impl Quantizer {
    /// An empty quantizer whose cells have the radius `size`.
    pub fn new(size: f64) -> Result<Self> {
        non_negative("size", size)?;
        Ok(Self { size, dictionary: None })
    }

    /// No kernel is evaluated. A narrow one tells the layout that only the nearest centre matters.
    pub(crate) fn spec(features: usize) -> Spec {
        Spec {
            kernels: vec![Kernel::Gaussian { sigma: 1e-100 }],
            shape: Shape { features, outputs: 1 },
            max_centers: None,
            upkeep: Upkeep::Automatic { layout: Layout::Auto, floor: NEGLIGIBLE },
        }
    }

    /// The radius of a cell.
    pub fn size(&self) -> f64 {
        self.size
    }

    /// The number of centres.
    pub fn n_centers(&self) -> usize {
        self.dictionary.as_ref().map_or(0, Dictionary::len)
    }

    /// The centres, one to a row, oldest first.
    pub fn centers(&self) -> Result<Array2<f64>> {
        self.dictionary.as_ref().map_or_else(|| zeros(0, 0), Dictionary::centers)
    }

    /// The index of each row's centre, adding centres as it goes.
    pub fn quantize(&mut self, x: ArrayView2<f64>) -> Result<Vec<usize>> {
        check_inputs("X", x)?;
        let mut indices = filled(0, x.nrows())?;
        let dictionary = match &mut self.dictionary {
            Some(dictionary) => dictionary,
            None if indices.is_empty() => return Ok(indices),
            empty => empty.insert(Dictionary::new(Self::spec(x.ncols()))?),
        };
        check_width_kept("X", x.ncols(), dictionary.spec.shape.features)?;
        for (row, index) in indices.iter_mut().enumerate() {
            let x = contiguous(x.slice_axis(ndarray::Axis(0), (row..=row).into()));
            let nearest = dictionary.search(&x);
            let added = (!nearest.is_within(self.size)).then(|| dictionary.push(&x, nearest)).transpose()?;
            *index = dictionary.store.birth(added.unwrap_or(nearest.slot)) as usize;
            dictionary.tidy(&x, nearest, added);
        }
        Ok(indices)
    }
}
