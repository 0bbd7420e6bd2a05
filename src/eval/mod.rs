//! Cases: a bad and a corrected example that a rule must tell apart.

mod case;
mod earlier_fixes;
mod import;
mod result;
pub mod run;
mod select;
mod store;
pub mod trace;

pub use self::case::{Case, CaseStatus};
pub use self::earlier_fixes::add_earlier_fixes;
pub use self::import::import;
pub use self::result::{CaseOutcome, CaseResult, EvalRun};
pub use self::store::{CASES_FOLDER, Cases, case_path};
