//! What a name, such as `DB_PASS` or `apiKey`, says about the value that it is given.

use super::values::split_words;

/// Every name that [`sensitivity`] accepts contains one of these.
pub(super) const KEYWORDS: &[&str] =
    &["pass", "pw", "secret", "token", "key", "auth", "cred", "sig", "salt", "cookie", "session"];

/// These may be joined to the word before them, as in `PGPASSWORD`.
const PASSWORD_ENDINGS: &[&str] = &["password", "passwd", "passphrase", "passcode", "secret", "dbpass", "pwd"];
const CREDENTIAL_ENDINGS: &[&str] = &["token", "apikey", "accesskey", "secretkey", "privatekey", "credential"];
/// A key with one of these words before it is a credential.
const SECRET_KEY_KINDS: &[&str] =
    &["api", "access", "private", "secret", "account", "signing", "encryption", "master", "license", "auth"];
/// A key with one of these words before it is no secret.
const OPEN_KEY_KINDS: &[&str] = &["public", "pub", "cache", "foreign", "sort", "partition", "idempotency"];
/// Words that name a secret only now and then.
const AMBIGUOUS_WORDS: &[&str] = &[
    "key",
    "keys",
    "tokens",
    "secrets",
    "credentials",
    "creds",
    "auth",
    "authorization",
    "sig",
    "signature",
    "salt",
    "cookie",
    "session",
    "sessionid",
];
/// A last word that says which copy or encoding of a secret this is: `PASSWORD_PROD`, `SECRET_KEY_BASE`.
const QUALIFIERS: &[&str] =
    &["prod", "production", "staging", "dev", "test", "live", "old", "new", "value", "base", "hex", "str", "string"];
/// A last word that makes the value a fact about a secret: `TOKEN_URL`, `key_id`.
const ATTRIBUTES: &[&str] =
    &["id", "ids", "uuid", "name", "url", "uri", "path", "file", "type", "sha", "arn", "pattern", "regex"];

/// How readily a value under a name is taken for a secret, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Sensitivity {
    /// Only a long, generated value is a secret: `key`, `auth`, `token_for_ci`.
    Ambiguous,
    /// A value that is not made of words is a secret: `STRIPE_KEY`, but also `STORAGE_KEY`.
    Key,
    /// Any value of some length is a secret: `api_key`, `token`.
    Credential,
    /// People choose these, so even a short word or a phrase is a secret: `password`, `pwd`.
    Password,
}

pub(super) fn sensitivity(name: &str) -> Option<Sensitivity> {
    let mut words: Vec<String> = split_words(name).into_iter().map(str::to_ascii_lowercase).collect();
    while words.last().is_some_and(|last| QUALIFIERS.contains(&last.as_str())) {
        words.pop();
    }
    let (last, earlier) = words.split_last()?;
    if let ("key", Some(kind)) = (last.as_str(), earlier.last()) {
        if OPEN_KEY_KINDS.contains(&kind.as_str()) {
            return None;
        }
        let is_credential = SECRET_KEY_KINDS.contains(&kind.as_str());
        return Some(if is_credential { Sensitivity::Credential } else { Sensitivity::Key });
    }
    if let Some(sensitivity) = of_word(last) {
        return Some(sensitivity);
    }
    if ATTRIBUTES.contains(&last.as_str()) {
        return None;
    }
    // A word that is not the last only qualifies the name, so it counts for less.
    match earlier.iter().filter_map(|word| of_word(word)).max()? {
        Sensitivity::Password => Some(Sensitivity::Key),
        _ => Some(Sensitivity::Ambiguous),
    }
}

fn of_word(word: &str) -> Option<Sensitivity> {
    let ends_with_any = |endings: &[&str]| endings.iter().any(|ending| word.ends_with(ending));
    if ends_with_any(PASSWORD_ENDINGS) || matches!(word, "pass" | "pw") {
        Some(Sensitivity::Password)
    } else if ends_with_any(CREDENTIAL_ENDINGS) {
        Some(Sensitivity::Credential)
    } else if AMBIGUOUS_WORDS.contains(&word) {
        Some(Sensitivity::Ambiguous)
    } else {
        None
    }
}
