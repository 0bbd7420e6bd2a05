//! The append-only log of evidence and decisions. `docs/format.md` specifies it.
//!
//! A ledger is a set of events, one file each, named by their content. Two ledgers merge by union, and whether an
//! event is present is one lookup, however many there are. The `boundary` module decides which events may leave the
//! clone; the others are withheld in a private repository, and readers see both kinds as one ledger.

mod append;
mod boundary;
mod cached_events;
mod events;
mod log;
mod merge;
mod migrate;
pub mod notes;
mod purge;
mod record;
pub mod revision;
mod sync;
mod tombstone;
mod view;
mod withhold;

pub use self::boundary::commits_behind;
pub use self::cached_events::all_cached;
pub use self::events::{Attribution, Pending, PullRead, Triage};
pub use self::migrate::migrate;
pub use self::purge::{Purge, Purged, Target};
pub use self::record::{Event, EventFile, Record};
pub use self::sync::{Synced, published_in_breach, receive, sync};
pub use self::view::{Damage, Ledger, LedgerScope};
pub use self::withhold::{share_what_was_pushed, withhold_what_no_commit_holds};
