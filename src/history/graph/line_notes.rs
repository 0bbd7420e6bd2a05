//! Giving commits the line-level attribution that transcripts show, and that git-ai records in `refs/notes/ai`.

use anyhow::{Result, ensure};
use rayon::prelude::*;

use super::attested_lines::AttestedLines;
use super::commit_graph::Graph;
use super::node::NodeId;
use crate::domain::words::count;
use crate::domain::{Oid, Source, SourceName, SourceState, Text};
use crate::git::Repo;
use crate::history::authorship::identities::Identities;

pub const NOTES_REF: &str = "refs/notes/ai";
const MAX_NOTE_BYTES: u64 = 32 << 20;

/// Attaches the attribution to the graph's commits. Where a commit has both a note and a transcript, the note wins.
/// Returns a source that says how reading the notes went, if there are any.
pub fn attach(repo: &Repo, graph: &mut Graph, identities: &Identities) -> Option<Source> {
    attach_transcripts(graph, identities);
    attach_notes(repo, graph, identities).unwrap_or_else(|error| {
        Some(Source::new(SourceName::AiNotes, SourceState::Failed, format!("{NOTES_REF}: {error:#}")))
    })
}

fn attach_transcripts(graph: &mut Graph, identities: &Identities) {
    for written in identities.written.values() {
        let Some(id) = graph.find(written.commit) else { continue };
        let node = &mut graph[id];
        node.attested_lines = Some(Box::new(AttestedLines::of_transcript(written)));
        if node.skill.is_none() {
            node.skill = written.skill.clone();
        }
    }
}

fn attach_notes(repo: &Repo, graph: &mut Graph, identities: &Identities) -> Result<Option<Source>> {
    let Some(tip) = repo.reference(NOTES_REF)? else { return Ok(None) };
    let mut blobs: Vec<(NodeId, Oid)> = Vec::new();
    for file in repo.files(repo.commit(tip)?.tree)? {
        // A note's path is the id of its commit, split into folders. Git allows other files beside the notes.
        if let Ok(commit) = file.path.replace('/', "").parse()
            && let Some(id) = graph.find(commit)
        {
            blobs.push((id, file.blob));
        }
    }
    let notes: Vec<_> = blobs.par_iter().map(|&(id, blob)| (id, read_note(repo, blob))).collect();
    let mut unreadable = Vec::new();
    for (id, note) in notes {
        match note {
            Ok(mut lines) => {
                lines.agent = lines.agent.map(|tool| identities.marks.agent_name(&tool));
                graph[id].attested_lines = Some(Box::new(lines));
            }
            Err(error) => {
                log::debug!("cannot read the note on {} in {NOTES_REF}: {error:#}", graph[id].id.short());
                unreadable.push(graph[id].id);
            }
        }
    }
    let Some(first) = unreadable.first() else {
        let note = format!("line authors for {}", count(blobs.len(), "commit"));
        return Ok(Some(Source::new(SourceName::AiNotes, SourceState::Read, note)));
    };
    let note =
        format!("cannot read {} (see: git notes --ref=ai show {})", count(unreadable.len(), "note"), first.short());
    Ok(Some(Source::new(SourceName::AiNotes, SourceState::Partial, note)))
}

fn read_note(repo: &Repo, blob: Oid) -> Result<AttestedLines> {
    ensure!(repo.blob_size(blob).is_none_or(|size| size <= MAX_NOTE_BYTES), "it is larger than 32 MiB");
    let (note, _) = Text::characters(repo.blob(blob)?);
    AttestedLines::parse_note(&note)
}
