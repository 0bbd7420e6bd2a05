//! The grammars compiled in, and the role each node kind plays, read from `languages.toml`.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::{LazyLock, OnceLock};

use ast_grep_language::{LanguageExt, SupportLang};
use serde::Deserialize;
use tree_sitter::{Node, ParseOptions, Parser, Tree};

use super::catalogue::{self, CatalogueMatcher};
use super::embedded;
use crate::domain::{Language, Text, paths};

/// The one list of enabled grammars. A grammar that is compiled out panics when it is asked for.
pub(super) const ENABLED: [(SupportLang, Language); 14] = [
    (SupportLang::Python, Language::Python),
    (SupportLang::TypeScript, Language::TypeScript),
    (SupportLang::Tsx, Language::TypeScript),
    (SupportLang::JavaScript, Language::TypeScript),
    (SupportLang::Go, Language::Go),
    (SupportLang::Rust, Language::Rust),
    (SupportLang::CSharp, Language::CSharp),
    (SupportLang::Java, Language::Java),
    (SupportLang::Ruby, Language::Ruby),
    (SupportLang::Cpp, Language::C),
    (SupportLang::C, Language::C),
    (SupportLang::Kotlin, Language::Kotlin),
    (SupportLang::Swift, Language::Swift),
    (SupportLang::Php, Language::Php),
];

/// Stops a parse that goes quadratic. It counts the parser's own checkpoints, so it ends alike on every machine.
const MAX_CHECKPOINTS: u32 = 200_000;

/// One table of `languages.toml`: the names of the node kinds that play each role.
#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(super) struct LanguageKinds {
    functions: Vec<String>,
    definitions: Vec<String>,
    calls: Vec<String>,
    elements: Vec<String>,
    pairs: Vec<String>,
    types: Vec<String>,
    annotations: Vec<String>,
    decorators: Vec<String>,
    imports: Vec<String>,
    imported: Vec<String>,
    literals: Vec<String>,
    contexts: BTreeMap<String, String>,
}

pub(super) static KINDS: LazyLock<BTreeMap<Language, LanguageKinds>> =
    LazyLock::new(|| toml::from_str(include_str!("languages.toml")).expect("a test parses the language table"));

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum NodeRole {
    Comment,
    Call,
    Element,
    Pair,
    Type,
    Annotation,
    Decorator,
    Import,
    Literal,
    Identifier,
    Other,
}

/// All that is known of one node kind.
pub(super) struct NodeKind {
    pub role: NodeRole,
    pub is_function: bool,
    pub is_definition: bool,
    pub is_imported: bool,
    pub context: Option<&'static str>,
    pub matchers: Vec<(&'static str, &'static CatalogueMatcher)>,
}

static UNKNOWN: NodeKind = NodeKind {
    role: NodeRole::Other,
    is_function: false,
    is_definition: false,
    is_imported: false,
    context: None,
    matchers: Vec::new(),
};

pub(super) struct Grammar {
    parser_language: tree_sitter::Language,
    pub kinds: Vec<NodeKind>,
}

/// What there is to parse in a file.
pub(super) struct Source {
    /// The index of its grammar in [`ENABLED`].
    pub dialect: usize,
    /// The file's text, with spaces in place of any markup round its code.
    pub code: Text,
}

impl Source {
    /// `None` for a file with no grammar.
    pub fn of(path: &str, text: &Text) -> Option<Self> {
        let embedded = embedded::code_in(path, text);
        let has_jsx = embedded.as_ref().is_some_and(|embedded| embedded.has_jsx);
        let dialect = if has_jsx { index_of(SupportLang::Tsx)? } else { dialect_of(path)? };
        Some(Self { dialect, code: embedded.map_or_else(|| text.clone(), |embedded| embedded.text) })
    }
}

/// A file's syntax tree, with the grammar that made it.
#[derive(Clone)]
pub(super) struct Parsed {
    pub grammar: &'static Grammar,
    pub code: Text,
    pub tree: Tree,
}

impl Parsed {
    /// `None` for a file with no grammar, and if the parse was stopped for taking too long.
    pub fn of(path: &str, text: &Text) -> Option<Self> {
        let Source { dialect, code } = Source::of(path, text)?;
        let grammar = Grammar::at(dialect);
        Some(Self { grammar, tree: grammar.parse(&code)?, code })
    }
}

/// The index in [`ENABLED`] of a file's grammar.
pub(super) fn dialect_of(path: &str) -> Option<usize> {
    let wanted = match paths::extension(path) {
        "tsx" => SupportLang::Tsx,
        "js" | "jsx" | "mjs" | "cjs" => SupportLang::JavaScript,
        "c" => SupportLang::C,
        _ => return ENABLED.iter().position(|&(_, language)| language == Language::of(path)),
    };
    index_of(wanted)
}

fn index_of(wanted: SupportLang) -> Option<usize> {
    ENABLED.iter().position(|&(dialect, _)| dialect == wanted)
}

impl Grammar {
    pub fn at(dialect: usize) -> &'static Self {
        static GRAMMARS: [OnceLock<Grammar>; ENABLED.len()] = [const { OnceLock::new() }; ENABLED.len()];
        GRAMMARS[dialect].get_or_init(|| Self::new(ENABLED[dialect].0, ENABLED[dialect].1))
    }

    fn new(dialect: SupportLang, language: Language) -> Self {
        let parser_language = dialect.get_ts_language();
        let kinds = (0..parser_language.node_kind_count() as u16).map(|id| {
            let name = parser_language.node_kind_for_id(id).filter(|_| parser_language.node_kind_is_named(id));
            KINDS[&language].describe(name.unwrap_or_default(), language)
        });
        Self { kinds: kinds.collect(), parser_language }
    }

    pub fn kind(&self, node: Node<'_>) -> &NodeKind {
        self.kinds.get(usize::from(node.kind_id())).unwrap_or(&UNKNOWN)
    }

    fn parse(&self, text: &Text) -> Option<Tree> {
        thread_local! {
            /// A parser keeps its buffers from one file to the next.
            static PARSER: RefCell<Parser> = RefCell::default();
        }
        PARSER.with_borrow_mut(|parser| self.parse_with(parser, text))
    }

    fn parse_with(&self, parser: &mut Parser, text: &Text) -> Option<Tree> {
        // This also discards what is left of a parse that was stopped.
        parser.set_language(&self.parser_language).ok()?;
        let bytes = text.as_str().as_bytes();
        let mut checkpoints = 0;
        let mut keep_going = |_: &tree_sitter::ParseState| {
            checkpoints += 1;
            if checkpoints > MAX_CHECKPOINTS { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let options = ParseOptions::new().progress_callback(&mut keep_going);
        parser.parse_with_options(&mut |offset, _| bytes.get(offset..).unwrap_or_default(), None, Some(options))
    }
}

impl LanguageKinds {
    fn roles(&self) -> [(&[String], NodeRole); 8] {
        [
            (&self.calls, NodeRole::Call),
            (&self.elements, NodeRole::Element),
            (&self.pairs, NodeRole::Pair),
            (&self.types, NodeRole::Type),
            (&self.annotations, NodeRole::Annotation),
            (&self.decorators, NodeRole::Decorator),
            (&self.imports, NodeRole::Import),
            (&self.literals, NodeRole::Literal),
        ]
    }

    fn describe(&'static self, name: &str, language: Language) -> NodeKind {
        let listed = |kinds: &[String]| kinds.iter().any(|kind| kind == name);
        let role = match name {
            "comment" | "line_comment" | "block_comment" | "multiline_comment" => NodeRole::Comment,
            "identifier" => NodeRole::Identifier,
            _ => self.roles().into_iter().find(|(kinds, _)| listed(kinds)).map_or(NodeRole::Other, |(_, role)| role),
        };
        let mut matchers = Vec::new();
        for entry in catalogue::entries() {
            for matcher in &entry.matchers {
                if matcher.applies_to(language) && listed(&matcher.kinds) {
                    matchers.push((entry.id.as_str(), matcher));
                }
            }
        }
        NodeKind {
            role,
            is_function: listed(&self.functions),
            is_definition: listed(&self.definitions),
            is_imported: listed(&self.imported),
            context: self.contexts.get(name).map(String::as_str),
            matchers,
        }
    }

    #[cfg(test)]
    pub fn names(&self) -> impl Iterator<Item = &String> {
        let by_role = self.roles().into_iter().flat_map(|(kinds, _)| kinds);
        by_role.chain(&self.functions).chain(&self.definitions).chain(&self.imported).chain(self.contexts.keys())
    }
}

/// The field that a node fills in its parent, as most grammars would have it. Kotlin's grammar names hardly any, and
/// Swift's leaves some bodies unnamed and calls a function's return type its name.
pub(super) fn usual_field<'f>(node: Node<'_>, field: Option<&'f str>, parent: Node<'_>) -> Option<&'f str> {
    match (parent.kind(), node.kind()) {
        ("function_declaration" | "variable_declaration", "simple_identifier")
        | ("class_declaration" | "object_declaration", "type_identifier") => Some("name"),
        (_, "function_body" | "class_body" | "enum_class_body" | "statements") => Some("body"),
        (_, "user_type") => None,
        _ => field,
    }
}

/// The child that fills a field, by its own grammar or else by [`usual_field`].
pub(super) fn child_in<'t>(node: Node<'t>, field: &str) -> Option<Node<'t>> {
    let fills_it = |&child: &Node<'t>| usual_field(child, None, node) == Some(field);
    node.child_by_field_name(field).or_else(|| node.named_children(&mut node.walk()).find(fills_it))
}

/// Visits nodes in order without recursion, with each node's field name and its ancestors.
/// The visitor says whether to descend.
pub(super) fn walk<'t>(root: Node<'t>, mut visit: impl FnMut(Node<'t>, Option<&str>, &[Node<'t>]) -> bool) {
    let mut cursor = root.walk();
    let mut ancestors = Vec::new();
    loop {
        let node = cursor.node();
        if node.is_named() && visit(node, cursor.field_name(), &ancestors) && cursor.goto_first_child() {
            ancestors.push(node);
            continue;
        }
        while !cursor.goto_next_sibling() {
            if ancestors.pop().is_none() || !cursor.goto_parent() {
                return;
            }
        }
    }
}
