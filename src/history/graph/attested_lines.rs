//! Who wrote which lines of a commit, by line number, and git-ai's format for saying so.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use anyhow::{Context, Result};
use serde::Deserialize;

use crate::domain::incident::Written;

/// Who wrote which lines of one commit. A line that is not listed was not tracked, and need not be a person's.
#[derive(Clone, Debug, Default)]
pub struct AttestedLines {
    /// The agent's name, if any line is an agent's.
    pub agent: Option<String>,
    files: BTreeMap<String, Vec<AttestedRange>>,
}

#[derive(Clone, Debug)]
struct AttestedRange {
    /// Counted from 1, in the commit's version of the file.
    lines: RangeInclusive<u32>,
    by_agent: bool,
}

/// The JSON at the end of a git-ai note. Older notes say `prompts` where newer ones say `sessions`.
#[derive(Deserialize, Default)]
#[serde(default)]
struct NoteMetadata {
    sessions: BTreeMap<String, NoteSession>,
    prompts: BTreeMap<String, NoteSession>,
}

#[derive(Deserialize)]
struct NoteSession {
    agent_id: AgentId,
}

#[derive(Deserialize)]
struct AgentId {
    tool: String,
}

impl AttestedLines {
    /// The lines that a transcript shows an agent writing.
    pub fn of_transcript(written: &Written) -> Self {
        let mut files = BTreeMap::new();
        for (path, ranges) in &written.files {
            let ranges = ranges.iter().map(|lines| lines.start..=lines.end.saturating_sub(1));
            files.insert(path.clone(), ranges.map(|lines| AttestedRange { lines, by_agent: true }).collect());
        }
        Self { agent: Some(written.agent.clone()), files }
    }

    /// Parses a git-ai note. It lists paths, each followed by indented lines of a key and its line ranges. After a line
    /// `---` comes JSON that describes the keys. A key that starts with `h_` is a person's.
    pub fn parse_note(note: &str) -> Result<Self> {
        let attestations: Vec<&str> = note.split_inclusive('\n').take_while(|line| line.trim_end() != "---").collect();
        let rest = &note[attestations.iter().map(|line| line.len()).sum::<usize>()..];
        let metadata: NoteMetadata = serde_json::from_str(rest.strip_prefix("---").context("no divider")?)?;
        let mut attested = Self::default();
        let mut path = "";
        for line in attestations.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()) {
            let Some(entry) = line.strip_prefix("  ") else {
                path = line.strip_prefix('"').and_then(|line| line.strip_suffix('"')).unwrap_or(line);
                continue;
            };
            let (key, ranges) = entry.split_once(' ').context("no line ranges")?;
            let by_agent = !key.starts_with("h_");
            if by_agent && attested.agent.is_none() {
                attested.agent = Some(metadata.agent_of(key).to_owned());
            }
            for range in ranges.split(',') {
                let (first, last) = range.split_once('-').unwrap_or((range, range));
                let lines = first.trim().parse()?..=last.trim().parse()?;
                attested.files.entry(path.to_owned()).or_default().push(AttestedRange { lines, by_agent });
            }
        }
        Ok(attested)
    }

    /// Whether an agent wrote a line, counted from 0. `None` if the line was not tracked.
    pub fn by_agent(&self, path: &str, line: u32) -> Option<bool> {
        let range = self.files.get(path)?.iter().find(|range| range.lines.contains(&(line + 1)))?;
        Some(range.by_agent)
    }
}

impl NoteMetadata {
    fn agent_of(&self, key: &str) -> &str {
        let session_key = key.split_once("::").map_or(key, |(session, _)| session);
        match self.sessions.get(session_key).or_else(|| self.prompts.get(session_key)) {
            Some(session) => &session.agent_id.tool,
            None => "an unnamed agent",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_kinds_of_key_share_a_note() {
        let note = "\"a b.py\"\n  s_1::t_2 3,7-9\n  h_5 4\nc.py\n  0123456789abcdef 1\n---\n\
                    {\"prompts\":{},\"sessions\":{\"s_1\":{\"agent_id\":{\"tool\":\"cursor\"}}}}";
        let attested = AttestedLines::parse_note(note).unwrap();
        assert_eq!(attested.agent.as_deref(), Some("cursor"));
        let by_agent = |line| attested.by_agent("a b.py", line);
        assert_eq!([2, 3, 4, 8].map(by_agent), [Some(true), Some(false), None, Some(true)]);
        assert_eq!(attested.by_agent("c.py", 0), Some(true));
        assert!(AttestedLines::parse_note("---\n{}").unwrap().agent.is_none());
        assert!(AttestedLines::parse_note("a\n  s_1 x\n---\n{}").is_err());
    }
}
