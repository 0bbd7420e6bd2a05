//! The names in an instruction, such as paths, symbols and tasks, and whether a tree has what they name.

pub(super) mod mention;
pub(super) mod name;
pub(super) mod symbols;
pub(super) mod tasks;
pub(super) mod tree;
pub(super) mod unspaced;
pub(super) mod wording;

pub use self::mention::{Mention, mentions};
pub use self::name::{NameKind, ReferenceName};
pub use self::tree::{Blobs, Gaps, Tree};
