//! The flags that write a check on the command line.

use crate::domain::Language;
use crate::rules::{Check, List};

#[derive(clap::Args)]
pub struct CheckArgs {
    /// Check added lines with this regex
    #[arg(long, group = "kind", allow_hyphen_values = true)]
    regex: Option<String>,

    /// Check with this ast-grep pattern
    #[arg(long, group = "kind")]
    pattern: Option<String>,

    /// The language of the pattern
    #[arg(long, requires = "pattern")]
    language: Option<String>,

    /// Check for this construct, such as import-in-function
    #[arg(long, group = "kind")]
    construct: Option<String>,

    /// Only files that match this glob (repeatable)
    #[arg(long, value_name = "GLOB", alias = "path")]
    pub paths: Vec<String>,
}

impl CheckArgs {
    /// The check that the flags give, if any. Without `--language`, a pattern takes the language of `example`, the path
    /// of a file that it is meant for.
    pub fn check(&self, example: Option<&str>) -> Option<Check> {
        let language = match (&self.language, example) {
            (None, Some(path)) if self.pattern.is_some() => Some(pattern_language(path).to_owned()),
            (given, _) => given.clone(),
        };
        let check = Check {
            regex: self.regex.clone(),
            pattern: self.pattern.clone(),
            language,
            construct: List::of(&self.construct),
            ..Check::default()
        };
        (check != Check::default()).then_some(check)
    }
}

/// Only the TSX grammar can parse a pattern with JSX in it, so `.jsx` and `.tsx` files get that one.
fn pattern_language(path: &str) -> &'static str {
    if path.ends_with("sx") { "tsx" } else { Language::of(path).as_str() }
}
