//! Git configuration as a flat list of keys and values.

use anyhow::{Result, anyhow};
use gix::config::Source;

/// Entries in the order git reads them, with section and variable names in lower case.
#[derive(Clone, Debug, Default)]
pub struct Config {
    entries: Vec<(String, String)>,
}

impl Config {
    /// Parses text in git's syntax. Includes are not followed: the text may be untrusted.
    pub fn parse(text: &str) -> Result<Self> {
        // Text copied from a web page brings no-break spaces, and a key followed by one would lose its value.
        let file: gix::config::File = text.replace('\u{a0}', " ").parse().map_err(|error| anyhow!("{error}"))?;
        Ok(Self::from_file(&file))
    }

    pub(super) fn from_file(file: &gix::config::File) -> Self {
        Self::from_sections(file, |_| true)
    }

    pub(super) fn from_local_sections(file: &gix::config::File) -> Self {
        Self::from_sections(file, |source| matches!(source, Source::Local | Source::Worktree))
    }

    fn from_sections(file: &gix::config::File, is_wanted: impl Fn(Source) -> bool) -> Self {
        let mut entries = Vec::new();
        for section in file.sections().filter(|section| is_wanted(section.meta().source)) {
            let header = section.header();
            let mut prefix = header.name().to_string().to_lowercase();
            if let Some(subsection) = header.subsection_name() {
                prefix = format!("{prefix}.{subsection}");
            }
            let mut names: Vec<String> = section.value_names().map(|name| name.to_string().to_lowercase()).collect();
            names.sort();
            names.dedup();
            for name in names {
                let mut values: Vec<String> = section.values(&name).iter().map(ToString::to_string).collect();
                // A name with no `=` after it means true.
                if section.value_implicit(&name) == Some(None) {
                    values = vec!["true".into()];
                }
                entries.extend(values.into_iter().map(|value| (format!("{prefix}.{name}"), value)));
            }
        }
        Self { entries }
    }

    /// Adds what `git -c` hands down to a subcommand, which gix does not read: shell-quoted `key=value` words.
    pub(super) fn with_flags(mut self, flags: &str) -> Self {
        // Git quotes these words itself, and refuses to run with any that are malformed.
        for flag in shlex::split(flags).unwrap_or_default() {
            let (key, value) = flag.split_once('=').unwrap_or((&flag, "true"));
            let (Some(first_dot), Some(last_dot)) = (key.find('.'), key.rfind('.')) else { continue };
            // Only the subsection, between the dots, keeps its case.
            let section = key[..first_dot].to_lowercase();
            let name = key[last_dot..].to_lowercase();
            self.entries.push((format!("{section}{}{name}", &key[first_dot..last_dot]), value.into()));
        }
        self
    }

    /// Every value of a repeatable key.
    pub fn all<'a>(&'a self, key: &'a str) -> impl Iterator<Item = &'a str> {
        self.entries().filter(move |(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value)
    }

    /// The value that wins.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.entries().filter(|(name, _)| name.eq_ignore_ascii_case(key)).map(|(_, value)| value).last()
    }

    pub fn entries(&self) -> impl Iterator<Item = (&str, &str)> {
        self.entries.iter().map(|(key, value)| (key.as_str(), value.as_str()))
    }

    /// Reads a value as git reads a boolean.
    pub fn boolean(value: &str) -> Option<bool> {
        gix::config::Boolean::try_from(bstr::BStr::new(value)).ok().map(|boolean| boolean.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn flags_win_over_files_and_keep_their_quoting() {
        let flags = r"'Improve.Model'='echo '\''a=b'\''' 'remote.Up.url=x' 'broken'";
        let config = Config::parse("[improve]\nmodel = old").unwrap().with_flags(flags);
        assert_eq!(config.get("improve.model"), Some("echo 'a=b'"));
        assert_eq!(config.entries().last(), Some(("remote.Up.url", "x")));
    }
}
