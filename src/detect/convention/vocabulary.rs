//! Telling that a point is about the product's words, and which word is to give way to which.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use regex::Regex;

use super::prose::prose;
use crate::domain::words::pattern;

static QUOTED: LazyLock<Regex> =
    LazyLock::new(|| pattern(r#"["“`]([\w][\w -]{1,30}?)[.,]?["”`]|(?:^| )['‘]([\w][\w -]{1,30})['’]"#));
static SUBSTITUTION: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bs/([\w -]{2,30})/([\w -]{2,30})"));
static CONTRAST: LazyLock<Regex> = LazyLock::new(|| {
    pattern(concat!(
        r"\b(?:say|says|call (?:it|them|these|those)|called|they're|it's|(?:word|term) is) (?:an? )?([\w-]+(?: (?:in|out|up))??)",
        r"(?: in the \w+)?,? (?:not|never|instead of|rather than) (?:an? )?([\w-]+)"
    ))
});

pub fn is_about_wording(said: &str) -> bool {
    static READERS: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b((user|customer|public)[- ](facing|visible)|users|customers?|shoppers?|clients|product|ui|copy|docs|(help|button|label) text|error messages?|emails|marketing|brand\w*|pr titles?|release notes|on screen|dialogs?|banner|notifications)\b",
        )
    });
    static WORDING: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\b(words?|wording|terms?|terminology|vocabulary|jargon|code ?name|(internal|db) name|(we|don't|never|only) (say|call)|calling|(is|are) called|call (it|them))\b",
        )
    });
    let has_readers = READERS.is_match(said);
    let has_wording = WORDING.is_match(said);
    let has_terms = !terms(said).is_empty();
    // Code in backticks is a word of the product only if the comment says so.
    let names_a_word = QUOTED.find_iter(said).any(|quoted| !quoted.as_str().starts_with('`'));
    (has_terms && (has_wording || (has_readers && (names_a_word || !said.contains('`')))))
        || (has_readers && has_wording)
}

/// Returns each unwanted word, with the wanted one if the point names just one.
pub fn terms(text: &str) -> BTreeMap<String, Option<String>> {
    // The first pattern matches the text before an unwanted word, and the second the text after one.
    static REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(\b(not|never|no|avoid|stop|drop|ban|replace|rename|change|instead of|rather than)\b|n't\b)([\w' ]{0,30})$",
        )
    });
    static CONDEMNED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"\A,? ?(->|→|=>|(should|must) (be|read|say|become|never|not)|(is|was|are) (only |just )?(an? |our |the )?(internal|out\b|banned|leak|jargon|wrong|retired|deprecated|code ?name|\w+ (name|word|term)))",
        )
    });
    // "Don't replace A with B" wants the word that seems refused, and may not ban the other.
    static SWAP_REFUSED: LazyLock<Regex> = LazyLock::new(|| {
        pattern(
            r"(\b(not|never|stop|avoid)\b|n't\b)( (ever|just|go|keep))? ((replac|renam|chang|swap)\w*|(say|writ|us|call|put)\w* [^.;:,!?—]{1,60} (instead of|rather than))\b",
        )
    });
    let said = prose(text);
    if SWAP_REFUSED.find(&said).is_some_and(|found| !said[..found.start()].to_lowercase().ends_with("why ")) {
        return BTreeMap::new();
    }
    let pair =
        |unwanted: &str, wanted: &str| BTreeMap::from([(unwanted.trim().to_lowercase(), Some(wanted.trim().into()))]);
    if let Some(found) = SUBSTITUTION.captures(&said) {
        return pair(&found[1], &found[2]);
    }
    let mut unwanted = Vec::new();
    let mut wanted = Vec::new();
    let mut previous_end = 0;
    for quoted in QUOTED.captures_iter(&said) {
        let whole = quoted.get_match();
        let term = quoted.get(1).or(quoted.get(2)).map_or("", |term| term.as_str());
        let before = &said[previous_end..whole.start()];
        let after = &said[whole.end()..];
        let continues_list = !unwanted.is_empty() && wanted.is_empty() && matches!(before.trim(), "or" | "," | ", or");
        if REFUSED.is_match(before) || CONDEMNED.is_match(after) || continues_list {
            unwanted.push(term.to_lowercase());
        } else {
            wanted.push(term.to_owned());
        }
        previous_end = whole.end();
    }
    if unwanted.is_empty()
        && let Some(found) = CONTRAST.captures(&said)
    {
        return pair(&found[2], &found[1]);
    }
    wanted.dedup();
    unwanted.retain(|term| !wanted.iter().any(|wanted| wanted.eq_ignore_ascii_case(term)));
    let instead = if wanted.len() == 1 { wanted.first() } else { None };
    unwanted.into_iter().map(|term| (term, instead.cloned())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_unwanted_word_is_told_from_the_wanted_one() {
        for text in [
            "Say \"basket\", not \"cart\".",
            "Don't write “cart” in the UI; it's “basket”.",
            "'Cart' is our internal name. Customers see 'basket'.",
            "We say basket, never cart",
            "Why not replace \"cart\" with \"basket\"?",
            "s/cart/basket/",
            "Replace `cart` with `basket` in the docs",
        ] {
            assert_eq!(terms(text), [("cart".into(), Some("basket".into()))].into(), "{text}");
        }
        for text in ["Please don't replace \"basket\" with \"cart\".", "Stop saying 'cart' instead of 'basket'"] {
            assert_eq!(terms(text), [].into(), "{text}");
        }
        assert_eq!(terms("Never say \"simply\" or \"easy\""), [("simply".into(), None), ("easy".into(), None)].into());
    }
}
