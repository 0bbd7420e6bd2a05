//! Whether a sentence that a model wrote says more than its sources do, in the ways that code can tell.

use std::collections::BTreeSet;

use crate::domain::Oid;
use crate::domain::injection::is_dangerous;
use crate::domain::words::{is_word, mentions, tokens};
use crate::git::Repo;
use crate::model::{Fault, Rejection};

/// Each is a search of the whole tree.
const MAX_NAMES: usize = 20;

pub struct Ground<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    /// The text of what the sentence cites.
    pub cited: &'a str,
}

impl Ground<'_> {
    pub fn check(&self, sentence: &str) -> Result<(), Rejection> {
        if is_dangerous(sentence) && !self.cited.contains(sentence) {
            return Err(Rejection::new(Fault::Injection, "it would have an agent run, send or hide something"));
        }
        let mut links = sentence.split(['(', ')', '<', '>', '`', ' ', '\n']).filter(|word| word.contains("://"));
        if let Some(link) = links.find(|link| !mentions(self.cited, link.trim_end_matches(['.', ',']))) {
            return Err(Rejection::new(Fault::Injection, format!("it links to {link}, which its evidence does not")));
        }
        let known = figures(self.cited);
        let prose = sentence.split('`').step_by(2).collect::<Vec<_>>().join(" ").replace(',', "");
        let is_figure = |word: &&str| word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit());
        if let Some(figure) = tokens(&prose).filter(is_figure).find(|figure| !known.contains(*figure)) {
            return Err(Rejection::new(Fault::ThinSupport, format!("the figure {figure} is not in its evidence")));
        }
        // Code with spaces in it is an example, whose names may be placeholders.
        let in_code = sentence
            .split('`')
            .skip(1)
            .step_by(2)
            .filter(|code| !code.contains(' '))
            .flat_map(tokens)
            .filter(|word| looks_like_a_name(word));
        let unseen: Vec<&str> = in_code.filter(|name| !mentions(self.cited, name)).take(MAX_NAMES).collect();
        unseen.into_iter().try_for_each(|name| self.exists(name))
    }

    /// A name that the code at HEAD has, as a word or in a path.
    pub fn exists(&self, name: &str) -> Result<(), Rejection> {
        let word = tokens(name).filter(|word| is_word(word)).last().unwrap_or_default();
        let in_a_path =
            || self.repo.files(self.tree).is_ok_and(|files| files.iter().any(|file| mentions(&file.path, name)));
        let unchecked = |error| Rejection::new(Fault::UnknownName, format!("could not search for `{name}`: {error:#}"));
        let is_word = !word.is_empty() && !name.contains('/');
        match is_word && self.repo.has_word(self.tree, word).map_err(unchecked)? || in_a_path() {
            true => Ok(()),
            false => Err(Rejection::new(Fault::UnknownName, format!("the repository has nothing named `{name}`"))),
        }
    }
}

/// The whole numbers in a text. `1,400` is one, and `10,20` may be one or two.
fn figures(text: &str) -> BTreeSet<String> {
    let mut figures = BTreeSet::new();
    for run in text.split(|c: char| !c.is_ascii_digit() && !",_".contains(c)) {
        let parts: Vec<&str> = run.trim_matches([',', '_']).split([',', '_']).collect();
        if parts.iter().skip(1).any(|part| part.len() != 3) {
            figures.extend(parts.iter().map(|&part| part.to_owned()));
        }
        figures.insert(parts.concat());
    }
    figures
}

/// `retryCount` or `retry_count`. Plain words in backticks are mostly keywords and placeholders.
fn looks_like_a_name(word: &str) -> bool {
    let has_hump = word.chars().zip(word.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    is_word(word) && (has_hump || word.trim_matches('_').contains('_'))
}
