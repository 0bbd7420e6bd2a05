//! Small edits to TOML that leave every other byte alone. `None` means that the file has a form which is not handled.

use std::ops::Range;

use toml_edit::{Document, Item, Table};

use crate::rules::file::block::newline_of;

fn find<'d>(document: &'d Document<&str>, keys: &[&str]) -> Option<&'d Item> {
    keys.iter().try_fold(document.as_item(), |item, key| item.get(key))
}

fn spliced(text: &str, bytes: Range<usize>, new: &str) -> String {
    let new = new.replace('\n', newline_of(text.as_bytes()));
    [&text[..bytes.start], &new, &text[bytes.end..]].concat()
}

fn line_start(text: &str, offset: usize) -> usize {
    text[..offset].rfind('\n').map_or(0, |newline| newline + 1)
}

/// The offset of the line break after `offset`, or else the end of the text.
fn line_end(text: &str, offset: usize) -> usize {
    text[offset..].find(['\r', '\n']).map_or(text.len(), |length| offset + length)
}

/// The offset just past a table's header and its last value, with or without those of the tables in it.
fn end_of(table: &Table, with_inner_tables: bool) -> usize {
    let mut end = table.span().filter(|_| !table.is_implicit()).map_or(0, |span| span.end);
    for (_, item) in table {
        end = end.max(match item {
            Item::Value(value) => value.span().map_or(0, |span| span.end),
            Item::Table(inner) if inner.is_dotted() || with_inner_tables => end_of(inner, with_inner_tables),
            _ => 0,
        });
    }
    end
}

/// Sets a key of a table to `value`, which is TOML. The table is added if the file lacks it.
pub fn set(text: &str, table: &[&str], key: &str, value: &str) -> Option<String> {
    let document = Document::parse(text).ok()?;
    if let Some(old) = find(&document, &[table, &[key]].concat()) {
        return Some(spliced(text, old.as_value()?.span()?, value));
    }
    // The walk stops at the deepest table that exists, and notes the last one that has a header of its own.
    let mut deepest = document.as_table();
    let mut depth = 0;
    let mut header_depth = 0;
    for name in table {
        let Some(inner) = deepest.get(name) else { break };
        deepest = inner.as_table()?;
        depth += 1;
        if !deepest.is_dotted() {
            header_depth = depth;
        }
    }
    let (after, new) = if deepest.is_dotted() {
        (end_of(deepest, false), format!("\n{}.{key} = {value}", table[header_depth..].join(".")))
    } else if depth == table.len() && !deepest.is_implicit() {
        (end_of(deepest, false), format!("\n{key} = {value}"))
    } else {
        let after = if depth == 0 { text.trim_end().len() } else { end_of(deepest, true) };
        (after, format!("\n\n[{}]\n{key} = {value}", table.join(".")))
    };
    let at = line_end(text, after);
    Some(spliced(text, at..at, &new))
}

/// Adds a string to the end of a list, on a line of its own if the others have one.
pub fn push(text: &str, keys: &[&str], entry: &str) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let list = find(&document, keys)?.as_array()?;
    let closing_bracket = list.span()?.end - 1;
    let Some(last) = list.iter().last() else {
        return Some(spliced(text, closing_bracket..closing_bracket, &format!("\"{entry}\"")));
    };
    let last = last.span()?;
    if !text[last.end..closing_bracket].contains('\n') {
        return Some(spliced(text, last.end..last.end, &format!(", \"{entry}\"")));
    }
    let last_line = &text[line_start(text, last.start)..];
    let indent = &last_line[..last_line.len() - last_line.trim_start().len()];
    let at = line_end(text, last.end);
    if list.trailing_comma() {
        return Some(spliced(text, at..at, &format!("\n{indent}\"{entry}\",")));
    }
    Some(spliced(text, last.end..at, &format!(",{}\n{indent}\"{entry}\"", &text[last.end..at])))
}

/// Takes a string out of a list. If it has a line to itself, the line goes too, with its comment.
pub fn remove(text: &str, keys: &[&str], entry: &str) -> Option<String> {
    let document = Document::parse(text).ok()?;
    let found = find(&document, keys)?.as_array()?.iter().find(|value| value.as_str() == Some(entry))?.span()?;
    let line = line_start(text, found.start)..line_end(text, found.end);
    let before = &text[line.start..found.start];
    let after = text[found.end..line.end].trim_start();
    let rest = after.strip_prefix(',').unwrap_or(after).trim_start();
    let gone = if before.trim().is_empty() && (rest.is_empty() || rest.starts_with('#')) {
        line.start..line.end + text[line.end..].find('\n')? + 1
    } else if after.starts_with(',') {
        found.start..line.end - rest.len()
    } else {
        line.start + before.trim_end().trim_end_matches(',').len()..found.end
    };
    Some(spliced(text, gone, ""))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_goes_in_its_table_however_that_is_written() {
        for (old, new) in [
            ("[a.b] # Ours.\nx = 1 # One.\n\n# Next.\n[c]\n", "[a.b] # Ours.\nx = 1 # One.\nk = 2\n\n# Next.\n[c]\n"),
            ("[a]\r\nb.x = 1\r\ny = 1\r\n", "[a]\r\nb.x = 1\r\nb.k = 2\r\ny = 1\r\n"),
            ("[a]\nx = 1\n\n[c]\n", "[a]\nx = 1\n\n[a.b]\nk = 2\n\n[c]\n"),
            ("[a.b.c]\nx = 1", "[a.b.c]\nx = 1\n\n[a.b]\nk = 2"),
            ("[a.b]\n", "[a.b]\nk = 2\n"),
            ("x = 1\n", "x = 1\n\n[a.b]\nk = 2\n"),
            ("[a.b]\nk = 1 # Why.\n", "[a.b]\nk = 2 # Why.\n"),
        ] {
            assert_eq!(set(old, &["a", "b"], "k", "2").as_deref(), Some(new));
        }
        assert_eq!(set("a = { b = {} }\n", &["a", "b"], "k", "2"), None);
    }

    #[test]
    fn a_list_keeps_its_layout() {
        for (without, with) in [
            ("k = []\n", "k = [\"B\"]\n"),
            ("k = [\"A\"] # Few.\n", "k = [\"A\", \"B\"] # Few.\n"),
            ("k = [\r\n  \"A\", # First.\r\n]\r\n", "k = [\r\n  \"A\", # First.\r\n  \"B\",\r\n]\r\n"),
        ] {
            assert_eq!(push(without, &["k"], "B").as_deref(), Some(with));
            assert_eq!(remove(with, &["k"], "B").as_deref(), Some(without));
        }
        let no_comma = "k = [\n  \"A\" # First.\n]\n";
        assert_eq!(push(no_comma, &["k"], "B").as_deref(), Some("k = [\n  \"A\", # First.\n  \"B\"\n]\n"));
        assert_eq!(remove("k = [\"B\", \"A\"]\n", &["k"], "B").as_deref(), Some("k = [\"A\"]\n"));
    }
}
