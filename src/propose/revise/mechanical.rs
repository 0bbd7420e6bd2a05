//! The repairs that take no judgement: a known fix, or a deletion that loses nothing.

use super::deletion;
use super::site::RepairSite;
use crate::domain::Finding;
use crate::domain::defect::{Cause, Edit, Spot};
use crate::instructions::markdown::Markdown;
use crate::instructions::references::paragraph_names;

/// A new version of a file, not yet verified.
pub struct RepairDraft {
    /// The whole file.
    pub text: String,
    /// What the draft does, for the log and the commit.
    pub summary: String,
}

/// Applies the fix that the finding comes with. `listed` is the finding as it was at the start of the pass.
pub fn fix<'a>(
    site: &RepairSite<'_>,
    listed: &Finding,
    others: impl Iterator<Item = &'a Finding>,
) -> Option<RepairDraft> {
    let defect = site.defect;
    let mut edits = if defect.fix.is_empty() { rename_as_listed(site, listed)? } else { defect.fix.clone() };
    // Fixing one of two violations on a line would turn the other into a new finding, so both are fixed.
    let shares_a_line = |spot: &Spot| defect.spots.iter().any(|own| own.line == spot.line);
    for other in others.filter(|other| other.path == site.finding.path).filter_map(Finding::defect) {
        if other.cause != Cause::Rule || !other.spots.iter().all(shares_a_line) {
            continue;
        }
        let both = [&edits[..], &other.fix].concat();
        if Edit::apply(&both, site.text.as_str()).is_some() {
            edits = both;
        }
    }
    for edit in &mut edits {
        edit.text = site.with_line_endings(&edit.text);
    }
    let summary = match &defect.cause {
        Cause::Gone { renamed_to: Some(new), .. } => format!("wrote `{new}` for `{}`", defect.text),
        Cause::Rule => "applied the rule's fix".into(),
        _ => "applied the linter's fix".into(),
    };
    Some(RepairDraft { text: Edit::apply(&edits, site.text.as_str())?, summary })
}

/// When a sentence has two renamed paths, the repair of the first edits it. That is no reason to leave the second.
fn rename_as_listed(site: &RepairSite<'_>, listed: &Finding) -> Option<Vec<Edit>> {
    let listed = listed.defect()?;
    let is_rename = matches!(listed.cause, Cause::Gone { renamed_to: Some(_), .. });
    if !is_rename || listed.fix.len() != site.defect.spots.len() {
        return None;
    }
    let document = Markdown::parse(site.text.as_str());
    let mut edits = Vec::new();
    for (spot, edit) in site.defect.spots.iter().zip(&listed.fix) {
        if paragraph_names(&site.text, &document, &spot.bytes, &edit.text) {
            return None;
        }
        edits.push(Edit { bytes: spot.bytes.clone(), text: edit.text.clone() });
    }
    Some(edits)
}

/// Deletes a dead entry or an exact repeat, where the structure of the text shows that nothing else is lost.
pub fn delete(site: &RepairSite<'_>) -> Option<RepairDraft> {
    let spots = &site.defect.spots;
    let (edits, summary) = match &site.defect.cause {
        Cause::Gone { renamed_to: None, split_into, edited_since: false, .. } if split_into.is_empty() => {
            (deletion::of_dead_entries(&site.text, spots)?, "deleted its entry")
        }
        Cause::Repeated { .. } => (deletion::of_repeats(&site.text, spots)?, "deleted the copy"),
        _ => return None,
    };
    Some(RepairDraft { text: Edit::apply(&edits, site.text.as_str())?, summary: summary.into() })
}
