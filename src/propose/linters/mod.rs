//! The repository's own linters: whether they report a construct, and how to make them. None of them is ever run.

mod biome;
mod clippy;
mod editorconfig;
mod enforcement;
mod eslint;
mod golangci;
mod linter_rule;
mod offer;
mod ruff;
mod settings_files;
mod toml_text;
mod tools;

pub(super) use self::editorconfig::Property;
pub use self::enforcement::enforcement;
pub(super) use self::offer::{MAX_COUNTED_LINES, Offer, RulesToTurnOn, is_on_for, offer};
pub(super) use self::settings_files::SettingsFiles;
