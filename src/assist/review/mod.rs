//! `review`: is the agent getting better, and did what we tried work? The figures need no model; one may judge them.

pub mod interventions;
mod judgement;
mod measure;
mod options;
mod outcomes;
mod packet;
pub mod period;
mod prepared;
mod record;

pub use self::judgement::judge;
pub use self::options::ReviewOptions;
pub use self::prepared::PreparedReview;
pub use self::record::{Review, TriggerKind};
