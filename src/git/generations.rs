//! A cache that drops its older half when it is full.

use std::hash::Hash;

use rustc_hash::FxHashMap;

pub struct Generations<K, V> {
    young: FxHashMap<K, (V, usize)>,
    old: FxHashMap<K, (V, usize)>,
    young_bytes: usize,
    most_bytes: usize,
}

impl<K: Copy + Eq + Hash, V: Clone> Generations<K, V> {
    pub fn new(most_bytes: usize) -> Self {
        Self { young: FxHashMap::default(), old: FxHashMap::default(), young_bytes: 0, most_bytes }
    }

    pub fn get(&mut self, key: K) -> Option<V> {
        if let Some((value, _)) = self.young.get(&key) {
            return Some(value.clone());
        }
        let (value, bytes) = self.old.remove(&key)?;
        Some(self.keep(key, value, bytes))
    }

    pub fn keep(&mut self, key: K, value: V, bytes: usize) -> V {
        if self.young_bytes > self.most_bytes / 2 {
            std::mem::swap(&mut self.young, &mut self.old);
            self.young.clear();
            self.young_bytes = 0;
        }
        self.young_bytes += bytes + size_of::<(K, V)>();
        self.young.insert(key, (value.clone(), bytes));
        value
    }
}
