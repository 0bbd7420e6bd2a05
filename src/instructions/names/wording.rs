//! Guessing from its English words whether a sentence expects what it names to exist.
//!
//! The guess can only withhold a finding. No edit depends on it.

/// How many words on each side of a name are taken to be about it.
const REACH: usize = 8;
const NEGATIONS: [&str; 6] = ["never", "not", "don't", "avoid", "no", "stop"];
/// After a negation, these forbid the thing itself. "Never edit" needs it to exist.
const BRINGS_BACK: [&str; 14] = [
    "add",
    "adding",
    "commit",
    "committing",
    "use",
    "using",
    "import",
    "importing",
    "call",
    "calling",
    "restore",
    "bring",
    "reintroduce",
    "introduce",
];
/// These say that the thing is yet to be made.
const MAKES: [&str; 14] = [
    "create",
    "creates",
    "creating",
    "recreate",
    "generate",
    "generates",
    "produces",
    "writes",
    "output",
    "outputs",
    "save",
    "saves",
    "saved",
    "written",
];
/// These say that the thing is no longer there.
const IS_PAST: [&str; 16] = [
    "removed",
    "deleted",
    "renamed",
    "dropped",
    "retired",
    "replaced",
    "replaces",
    "superseded",
    "formerly",
    "former",
    "previously",
    "obsolete",
    "gone",
    "old",
    "temporary",
    "moved",
];
const PHRASES: [&str; 11] = [
    "no longer",
    "used to be",
    "used to live",
    "if it exists",
    "if present",
    "if one exists",
    "if they exist",
    "when present",
    "not exist",
    "doesn't exist",
    "is generated",
];

/// Whether a name should exist, given the rest of its sentence on each side.
pub fn expects(before: &str, after: &str) -> bool {
    // Both lists start with the word nearest to the name.
    let mut before = words(before.split_whitespace().rev(), true);
    let after = words(after.split_whitespace(), false);
    let near = |reach: usize, list: &[&str]| before.iter().take(reach).any(|word| list.contains(&word.as_str()));
    // "Moved to X" and "replaced by X" speak of what is there now.
    let is_successor = near(2, &["to", "by", "with", "into"]);
    let is_excused = near(4, &MAKES)
        || (near(REACH, &NEGATIONS) && near(4, &BRINGS_BACK) && !near(2, &["without", "outside", "in"]))
        || near(1, &["no"])
        || near(3, &["instead", "rather"]) && near(2, &["of", "than"])
        || (near(5, &IS_PAST) && !is_successor)
        || after.iter().take(5).any(|word| IS_PAST.contains(&word.as_str()) || word == "exists");
    before.reverse();
    let around = [before.join(" "), after.join(" ")];
    !is_excused && !PHRASES.iter().any(|phrase| around.iter().any(|words| words.contains(phrase)))
}

/// Returns the nearest words of the same clause, in lower case.
fn words<'a>(outwards: impl Iterator<Item = &'a str>, is_before: bool) -> Vec<String> {
    let mut words = Vec::new();
    for word in outwards.take(REACH + 1) {
        let ends_clause = word.ends_with(';') || matches!(word, "—" | "–");
        let bare = word.trim_matches(|c: char| !c.is_alphanumeric()).replace('’', "'").to_lowercase();
        let is_in_earlier_clause = ends_clause && is_before;
        if !bare.is_empty() && !is_in_earlier_clause {
            words.push(bare);
        }
        if ends_clause {
            break;
        }
    }
    words
}

/// Returns how many of a command's words come before the first path that it writes or deletes.
pub fn inputs(words: &[&str]) -> usize {
    let starts_outputs = |word: &&str| {
        word.starts_with('>')
            || word.starts_with("--out")
            || ["mkdir", "touch", "rm", "tee", "echo", "-o"].contains(word)
    };
    match words {
        ["cp" | "mv" | "ln", .., _] => words.len() - 1,
        _ => words.iter().position(starts_outputs).unwrap_or(words.len()),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_warning_about_a_file_still_expects_it() {
        for (sentence, expected) in [
            ("Never edit `X` by hand.", true),
            ("Do not use fetch; call `X`.", true),
            ("The helpers moved to `X`.", true),
            ("Add new routes to `X`.", true),
            ("Don’t reintroduce `X`.", false),
            ("Ask for the loop instead of passing `X`.", false),
            ("Instead, call `X`.", true),
            ("There is no `X`.", false),
            ("We no longer ship `X`.", false),
            ("Use `b` (formerly `X`).", false),
        ] {
            let (before, after) = sentence.split_once('X').unwrap();
            assert_eq!(super::expects(before, after), expected, "{sentence}");
        }
    }
}
