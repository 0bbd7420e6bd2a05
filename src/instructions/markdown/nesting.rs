//! How the blocks of a Markdown file nest: which list an item is in, and what stands before and after it.

use std::ops::Range;

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

use super::source::{EXTENSIONS, ends_with_full_stop, without_wrappers};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockNodeKind {
    Document,
    Heading,
    Paragraph,
    BulletList,
    NumberedList,
    Item,
    /// A quotation, a code block, a table, a block of HTML or a horizontal rule.
    Other,
}

struct NodeData {
    kind: BlockNodeKind,
    /// The place of the block, without the white space around it.
    bytes: Range<usize>,
    parent: Option<usize>,
    children: Vec<usize>,
}

/// The blocks of a file as a tree. The first node is the document.
pub struct BlockTree<'a> {
    source: &'a str,
    nodes: Vec<NodeData>,
}

/// One block of a [`BlockTree`].
#[derive(Clone, Copy)]
pub struct BlockNode<'a> {
    tree: &'a BlockTree<'a>,
    index: usize,
}

impl<'a> BlockTree<'a> {
    pub fn parse(source: &'a str) -> Self {
        let visible = without_wrappers(source);
        let document =
            NodeData { kind: BlockNodeKind::Document, bytes: 0..source.len(), parent: None, children: vec![] };
        let mut tree = Self { source, nodes: vec![document] };
        let mut current = 0;
        for (event, bytes) in Parser::new_ext(&visible, EXTENSIONS).into_offset_iter() {
            match event {
                Event::Start(tag) => {
                    if let Some(kind) = kind_of(Tag::to_end(&tag)) {
                        current = tree.add(current, kind, trimmed(&visible, bytes));
                    }
                }
                Event::End(tag) if kind_of(tag).is_some() => current = tree.nodes[current].parent.unwrap_or(0),
                Event::Rule => {
                    tree.add(current, BlockNodeKind::Other, trimmed(&visible, bytes));
                }
                _ => {}
            }
        }
        tree
    }

    fn add(&mut self, parent: usize, kind: BlockNodeKind, bytes: Range<usize>) -> usize {
        let index = self.nodes.len();
        self.nodes.push(NodeData { kind, bytes, parent: Some(parent), children: Vec::new() });
        self.nodes[parent].children.push(index);
        index
    }

    /// Returns the innermost block around an offset. The first paragraph of a list item counts as the item.
    pub fn node_at(&'a self, offset: usize) -> BlockNode<'a> {
        let mut node = BlockNode { tree: self, index: 0 };
        loop {
            let children = &node.data().children;
            let position = children.partition_point(|&child| self.nodes[child].bytes.end <= offset);
            let Some(child) = children.get(position).map(|&index| node.with_index(index)) else { return node };
            let opens_item =
                node.kind() == BlockNodeKind::Item && position == 0 && child.kind() == BlockNodeKind::Paragraph;
            if opens_item || !child.bytes().contains(&offset) {
                return node;
            }
            node = child;
        }
    }
}

impl<'a> BlockNode<'a> {
    fn data(self) -> &'a NodeData {
        &self.tree.nodes[self.index]
    }

    fn with_index(self, index: usize) -> Self {
        Self { tree: self.tree, index }
    }

    pub fn kind(self) -> BlockNodeKind {
        self.data().kind
    }

    pub fn bytes(self) -> Range<usize> {
        self.data().bytes.clone()
    }

    /// Returns the block as it is written, without the bullet or number if it is a list item.
    pub fn text(self) -> &'a str {
        let text = &self.tree.source[self.bytes()];
        if self.kind() != BlockNodeKind::Item {
            return text;
        }
        text.split_once(char::is_whitespace).map_or("", |(_marker, rest)| rest.trim_start())
    }

    pub fn parent(self) -> Option<Self> {
        self.data().parent.map(|index| self.with_index(index))
    }

    pub fn children(self) -> impl Iterator<Item = Self> {
        self.data().children.iter().map(move |&index| self.with_index(index))
    }

    /// Returns this block and then each block that it is nested in.
    pub fn ancestors(self) -> impl Iterator<Item = Self> {
        std::iter::successors(Some(self), |node| node.parent())
    }

    fn sibling(self, distance: isize) -> Option<Self> {
        let siblings = &self.parent()?.data().children;
        let position = siblings.binary_search(&self.index).ok()?.checked_add_signed(distance)?;
        siblings.get(position).map(|&index| self.with_index(index))
    }

    pub fn previous(self) -> Option<Self> {
        self.sibling(-1)
    }

    pub fn next(self) -> Option<Self> {
        self.sibling(1)
    }

    /// Whether only white space lies between this block and the one before it, and no tag such as `<production>`.
    pub fn adjoins_previous(self) -> bool {
        let gap = self.previous().and_then(|previous| self.tree.source.get(previous.bytes().end..self.bytes().start));
        gap.is_some_and(|gap| gap.trim().is_empty())
    }

    /// Whether this is a paragraph that introduces what follows it: it is in bold, or has no full stop at its end.
    pub fn is_lead_in(self) -> bool {
        let text = self.text();
        let is_emphasised = text.starts_with(['*', '_']) && text.ends_with(['*', '_']);
        self.kind() == BlockNodeKind::Paragraph && (is_emphasised || !ends_with_full_stop(text))
    }
}

/// Returns `None` for inline markup, and for the rows and cells of a table.
fn kind_of(tag: TagEnd) -> Option<BlockNodeKind> {
    match tag {
        TagEnd::Heading(_) => Some(BlockNodeKind::Heading),
        TagEnd::Paragraph => Some(BlockNodeKind::Paragraph),
        TagEnd::List(false) => Some(BlockNodeKind::BulletList),
        TagEnd::List(true) => Some(BlockNodeKind::NumberedList),
        TagEnd::Item => Some(BlockNodeKind::Item),
        TagEnd::BlockQuote(_) | TagEnd::CodeBlock | TagEnd::Table | TagEnd::HtmlBlock => Some(BlockNodeKind::Other),
        _ => None,
    }
}

fn trimmed(text: &str, bytes: Range<usize>) -> Range<usize> {
    let part = text.get(bytes.clone()).unwrap_or_default();
    let start = bytes.start + part.len() - part.trim_ascii_start().len();
    start..start + part.trim_ascii().len()
}
