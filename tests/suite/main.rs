//! End-to-end tests: the real binary, on repositories built with real git.
#![allow(clippy::unwrap_used)]

mod agenda;
mod attribution;
mod authorship;
mod bad_input;
mod cache;
mod check;
mod detectors;
mod durability;
mod eval;
mod fetch;
mod fuzz;
mod harness;
mod hooks;
mod html;
mod install;
mod ledger;
mod limits;
mod manual;
mod merges;
mod objective;
mod ownership;
mod project;
mod propose;
mod references;
mod revise;
mod rules;
mod scan;
mod snapshots;
mod sync;
mod trace_cases;
mod transcripts;
mod triage;
mod trust;
mod variants;
