//! Showing a construct as the code writes it. A construct's own name is short, so that all its spellings count as one:
//! the call `Background` is written `context.Background()`.

use crate::detect::commonest;
use crate::domain::words::is_word_char;
use crate::domain::{Construct, ConstructKind, Language};

/// How two thirds of the lines write a construct, or else the part of it that they all have.
pub fn usual(construct: &Construct, lines: &[&str]) -> String {
    let name = &*construct.name;
    let spellings: Vec<&str> = lines.iter().filter_map(|line| in_line(construct, line)).collect();
    let is_usual = |count: usize| count > 0 && count * 3 >= spellings.len() * 2;
    let most_written = commonest(&spellings).filter(|&(_, count)| is_usual(count)).map(|(written, _)| *written);
    match construct.kind {
        ConstructKind::Call if !name.starts_with('<') => {
            let on_a_value = spellings.iter().filter(|written| written.ends_with(&format!(".{name}"))).count();
            let callee = match most_written {
                Some(written) => written.to_owned(),
                None if is_usual(on_a_value) => format!(".{name}"),
                None => name.to_owned(),
            };
            let empty_call = format!("{}()", last_name(name));
            let without_arguments = lines.iter().filter(|line| line.contains(&empty_call)).count();
            if is_usual(without_arguments) { callee + "()" } else { callee }
        }
        ConstructKind::CallWith => most_written.filter(|written| written.ends_with(')')).unwrap_or(name).into(),
        ConstructKind::Argument | ConstructKind::Type => most_written.unwrap_or(name).into(),
        ConstructKind::Decorator => match construct.language {
            Language::Rust | Language::Php => format!("#[{name}]"),
            Language::CSharp => format!("[{name}]"),
            Language::C => format!("[[{name}]]"),
            _ => format!("@{name}"),
        },
        _ => name.to_owned(),
    }
}

/// The part of a line that writes a construct, with the names that qualify it. `None` if the line does not have it.
pub fn in_line<'a>(construct: &Construct, line: &'a str) -> Option<&'a str> {
    let name = &*construct.name;
    match construct.kind {
        ConstructKind::Call if name.starts_with('<') => qualified(line, name.trim_end_matches('>')),
        ConstructKind::Call => qualified(line, last_name(name)),
        ConstructKind::CallWith => {
            let (callee, argument) = name.split_once('(')?;
            let call = format!("{}({argument}", last_name(callee));
            // The literal is only the first argument, so others may follow it.
            qualified(line, &call).or_else(|| qualified(line, call.strip_suffix(')')?))
        }
        ConstructKind::Argument => {
            let (key, value) = name.split_once('=')?;
            let start = position_of(line, key)?;
            let value_start = start + key.len() + line[start + key.len()..].find(value)?;
            let end = value_start + value.len();
            // A JSX attribute has braces round its value.
            let is_braced = line[..value_start].ends_with('{') && line[end..].starts_with('}');
            Some(&line[start..end + usize::from(is_braced)])
        }
        ConstructKind::Type => qualified(line, name),
        _ => position_of(line, name).map(|start| &line[start..start + name.len()]),
    }
}

fn last_name(dotted: &str) -> &str {
    dotted.rsplit('.').next().unwrap_or(dotted)
}

/// Where a line first has some code, other than as part of a longer word.
fn position_of(line: &str, code: &str) -> Option<usize> {
    let is_whole = |&start: &usize| {
        let joins_before = code.starts_with(is_word_char) && line[..start].ends_with(is_word_char);
        let joins_after = code.ends_with(is_word_char) && line[start + code.len()..].starts_with(is_word_char);
        !joins_before && !joins_after
    };
    line.match_indices(code).map(|(start, _)| start).find(is_whole)
}

/// Some code in a line, with the dotted names before it.
fn qualified<'a>(line: &'a str, code: &str) -> Option<&'a str> {
    let start = position_of(line, code)?;
    let mut before = &line[..start];
    while let Some(rest) = before.strip_suffix('.').or_else(|| before.strip_suffix("::")) {
        before = rest.trim_end_matches(is_word_char);
        // What comes before is an expression, such as another call.
        if before.len() == rest.len() {
            break;
        }
    }
    Some(&line[before.len()..start + code.len()])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_construct_is_shown_as_most_lines_write_it() {
        for (construct, lines, expected) in [
            (
                "go:call:Background",
                &["ctx := context.Background()", "f(context.Background(), 1)"][..],
                "context.Background()",
            ),
            ("go:call:Split", &["range strings.Split(a, b) {"], "strings.Split"),
            ("rust:call:clone", &["a.clone()", "b.c.clone()", "f(d).clone()"], ".clone()"),
            ("rust:call:Path.new", &["std::path::Path::new(a)"], "std::path::Path::new"),
            ("go:type:Buffer", &["var b bytes.Buffer"], "bytes.Buffer"),
            ("python:call-with:sleep(2)", &["time.sleep(2)"], "time.sleep(2)"),
            ("python:call-with:get('a')", &["rows.get('a', 1)"], "get('a')"),
            ("typescript:argument:wide=true", &["<Box wide={true}>"], "wide={true}"),
            ("ruby:argument:force=true", &["drop(:a, force: true)"], "force: true"),
            ("typescript:call:<Box>", &["<Box wide>"], "<Box>"),
            ("python:decorator:mark.slow", &["@mark.slow"], "@mark.slow"),
            ("python:call:é", &[], "é"),
        ] {
            assert_eq!(usual(&construct.parse().unwrap(), lines), expected);
        }
    }
}
