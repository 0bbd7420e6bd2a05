//! A small cache of the trees and texts that were read last.

use bytes::Bytes;

use super::sized_cache::SizedCache;
use crate::domain::{Oid, Text};

const TREE_BYTES: usize = 2 << 20;
const TEXT_BYTES: usize = 8 << 20;

/// The objects that one thread read last. Each version of a file or folder is needed twice: as one commit's result, and
/// as the next one's start.
pub(super) struct RecentObjects {
    pub trees: SizedCache<Oid, Bytes>,
    pub texts: SizedCache<Oid, Text>,
}

impl Default for RecentObjects {
    fn default() -> Self {
        Self { trees: SizedCache::new(TREE_BYTES), texts: SizedCache::new(TEXT_BYTES) }
    }
}
