//! The vocabulary every other module shares. Nothing here does I/O.

pub mod attribution;
pub mod comment;
mod construct;
mod correction;
pub mod defect;
mod defect_finding;
mod episode;
mod evidence;
mod failing_check;
mod finding;
mod forge;
mod ids;
pub mod incident;
pub mod injection;
mod language;
mod macros;
pub mod paths;
pub mod prompt;
pub mod pull_request;
pub mod redact;
mod refusal;
mod remedy;
pub mod request;
mod severity;
mod source;
mod text;
mod time;
pub mod words;

pub use construct::{Construct, ConstructKind};
pub use correction::{Correction, EditType, FixKind, Party, Verdict};
pub use episode::{Episode, Exposure, Removal, Site};
pub use evidence::{Evidence, Note};
pub use failing_check::{CheckCommand, FailingCheck};
pub use finding::{Against, Class, Count, Example, Finding, GeneratedBy, Helper, NearMiss, Status, Subject};
pub use forge::{Forge, ForgeKind, RemoteUrl};
pub use ids::{
    CaseId, Change, EventKey, EvidenceId, FindingId, Oid, PrNumber, ProposalId, RevisionId, Topic, by_prefix,
};
pub use language::Language;
pub(crate) use macros::{serde_as_string, spelled_enum, string_in_json};
pub use refusal::Refusal;
pub use remedy::{Remedy, RemedyCommand, RemedyKind};
pub use severity::Severity;
pub use source::{HeadsRemedy, Source, SourceName, SourceState};
pub use text::{MAX_FILE_BYTES, Text, Unreadable};
pub use time::{DAY, Since, Timestamp};
