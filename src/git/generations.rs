//! A cache that drops its older half when it is full.

use std::hash::Hash;

use rustc_hash::FxHashMap;

/// Holds about twice `BYTES`.
pub(super) struct Generations<K, V, const BYTES: usize> {
    young: FxHashMap<K, (V, usize)>,
    old: FxHashMap<K, (V, usize)>,
    young_bytes: usize,
}

impl<K, V, const BYTES: usize> Default for Generations<K, V, BYTES> {
    fn default() -> Self {
        Self { young: FxHashMap::default(), old: FxHashMap::default(), young_bytes: 0 }
    }
}

impl<K: Copy + Eq + Hash, V: Clone, const BYTES: usize> Generations<K, V, BYTES> {
    pub fn get(&mut self, key: K) -> Option<V> {
        if let Some((value, _)) = self.young.get(&key) {
            return Some(value.clone());
        }
        let (value, bytes) = self.old.remove(&key)?;
        Some(self.keep(key, value, bytes))
    }

    pub fn keep(&mut self, key: K, value: V, bytes: usize) -> V {
        if self.young_bytes > BYTES {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young_bytes = 0;
        }
        self.young_bytes += bytes + size_of::<(K, V)>();
        self.young.insert(key, (value.clone(), bytes));
        value
    }
}
