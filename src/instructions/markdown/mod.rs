//! Reading Markdown: its sentences and links, how its blocks nest, and its code fences and front matter.

mod document;
mod nesting;
mod source;

pub use self::document::{BlockKind, Markdown, TextBlock};
pub use self::nesting::{BlockNode, BlockNodeKind, BlockTree};
pub use self::source::{Fences, fence, front_matter, offset_in};
