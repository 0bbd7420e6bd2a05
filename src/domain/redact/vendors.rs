//! Tokens that start with their vendor's prefix.

use std::ops::Range;

use super::head;
use super::values::{has_generated_run, is_words};

/// The fewest characters after a prefix. Real tokens have more, but an excerpt may be cut short.
const MIN_BODY: usize = 10;
/// After an ambiguous prefix, this many characters in a row must look generated.
const MIN_GENERATED: usize = 16;
/// A token is judged by this much of its body.
const JUDGED_BYTES: usize = 100;

/// Prefixes that nothing but a token starts with.
#[rustfmt::skip]
const DISTINCT_PREFIXES: &[&str] = &[
    "ops_eyJ",                                                          // 1Password
    "AGE-SECRET-KEY-1",                                                 // age
    "sk-ant-",                                                          // Anthropic
    "ATATT3", "ATCTT3",                                                 // Atlassian
    "xkeysib-", "xsmtpsib-",                                            // Brevo
    "bkua_",                                                            // Buildkite
    "CCIPAT_", "CCIPRJ_",                                               // CircleCI
    "CLOJARS_",                                                         // Clojars
    "dop_v1_", "doo_v1_", "dor_v1_",                                    // DigitalOcean
    "dckr_pat_", "dckr_oat_",                                           // Docker
    "dp.pt.", "dp.st.", "dp.sa.", "dp.ct.",                             // Doppler
    "dt0c01.",                                                          // Dynatrace
    "figd_",                                                            // Figma
    "ghp_", "gho_", "ghu_", "ghs_", "ghr_", "github_pat_",              // GitHub
    "glpat-", "gldt-", "glrt-", "glptt-", "glcbt-", "gloas-", "glft-",  // GitLab
    "AIza", "ya29.", "GOCSPX-",                                         // Google
    "glsa_", "glc_eyJ", "eyJrIjoi",                                     // Grafana
    "HRKU-",                                                            // Heroku
    "pat-na1-", "pat-eu1-",                                             // HubSpot
    "lsv2_pt_", "lsv2_sk_", "sk-lf-",                                   // LangSmith, Langfuse
    "lin_api_", "lin_oauth_",                                           // Linear
    "sk.eyJ",                                                           // Mapbox
    "NRAK-", "NRII-",                                                   // New Relic
    "nvapi-",                                                           // NVIDIA
    "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-v1-",                // OpenAI, OpenRouter
    "pcsk_",                                                            // Pinecone
    "pscale_tkn_", "pscale_pw_", "pscale_oauth_",                       // PlanetScale
    "PMAK-",                                                            // Postman
    "pypi-AgE",                                                         // PyPI
    "sntrys_", "sntryu_",                                               // Sentry
    "shpat_", "shpca_", "shppa_", "shpss_",                             // Shopify
    "xoxa-", "xoxb-", "xoxc-", "xoxd-", "xoxe-", "xoxe.", "xoxp-",      // Slack
    "xoxr-", "xoxs-", "xapp-",
    "sq0atp-", "sq0csp-",                                               // Square
    "sk_live_", "sk_test_", "rk_live_", "rk_test_", "whsec_",           // Stripe
    "sb_secret_",                                                       // Supabase
    "tskey-",                                                           // Tailscale
    "tvly-",                                                            // Tavily
];

/// Prefixes that names in code start with too.
#[rustfmt::skip]
const AMBIGUOUS_PREFIXES: &[&str] = &[
    "LTAI",                          // Alibaba Cloud
    "AKCp",                          // Artifactory
    "ABSK",                          // AWS Bedrock
    "dapi",                          // Databricks
    "EAA",                           // Facebook, Square
    "fo1_", "fm2_",                  // Fly.io
    "gsk_",                          // Groq
    "hvs.", "hvb.", "hvr.",          // HashiCorp Vault
    "hf_", "api_org_",               // Hugging Face
    "key-",                          // Mailgun
    "nfp_",                          // Netlify
    "ntn_", "secret_",               // Notion
    "npm_",                          // npm
    "oy2",                           // NuGet
    "sk-", "sk_",                    // OpenAI, and many after it
    "pplx-",                         // Perplexity
    "phx_",                          // PostHog
    "pul-",                          // Pulumi
    "rnd_",                          // Render
    "r8_",                           // Replicate
    "re_",                           // Resend
    "rubygems_",                     // RubyGems
    "SG.",                           // SendGrid
    "squ_", "sqp_", "sqa_",          // SonarQube
    "sbp_",                          // Supabase
    "vcp_",                          // Vercel
    "xai-",                          // xAI
];

pub(super) fn find(text: &str) -> Vec<Range<usize>> {
    let bytes = text.as_bytes();
    let is_token_byte = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.".contains(byte);
    let mut secrets = Vec::new();
    let mut start = 0;
    while start < bytes.len() {
        let length = bytes[start..].iter().take_while(|byte| is_token_byte(byte)).count();
        if length > MIN_BODY {
            let run = text[start..start + length].trim_end_matches('.');
            if let Some(offset) = token_start(run, &text[..start]) {
                secrets.push(start + offset..start + run.len());
            }
        }
        start += length + 1;
    }
    secrets
}

/// Where a token starts in a run of the characters that tokens are made of. `before` is the text up to the run.
fn token_start(run: &str, before: &str) -> Option<usize> {
    // The run may begin with the end of an escape, such as `\n` or `%3D`, or with a diff's minus sign.
    let skipped = if before.ends_with('%') { 2 } else { usize::from(before.ends_with('\\') || run.starts_with('-')) };
    // In the middle of base64, an ambiguous prefix occurs by chance.
    let in_base64 = before.ends_with('+') && !before.ends_with("\n+") && before != "+";
    for start in [0, skipped] {
        let candidate = run.get(start..)?;
        if has_distinct_prefix(candidate) || has_fixed_shape(candidate) || !in_base64 && has_ambiguous_prefix(candidate)
        {
            return Some(start);
        }
    }
    run.match_indices(['_', '-', '.']).map(|(at, _)| at + 1).find(|&start| has_distinct_prefix(&run[start..]))
}

fn has_distinct_prefix(candidate: &str) -> bool {
    // A body of a few lower-case words makes a name, as in `github_pat_pattern`.
    let is_name = |body: &str| body.len() < 20 && is_words(body) && !body.contains(|c: char| c.is_ascii_digit());
    bodies(candidate, DISTINCT_PREFIXES).any(|body| body.len() >= MIN_BODY && !is_name(body))
}

fn has_ambiguous_prefix(candidate: &str) -> bool {
    bodies(candidate, AMBIGUOUS_PREFIXES).any(|body| has_generated_run(body, MIN_GENERATED))
}

/// The tokens whose prefix is only letters: AWS access key ids, Twilio keys and Airtable tokens.
fn has_fixed_shape(candidate: &str) -> bool {
    let is_hex = |text: &str, length: usize| text.len() == length && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    let is_aws = bodies(candidate, &["AKIA", "ASIA", "ABIA", "ACCA"])
        .any(|body| body.bytes().take_while(|byte| byte.is_ascii_uppercase() || byte.is_ascii_digit()).count() >= 12);
    let is_twilio = candidate.strip_prefix("SK").is_some_and(|body| is_hex(body, 32));
    let is_airtable = candidate.starts_with("pat") && candidate.split_once('.').is_some_and(|(_, key)| is_hex(key, 64));
    is_aws || is_twilio || is_airtable
}

/// The start of what follows each of the prefixes that the candidate has.
fn bodies<'t>(candidate: &'t str, prefixes: &'static [&str]) -> impl Iterator<Item = &'t str> {
    prefixes.iter().filter_map(move |prefix| candidate.strip_prefix(prefix)).map(|body| head(body, JUDGED_BYTES))
}
