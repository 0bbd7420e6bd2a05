//! The library behind the `git improve` command.
//!
//! The command line is the stable interface, so [`run`] is all that is public. `docs/architecture.md` maps the modules.

mod agenda;
mod assist;
mod cache;
mod cli;
mod detect;
mod domain;
mod eval;
mod exec;
mod git;
mod history;
mod instructions;
mod intake;
mod ledger;
mod model;
mod propose;
mod report;
mod rules;
mod settings;
mod syntax;
#[cfg(test)]
mod testing;
mod workspace;

pub use cli::run;
