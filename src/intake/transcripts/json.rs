//! JSON that is decoded only as far as it is looked at, and that forgives what JavaScript writes.

use std::borrow::Cow;
use std::fmt;
use std::marker::PhantomData;

use serde::Deserialize;
use serde::de::{Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::domain::Timestamp;

/// A larger time is in milliseconds. As seconds, it would be after the year 4000.
const MAX_EPOCH_SECONDS: i64 = 1 << 36;
/// The length of an escape such as `\ud83d`.
const UNICODE_ESCAPE_BYTES: usize = 6;

/// Any value, still as text. A missing one reads as null, and so does one of the wrong type.
///
/// The text was checked to be JSON when its record was parsed, so the errors that are discarded here only mean that a
/// value has another type.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(transparent)]
pub struct LazyJson<'a>(#[serde(borrow)] Option<&'a RawValue>);

impl<'a> LazyJson<'a> {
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

    /// Returns a string that needs no decoding, such as a type or an id. It is empty for any other kind of value.
    pub fn word(self) -> &'a str {
        self.raw().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or_default()
    }

    pub fn string(self) -> Option<Cow<'a, str>> {
        let raw = self.raw();
        if !raw.starts_with('"') {
            return None;
        }
        if !raw.contains('\\') {
            return Some(self.word().into());
        }
        let decode = |raw: &str| serde_json::from_str::<String>(raw).ok();
        decode(raw).or_else(|| decode(&without_lone_surrogates(raw)?)).map(Cow::Owned)
    }

    /// Returns a string, or the `text` of one part, or that of a list of parts with a line for each.
    pub fn text(self) -> Cow<'a, str> {
        let text_of_part = |part: Self| part.string().or_else(|| part.get("text").string());
        if let Some(text) = text_of_part(self) {
            return text;
        }
        let parts: Vec<Cow<'a, str>> = self.items().into_iter().filter_map(text_of_part).collect();
        parts.join("\n").into()
    }

    /// Reads RFC 3339, or seconds or milliseconds since the epoch.
    pub fn time(self) -> Option<Timestamp> {
        if let Ok(time) = self.word().parse() {
            return Some(time);
        }
        let number = self.number()?;
        Some(Timestamp::from_seconds(if number > MAX_EPOCH_SECONDS { number / 1000 } else { number }))
    }

    pub fn items(self) -> Vec<Self> {
        if !self.raw().starts_with('[') {
            return Vec::new();
        }
        serde_json::from_str(self.raw()).unwrap_or_default()
    }

    pub fn fields(self) -> JsonFields<'a> {
        if !self.raw().starts_with('{') {
            return JsonFields::default();
        }
        JsonFields::parse(self.raw()).unwrap_or_default()
    }

    pub fn get(self, key: &str) -> Self {
        self.fields().get(key)
    }
}

/// An object, one level deep.
#[derive(Default)]
pub struct JsonFields<'a>(Vec<(&'a str, LazyJson<'a>)>);

impl<'a> JsonFields<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        serde_json::from_str(text).ok()
    }

    pub fn get(&self, key: &str) -> LazyJson<'a> {
        self.0.iter().find(|(name, _)| *name == key).map(|(_, value)| *value).unwrap_or_default()
    }

    pub fn has(&self, key: &str) -> bool {
        self.get(key).is_present()
    }

    /// Returns the value of the first of these keys that is present.
    pub fn any(&self, keys: &[&str]) -> LazyJson<'a> {
        keys.iter().map(|key| self.get(key)).find(|value| value.is_present()).unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Returns a hash that is the same whatever the order of the keys.
    pub fn fingerprint(&self) -> u64 {
        let hash =
            |(key, value): &(&str, LazyJson<'_>)| xxh3_64_with_seed(value.raw().as_bytes(), xxh3_64(key.as_bytes()));
        self.0.iter().map(hash).fold(0, u64::wrapping_add)
    }
}

impl<'de> Deserialize<'de> for JsonFields<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct ObjectVisitor;
        impl<'de> Visitor<'de> for ObjectVisitor {
            type Value = JsonFields<'de>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                let mut fields = Vec::with_capacity(8);
                while let Some((key, value)) = map.next_entry::<LazyJson<'de>, _>()? {
                    fields.push((key.word(), value));
                }
                Ok(JsonFields(fields))
            }
        }
        deserializer.deserialize_map(ObjectVisitor)
    }
}

/// Text or a list of parts, decoded in the same pass as the record around it.
pub enum TextOrParts<T> {
    Text(String),
    Parts(Vec<T>),
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for TextOrParts<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct TextOrPartsVisitor<T>(PhantomData<T>);
        impl<'de, T: Deserialize<'de>> Visitor<'de> for TextOrPartsVisitor<T> {
            type Value = TextOrParts<T>;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("text or a list")
            }

            fn visit_str<E>(self, text: &str) -> Result<Self::Value, E> {
                Ok(TextOrParts::Text(text.into()))
            }

            fn visit_seq<A: SeqAccess<'de>>(self, parts: A) -> Result<Self::Value, A::Error> {
                Vec::deserialize(serde::de::value::SeqAccessDeserializer::new(parts)).map(TextOrParts::Parts)
            }
        }
        deserializer.deserialize_any(TextOrPartsVisitor(PhantomData))
    }
}

/// Replaces each half of a broken surrogate pair with U+FFFD. Returns `None` if the text has no such half.
pub fn without_lone_surrogates(json: &str) -> Option<String> {
    let code_unit =
        |at: usize| u16::from_str_radix(json.get(at..at + UNICODE_ESCAPE_BYTES)?.strip_prefix("\\u")?, 16).ok();
    let mut mended: Option<String> = None;
    let mut at = 0;
    while let Some(backslash) = json.as_bytes().get(at..).and_then(|rest| memchr::memchr(b'\\', rest)) {
        at += backslash;
        let next = at + UNICODE_ESCAPE_BYTES;
        match (code_unit(at), code_unit(next)) {
            // A high surrogate that is followed by a low one is a whole pair.
            (Some(0xd800..0xdc00), Some(0xdc00..0xe000)) => at = next + UNICODE_ESCAPE_BYTES,
            (Some(0xd800..0xe000), _) => {
                mended.get_or_insert_with(|| json.to_owned()).replace_range(at..next, "\\ufffd");
                at = next;
            }
            // The escaped character is skipped too, since it may be another backslash.
            _ => at += 2,
        }
    }
    mended
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_lone_surrogates_are_replaced() {
        let json = LazyJson::parse(r#""\ud83d \ud83d\ude00 \ude00 \\ud83d \ud83d\ud83d\ude00""#).unwrap();
        assert_eq!(json.text(), "\u{fffd} 😀 \u{fffd} \\ud83d \u{fffd}😀");
    }

    #[test]
    fn the_order_of_keys_does_not_matter() {
        let print = |text| JsonFields::parse(text).unwrap().fingerprint();
        assert_eq!(print(r#"{"a":1,"b":"x"}"#), print(r#"{"b": "x", "a": 1}"#));
        assert_ne!(print(r#"{"a":1,"b":2}"#), print(r#"{"a":2,"b":1}"#));
    }
}
