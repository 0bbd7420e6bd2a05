//! The folders in which people correct the most.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::Report;
use super::markup::{Plain, bar};
use crate::domain::words::count;
use crate::domain::{Change, Correction, paths};

const AREAS_SHOWN: usize = 8;
/// A folder with more than one in this many of the corrected changes says too little, so its parts are named.
const SPLIT_ABOVE_ONE_IN: usize = 3;

/// A corrected file, and the change that was corrected.
type Place<'a> = (&'a str, Change);

#[derive(Debug, PartialEq)]
struct Area<'a> {
    /// With its final slash; empty for the root.
    folder: &'a str,
    /// False where its subfolders are areas of their own.
    is_whole: bool,
    changes: usize,
}

pub fn section(corrections: &[&Correction]) -> Markup {
    let areas = areas(&corrections.iter().map(|one| (one.path.as_str(), one.change)).collect::<Vec<_>>());
    html! {
        section #areas {
            h2 { "Most corrected areas" }
            p.quiet { "Agent changes with a correction in each folder." }
            ul.card.rows {
                @for area in areas.iter().take(AREAS_SHOWN) {
                    li {
                        a href="#corrections" data-place={ (Plain(area.folder)) @if !area.is_whole { "*" } } {
                            @if area.folder.is_empty() { "Files at the top" } @else {
                                code.path { (Plain(area.folder)) @if !area.is_whole { "*" } }
                            }
                        }
                        span.value { (count(area.changes, "change")) }
                        (bar(area.changes as f64 / areas[0].changes as f64, None))
                    }
                }
                @if areas.is_empty() { li.quiet { "There are no corrections to show." } }
            }
        }
    }
}

pub fn files(report: &Report<'_>) -> Markup {
    html! {
        section #files hidden[report.agenda.most_corrected.is_empty()] {
            h2 { "Most corrected files" }
            p.quiet { "By their paths at the time." }
            ul.card.rows {
                @for file in &report.agenda.most_corrected {
                    li {
                        a href="#corrections" data-place=(Plain(file.path)) { code.path { (Plain(file.path)) } }
                        span.value { (count(file.changes, "change")) }
                    }
                }
            }
        }
    }
}

/// The most corrected first. No file is in two of them.
fn areas<'a>(places: &[Place<'a>]) -> Vec<Area<'a>> {
    let most = (changes(places) / SPLIT_ABOVE_ONE_IN).max(1);
    let (mut areas, mut unsplit) = (Vec::new(), vec![("", places.to_vec())]);
    while let Some((parent, places)) = unsplit.pop() {
        let mut parts: BTreeMap<&str, Vec<Place<'a>>> = BTreeMap::new();
        for place @ (path, _) in places {
            let end = parent.len() + path[parent.len()..].find('/').map_or(0, |slash| slash + 1);
            parts.entry(&path[..end]).or_default().push(place);
        }
        for (folder, places) in parts {
            let has_subfolders = places.iter().any(|(path, _)| paths::directory(path).len() > folder.len());
            let is_one_folder = places.iter().all(|(path, _)| paths::directory(path) == paths::directory(places[0].0));
            if has_subfolders && (is_one_folder || changes(&places) > most) {
                unsplit.push((folder, places));
            } else {
                areas.push(Area { folder, is_whole: folder != parent, changes: changes(&places) });
            }
        }
    }
    areas.sort_by_key(|area| (std::cmp::Reverse(area.changes), area.folder));
    areas
}

fn changes(places: &[Place<'_>]) -> usize {
    places.iter().map(|(_, change)| change).collect::<BTreeSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::PrNumber;

    #[test]
    fn busy_folders_are_split_and_quiet_ones_kept_whole() {
        let files = ["app/a/x", "app/a/y", "app/b/x", "app/x", "docs/a/x", "docs/b/x", "lib/deep/er/x", "x"];
        let mut places: Vec<Place<'_>> = files.into_iter().zip((1..).map(|n| Change::Pr(PrNumber(n)))).collect();
        places.push(("app/a/z", places[0].1));
        let found: Vec<_> = areas(&places).iter().map(|area| (area.folder, area.is_whole, area.changes)).collect();
        let expected = [
            ("app/a/", true, 2),
            ("docs/", true, 2),
            ("", false, 1),
            ("app/", false, 1),
            ("app/b/", true, 1),
            ("lib/deep/er/", true, 1),
        ];
        assert_eq!(found, expected);
    }
}
