//! A file of values by key, written once and read a value at a time.
//!
//! It holds the values, then a sorted index, then a trailer. Each part has a checksum, so damage reads as absence. A
//! file arrives by rename, so there is no lock.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::sync::Mutex;

use rustc_hash::FxHashSet;
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::{xxh3_64, xxh3_128};

/// A hash of all that a value depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, serde::Deserialize)]
pub struct Key([u8; 16]);

impl Key {
    pub fn of(inputs: &impl Serialize) -> Self {
        let bytes = postcard::to_extend(inputs, Vec::with_capacity(256)).expect("a key has a known length");
        Self(xxh3_128(&bytes).to_be_bytes())
    }

    /// For sets in which a false match only costs time, and for ranking at random.
    pub fn short(self) -> u64 {
        (u128::from_be_bytes(self.0) >> 64) as u64
    }
}

impl std::fmt::Display for Key {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

/// A key's two halves, then its value's offset, length and checksum. Big-endian, so rows sort by key.
type Row = [[u8; 8]; 5];
/// The offset of the index, and its checksum.
type Trailer = [[u8; 8]; 2];

pub struct Shelf {
    file: File,
    /// Where the values end.
    length: u64,
    index: Vec<u8>,
}

impl Shelf {
    pub(super) fn open(path: &Path) -> Option<Self> {
        let file = File::open(path).ok()?;
        let end = file.metadata().ok()?.len().checked_sub(size_of::<Trailer>() as u64)?;
        let trailer = read_at(&file, end, size_of::<Trailer>() as u64)?;
        let [start, checksum] = Trailer::try_from(trailer.as_chunks().0).ok()?.map(u64::from_be_bytes);
        let index = read_at(&file, start, end.checked_sub(start)?)?;
        (xxh3_64(&index) == checksum).then_some(Self { file, length: start, index })
    }

    fn rows(&self) -> &[Row] {
        self.index.as_chunks().0.as_chunks().0
    }

    pub(super) fn len(&self) -> usize {
        self.rows().len()
    }

    pub(super) fn position(&self, key: Key) -> Option<usize> {
        self.rows().binary_search_by_key(&u128::from_be_bytes(key.0), |row| u128::from_be_bytes(key_of(row).0)).ok()
    }

    pub(super) fn at(&self, position: usize) -> Option<(Key, Vec<u8>)> {
        let row = &self.rows()[position];
        let [.., offset, length, checksum] = row.map(u64::from_be_bytes);
        let is_inside = length <= 1 << 32;
        let bytes = is_inside.then(|| read_at(&self.file, offset, length))??;
        (xxh3_64(&bytes) == checksum).then(|| (key_of(row), bytes))
    }

    pub(super) fn bytes(&self, key: Key) -> Option<Vec<u8>> {
        Some(self.at(self.position(key)?)?.1)
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        postcard::from_bytes(&self.bytes(key)?).ok()
    }

    pub(super) fn has(&self, key: Key) -> bool {
        self.position(key).is_some()
    }
}

fn key_of(row: &Row) -> Key {
    let mut key = [0; 16];
    key.copy_from_slice(row[..2].as_flattened());
    Key(key)
}

/// Reads without a cursor, so that threads can share the file.
fn read_at(file: &File, offset: u64, length: u64) -> Option<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(length).ok()?];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, offset).ok()?;
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, &mut bytes, offset).ok()?;
    Some(bytes)
}

/// Takes values from any thread. After one failure it drops them all, as the default one does from the start.
#[derive(Default)]
pub struct ShelfWriter(Mutex<Option<Draft>>);

struct Draft {
    file: BufWriter<NamedTempFile>,
    length: u64,
    rows: Vec<Row>,
}

impl Draft {
    fn push(&mut self, key: Key, bytes: &[u8], checksum: u64) -> Option<()> {
        let key = u128::from_be_bytes(key.0);
        self.file.write_all(bytes).ok()?;
        self.rows
            .push([(key >> 64) as u64, key as u64, self.length, bytes.len() as u64, checksum].map(u64::to_be_bytes));
        self.length += bytes.len() as u64;
        Some(())
    }
}

impl ShelfWriter {
    pub(super) fn create(directory: &Path, prefix: &str) -> Option<Self> {
        std::fs::create_dir_all(directory).ok()?;
        let file = tempfile::Builder::new().prefix(prefix).tempfile_in(directory).ok()?;
        Some(Self(Mutex::new(Some(Draft { file: BufWriter::with_capacity(1 << 16, file), length: 0, rows: vec![] }))))
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        match postcard::to_extend(value, Vec::with_capacity(256)) {
            Ok(bytes) => self.put_bytes(key, &bytes),
            Err(_) => self.abandon(),
        }
    }

    pub(super) fn put_bytes(&self, key: Key, bytes: &[u8]) {
        let checksum = xxh3_64(bytes);
        self.attempt(|draft| draft.push(key, bytes, checksum));
    }

    /// Copies the values of the keys that were not put. Each keeps its checksum, so damage stays damage.
    pub(super) fn fill_from(&self, older: &Shelf) {
        self.attempt(|draft| {
            let (values, taken) =
                (read_at(&older.file, 0, older.length)?, FxHashSet::from_iter(draft.rows.iter().map(key_of)));
            older.rows().iter().filter(|row| !taken.contains(&key_of(row))).try_for_each(|row| {
                let [.., offset, length, checksum] = row.map(u64::from_be_bytes);
                draft.push(key_of(row), values.get(offset as usize..)?.get(..length as usize)?, checksum)
            })
        });
    }

    pub(super) fn abandon(&self) {
        self.attempt(|_| None);
    }

    fn attempt(&self, write: impl FnOnce(&mut Draft) -> Option<()>) {
        if let Ok(mut slot) = self.0.lock() {
            slot.take_if(|draft| write(draft).is_none());
        }
    }

    /// Whether the file is now at `path`.
    pub(super) fn finish(self, path: &Path) -> bool {
        let finish = |Draft { mut file, length, mut rows }| {
            rows.sort_unstable_by_key(|row| u128::from_be_bytes(key_of(row).0));
            rows.dedup_by_key(|row| key_of(row));
            let index = rows.as_flattened().as_flattened();
            let trailer: Trailer = [length, xxh3_64(index)].map(u64::to_be_bytes);
            file.write_all(index).and_then(|()| file.write_all(trailer.as_flattened())).ok()?;
            file.into_inner().ok()?.persist(path).ok()
        };
        self.0.into_inner().ok().flatten().and_then(finish).is_some()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_damaged_shelf_gives_the_right_value_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let (path, value) = (folder.path().join("shelf"), |number: usize| "value".repeat(number));
        let writer = ShelfWriter::create(folder.path(), "draft").unwrap();
        (0..8).for_each(|number| writer.put(Key::of(&number), &value(number)));
        assert!(writer.finish(&path));
        let (intact, shelf) = (std::fs::read(&path).unwrap(), Shelf::open(&path).unwrap());
        assert!((0..8).all(|number| shelf.get(Key::of(&number)) == Some(value(number))));
        assert!(!shelf.has(Key::of(&8usize)));
        let size = intact.len();
        proptest!(crate::testing::seeded(256), |(at in 0..size, byte: u8, cut in prop::option::of(0..size))| {
            let mut bytes = intact.clone();
            bytes[at] = byte;
            std::fs::write(&path, &bytes[..cut.unwrap_or(size)]).unwrap();
            for number in 0..8 {
                let Some(shelf) = Shelf::open(&path) else { break };
                prop_assert!(shelf.has(Key::of(&number)));
                prop_assert!(shelf.get::<String>(Key::of(&number)).is_none_or(|found| found == value(number)));
            }
        });
    }
}
