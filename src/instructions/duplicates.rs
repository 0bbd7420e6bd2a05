//! Finding verbatim runs of words among instructions that load together.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::FxHashMap;
use xxhash_rust::xxh3::xxh3_64;

use crate::domain::defect::Bucket;
use crate::domain::paths;
use crate::instructions::block_markers;
use crate::instructions::generated::generated_header;
use crate::instructions::loading::{Loaded, Loading};
use crate::instructions::markdown::{BlockKind, Markdown, front_matter, offset_in};

/// The fewest words that count as a repeat, if they are whole sentences.
const MIN_WORDS: usize = 8;
/// The fewest words that count as a repeat although they hold no whole sentence.
const MIN_PARTIAL_WORDS: usize = 16;
/// A column of "Yes" repeats itself and says nothing twice, so a repeat needs this many different words.
const MIN_DISTINCT_WORDS: usize = 6;
const LONG_WORDS: usize = 30;
/// How many earlier places to try for words that occur very often.
const MAX_ORIGINS: usize = 32;

/// Words in a heading or a lead-in that change what the sentences under it mean. They only lower a finding's severity
/// and hand it to a person. No mechanical deletion depends on them.
const CONDITIONS: [&str; 16] = [
    "no",
    "not",
    "never",
    "dont",
    "donts",
    "avoid",
    "forbidden",
    "bad",
    "wrong",
    "may",
    "allowed",
    "if",
    "when",
    "unless",
    "only",
    "except",
];

pub struct Repeat<'a> {
    /// The copy is in the file that is loaded least, so that deleting it loses least.
    pub file: &'a Loaded,
    pub bytes: Range<usize>,
    pub original: &'a Loaded,
    pub original_start: usize,
    pub words: usize,
    pub bucket: Bucket,
}

struct ComparedWord {
    /// A hash of the word without case, markup or punctuation.
    key: u64,
    bytes: Range<usize>,
    starts_sentence: bool,
    ends_sentence: bool,
    in_code: bool,
    in_quote: bool,
    /// Headings, tables and code blocks divide a file into numbered parts. No run crosses from one part to the next.
    part: usize,
    /// The length of the shortest run that starts here and has [`MIN_DISTINCT_WORDS`] different words, if any has.
    min_run_length: Option<usize>,
}

pub fn repeats(files: &[Loaded]) -> Vec<Repeat<'_>> {
    let own_files = files.par_iter().filter(|file| !is_template_or_copy(file));
    let mut files: Vec<(&Loaded, Vec<ComparedWord>)> = own_files.map(|file| (file, words(file))).collect();
    // The files that are loaded most come first, so that they hold the originals.
    files.sort_by_key(|(file, _)| {
        (file.loading.on_demand, file.loading.folder.len(), Reverse(file.loading.readers.count()))
    });
    // For the hash of each window of words, the files and the positions at which it was seen.
    let mut seen: FxHashMap<u64, Vec<(usize, usize)>> = FxHashMap::default();
    let mut found = Vec::new();
    for (index, (_, words)) in files.iter().enumerate() {
        let mut taken_until = 0;
        for (at, window) in words.windows(MIN_WORDS).enumerate() {
            let key = window.iter().fold(0u64, |key, word| key.rotate_left(7) ^ word.key);
            let origins = seen.entry(key).or_default();
            if at >= taken_until {
                let runs = origins.iter().filter_map(|&origin| repeat_at(&files, origin, (index, at)));
                if let Some((end, longest)) = runs.min_by_key(|(_, repeat)| Reverse(repeat.words)) {
                    taken_until = end;
                    found.push(longest);
                }
            }
            // What only loads on demand is compared with no later file.
            origins.retain(|&(other, _)| other == index || !files[other].0.loading.on_demand);
            if origins.len() < MAX_ORIGINS {
                origins.push((index, at));
            }
        }
    }
    found
}

/// Whether a file is a template for other projects, a tool's output, or reference documentation that was copied in.
/// Nobody should edit a repeat out of those.
fn is_template_or_copy(file: &Loaded) -> bool {
    let folders = paths::directory(&file.path).to_ascii_lowercase();
    let is_in = |names: &[&str]| folders.split('/').any(|folder| names.contains(&folder.trim_matches(['_', '.'])));
    let source = file.text.as_str();
    let names_its_origin = source[..front_matter(source)].contains(": http");
    let is_only_imported = Loading::of(&file.path).is_none();
    is_in(&["template", "templates"])
        || generated_header(source).is_some()
        || (is_only_imported && (names_its_origin || is_in(&["reference", "references"])))
}

/// Compares the words at two places, each the index of a file and of a word in it. If the later place repeats the
/// earlier, returns the index of the word after the copy, and the repeat.
fn repeat_at<'a>(
    files: &[(&'a Loaded, Vec<ComparedWord>)],
    (original_index, from): (usize, usize),
    (copy_index, at): (usize, usize),
) -> Option<(usize, Repeat<'a>)> {
    let (original, original_words) = &files[original_index];
    let (file, words) = &files[copy_index];
    let is_same_file = original_index == copy_index;
    let earlier = if is_same_file { &original_words[from..at] } else { &original_words[from..] };
    // These checks spare comparing a long run that could not count, which would be done again at each of its words.
    // Two runs that are the same have enough different words at the same length.
    let min_run_length = words[at].min_run_length?;
    if earlier[0].min_run_length != Some(min_run_length) {
        return None;
    }
    // Examples in one file differ in a line or two on purpose.
    if is_same_file && words[at].in_code {
        return None;
    }
    if !is_same_file {
        // An index of skills quotes the start of each, next to its path.
        let line = original.text.line(original.text.line_at(earlier[0].bytes.start));
        if !original.loading.accompanies(&file.loading) || line.contains(&file.path) {
            return None;
        }
    }
    let run = shared(earlier, &words[at..]);
    if run.len() < min_run_length {
        return None;
    }
    let (skipped, copy) = counted(run)?;
    let earlier = &earlier[skipped..][..copy.len()];
    let repeat = repeat(file, copy, original, earlier);
    // A code block with the words of the prose beside it shows a source and its output.
    let is_shown_twice = is_same_file && earlier[0].in_code != copy[0].in_code;
    let is_needed_twice =
        repeat.words < LONG_WORDS && (repeat.bucket == Bucket::Quoted || repeat.stands_under_another_heading());
    (!is_shown_twice && !is_needed_twice).then_some((at + skipped + copy.len(), repeat))
}

impl Repeat<'_> {
    /// Whether each of the two is under a heading of its own. A reader of one section then needs it there.
    fn stands_under_another_heading(&self) -> bool {
        let ours = self.file.sections.anchor_at(self.file.text.line_at(self.bytes.start));
        let theirs = self.original.sections.anchor_at(self.original.text.line_at(self.original_start));
        // Two imported pages each have to make sense alone, even where their headings read the same.
        let are_pages = [self.file, self.original].iter().all(|file| Loading::of(&file.path).is_none());
        if self.file.path == self.original.path {
            // A line that starts in bold often serves as a heading.
            let between = &self.file.text.as_str()[self.original_start..self.bytes.start];
            ours != theirs || between.contains("\n**")
        } else {
            ours.zip(theirs).is_some_and(|(a, b)| are_pages || a != b)
        }
    }

    /// Whether the two stand under different conditions, such as "you may" and "you must never".
    pub fn stands_under_other_conditions(&self) -> bool {
        let ours = heading_and_lead_in(self.file, self.bytes.start);
        let theirs = heading_and_lead_in(self.original, self.original_start);
        ours != theirs && ours.split(' ').chain(theirs.split(' ')).any(|word| CONDITIONS.contains(&word))
    }
}

/// Returns the words of the heading over a place, and of the line that leads in to its list.
fn heading_and_lead_in(file: &Loaded, offset: usize) -> String {
    let text = &file.text;
    let line = text.line_at(offset);
    let heading = file.sections.at(line).map(|section| section.lines.start);
    let is_in_list = |line: &&str| line.chars().next().is_none_or(|c| " \t-*+".contains(c) || c.is_ascii_digit());
    let is_lead_in = |line: &&str| line.trim_end_matches(['*', '_', ' ']).ends_with(':');
    let mut above = (heading.map_or(0, |heading| heading + 1)..=line).rev().map(|line| text.line(line));
    let lead_in =
        above.next().filter(is_in_list).and_then(|_| above.find(|line| is_lead_in(line) || !is_in_list(line)));
    let parts = [heading.map(|heading| text.line(heading)), lead_in.filter(is_lead_in)];
    normalised(&parts.map(Option::unwrap_or_default).join(" "))
}

/// Returns the words at the start of `later` that `earlier` starts with too.
fn shared<'w>(earlier: &[ComparedWord], later: &'w [ComparedWord]) -> &'w [ComparedWord] {
    let same = |(a, b): &(&ComparedWord, &ComparedWord)| {
        a.key == b.key && (a.part, b.part) == (earlier[0].part, later[0].part)
    };
    &later[..earlier.iter().zip(later).take_while(same).count()]
}

/// Returns the part of a run that is worth reporting, and how many words come before it. That part is the run's whole
/// sentences, if it has any.
fn counted(run: &[ComparedWord]) -> Option<(usize, &[ComparedWord])> {
    if run[0].in_code {
        return (run.len() >= LONG_WORDS).then_some((0, run));
    }
    if let Some(first) = run.iter().position(|word| word.starts_sentence)
        && let Some(last) = run.iter().rposition(|word| word.ends_sentence)
        && let Some(sentences) = run.get(first..=last)
        && sentences.len() >= MIN_WORDS
        && run.len() - sentences.len() < MIN_WORDS
    {
        return Some((first, sentences));
    }
    (run.len() >= MIN_PARTIAL_WORDS).then_some((0, run))
}

fn repeat<'a>(file: &'a Loaded, copy: &[ComparedWord], original: &'a Loaded, earlier: &[ComparedWord]) -> Repeat<'a> {
    let is_quoted =
        |words: &[ComparedWord]| words.iter().filter(|word| word.in_code || word.in_quote).count() * 2 > words.len();
    let bucket = match copy.len() {
        _ if is_quoted(copy) || is_quoted(earlier) => Bucket::Quoted,
        LONG_WORDS.. => Bucket::Long,
        _ => Bucket::Short,
    };
    let bytes = copy[0].bytes.start..copy[copy.len() - 1].bytes.end;
    Repeat { file, bytes, original, original_start: earlier[0].bytes.start, words: copy.len(), bucket }
}

fn words(file: &Loaded) -> Vec<ComparedWord> {
    let source = file.text.as_str();
    let managed = block_markers::lines_of(&file.text);
    let document = Markdown::parse(source);
    let mut words: Vec<ComparedWord> = Vec::new();
    let mut part = 0;
    let mut was_code = false;
    for block in &document.blocks {
        let in_code = matches!(block.kind, BlockKind::Code(_));
        let is_skipped = matches!(block.kind, BlockKind::Heading(..) | BlockKind::Cell(_))
            || managed.contains(&file.text.line_at(block.bytes.start));
        if is_skipped || in_code || was_code {
            part += 1;
        }
        was_code = in_code;
        if is_skipped {
            continue;
        }
        let mut in_quote = false;
        for sentence in document.sentences(block) {
            let first = words.len();
            for word in source[sentence].split_whitespace() {
                let start = offset_in(source, word);
                in_quote |= word.trim_start_matches(['(', '*', '_']).starts_with(['"', '“']);
                let bare = bare(word);
                if !bare.is_empty() {
                    words.push(ComparedWord {
                        key: xxh3_64(bare.as_bytes()),
                        bytes: start..start + word.len(),
                        starts_sentence: false,
                        ends_sentence: false,
                        in_code,
                        in_quote: in_quote || block.kind == BlockKind::Quote,
                        part,
                        min_run_length: None,
                    });
                }
                in_quote &= !word.trim_end_matches([')', '*', '_', '.', ',', ';', ':']).ends_with(['"', '”']);
            }
            if let Some(word) = words[first..].first_mut() {
                word.starts_sentence = true;
            }
            if let Some(word) = words[first..].last_mut() {
                word.ends_sentence = true;
            }
        }
    }
    set_min_run_lengths(&mut words);
    words
}

fn set_min_run_lengths(words: &mut [ComparedWord]) {
    // This holds the next few different words from the current one on, each with the index at which it first occurs.
    let mut upcoming: Vec<(u64, usize)> = Vec::new();
    for (index, word) in words.iter_mut().enumerate().rev() {
        upcoming.retain(|&(key, _)| key != word.key);
        upcoming.insert(0, (word.key, index));
        upcoming.truncate(MIN_DISTINCT_WORDS);
        word.min_run_length = upcoming.get(MIN_DISTINCT_WORDS - 1).map(|&(_, last)| last - index + 1);
    }
}

fn bare(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Returns a text as it is compared: its words without case, markup or punctuation.
pub fn normalised(text: &str) -> String {
    text.split_whitespace().map(bare).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
