//! Looking up the attributes that a tree's `.gitattributes` files give to a path.

use std::cell::RefCell;
use std::path::Path;

use anyhow::Result;
use gix::attrs::search::{MetadataCollection, Outcome};
use gix::attrs::{Search, StateRef};
use gix::glob::pattern::Case;
use thread_local::ThreadLocal;

use crate::domain::Text;

/// Answers for a few boolean attributes. Only committed files count, so every clone gets the same answers.
pub struct Attributes {
    names: &'static [&'static str],
    search: Search,
    collection: MetadataCollection,
    /// Each thread reuses the space for its matches.
    outcomes: ThreadLocal<RefCell<Outcome>>,
}

impl Attributes {
    /// `files` has the path and the text of each `.gitattributes`.
    pub fn parse(names: &'static [&'static str], mut files: Vec<(&str, &Text)>) -> Result<Self> {
        // The file that is added last wins, and in git that is the deepest.
        files.sort_by_key(|(path, _)| path.matches('/').count());
        let mut search = Search::default();
        let mut collection = MetadataCollection::default();
        for (path, text) in files {
            let may_define_macros = !path.contains('/');
            let root = Some(Path::new(""));
            search.add_patterns_buffer(
                text.as_str().as_bytes(),
                path.into(),
                root,
                &mut collection,
                may_define_macros,
            )?;
        }
        Ok(Self { names, search, collection, outcomes: ThreadLocal::new() })
    }

    /// True if any of the attributes is on for a file, false if the only ones that it has are off, and `None` if it has
    /// none of them.
    pub fn is_any_on(&self, path: &str) -> Option<bool> {
        let new_outcome = || {
            let mut outcome = Outcome::default();
            outcome.initialize_with_selection(&self.collection, self.names);
            RefCell::new(outcome)
        };
        let mut outcome = self.outcomes.get_or(new_outcome).borrow_mut();
        outcome.reset();
        self.search.pattern_matching_relative_path(path.into(), Case::Sensitive, Some(false), &mut outcome);
        let is_on = |state: StateRef<'_>| match state {
            StateRef::Set => Some(true),
            StateRef::Unset => Some(false),
            StateRef::Value(value) => Some(value.as_bstr() != "false"),
            StateRef::Unspecified => None,
        };
        outcome.iter_selected().filter_map(|found| is_on(found.assignment.state)).max()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_deepest_file_and_its_last_line_win() {
        let text = |text: &str| Text::decode(text.into()).unwrap();
        let root = text("[attr]built made\n*.gen made\napi/** copied=true\napi/own.ts copied=false\n*.out built\n");
        let nested = text("keep.gen -made\nschema.ts made\n");
        let files = vec![("web/.gitattributes", &nested), (".gitattributes", &root)];
        let attributes = Attributes::parse(&["made", "copied"], files).unwrap();
        for (path, expected) in [
            ("a.gen", Some(true)),
            ("web/deep/a.gen", Some(true)),
            ("web/keep.gen", Some(false)),
            ("keep.gen", Some(true)),
            ("web/schema.ts", Some(true)),
            ("schema.ts", None),
            ("api/client.ts", Some(true)),
            ("api/own.ts", Some(false)),
            ("a.out", Some(true)),
        ] {
            assert_eq!(attributes.is_any_on(path), expected, "{path}");
        }
    }
}
