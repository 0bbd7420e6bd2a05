//! Adding a member to a JSON object or array, or removing one, while every other byte stays as it is.
//!
//! jsonc-parser gives the positions. Its own editing is not used, because it lays out the container afresh.

use std::ops::Range;

use jsonc_parser::ast::{Array, Object, Value as Node};
use jsonc_parser::common::Ranged;
use jsonc_parser::tokens::Token;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};
use serde::Serialize;
use serde_json::Value;
use serde_json::ser::{PrettyFormatter, Serializer};

/// A JSON object, which may have comments and trailing commas.
pub struct JsonDocument<'t> {
    text: &'t str,
    pub root: Object<'t>,
    /// The position of every comma, in order.
    commas: Vec<usize>,
}

/// Where an object or array is in the text, and where its members are.
pub struct Container {
    range: Range<usize>,
    members: Vec<Range<usize>>,
}

impl From<&Object<'_>> for Container {
    fn from(object: &Object<'_>) -> Self {
        Self { range: span(object), members: object.properties.iter().map(span).collect() }
    }
}

impl From<&Array<'_>> for Container {
    fn from(array: &Array<'_>) -> Self {
        Self { range: span(array), members: array.elements.iter().map(span).collect() }
    }
}

fn span(node: &impl Ranged) -> Range<usize> {
    node.start()..node.end()
}

/// The index and the value of a field. Where a name is repeated, the agents take the last.
pub fn field<'o, 't>(object: &'o Object<'t>, name: &str) -> Option<(usize, &'o Node<'t>)> {
    let index = object.properties.iter().rposition(|property| property.name.as_str() == name)?;
    Some((index, &object.properties[index].value))
}

impl<'t> JsonDocument<'t> {
    /// The error says what is wrong with the text.
    pub fn parse(text: &'t str) -> Result<Self, String> {
        let options = ParseOptions {
            allow_loose_object_property_names: false,
            allow_missing_commas: false,
            allow_single_quoted_strings: false,
            ..ParseOptions::default()
        };
        let collect = CollectOptions { tokens: true, ..CollectOptions::default() };
        let parsed = parse_to_ast(text, &collect, &options).map_err(|error| error.to_string())?;
        let Some(Node::Object(root)) = parsed.value else { return Err("it does not start with {".into()) };
        let tokens = parsed.tokens.into_iter().flatten();
        let commas = tokens.filter(|token| token.token == Token::Comma).map(|token| token.range.start).collect();
        Ok(Self { text, root, commas })
    }

    /// The text with a new last member, laid out as the others are. A member of an object has a name.
    pub fn append(&self, container: &Container, name: Option<&str>, value: &Value) -> String {
        let close = container.range.end - 1;
        let content_end = self.text[..close].trim_end().len();
        let is_on_one_line = !self.text[container.range.clone()].contains('\n');
        let last = container.members.last();
        let label = name.map(|name| format!("{}: ", Value::from(name))).unwrap_or_default();

        let mut addition = if is_on_one_line && last.is_some() {
            format!(" {label}{value}")
        } else {
            let outer_indent = self.indent_at(container.range.start);
            let indent = match last {
                Some(last) => self.indent_at(last.start).to_owned(),
                None => format!("{outer_indent}{}", self.indent_unit()),
            };
            let line_break = format!("{}{indent}", self.newline());
            let member = format!("{line_break}{label}{}", self.pretty(value).replace('\n', &line_break));
            if is_on_one_line { format!("{member}{}{outer_indent}", self.newline()) } else { member }
        };

        let mut text = self.text.to_owned();
        let has_trailing_comma = last.is_some_and(|last| self.comma_in(last.end..close).is_some());
        if has_trailing_comma {
            addition.push(',');
        }
        text.insert_str(content_end, &addition);
        if let Some(last) = last
            && !has_trailing_comma
        {
            text.insert(last.end, ',');
        }
        text
    }

    /// The text without a member, the space before it, and one comma. This undoes [`Self::append`].
    pub fn remove(&self, container: &Container, index: usize) -> String {
        let member = container.members[index].clone();
        let next_start = container.members.get(index + 1).map_or(container.range.end, |next| next.start);
        let mut text = self.text.to_owned();
        let comma_after = self.comma_in(member.end..next_start);
        if let Some(comma) = comma_after {
            text.remove(comma);
        }
        // The line break before the member may end a comment, which must not swallow what follows the member.
        let content_end = text[..member.start].trim_end().len();
        let ends_its_line = text[member.end..].trim_start_matches([' ', '\t']).starts_with(['\r', '\n']);
        let keeps_line_break = text[content_end..member.start].contains('\n') && !ends_its_line;
        let start = if keeps_line_break { member.start } else { content_end };
        text.replace_range(start..member.end, "");
        if comma_after.is_none()
            && index > 0
            && let Some(comma) = self.comma_in(container.members[index - 1].end..member.start)
        {
            text.remove(comma);
        }
        text
    }

    /// Whether a container with one member has a comment before or after that member.
    pub fn has_comment(&self, container: &Container) -> bool {
        container.members.first().is_some_and(|member| {
            let before = &self.text[container.range.start..member.start];
            let after = &self.text[member.end..container.range.end];
            before.contains('/') || after.contains('/')
        })
    }

    fn comma_in(&self, gap: Range<usize>) -> Option<usize> {
        let first = self.commas.partition_point(|&comma| comma < gap.start);
        self.commas.get(first).copied().filter(|comma| gap.contains(comma))
    }

    fn newline(&self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }

    /// The indentation of the line that holds a position.
    fn indent_at(&self, position: usize) -> &str {
        let line = &self.text[self.text[..position].rfind('\n').map_or(0, |end| end + 1)..];
        &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
    }

    /// One level of indentation, as the document's first field has it.
    fn indent_unit(&self) -> &str {
        let first = self.root.properties.first().map(|property| self.indent_at(property.start()));
        first.filter(|indent| !indent.is_empty()).unwrap_or("  ")
    }

    fn pretty(&self, value: &Value) -> String {
        let formatter = PrettyFormatter::with_indent(self.indent_unit().as_bytes());
        let mut serializer = Serializer::with_formatter(Vec::new(), formatter);
        value.serialize(&mut serializer).expect("writing JSON to memory cannot fail");
        String::from_utf8_lossy(&serializer.into_inner()).into_owned()
    }
}
