//! A shelf, and on top of it one more with all that has changed since. A change then costs its own size to store.

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::{Key, Shelf, ShelfWriter};

pub struct Layers {
    pub base: Shelf,
    pub top: Option<Shelf>,
}

impl Layers {
    fn holding(&self, key: Key) -> impl DoubleEndedIterator<Item = &Shelf> {
        std::iter::once(&self.base).chain(&self.top).filter(move |shelf| shelf.has(key))
    }

    pub fn has(&self, key: Key) -> bool {
        self.holding(key).next().is_some()
    }

    /// The value that was put last.
    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        self.holding(key).next_back()?.get(key)
    }

    /// Tells a value that was never put, which is the default, from one that is damaged, which is `None`.
    pub fn get_or_default<T: DeserializeOwned + Default>(&self, key: Key) -> Option<T> {
        if self.has(key) { self.get(key) } else { Some(T::default()) }
    }

    /// All that was appended, oldest first. `None` if any of it is damaged.
    pub fn list<T: DeserializeOwned>(&self, key: Key) -> Option<Vec<T>> {
        let mut all = Vec::new();
        for shelf in self.holding(key) {
            let bytes = shelf.bytes(key)?;
            let mut rest = &bytes[..];
            while !rest.is_empty() {
                let items: Vec<T>;
                (items, rest) = postcard::take_from_bytes(rest).ok()?;
                all.extend(items);
            }
        }
        Some(all)
    }
}

/// Writes a base, or the next top of some layers. It takes each key once. The default one stores nothing.
#[derive(Default)]
pub struct LayerWriter<'a> {
    shelf: ShelfWriter,
    under: Option<&'a Layers>,
}

impl<'a> LayerWriter<'a> {
    pub fn new(shelf: ShelfWriter, under: Option<&'a Layers>) -> Self {
        Self { shelf, under }
    }

    pub fn is_base(&self) -> bool {
        self.under.is_none()
    }

    pub fn had(&self, key: Key) -> bool {
        self.under.is_some_and(|under| under.has(key))
    }

    /// The value that this layer would replace. If that is damaged, no layer is stored.
    pub fn earlier<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        self.under.filter(|under| under.has(key))?.get(key).or_else(|| {
            self.shelf.abandon();
            None
        })
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        self.shelf.put(key, value);
    }

    pub fn append<T: Serialize>(&self, key: Key, items: &[T]) {
        let earlier = self.old_top().filter(|top| top.has(key)).map_or(Some(Vec::new()), |top| top.bytes(key));
        match earlier.and_then(|earlier| postcard::to_extend(items, earlier).ok()) {
            Some(bytes) => self.shelf.put_bytes(key, &bytes),
            None => self.shelf.abandon(),
        }
    }

    fn old_top(&self) -> Option<&'a Shelf> {
        self.under?.top.as_ref()
    }

    /// With the rest of the old top, whose place it takes.
    pub fn into_shelf(self) -> ShelfWriter {
        self.old_top().inspect(|top| self.shelf.fill_from(top));
        self.shelf
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;

    use super::*;

    /// The values to put and the items to append, by a number for each key.
    type Round = (BTreeMap<u8, String>, BTreeMap<u8, Vec<u32>>);

    fn store(folder: &std::path::Path, name: &str, under: Option<&Layers>, (values, lists): &Round) -> Option<Shelf> {
        let writer = LayerWriter::new(ShelfWriter::create(folder, "draft").unwrap(), under);
        values.iter().for_each(|(key, value)| writer.put(Key::of(&("value", key)), value));
        lists.iter().for_each(|(key, items)| writer.append(Key::of(&("list", key)), items));
        writer.into_shelf().finish(&folder.join(name));
        Shelf::open(&folder.join(name))
    }

    #[test]
    fn layers_read_as_one_shelf_and_carry_damage_along_as_damage() {
        use prop::collection::{btree_map, vec};
        let round = (btree_map(0..4u8, "[a-z]{0,9}", 0..4), btree_map(0..4u8, vec(any::<u32>(), 0..3), 0..4));
        let damage = prop::option::of(any::<prop::sample::Index>());
        proptest!(crate::testing::seeded(128), |(rounds in vec(round, 2..6), damage in damage)| {
            let folder = tempfile::tempdir().unwrap();
            let mut layers = Layers { base: store(folder.path(), "base", None, &rounds[0]).unwrap(), top: None };
            for (number, round) in rounds.iter().enumerate().skip(1) {
                let (name, path) = (number.to_string(), folder.path().join(number.to_string()));
                layers.top = store(folder.path(), &name, Some(&layers), round);
                if let Some(at) = damage.filter(|_| number == 1) {
                    let mut bytes = std::fs::read(&path).unwrap();
                    *at.get_mut(&mut bytes) ^= 1;
                    std::fs::write(&path, bytes).unwrap();
                }
                if layers.top.is_none() {
                    prop_assert!(damage.is_some());
                    return Ok(());
                }
            }
            for key in 0..4u8 {
                let value = rounds.iter().rev().find_map(|round| round.0.get(&key)).cloned().unwrap_or_default();
                let list = rounds.iter().filter_map(|round| round.1.get(&key)).flatten().copied().collect();
                let found = layers.get_or_default(Key::of(&("value", key))).zip(layers.list(Key::of(&("list", key))));
                prop_assert!(found.map_or(damage.is_some(), |found| found == (value, list)));
            }
        });
    }
}
