//! Verbatim runs of words among instructions that load together.

use std::cmp::Reverse;
use std::ops::Range;

use rayon::prelude::*;
use rustc_hash::{FxHashMap, FxHashSet};
use xxhash_rust::xxh3::xxh3_64;

use super::block;
use super::loading::Loaded;
use super::markdown::{BlockKind, Markdown, offset_in};
use crate::domain::defect::Bucket;

/// The shortest sentence that counts.
const MIN_WORDS: usize = 8;
/// The shortest run that counts although it holds no whole sentence.
const MIN_PARTIAL_WORDS: usize = 16;
const MIN_DISTINCT_WORDS: usize = 6;
const LONG_WORDS: usize = 30;
/// How many earlier places to try for words that occur very often.
const MAX_ORIGINS: usize = 32;

/// Words in a heading or a lead-in that change what the sentences under it mean.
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

struct Word {
    /// Without case, markup or punctuation.
    key: u64,
    bytes: Range<usize>,
    starts_sentence: bool,
    ends_sentence: bool,
    in_code: bool,
    in_quote: bool,
    /// No run crosses from one stretch to the next: a heading or a table lies between.
    stretch: usize,
}

pub fn repeats(files: &[Loaded]) -> Vec<Repeat<'_>> {
    let mut files: Vec<(&Loaded, Vec<Word>)> = files.par_iter().map(|file| (file, words(file))).collect();
    files.sort_by_key(|(file, _)| {
        (file.loading.on_demand, file.loading.folder.len(), Reverse(file.loading.readers.count()))
    });
    let mut seen: FxHashMap<u64, Vec<(usize, usize)>> = FxHashMap::default();
    let mut found = Vec::new();
    for (index, (file, words)) in files.iter().enumerate() {
        let mut taken_until = 0;
        for (at, window) in words.windows(MIN_WORDS).enumerate() {
            let key = window.iter().fold(0u64, |key, word| key.rotate_left(7) ^ word.key);
            let origins = seen.entry(key).or_default();
            let run = |&(other, from): &(usize, usize)| {
                let (original, earlier) = &files[other];
                let earlier = &earlier[from..if other == index { at } else { earlier.len() }];
                let is_together = other == index || original.loading.accompanies(&file.loading);
                // An index of skills quotes the start of each.
                let is_index =
                    || original.text.line(original.text.line_at(earlier[0].bytes.start)).contains(&file.path);
                let is_together = is_together && (other == index || !is_index());
                let (skipped, copy) = counted(shared(earlier, &words[at..]), other == index).filter(|_| is_together)?;
                Some((at + skipped + copy.len(), repeat(file, copy, original, &earlier[skipped..][..copy.len()])))
            };
            let runs = origins.iter().filter(|_| at >= taken_until).filter_map(run);
            if let Some((end, repeat)) = runs.min_by_key(|(_, repeat)| Reverse(repeat.words)) {
                taken_until = end;
                found.push(repeat);
            }
            // What only loads on demand is compared with no later file.
            origins.retain(|&(other, _)| other == index || !files[other].0.loading.on_demand);
            origins.extend((origins.len() < MAX_ORIGINS).then_some((index, at)));
        }
    }
    found
}

impl Repeat<'_> {
    /// Whether the two stand under different conditions, such as "you may" and "you must never".
    pub fn is_framed_apart(&self) -> bool {
        let frames = [frame(self.file, self.bytes.start), frame(self.original, self.original_start)];
        frames[0] != frames[1]
            && frames.iter().flat_map(|frame| frame.split(' ')).any(|word| CONDITIONS.contains(&word))
    }
}

/// The words of the heading over a place, and of the line that leads in to its list.
fn frame(file: &Loaded, offset: usize) -> String {
    let (text, line) = (&file.text, file.text.line_at(offset));
    let heading = file.sections.at(line).map(|section| section.lines.start);
    let is_in_list = |line: &&str| line.chars().next().is_none_or(|c| " \t-*+".contains(c) || c.is_ascii_digit());
    let is_lead_in = |line: &&str| line.trim_end_matches(['*', '_', ' ']).ends_with(':');
    let mut above = (heading.map_or(0, |heading| heading + 1)..=line).rev().map(|line| text.line(line));
    let lead_in =
        above.next().filter(is_in_list).and_then(|_| above.find(|line| is_lead_in(line) || !is_in_list(line)));
    let parts = [heading.map(|heading| text.line(heading)), lead_in.filter(is_lead_in)];
    normalised(&parts.map(Option::unwrap_or_default).join(" "))
}

/// The words at the start of `later` that `earlier` starts with too.
fn shared<'w>(earlier: &[Word], later: &'w [Word]) -> &'w [Word] {
    let same =
        |(a, b): &(&Word, &Word)| a.key == b.key && (a.stretch, b.stretch) == (earlier[0].stretch, later[0].stretch);
    &later[..earlier.iter().zip(later).take_while(same).count()]
}

/// The part of a run that is worth reporting, after how many words: its whole sentences if it has any.
fn counted(run: &[Word], is_in_one_file: bool) -> Option<(usize, &[Word])> {
    // A column of "Yes" repeats itself, and says nothing twice.
    if run.iter().map(|word| word.key).collect::<FxHashSet<_>>().len() < MIN_DISTINCT_WORDS {
        return None;
    }
    if run[0].in_code {
        // Examples in one file differ in a line or two on purpose.
        return (!is_in_one_file && run.len() >= LONG_WORDS).then_some((0, run));
    }
    let first = run.iter().position(|word| word.starts_sentence);
    let whole = first.zip(run.iter().rposition(|word| word.ends_sentence));
    match whole.and_then(|(first, last)| Some((first, run.get(first..=last)?))) {
        Some(whole) if whole.1.len() >= MIN_WORDS && run.len() - whole.1.len() < MIN_WORDS => Some(whole),
        _ => (run.len() >= MIN_PARTIAL_WORDS).then_some((0, run)),
    }
}

fn repeat<'a>(file: &'a Loaded, copy: &[Word], original: &'a Loaded, earlier: &[Word]) -> Repeat<'a> {
    let is_quoted =
        |words: &[Word]| words.iter().filter(|word| word.in_code || word.in_quote).count() * 2 > words.len();
    let bucket = match copy.len() {
        _ if is_quoted(copy) || is_quoted(earlier) => Bucket::Quoted,
        LONG_WORDS.. => Bucket::Long,
        _ => Bucket::Short,
    };
    let bytes = copy[0].bytes.start..copy[copy.len() - 1].bytes.end;
    Repeat { file, bytes, original, original_start: earlier[0].bytes.start, words: copy.len(), bucket }
}

fn words(file: &Loaded) -> Vec<Word> {
    let (source, managed) = (file.text.as_str(), block::lines_of(&file.text));
    let document = Markdown::parse(source);
    let (mut words, mut stretch, mut was_code): (Vec<Word>, _, _) = (Vec::new(), 0, false);
    for block in &document.blocks {
        let in_code = matches!(block.kind, BlockKind::Code(_));
        let is_skipped = matches!(block.kind, BlockKind::Heading(..) | BlockKind::Cell(_))
            || managed.contains(&file.text.line_at(block.bytes.start));
        stretch += usize::from(is_skipped | in_code | std::mem::replace(&mut was_code, in_code));
        let mut in_quote = false;
        for sentence in document.sentences(block).into_iter().filter(|_| !is_skipped) {
            let first = words.len();
            for word in source[sentence].split_whitespace() {
                let start = offset_in(source, word);
                in_quote |= word.trim_start_matches(['(', '*', '_']).starts_with(['"', '“']);
                let bare = bare(word);
                words.extend((!bare.is_empty()).then(|| Word {
                    key: xxh3_64(bare.as_bytes()),
                    bytes: start..start + word.len(),
                    starts_sentence: false,
                    ends_sentence: false,
                    in_code,
                    in_quote: in_quote || block.kind == BlockKind::Quote,
                    stretch,
                }));
                in_quote &= !word.trim_end_matches([')', '*', '_', '.', ',', ';', ':']).ends_with(['"', '”']);
            }
            words[first..].first_mut().into_iter().for_each(|word| word.starts_sentence = true);
            words[first..].last_mut().into_iter().for_each(|word| word.ends_sentence = true);
        }
    }
    words
}

fn bare(word: &str) -> String {
    word.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// A text as it is compared: its words without case, markup or punctuation.
pub fn normalised(text: &str) -> String {
    text.split_whitespace().map(bare).filter(|word| !word.is_empty()).collect::<Vec<_>>().join(" ")
}
