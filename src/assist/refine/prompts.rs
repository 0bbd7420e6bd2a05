//! What the critic, the reviser, the synthesiser and the judges are asked. Each call stands alone.

use schemars::JsonSchema;
use serde::Deserialize;

use super::bundle::Bundle;
use super::drafts::{DraftOrigin, RefineTarget};
use super::set::ItemSet;
use crate::model::{Fault, Rejection, Request};

/// A list of problems in a prompt is cut to this many lines.
const MAX_LIST_LINES: usize = 40;

/// The name of each judge, and the one thing that it ranks the sets on.
pub const CRITERIA: [(&str, &str); 3] = [
    (
        "coverage",
        "coverage: how much of what matters in the sources the set keeps, rightly and in a form that can be acted on",
    ),
    (
        "non-redundancy",
        "non-redundancy: that nothing is said twice or at needless length, and that each item says one thing",
    ),
    (
        "usefulness",
        "usefulness: whether each item would change what its reader does. An item that would not counts against its set",
    ),
];

const WRITING_RULES: &str = "\
Drafts may be kept, reworded, split, merged or killed. Fewer and shorter is better if nothing that matters is lost, and an
empty set is a good result if nothing is worth keeping. Say nothing that the sources do not. Code checks the set before
anyone reads it, and throws it out unless:
- each changed item cites sources that support it, with short quotations copied exactly, and keeps their main words;
- each draft is in some item's `from` or is killed, and each change has a reason;
- no draft that is marked as supported is lost;
- its links resolve, and it is not much larger than the drafts were.";

#[derive(Deserialize, JsonSchema)]
pub struct Critique {
    /// The most serious first. Empty if the set cannot be bettered.
    pub problems: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Ballot {
    /// The letter of every set, once each, the best first.
    ranking: Vec<String>,
}

impl Ballot {
    /// Returns the ranked positions, the best first. A ballot that does not rank each set exactly once is rejected.
    pub fn places(&self, sets: usize) -> Result<Vec<usize>, Rejection> {
        let position = |name: &String| {
            (0..sets).find(|&position| name.to_uppercase().trim_start_matches("SET").trim() == letter(position))
        };
        let places: Vec<usize> = self.ranking.iter().filter_map(position).collect();
        let ranks_each_once = self.ranking.len() == sets && (0..sets).all(|position| places.contains(&position));
        if !ranks_each_once {
            return Err(Rejection::new(Fault::Schema, format!("a ranking has each of the {sets} letters once")));
        }
        Ok(places)
    }
}

fn letter(position: usize) -> String {
    char::from(b'A' + position as u8).into()
}

pub struct Prompts<'a> {
    bundle: &'a Bundle,
    sources: String,
}

impl<'a> Prompts<'a> {
    pub fn new(bundle: &'a Bundle) -> Self {
        Self { bundle, sources: format!("## Sources\n\n{}", bundle.sources.render()) }
    }

    fn subject(&self) -> &'static str {
        match self.bundle.target {
            RefineTarget::Rules => "rules for a coding agent, each a sentence or two that it is given on every prompt",
            RefineTarget::Section { .. } => {
                "blocks of Markdown in a file of instructions that a coding agent is given on every prompt"
            }
            RefineTarget::Notes { .. } => "notes, each a whole Markdown file that makes one point",
        }
    }

    pub fn critic(&self, set: &ItemSet) -> Request {
        Request::new::<Critique>(&format!(
            "# Task: criticise a set\n\nThe set below holds {}. List what is wrong with it: what is said twice, what packs \
             several things into one, what is wordy, what would change nothing, what the sources do not support, and what \
             they hold that it lacks. Do not write the cure, and do not invent faults.\n\n{}\n## The set\n\n{}",
            self.subject(),
            self.sources,
            as_read(set),
        ))
    }

    pub fn revision(&self, set: &ItemSet, critique: &Critique, earlier: &[String]) -> Request {
        let task = format!(
            "# Task: revise a set\n\nThe set below holds {}. Revise it to answer the criticism, where that is right.",
            self.subject()
        );
        let parts = [
            self.with_origins("The set", set),
            list("The criticism", &critique.problems),
            list("What went wrong last time", earlier),
        ];
        self.request_for_set(&task, &parts.concat())
    }

    pub fn synthesis(&self, [first, second]: [&ItemSet; 2], failures: &[String]) -> Request {
        let task = format!(
            "# Task: combine two sets\n\nEach set below holds {}. Make one set with the best of both. Neither has priority.",
            self.subject()
        );
        self.request_for_set(
            &task,
            &[
                self.with_origins("One set", first),
                self.with_origins("Another set", second),
                list("Faults to avoid", failures),
            ]
            .concat(),
        )
    }

    pub fn judge<'s>(&self, criterion: &str, sets: impl Iterator<Item = &'s ItemSet>) -> Request {
        let sets: String = sets
            .enumerate()
            .map(|(position, set)| format!("\n## Set {}\n\n{}", letter(position), as_read(set)))
            .collect();
        Request::new::<Ballot>(&format!(
            "# Task: rank sets\n\nEach set below holds {}. Rank the sets on one thing alone, {criterion}. Their order means \
             nothing, and neither length nor polish is a merit.\n\n{}{sets}",
            self.subject(),
            self.sources,
        ))
    }

    /// Builds a request whose reply is a whole set.
    fn request_for_set(&self, task: &str, material: &str) -> Request {
        let mut drafts = String::new();
        for draft in &self.bundle.drafts {
            let mut marks = Vec::new();
            if draft.support.is_some() {
                marks.push(" supported");
            }
            if matches!(&draft.origin, DraftOrigin::Rule { rule, .. } if rule.check.is_some()) {
                marks.push(" has a check, which goes to the first item that comes from it");
            }
            drafts += &format!("[{}]{}\n", draft.id, marks.join(";"));
            // A draft that is among the sources is not spelled out twice.
            if self.bundle.sources.entry(&draft.id).is_err() {
                drafts += &indented(&draft.text);
            }
        }
        Request::new::<ItemSet>(&format!(
            "{task}\n\n{WRITING_RULES}\n\n{}\n## The drafts\n\n{drafts}{material}",
            self.sources
        ))
    }

    /// Shows a set in the form of a reply, with the text of kept drafts left out.
    fn with_origins(&self, title: &str, set: &ItemSet) -> String {
        let mut set = set.clone();
        for item in &mut set.items {
            if item.from.len() == 1 && item.drafts(self.bundle).all(|draft| draft.text == item.text) {
                item.text.clear();
            }
        }
        format!("\n## {title}\n\n{}\n", serde_json::json!(set))
    }
}

/// Shows a set as its reader would get it, with no trace of who wrote it.
fn as_read(set: &ItemSet) -> String {
    if set.items.is_empty() {
        return "(It is empty.)\n".into();
    }
    let mut listing = String::new();
    for (number, text) in (1..).zip(set.as_read()) {
        listing += &format!("Item {number}\n{}", indented(text));
    }
    listing
}

fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

fn list(title: &str, lines: &[String]) -> String {
    let items: String =
        lines.iter().take(MAX_LIST_LINES).map(|line| format!("- {}\n", line.replace('\n', " "))).collect();
    if items.is_empty() { items } else { format!("\n## {title}\n\n{items}") }
}
