//! What the detectors of history read.

use std::collections::BTreeMap;

use crate::domain::{Change, Episode};
use crate::history::{Footprint, HelperUse, Query, Usage};

pub struct Evidence<'a> {
    pub episodes: &'a [Episode],
    pub helper_uses: &'a [HelperUse],
    pub footprints: &'a BTreeMap<Change, Footprint>,
    /// How often constructs were written in work that landed.
    pub usage: &'a (dyn Fn(&[Query]) -> Vec<Usage> + Sync),
}
