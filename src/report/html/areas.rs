//! The folders in which people correct the most.

use std::collections::{BTreeMap, BTreeSet};

use maud::{Markup, html};

use super::content::HtmlReport;
use super::markup::{Plain, bar};
use crate::domain::words::count;
use crate::domain::{Change, Correction, paths};

const AREAS_SHOWN: usize = 8;
/// A folder that has more than one in this many of the corrected changes is too broad to help, so it is split into its
/// subfolders.
const SPLIT_ABOVE_ONE_IN: usize = 3;

/// A corrected file, and the change that was corrected.
type FileInChange<'a> = (&'a str, Change);

#[derive(Debug, PartialEq)]
struct FolderCount<'a> {
    /// The path ends in a slash, or is empty for the root.
    folder: &'a str,
    /// This is false if the subfolders are listed apart, so that only the folder's own files are counted.
    is_whole: bool,
    changes: usize,
}

pub fn section(corrections: &[&Correction]) -> Markup {
    let areas =
        areas(&corrections.iter().map(|correction| (correction.path.as_str(), correction.change)).collect::<Vec<_>>());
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

pub fn files(report: &HtmlReport<'_>) -> Markup {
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

/// Groups the files into folders, the most corrected first. No file is counted in two of them.
fn areas<'a>(files: &[FileInChange<'a>]) -> Vec<FolderCount<'a>> {
    let most = (count_changes(files) / SPLIT_ABOVE_ONE_IN).max(1);
    let mut areas = Vec::new();
    let mut unsplit = vec![("", files.to_vec())];
    while let Some((parent, files)) = unsplit.pop() {
        let mut parts: BTreeMap<&str, Vec<FileInChange<'a>>> = BTreeMap::new();
        for (path, change) in files {
            let end = parent.len() + path[parent.len()..].find('/').map_or(0, |slash| slash + 1);
            parts.entry(&path[..end]).or_default().push((path, change));
        }
        for (folder, files) in parts {
            let has_subfolders = files.iter().any(|(path, _)| paths::directory(path).len() > folder.len());
            let is_one_folder = files.iter().all(|(path, _)| paths::directory(path) == paths::directory(files[0].0));
            if has_subfolders && (is_one_folder || count_changes(&files) > most) {
                unsplit.push((folder, files));
            } else {
                areas.push(FolderCount { folder, is_whole: folder != parent, changes: count_changes(&files) });
            }
        }
    }
    areas.sort_by_key(|area| (std::cmp::Reverse(area.changes), area.folder));
    areas
}

fn count_changes(files: &[FileInChange<'_>]) -> usize {
    files.iter().map(|(_, change)| change).collect::<BTreeSet<_>>().len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::PrNumber;

    #[test]
    fn busy_folders_are_split_and_quiet_ones_kept_whole() {
        let paths = ["app/a/x", "app/a/y", "app/b/x", "app/x", "docs/a/x", "docs/b/x", "lib/deep/er/x", "x"];
        let mut files: Vec<FileInChange<'_>> = paths.into_iter().zip((1..).map(|n| Change::Pr(PrNumber(n)))).collect();
        files.push(("app/a/z", files[0].1));
        let found: Vec<_> = areas(&files).iter().map(|area| (area.folder, area.is_whole, area.changes)).collect();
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
