//! Reading a linter's SARIF report.

mod format;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;

use self::format::{ArtifactLocation, SarifLog, SarifResult, SarifRule};
use crate::domain::words::shorten;
use crate::domain::{Oid, Severity, Text, Timestamp};

pub const MAX_BYTES: usize = 128 << 20;
const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_ARGUMENTS: usize = 10;
const MAX_ARGUMENT_CHARS: usize = 200;
const MAX_COMMAND_CHARS: usize = 200;
const MAX_RULE_CHARS: usize = 100;
const MAX_TOOL_CHARS: usize = 60;
/// A URI is relative to a base, which may be relative to another. The limit ends a cycle of them.
const MAX_BASES: usize = 8;
const BYTE_ORDER_MARK_BYTES: usize = 3;

/// One run of one tool.
pub struct LinterRun {
    pub tool: String,
    /// How the tool was started, if the report says.
    pub command: Option<String>,
    pub ended: Option<Timestamp>,
    /// The commit that the tool looked at, if the report says.
    pub revision: Option<Oid>,
    /// Whether the tool failed, or gave no list of results, so that what it lists is not all there is.
    pub is_incomplete: bool,
    /// The SHA-256 of each file, if the report says.
    pub hashes: BTreeMap<String, String>,
    pub lints: Vec<Lint>,
}

/// One problem that a tool reports.
pub struct Lint {
    pub rule: String,
    pub severity: Severity,
    pub message: String,
    /// The path is absolute, or relative to wherever the tool ran.
    pub path: Option<String>,
    pub region: LintRegion,
    /// The replacements of the first fix that is offered, if they are all in this file.
    pub fix: Vec<(LintRegion, String)>,
}

/// A part of a file, given by lines and columns, by characters or by bytes.
#[derive(Default)]
pub struct LintRegion {
    given: format::Region,
    /// Whether a column is a code point. Otherwise it is a UTF-16 code unit.
    counts_code_points: bool,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<LinterRun>> {
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let (json, _) = Text::characters(bytes.into());
    let json = json.trim_start();
    ensure!(!json.is_empty(), "it is empty");
    ensure!(json.starts_with('{'), "it is not SARIF: it starts with {:?}", shorten(json, 30));
    let log: SarifLog = serde_json::from_str(json).context("it is not SARIF")?;
    let version = log.version.unwrap_or_else(|| "2".into());
    ensure!(version.starts_with('2'), "it is SARIF {}, and only 2.1.0 is read", shorten(&version, 20));
    Ok(log.runs.context("it is not SARIF: it has no runs")?.iter().map(LinterRun::new).collect())
}

/// Iterates over a list that may be absent.
fn each<T>(list: &Option<Vec<T>>) -> std::slice::Iter<'_, T> {
    list.as_deref().unwrap_or_default().iter()
}

/// Looks up an index in a list. SARIF writes -1 for no index.
fn nth<T>(list: &Option<Vec<T>>, index: Option<i64>) -> Option<&T> {
    each(list).nth(index?.try_into().ok()?)
}

impl LinterRun {
    fn new(run: &format::SarifRun) -> Self {
        let driver = run.tool.as_ref().and_then(|tool| tool.driver.as_ref());
        let command = each(&run.invocations).find_map(|invocation| invocation.command_line.as_deref());
        let has_failed = each(&run.invocations).any(|invocation| invocation.execution_successful == Some(false));
        // A time or a revision that cannot be parsed counts as not given, and both are optional.
        let ended = each(&run.invocations).find_map(|invocation| invocation.end_time_utc.as_deref());
        let ended = ended.and_then(|time| chrono::DateTime::parse_from_rfc3339(time).ok());
        let revision =
            each(&run.version_control_provenance).find_map(|provenance| provenance.revision_id.as_ref()?.parse().ok());
        Self {
            tool: shorten(driver.and_then(|driver| driver.name.as_deref()).unwrap_or("a linter"), MAX_TOOL_CHARS),
            command: command.map(|command| shorten(command, MAX_COMMAND_CHARS)),
            ended: ended.map(|time| Timestamp::from_seconds(time.timestamp())),
            revision,
            is_incomplete: run.results.is_none() || has_failed,
            hashes: file_hashes(run),
            lints: lints(run, driver),
        }
    }
}

fn file_hashes(run: &format::SarifRun) -> BTreeMap<String, String> {
    let mut hashes = BTreeMap::new();
    for artifact in each(&run.artifacts) {
        if let Some(path) = artifact.location.as_ref().and_then(|location| path(run, location))
            && let Some(hash) = artifact.hashes.as_ref().and_then(|hashes| hashes.get("sha-256"))
        {
            hashes.insert(path, hash.to_lowercase());
        }
    }
    hashes
}

fn lints(run: &format::SarifRun, driver: Option<&format::Component>) -> Vec<Lint> {
    let extensions = run.tool.iter().flat_map(|tool| each(&tool.extensions));
    let mut rules: BTreeMap<&str, &SarifRule> = BTreeMap::new();
    for component in driver.into_iter().chain(extensions) {
        for rule in each(&component.rules) {
            if let Some(id) = &rule.id {
                rules.insert(id.as_str(), rule);
            }
        }
    }
    let mut lints = Vec::new();
    for outcome in each(&run.results).filter(|outcome| is_open_problem(outcome)) {
        // A result names its rule by id, or by its index among the driver's rules.
        let id = outcome.rule_id.as_deref().or_else(|| outcome.rule.as_ref()?.id.as_deref());
        let rule = match id {
            Some(id) => rules.get(id).copied(),
            None => driver.and_then(|driver| nth(&driver.rules, outcome.rule_index)),
        };
        let id = id.or_else(|| rule?.id.as_deref()).unwrap_or_default();
        lints.push(Lint::new(run, outcome, id, rule));
    }
    lints
}

/// Whether a result is a problem that nobody has waived.
fn is_open_problem(outcome: &SarifResult) -> bool {
    let is_suppressed =
        each(&outcome.suppressions).any(|suppression| matches!(suppression.status.as_deref(), None | Some("accepted")));
    matches!(outcome.kind.as_deref(), None | Some("fail" | "open" | "review"))
        && outcome.baseline_state.as_deref() != Some("absent")
        && !is_suppressed
}

impl Lint {
    fn new(run: &format::SarifRun, outcome: &SarifResult, id: &str, rule: Option<&SarifRule>) -> Self {
        let place = each(&outcome.locations).find_map(|location| location.physical_location.as_ref());
        let path = place.and_then(|place| path(run, place.artifact_location.as_ref()?));
        let level = outcome.level.as_deref().or_else(|| rule?.default_configuration.as_ref()?.level.as_deref());
        Self {
            rule: shorten(id, MAX_RULE_CHARS),
            severity: match level {
                Some("error") => Severity::High,
                Some("note" | "none") => Severity::Low,
                _ => Severity::Medium,
            },
            message: message(outcome, rule).unwrap_or_default(),
            region: place.map(|place| LintRegion::new(run, &place.region)).unwrap_or_default(),
            fix: first_fix(run, outcome, path.as_deref()),
            path,
        }
    }
}

/// Returns the replacements of a result's first fix, or none if that fix changes any other file.
fn first_fix(run: &format::SarifRun, outcome: &SarifResult, file: Option<&str>) -> Vec<(LintRegion, String)> {
    let Some(fix) = each(&outcome.fixes).next() else { return Vec::new() };
    let mut replacements = Vec::new();
    for change in each(&fix.artifact_changes) {
        let changed_file = change.artifact_location.as_ref().and_then(|location| path(run, location));
        if changed_file.as_deref() != file {
            return Vec::new();
        }
        for replacement in each(&change.replacements) {
            let inserted = replacement.inserted_content.as_ref().and_then(|content| content.text.clone());
            replacements.push((LintRegion::new(run, &replacement.deleted_region), inserted.unwrap_or_default()));
        }
    }
    replacements
}

/// Returns a result's own message or else its rule's, with the arguments put in place of `{0}`, `{1}` and so on.
fn message(outcome: &SarifResult, rule: Option<&SarifRule>) -> Option<String> {
    let own = outcome.message.as_ref();
    let template = own
        .and_then(|own| own.text.as_ref().or(own.markdown.as_ref()))
        .or_else(|| rule?.message_strings.as_ref()?.get(own?.id.as_ref()?)?.text.as_ref())
        .or_else(|| rule?.short_description.as_ref()?.text.as_ref())?;
    let mut text = shorten(template.trim(), MAX_MESSAGE_CHARS);
    if let Some(own) = own {
        for (index, argument) in each(&own.arguments).take(MAX_ARGUMENTS).enumerate() {
            let filled = text.replace(&format!("{{{index}}}"), &shorten(argument, MAX_ARGUMENT_CHARS));
            text = shorten(&filled, MAX_MESSAGE_CHARS);
        }
    }
    Some(text)
}

/// Resolves a location against its bases, and returns it as a path with forward slashes.
fn path(run: &format::SarifRun, location: &ArtifactLocation) -> Option<String> {
    let location =
        if location.uri.is_some() { location } else { nth(&run.artifacts, location.index)?.location.as_ref()? };
    let bases = std::iter::successors(Some(location), |relative| {
        run.original_uri_base_ids.as_ref()?.get(relative.uri_base_id.as_ref()?)
    });
    let mut uri = String::new();
    for part in bases.take(MAX_BASES).filter_map(|base| base.uri.as_deref()) {
        let is_absolute = uri.starts_with('/') || uri.contains(':');
        if is_absolute {
            break;
        }
        let separator = if uri.is_empty() || part.ends_with('/') { "" } else { "/" };
        uri = format!("{part}{separator}{uri}");
    }
    let path = uri.strip_prefix("file://").or(uri.strip_prefix("file:")).unwrap_or(&uri);
    let path = percent_decode_str(path).decode_utf8_lossy().replace('\\', "/");
    if path.is_empty() { None } else { Some(path) }
}

impl LintRegion {
    fn new(run: &format::SarifRun, given: &Option<format::Region>) -> Self {
        Self {
            given: given.clone().unwrap_or_default(),
            counts_code_points: run.column_kind.as_deref() == Some("unicodeCodePoints"),
        }
    }

    /// Whether it names a place, and not just the file.
    pub fn is_given(&self) -> bool {
        [self.given.start_line, self.given.char_offset, self.given.byte_offset].iter().flatten().any(|&at| at >= 0)
    }

    pub fn snippet(&self) -> Option<&str> {
        self.given.snippet.as_ref()?.text.as_deref()
    }

    /// Returns the region's bytes in a text, or `None` if the text has no such place.
    pub fn bytes(&self, text: &Text) -> Option<Range<usize>> {
        let given = &self.given;
        // A negative number stands for one that is not given.
        let number = |value: Option<i64>| usize::try_from(value?).ok();
        let position = |line: usize, column: Option<usize>| {
            let line = u32::try_from(line.saturating_sub(1)).ok().filter(|&line| line <= text.line_count())?;
            let units = column.map_or(usize::MAX, |column| column.saturating_sub(1));
            Some(text.offset(line) + self.advance(text.line(line), units))
        };
        let bytes = if let Some(line) = number(given.start_line) {
            let start = position(line, number(given.start_column).or(Some(1)))?;
            let end = position(number(given.end_line).unwrap_or(line), number(given.end_column))?;
            start..end
        } else if let Some(offset) = number(given.char_offset) {
            let end = offset.saturating_add(number(given.char_length).unwrap_or(0));
            self.advance(text.as_str(), offset)..self.advance(text.as_str(), end)
        } else {
            let mark_bytes = if text.form.bom { BYTE_ORDER_MARK_BYTES } else { 0 };
            let start = number(given.byte_offset)?.checked_sub(mark_bytes)?;
            start..start.saturating_add(number(given.byte_length).unwrap_or(0))
        };
        // The range must lie in the text, and split no character.
        text.as_str().get(bytes.clone())?;
        Some(bytes)
    }

    /// Returns the length in bytes of the first `columns` columns, or of all the text if it is shorter.
    fn advance(&self, text: &str, columns: usize) -> usize {
        let mut passed = 0;
        for (offset, c) in text.char_indices() {
            passed += if self.counts_code_points { 1 } else { c.len_utf16() };
            if passed > columns {
                return offset;
            }
        }
        text.len()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const REPORT: &str = r#"{"version":"2.1.0","runs":[{
        "tool":{"driver":{"name":"lint","rules":[
            {"id":"R1","defaultConfiguration":{"level":"error"},"messageStrings":{"m":{"text":"No {0}."}}}]}},
        "originalUriBaseIds":{"SRC":{"uri":"src/","uriBaseId":"ROOT"},"ROOT":{"uri":"file:///ci/"}},
        "artifacts":[{"location":{"uri":"a%20b.py","uriBaseId":"SRC"}}],
        "results":[
            {"ruleIndex":0,"message":{"id":"m","arguments":["x"]},"locations":[{"physicalLocation":
                {"artifactLocation":{"index":0},"region":{"startLine":2,"startColumn":4,"endColumn":5}}}]},
            {"ruleId":"R2","kind":"pass"},{"ruleId":"R3","suppressions":[{"kind":"inSource"}]}]}]}"#;

    #[test]
    fn indirections_are_followed_and_waived_results_left_out() {
        let runs = parse(REPORT.as_bytes()).unwrap();
        let [lint] = &runs[0].lints[..] else { panic!("one result stands") };
        assert_eq!((&*lint.rule, lint.severity, &*lint.message), ("R1", Severity::High, "No x."));
        assert_eq!(lint.path.as_deref(), Some("/ci/src/a b.py"));
        let text = Text::decode("a\r\n😀 x y\r\n".into()).unwrap();
        assert_eq!(&text.as_str()[lint.region.bytes(&text).unwrap()], "x");
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(512))]

        #[test]
        fn a_mutated_report_is_refused_or_gives_places_in_the_text(
            at in 0..REPORT.len(), cut in 0..4usize, insert in "(-1|0|99999999999|null|\"|\\[|ROOT|\\PC){0,2}", text in "(é|😀|\n|x){0,9}"
        ) {
            let mutated = [&REPORT[..at], &insert, &REPORT[(at + cut).min(REPORT.len())..]].concat();
            let text = Text::decode(text.into()).unwrap();
            for lint in parse(mutated.as_bytes()).iter().flatten().flat_map(|run| &run.lints) {
                prop_assert!(lint.region.bytes(&text).is_none_or(|bytes| text.as_str().get(bytes).is_some()));
            }
        }
    }
}
