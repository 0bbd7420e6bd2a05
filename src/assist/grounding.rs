//! Whether a sentence that a model wrote says more than its sources do, in the ways that code can tell.

use std::collections::BTreeSet;

use crate::domain::Oid;
use crate::domain::injection::is_dangerous;
use crate::domain::words::{self, is_word, mentions, tokens};
use crate::git::Repo;
use crate::model::{Fault, Rejection};

/// At most this many names are looked up, since each takes a search of the whole tree.
const MAX_NAMES: usize = 20;

/// What a sentence may draw on: the evidence that it cites, and the repository at one tree.
pub struct Grounding<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    /// The text of what the sentence cites.
    pub cited: &'a str,
}

impl Grounding<'_> {
    /// Rejects a sentence that gives dangerous orders, or that has a link, a figure or a name that nothing backs.
    pub fn check(&self, sentence: &str) -> Result<(), Rejection> {
        if is_dangerous(sentence) && !self.cited.contains(sentence) {
            return Err(Rejection::new(Fault::Injection, "it would have an agent run, send or hide something"));
        }
        self.check_links(sentence)?;
        self.check_figures(sentence)?;
        self.check_names(sentence)
    }

    fn check_links(&self, sentence: &str) -> Result<(), Rejection> {
        for word in sentence.split(['(', ')', '<', '>', '`', ' ', '\n']) {
            if word.contains("://") && !mentions(self.cited, word.trim_end_matches(['.', ','])) {
                return Err(Rejection::new(
                    Fault::Injection,
                    format!("it links to {word}, which its evidence does not"),
                ));
            }
        }
        Ok(())
    }

    /// Checks the numbers of two or more digits that stand outside backticks.
    fn check_figures(&self, sentence: &str) -> Result<(), Rejection> {
        let cited_figures = figures(self.cited);
        let prose = sentence.split('`').step_by(2).collect::<Vec<_>>().join(" ").replace(',', "");
        for word in tokens(&prose) {
            let is_figure = word.len() > 1 && word.bytes().all(|byte| byte.is_ascii_digit());
            if is_figure && !cited_figures.contains(word) {
                return Err(Rejection::new(Fault::ThinSupport, format!("the figure {word} is not in its evidence")));
            }
        }
        Ok(())
    }

    /// Checks that each name in backticks is in the evidence or in the repository.
    fn check_names(&self, sentence: &str) -> Result<(), Rejection> {
        let code_spans = words::code_spans(sentence);
        // Code with spaces in it is an example, whose names may be placeholders.
        let words = code_spans.filter(|code| !code.contains(' ')).flat_map(tokens);
        let uncited = words.filter(|word| looks_like_a_name(word) && !mentions(self.cited, word));
        for name in uncited.take(MAX_NAMES) {
            self.ensure_exists(name)?;
        }
        Ok(())
    }

    /// Rejects a name unless the tree has it, as a word in a file or as part of a path.
    pub fn ensure_exists(&self, name: &str) -> Result<(), Rejection> {
        let word = tokens(name).filter(|word| is_word(word)).last().unwrap_or_default();
        if !word.is_empty() && !name.contains('/') {
            let search_failed =
                |error| Rejection::new(Fault::UnknownName, format!("could not search for `{name}`: {error:#}"));
            if self.repo.has_word(self.tree, word).map_err(search_failed)? {
                return Ok(());
            }
        }
        match self.repo.files(self.tree) {
            Ok(files) if files.iter().any(|file| mentions(&file.path, name)) => return Ok(()),
            Ok(_) => {}
            // The name is then rejected, which is the safe side: nothing unchecked is staged.
            Err(error) => log::debug!("could not list the files to look for {name}: {error:#}"),
        }
        Err(Rejection::new(Fault::UnknownName, format!("the repository has nothing named `{name}`")))
    }
}

/// Returns the whole numbers in a text. `1,400` is one number, and `10,20` may be one or two.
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

/// Whether a word is spelled like `retryCount` or `retry_count`. Plain words in backticks are mostly keywords and
/// placeholders.
fn looks_like_a_name(word: &str) -> bool {
    let is_camel_case = word.chars().zip(word.chars().skip(1)).any(|(a, b)| a.is_lowercase() && b.is_uppercase());
    is_word(word) && (is_camel_case || word.trim_matches('_').contains('_'))
}
