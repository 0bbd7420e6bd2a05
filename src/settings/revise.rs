//! The settings of `revise`.

use anyhow::Result;

use super::Reader;

#[derive(Clone, Debug, Default)]
pub struct Revise {}

impl Revise {
    pub(super) fn read(_keys: &Reader) -> Result<Self> {
        Ok(Self {})
    }
}
