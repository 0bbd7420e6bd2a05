//! The definitions in a source file, and the lines that each spans.

use std::ops::Range;

use tree_sitter::{Node, Tree};

use super::Document;
use super::grammar::{Grammar, Parsed, child_in, usual_field, walk};
use crate::domain::Text;
use crate::domain::words::shorten;

const TYPE_WORDS: [&str; 10] =
    ["class", "struct", "interface", "enum", "trait", "impl", "module", "mod", "record", "union"];

pub struct Outline<'a> {
    text: &'a Text,
    grammar: &'static Grammar,
    tree: Tree,
}

pub struct Definition {
    /// Its name, after those of the definitions around it, as in `Cart.total`.
    pub name: String,
    /// Counted from 0.
    pub lines: Range<u32>,
}

/// The definitions that hold the wanted lines, which must be sorted, and perhaps others. This is far cheaper than
/// finding all of them, but a definition's lines may end early.
pub fn definitions_around(path: &str, text: &Text, wanted: &[Range<u32>]) -> Vec<Definition> {
    let focused = || {
        let document = Document::focused(path, text, wanted)?;
        let outline = Outline::of(&document.text, document.parsed.clone()?);
        // A name that quotes a block may lack some of its statements.
        let placed = |Definition { name, lines }| {
            let lines = document.number_of(lines.start)..document.number_of(lines.end - 1) + 1;
            (!name.contains('{')).then_some(Definition { name, lines })
        };
        outline.definitions().into_iter().map(placed).collect::<Option<_>>()
    };
    focused().or_else(|| Some(Outline::parse(path, text)?.definitions())).unwrap_or_default()
}

impl<'a> Outline<'a> {
    /// `None` for a file with no grammar.
    pub fn parse(path: &str, text: &'a Text) -> Option<Self> {
        Some(Self::of(text, Parsed::of(path, text)?))
    }

    fn of(text: &'a Text, parsed: Parsed) -> Self {
        Self { text, grammar: parsed.grammar, tree: parsed.tree }
    }

    /// Functions, types and labelled callbacks such as tests, each before those inside it.
    pub fn definitions(&self) -> Vec<Definition> {
        let mut found: Vec<Definition> = Vec::new();
        // For each definition that encloses the current node, the byte at which it ends and its index in `found`.
        let mut open: Vec<(usize, usize)> = Vec::new();
        walk(self.tree.root_node(), |node, _, ancestors| {
            while open.pop_if(|(end, _)| *end <= node.start_byte()).is_some() {}
            let Some((name, whole)) = self.label(node, ancestors, open.is_empty()) else { return true };
            let outer = open.last().map(|&(_, index)| format!("{}.", found[index].name)).unwrap_or_default();
            open.push((node.end_byte(), found.len()));
            found.push(Definition { name: shorten(&(outer + &name), 200), lines: lines(whole) });
            true
        });
        found
    }

    /// What a definition is called, and the node that holds all of it.
    fn label<'t>(&self, node: Node<'t>, ancestors: &[Node<'t>], is_outermost: bool) -> Option<(String, Node<'t>)> {
        let is_type = || {
            let has_type_word = node.kind().split('_').any(|word| TYPE_WORDS.contains(&word));
            (has_type_word || node.kind() == "object_declaration") && child_in(node, "body").is_some()
        };
        if !self.grammar.kind(node).is_function && !is_type() {
            return None;
        }
        let parent = *ancestors.last()?;
        let declared = std::iter::successors(node.child_by_field_name("declarator"), |node| {
            node.child_by_field_name("declarator")
        });
        let own = child_in(node, "name").or(declared.last()).or(node.child_by_field_name("type"));
        if let Some(name) = own.or(parent.child_by_field_name("name").filter(|_| is_declaration(parent))) {
            return Some((
                self.source(name).into(),
                if parent.kind().starts_with("decorated") { parent } else { node },
            ));
        }
        // An anonymous callback is named for the call that takes it, as in `test("logs in")`.
        let is_call = |kind: &str| kind.contains("call") && kind != "call_suffix";
        let call = *ancestors.iter().rev().take(3).find(|ancestor| is_call(ancestor.kind()))?;
        let lead = self.text.as_str().get(call.start_byte()..node.start_byte())?;
        let lead = lead.split_whitespace().collect::<Vec<_>>().join(" ");
        let lead = lead.trim_end_matches([',', '(']);
        let closing = if lead.matches('(').count() > lead.matches(')').count() { ")" } else { "" };
        (is_outermost || lead.ends_with(['"', '\'', '`'])).then(|| (format!("{}{closing}", shorten(lead, 80)), call))
    }

    /// The line of the first declaration of a name outside any function: of a function, type, constant or field.
    pub fn declaration_line(&self, name: &str) -> Option<u32> {
        let mut found = None;
        walk(self.tree.root_node(), |node, field, ancestors| {
            let Some(&parent) = ancestors.last() else { return true };
            let field = usual_field(node, field, parent);
            let declares = match field {
                Some("name" | "declarator") => is_declaration(parent),
                Some("left") => parent.kind() == "assignment",
                _ => false,
            };
            if declares && self.source(node).trim_end_matches(['?', '!']) == name {
                found = found.or(Some(node.start_position().row as u32));
            }
            found.is_none() && !(field == Some("body") && self.grammar.kind(parent).is_function)
        });
        found
    }

    /// The lines of the statement on a line. Of one with a body, such as a loop, that is only the line itself.
    pub fn statement(&self, line: u32) -> Range<u32> {
        let mut found = line..line + 1;
        walk(self.tree.root_node(), |node, _, ancestors| {
            let spans = lines(node);
            let is_simple = spans.contains(&line) && !ancestors.is_empty() && !self.has_body(node);
            if is_simple {
                found = found.start.min(spans.start)..found.end.max(spans.end);
            }
            spans.contains(&line) && !is_simple
        });
        found
    }

    fn has_body(&self, node: Node<'_>) -> bool {
        let mut found = false;
        walk(node, |node, field, _| {
            let is_block = ["block", "body", "compound", "declaration_list", "statement_list"];
            found |= matches!(field, Some("body" | "consequence"))
                || is_block.iter().any(|word| node.kind().contains(word))
                || matches!(node.kind(), "then" | "else" | "do" | "statements")
                || node.kind().contains("_case")
                || node.kind().starts_with("switch_");
            !found
        });
        found
    }

    /// How many places the parser could not make sense of.
    pub fn errors(&self) -> usize {
        let mut errors = 0;
        let mut stack = vec![self.tree.root_node()];
        while let Some(node) = stack.pop() {
            // Python's grammar lets a block be empty, and Python does not.
            let is_empty_block = node.kind() == "block" && node.byte_range().is_empty();
            errors += usize::from(node.is_error() || node.is_missing() || is_empty_block);
            stack.extend(node.children(&mut node.walk()));
        }
        errors
    }

    fn source(&self, node: Node<'_>) -> &str {
        self.text.as_str().get(node.byte_range()).unwrap_or_default()
    }
}

fn is_declaration(node: Node<'_>) -> bool {
    let endings =
        ["_definition", "_declaration", "_declarator", "_item", "_spec", "_def", "_signature", "_variant", "method"];
    let kind = node.kind();
    matches!(kind, "class" | "module" | "class_specifier" | "struct_specifier" | "enum_specifier")
        || (endings.iter().any(|ending| kind.ends_with(ending))
            && !kind.contains("import")
            && !kind.contains("parameter"))
}

fn lines(node: Node<'_>) -> Range<u32> {
    let start = node.start_position();
    let end = node.end_position();
    // A node that ends at the very start of a line has none of that line.
    start.row as u32..(end.row + usize::from(end.column > 0 || end.row == start.row)) as u32
}

#[cfg(test)]
mod tests {
    use super::*;

    fn definitions(path: &str, source: &str) -> Vec<String> {
        let text = Text::decode(source.into()).unwrap();
        let definitions = Outline::parse(path, &text).unwrap().definitions();
        definitions.iter().map(|one| format!("{} {:?}", one.name, one.lines)).collect()
    }

    #[test]
    fn definitions_are_named_in_every_language() {
        assert_eq!(definitions("a.py", "class A:\n  @d\n  def f(self):\n    g()\n"), ["A 0..4", "A.f 1..4"]);
        assert_eq!(
            definitions("a.ts", "test('logs in', () => {\n  xs.map((x) => x);\n});\nconst f = () => 1;\n"),
            ["test('logs in') 0..3", "f 3..4"]
        );
        assert_eq!(definitions("a.rs", "impl A {\n fn f() {}\n}\n"), ["A 0..3", "A.f 1..2"]);
        assert_eq!(definitions("a.go", "package a\nfunc F() {\n}\n"), ["F 1..3"]);
        assert_eq!(definitions("a.cs", "class A {\n void F() {}\n}\n"), ["A 0..3", "A.F 1..2"]);
        assert_eq!(definitions("A.java", "class A {\n void f() {}\n}\n"), ["A 0..3", "A.f 1..2"]);
        assert_eq!(definitions("a.rb", "it \"adds\" do\n  x\nend\n"), ["it \"adds\" 0..3"]);
        assert_eq!(definitions("a.c", "int *f(void) {\n}\n"), ["f 0..2"]);
        assert_eq!(definitions("a.kt", "object A {\n fun f() {}\n}\n"), ["A 0..3", "A.f 1..2"]);
        assert_eq!(definitions("a.swift", "struct A {\n func f() -> B {}\n}\n"), ["A 0..3", "A.f 1..2"]);
        assert_eq!(definitions("a.php", "<?php class A {\n function f() {}\n}\n"), ["A 0..3", "A.f 1..2"]);
        assert_eq!(definitions("a.vue", "<p/>\n<script>\nfunction f() {}\n</script>\n"), ["f 2..3"]);
    }

    #[test]
    fn statements_declarations_and_errors() {
        let text = Text::decode("LIMIT = 1\ndef f():\n  local = g(\n    1)\n  if x:\n    h()\n".into()).unwrap();
        let outline = Outline::parse("a.py", &text).unwrap();
        assert_eq!([2, 3, 4].map(|line| outline.statement(line)), [2..4, 2..4, 4..5]);
        assert_eq!(
            ["LIMIT", "f", "local", "g"].map(|name| outline.declaration_line(name)),
            [Some(0), Some(1), None, None]
        );
        assert_eq!(outline.errors(), 0);
        for (path, broken) in [("a.py", "def f():\n"), ("a.py", "f(\n"), ("a.rs", "fn f() { let x = 1 }")] {
            assert!(Outline::parse(path, &Text::decode(broken.into()).unwrap()).unwrap().errors() > 0, "{broken}");
        }
    }
}
