//! The lines of a message that credit someone with the work, such as `Generated with [X](…)` or `Assisted-by: X`.
//!
//! Templates, scripts and people are credited in the same words as agents. So a credit is an agent's mark only if it
//! names a known agent or a model.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use super::marks::{Marks, UNNAMED_AGENT, strip_prefix_in_any_case};

/// A credit may go on after the name with one of these. Any other word is part of a longer name.
const WORDS_AFTER_A_NAME: [&str; 5] = ["on behalf of ", "for task ", "via ", "using ", "with "];
/// A product's name may have one of these added.
const PRODUCT_WORDS: [&str; 4] = [" cli", " agent", " app", " desktop"];

pub struct Credit<'a> {
    /// The words before the name, such as `Generated with `.
    pub opening: &'a str,
    /// The name, and the rest of the line.
    credited: &'a str,
}

impl<'a> Credit<'a> {
    pub fn parse(line: &'a str) -> Option<Self> {
        static OPENING: LazyLock<Regex> = LazyLock::new(|| {
            let work = "(this )?((pr|mr|pull request|merge request|commit|change|patch|fix) )?((was|is) )?";
            let done = "(generated|made|written|created|authored|built|implemented)( automatically)?";
            let sentence = format!("{work}{done} (with|by|using) ((the )?(assistance|help) (of|from) )?");
            let trailer = "(generated|made|assisted)-(by|with): *";
            Regex::new(&format!("(?i-u)^({sentence}|{trailer}|ai-assisted)")).expect("the pattern is valid")
        });
        let text = undecorated(line)?;
        let mut end = OPENING.find(text)?.end();
        // The form "AI-assisted — Tool: X" has any punctuation in its middle.
        if text[..end].eq_ignore_ascii_case("ai-assisted") {
            let rest = text[end..].trim_start_matches(|c: char| !c.is_alphanumeric());
            end = text.len() - strip_prefix_in_any_case(rest, "tool:")?.trim_start().len();
        }
        let (opening, credited) = text.split_at(end);
        Some(Self { opening, credited })
    }

    pub fn is_trailer(&self) -> bool {
        self.opening.trim_end().ends_with(':')
    }

    /// The address after the name, if there is one.
    pub fn address(&self) -> Option<&'a str> {
        let (address, _) = self.credited.split_once('<')?.1.split_once('>')?;
        address.contains('@').then_some(address)
    }

    /// The name as it is written: the text of a link or of code, or else the words up to the first punctuation.
    pub fn name(&self) -> String {
        let enclosed = match self.credited.trim_start_matches(['*', '_']).split_at_checked(1) {
            Some(("[", rest)) => rest.split(']').next(),
            Some(("`", rest)) => rest.split('`').next(),
            _ => None,
        };
        let text = plain_text(enclosed.unwrap_or(self.credited));
        let end = text.find(|c: char| !c.is_alphanumeric() && !" -.".contains(c)).unwrap_or(text.len());
        let mut name = &text[..end];
        for separator in [". ", " - "] {
            name = name.split(separator).next().unwrap_or(name);
        }
        for word in WORDS_AFTER_A_NAME {
            name = name.split(&format!(" {word}")).next().unwrap_or(name);
        }
        name.trim_end_matches([' ', '.']).to_owned()
    }

    /// The agent that the name stands for. An address says more than a name, and is for the caller to look up.
    pub fn agent(&self, marks: &Marks) -> Option<String> {
        // In "a model via a tool", the tool is the agent.
        if let Some((_, tool)) = self.credited.split_once(" via ")
            && let Some(agent) = marks.agent_called(&Self { credited: tool, ..*self }.name())
        {
            return Some(agent.name.clone());
        }
        let name = self.name().to_ascii_lowercase();
        if let Some(agent) = agent_of_version(marks, &name) {
            return Some(agent);
        }
        if let Some(tool) = self.tool_before_model() {
            return Some(marks.agent_name(tool));
        }
        let is_how_people_are_credited = self.opening.to_ascii_lowercase().contains("by") && !self.is_link();
        if self.address().is_some() || (is_how_people_are_credited && marks.doubtful.is_called(&name)) {
            return None;
        }
        let agent = marks.agent_called(&name).or_else(|| marks.agent_called(without_product_word(&name)))?;
        Some(agent.name.clone())
    }

    fn is_link(&self) -> bool {
        self.credited.starts_with('[')
    }

    /// Reads the Linux kernel's `Assisted-by: AGENT:MODEL`, which is a mark whatever the agent is called.
    fn tool_before_model(&self) -> Option<&'a str> {
        strip_prefix_in_any_case(self.opening, "assisted-by:")?;
        let (tool, model) = self.credited.split_whitespace().next()?.split_once(':')?;
        model.starts_with(char::is_alphanumeric).then_some(tool)
    }
}

fn without_product_word(name: &str) -> &str {
    PRODUCT_WORDS.iter().find_map(|word| name.strip_suffix(word)).unwrap_or(name)
}

/// The agent in a lower-case name that has a version: `claude code 2.1`, `claude-sonnet-4.6` or `gpt-5`.
fn agent_of_version(marks: &Marks, name: &str) -> Option<String> {
    let before_digits = &name[..name.find(|c: char| c.is_ascii_digit())?];
    let stem = before_digits.strip_suffix(" v").unwrap_or(before_digits).trim_end_matches([' ', '-']);
    // A model's own name may stand between its family and its version.
    let family = stem.rsplit_once([' ', '-']).map_or(stem, |(family, _)| family);
    for candidate in [stem, family] {
        if let Some(agent) = marks.agent_called(candidate) {
            return Some(agent.name.clone());
        }
    }
    (marks.models.is_called(stem) || marks.models.is_called(family)).then(|| UNNAMED_AGENT.to_owned())
}

/// Whether a text has a model's name and version anywhere in it.
pub fn names_a_model(marks: &Marks, text: &str) -> bool {
    let text = text.to_ascii_lowercase();
    let mut words = text.split(|c: char| !c.is_ascii_alphanumeric() && c != '-');
    words.any(|word| agent_of_version(marks, word).is_some())
}

/// A line without the emoji, bullets, emphasis and tags before its first word. `None` if the line asserts nothing,
/// because it is a box that was not ticked or a phrase in quotation marks.
pub fn undecorated(line: &str) -> Option<&str> {
    let mut rest = line;
    loop {
        let (decoration, text) = rest.split_at(rest.find(|c: char| c.is_ascii_alphanumeric())?);
        if decoration.contains("[ ]") || decoration.ends_with(['"', '\'', '`', '“']) {
            return None;
        }
        match ["x]", "X]", "sub>", "sup>", "em>", "i>", "p>"].iter().find_map(|tag| text.strip_prefix(tag)) {
            Some(after_tag) => rest = after_tag,
            None => return Some(text),
        }
    }
}

/// A text without Markdown's emphasis, code marks and brackets.
pub fn plain_text(text: &str) -> String {
    text.replace(['*', '`', '[', ']'], "").trim_matches(['_', ' ']).to_owned()
}

/// The lines of a message's body that could be marks. Forges wrap long lines, so a link that was broken is joined, and
/// a line that only goes on with a sentence is left out.
pub fn body_lines(message: &str) -> Vec<Cow<'_, str>> {
    let lines: Vec<&str> = message.trim_start().lines().skip(1).map(str::trim).collect();
    let mut kept = Vec::new();
    for (index, &line) in lines.iter().enumerate() {
        let follows_open_sentence = index > 0 && lines[index - 1].ends_with(|c: char| c.is_alphabetic() || c == ',');
        let starts_with_plain_word = line.split(' ').next().unwrap_or(line).chars().all(|c| c.is_ascii_lowercase());
        if line.is_empty() || (follows_open_sentence && starts_with_plain_word) {
            continue;
        }
        match lines.get(index + 1) {
            Some(next) if line.rfind('[') > line.rfind(']') => kept.push(format!("{line} {next}").into()),
            _ => kept.push(line.into()),
        }
    }
    kept
}
