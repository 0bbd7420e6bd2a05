//! What a scan read, and what it could not.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::domain::words::{count, grouped, list_some};
use crate::domain::{Source, SourceName, SourceState};

/// Records that gave nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct SkippedRecords {
    /// Cut short, or not JSON of the expected shape.
    pub broken: usize,
    /// Of a type that this version does not know.
    pub unknown: usize,
    pub oversized: usize,
}

impl std::ops::AddAssign for SkippedRecords {
    fn add_assign(&mut self, other: Self) {
        self.broken += other.broken;
        self.unknown += other.unknown;
        self.oversized += other.oversized;
    }
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Problem {
    pub file: String,
    pub cause: String,
}

#[derive(Debug, Default, Serialize, JsonSchema)]
pub struct Coverage {
    /// How many were read, by agent.
    pub transcripts: BTreeMap<&'static str, usize>,
    pub runs: usize,
    pub calls: usize,
    /// Steps that a resumed or forked session repeats.
    pub duplicates: usize,
    /// Transcripts with nothing as recent as was asked for.
    pub older: usize,
    pub skipped: SkippedRecords,
    /// The transcripts that have skipped records.
    pub damaged: Vec<String>,
    pub unrecognised: Vec<String>,
    pub unreadable: Vec<Problem>,
}

impl Coverage {
    pub(super) fn cannot_read(&mut self, file: impl ToString, cause: impl std::fmt::Display) {
        let problem = Problem { file: file.to_string(), cause: format!("{cause:#}") };
        log::debug!("cannot read the transcript {}: {}", problem.file, problem.cause);
        self.unreadable.push(problem);
    }

    /// Returns how many transcripts were read.
    pub fn read(&self) -> usize {
        self.transcripts.values().sum()
    }

    /// Returns a source for each way in which something was left unread.
    fn gaps(&self) -> Vec<Source> {
        let mut gaps = Vec::new();
        if self.skipped != SkippedRecords::default() {
            let SkippedRecords { broken, unknown, oversized } = self.skipped;
            let mut kinds = Vec::new();
            for (number, kind) in [(broken, "cut or broken"), (unknown, "of unknown type"), (oversized, "over 16 MiB")]
            {
                if number > 0 {
                    kinds.push(format!("{} {kind}", grouped(number)));
                }
            }
            let lines = count(broken + unknown + oversized, "line");
            let files = list_some(&self.damaged, 2);
            let note = format!("skipped {lines} ({}) in {files}", kinds.join(", "));
            gaps.push(Source::new(SourceName::TranscriptLines, SourceState::Partial, note));
        }
        if !self.unrecognised.is_empty() {
            let number = count(self.unrecognised.len(), "file");
            let files = list_some(&self.unrecognised, 3);
            let note =
                format!("{number} in an unrecognised format: {files} (docs/transcripts.md has a form for any agent)");
            gaps.push(Source::new(SourceName::TranscriptFormats, SourceState::Failed, note));
        }
        if !self.unreadable.is_empty() {
            let problems = self.unreadable.iter().map(|problem| format!("{} ({})", problem.file, problem.cause));
            let note = format!("{}: {}", count(self.unreadable.len(), "transcript"), list_some(problems, 2));
            gaps.push(Source::new(SourceName::TranscriptFiles, SourceState::Failed, note));
        }
        gaps
    }

    /// Returns one source that is about all transcripts, and then one for each kind of gap.
    pub fn sources(&self) -> Vec<Source> {
        let gaps = self.gaps();
        let agents = list_some(self.transcripts.iter().map(|(agent, files)| format!("{agent} {}", grouped(*files))), 6);
        let read = format!(
            "{} ({agents}): {}, {}",
            count(self.read(), "transcript"),
            count(self.runs, "run"),
            count(self.calls, "call")
        );
        let (state, note) = match (self.read(), gaps.is_empty()) {
            (0, false) => (SourceState::Failed, "any transcript".into()),
            (0, true) if self.older > 0 => {
                (SourceState::Absent, format!("{} (--since all reads them)", count(self.older, "older transcript")))
            }
            (0, true) => {
                (SourceState::Absent, "transcripts; none was found (try --since all, or --traces PATH)".into())
            }
            (_, true) => (SourceState::Read, read),
            (_, false) => (SourceState::Partial, read),
        };
        std::iter::once(Source::new(SourceName::Transcripts, state, note)).chain(gaps).collect()
    }
}
