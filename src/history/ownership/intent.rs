//! What the subject of a commit says that the commit is for.

use std::sync::LazyLock;

use regex::RegexSet;

/// A subject of at most this many words, such as "Fix the tests", does not say what the commit is about.
const MAX_TERSE_WORDS: usize = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct Intent {
    /// It says that something was wrong.
    pub repairs: bool,
    /// It repairs something, or tidies it up.
    pub fixes: bool,
    /// It takes work back. A revert of a revert brings work in again, and does not count.
    pub reverts: bool,
    pub renames: bool,
    pub formats: bool,
    pub restructures: bool,
    pub secures: bool,
    pub adds_feature: bool,
    /// It answers a review, or a check that failed.
    pub answers_feedback: bool,
    /// It satisfies a linter, or follows a style.
    pub restyles: bool,
    /// It makes a release, or moves to a new version of something.
    pub bumps_version: bool,
    pub resolves_conflicts: bool,
    pub regenerates: bool,
    pub is_terse: bool,
}

/// The things that a subject can speak of. Each has one pattern in [`TOPICS`], at its own index.
#[derive(Clone, Copy)]
enum Topic {
    Repair,
    Tidying,
    Revert,
    RevertOfRevert,
    Rename,
    Formatter,
    Restructuring,
    Security,
    Feature,
    Feedback,
    Style,
    Version,
    Conflict,
    Regeneration,
}

const TOPICS: [&str; Topic::Regeneration as usize + 1] = [
    r"\b(fix\w*|bug\w*|correct(ed|s)?|wrong|broken|typos?|oops)\b",
    r"\b(clean ?up|unused|unnecessary|redundant|simplif\w+|don't)\b",
    r"^(revert|undo|back out)\b",
    r"^revert[ :\x22]+revert\b",
    r"\brenam\w+|\w -> \w",
    r"\b(reformat\w*|prettier|rustfmt|gofmt|clang-format|(cargo|go) fmt|(run|ran|appl(y|ied)) (black|the formatter|formatter)|(ruff|dotnet) format)\b",
    r"\b(refactor\w*|extract\w*|inline|split|move[ds]?|restructur\w+|reorgani[sz]\w+|dedup\w*|reuse)\b",
    r"\b(security|vulnerab\w+|xss|csrf|ssrf|cve-\d+|(sql|shell|command) injection|path traversal|leak\w* (secret|token|key|credential)s?)\b",
    r"^(feat|([\w()./-]+: )?(add|support|implement|introduce))\b",
    r"\b(review(s|ers?)?|feedback|address(es|ed|ing)?|suggest\w+|requested|nits?|ci|lint\w*|clippy|fail(s|ed|ing|ures?))\b",
    r"^style[:(]|\b(\w*lint(s|er|ing)?|clippy|rubocop|ruff|formatting)\b",
    r"\b(bump|releas|upgrad|prepar)\w*\b[ -~]*\b(version\b|v?\d+\.\d)",
    r"\b(merge|rebase|resolv\w+) conflicts?\b|\bconflict (resolution|markers)|\bafter (the )?(rebas|merg)\w+",
    r"\bre-?gen(erat\w+)?\b",
];

impl Intent {
    pub fn of(subject: &str) -> Self {
        static PATTERNS: LazyLock<RegexSet> = LazyLock::new(|| {
            RegexSet::new(TOPICS.map(|words| format!("(?i-u){words}"))).expect("the patterns are valid")
        });
        // Many projects start each subject with an emoji.
        let subject = subject.trim_start_matches(|c: char| !c.is_alphanumeric());
        let matches = PATTERNS.matches(subject);
        let says = |topic: Topic| matches.matched(topic as usize);
        Self {
            repairs: says(Topic::Repair),
            fixes: says(Topic::Repair) || says(Topic::Tidying),
            reverts: says(Topic::Revert) && !says(Topic::RevertOfRevert),
            renames: says(Topic::Rename),
            formats: says(Topic::Formatter),
            restructures: says(Topic::Restructuring),
            secures: says(Topic::Security),
            adds_feature: says(Topic::Feature),
            answers_feedback: says(Topic::Feedback),
            restyles: says(Topic::Style),
            bumps_version: says(Topic::Version),
            resolves_conflicts: says(Topic::Conflict),
            regenerates: says(Topic::Regeneration),
            is_terse: subject.split_whitespace().count() <= MAX_TERSE_WORDS,
        }
    }
}
