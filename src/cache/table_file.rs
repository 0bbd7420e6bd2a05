//! A file of values by key, which is written once and read one value at a time.
//!
//! It holds the values, then an index that is sorted by key, then a trailer. The index and each value have a checksum,
//! so damage is a cache miss. The file is put in place by a rename, so readers need no lock.

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use anyhow::{Context, Result, ensure};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_64;

use super::key::Key;

/// A row of the index: a key of 16 bytes, then its value's offset, length and checksum, of 8 bytes each.
type Row = [u8; 40];
/// The trailer holds the offset of the index and its checksum, of 8 bytes each.
const TRAILER_BYTES: u64 = 16;

fn row_key(row: &Row) -> Key {
    Key(*row.first_chunk().expect("a row starts with a key"))
}

/// The big-endian number that starts at a byte.
fn number_at(bytes: &[u8], start: usize) -> u64 {
    u64::from_be_bytes(*bytes[start..].first_chunk().expect("rows and trailers have a fixed size"))
}

pub struct TableFile {
    path: PathBuf,
    file: File,
    /// The offset at which the values end and the index starts.
    values_end: u64,
    index: Vec<u8>,
}

impl TableFile {
    /// Logs why, if the file cannot be used.
    pub(super) fn open(path: &Path) -> Option<Self> {
        Self::try_open(path).inspect_err(|error| log::debug!("cache: cannot use {}: {error:#}", path.display())).ok()
    }

    fn try_open(path: &Path) -> Result<Self> {
        let file = File::open(path)?;
        let index_end = file.metadata()?.len().checked_sub(TRAILER_BYTES).context("it is too short")?;
        let trailer = read_at(&file, index_end, TRAILER_BYTES)?;
        let values_end = number_at(&trailer, 0);
        let index_length = index_end.checked_sub(values_end).context("its trailer is damaged")?;
        let index = read_at(&file, values_end, index_length)?;
        ensure!(xxh3_64(&index) == number_at(&trailer, 8), "its index is damaged");
        Ok(Self { path: path.to_owned(), file, values_end, index })
    }

    pub fn get<T: DeserializeOwned>(&self, key: Key) -> Option<T> {
        self.value_at(self.row_of(key)?)
    }

    pub(super) fn len(&self) -> usize {
        self.rows().len()
    }

    pub(super) fn row_of(&self, key: Key) -> Option<usize> {
        // Comparing keys as numbers gives the same order as comparing their bytes, and is faster.
        let number = |key: Key| u128::from_be_bytes(key.0);
        self.rows().binary_search_by_key(&number(key), |row| number(row_key(row))).ok()
    }

    /// Logs why, if the value cannot be used.
    pub(super) fn value_at<T: DeserializeOwned>(&self, row: usize) -> Option<T> {
        let value = self.bytes_at(row).and_then(|bytes| Ok(postcard::from_bytes(&bytes)?));
        value.inspect_err(|error| log::debug!("cache: cannot use a value in {}: {error:#}", self.path.display())).ok()
    }

    fn rows(&self) -> &[Row] {
        self.index.as_chunks().0
    }

    fn bytes_at(&self, row: usize) -> Result<Vec<u8>> {
        let row = &self.rows()[row];
        let offset = number_at(row, 16);
        let length = number_at(row, 24);
        ensure!(offset.saturating_add(length) <= self.values_end, "it lies outside the file");
        let bytes = read_at(&self.file, offset, length)?;
        ensure!(xxh3_64(&bytes) == number_at(row, 32), "it is damaged");
        Ok(bytes)
    }
}

/// Reads without moving a cursor, so that threads can share the file.
fn read_at(file: &File, offset: u64, length: u64) -> Result<Vec<u8>> {
    let mut bytes = vec![0; usize::try_from(length)?];
    #[cfg(unix)]
    std::os::unix::fs::FileExt::read_exact_at(file, &mut bytes, offset)?;
    #[cfg(windows)]
    std::os::windows::fs::FileExt::seek_read(file, &mut bytes, offset)?;
    Ok(bytes)
}

/// Writes a [`TableFile`], taking values from any thread. After one failure it stores nothing, and logs why.
pub struct TableWriter(Mutex<Result<UnfinishedTable>>);

struct UnfinishedTable {
    file: BufWriter<NamedTempFile>,
    length: u64,
    rows: Vec<Row>,
}

impl TableWriter {
    pub(super) fn create(directory: &Path, prefix: &str) -> Self {
        Self(Mutex::new(UnfinishedTable::create(directory, prefix)))
    }

    pub fn put(&self, key: Key, value: &impl Serialize) {
        self.put_encoded(key, postcard::to_extend(value, Vec::with_capacity(256)).map_err(Into::into));
    }

    /// Copies a value from another table, without decoding it.
    pub(super) fn copy_row(&self, table: &TableFile, row: usize) {
        self.put_encoded(row_key(&table.rows()[row]), table.bytes_at(row));
    }

    fn put_encoded(&self, key: Key, bytes: Result<Vec<u8>>) {
        let mut state = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Ok(table) = &mut *state
            && let Err(error) = bytes.and_then(|bytes| table.append(key, &bytes))
        {
            *state = Err(error);
        }
    }

    /// Returns whether the file is now at `path`.
    pub(super) fn finish(self, path: &Path) -> bool {
        let state = self.0.into_inner().unwrap_or_else(PoisonError::into_inner);
        let stored = state.and_then(|table| table.finish(path));
        match &stored {
            Ok(()) => log::debug!("cache: stored {}", path.display()),
            Err(error) => log::debug!("cache: cannot store {}: {error:#}", path.display()),
        }
        stored.is_ok()
    }
}

impl UnfinishedTable {
    fn create(directory: &Path, prefix: &str) -> Result<Self> {
        std::fs::create_dir_all(directory)?;
        let file = tempfile::Builder::new().prefix(prefix).tempfile_in(directory)?;
        Ok(Self { file: BufWriter::with_capacity(1 << 16, file), length: 0, rows: Vec::new() })
    }

    fn append(&mut self, key: Key, bytes: &[u8]) -> Result<()> {
        self.file.write_all(bytes)?;
        let mut row: Row = [0; _];
        row[..16].copy_from_slice(&key.0);
        row[16..24].copy_from_slice(&self.length.to_be_bytes());
        row[24..32].copy_from_slice(&(bytes.len() as u64).to_be_bytes());
        row[32..].copy_from_slice(&xxh3_64(bytes).to_be_bytes());
        self.rows.push(row);
        self.length += bytes.len() as u64;
        Ok(())
    }

    fn finish(mut self, path: &Path) -> Result<()> {
        self.rows.sort_unstable_by_key(|row| u128::from_be_bytes(row_key(row).0));
        self.rows.dedup_by_key(|row| row_key(row));
        let index = self.rows.as_flattened();
        self.file.write_all(index)?;
        self.file.write_all(&self.length.to_be_bytes())?;
        self.file.write_all(&xxh3_64(index).to_be_bytes())?;
        self.file.into_inner()?.persist(path)?;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_damaged_table_gives_the_right_value_or_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        let value = |number: usize| "value".repeat(number);
        let writer = TableWriter::create(folder.path(), "draft");
        for number in 0..8 {
            writer.put(Key::of(&number), &value(number));
        }
        assert!(writer.finish(&path));
        let table = TableFile::open(&path).unwrap();
        assert!((0..8).all(|number| table.get(Key::of(&number)) == Some(value(number))));
        assert_eq!(table.row_of(Key::of(&8usize)), None);

        let intact = std::fs::read(&path).unwrap();
        let size = intact.len();
        proptest!(crate::testing::seeded(256), |(at in 0..size, byte: u8, cut in prop::option::of(0..size))| {
            let mut bytes = intact.clone();
            bytes[at] = byte;
            std::fs::write(&path, &bytes[..cut.unwrap_or(size)]).unwrap();
            if let Some(table) = TableFile::open(&path) {
                for number in 0..8 {
                    prop_assert!(table.get::<String>(Key::of(&number)).is_none_or(|found| found == value(number)));
                }
            }
        });
    }
}
