//! Caching a value as JSON inside the cache's binary encoding.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

/// The cache encodes values with postcard, which cannot read back a tagged enum or a field that was omitted. A value
/// that has either is wrapped in this.
pub struct Json<T>(pub T);

impl<T: Serialize> Serialize for Json<T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = serde_json::to_vec(&self.0).map_err(serde::ser::Error::custom)?;
        serializer.serialize_bytes(&bytes)
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Json<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let bytes = <&[u8]>::deserialize(deserializer)?;
        serde_json::from_slice(bytes).map(Self).map_err(serde::de::Error::custom)
    }
}
