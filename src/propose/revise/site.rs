//! A finding's place in its file as it is now, and the lines that a repair may change.

use std::ops::Range;

use crate::domain::defect::{Defect, Spot};
use crate::domain::{Finding, Language, Oid, Text};
use crate::git::Repo;
use crate::history::Generated;
use crate::instructions::generated::GeneratedFile;
use crate::instructions::markdown::{BlockKind, Markdown};
use crate::instructions::sections::{Sections, is_markdown};
use crate::syntax::outline::Outline;

pub struct RepairSite<'a> {
    pub finding: &'a Finding,
    pub defect: &'a Defect,
    pub path: &'a str,
    pub text: Text,
    pub sections: Sections,
    /// The lines that a repair may change, in order and counted from 0.
    pub scope: Vec<Range<u32>>,
    encoding: Encoding,
}

impl<'a> RepairSite<'a> {
    /// The error says why no repair can be made in that file.
    pub fn of(repo: &Repo, tree: Oid, finding: &'a Finding) -> Result<Self, String> {
        let (path, defect) = finding.path.as_deref().zip(finding.defect()).ok_or("it names no place in a file")?;
        if is_setting(path) {
            return Err(format!("{path} holds rules or settings, which only a person changes"));
        }
        let blob = repo.file(tree, path).map_err(|error| format!("{error:#}"))?;
        let blob = blob.ok_or_else(|| format!("{path} is not a committed file"))?;
        let text = repo.text(blob).map_err(|why| format!("{path} is {why}"))?;
        if Generated::declares_itself(&text) || Generated::load(repo, tree).covers(path) {
            return Err(format!("{path} is generated or vendored"));
        }
        if let Some(generated) = GeneratedFile::at(repo, tree, path).map_err(|error| format!("{error:#}"))? {
            return Err(generated.to_string());
        }
        let saved = repo.blob(blob).map_err(|error| format!("{error:#}"))?;
        let encoding =
            Encoding::ALL.into_iter().find(|encoding| encoding.encode(text.as_str()).as_ref() == Some(&saved));
        let encoding =
            encoding.ok_or_else(|| format!("{path} mixes encodings, so saving it would change other lines"))?;
        let sections = Sections::of(path, &text);
        let around = |line: u32| match sections.at(line) {
            Some(definition) if !is_markdown(path) => definition.lines.clone(),
            _ => sections.own_lines(line),
        };
        let mut scope: Vec<Range<u32>> = defect.spots.iter().map(|spot| around(spot.line - 1)).collect();
        scope.sort_by_key(|lines| lines.start);
        scope.dedup_by(|later, earlier| {
            let touches = later.start <= earlier.end;
            if touches {
                earlier.end = earlier.end.max(later.end);
            }
            touches
        });
        Ok(Self { finding, defect, path, text, sections, scope, encoding })
    }

    pub fn is_prose(&self) -> bool {
        is_markdown(self.path) || Language::of(self.path) == Language::Prose
    }

    pub fn scope_text(&self) -> String {
        self.scope.iter().map(|lines| self.text.span(lines.clone())).collect()
    }

    /// Returns the lines of each statement, paragraph or list item that is at fault.
    pub fn spans(&self) -> Vec<Range<u32>> {
        let text = &self.text;
        let outline = Outline::parse(self.path, text);
        let document = self.is_prose().then(|| Markdown::parse(text.as_str()));
        let span = |spot: &Spot| {
            let line = spot.line - 1;
            let block = document.as_ref().and_then(|document| document.block_at(spot.bytes.start));
            match (block.filter(|block| !matches!(block.kind, BlockKind::Code(_))), &outline) {
                (Some(block), _) => {
                    text.line_at(block.bytes.start)..text.line_at(block.bytes.end.max(spot.bytes.end) - 1) + 1
                }
                (None, Some(outline)) => outline.statement(line),
                (None, None) => line..line + 1,
            }
        };
        self.defect.spots.iter().map(span).collect()
    }

    /// Converts new text to this file's line endings.
    pub fn with_line_endings(&self, text: &str) -> String {
        let text = text.replace("\r\n", "\n");
        if self.text.form.crlf { text.replace('\n', "\r\n") } else { text }
    }

    /// Encodes a new version of the file as the old one was. Returns `None` if that encoding cannot hold it.
    pub fn encode(&self, text: &str) -> Option<Vec<u8>> {
        self.encoding.encode(text)
    }
}

/// Whether a file is one of this tool's own, or tells a linter what to overlook.
fn is_setting(path: &str) -> bool {
    let name = crate::domain::paths::file_name(path).to_lowercase();
    let configures = name.starts_with('.')
        && ["lint", "ignore", "vale", "rubocop", "ruff", "flake8", "spell", "config"]
            .iter()
            .any(|word| name.contains(word));
    path.starts_with(".improve/")
        || configures
        || name.starts_with("eslint.config.")
        || [".gitattributes", "ruff.toml", "biome.json", "clippy.toml", "accept.txt"].contains(&&*name)
}

#[derive(Clone, Copy)]
enum Encoding {
    Utf8,
    Utf8WithMark,
    Utf16(fn(u16) -> [u8; 2]),
    Latin1,
}

impl Encoding {
    const ALL: [Self; 5] =
        [Self::Utf8, Self::Utf8WithMark, Self::Utf16(u16::to_le_bytes), Self::Utf16(u16::to_be_bytes), Self::Latin1];

    fn encode(self, text: &str) -> Option<Vec<u8>> {
        let marked = || format!("\u{feff}{text}");
        match self {
            Self::Utf8 => Some(text.into()),
            Self::Utf8WithMark => Some(marked().into()),
            Self::Utf16(bytes) => Some(marked().encode_utf16().flat_map(bytes).collect()),
            Self::Latin1 => text.chars().map(|c| u8::try_from(c).ok()).collect(),
        }
    }
}
