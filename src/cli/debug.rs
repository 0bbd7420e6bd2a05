//! The log that `--debug` writes to stderr.

use std::io::Write;
use std::time::Instant;

use crate::domain::redact::redact;
use crate::report::plain;

/// Starts the log. Each line has the time since the start and the module that wrote it.
pub fn start() {
    let started = Instant::now();
    env_logger::Builder::new()
        .filter_module(env!("CARGO_CRATE_NAME"), log::LevelFilter::Debug)
        .format(move |out, record| {
            let module = record.target().split_once("::").map_or("", |(_, module)| module);
            // A message may quote a path, a command or a URL from outside.
            let message = record.args().to_string();
            writeln!(out, "debug: {:>7.3}s {module}: {}", started.elapsed().as_secs_f64(), plain(&redact(&message)))
        })
        .init();
}
