//! Finding the sentence in which someone says outright that something is a rule. It reads only English.
//!
//! Words such as "never" and "convention" mostly describe code, or defend it. So they count only where they open the
//! sentence, and only if the sentence can be understood away from the lines that it was written on.

use std::sync::LazyLock;

use regex::Regex;

use super::prose::sentences;
use crate::domain::words::pattern;

const MIN_WORDS: usize = 2;
/// A longer sentence is an explanation.
const MAX_WORDS: usize = 35;

struct Forms {
    /// Matches an order that names no end.
    order: Regex,
    /// Matches advice, which in a review is usually meant for more than one line.
    advice: Regex,
    /// Matches a statement of what the team does.
    custom: Regex,
    /// Matches a phrase that says where or from when a rule holds.
    scope: Regex,
    /// Matches a sentence that starts as an order does, but describes: "Never used", "Always returns null".
    description: Regex,
    /// Matches the point at which a sentence turns from the rule to its reason.
    reason: Regex,
    /// Matches a word that points at something outside the sentence.
    pointer: Regex,
    /// Matches a phrase that limits an order to one place or moment.
    limit: Regex,
}

static FORMS: LazyLock<Forms> = LazyLock::new(|| Forms {
    order: pattern(r"\A(please |let's )?(always|never) "),
    advice: pattern(r"\A(please |let's )?(avoid|prefer) "),
    custom: pattern(concat!(
        r"\Awe (always|never|usually|generally|typically|normally|prefer) ",
        r"|\Awe use .+(, not| instead of| rather than| everywhere)\b",
        r"|\A(the|our) (\S+ ){0,2}(convention|house style) (\S+ ){0,4}is (to|that) ",
        r"|\A(by convention\b|house style( is|:) )",
    )),
    scope: pattern(concat!(
        r"\bfrom now on\b|\Ain this (repo|repository|project|code ?base),? (we|always|never|use|please|don't|do not)\b",
        r"|\A(we (use|don't|do not)|use|don't|do not) .+ in this (repo|repository|project|code ?base)\b",
    )),
    description: pattern(concat!(
        r"\A(always|never) (mind|true|false|null|an?|the|\w{2,}[^be ]ed|\w{3,}bed|\w{4,}ing|\w+[^su ]s",
        r"|been|seen|saw|heard|knew|thought|used|written|done|made|shown|given|taken|sent|kept|built)\b",
    )),
    reason: pattern(r"[,;:(]| [-—] | (because|since|as|so) "),
    pointer: pattern(r"\b(this|these|those|it|them|such|above|below|the (former|latter))\b|\bthat[.!]?$"),
    limit: pattern(r"\b(here|for now|in this (case|pr))\b"),
});

/// Returns the first sentence of a review comment that states a rule.
pub fn stated_rule(text: &str) -> Option<String> {
    sentences(text).into_iter().find(|sentence| is_rule(sentence) || is_advice(sentence))
}

/// Returns the first sentence of a prompt that states a rule. Advice does not count, since in a conversation it is
/// usually about the task in hand.
pub fn stated_rule_in_prompt(text: &str) -> Option<String> {
    sentences(text).into_iter().find(|sentence| is_rule(sentence))
}

fn is_rule(sentence: &str) -> bool {
    let is_order = FORMS.order.is_match(sentence) && !FORMS.description.is_match(sentence);
    let has_form = (is_order && !FORMS.limit.is_match(sentence))
        || FORMS.custom.is_match(sentence)
        || FORMS.scope.is_match(sentence);
    has_form && stands_alone(sentence)
}

fn is_advice(sentence: &str) -> bool {
    FORMS.advice.is_match(sentence) && !FORMS.limit.is_match(sentence) && stands_alone(sentence)
}

/// Whether a sentence is a whole statement that needs nothing around it to be understood.
fn stands_alone(sentence: &str) -> bool {
    static THIS_PROJECT: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"\bthis (repo|repository|project|code ?base)\b,?"));
    let sentence = THIS_PROJECT.replace_all(sentence, "");
    // The reason may point back at the rule itself: "Avoid sleeps, since they are slow and this adds up."
    let rule = FORMS.reason.splitn(&sentence, 2).next().unwrap_or_default();
    (MIN_WORDS..=MAX_WORDS).contains(&sentence.split_whitespace().count())
        && !sentence.contains("? ")
        && !sentence.ends_with(['?', ':', '…'])
        && !FORMS.pointer.is_match(rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sentence_that_states_the_rule_is_taken() {
        for (text, rule) in [
            ("This logs the card number. We never log request bodies. Thanks!", "We never log request bodies."),
            ("@agent nit: please avoid default exports", "please avoid default exports"),
            ("Always pass a timeout, since it hangs otherwise.", "Always pass a timeout, since it hangs otherwise."),
            ("Never embed keys.", "Never embed keys."),
            ("In this repo we keep tests beside the code.", "In this repo we keep tests beside the code."),
            ("We use pnpm, not npm.", "We use pnpm, not npm."),
            ("Our convention is to name booleans `isX`.", "Our convention is to name booleans `isX`."),
            ("Add a changelog entry from now on.", "Add a changelog entry from now on."),
        ] {
            assert_eq!(stated_rule(text).as_deref(), Some(rule), "{text}");
        }
    }

    #[test]
    fn descriptions_questions_and_remarks_on_one_line_state_no_rule() {
        for text in [
            "The callback never fires.",
            "Never used.",
            "Always returns null",
            "Always checking twice seems slow.",
            "Never mind, I misread.",
            "We always retry, right?",
            "Avoid this.",
            "Prefer a set here.",
            "We usually write it as follows:",
            "Renamed the tab to match our house style.",
            "If we use a map, the order is lost.",
            "> We never log request bodies.\n\nOh, right.",
            "```\nNever call twice.\n```",
        ] {
            assert_eq!(stated_rule(text), None, "{text}");
        }
        assert_eq!(stated_rule_in_prompt("prefer the second option"), None);
    }
}
