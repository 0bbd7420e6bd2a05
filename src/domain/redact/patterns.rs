//! Secrets that a regex describes: credentials in URLs and headers, and tokens with a structure of their own.

use std::ops::Range;
use std::sync::LazyLock;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use regex::Regex;

use super::values::{has_digit, has_generated_run, is_placeholder, is_words};

struct SecretPattern {
    /// The regex is compiled and run only on a text that has one of these, in any case.
    keywords: &'static [&'static str],
    /// Its group `secret` is what is redacted.
    regex: LazyLock<Regex>,
    is_secret: fn(&str) -> bool,
}

macro_rules! pattern {
    ($keywords:expr, $regex:literal, $is_secret:expr) => {
        SecretPattern {
            keywords: &$keywords,
            regex: LazyLock::new(|| Regex::new(concat!("(?-u)", $regex)).expect("the pattern is valid")),
            is_secret: $is_secret,
        }
    };
}

static URL_CREDENTIALS: SecretPattern = pattern!(
    ["://"],
    r#"://(?<secret>[\w.%+~-]*:(?u:[^\s/@"'`])+(@(?u:[^\s/@"'`])+)*|[\w.-]+:[A-Za-z][\w+/=%-]+|[\w-]{20,})@[\w\[${]"#,
    |credentials| !is_placeholder(credentials.split_once(':').map_or(credentials, |(_, password)| password))
);
static AUTHORIZATION_HEADER: SecretPattern = pattern!(
    ["bearer", "authorization"],
    r"(?i)\b(bearer|authorization[[:punct:] ]{1,8}[a-z-]{3,12}) +(?<secret>[\w.~+/=:-]{7,}[\w=])",
    |token| !is_placeholder(token) && (!is_words(token) || has_digit(token))
);
static BASIC_CREDENTIALS: SecretPattern =
    pattern!(["basic "], r"(?i)\bbasic (?<secret>[a-z0-9+/]{8,}={0,2})", is_user_and_password);
static CURL_USER: SecretPattern =
    pattern!(["curl "], r#"\bcurl [ -~]{0,200}?(-u|--user) ["']?[\w.@-]+:(?<secret>(?u:[^\s"'`])+)"#, |password| {
        !is_placeholder(password)
    });
static JSON_WEB_TOKEN: SecretPattern = pattern!(["eyj"], r"\b(?<secret>eyJ[\w-]{8,}\.[\w-]{8,}(\.[\w-]*)?)", |_| true);
static WEBHOOK_URL: SecretPattern = pattern!(
    ["hooks.slack.com/", "/api/webhooks/", ".office.com/webhook", "hooks.zapier.com/"],
    r"(hooks\.(slack|zapier)\.com/\w+|discord(app)?\.com/api/webhooks|\.office\.com/webhook\w*)/(?<secret>[\w/@-]{10,})",
    |_| true
);
static TELEGRAM_BOT_TOKEN: SecretPattern = pattern!([":aa"], r"(?<secret>\d{8,10}:AA[\w-]{20,})", |_| true);
static MAILCHIMP_KEY: SecretPattern = pattern!(
    ["-us1", "-us2", "-us3", "-us4", "-us5", "-us6", "-us7", "-us8", "-us9"],
    r"\b(?<secret>[0-9a-f]{32}-us\d+)",
    |_| true
);
static AZURE_CLIENT_SECRET: SecretPattern =
    pattern!(["q~"], r"(?<secret>[\w~.]{3}\dQ~[\w~.-]{20,})", |secret| has_generated_run(secret, 6));
static TERRAFORM_TOKEN: SecretPattern = pattern!([".atlasv1."], r"(?<secret>\w+\.atlasv1\.[\w=-]{10,})", |_| true);

static PATTERNS: [&SecretPattern; 10] = [
    &URL_CREDENTIALS,
    &AUTHORIZATION_HEADER,
    &BASIC_CREDENTIALS,
    &CURL_USER,
    &JSON_WEB_TOKEN,
    &WEBHOOK_URL,
    &TELEGRAM_BOT_TOKEN,
    &MAILCHIMP_KEY,
    &AZURE_CLIENT_SECRET,
    &TERRAFORM_TOKEN,
];

pub(super) fn find(text: &str, lowercase: &str) -> Vec<Range<usize>> {
    let mut secrets = Vec::new();
    for pattern in PATTERNS {
        if !pattern.keywords.iter().any(|keyword| lowercase.contains(keyword)) {
            continue;
        }
        for secret in pattern.regex.captures_iter(text).filter_map(|captures| captures.name("secret")) {
            if (pattern.is_secret)(secret.as_str()) {
                secrets.push(secret.range());
            }
        }
    }
    secrets
}

/// Whether the text is `user:password` in base64.
fn is_user_and_password(encoded: &str) -> bool {
    STANDARD.decode(encoded).is_ok_and(|pair| pair.contains(&b':') && pair.iter().all(u8::is_ascii_graphic))
}
