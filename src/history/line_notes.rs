//! Line-level attribution, as git-ai records it in `refs/notes/ai` and as transcripts show it.

use std::collections::BTreeMap;
use std::ops::{Range, RangeInclusive};

use anyhow::{Context, Result};
use rayon::prelude::*;
use serde::Deserialize;

use super::Identities;
use super::graph::{Graph, NodeId};
use crate::domain::words::count;
use crate::domain::{Oid, Source, SourceState, Text};
use crate::git::Repo;

pub const NOTES_REF: &str = "refs/notes/ai";
const MAX_NOTE_BYTES: u64 = 32 << 20;

/// Who wrote which lines of one commit. A line that is not listed is untracked, not a person's.
#[derive(Clone, Debug, Default)]
pub struct LineAuthors {
    /// The agent, if any line is an agent's.
    pub agent: Option<String>,
    pub files: BTreeMap<String, Vec<Attested>>,
}

#[derive(Clone, Debug)]
pub struct Attested {
    /// Counted from 1, in the commit's version of the file.
    pub lines: RangeInclusive<u32>,
    pub by_agent: bool,
}

impl LineAuthors {
    /// Whether an agent wrote a line, counted from 0. `None` if nobody vouches for it.
    pub fn by_agent(&self, path: &str, line: u32) -> Option<bool> {
        self.files.get(path)?.iter().find(|attested| attested.lines.contains(&(line + 1))).map(|found| found.by_agent)
    }
}

/// Gives commits the lines that transcripts show an agent writing. Notes, which are attached later, win.
pub fn attach_transcripts(graph: &mut Graph, identities: &Identities) {
    for written in identities.written.values() {
        let Some(id) = graph.find(written.commit) else { continue };
        let attested =
            |lines: &Range<u32>| Attested { lines: lines.start..=lines.end.saturating_sub(1), by_agent: true };
        let files = written.files.iter().map(|(path, lines)| (path.clone(), lines.iter().map(attested).collect()));
        let node = &mut graph[id];
        node.lines = Some(Box::new(LineAuthors { agent: Some(written.agent.clone()), files: files.collect() }));
        node.skill = node.skill.take().or_else(|| written.skill.clone());
    }
}

/// Reads the notes on a graph's commits, and says how that went. An unreadable one is `None`.
pub fn read(repo: &Repo, graph: &Graph) -> (Vec<(NodeId, Option<LineAuthors>)>, Option<Source>) {
    let source = |state, note: String| Some(Source::new("ai-notes", state, note));
    let files =
        match repo.reference(NOTES_REF).and_then(|tip| tip.map(|tip| repo.files(repo.commit(tip)?.tree)).transpose()) {
            Ok(Some(files)) => files,
            Ok(None) => return Default::default(),
            Err(error) => return (Default::default(), source(SourceState::Failed, format!("{NOTES_REF}: {error:#}"))),
        };
    let notes: Vec<(NodeId, Option<LineAuthors>)> = files
        .par_iter()
        .filter_map(|file| Some((graph.find(file.path.replace('/', "").parse().ok()?)?, file.blob)))
        .map(|(id, blob)| (id, read_one(repo, blob).ok()))
        .collect();
    let broken: Vec<Oid> = notes.iter().filter(|(_, note)| note.is_none()).map(|(id, _)| graph[*id].id).collect();
    let source = match broken.first() {
        None => source(SourceState::Read, format!("line authors for {}", count(notes.len(), "commit"))),
        Some(first) => source(
            SourceState::Partial,
            format!("cannot read {} (see: git notes --ref=ai show {})", count(broken.len(), "note"), first.short()),
        ),
    };
    (notes, source)
}

fn read_one(repo: &Repo, blob: Oid) -> Result<LineAuthors> {
    anyhow::ensure!(repo.blob_size(blob).is_none_or(|size| size <= MAX_NOTE_BYTES), "it is larger than 32 MiB");
    parse(&Text::characters(repo.blob(blob)?).0)
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Metadata {
    sessions: BTreeMap<String, Session>,
    prompts: BTreeMap<String, Session>,
}

#[derive(Deserialize)]
struct Session {
    agent_id: AgentId,
}

#[derive(Deserialize)]
struct AgentId {
    tool: String,
}

fn parse(note: &str) -> Result<LineAuthors> {
    let attestations: Vec<&str> = note.split_inclusive('\n').take_while(|line| line.trim_end() != "---").collect();
    let rest = &note[attestations.iter().map(|line| line.len()).sum::<usize>()..];
    let metadata: Metadata = serde_json::from_str(rest.strip_prefix("---").context("no divider")?)?;
    let mut authors = LineAuthors::default();
    let mut path = "";
    for line in attestations.iter().map(|line| line.trim_end()).filter(|line| !line.is_empty()) {
        let Some(entry) = line.strip_prefix("  ") else {
            path = line.strip_prefix('"').and_then(|line| line.strip_suffix('"')).unwrap_or(line);
            continue;
        };
        let (key, ranges) = entry.split_once(' ').context("no line ranges")?;
        let by_agent = !key.starts_with("h_");
        if by_agent && authors.agent.is_none() {
            let key = key.split_once("::").map_or(key, |(session, _)| session);
            let session = metadata.sessions.get(key).or_else(|| metadata.prompts.get(key));
            authors.agent = Some(session.map_or("an unnamed agent", |session| &session.agent_id.tool).to_owned());
        }
        for range in ranges.split(',') {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            let lines = first.trim().parse()?..=last.trim().parse()?;
            authors.files.entry(path.to_owned()).or_default().push(Attested { lines, by_agent });
        }
    }
    Ok(authors)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn all_three_kinds_of_key_share_a_note() {
        let note = "\"a b.py\"\n  s_1::t_2 3,7-9\n  h_5 4\nc.py\n  0123456789abcdef 1\n---\n\
                    {\"prompts\":{},\"sessions\":{\"s_1\":{\"agent_id\":{\"tool\":\"cursor\"}}}}";
        let authors = parse(note).unwrap();
        assert_eq!(authors.agent.as_deref(), Some("cursor"));
        let by_agent = |line| authors.by_agent("a b.py", line);
        assert_eq!([by_agent(2), by_agent(3), by_agent(4), by_agent(8)], [Some(true), Some(false), None, Some(true)]);
        assert_eq!(authors.by_agent("c.py", 0), Some(true));
        assert!(parse("---\n{}").unwrap().agent.is_none());
        assert!(parse("a\n  s_1 x\n---\n{}").is_err());
    }
}
