//! A fast way to the objects in packs. Whatever it does not find, or finds odd, is left to gix.
//!
//! Packs store most objects as a chain of deltas. gix keeps only the end of each chain, and so inflates the rest again
//! for every neighbour. Reading history is reading neighbours, so this keeps every link, as git does.

use std::cell::RefCell;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use bytes::Bytes;
use gix::objs::Kind;
use gix::odb::pack::data::entry::Header;
use gix::odb::pack::{data, index};
use libdeflater::Decompressor;
use thread_local::ThreadLocal;

use super::sized_cache::SizedCache;
use crate::domain::MAX_FILE_BYTES;

/// Git never writes a longer chain of deltas. A crafted one can be a cycle.
const MAX_CHAIN: usize = 4096;
/// The memory for decoded objects is divided among the threads, but each gets at least the minimum.
const KEPT_BYTES: usize = 32 << 20;
const MIN_KEPT_BYTES: usize = 4 << 20;
/// In a delta, a copy whose length is zero has this length.
const DEFAULT_COPY_BYTES: usize = 0x10000;

pub(super) type RawObject = (Kind, Bytes);

pub(super) struct Packs {
    /// The largest comes first, since it answers most lookups.
    packs: Vec<Pack>,
    readers: ThreadLocal<RefCell<PackReader>>,
}

struct Pack {
    index: Arc<index::File>,
    data: OnceLock<Option<data::File>>,
}

struct PackReader {
    decompressor: Decompressor,
    /// Decoded objects, by the index of their pack and their offset in it.
    kept: SizedCache<(usize, data::Offset), RawObject>,
}

impl Packs {
    /// Opens the packs that are in these object directories now. One that cannot be opened is left to gix.
    pub fn open(directories: &[PathBuf], hash: gix::hash::Kind) -> Self {
        let mut packs = Vec::new();
        for directory in directories {
            let Ok(entries) = directory.join("pack").read_dir() else { continue };
            for path in entries.flatten().map(|entry| entry.path()) {
                if path.extension().is_some_and(|extension| extension == "idx")
                    && let Ok(index) = index::File::at(&path, hash)
                {
                    packs.push(Pack { index: index.into(), data: OnceLock::new() });
                }
            }
        }
        packs.sort_by_key(|pack| std::cmp::Reverse(pack.index.num_objects()));
        Self { packs, readers: ThreadLocal::new() }
    }

    /// The same packs, mapped anew. Their indexes are shared, since any use soon touches the whole of an index.
    pub fn reopen(&self) -> Self {
        let packs = self.packs.iter().map(|pack| Pack { index: pack.index.clone(), data: OnceLock::new() });
        Self { packs: packs.collect(), readers: ThreadLocal::new() }
    }

    /// `None` if the object is in no pack or is damaged, or if it or any of its bases is over [`MAX_FILE_BYTES`].
    pub fn read(&self, id: &gix::oid) -> Option<RawObject> {
        for (number, pack) in self.packs.iter().enumerate() {
            if let Some(offset) = pack.offset(id) {
                let reader = self.readers.get_or(|| RefCell::new(PackReader::new()));
                return reader.borrow_mut().read(pack, number, offset);
            }
        }
        None
    }
}

impl Pack {
    fn offset(&self, id: &gix::oid) -> Option<data::Offset> {
        self.index.lookup(id).map(|at| self.index.pack_offset_at_index(at))
    }

    fn data(&self) -> Option<&data::File> {
        let open = || data::File::at(self.index.path().with_extension("pack"), self.index.object_hash()).ok();
        self.data.get_or_init(open).as_ref()
    }
}

impl PackReader {
    fn new() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self { decompressor: Decompressor::new(), kept: SizedCache::new((KEPT_BYTES / cores).max(MIN_KEPT_BYTES)) }
    }

    fn read(&mut self, pack: &Pack, number: usize, mut offset: data::Offset) -> Option<RawObject> {
        let data = pack.data()?;
        // Follow the chain of deltas back to a whole or cached object, and then apply them from there.
        let mut deltas = Vec::new();
        let (kind, mut bytes) = loop {
            if let Some(known) = self.kept.get((number, offset)) {
                break known;
            }
            if deltas.len() >= MAX_CHAIN {
                return None;
            }
            let entry = data.entry(offset).ok()?;
            let base = match entry.header {
                Header::OfsDelta { base_distance } => offset.checked_sub(base_distance)?,
                Header::RefDelta { base_id } => pack.offset(&base_id)?,
                // A commit is read once, and is seldom a base.
                Header::Commit if deltas.is_empty() => return Some((Kind::Commit, self.inflate(data, &entry)?.into())),
                whole => {
                    let bytes = self.inflate(data, &entry)?;
                    break self.keep((number, offset), whole.as_kind()?, bytes);
                }
            };
            deltas.push((offset, entry));
            offset = base;
        };
        for (offset, entry) in deltas.into_iter().rev() {
            let patched = apply(&bytes, &self.inflate(data, &entry)?)?;
            (_, bytes) = self.keep((number, offset), kind, patched);
        }
        Some((kind, bytes))
    }

    fn inflate(&mut self, data: &data::File, entry: &data::Entry) -> Option<Vec<u8>> {
        let size = usize::try_from(entry.decompressed_size).ok().filter(|&size| size <= MAX_FILE_BYTES)?;
        let mut bytes = vec![0; size];
        // Only inflating an entry tells where it ends.
        let rest = data.entry_slice(entry.data_offset..data.pack_end() as u64)?;
        (self.decompressor.zlib_decompress(rest, &mut bytes).ok()? == bytes.len()).then_some(bytes)
    }

    fn keep(&mut self, place: (usize, data::Offset), kind: Kind, bytes: Vec<u8>) -> RawObject {
        let size = bytes.len();
        let object: RawObject = (kind, bytes.into());
        self.kept.insert(place, object.clone(), size);
        object
    }
}

/// Follows a delta, as gitformat-pack(5) describes it: two sizes, then ranges to copy and bytes to insert.
fn apply(base: &[u8], mut delta: &[u8]) -> Option<Vec<u8>> {
    let base_size = take_size(&mut delta)?;
    let size = take_size(&mut delta)?;
    if base_size != base.len() || size > MAX_FILE_BYTES {
        return None;
    }
    let mut result = Vec::with_capacity(size);
    while let Some(&instruction) = delta.split_off_first() {
        let piece = match instruction {
            // This instruction is reserved.
            0 => return None,
            // Without its top bit, an instruction is a number of bytes to insert.
            1..0x80 => delta.split_off(..usize::from(instruction))?,
            // With it, four bits say which bytes of a copy's start follow, and three which bytes of its length.
            _ => {
                let start = take_sparse(&mut delta, instruction & 0xf)?;
                let length = take_sparse(&mut delta, instruction >> 4 & 7)?;
                base.get(start..)?.get(..if length == 0 { DEFAULT_COPY_BYTES } else { length })?
            }
        };
        if result.len() + piece.len() > size {
            return None;
        }
        result.extend_from_slice(piece);
    }
    (result.len() == size).then_some(result)
}

/// Reads a size that has seven bits in each byte, with the lowest bits first.
fn take_size(bytes: &mut &[u8]) -> Option<usize> {
    let length = bytes.iter().take(4).position(|&byte| byte < 0x80)? + 1;
    Some(bytes.split_off(..length)?.iter().rfold(0, |size, &byte| size << 7 | usize::from(byte & 0x7f)))
}

/// Reads a little-endian number. Only the bytes whose bit is set in `present` are stored, and the others are zero.
fn take_sparse(bytes: &mut &[u8], present: u8) -> Option<usize> {
    let mut number = 0;
    for place in 0..4 {
        if present & (1 << place) != 0 {
            number |= usize::from(*bytes.split_off_first()?) << (8 * place);
        }
    }
    Some(number)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_delta_copies_and_inserts() {
        assert_eq!(apply(b"abcdef", &[6, 6, 0x91, 3, 2, 1, b'-', 0x90, 3]).unwrap(), b"de-abc");
        let base: Vec<u8> = (0..0x10100).map(|at: u32| (at % 251) as u8).collect();
        assert_eq!(apply(&base, &[0x80, 0x82, 4, 0x80, 0x80, 4, 0x82, 1]).unwrap(), base[0x100..]);
    }

    #[test]
    fn a_delta_that_does_not_fit_is_refused() {
        let (wrong_base, past_the_base, cut, reserved) = ([5, 1, 1, 0], [6, 2, 0x91, 5, 2], [6, 2, 2, 0], [6, 0, 0]);
        let (too_short, too_long, huge) = ([6, 2, 1, 0], [6, 1, 0x90, 2], [6, 0xff, 0xff, 0xff, 0x7f]);
        for delta in [&wrong_base[..], &past_the_base, &cut, &reserved, &too_short, &too_long, &huge, &[]] {
            assert_eq!(apply(b"abcdef", delta), None, "{delta:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(2048))]

        #[test]
        fn any_delta_gives_the_size_it_names_or_nothing(
            size in 0..4u8,
            orders in prop::collection::vec(prop_oneof![0..4u8, Just(0x90), Just(0x91), any::<u8>()], 0..6),
        ) {
            let result = apply(b"abcdef", &[&[6, size], &orders[..]].concat());
            prop_assert!(result.is_none_or(|result| result.len() == usize::from(size)));
        }
    }
}
