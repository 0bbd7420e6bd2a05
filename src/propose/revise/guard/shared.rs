//! What the checks of code and of prose have in common.

use std::collections::BTreeMap;

/// The error says why a repair is refused.
pub type GuardResult = Result<(), String>;

pub fn refuse_if(condition: bool, reason: impl FnOnce() -> String) -> GuardResult {
    if condition { Err(reason()) } else { Ok(()) }
}

/// A set that counts how often it holds each value.
pub struct Multiset<T>(BTreeMap<T, usize>);

impl<T: Ord> Multiset<T> {
    pub fn of(values: impl IntoIterator<Item = T>) -> Self {
        let mut counts = BTreeMap::new();
        for value in values {
            *counts.entry(value).or_default() += 1;
        }
        Self(counts)
    }

    /// Removes one occurrence of a value, and returns whether there was one.
    pub fn take(&mut self, value: &T) -> bool {
        match self.0.get_mut(value) {
            Some(count) if *count > 0 => {
                *count -= 1;
                true
            }
            _ => false,
        }
    }

    /// Yields each value as often as it is still held.
    pub fn remaining(&self) -> impl Iterator<Item = &T> {
        self.0.iter().flat_map(|(value, &count)| std::iter::repeat_n(value, count))
    }
}
