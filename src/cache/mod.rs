//! Results kept in the git directory. Losing them, or failing to write them, changes only speed.
//!
//! A [`Cache`] entry holds one whole result. A [`Memo`] holds the many small results that a whole one is made from.
//! Both are stored as [`Shelf`] files.

mod layers;
mod memo;
mod shelf;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub use self::layers::{LayerWriter, Layers};
pub use self::memo::{Memo, Memos};
pub use self::shelf::{Key, Shelf, ShelfWriter};
use crate::git::Repo;

/// Enough for a few branches or work trees to stay warm together.
const ENTRIES_KEPT: usize = 4;

/// Any other build may mine differently, whatever its version says.
static BUILD: LazyLock<Key> = LazyLock::new(|| {
    let program = std::env::current_exe().and_then(std::fs::metadata);
    Key::of(&(env!("CARGO_PKG_VERSION"), program.map(|program| (program.len(), program.modified().ok())).ok()))
});

/// One entry, in a file named for its key.
pub struct Cache {
    directory: PathBuf,
    kind: &'static str,
    path: PathBuf,
}

impl Cache {
    pub fn new(repo: &Repo, kind: &'static str, key: &str) -> Self {
        let directory = directory(repo);
        Self { path: directory.join(format!("{kind}-{}", Key::of(&(*BUILD, key)))), directory, kind }
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        self.open()?.get::<Json<T>>(Key::of(&())).map(|json| json.0)
    }

    pub fn write(&self, value: &impl Serialize) {
        let shelf = self.begin();
        shelf.put(Key::of(&()), &Json(value));
        self.finish(shelf);
    }

    /// An entry of several parts, of which a reader pays only for those it asks for.
    pub fn open(&self) -> Option<Shelf> {
        Shelf::open(&self.path)
    }

    pub fn begin(&self) -> ShelfWriter {
        ShelfWriter::create(&self.directory, &self.prefix()).unwrap_or_default()
    }

    fn prefix(&self) -> String {
        format!("{}-", self.kind)
    }

    pub fn finish(&self, shelf: ShelfWriter) {
        if shelf.finish(&self.path) {
            let mut entries = files(&self.directory, &self.prefix());
            entries.sort_by_cached_key(|path| path.metadata().and_then(|file| file.modified()).ok());
            entries.iter().rev().skip(ENTRIES_KEPT).for_each(|path| drop(std::fs::remove_file(path)));
        }
    }
}

/// Stores a value whose serde form the compact encoding cannot read back, such as a tagged enum or an omitted field.
pub struct Json<T>(pub T);

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_bytes(&serde_json::to_vec(&self.0).map_err(serde::ser::Error::custom)?)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        serde_json::from_slice(<&[u8]>::deserialize(deserializer)?).map(Self).map_err(serde::de::Error::custom)
    }
}

fn directory(repo: &Repo) -> PathBuf {
    repo.common_dir().join("improve").join("cache")
}

fn files(directory: &Path, prefix: &str) -> Vec<PathBuf> {
    let entries = directory.read_dir().into_iter().flatten().flatten();
    entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(prefix)).map(|entry| entry.path()).collect()
}

/// Cached findings may quote what was purged.
pub fn forget_cache(repo: &Repo) {
    let _ = std::fs::remove_dir_all(directory(repo));
}
