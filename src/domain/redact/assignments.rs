//! Values that are given to a sensitive name: in code, a settings file, a URL's query, a header or a command line.

use std::ops::Range;
use std::sync::LazyLock;

use regex::Regex;

use super::head;
use super::names::{self, KEYWORDS, Sensitivity};
use super::values::{
    has_digit, has_generated_run, is_expression, is_placeholder, is_upper_case, is_words, split_words,
};

/// A value is judged by this much of the text around its name, so that a very long line takes linear time.
const WINDOW_BYTES: usize = 400;
const QUOTES: [char; 3] = ['"', '\'', '`'];

/// One way to join a name to its value.
struct Connector {
    /// Matches from the end of the name to the start of the value.
    regex: LazyLock<Regex>,
    /// The most that the name counts for. A form that often joins other things, such as a list's comma, has less.
    ceiling: Sensitivity,
    needs_quotes: bool,
}

macro_rules! connector {
    ($regex:literal, $ceiling:ident, needs_quotes: $needs_quotes:literal) => {
        Connector {
            regex: LazyLock::new(|| Regex::new(concat!("(?-u)^", $regex)).expect("the pattern is valid")),
            ceiling: Sensitivity::$ceiling,
            needs_quotes: $needs_quotes,
        }
    };
}

/// `KEY: &str = "…"`, `key string = "…"`, `key[] = "…"`, and a value that a formatter moved to the next line.
static DECLARATION: Connector = connector!(
    r#"(\??: ?[\w&'\[\]<>.|?, ]+?| +[\w\[\]]+|\[\d*\])? *= *\(?(\r?\n[-+]?[ \t]*)?"#,
    Password,
    needs_quotes: true
);
/// `key = …`, `"key": …`, `env["KEY"] = …`, `:key => …`, `<key>…`.
static ASSIGNMENT: Connector =
    connector!(r#"(\\?["'`]\]?|\*\*)?([ \t]*(:=|=>|\?=|\|\|=|<-|[:=])[ \t]*|>)"#, Password, needs_quotes: false);
/// `key="ApiKey" value="…"`, and `name: DB_PASS` with `value: …` on the next line.
static VALUE_FIELD: Connector =
    connector!(r#"["']?,?\s[-+\s]*["']?[vV]alue["']? ?[:=] ?"#, Password, needs_quotes: false);
/// `setenv("KEY", "…")`, `env.KEY || "…"`, `key == "…"`, `setKey("…")`, `key = Secret("…")`, `#define KEY "…"`.
static OPERAND: Connector = connector!(
    r#"(["'], ?(default=)?|["']?[\])]? (\|\||\?\?|or|[!=]==?) |\(|["']?\]?(: ?\w+)? ?[:=] ?(new )?[\w.:]+\(| +)"#,
    Key,
    needs_quotes: true
);
/// `--password …`, `ENV KEY …`, and `the password is …`.
static NEXT_WORD: Connector = connector!(r"( is:?)? +", Key, needs_quotes: false);

static CONNECTORS: [&Connector; 5] = [&DECLARATION, &ASSIGNMENT, &VALUE_FIELD, &OPERAND, &NEXT_WORD];

pub(super) fn find(text: &str, lowercase: &str) -> Vec<Range<usize>> {
    static NAME_WITH_KEYWORD: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(&format!(r"(?-u)[\w-]*({})[\w-]*", KEYWORDS.join("|"))).expect("the pattern is valid")
    });
    let mut secrets: Vec<Range<usize>> = Vec::new();
    if !KEYWORDS.iter().any(|keyword| lowercase.contains(keyword)) {
        return secrets;
    }
    for found in NAME_WITH_KEYWORD.find_iter(lowercase) {
        if secrets.last().is_some_and(|secret| found.start() < secret.end) {
            continue;
        }
        let name = &text[found.range()];
        let Some(sensitivity) = names::sensitivity(name) else { continue };
        let window = &text[text.ceil_char_boundary(found.start().saturating_sub(WINDOW_BYTES))..found.start()];
        let before = window.rsplit('\n').next().unwrap_or(window);
        let site = NameSite { name, sensitivity, before, after: &text[found.end()..] };
        if let Some(secret) = CONNECTORS.iter().find_map(|connector| site.secret(connector)) {
            secrets.push(found.end() + secret.start..found.end() + secret.end);
        }
    }
    secrets
}

/// A sensitive name where it stands in the text.
struct NameSite<'t> {
    name: &'t str,
    sensitivity: Sensitivity,
    /// The name's line up to the name.
    before: &'t str,
    /// All the text that follows the name.
    after: &'t str,
}

impl NameSite<'_> {
    /// Where in `after` the secret is, if the connector joins the name to one.
    fn secret(&self, connector: &Connector) -> Option<Range<usize>> {
        let joint = connector.regex.find(head(self.after, WINDOW_BYTES))?.as_str();
        let sensitivity = self.sensitivity.min(connector.ceiling);
        let rest = &self.after[joint.len()..];
        let is_stray_bracket = joint == ">" && !self.before.ends_with('<');
        let is_branch_of_conditional = joint.contains(" :") && self.before.trim_end_matches(QUOTES).ends_with("? ");
        if is_stray_bracket || is_branch_of_conditional {
            return None;
        }
        if let Some((opener_length, closer)) = opening_quote(rest) {
            let content = &rest[opener_length..];
            let value = quoted_value(head(content, WINDOW_BYTES), closer);
            // In `"token=" + token`, the quote closes a string.
            let closes_a_string = value.starts_with([' ', ',', ')', ';']) || value.starts_with("+ ");
            if closes_a_string || !self.is_secret(value, sensitivity) {
                return None;
            }
            let start = joint.len() + opener_length;
            return Some(start..start + quoted_value(content, closer).len());
        }
        let window = head(rest, WINDOW_BYTES);
        let value = self.unquoted_value(window, joint);
        if connector.needs_quotes
            || !self.is_literal(value, joint, &window[value.len()..])
            || !self.is_secret(value, sensitivity)
        {
            return None;
        }
        Some(joint.len()..joint.len() + self.unquoted_value(rest, joint).len())
    }

    /// An unquoted value ends at a space, or where the URL, string or element that holds it says.
    fn unquoted_value<'v>(&self, rest: &'v str, joint: &str) -> &'v str {
        let in_query = joint == "=" && self.before.ends_with(['?', '&']);
        let in_connection_string = joint == "=" && self.before.trim_end().ends_with(';');
        let in_string = self.before.contains(QUOTES);
        let is_end = |c: char| match c {
            '"' | '\'' | '`' => self.before.contains(c),
            '\\' => in_string,
            '&' | '#' | ')' => in_query,
            ';' => in_connection_string || in_query,
            '<' => joint == ">" || in_query,
            _ => c.is_whitespace(),
        };
        let value = &rest[..rest.find(is_end).unwrap_or(rest.len())];
        value.trim_end_matches([',', ';', '.', ':', ')', '"', '\'', '`'])
    }

    /// Whether an unquoted value is the data itself, and not code or prose. `following` is the text after the value.
    fn is_literal(&self, value: &str, joint: &str, following: &str) -> bool {
        if value.starts_with(['=', '>']) || joint.ends_with(':') && value.starts_with(':') {
            return false;
        }
        let is_prose = !joint.contains([':', '=', '>']);
        if is_prose {
            let is_flag = self.name.starts_with("--");
            let is_marked = is_flag || self.sensitivity == Sensitivity::Password || self.before.ends_with("ENV ");
            let is_mixed = has_digit(value) && value.contains(|c: char| c.is_ascii_alphabetic());
            return (is_marked && is_mixed || has_generated_run(value, 16)) && !is_expression(value);
        }
        // `InvalidToken: Couldn't verify it` is a sentence.
        let starts_a_sentence = joint.ends_with(": ")
            && is_words(&value.replace('\'', ""))
            && !has_digit(value)
            && following.strip_prefix(' ').is_some_and(|next| next.starts_with(char::is_alphabetic));
        if starts_a_sentence {
            return false;
        }
        if !is_expression(value) {
            return true;
        }
        // What is left reads as a name, such as `hunter2`. Only the syntax around it can show that it is not one.
        let is_one_word = value.trim_end_matches('!').bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        let in_list = self.before.ends_with(['?', '&', ';']) || self.name.starts_with("--");
        if joint == ">" || joint == "=" && in_list && is_one_word {
            return true;
        }
        if following.starts_with([',', ')', ';', ':']) {
            return false;
        }
        let is_environment_variable = joint == "=" && is_upper_case(self.name);
        if is_environment_variable && !value.contains(['(', '[']) {
            return true;
        }
        if !is_one_word {
            return false;
        }
        let rest_of_line = following.lines().next().unwrap_or_default().trim();
        let ends_line = rest_of_line.is_empty() || rest_of_line.starts_with(['#', '"', '\'', '`']);
        let is_plain_word = !joint.contains(" =")
            && value.bytes().all(|byte| byte.is_ascii_lowercase())
            && names::sensitivity(value).is_none();
        ends_line && (has_digit(value) || self.sensitivity == Sensitivity::Password && is_plain_word)
    }

    fn is_secret(&self, value: &str, sensitivity: Sensitivity) -> bool {
        if is_placeholder(value) || self.is_repeated_by(value) {
            return false;
        }
        if value.contains(char::is_whitespace) {
            // A passphrase may have spaces. A label or a message starts with a capital, or speaks of the password.
            let is_passphrase = self.name.to_ascii_lowercase().ends_with("phrase");
            let is_message = value.starts_with(char::is_uppercase) && !has_digit(value) && !is_passphrase
                || value.split(' ').any(|word| names::sensitivity(word).is_some());
            return sensitivity == Sensitivity::Password && !is_message;
        }
        match sensitivity {
            Sensitivity::Password => value.len() >= 4,
            Sensitivity::Credential => value.len() >= 8 || value.len() >= 6 && has_digit(value),
            Sensitivity::Key => value.len() >= 8 && self.could_be_key(value),
            Sensitivity::Ambiguous => value.len() >= 16 && has_generated_run(value, 12),
        }
    }

    /// Most values under a name such as `row_key` are names. A constant such as `SHOP_KEY` gets less benefit of the doubt.
    fn could_be_key(&self, value: &str) -> bool {
        if is_upper_case(self.name) {
            let has_number = value.as_bytes().windows(2).any(|pair| pair.iter().all(u8::is_ascii_digit));
            return !is_words(value) || has_number;
        }
        !is_words(value) && (has_digit(value) || has_generated_run(value, 8))
    }

    /// Whether the value only spells the name, or its end, again: `ACCESS_TOKEN = "accessToken"`.
    fn is_repeated_by(&self, value: &str) -> bool {
        let letters = |text: &str| split_words(text).concat().to_ascii_lowercase();
        !has_digit(value) && is_words(value) && letters(self.name).ends_with(&letters(value))
    }
}

/// If a string literal starts here: the length of its opening quote with any prefix (`b"`, `r#"`), and what closes it.
fn opening_quote(text: &str) -> Option<(usize, &'static str)> {
    const DELIMITERS: [&str; 6] = ["\"\"\"", "'''", "\\\"", "\"", "'", "`"];
    let prefix_length = text.bytes().take(3).take_while(|byte| b"bruf@$#L".contains(byte)).count();
    let delimiter = DELIMITERS.into_iter().find(|delimiter| text[prefix_length..].starts_with(delimiter))?;
    Some((prefix_length + delimiter.len(), delimiter))
}

/// The content of a string up to its closing quote, or to the end of the line in an excerpt that was cut short.
fn quoted_value<'t>(content: &'t str, closer: &str) -> &'t str {
    let mut is_escaped = false;
    for (at, c) in content.char_indices() {
        if c == '\n' || c == '\r' || !is_escaped && content[at..].starts_with(closer) {
            return &content[..at];
        }
        is_escaped = c == '\\' && !is_escaped;
    }
    content
}
