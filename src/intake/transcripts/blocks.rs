//! Cutting a stream into blocks of whole lines, in bounded memory.

use std::io::{self, Read};

/// A block of this size is decoded while it is still in the processor's cache.
const BLOCK_BYTES: usize = 256 << 10;
/// A longer line is an image or a dump. It is skipped, and counted.
pub const MAX_LINE_BYTES: usize = 16 << 20;
/// A transcript that is one JSON document has to be held whole.
pub const MAX_DOCUMENT_BYTES: usize = 64 << 20;
const ZSTD_MAGIC: [u8; 4] = [0x28, 0xb5, 0x2f, 0xfd];

pub enum LineBlock {
    /// Whole lines, except that the last line of a stream may lack its newline.
    Lines(Vec<u8>),
    /// One line that was too long to keep.
    Oversized,
}

pub struct BlockReader {
    stream: Box<dyn Read + Send>,
    /// The start of the next line.
    rest: Vec<u8>,
    is_over: bool,
    /// The error that ended the stream early. All that was read before it is still returned.
    pub error: Option<io::Error>,
}

impl BlockReader {
    /// Decompresses the stream if it needs that.
    pub fn new(mut stream: impl Read + Send + 'static) -> io::Result<Self> {
        let mut rest = Vec::new();
        stream.by_ref().take(ZSTD_MAGIC.len() as u64).read_to_end(&mut rest)?;
        let stream: Box<dyn Read + Send> = if rest == ZSTD_MAGIC {
            Box::new(zstd::Decoder::new(io::Cursor::new(std::mem::take(&mut rest)).chain(stream))?)
        } else {
            Box::new(stream)
        };
        Ok(Self { stream, rest, is_over: false, error: None })
    }

    fn fill(&mut self, buffer: &mut Vec<u8>) {
        buffer.reserve(BLOCK_BYTES);
        let read = self.stream.by_ref().take(BLOCK_BYTES as u64).read_to_end(buffer);
        self.is_over = !matches!(read, Ok(BLOCK_BYTES));
        self.error = read.err();
    }

    /// Returns `start` and all that follows it, unless that is too large.
    pub fn document(&mut self, mut start: Vec<u8>) -> Option<Vec<u8>> {
        start.append(&mut self.rest);
        while !self.is_over && start.len() <= MAX_DOCUMENT_BYTES {
            self.fill(&mut start);
        }
        if start.len() <= MAX_DOCUMENT_BYTES { Some(start) } else { None }
    }

    fn skip_line(&mut self, mut buffer: Vec<u8>) {
        while !self.is_over {
            buffer.clear();
            self.fill(&mut buffer);
            if let Some(end) = memchr::memchr(b'\n', &buffer) {
                self.rest = buffer[end + 1..].to_vec();
                break;
            }
        }
    }
}

impl Iterator for BlockReader {
    type Item = LineBlock;

    fn next(&mut self) -> Option<LineBlock> {
        let mut buffer = std::mem::take(&mut self.rest);
        let mut searched = 0;
        while !self.is_over {
            self.fill(&mut buffer);
            if self.is_over {
                break;
            }
            match memchr::memrchr(b'\n', &buffer[searched..]) {
                Some(end) => {
                    self.rest = buffer.split_off(searched + end + 1);
                    break;
                }
                None if buffer.len() > MAX_LINE_BYTES => {
                    self.skip_line(buffer);
                    return Some(LineBlock::Oversized);
                }
                None => searched = buffer.len(),
            }
        }
        if buffer.is_empty() { None } else { Some(LineBlock::Lines(buffer)) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_hold_every_line_whole_but_the_oversized() {
        let line = |length: usize| [vec![b'x'; length], vec![b'\n']].concat();
        let before = [line(3), line(BLOCK_BYTES - 1), line(2 * BLOCK_BYTES)].concat();
        let after = [line(5), line(BLOCK_BYTES), b"cut".to_vec()].concat();
        let all = [&before[..], &line(MAX_LINE_BYTES + 2 * BLOCK_BYTES), &after].concat();
        for stream in [zstd::encode_all(&all[..], 1).unwrap(), all] {
            let bytes = |block| if let LineBlock::Lines(bytes) = block { bytes } else { b"skipped\n".to_vec() };
            let blocks: Vec<Vec<u8>> = BlockReader::new(io::Cursor::new(stream)).unwrap().map(bytes).collect();
            assert!(blocks[..blocks.len() - 1].iter().all(|block| block.ends_with(b"\n")));
            assert!(blocks.concat() == [&before[..], b"skipped\n", &after].concat());
        }
    }
}
