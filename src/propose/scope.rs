//! The globs that keep a rule to the part of the repository in which its habit was counted.

use std::collections::BTreeSet;

use crate::domain::paths::{self, Area};
use crate::domain::{Construct, Correction, Language};

/// The globs for the tests or the migrations, as the evidence and the files at HEAD lay them out. For the source, they
/// are the globs that leave both out.
pub(super) fn globs(
    area: Area,
    constructs: &[Construct],
    evidence: &[&Correction],
    head_paths: &[String],
) -> Vec<String> {
    let mut globs = BTreeSet::new();
    for path in head_paths.iter().chain(evidence.iter().map(|edit| &edit.path)) {
        let language = Language::of(path);
        if constructs.iter().all(|construct| construct.language != language) {
            continue;
        }
        let own_area = Area::of(path);
        if own_area == Area::Source {
            continue;
        }
        if area == Area::Source {
            globs.insert(format!("!{}", glob_for_area(own_area, path)));
        } else if area == own_area {
            globs.insert(glob_for_area(own_area, path));
        }
    }
    globs.into_iter().collect()
}

/// A glob for whatever puts a path in its area: one of its folders, or else the start or the end of its name.
fn glob_for_area(area: Area, path: &str) -> String {
    if let Some(folder) = paths::directory(path).split('/').find(|folder| area_of_folder(folder) == area) {
        // A solution has a folder such as `Shop.Tests` for each of its projects.
        return match folder.rsplit_once('.') {
            Some((_, suffix)) => format!("**/*.{}/**", globset::escape(suffix)),
            None => format!("{}/**", at_any_depth(folder)),
        };
    }
    let name = paths::file_name(path);
    if name.starts_with("test_") {
        return "test_*".into();
    }
    let suffixes = ["_test", "_spec", ".test", ".spec", "Test"];
    let start = suffixes.iter().filter_map(|suffix| name.rfind(suffix)).max().unwrap_or(0);
    format!("*{}", globset::escape(&name[start..]))
}

pub(super) fn area_of_folder(folder: &str) -> Area {
    Area::of(&format!("{folder}/file"))
}

pub(super) fn at_any_depth(path: &str) -> String {
    format!("**/{}", globset::escape(path))
}
