//! The checks that a set must pass before any judge sees it, and again before it is staged. They are plain code, so a
//! set that merely reads well cannot get past them.

use std::collections::BTreeSet;

use anyhow::Result;

use super::bundle::{Bundle, shared_percent};
use super::drafts::{DraftOrigin, RefineTarget};
use super::promote::{Promotion, promote};
use super::set::{ChangeGroup, ItemSet, SetItem};
use crate::assist::grounding::Grounding;
use crate::domain::words::{count, shorten, telling_words};
use crate::domain::{Oid, Text, paths};
use crate::eval::run::evaluate;
use crate::eval::{Case, CaseOutcome, CaseStatus, Cases};
use crate::git::Repo;
use crate::instructions::markdown::Markdown;
use crate::propose::files::block_bytes;
use crate::propose::{ProposalStep, Proposer};
use crate::rules::file::block;
use crate::rules::outcome::backtest::{Backtest, BacktestVerdict};
use crate::rules::outcome::conflicts::{self, Stance};
use crate::rules::{Checker, Rule, RuleSet};

/// This percentage of an item's words must be in what it cites. The same percentage of a supported draft's words must
/// be in the items that replace it.
const SHARED_PERCENT: usize = 25;

pub struct SetChecks<'a> {
    proposer: &'a Proposer<'a>,
    bundle: &'a Bundle,
    /// The accepted cases that pass today.
    cases: Vec<Case>,
}

/// The error says why the set failed a check.
type PassOrReason<T = ()> = Result<T, String>;

impl<'a> SetChecks<'a> {
    pub fn new(proposer: &'a Proposer<'a>, bundle: &'a Bundle) -> Result<Self> {
        let all = Cases::load(proposer.backtester.repo, proposer.backtester.head_tree)?.all.into_values();
        let cases = all.filter(|case| case.status == CaseStatus::Accepted && passes(case, &proposer.rules)).collect();
        Ok(Self { proposer, bundle, cases })
    }

    /// Returns the commits for a set, or the first check that it fails.
    pub fn pass(&self, set: &ItemSet) -> Result<PassOrReason<Vec<ProposalStep>>> {
        let groups = set.groups(self.bundle);
        if let Err(why) = self.check_text(set, &groups) {
            return Ok(Err(why));
        }
        let promotion = promote(self.proposer, self.bundle, &groups, &self.cases)?;
        Ok(promotion.and_then(|promotion| {
            self.check_rules(&promotion)?;
            self.check_links(&groups, &promotion)?;
            Ok(promotion.steps)
        }))
    }

    fn check_text(&self, set: &ItemSet, groups: &[ChangeGroup<'_>]) -> PassOrReason {
        for group in groups {
            self.check_group(group, set)?;
        }
        self.check_size(set)
    }

    /// Checks that a change has a reason, that its new text is backed, and that it loses no supported draft.
    fn check_group(&self, group: &ChangeGroup<'_>, set: &ItemSet) -> PassOrReason {
        let name = group.drafts.first().map_or("a new item".into(), |draft| draft.id.to_string());
        if group.why.iter().all(|why| why.trim().is_empty()) {
            return Err(format!("it gives no reason why {name} is {}", group.kind));
        }
        let is_changed = |item: &&&SetItem| group.drafts.iter().all(|draft| draft.text != item.text);
        for item in group.items.iter().filter(is_changed) {
            self.check_item(item).map_err(|why| format!("{:?}: {why}", shorten(&item.text, 60)))?;
        }
        for draft in &group.drafts {
            let successors = set.items.iter().filter(|item| item.from.contains(&draft.id));
            let kept: BTreeSet<String> = successors.flat_map(|item| telling_words(&item.text)).collect();
            if let Some(support) = &draft.support
                && shared_percent(&telling_words(&draft.text), &kept) < SHARED_PERCENT
            {
                return Err(format!("it loses {}, which has {support}", draft.id));
            }
        }
        Ok(())
    }

    fn check_item(&self, item: &SetItem) -> PassOrReason {
        let mut cited = Vec::new();
        for citation in &item.cites {
            let entry = self.bundle.sources.cited(citation).map_err(|why| why.to_string())?;
            cited.push(entry.text.as_str());
        }
        let cited = cited.join("\n");
        let words = telling_words(&item.text);
        let drafts: Vec<&str> = item.drafts(self.bundle).map(|draft| draft.text.as_str()).collect();
        let basis = format!("{cited}\n{}", drafts.join("\n"));
        // A cited hunk of code has few of the words of a sentence about it. So one word in common with the citations is
        // enough, if the drafts have the rest.
        if shared_percent(&words, &telling_words(&cited)) == 0
            || shared_percent(&words, &telling_words(&basis)) < SHARED_PERCENT
        {
            return Err("it cites no source that supports it".into());
        }
        let contradicts_a_draft =
            drafts.iter().any(|draft| conflicts::between(draft, &item.text) == Some(Stance::Contradicts));
        if contradicts_a_draft && conflicts::between(&cited, &item.text) != Some(Stance::Agrees) {
            return Err("it says the opposite of its draft".into());
        }
        if let Some(word) = unsafe_words(&item.text).find(|word| !drafts.iter().any(|draft| draft.contains(word))) {
            return Err(format!("it adds {word}, which could import a file or hide text"));
        }
        let backtester = &self.proposer.backtester;
        Grounding { repo: backtester.repo, tree: backtester.head_tree, cited: &basis }
            .check(&item.text)
            .map_err(|why| why.to_string())
    }

    /// Checks that the set fits the budget, or has grown by at most a tenth. A split may need a few more words than its
    /// draft had.
    fn check_size(&self, set: &ItemSet) -> PassOrReason {
        let before = ItemSet::original(self.bundle).bytes();
        let most = (before + before / 10).max(self.proposer.guardrails.budget_bytes);
        if set.bytes() > most {
            Err(format!("it has {}; the most is {most}", count(set.bytes(), "byte")))
        } else {
            Ok(())
        }
    }

    /// Checks that the new rules compile, pass the accepted cases, fit the budget and do no worse on history.
    fn check_rules(&self, promotion: &Promotion) -> PassOrReason {
        if self.bundle.target != RefineTarget::Rules {
            return Ok(());
        }
        let mut after = RuleSet::default();
        for rule in &promotion.rules {
            let checker = Checker::new(rule.clone()).map_err(|flaw| format!("{}: {}", rule.id, flaw.cause))?;
            after.rules.push((String::new(), checker));
        }
        if let Some(case) = promotion.cases.iter().find(|case| !passes(case, &after)) {
            return Err(format!("the accepted case {} would fail", case.id));
        }
        for (path, content) in &promotion.files {
            let Some(content) = content else { continue };
            // A file that is missing, or is not text, has no block.
            let size = |text: Text| block_bytes(&text);
            let most = self.proposer.instructions.text(path).map_or(0, size).max(self.proposer.guardrails.budget_bytes);
            if Text::decode(content.clone()).map_or(0, size) > most {
                return Err(format!("the block in {path} would pass {most} bytes (improve.ruleBudget)"));
            }
        }
        for (old, new) in &promotion.replacements {
            self.check_backtests(old, new)?;
        }
        Ok(())
    }

    /// The new rules must catch as many corrections as any sound old one did, and flag no more accepted code.
    fn check_backtests(&self, old: &[Rule], new: &[Rule]) -> PassOrReason {
        let checks = |rules: &[Rule]| -> Vec<_> {
            rules.iter().filter_map(|rule| Some((rule.check.clone()?, rule.paths.clone()))).collect()
        };
        if checks(old) == checks(new) {
            return Ok(());
        }
        let run = |rules: &[Rule]| -> Vec<Backtest> {
            // Every rule here compiles: the old ones were loaded, and `check_rules` has compiled the new ones.
            let checkers = rules.iter().filter_map(|rule| Checker::new(rule.clone()).ok()).filter(Checker::is_checked);
            checkers.map(|checker| self.proposer.backtester.run(&checker, None)).collect()
        };
        let before = run(old);
        let after = run(new);
        let is_sound =
            |backtest: &&Backtest| !matches!(backtest.verdict, BacktestVerdict::Refuted | BacktestVerdict::Noisy);
        let caught = before.iter().filter(is_sound).map(|backtest| backtest.caught).max().unwrap_or(0);
        let accepted = |backtests: &[Backtest]| {
            backtests.iter().map(|backtest| backtest.merged.count + backtest.people.count).sum::<usize>()
        };
        if after.iter().map(|backtest| backtest.caught).sum::<usize>() < caught {
            return Err(format!("the backtest gets worse: {} caught {}", old[0].id, count(caught, "correction")));
        }
        if accepted(&after) > accepted(&before) {
            return Err(format!("the backtest gets worse: {} would flag more accepted code", new[0].id));
        }
        Ok(())
    }

    /// Checks that new links lead somewhere, and that other pages' links to these notes still do.
    fn check_links(&self, groups: &[ChangeGroup<'_>], promotion: &Promotion) -> PassOrReason {
        let repo = self.proposer.backtester.repo;
        let tree = self.proposer.backtester.head_tree;
        for page in self.pages_to_check(groups, promotion)? {
            let old_text = self.text_at_head(&page);
            let new_text = match promotion.files.get(&page) {
                Some(Some(content)) => String::from_utf8_lossy(content).into_owned(),
                Some(None) => continue,
                None => old_text.clone(),
            };
            let old_links = linked(repo, tree, &page, &old_text);
            for link in linked(repo, tree, &page, &new_text) {
                let target = link.as_deref();
                if target.is_some_and(|path| self.exists_after(promotion, path)) {
                    continue;
                }
                let was_broken_before =
                    old_links.contains(&link) && !target.is_some_and(|path| self.exists_at_head(path));
                if !was_broken_before {
                    let target = target.unwrap_or("a place outside the repository");
                    return Err(format!("{page} would link to {target}, which does not exist"));
                }
            }
        }
        Ok(())
    }

    /// Returns the pages that the set changes, and those that mention a note that it removes.
    fn pages_to_check(&self, groups: &[ChangeGroup<'_>], promotion: &Promotion) -> PassOrReason<BTreeSet<String>> {
        let backtester = &self.proposer.backtester;
        let mut pages = BTreeSet::new();
        for draft in groups.iter().flat_map(|group| &group.drafts) {
            if let DraftOrigin::Note(path) = &draft.origin
                && !self.exists_after(promotion, path)
            {
                let name = paths::file_name(path);
                let found = backtester.repo.pages_with(backtester.head_tree, name);
                pages.extend(found.map_err(|error| format!("could not search for links to {name}: {error:#}"))?);
            }
        }
        pages.extend(promotion.files.keys().filter(|path| !path.starts_with(".improve/")).cloned());
        Ok(pages)
    }

    fn exists_after(&self, promotion: &Promotion, path: &str) -> bool {
        match promotion.files.get(path) {
            Some(content) => content.is_some(),
            None => self.exists_at_head(path),
        }
    }

    /// A path that cannot be looked up counts as missing, so a new link to it fails the check.
    fn exists_at_head(&self, path: &str) -> bool {
        let backtester = &self.proposer.backtester;
        matches!(backtester.repo.file(backtester.head_tree, path), Ok(Some(_)))
            || matches!(backtester.repo.folder(backtester.head_tree, path), Ok(Some(_)))
    }

    /// A page that is new or cannot be read counts as empty, so every link that the set gives it is checked as new.
    fn text_at_head(&self, page: &str) -> String {
        let backtester = &self.proposer.backtester;
        match backtester.repo.file_text(backtester.head_tree, page) {
            Ok(Some(text)) => text.as_str().to_owned(),
            Ok(None) => String::new(),
            Err(error) => {
                log::debug!("skipped the links that {page} has at HEAD: {error:#}");
                String::new()
            }
        }
    }
}

/// Returns the words that could import a file, or open or close a comment.
fn unsafe_words(text: &str) -> impl Iterator<Item = &str> {
    // Markup can hide the `@` of an import, so words are also tested as Markdown. That is done only if the whole text
    // is unsafe, since a word that is taken out of a code span can look like an import when it is none.
    let is_unsafe = |text: &str| !block::safe_sentence(text).split_whitespace().eq(text.split_whitespace());
    let has_any = is_unsafe(text);
    text.split_whitespace().filter(move |word| word.starts_with('@') || (has_any && is_unsafe(word)))
}

fn passes(case: &Case, rules: &RuleSet) -> bool {
    evaluate(case, rules, None, None).outcome == CaseOutcome::Pass
}

/// Returns the files that a page links to, with `None` for a link that leaves the repository.
fn linked(repo: &Repo, tree: Oid, page: &str, text: &str) -> Vec<Option<String>> {
    let document = Markdown::parse(text);
    let destinations = document.links.iter().filter_map(|link| text[link.destination.clone()].split(['#', '?']).next());
    let resolve = |destination: &str| {
        let destination = percent_encoding::percent_decode_str(destination).decode_utf8_lossy();
        let from = if destination.starts_with('/') { "" } else { paths::directory(page) };
        repo.follow_links(tree, format!("{from}/{destination}").trim_start_matches('/'))
    };
    destinations.filter(|destination| !destination.is_empty() && !destination.contains(':')).map(resolve).collect()
}
