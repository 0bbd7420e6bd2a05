//! Reading many transcripts at once, and a large one in parallel, while steps still arrive in one fixed order.

use std::io::Read;
use std::path::Path;

use anyhow::{Context as _, Result, ensure};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::assemble::{Assembler, TranscriptCursor};
use super::blocks::{BlockReader, LineBlock, MAX_DOCUMENT_BYTES};
use super::coverage::Coverage;
use super::event::{EventBatch, TranscriptEvent};
use super::formats::TranscriptFormat;
use super::step::TranscriptStep;
use super::transcript::{LocatedTranscripts, Transcript, TranscriptLocation};
use super::work_trees::WorkTreeRoots;
use crate::domain::Timestamp;
use crate::git::Repo;
use crate::history::Progress;

const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// One thread decodes this much of a transcript. The rest is shared among the threads, in rounds of the same size.
const ROUND_BYTES: usize = 4 << 20;
/// These limit the transcripts that are open together, which are called a window.
const WINDOW_BYTES: u64 = 32 << 20;
const WINDOW_FILES: usize = 64;
/// A file with no record of a known format in this many lines is not a transcript.
const LINES_TO_RECOGNISE: usize = 1_000;
/// A transcript nearly always says within this many bytes where its run started.
const GLANCE_BYTES: u64 = 96 << 10;

#[derive(Clone, Copy, Default)]
pub struct ReadOptions {
    pub since: Timestamp,
    /// Whether the text of edits is kept.
    pub edits: bool,
}

/// What the start of a transcript showed.
enum OpenedTranscript {
    /// The format is known, and the first round has been decoded.
    Begun {
        format: TranscriptFormat,
        events: Vec<EventBatch>,
        rest: Option<BlockReader>,
    },
    Unrecognised,
    /// The transcript is empty, or is another repository's.
    Irrelevant,
}

/// Gives each step to `sink` once, transcript by transcript.
pub fn read(
    repo: &Repo,
    located: LocatedTranscripts,
    options: ReadOptions,
    progress: &dyn Progress,
    sink: &mut (dyn FnMut(TranscriptStep) + Send),
) -> Coverage {
    let LocatedTranscripts { transcripts, roots, coverage } = located;
    progress.stage("Reading transcripts", transcripts.len());
    let mut assembler = Assembler::new(options.since, coverage, sink);
    let mut waiting = &transcripts[..];
    let mut ready: Vec<(&Transcript, Result<OpenedTranscript>)> = Vec::new();
    // Each window is opened in parallel, while the one before it is assembled in order.
    while !waiting.is_empty() || !ready.is_empty() {
        let (window, later) = waiting.split_at(window_length(waiting));
        waiting = later;
        let assemble_ready = || {
            for (transcript, opened) in ready {
                finish(transcript, opened, options, &mut assembler);
                progress.advance();
            }
        };
        let open_window = || {
            let transcripts = window.par_iter().with_max_len(1);
            transcripts.map(|transcript| (transcript, open(repo, transcript, &roots, options))).collect()
        };
        ((), ready) = rayon::join(assemble_ready, open_window);
    }
    assembler.finish()
}

/// Returns how many of the first transcripts to open together.
fn window_length(transcripts: &[Transcript]) -> usize {
    let mut length = 0;
    let mut bytes = 0;
    while length < transcripts.len().min(WINDOW_FILES) && bytes < WINDOW_BYTES {
        bytes += transcripts[length].size;
        length += 1;
    }
    length
}

/// Reads a transcript that is already in memory.
pub fn replay(text: &str, sink: &mut (dyn FnMut(TranscriptStep) + Send)) -> Coverage {
    let options = ReadOptions::default();
    let transcript = Transcript {
        name: "fixture".into(),
        place: TranscriptLocation::File("".into()),
        size: 0,
        modified: options.since,
        is_ours: true,
        directory: None,
    };
    let mut assembler = Assembler::new(options.since, Coverage::default(), sink);
    let opened = match BlockReader::new(std::io::Cursor::new(text.to_owned())) {
        Ok(blocks) => begin(blocks, None, options),
        Err(error) => Err(error.into()),
    };
    finish(&transcript, opened, options, &mut assembler);
    assembler.finish()
}

fn open(repo: &Repo, transcript: &Transcript, roots: &WorkTreeRoots, options: ReadOptions) -> Result<OpenedTranscript> {
    let blocks = match &transcript.place {
        TranscriptLocation::File(path) => BlockReader::new(std::fs::File::open(path)?)?,
        TranscriptLocation::Blob(blob) => {
            ensure!(
                transcript.size <= MAX_DOCUMENT_BYTES as u64,
                "it is over 64 MiB; save it as a file, and use --traces"
            );
            BlockReader::new(std::io::Cursor::new(repo.blob(*blob)?))?
        }
        TranscriptLocation::Opencode(session) => {
            let mut events = EventBatch::new(options.edits);
            session.decode(&mut events)?;
            return Ok(OpenedTranscript::Begun {
                format: TranscriptFormat::Opencode,
                events: vec![events],
                rest: None,
            });
        }
    };
    begin(blocks, if transcript.is_ours { None } else { Some((repo, roots)) }, options)
}

/// Whether the first bytes of a file show that it is a transcript of this repository.
pub(super) fn starts_here(repo: &Repo, roots: &WorkTreeRoots, path: &Path) -> Result<bool> {
    let mut format = None;
    let mut events = EventBatch::default();
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(GLANCE_BYTES).read_to_end(&mut start)?;
    for line in start.lines() {
        format = format.or_else(|| TranscriptFormat::of(&line.to_str_lossy()));
        let Some(format) = format else { continue };
        format.decode_line(line, &mut events);
        if let Some(is_ours) = started_in(repo, roots, &events) {
            return Ok(is_ours);
        }
    }
    Ok(false)
}

/// Recognises the format and decodes the first round. With `required_roots`, the run must have started in one of them.
fn begin(
    mut blocks: BlockReader,
    mut required_roots: Option<(&Repo, &WorkTreeRoots)>,
    options: ReadOptions,
) -> Result<OpenedTranscript> {
    let mut events = Vec::new();
    let mut format = None;
    let mut bytes = 0;
    let mut unrecognised_lines = 0;
    while format.is_none() || bytes < ROUND_BYTES {
        if format.is_none() && unrecognised_lines >= LINES_TO_RECOGNISE {
            break;
        }
        let Some(mut block) = blocks.next() else { break };
        match &mut block {
            LineBlock::Lines(lines) => {
                if bytes == 0 && lines.starts_with(BYTE_ORDER_MARK) {
                    lines.drain(..BYTE_ORDER_MARK.len());
                }
                if bytes == 0 && starts_a_document(lines) {
                    let start = std::mem::take(lines);
                    let whole = blocks.document(start).context("it is one JSON document of over 64 MiB")?;
                    return decode_document(&whole.to_str_lossy(), options);
                }
                bytes += lines.len();
                if format.is_none() {
                    format = recognise(lines, &mut unrecognised_lines);
                }
            }
            LineBlock::Oversized => unrecognised_lines += 1,
        }
        let decoded = decode_block(format, &block, options);
        // Only the first directory is checked, which is the one that the run started in.
        if let Some((repo, roots)) = required_roots
            && let Some(is_ours) = started_in(repo, roots, &decoded)
        {
            if !is_ours {
                return Ok(OpenedTranscript::Irrelevant);
            }
            required_roots = None;
        }
        events.push(decoded);
    }
    let Some(format) = format else {
        if let Some(error) = blocks.error {
            return Err(error.into());
        }
        return Ok(if unrecognised_lines > 0 { OpenedTranscript::Unrecognised } else { OpenedTranscript::Irrelevant });
    };
    if required_roots.is_some() {
        // No record has said that the run was in this repository.
        return Ok(OpenedTranscript::Irrelevant);
    }
    Ok(OpenedTranscript::Begun { format, events, rest: Some(blocks) })
}

/// Whether the first line is a lone brace, as in one JSON document that is spread over many lines.
fn starts_a_document(lines: &[u8]) -> bool {
    lines.trim_ascii_start().lines().next().is_some_and(|first| first.trim_ascii() == b"{")
}

/// Returns the format of the first line that has a known one, and counts the lines before it.
fn recognise(lines: &[u8], unrecognised_lines: &mut usize) -> Option<TranscriptFormat> {
    for line in lines.lines().filter(|line| !line.trim_ascii().is_empty()).take(LINES_TO_RECOGNISE) {
        if let Some(format) = TranscriptFormat::of(&line.to_str_lossy()) {
            return Some(format);
        }
        *unrecognised_lines += 1;
    }
    None
}

/// Says whether the first directory among some events is one of this repository's work trees, or was one.
fn started_in(repo: &Repo, roots: &WorkTreeRoots, events: &EventBatch) -> Option<bool> {
    let mut origin = None;
    for entry in &events.entries {
        match &entry.event {
            TranscriptEvent::Origin(given) => origin = Some(given),
            TranscriptEvent::Directory(directory) => {
                let was_ours = || origin.is_some_and(|origin| origin.was_removed_from(repo, directory));
                return Some(roots.contain(directory) || was_ours());
            }
            _ => {}
        }
    }
    None
}

fn decode_document(text: &str, options: ReadOptions) -> Result<OpenedTranscript> {
    let Some(format) = TranscriptFormat::of(text) else {
        serde_json::from_str::<serde::de::IgnoredAny>(text).context("it is cut or broken")?;
        return Ok(OpenedTranscript::Unrecognised);
    };
    let mut events = EventBatch::new(options.edits);
    format.decode(text, &mut events);
    Ok(OpenedTranscript::Begun { format, events: vec![events], rest: None })
}

fn decode_block(format: Option<TranscriptFormat>, block: &LineBlock, options: ReadOptions) -> EventBatch {
    let mut events = EventBatch::new(options.edits);
    let LineBlock::Lines(lines) = block else {
        events.skipped.oversized = 1;
        events.line = 1;
        return events;
    };
    for line in lines.lines().map(<[u8]>::trim_ascii) {
        if !line.is_empty() {
            match format {
                Some(format) => format.decode_line(line, &mut events),
                None => events.skipped.unknown += 1,
            }
        }
        events.line += 1;
    }
    events
}

/// Decodes the rest of a transcript, and gives all of its events to the assembler in order.
fn finish(
    transcript: &Transcript,
    opened: Result<OpenedTranscript>,
    options: ReadOptions,
    assembler: &mut Assembler<'_>,
) {
    let name = &transcript.name;
    let (format, mut batches, mut rest) = match opened {
        Ok(OpenedTranscript::Begun { format, events, rest }) => (format, events, rest),
        Ok(OpenedTranscript::Irrelevant) => {
            log::debug!("skipped the transcript {name}: it is empty, or is from outside this repository");
            return;
        }
        Ok(OpenedTranscript::Unrecognised) => {
            log::debug!("skipped the transcript {name}: its format is not recognised");
            assembler.coverage.unrecognised.push(name.to_string());
            return;
        }
        Err(error) => {
            assembler.coverage.cannot_read(name, error);
            return;
        }
    };
    let mut cursor = TranscriptCursor::new(transcript, format);
    let mut blocks = Vec::new();
    // While one round is decoded in parallel, one thread assembles the round before it and reads the round after it.
    while !batches.is_empty() || !blocks.is_empty() {
        let assemble_and_read = || {
            for batch in batches {
                assembler.take(&mut cursor, batch);
            }
            rest.as_mut().map_or_else(Vec::new, read_round)
        };
        let decode = || blocks.into_par_iter().map(|block| decode_block(Some(format), &block, options)).collect();
        (blocks, batches) = rayon::join(assemble_and_read, decode);
    }
    assembler.close(cursor);
    if let Some(error) = rest.and_then(|blocks| blocks.error) {
        assembler.coverage.cannot_read(name, format_args!("its end is unreadable: {error}"));
    }
}

fn read_round(blocks: &mut BlockReader) -> Vec<LineBlock> {
    let mut round = Vec::new();
    let mut bytes = 0;
    while bytes < ROUND_BYTES
        && let Some(block) = blocks.next()
    {
        bytes += if let LineBlock::Lines(lines) = &block { lines.len() } else { 1 };
        round.push(block);
    }
    round
}
