//! Something an agent can be in the habit of writing.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{Language, spelled_enum};

spelled_enum! {
    pub enum ConstructKind {
        /// An entry of the catalogue, by id.
        Catalogue = "catalogue",
        Call = "call",
        /// A callee with its first literal argument.
        CallWith = "call-with",
        /// `key=literal`.
        Argument = "argument",
        Type = "type",
        Import = "import",
        Decorator = "decorator",
        /// A word or a run of words in prose.
        Phrase = "phrase",
    }
}

/// Written `language:kind:name`, such as `python:call:getattr`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Construct {
    pub language: Language,
    pub kind: ConstructKind,
    pub name: Arc<str>,
}

impl Construct {
    pub fn new(language: Language, kind: ConstructKind, name: &str) -> Self {
        Self { language, kind, name: name.into() }
    }
}

impl fmt::Display for Construct {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}", self.language, self.kind, self.name)
    }
}

impl FromStr for Construct {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        use clap::ValueEnum;
        let parse = || {
            let (language, rest) = text.split_once(':')?;
            let (kind, name) = rest.split_once(':')?;
            Some(Self::new(Language::from_str(language, false).ok()?, ConstructKind::from_str(kind, false).ok()?, name))
        };
        parse().ok_or_else(|| format!("{text:?} is not a construct such as \"python:call:getattr\""))
    }
}

super::string_in_json!(Construct);

/// As written in JSON, and in parts in the cache.
impl Serialize for Construct {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            (self.language, self.kind, &*self.name).serialize(serializer)
        }
    }
}

impl<'de> Deserialize<'de> for Construct {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        if deserializer.is_human_readable() {
            return String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom);
        }
        let (language, kind, name) = Deserialize::deserialize(deserializer)?;
        Ok(Self::new(language, kind, name))
    }
}
