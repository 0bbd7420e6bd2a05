//! The hash under which a cached value is stored.

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

/// A hash of everything that a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Key(pub(super) [u8; 16]);

impl Key {
    pub fn of(inputs: &impl Serialize) -> Self {
        let bytes = postcard::to_extend(inputs, Vec::with_capacity(256)).expect("a key has a known length");
        Self(xxh3_128(&bytes).to_be_bytes())
    }

    /// The first 64 bits, which are enough where a collision only costs time, or to draw a random sample.
    pub fn short(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}
