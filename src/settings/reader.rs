//! Reading keys from the user's config and the team's, and telling which of those given had no effect.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::patterns::{Layered, Patterns};
use crate::domain::Refusal;
use crate::git::Config;

/// The team's config, which is committed.
pub const SHARED_FILE: &str = ".improve/config";

/// Which config files may set a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum KeyScope {
    Any,
    /// The key is never read from a tracked file, so that a repository cannot make a clone run or share anything.
    /// The text gives the reason, as the end of a sentence about the key.
    User(&'static str),
}

pub struct KeyReader {
    user: Config,
    shared: Config,
    /// The keys that were asked for, in lower case. Those are the known ones.
    asked: RefCell<BTreeMap<String, KeyScope>>,
}

impl KeyReader {
    pub fn new(user: Config, shared: Config) -> Self {
        let reader = Self { user, shared, asked: RefCell::default() };
        // Hooks read this key before any settings are loaded.
        reader.ask("improve.hooks", KeyScope::User("is each clone's own choice"));
        reader
    }

    fn ask(&self, key: &str, scope: KeyScope) {
        self.asked.borrow_mut().insert(key.to_lowercase(), scope);
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.ask(key, KeyScope::Any);
        self.user.get(key).or(self.shared.get(key))
    }

    /// Every value of a repeatable key, the team's first.
    pub fn list(&self, key: &str) -> Vec<String> {
        self.ask(key, KeyScope::Any);
        self.shared.all(key).chain(self.user.all(key)).map(str::to_owned).collect()
    }

    pub fn globs(&self, key: &str) -> Result<Layered> {
        self.ask(key, KeyScope::Any);
        Ok(Layered { user: Patterns::new(key, self.user.all(key))?, shared: Patterns::new(key, self.shared.all(key))? })
    }

    pub fn number(&self, key: &str, default: usize) -> Result<usize> {
        whole_number(key, self.text(key), default)
    }

    pub fn seconds(&self, key: &str, default: usize) -> Result<Duration> {
        Ok(Duration::from_secs(self.number(key, default)? as u64))
    }

    /// A number that only the user's own config may set, such as a limit on what they pay for.
    pub fn own_number(&self, key: &str, default: usize) -> Result<usize> {
        whole_number(key, self.own(key), default)
    }

    /// A choice that is the user's alone, and off unless they make it.
    pub fn own_flag(&self, key: &str) -> Result<bool> {
        let Some(value) = self.own(key) else { return Ok(false) };
        let refusal = || Refusal::new(format!("{key} is {value:?}, not true or false"), "its default is false");
        Ok(Config::boolean(value).ok_or_else(refusal)?)
    }

    fn own(&self, key: &str) -> Option<&str> {
        self.ask(key, KeyScope::User("is each person's own choice"));
        self.user.get(key)
    }

    /// An empty value switches off a command that a wider config sets.
    pub fn command(&self, key: &str) -> Option<String> {
        self.commands(key).pop()
    }

    pub fn commands(&self, key: &str) -> Vec<String> {
        self.ask(key, KeyScope::User("names a command"));
        let mut commands = Vec::new();
        for value in self.user.all(key).map(str::trim) {
            if value.is_empty() {
                commands.clear();
            } else {
                commands.push(value.to_owned());
            }
        }
        commands
    }

    /// A sentence for each key that has no effect, which says why.
    pub fn ignored(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let mut notes = Vec::new();
        for (config, place, is_tracked) in [(&self.user, "your git config", false), (&self.shared, SHARED_FILE, true)] {
            for (key, _) in config.entries().filter(|(key, _)| key.starts_with("improve.")) {
                match asked.get(&key.to_lowercase()) {
                    None => notes.push(format!("{key} in {place} is not a known key")),
                    Some(KeyScope::User(why)) if is_tracked => {
                        notes.push(format!("{key} in {place} {why}, so it is ignored there"));
                    }
                    Some(_) => {}
                }
            }
        }
        notes
    }
}

fn whole_number(key: &str, value: Option<&str>, default: usize) -> Result<usize> {
    let Some(value) = value else { return Ok(default) };
    let refusal =
        || Refusal::new(format!("{key} is {value:?}, not a whole number"), format!("its default is {default}"));
    Ok(value.trim_end_matches('%').parse().map_err(|_| refusal())?)
}
