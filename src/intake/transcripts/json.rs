//! JSON that is decoded only as far as it is looked at, and that forgives what JavaScript writes.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::domain::Timestamp;

/// Any value, still as text. A missing one reads as null, and so does one of the wrong type.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct Json<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> Json<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn raw(self) -> &'a str {
        self.0.map_or("", RawValue::get)
    }

    pub fn is_present(self) -> bool {
        self.0.is_some()
    }

    pub fn is_true(self) -> bool {
        self.raw() == "true"
    }

    pub fn or(self, other: Self) -> Self {
        Self(self.0.or(other.0))
    }

    pub fn number(self) -> Option<i64> {
        self.raw().parse().ok()
    }

    /// A string that needs no decoding, such as a type or an id.
    pub fn word(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let raw = Some(self.raw()).filter(|raw| raw.starts_with('"'))?;
        if !raw.contains('\\') {
            return Some(self.word().into());
        }
        let decode = |raw: &str| serde_json::from_str::<String>(raw).ok();
        decode(raw).or_else(|| decode(&without_lone_surrogates(raw)?)).map(Cow::Owned)
    }

    /// A string, or the `text` of one part or of a list of parts.
    pub fn text(self) -> Cow<'a, str> {
        let of_part = |part: Self| part.string().or_else(|| part.get("text").string());
        of_part(self)
            .unwrap_or_else(|| self.items().into_iter().filter_map(of_part).collect::<Vec<_>>().join("\n").into())
    }

    /// RFC 3339, or seconds or milliseconds since the epoch.
    pub fn time(self) -> Option<Timestamp> {
        let counted = |number: i64| Timestamp::from_seconds(if number > 1 << 36 { number / 1000 } else { number });
        self.word().parse().ok().or_else(|| self.number().map(counted))
    }

    pub fn items(self) -> Vec<Self> {
        Some(self.raw())
            .filter(|raw| raw.starts_with('['))
            .and_then(|raw| serde_json::from_str(raw).ok())
            .unwrap_or_default()
    }

    pub fn fields(self) -> Fields<'a> {
        Some(self.raw()).filter(|raw| raw.starts_with('{')).and_then(Fields::parse).unwrap_or_default()
    }

    pub fn get(self, key: &str) -> Self {
        self.fields().get(key)
    }
}

/// An object, one level deep.
#[derive(Default)]
pub struct Fields<'a>(Vec<(&'a str, Json<'a>)>);

impl<'a> Fields<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn get(&self, key: &str) -> Json<'a> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_present()
    }

    /// The first of several spellings of a key.
    pub fn any(&self, keys: &[&str]) -> Json<'a> {
        keys.iter().fold(Json::default(), |found, key| found.or(self.get(key)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The same whatever the order of the keys.
    pub fn fingerprint(&self) -> u64 {
        let hash = |(key, value): &(&str, Json<'_>)| xxh3_64_with_seed(value.raw().as_bytes(), xxh3_64(key.as_bytes()));
        self.0.iter().map(hash).fold(0, u64::wrapping_add)
    }
}

impl<'de> Deserialize<'de> for Fields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Object;
        impl<'de> Visitor<'de> for Object {
            type Value = Fields<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(8);
                while let Some((key, value)) = map.next_entry::<Json<'de>, _>()? {
                    fields.push((key.word(), value));
                }
                Ok(Fields(fields))
            }
        }
        deserializer.deserialize_map(Object)
    }
}

/// Text or a list of parts, decoded in the same pass as the record around it.
pub enum Content<T> {
    Text(String),
    Parts(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Content<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for Either<T> {
            type Value = Content<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text or a list")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(Content::Text(text.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(parts)).map(Content::Parts)
            }
        }
        deserializer.deserialize_any(Either(PhantomData))
    }
}

/// The text with each half of a broken surrogate pair made U+FFFD, if it has any.
pub fn without_lone_surrogates(json: &str) -> Option<String> {
    let unit = |at: usize| u16::from_str_radix(json.get(at..at + 6)?.strip_prefix("\\u")?, 16).ok();
    let (mut mended, mut at): (Option<String>, _) = (None, 0);
    while let Some(found) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += found;
        at += match (unit(at), unit(at + 6)) {
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => 12,
            (Some(0xd800..0xe000), _) => {
                mended.get_or_insert_with(|| json.to_owned()).replace_range(at..at + 6, "\\ufffd");
                6
            }
            _ => 2,
        };
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let json = Json::parse(r#""\ud83d \ud83d\ude00 \ude00 \\ud83d \ud83d\ud83d\ude00""#).unwrap();
        assert_eq!(json.text(), "\u{fffd} 😀 \u{fffd} \\ud83d \u{fffd}😀");
    }

    #[test]
    fn the_order_of_keys_does_not_matter() {
        let print = |text| Fields::parse(text).unwrap().fingerprint();
        assert_eq!(print(r#"{"a":1,"b":"x"}"#), print(r#"{"b": "x", "a": 1}"#));
        assert_ne!(print(r#"{"a":1,"b":2}"#), print(r#"{"a":2,"b":1}"#));
    }
}
