//! What instructions refer to, whether it is there, and if not, what history says became of it.
//!
//! [`super::names`] finds the names in a text, and looks them up. For a name that is missing, `origin`
//! finds when it was written and what it meant, `removal` finds the commit that took that away, and `fate` decides
//! whether the reference is broken. A [`Tracer`] runs these steps.

mod context;
mod fate;
mod origin;
mod reference;
mod removal;
mod successor;
mod tracer;

pub use self::context::paragraph_names;
pub use self::fate::Fate;
pub use self::reference::Reference;
pub use self::tracer::{ReferenceVerdict, TraceCache, Tracer, unresolved};
