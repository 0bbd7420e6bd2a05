//! Reading keys from the user's config and the team's, and telling which of those given had no effect.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;

use super::{Layered, Patterns, SHARED_FILE};
use crate::domain::Refusal;
use crate::git::Config;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Layer {
    Any,
    /// Never read from a tracked file, so that a clone runs and shares nothing on its repository's say-so.
    User(&'static str),
}

pub struct Reader {
    user: Config,
    shared: Config,
    /// The keys that were asked for, in lower case. Those are the known ones.
    asked: RefCell<BTreeMap<String, Layer>>,
}

impl Reader {
    pub fn new(user: Config, shared: Config) -> Self {
        let reader = Self { user, shared, asked: RefCell::default() };
        // Hooks read this key before any settings are loaded.
        reader.ask("improve.hooks", Layer::User("is each clone's own choice"));
        reader
    }

    fn ask(&self, key: &str, layer: Layer) {
        self.asked.borrow_mut().insert(key.to_lowercase(), layer);
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.ask(key, Layer::Any);
        self.user.get(key).or(self.shared.get(key))
    }

    /// Every value of a repeatable key, the team's first.
    pub fn list(&self, key: &str) -> Vec<String> {
        self.ask(key, Layer::Any);
        self.shared.all(key).chain(self.user.all(key)).map(str::to_owned).collect()
    }

    pub fn globs(&self, key: &str) -> Result<Layered> {
        self.ask(key, Layer::Any);
        Ok(Layered { user: Patterns::new(key, self.user.all(key))?, shared: Patterns::new(key, self.shared.all(key))? })
    }

    pub fn number(&self, key: &str, default: usize) -> Result<usize> {
        whole_number(key, self.text(key), default)
    }

    pub fn seconds(&self, key: &str, default: usize) -> Result<Duration> {
        Ok(Duration::from_secs(self.number(key, default)? as u64))
    }

    /// A limit on what the user pays for.
    pub fn own_number(&self, key: &str, default: usize) -> Result<usize> {
        whole_number(key, self.own(key), default)
    }

    /// A choice that is the user's alone, and off unless they make it.
    pub fn own_flag(&self, key: &str) -> Result<bool> {
        let refusal = |value| Refusal::new(format!("{key} is {value:?}, not true or false"), "its default is false");
        Ok(self.own(key).map_or(Ok(false), |value| Config::boolean(value).ok_or_else(|| refusal(value)))?)
    }

    fn own(&self, key: &str) -> Option<&str> {
        self.ask(key, Layer::User("is each person's own choice"));
        self.user.get(key)
    }

    /// An empty value switches off a command that a wider config sets.
    pub fn command(&self, key: &str) -> Option<String> {
        self.commands(key).pop()
    }

    pub fn commands(&self, key: &str) -> Vec<String> {
        self.ask(key, Layer::User("names a command"));
        let values: Vec<&str> = self.user.all(key).map(str::trim).collect();
        values.rsplit(|value| value.is_empty()).next().unwrap_or_default().iter().map(|&value| value.into()).collect()
    }

    /// The keys that have no effect, each with why.
    pub fn ignored(&self) -> Vec<String> {
        let asked = self.asked.borrow();
        let layers = [(&self.user, "your git config"), (&self.shared, SHARED_FILE)];
        let keys = layers.into_iter().flat_map(|(config, place)| config.entries().map(move |(key, _)| (key, place)));
        let problem = |(key, place): (&str, &str)| match asked.get(&key.to_lowercase()) {
            None => Some(format!("{key} in {place} is not a known key")),
            Some(Layer::User(why)) if place == SHARED_FILE => {
                Some(format!("{key} in {place} {why}, so it is ignored there"))
            }
            Some(_) => None,
        };
        keys.filter(|(key, _)| key.starts_with("improve.")).filter_map(problem).collect()
    }
}

fn whole_number(key: &str, value: Option<&str>, default: usize) -> Result<usize> {
    let refusal =
        |value| Refusal::new(format!("{key} is {value:?}, not a whole number"), format!("its default is {default}"));
    Ok(value.map_or(Ok(default), |value| value.trim_end_matches('%').parse().map_err(|_| refusal(value)))?)
}
