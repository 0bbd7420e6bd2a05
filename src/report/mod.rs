//! Views of the same data: text for a terminal, Markdown, SARIF and HTML. Nothing here prints.

pub mod agenda;
pub mod assist;
pub mod audit;
pub mod baseline;
pub mod check;
mod comment;
pub mod eval;
pub mod evidence;
mod finding;
mod first_screen;
pub mod html;
pub mod log;
pub mod markdown;
mod page;
pub mod proposals;
pub mod pull_request;
mod request;
pub mod review;
pub mod revise;
pub mod rules;
pub mod scan;
pub mod sources;
pub mod trial;
mod word_diff;
mod wording;

pub use page::{Page, Tone, plain};
