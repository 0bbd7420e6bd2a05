//! Finding the one marked block that this tool keeps in an instruction file.

use std::ops::Range;

use bstr::ByteSlice;

use crate::domain::Text;

pub const BEGIN: &str = "<!-- git-improve:begin -->";
pub const END: &str = "<!-- git-improve:end -->";

/// What is wrong with a file's markers.
pub struct DamagedBlock {
    /// The line at fault, counted from 1.
    pub line: u32,
    pub message: String,
}

/// Finds the lines from the opening marker to the closing one, both included.
pub fn locate<'a>(lines: impl Iterator<Item = &'a [u8]>) -> Result<Option<Range<usize>>, DamagedBlock> {
    let damaged =
        |line: usize, what: &str| DamagedBlock { line: line as u32 + 1, message: format!("damaged block: {what}") };
    let mut begin = None;
    let mut block = None;
    for (number, line) in lines.enumerate().filter(|(_, line)| line.contains_str("git-improve:")) {
        let line = line.to_str_lossy();
        match (line.trim_start_matches('\u{feff}').trim(), begin) {
            (BEGIN, None) if block.is_none() => begin = Some(number),
            (BEGIN, _) => return Err(damaged(number, "a second opening marker")),
            (END, Some(first)) => {
                begin = None;
                block = Some(first..number + 1);
            }
            (END, None) => return Err(damaged(number, &format!("this has no {BEGIN} before it"))),
            (line, _) if line.starts_with("<!--") => {
                return Err(damaged(number, &format!("the markers are {BEGIN} and {END}")));
            }
            _ => {}
        }
    }
    match begin {
        Some(first) => Err(damaged(first, &format!("this has no {END} after it"))),
        None => Ok(block),
    }
}

/// The block's lines. The range is empty if there is no block or if it is damaged, which is reported when the rules are read.
pub fn lines_of(text: &Text) -> Range<u32> {
    let block = locate(text.as_str().as_bytes().lines()).ok().flatten().unwrap_or_default();
    block.start as u32..block.end as u32
}
