//! What instructions refer to, whether it is there, and if not, what history says became of it.
//!
//! `mention` finds the names in a text, and `tree` and `symbols` look them up. For a name that is missing, `origin`
//! finds when it was written and what it meant, `removal` finds the commit that took that away, and `fate` decides
//! whether the reference is broken. A [`Tracer`] runs these steps.

mod context;
mod fate;
mod mention;
mod name;
mod origin;
mod reference;
mod removal;
mod successor;
mod symbols;
mod tasks;
mod tracer;
mod tree;
mod wording;

pub use self::context::paragraph_names;
pub use self::fate::Fate;
pub use self::mention::{Mention, mentions};
pub use self::name::{Kind, ReferenceName};
pub use self::reference::Reference;
pub use self::tracer::{ReferenceVerdict, TraceCache, Tracer, unresolved};
pub use self::tree::{Blobs, Gaps, Tree};
