//! Reading a linter's SARIF report.

mod format;

use std::collections::BTreeMap;
use std::ops::Range;

use anyhow::{Context, Result, ensure};
use percent_encoding::percent_decode_str;

use self::format::{ArtifactLocation, Log, Outcome, Rule};
use crate::domain::words::shorten;
use crate::domain::{Oid, Severity, Text, Timestamp};

pub const MAX_BYTES: usize = 128 << 20;
const MAX_MESSAGE_CHARS: usize = 1000;
const MAX_BASES: usize = 8;

/// One run of one tool.
pub struct Run {
    pub tool: String,
    /// How it was started, if it says.
    pub command: Option<String>,
    pub ended: Option<Timestamp>,
    /// The commit that it looked at, if it says.
    pub revision: Option<Oid>,
    /// It says that it failed, or has no list of results, so what it lists is not all there is.
    pub is_incomplete: bool,
    /// The SHA-256 of each file, if it says.
    pub hashes: BTreeMap<String, String>,
    pub lints: Vec<Lint>,
}

pub struct Lint {
    pub rule: String,
    pub severity: Severity,
    pub message: String,
    /// Absolute, or relative to wherever the tool ran.
    pub path: Option<String>,
    pub region: Region,
    /// The first fix offered, if it is all in this file.
    pub fix: Vec<(Region, String)>,
}

#[derive(Default)]
pub struct Region {
    given: format::Region,
    counts_code_points: bool,
}

pub fn parse(bytes: &[u8]) -> Result<Vec<Run>> {
    ensure!(bytes.len() <= MAX_BYTES, "it is larger than {} MiB", MAX_BYTES >> 20);
    let (json, _) = Text::characters(bytes.into());
    let json = json.trim_start();
    ensure!(!json.is_empty(), "it is empty");
    ensure!(json.starts_with('{'), "it is not SARIF: it starts with {:?}", shorten(json, 30));
    let log: Log = serde_json::from_str(json).context("it is not SARIF")?;
    let version = log.version.unwrap_or_else(|| "2".into());
    ensure!(version.starts_with('2'), "it is SARIF {}, and only 2.1.0 is read", shorten(&version, 20));
    Ok(log.runs.context("it is not SARIF: it has no runs")?.iter().map(Run::new).collect())
}

fn each<T>(list: &Option<Vec<T>>) -> std::slice::Iter<'_, T> {
    list.as_deref().unwrap_or_default().iter()
}

fn nth<T>(list: &Option<Vec<T>>, index: Option<i64>) -> Option<&T> {
    each(list).nth(index?.try_into().ok()?)
}

impl Run {
    fn new(run: &format::Run) -> Self {
        let tool = run.tool.as_ref();
        let driver = tool.and_then(|tool| tool.driver.as_ref());
        let components = driver.into_iter().chain(tool.into_iter().flat_map(|tool| each(&tool.extensions)));
        let rules: BTreeMap<&str, &Rule> =
            components.flat_map(|one| each(&one.rules)).filter_map(|rule| Some((rule.id.as_deref()?, rule))).collect();
        let lint = |outcome: &Outcome| {
            let id = outcome.rule_id.as_deref().or_else(|| outcome.rule.as_ref()?.id.as_deref());
            let rule = id.map_or_else(|| nth(&driver?.rules, outcome.rule_index), |id| rules.get(id).copied());
            Lint::new(run, outcome, id.or_else(|| rule?.id.as_deref()).unwrap_or_default(), rule)
        };
        let hash = |one: &format::Artifact| {
            Some((path(run, one.location.as_ref()?)?, one.hashes.as_ref()?.get("sha-256")?.to_lowercase()))
        };
        let ended = each(&run.invocations).find_map(|one| one.end_time_utc.as_deref());
        let ended = ended.and_then(|time| chrono::DateTime::parse_from_rfc3339(time).ok());
        Self {
            tool: shorten(driver.and_then(|driver| driver.name.as_deref()).unwrap_or("a linter"), 60),
            command: each(&run.invocations).find_map(|one| Some(shorten(one.command_line.as_ref()?, 200))),
            ended: ended.map(|time| Timestamp::from_seconds(time.timestamp())),
            revision: each(&run.version_control_provenance).find_map(|one| one.revision_id.as_ref()?.parse().ok()),
            is_incomplete: run.results.is_none()
                || each(&run.invocations).any(|one| one.execution_successful == Some(false)),
            hashes: each(&run.artifacts).filter_map(hash).collect(),
            lints: each(&run.results).filter(|outcome| stands(outcome)).map(lint).collect(),
        }
    }
}

/// Whether a result is a problem that nobody has waived.
fn stands(outcome: &Outcome) -> bool {
    matches!(outcome.kind.as_deref(), None | Some("fail" | "open" | "review"))
        && outcome.baseline_state.as_deref() != Some("absent")
        && !each(&outcome.suppressions).any(|one| matches!(one.status.as_deref(), None | Some("accepted")))
}

impl Lint {
    fn new(run: &format::Run, outcome: &Outcome, id: &str, rule: Option<&Rule>) -> Self {
        let region = |given: &Option<format::Region>| Region {
            given: given.clone().unwrap_or_default(),
            counts_code_points: run.column_kind.as_deref() == Some("unicodeCodePoints"),
        };
        let path_of = |location: &Option<ArtifactLocation>| path(run, location.as_ref()?);
        let place = each(&outcome.locations).find_map(|location| location.physical_location.as_ref());
        let path = place.and_then(|place| path_of(&place.artifact_location));
        let changes = each(&outcome.fixes).next().map(|fix| each(&fix.artifact_changes));
        let changes =
            changes.filter(|changes| changes.clone().all(|change| path_of(&change.artifact_location) == path));
        let replacements = changes.into_iter().flatten().flat_map(|change| each(&change.replacements));
        let inserted = |one: &format::Replacement| one.inserted_content.as_ref()?.text.clone();
        let level = outcome.level.as_deref().or_else(|| rule?.default_configuration.as_ref()?.level.as_deref());
        Self {
            rule: shorten(id, 100),
            severity: match level {
                Some("error") => Severity::High,
                Some("note" | "none") => Severity::Low,
                _ => Severity::Medium,
            },
            message: message(outcome, rule).unwrap_or_default(),
            region: place.map(|place| region(&place.region)).unwrap_or_default(),
            fix: replacements.map(|one| (region(&one.deleted_region), inserted(one).unwrap_or_default())).collect(),
            path,
        }
    }
}

fn message(outcome: &Outcome, rule: Option<&Rule>) -> Option<String> {
    let own = outcome.message.as_ref();
    let template = own
        .and_then(|own| own.text.as_ref().or(own.markdown.as_ref()))
        .or_else(|| rule?.message_strings.as_ref()?.get(own?.id.as_ref()?)?.text.as_ref())
        .or_else(|| rule?.short_description.as_ref()?.text.as_ref())?;
    let fill = |text: String, (index, argument): (usize, &String)| {
        shorten(&text.replace(&format!("{{{index}}}"), &shorten(argument, 200)), MAX_MESSAGE_CHARS)
    };
    let arguments = own.into_iter().flat_map(|own| each(&own.arguments)).take(10).enumerate();
    Some(arguments.fold(shorten(template.trim(), MAX_MESSAGE_CHARS), fill))
}

fn path(run: &format::Run, location: &ArtifactLocation) -> Option<String> {
    let listed = || nth(&run.artifacts, location.index)?.location.as_ref();
    let location = if location.uri.is_some() { location } else { listed()? };
    let bases =
        std::iter::successors(Some(location), |one| run.original_uri_base_ids.as_ref()?.get(one.uri_base_id.as_ref()?));
    let mut uri = String::new();
    for part in bases.take(MAX_BASES).filter_map(|one| one.uri.as_deref()) {
        if !uri.starts_with('/') && !uri.contains(':') {
            uri = [part, if uri.is_empty() || part.ends_with('/') { "" } else { "/" }, &uri].concat();
        }
    }
    let path = uri.strip_prefix("file://").or(uri.strip_prefix("file:")).unwrap_or(&uri);
    Some(percent_decode_str(path).decode_utf8_lossy().replace('\\', "/")).filter(|path| !path.is_empty())
}

impl Region {
    /// Whether it names a place, and not just the file.
    pub fn is_given(&self) -> bool {
        [self.given.start_line, self.given.char_offset, self.given.byte_offset].iter().flatten().any(|&at| at >= 0)
    }

    pub fn snippet(&self) -> Option<&str> {
        self.given.snippet.as_ref()?.text.as_deref()
    }

    /// `None` if the text has no such place.
    pub fn bytes(&self, text: &Text) -> Option<Range<usize>> {
        let (given, number) = (&self.given, |value: Option<i64>| usize::try_from(value?).ok());
        let position = |line: usize, column: Option<usize>| {
            let line = u32::try_from(line.saturating_sub(1)).ok().filter(|&line| line <= text.line_count())?;
            let units = column.map_or(usize::MAX, |column| column.saturating_sub(1));
            Some(text.offset(line) + self.advance(text.line(line), units))
        };
        let bytes = if let Some(line) = number(given.start_line) {
            position(line, number(given.start_column).or(Some(1)))?
                ..position(number(given.end_line).unwrap_or(line), number(given.end_column))?
        } else if let Some(offset) = number(given.char_offset) {
            let end = offset.saturating_add(number(given.char_length).unwrap_or(0));
            self.advance(text.as_str(), offset)..self.advance(text.as_str(), end)
        } else {
            let start = number(given.byte_offset)?.checked_sub(if text.form.bom { 3 } else { 0 })?;
            start..start.saturating_add(number(given.byte_length).unwrap_or(0))
        };
        text.as_str().get(bytes.clone()).map(|_| bytes)
    }

    /// The length in bytes of so many columns, or of all the text.
    fn advance(&self, text: &str, columns: usize) -> usize {
        let mut passed = 0;
        let is_reached = |(_, c): &(usize, char)| {
            passed += if self.counts_code_points { 1 } else { c.len_utf16() };
            passed > columns
        };
        text.char_indices().find(is_reached).map_or(text.len(), |(at, _)| at)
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
