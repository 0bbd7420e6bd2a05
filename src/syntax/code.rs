//! Constructs in source code, from its syntax tree.

use tree_sitter::Node;

use super::Collector;
use super::catalogue::{self, MatchTarget};
use super::grammar::{Grammar, NodeRole, Parsed, walk};
use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language, Text};

/// A longer literal is content, and cannot be a habit.
const MAX_LITERAL_BYTES: usize = 40;
const MAX_BLOCK_BYTES: usize = 400;
/// How far up the tree to look for an enclosing function. The bound keeps deep nesting linear.
const MAX_ANCESTORS: usize = 200;

pub(super) fn collect(parsed: &Parsed, found: &mut Collector<'_>) {
    let mut reader = CodeVisitor { grammar: parsed.grammar, text: &parsed.code, found };
    walk(parsed.tree.root_node(), |node, field, ancestors| reader.visit(node, field, ancestors));
}

struct CodeVisitor<'a, 'f> {
    grammar: &'static Grammar,
    text: &'a Text,
    found: &'a mut Collector<'f>,
}

impl<'a> CodeVisitor<'a, '_> {
    /// Collects a node's constructs, and returns whether to descend into it.
    fn visit(&mut self, node: Node<'_>, field: Option<&str>, ancestors: &[Node<'_>]) -> bool {
        let line = row(node);
        if !self.found.wants_any(line, node.end_position().row as u32) {
            return false;
        }
        let kind = self.grammar.kind(node);
        self.match_catalogue(node);
        let in_annotation = || ancestors.last().is_some_and(|&parent| self.role(parent) == NodeRole::Annotation);
        match kind.role {
            NodeRole::Comment => {
                self.comment(node, ancestors);
                return false;
            }
            NodeRole::Import => {
                self.import(node, ancestors);
                return false;
            }
            NodeRole::Literal if self.is_docstring(node, ancestors) => self.found.catalogued(line, "doc-comment", None),
            NodeRole::Call => self.call(node, ancestors),
            NodeRole::Element => self.element(node),
            NodeRole::Pair => self.pair(node),
            NodeRole::Decorator => self.decorator(node),
            NodeRole::Type => self.type_name(node, ancestors),
            NodeRole::Identifier if field == Some("type") || in_annotation() => self.type_name(node, ancestors),
            _ => {}
        }
        true
    }

    fn match_catalogue(&mut self, node: Node<'_>) {
        for (id, matcher) in &self.grammar.kind(node).matchers {
            let source = self.source(node);
            if matcher.on == MatchTarget::Node && matcher.is_match(source.lines().next().unwrap_or_default()) {
                self.found.catalogued(row(node), id, None);
            }
            if matcher.on == MatchTarget::Block && source.len() <= MAX_BLOCK_BYTES && matcher.is_match(source) {
                // A fix to an empty handler changes its body, and may well leave its first line alone.
                let up_to_last_word = source.trim_end_matches(|c| !is_word_char(c));
                self.found.catalogued(row(node) + up_to_last_word.matches('\n').count() as u32, id, None);
            }
        }
    }

    fn source(&self, node: Node<'_>) -> &'a str {
        self.text.as_str().get(node.byte_range()).unwrap_or_default()
    }

    fn role(&self, node: Node<'_>) -> NodeRole {
        self.grammar.kind(node).role
    }

    /// Adds a construct that is not in the catalogue, and goes by its name in the code.
    fn named(&mut self, line: u32, kind: ConstructKind, name: &str, context: Option<&'static str>) {
        if !name.is_empty() {
            self.found.push(line, Construct::new(self.found.language, kind, name), context);
        }
    }

    fn in_function(&self, ancestors: &[Node<'_>]) -> bool {
        ancestors.iter().rev().take(MAX_ANCESTORS).any(|&node| self.grammar.kind(node).is_function)
    }

    /// The words for the innermost enclosing syntax that starts on this line, if `languages.toml` has any for it.
    fn context(&self, line: u32, ancestors: &[Node<'_>]) -> Option<&'static str> {
        let on_this_line = ancestors.iter().rev().take(MAX_ANCESTORS).take_while(|&&node| row(node) == line);
        on_this_line.filter_map(|&node| self.grammar.kind(node).context).next()
    }

    fn comment(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        let line = row(node);
        let lead = self.text.as_str().get(self.text.offset(line)..node.start_byte()).unwrap_or_default();
        // A comment in JSX sits in braces of its own.
        let trailing = !matches!(lead.trim(), "" | "{");
        self.found.comment(line, self.source(node), trailing, self.in_function(ancestors));
    }

    fn is_docstring(&self, node: Node<'_>, ancestors: &[Node<'_>]) -> bool {
        self.found.language == Language::Python
            && self.source(node).starts_with("\"\"\"")
            && ancestors
                .last()
                .is_some_and(|parent| matches!(parent.kind(), "expression_statement" | "block" | "module"))
    }

    fn import(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        if self.in_function(ancestors) {
            self.found.catalogued(row(node), "import-in-function", None);
            return;
        }
        walk(node, |part, _, _| {
            let kind = self.grammar.kind(part);
            if kind.role == NodeRole::Comment {
                self.comment(part, &[]);
            } else if kind.is_imported {
                self.named(row(part), ConstructKind::Import, self.source(part), None);
            }
            !kind.is_imported
        });
    }

    fn call(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        let Some((callee, arguments)) = self.callee_and_arguments(node) else { return };
        let mut path = dotted_suffix(self.text.as_str().get(node.start_byte()..callee.end_byte()).unwrap_or_default());
        if node.kind() == "macro_invocation" {
            path.push('!');
        }
        let line = callee.end_position().row as u32;
        let context = self.context(line, ancestors);
        // In other languages, such as Kotlin, `require` checks a condition.
        let imports_by_calling = matches!(self.found.language, Language::TypeScript | Language::Ruby);
        if imports_by_calling && matches!(&*path, "require" | "require_relative") && self.in_function(ancestors) {
            self.found.catalogued(line, "import-in-function", None);
            return;
        }
        for id in catalogue::matching(self.found.language, MatchTarget::Call, &path) {
            self.found.catalogued(line, id, context);
        }
        let name = callee_without_variables(&path);
        self.named(line, ConstructKind::Call, name, context);
        let mut first = arguments.and_then(|arguments| arguments.named_child(0));
        // These grammars wrap each argument in a node of its own.
        if matches!(self.found.language, Language::CSharp | Language::Kotlin | Language::Swift | Language::Php) {
            first = first.and_then(|argument| argument.named_child(0));
        }
        if let Some(literal) = first.and_then(|first| self.literal(first)).filter(|_| !name.is_empty()) {
            self.named(line, ConstructKind::CallWith, &format!("{name}({literal})"), context);
        }
    }

    fn callee_and_arguments<'t>(&self, call: Node<'t>) -> Option<(Node<'t>, Option<Node<'t>>)> {
        if matches!(self.found.language, Language::Kotlin | Language::Swift) {
            // The callee is followed by a suffix, which has the arguments, a trailing closure or a subscript.
            let suffix = call.named_child(1)?;
            if self.source(suffix).starts_with('[') {
                return None;
            }
            let arguments = suffix.named_children(&mut suffix.walk()).find(|part| part.kind() == "value_arguments");
            return Some((call.named_child(0)?, arguments));
        }
        if self.found.language == Language::Php && call.kind() == "object_creation_expression" {
            return Some((call.named_child(0)?, call.named_child(1)));
        }
        let callee_fields = ["function", "method", "name", "macro", "constructor", "type"];
        let callee = callee_fields.iter().find_map(|field| call.child_by_field_name(field))?;
        Some((callee, call.child_by_field_name("arguments")))
    }

    /// A JSX element, which counts as a call.
    fn element(&mut self, node: Node<'_>) {
        if let Some(name) = node.child_by_field_name("name") {
            self.named(row(node), ConstructKind::Call, &format!("<{}>", self.source(name)), None);
        }
    }

    /// A keyword argument, a field or an attribute whose value is a literal.
    fn pair(&mut self, node: Node<'_>) {
        let (Some(key), Some(value)) = (node.named_child(0), node.named_child(1)) else { return };
        let name = self.source(key).trim_matches(|c| !is_word_char(c));
        if let Some(literal) = self.literal(value).filter(|_| name.len() <= MAX_LITERAL_BYTES) {
            self.named(row(node), ConstructKind::Argument, &format!("{name}={literal}"), None);
        }
    }

    fn literal(&self, mut node: Node<'_>) -> Option<&'a str> {
        if matches!(node.kind(), "jsx_expression" | "literal_element") {
            node = node.named_child(0)?;
        }
        let source = self.source(node);
        (self.role(node) == NodeRole::Literal && source.len() <= MAX_LITERAL_BYTES && !source.contains('\n'))
            .then_some(source)
    }

    fn decorator(&mut self, node: Node<'_>) {
        let source = self.source(node).trim_start_matches('@');
        let name = source.split(|c| !is_word_char(c) && c != '.' && c != ':').next().unwrap_or_default();
        self.named(row(node), ConstructKind::Decorator, name, None);
    }

    fn type_name(&mut self, node: Node<'_>, ancestors: &[Node<'_>]) {
        // Kotlin's and Swift's grammars take the name of an annotation for a type, and each part of a package's name too.
        if matches!(self.found.language, Language::Kotlin | Language::Swift) {
            let names_an_annotation =
                ancestors.iter().rev().take(3).any(|&ancestor| self.role(ancestor) == NodeRole::Decorator);
            let is_qualifier = node.next_sibling().is_some_and(|next| next.kind() == ".");
            // The `Any` of `<T : Any>` is a bound that rules out null, and is the type of no value.
            let is_bound = ancestors.iter().rev().take(2).any(|ancestor| ancestor.kind() == "type_parameter");
            if names_an_annotation || is_qualifier || is_bound {
                return;
            }
        }
        let line = row(node);
        let name = self.source(node);
        let context = self.context(line, ancestors);
        match catalogue::matching(self.found.language, MatchTarget::Type, name).next() {
            Some(id) => self.found.catalogued(line, id, context),
            None => self.named(line, ConstructKind::Type, name, context),
        }
    }
}

fn row(node: Node<'_>) -> u32 {
    node.start_position().row as u32
}

/// The dotted names that end a callee, without type arguments: `a.b().c::d<T>` gives `.c.d`.
fn dotted_suffix(callee: &str) -> String {
    // The callee is read backwards. `depth` counts the angle brackets that are open.
    let mut depth = 0u32;
    let mut reversed = String::new();
    for c in callee.chars().rev().take(200) {
        match c {
            '>' if reversed.is_empty() || depth > 0 => depth += 1,
            '<' if depth > 0 => depth -= 1,
            _ if depth > 0 => {}
            '?' | '!' if reversed.is_empty() => reversed.push(c),
            '.' | ':' | '>' | '-' | '?' | '&' if reversed.is_empty() || reversed.ends_with('.') => {}
            '.' | ':' | '>' => reversed.push('.'),
            c if is_word_char(c) || c == '$' => reversed.push(c),
            _ => break,
        }
    }
    reversed.chars().rev().collect()
}

/// The last name of a dotted path, since the names of variables vary. A receiver that is a type is kept, as in
/// `Thread.Sleep`.
fn callee_without_variables(path: &str) -> &str {
    let mut segments = path.rsplit('.');
    let name = segments.next().unwrap_or_default();
    match segments.next().filter(|receiver| receiver.starts_with(char::is_uppercase)) {
        Some(receiver) => &path[path.len() - name.len() - receiver.len() - 1..],
        None => name,
    }
}

/// The bare name that a call construct calls.
pub fn callee_name(construct: &Construct) -> Option<&str> {
    let name = construct.name.rsplit('.').next()?.trim_matches(['<', '>', '!', '?']);
    (construct.kind == ConstructKind::Call).then_some(name)
}
