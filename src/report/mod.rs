//! Views of the same data: text for a terminal, Markdown, SARIF and HTML. Nothing here prints.

pub mod agenda;
pub mod assist;
pub mod baseline;
pub mod check;
mod comment;
pub mod eval;
pub mod evidence;
pub mod html;
pub mod log;
pub mod markdown;
mod page;
pub mod proposals;
mod request;
pub mod review;
pub mod revise;
pub mod rules;
pub mod scan;
mod word_diff;
mod wording;

pub use page::{Page, Tone, plain};
