//! The agenda's view of the cache.

pub use crate::cache::{Cache, forget_cache};
