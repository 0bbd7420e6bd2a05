//! Reading many transcripts at once, and a large one in parallel, while steps still arrive in one fixed order.

use std::io::Cursor as Bytes;

use anyhow::{Context as _, Result, ensure};
use bstr::ByteSlice;
use rayon::prelude::*;

use super::assemble::{Assembler, Cursor};
use super::blocks::{Block, Blocks, MAX_DOCUMENT_BYTES};
use super::coverage::Coverage;
use super::event::{Event, Events};
use super::formats::Format;
use super::locate::{Located, Place, Roots, Transcript};
use super::step::Step;
use crate::domain::Timestamp;
use crate::git::Repo;
use crate::history::Progress;

/// One thread decodes this much of a transcript. The rest is shared out, in rounds of the same size.
const ROUND_BYTES: usize = 4 << 20;
/// The transcripts that are open together.
const WINDOW_BYTES: u64 = 32 << 20;
const WINDOW_FILES: usize = 64;
/// A file with no record of a known format in this many lines is not a transcript.
const LINES_TO_RECOGNISE: usize = 1_000;

#[derive(Clone, Copy, Default)]
pub struct Options {
    pub since: Timestamp,
    /// Keep the text of edits.
    pub edits: bool,
}

enum Opened {
    Begun {
        format: Format,
        events: Vec<Events>,
        rest: Option<Blocks>,
    },
    Unrecognised,
    /// Empty, or another repository's.
    Irrelevant,
}

/// Gives each step to `sink` once, transcript by transcript.
pub fn read(
    repo: &Repo,
    located: Located,
    options: Options,
    progress: &dyn Progress,
    sink: &mut (dyn FnMut(Step) + Send),
) -> Coverage {
    let Located { transcripts, roots, coverage } = located;
    progress.stage("Reading transcripts", transcripts.len());
    let mut assembler = Assembler::new(options.since, coverage, sink);
    let (mut waiting, mut ready) = (&transcripts[..], Vec::new());
    while !waiting.is_empty() || !ready.is_empty() {
        let mut bytes = 0;
        let fits = |one: &&Transcript| {
            let has_room = bytes < WINDOW_BYTES;
            bytes += one.size;
            has_room
        };
        let window;
        (window, waiting) = waiting.split_at(waiting.iter().take(WINDOW_FILES).take_while(fits).count());
        let assemble = || {
            for (transcript, opened) in ready {
                finish(transcript, opened, options, &mut assembler);
                progress.advance();
            }
        };
        let open = || window.par_iter().with_max_len(1).map(|one| (one, open(repo, one, &roots, options))).collect();
        ((), ready) = rayon::join(assemble, open);
    }
    assembler.finish()
}

/// Reads a transcript that is already in memory.
pub fn replay(text: &str, sink: &mut (dyn FnMut(Step) + Send)) -> Coverage {
    let (options, name) = (Options::default(), "fixture".into());
    let transcript =
        Transcript { name, place: Place::File("".into()), size: 0, modified: options.since, is_ours: true };
    let mut assembler = Assembler::new(options.since, Coverage::default(), sink);
    let opened =
        Blocks::new(Bytes::new(text.to_owned())).map_err(Into::into).and_then(|blocks| begin(blocks, None, options));
    finish(&transcript, opened, options, &mut assembler);
    assembler.finish()
}

fn open(repo: &Repo, transcript: &Transcript, roots: &Roots, options: Options) -> Result<Opened> {
    let blocks = match &transcript.place {
        Place::File(path) => Blocks::new(std::fs::File::open(path)?)?,
        Place::Blob(blob) => {
            ensure!(
                transcript.size <= MAX_DOCUMENT_BYTES as u64,
                "it is over 64 MiB; save it as a file, and use --traces"
            );
            Blocks::new(Bytes::new(repo.blob(*blob)?))?
        }
        Place::Opencode(session) => {
            let mut events = Events::new(options.edits);
            session.decode(&mut events)?;
            return Ok(Opened::Begun { format: Format::Opencode, events: vec![events], rest: None });
        }
    };
    begin(blocks, Some(roots).filter(|_| !transcript.is_ours), options)
}

/// Recognises the format and decodes the first round. With `roots`, the run must have started in one of them.
fn begin(mut blocks: Blocks, mut roots: Option<&Roots>, options: Options) -> Result<Opened> {
    let (mut events, mut format, mut bytes, mut strange) = (Vec::new(), None, 0, 0);
    while (bytes < ROUND_BYTES || format.is_none()) && strange < LINES_TO_RECOGNISE {
        let Some(mut block) = blocks.next() else { break };
        if let Block::Lines(lines) = &mut block {
            if bytes == 0 && lines.starts_with(b"\xef\xbb\xbf") {
                lines.drain(..3);
            }
            if bytes == 0 && lines.trim_ascii_start().lines().next().is_some_and(|first| first.trim_ascii() == b"{") {
                let whole = blocks.document(std::mem::take(lines)).context("it is one JSON document of over 64 MiB")?;
                return document(&whole.to_str_lossy(), options);
            }
            bytes += lines.len();
            let records = lines.lines().filter(|line| !line.trim_ascii().is_empty()).inspect(|_| strange += 1);
            format =
                format.or_else(|| records.take(LINES_TO_RECOGNISE).find_map(|line| Format::of(&line.to_str_lossy())));
        }
        strange = if format.is_some() { 0 } else { strange + usize::from(matches!(block, Block::Oversized)) };
        let decoded = decode(format, &block, options);
        let directory = decoded.entries.iter().find_map(|entry| match &entry.event {
            Event::Directory(directory) => Some(directory),
            _ => None,
        });
        if directory.is_some_and(|directory| roots.take().is_some_and(|roots| !roots.hold(directory))) {
            return Ok(Opened::Irrelevant);
        }
        events.push(decoded);
    }
    match (format, blocks.error.take_if(|_| format.is_none())) {
        (_, Some(error)) => Err(error.into()),
        (None, _) if strange > 0 => Ok(Opened::Unrecognised),
        (Some(format), _) if roots.is_none() => Ok(Opened::Begun { format, events, rest: Some(blocks) }),
        _ => Ok(Opened::Irrelevant),
    }
}

fn document(text: &str, options: Options) -> Result<Opened> {
    let Some(format) = Format::of(text) else {
        serde_json::from_str::<serde::de::IgnoredAny>(text).context("it is cut or broken")?;
        return Ok(Opened::Unrecognised);
    };
    let mut events = Events::new(options.edits);
    format.decode(text, &mut events);
    Ok(Opened::Begun { format, events: vec![events], rest: None })
}

fn decode(format: Option<Format>, block: &Block, options: Options) -> Events {
    let mut events = Events::new(options.edits);
    let Block::Lines(lines) = block else {
        (events.skipped.oversized, events.line) = (1, 1);
        return events;
    };
    for line in lines.lines().map(<[u8]>::trim_ascii) {
        match format {
            _ if line.is_empty() => {}
            Some(format) => format.decode_line(line, &mut events),
            None => events.skipped.unknown += 1,
        }
        events.line += 1;
    }
    events
}

fn finish(transcript: &Transcript, opened: Result<Opened>, options: Options, assembler: &mut Assembler<'_>) {
    let (format, mut events, mut rest) = match opened {
        Ok(Opened::Begun { format, events, rest }) => (format, events, rest),
        Ok(Opened::Irrelevant) => return,
        Ok(Opened::Unrecognised) => return assembler.coverage.unrecognised.push(transcript.name.to_string()),
        Err(error) => return assembler.coverage.cannot_read(&transcript.name, error),
    };
    let mut cursor = Cursor::new(transcript, format);
    let mut blocks = Vec::new();
    while !events.is_empty() || !blocks.is_empty() {
        let assemble_and_read = || {
            events.into_iter().for_each(|events| assembler.take(&mut cursor, events));
            rest.as_mut().map(round).unwrap_or_default()
        };
        let decode = || blocks.into_par_iter().map(|block| decode(Some(format), &block, options)).collect();
        (blocks, events) = rayon::join(assemble_and_read, decode);
    }
    assembler.close(cursor);
    if let Some(error) = rest.and_then(|blocks| blocks.error) {
        assembler.coverage.cannot_read(&transcript.name, format_args!("its end is unreadable: {error}"));
    }
}

fn round(blocks: &mut Blocks) -> Vec<Block> {
    let (mut round, mut bytes) = (Vec::new(), 0);
    while let Some(block) = (bytes < ROUND_BYTES).then(|| blocks.next()).flatten() {
        bytes += if let Block::Lines(lines) = &block { lines.len() } else { 1 };
        round.push(block);
    }
    round
}
