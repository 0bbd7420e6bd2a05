//! The settings of `scan`.

use anyhow::Result;

use super::Reader;

#[derive(Clone, Debug, Default)]
pub struct Scan {}

impl Scan {
    pub(super) fn read(_keys: &Reader) -> Result<Self> {
        Ok(Self {})
    }
}
