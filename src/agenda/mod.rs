//! Running the detectors, and turning their findings into one ranked list.
//!
//! [`Analysis`] is what history shows. Each source in [`inputs`] adds to that, [`FindingStore`] applies the team's
//! triage, and [`Agenda`] is the part that a command shows.

mod analysis;
pub mod baseline;
mod capture;
mod filter;
pub mod handoffs;
pub mod inputs;
mod priority;
pub mod pull_request;
pub mod rates;
mod recency;
mod requests;
mod shareable;
mod store;
mod triage;
mod triaged;
mod view;

pub use self::analysis::Analysis;
pub use self::capture::capture;
pub use self::filter::{Filter, PathFilter};
pub use self::inputs::feedback::Labels;
pub use self::requests::{AskedCounts, quote_requests};
pub use self::store::{FindingStore, Named};
pub use self::triage::Decision;
pub use self::triaged::{FixCounts, TriagedFinding};
pub use self::view::{Agenda, Order, Recipient, UnreadRequests};
