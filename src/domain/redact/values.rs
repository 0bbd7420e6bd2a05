//! Telling a value that could be a secret from words, code and placeholders.

/// No word of a name is longer, so a longer run of letters is generated.
const MAX_WORD_LETTERS: usize = 20;

/// Constants, types and schema terms, which stand where a value could.
const RESERVED_WORDS: &[&str] = &[
    "true",
    "false",
    "null",
    "none",
    "undefined",
    "string",
    "number",
    "boolean",
    "object",
    "bytes",
    "required",
    "optional",
    "include",
    "inherit",
    "write",
    "read",
    "omit",
    "same-origin",
];

/// Whether the value is made of words, as names, paths and slugs are: `userSettings`, `oauth2-token`, `v1/items`.
pub(super) fn is_words(value: &str) -> bool {
    value.split(['-', '_', '.', ':', '/', ' ']).all(is_word_or_number)
}

/// One piece of a name: words in any case with one short number among them, or a short number alone.
fn is_word_or_number(piece: &str) -> bool {
    if !piece.bytes().all(|byte| byte.is_ascii_alphanumeric()) {
        return false;
    }
    let numbers: Vec<&str> = piece.split(|c: char| !c.is_ascii_digit()).filter(|run| !run.is_empty()).collect();
    let max_digits = if numbers.first() == Some(&piece) { 4 } else { 3 };
    if numbers.len() > 1 || numbers.iter().any(|number| number.len() > max_digits) {
        return false;
    }
    let words = split_words(piece);
    let letters: usize = words.iter().map(|word| word.len()).sum();
    // Random letters change case about every other letter.
    let changes_case_often = words.len() > 3 && letters < 3 * words.len();
    !changes_case_often && words.iter().all(|word| word.len() <= MAX_WORD_LETTERS)
}

/// The words of a name in `snake_case`, `kebab-case` or `camelCase`, without its digits.
pub(super) fn split_words(name: &str) -> Vec<&str> {
    let mut words = Vec::new();
    for letters in name.split(|c: char| !c.is_ascii_alphabetic()).filter(|run| !run.is_empty()) {
        let bytes = letters.as_bytes();
        let mut start = 0;
        for at in 1..bytes.len() {
            if bytes[at - 1].is_ascii_lowercase() && bytes[at].is_ascii_uppercase() {
                words.push(&letters[start..at]);
                start = at;
            }
        }
        words.push(&letters[start..]);
    }
    words
}

/// Whether the value has an unbroken run of at least `length` letters and digits that is no word.
pub(super) fn has_generated_run(value: &str, length: usize) -> bool {
    value.split(|c: char| !c.is_ascii_alphanumeric()).any(|run| run.len() >= length && !is_word_or_number(run))
}

/// Whether the value only stands for a secret, or says where one is: `${TOKEN}`, `<your key>`, `API_KEY`, `./key.pem`.
pub(super) fn is_placeholder(value: &str) -> bool {
    let is_enclosed = |open: char, close: char| value.starts_with(open) && value.ends_with(close);
    // A generated password may hold brackets by chance, so those count only among words.
    let has_field = value.contains(['{', '[']) && is_words(&value.replace(['{', '}', '[', ']', '#'], "-"));
    let is_template = has_field
        || value.contains("${")
        || value.contains("{{")
        || value.starts_with("$(")
        || value.starts_with("#{")
        || is_enclosed('{', '}')
        || is_enclosed('<', '>')
        || is_enclosed('%', '%')
        || value.starts_with("%(");
    let is_variable = match value.strip_prefix('$') {
        Some(name) => is_words(name),
        None => value.contains('_') && is_upper_case(value) && is_words(value),
    };
    let is_path = ["/", "./", "../", "~/"].iter().any(|start| value.strip_prefix(start).is_some_and(is_words));
    // A URL's own credentials and parameters are found separately.
    let is_url = value.contains("://");
    let is_blanked = !value.chars().any(|c| c.is_ascii_alphanumeric() && !"xX".contains(c)) || value.ends_with("...");
    let is_reserved = RESERVED_WORDS.iter().any(|word| value.eq_ignore_ascii_case(word));
    let is_version =
        value.strip_prefix(['^', '~']).is_some_and(|rest| rest.split('.').all(|part| part.parse::<u32>().is_ok()));
    is_template || is_version || is_variable || is_path || is_url || is_blanked || is_reserved
}

/// Whether an unquoted value reads as an expression: a name or a path of names, which may be called or indexed.
pub(super) fn is_expression(value: &str) -> bool {
    let value = value.strip_prefix("&'").unwrap_or(value);
    let value = value.trim_start_matches(['&', '*', '!', '@', '$', '(', '[', '{', '<', ':', '-', '+', '^', '\\', '|']);
    let value = value.replace("->", ".").replace("?.", ".").replace("!.", ".");
    let end = value.find(|c: char| !c.is_ascii_alphanumeric() && !"_.:".contains(c)).unwrap_or(value.len());
    let (path, rest) = value.split_at(end);
    let ends_as_code = matches!(rest, "" | "!" | "?")
        || rest.starts_with("!(")
        || rest.starts_with(['(', '[', '<', ',', ')', '}', '|']);
    ends_as_code && is_words(path)
}

pub(super) fn is_upper_case(text: &str) -> bool {
    !text.contains(|c: char| c.is_ascii_lowercase())
}

pub(super) fn has_digit(text: &str) -> bool {
    text.contains(|c: char| c.is_ascii_digit())
}
