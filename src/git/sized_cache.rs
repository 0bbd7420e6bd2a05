//! A least-recently-used cache that is bounded by the bytes of its values.

use std::hash::Hash;
use std::num::NonZeroUsize;

use clru::{CLruCache, CLruCacheConfig, WeightScale};
use rustc_hash::FxBuildHasher;

/// Each value is stored with its size. Values are handed out as clones, so they should be cheap to clone.
pub struct SizedCache<K, V>(CLruCache<K, (V, usize), FxBuildHasher, ByBytes>);

struct ByBytes;

impl<K, V> WeightScale<K, (V, usize)> for ByBytes {
    fn weight(&self, _key: &K, (_, bytes): &(V, usize)) -> usize {
        bytes + size_of::<(K, V)>()
    }
}

impl<K: Copy + Eq + Hash, V: Clone> SizedCache<K, V> {
    pub fn new(most_bytes: usize) -> Self {
        let capacity = NonZeroUsize::new(most_bytes).unwrap_or(NonZeroUsize::MIN);
        Self(CLruCache::with_config(CLruCacheConfig::new(capacity).with_hasher(FxBuildHasher).with_scale(ByBytes)))
    }

    pub fn get(&mut self, key: K) -> Option<V> {
        self.0.get(&key).map(|(value, _)| value.clone())
    }

    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        // This fails only for a value that is larger than the whole cache, which is then not kept.
        let _ = self.0.put_with_weight(key, (value, bytes));
    }
}
