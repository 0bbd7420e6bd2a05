//! What no repair may do, judged from the old and the new text alone. What a reviser was told does not count.

mod code;
mod prose;
mod shared;

use std::sync::LazyLock;

use regex::Regex;

use self::shared::{GuardResult, Multiset, refuse_if};
use super::site::RepairSite;
use crate::domain::defect::Cause;
use crate::domain::words::{is_deceptive, shorten};
use crate::domain::{Oid, Text, paths, redact};
use crate::git::Repo;
use crate::history::Generated;
use crate::instructions::block_markers;
use crate::instructions::markdown::{fence, front_matter};
use crate::instructions::sections::{Sections, is_markdown};
use crate::rules::RuleSet;
use crate::syntax::outline::Outline;

pub struct Guard<'a> {
    pub repo: &'a Repo,
    pub tree: Oid,
    pub rules: &'a RuleSet,
    pub site: &'a RepairSite<'a>,
}

impl Guard<'_> {
    /// Checks a new version of the file. The wording of a known fix comes from a person or a linter, and is not checked.
    pub fn admits(&self, new: &Text, is_known_fix: bool) -> GuardResult {
        let site = self.site;
        let outside = || match &site.finding.section {
            Some(section) => format!("it changes {} outside {section}", site.path),
            None => format!("it changes {} away from the finding", site.path),
        };
        let before = site.scope_text();
        let after = match new_scope(site, new) {
            Some(after) if keeps_outline(site, new) => after,
            _ => return Err(outside()),
        };
        let managed = |text: &Text| text.span(block_markers::lines_of(text)).to_owned();
        refuse_if(managed(&site.text) != managed(new), || "it changes the wording of a rule".into())?;
        self.adds_no_waiver(new, &before, &after)?;
        let adds = |text: &str| after.matches(text).count() > before.matches(text).count();
        refuse_if(adds(redact::MARK), || "it overwrites a secret with the mark that hid it".into())?;
        let hidden = |text: &str| text.chars().filter(|&c| c != '\r' && is_deceptive(c)).count();
        refuse_if(hidden(&after) > hidden(&before), || "it adds characters that a reader cannot see".into())?;
        if is_known_fix {
            Ok(())
        } else if site.is_prose() {
            prose::admits(self.repo, self.tree, site, &before, &after)
        } else {
            code::admits(site, new, &after)
        }
    }

    fn adds_no_waiver(&self, new: &Text, before: &str, after: &str) -> GuardResult {
        static WAIVER: LazyLock<Regex> = LazyLock::new(|| {
            let words =
                r"improve-allow|\b(noqa|nolint\w*|nosec|nosemgrep|nosonar|noinspection|lgtm ?\[|skipcq|nocov)|no cover";
            let switches = r"(#|//|/\*|<!--|--|;)\s*[\w@-]+[:\s-]+(disable|ignore|off|skip|suppress|todo\s+\w+/)|@ts-(ignore|expect-error|nocheck)";
            let attributes = r"#!?\[\s*(allow|expect)\(|pragma\s+.*(disable|ignored)|Suppress\w*\(|<!--\s*vale\b|#nullable disable|codeql\[";
            Regex::new(&format!("(?i)({words}|{switches}|{attributes}).*")).expect("the pattern is valid")
        });
        let mut known = Multiset::of(WAIVER.find_iter(before).map(|found| found.as_str().trim_end()));
        let added = WAIVER.find_iter(after).map(|found| found.as_str().trim_end()).find(|waiver| !known.take(waiver));
        // A line that quotes a rule is exempt from it.
        let sentences = self.rules.checkers().map(|checker| checker.rule.text.trim());
        let quoted = sentences.filter(|text| after.matches(text).count() > before.matches(text).count()).last();
        let hides = Generated::declares_itself(new).then_some("a mark that the file is generated");
        let found = added.or(quoted.filter(|_| self.site.defect.cause == Cause::Rule)).or(hides);
        found.map_or(Ok(()), |waiver| Err(format!("a waiver or suppression is not a repair: {}", shorten(waiver, 80))))
    }
}

/// Returns the new text of the scope, or `None` if any byte outside the scope has changed.
fn new_scope(site: &RepairSite<'_>, new: &Text) -> Option<String> {
    let RepairSite { text: old, scope, .. } = site;
    let mut rest = (new.as_str().strip_prefix(old.span(0..scope.first()?.start))?)
        .strip_suffix(old.span(scope.last()?.end..old.line_count()))?;
    let mut inside = String::new();
    for pair in scope.windows(2) {
        let (part, later) = rest.split_once(old.span(pair[0].end..pair[1].start))?;
        inside += part;
        rest = later;
    }
    Some(inside + rest)
}

/// Whether no section came or went, and nothing was put just outside the definition that holds the finding.
fn keeps_outline(site: &RepairSite<'_>, new: &Text) -> bool {
    let before = &site.sections.all;
    let after = Sections::of(site.path, new).all;
    let around = |text: &Text, lines: &std::ops::Range<u32>| {
        [text.span(0..lines.start).trim_end().len(), text.span(lines.end..text.line_count()).trim_start().len()]
    };
    let is_whole_scope = |lines| site.scope == std::slice::from_ref(lines) && !is_markdown(site.path);
    let own = before.iter().zip(&after).find(|(section, _)| is_whole_scope(&section.lines));
    // A file that no longer parses has no outline to speak of, and is turned down for that.
    (before.len() == after.len() && own.is_none_or(|(a, b)| around(&site.text, &a.lines) == around(new, &b.lines)))
        || !still_parses(site, new)
}

/// Whether the new text has no more syntax errors than the old.
pub fn still_parses(site: &RepairSite<'_>, new: &Text) -> bool {
    let is_yaml = |source: &str| serde_saphyr::from_multiple::<serde::de::IgnoredAny>(source).is_ok();
    let errors = |text: &Text| {
        let source = text.as_str();
        match paths::extension(site.path) {
            "json" => usize::from(serde_json::from_str::<serde::de::IgnoredAny>(source).is_err()),
            "toml" => usize::from(source.parse::<toml::Table>().is_err()),
            "yml" | "yaml" => usize::from(!is_yaml(source)),
            _ if is_markdown(site.path) => {
                // Fences are counted, since a parser would close a block that lost its end with the next block's fence.
                let unpaired = |sign| source.lines().filter_map(fence).filter(|run| run.starts_with(sign)).count() % 2;
                let lost_header = front_matter(source) == 0 && front_matter(site.text.as_str()) > 0;
                unpaired('`') + unpaired('~') + usize::from(lost_header || !is_yaml(&source[..front_matter(source)]))
            }
            _ => Outline::parse(site.path, text).map_or(0, |outline| outline.errors()),
        }
    };
    errors(new) <= errors(&site.text)
}
