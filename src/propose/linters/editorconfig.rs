//! EditorConfig, which says how files are saved.

use std::collections::BTreeSet;

use ec4rs::ConfigParser;

use super::settings_files::{SettingsFiles, relative_to};
use crate::domain::{Construct, ConstructKind, paths};
use crate::rules::file::block::newline_of;

const NAME: &str = ".editorconfig";

/// A property, with the value that stops a habit. See <https://spec.editorconfig.org/#supported-pairs>.
#[derive(Clone, Copy)]
pub struct Property {
    pub key: &'static str,
    pub value: &'static str,
}

impl Property {
    pub fn against(construct: &Construct) -> Option<Self> {
        let (key, value) = match &*construct.name {
            _ if construct.kind != ConstructKind::Catalogue => return None,
            "new-file-without-bom" => ("charset", "utf-8-bom"),
            "new-file-with-bom" => ("charset", "utf-8"),
            "new-file-with-lf" => ("end_of_line", "crlf"),
            "new-file-with-crlf" => ("end_of_line", "lf"),
            "new-file-without-final-newline" => ("insert_final_newline", "true"),
            _ => return None,
        };
        Some(Self { key, value })
    }

    pub fn line(self) -> String {
        format!("{} = {}", self.key, self.value)
    }

    /// The file that sets the property for a path, and the value that it gives.
    pub fn set_for(self, files: &SettingsFiles<'_>, path: &str) -> Option<(String, String)> {
        for file in files.above(path, &[NAME]) {
            let text = files.text(&file)?;
            let parser = ConfigParser::new(text.as_bytes()).ok()?;
            let is_root = parser.is_root;
            let mut value = None;
            for section in parser.map_while(Result::ok) {
                if section.applies_to(format!("/{}", relative_to(&file, path))) {
                    value = section.props().get_raw_for_key(self.key).into_option().map(str::to_lowercase).or(value);
                }
            }
            if value.is_some() || is_root {
                return value.map(|value| (file, value));
            }
        }
        None
    }

    /// The file to edit so that the property holds for some paths, and its new text. A new section names their kinds.
    pub fn add_for(self, files: &SettingsFiles<'_>, seen_in: &[&str]) -> (String, String) {
        let is_root = |file: &String| {
            let text = files.text(file).unwrap_or_default();
            ConfigParser::new(text.as_bytes()).is_ok_and(|parser| parser.is_root)
        };
        let above = files.above(seen_in.first().unwrap_or(&""), &[NAME]);
        let file = above.into_iter().find(is_root).unwrap_or_else(|| NAME.into());
        let old = files.text(&file).unwrap_or_else(|| "root = true\n".into());
        let newline = newline_of(old.as_bytes());
        let header = header_for(seen_in);
        let mut lines: Vec<&str> = old.split_inclusive('\n').collect();
        let Some(section) = lines.iter().rposition(|line| line.trim() == header && line.ends_with('\n')) else {
            return (file, [old.trim_end(), "", &header, &self.line(), ""].join(newline));
        };
        let line = self.line() + newline;
        lines.insert(section + 1, &line);
        (file, lines.concat())
    }
}

fn header_for(seen_in: &[&str]) -> String {
    let is_plain = |extension: &&str| !extension.is_empty() && extension.chars().all(char::is_alphanumeric);
    let extensions: BTreeSet<&str> = seen_in.iter().map(|path| paths::extension(path)).filter(is_plain).collect();
    match Vec::from_iter(extensions)[..] {
        [] => "[*]".into(),
        [only] => format!("[*.{only}]"),
        ref several => format!("[*.{{{}}}]", several.join(",")),
    }
}
