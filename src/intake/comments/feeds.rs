//! Which lists to read from each forge, and when the cursor may move: only past a list that was read to its end.

use std::collections::{BTreeMap, BTreeSet};

use super::api::{Api, ApiFailure, ApiPage};
use super::cursor::Cursor;
use super::wire::{self, Wire, updated_at};
use super::{Batch, pulls};
use crate::domain::{ForgeKind, PrNumber, Timestamp};
use crate::history::{Identities, Progress};

/// Reviews take a request for each pull request, and a CI job has 1,000 an hour.
const PULLS_PER_RUN: usize = 300;
/// GitHub refuses to page deeply, so a long list is read in stretches of this many pages.
const PAGES_PER_STRETCH: usize = 100;

pub struct Feeds<'a> {
    api: Api<'a>,
    identities: &'a Identities,
    /// On GitLab, whose notes do not say what their author is to the project.
    members: Option<BTreeMap<String, u64>>,
    pages_read: usize,
    pub batch: Batch,
}

type FeedOutcome<T = ()> = Result<T, ApiFailure>;

impl<'a> Feeds<'a> {
    pub fn new(api: Api<'a>, identities: &'a Identities) -> Self {
        Self { api, identities, members: None, pages_read: 0, batch: Batch::default() }
    }

    pub fn has_begun(&self) -> bool {
        self.pages_read > 0
    }

    pub fn since(&mut self, cursor: &mut Cursor, progress: &dyn Progress) -> FeedOutcome {
        self.changed_pulls(cursor)?;
        let left_out = cursor.left_out.get_or_insert_default();
        if self.api.forge.kind == ForgeKind::GitHub {
            self.whole_repository("issues/comments", &mut cursor.conversation, &mut left_out.conversation)?;
            self.whole_repository("pulls/comments", &mut cursor.inline, &mut left_out.inline)?;
        }
        let newest: Vec<PrNumber> = cursor.pending.iter().rev().take(PULLS_PER_RUN).copied().collect();
        progress.stage("Reading reviews", newest.len());
        for pr in newest {
            self.read_members()?;
            let outsiders = self.batch.skipped.outsiders;
            match self.reviews(pr) {
                // A pull request that was deleted since it was listed would otherwise block all older ones.
                Err(unread) if !unread.is_missing => return Err(unread),
                _ => cursor.pending.remove(&pr),
            };
            if self.batch.skipped.outsiders > outsiders {
                left_out.reviews.insert(pr);
            }
            progress.advance();
        }
        Ok(())
    }

    pub fn pull(&mut self, pr: PrNumber) -> FeedOutcome {
        if self.api.forge.kind == ForgeKind::GitHub {
            self.comments(&format!("issues/{}/comments", pr.0), pr)?;
            self.comments(&format!("pulls/{}/comments", pr.0), pr)?;
        }
        self.read_members()?;
        self.reviews(pr)
    }

    fn read_members(&mut self) -> FeedOutcome {
        if self.api.forge.kind == ForgeKind::GitLab && self.members.is_none() {
            let mut members = BTreeMap::new();
            self.each_page(self.api.endpoint("members/all", ""), |_, page| {
                members.extend(page.items.iter().filter_map(wire::member));
                true
            })?;
            self.members = Some(members);
        }
        Ok(())
    }

    fn reviews(&mut self, pr: PrNumber) -> FeedOutcome {
        match self.api.forge.kind {
            ForgeKind::GitHub => self.comments(&format!("pulls/{}/reviews", pr.0), pr),
            ForgeKind::GitLab => self.comments(&format!("merge_requests/{}/discussions", pr.0), pr),
        }
    }

    fn comments(&mut self, resource: &str, pr: PrNumber) -> FeedOutcome {
        self.each_page(self.api.endpoint(resource, ""), |feeds, page| {
            feeds.keep(page, Some(pr));
            true
        })
    }

    fn whole_repository(
        &mut self,
        resource: &str,
        cursor: &mut Option<Timestamp>,
        first_left_out: &mut Option<Timestamp>,
    ) -> FeedOutcome {
        loop {
            let since = cursor.map(|since| format!("&since={since}")).unwrap_or_default();
            let (mut latest, mut pages, mut is_cut) = (*cursor, 0, false);
            self.each_page(
                self.api.endpoint(resource, &format!("&sort=updated&direction=asc{since}")),
                |feeds, page| {
                    let left_out = feeds.keep(page, None);
                    *first_left_out = left_out.into_iter().chain(*first_left_out).min();
                    latest = latest.max(page.items.iter().filter_map(updated_at).max());
                    pages += 1;
                    is_cut = pages >= PAGES_PER_STRETCH && latest > *cursor;
                    !is_cut
                },
            )?;
            *cursor = latest;
            if !is_cut {
                return Ok(());
            }
        }
    }

    /// Keeps the pull requests that changed since the cursor, and queues them so that their reviews are read.
    fn changed_pulls(&mut self, cursor: &mut Cursor) -> FeedOutcome {
        let endpoint = match self.api.forge.kind {
            ForgeKind::GitHub => self.api.endpoint("pulls", "&state=all&sort=updated&direction=desc"),
            ForgeKind::GitLab => self.api.endpoint("merge_requests", "&state=all&order_by=updated_at&sort=desc"),
        };
        let since = cursor.pulls;
        let mut latest = since;
        let mut changed = BTreeSet::new();
        self.each_page(endpoint, |feeds, page| {
            let mut goes_on = true;
            for pull in &page.items {
                let updated = updated_at(pull);
                // A pull request may have been merged in the very second at which the last reading saw it open.
                if updated >= since {
                    feeds.batch.pull_requests.extend(pulls::read(pull, feeds.api.forge, feeds.identities));
                }
                if since.is_none() || updated > since {
                    changed.extend(pulls::number_of(pull));
                }
                latest = latest.max(updated);
                goes_on = updated >= since;
            }
            goes_on
        })?;
        cursor.pulls = latest;
        cursor.pending.extend(changed);
        Ok(())
    }

    /// Hands over pages until there are no more, or `take` returns false.
    fn each_page(&mut self, first: String, mut take: impl FnMut(&mut Self, &ApiPage) -> bool) -> FeedOutcome {
        let (mut next, mut seen) = (Some(first), BTreeSet::new());
        while let Some(endpoint) = next {
            let page = self.api.get(&endpoint)?;
            self.pages_read += 1;
            if !seen.insert(endpoint) {
                return Err("the forge's pages lead in a circle (try again later)".to_owned().into());
            }
            next = page.next.clone().filter(|_| !page.items.is_empty());
            if !take(self, &page) {
                break;
            }
        }
        Ok(())
    }

    /// Adds a page's comments to the batch. Returns the time of the first that was left out as an outsider's.
    fn keep(&mut self, page: &ApiPage, pr: Option<PrNumber>) -> Option<Timestamp> {
        let url = pr.map(|pr| self.api.forge.pull_url(pr));
        let members = self.members.as_ref();
        let wire = Wire { pr, command: &page.command, identities: self.identities, page: url.as_deref(), members };
        let mut left_out = Vec::new();
        for item in &page.items {
            // The list for a whole repository has the comments on issues too.
            if pr.is_none() && item["html_url"].as_str().is_some_and(wire::is_issue_page) {
                continue;
            }
            let outsiders = self.batch.skipped.outsiders;
            self.batch.add(item, &wire);
            if self.batch.skipped.outsiders > outsiders {
                left_out.push(updated_at(item).unwrap_or_default());
            }
        }
        left_out.into_iter().min()
    }
}
