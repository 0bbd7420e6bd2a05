//! `broken-reference`: an instruction file names something that was there when the line was written, and is gone.

use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};

use super::Detected;
use crate::domain::defect::{Cause, Defect, Edit, Spot};
use crate::domain::words::{list_some, shorten};
use crate::domain::{Class, Finding, FindingId, Oid, Severity};
use crate::instructions::block_markers;
use crate::instructions::loading::Loaded;
use crate::instructions::markdown::Markdown;
use crate::instructions::names::{Mention, NameKind};
use crate::instructions::references::{Fate, Reference, ReferenceVerdict, paragraph_names};

const IN_BLOCK: &str = "it is in the wording of a rule, which only a person changes";
/// How many of a name's places its support lists.
const PLACES_IN_SUPPORT: usize = 3;
/// How many of the files that a file was split into are named.
const PARTS_NAMED: usize = 8;

/// For a finding about a dead name, the findings in other sections that were folded into it. Each is repaired by itself.
pub type OtherPlaces = BTreeMap<FindingId, Vec<Finding>>;

pub fn detect(files: &[Loaded], verdicts: &[(Reference, ReferenceVerdict)]) -> Detected {
    let verdicts: BTreeMap<_, _> =
        verdicts.iter().map(|(reference, verdict)| ((&reference.file, &reference.name), verdict)).collect();
    let mut detected = Detected::default();
    for file in files {
        // A path in backticks and a link to it are one finding, if they read the same and share a section.
        let mut groups: BTreeMap<_, Vec<(&Mention, &ReferenceVerdict)>> = BTreeMap::new();
        for mention in file.mentions.iter().filter(|mention| mention.is_expected) {
            let Some(&verdict) = verdicts.get(&(&file.path, &mention.name)) else { continue };
            let section = file.sections.anchor_at(file.text.line_at(mention.bytes.start));
            groups.entry((section, mention.name.text.as_str())).or_default().push((mention, verdict));
        }
        let mut groups = Vec::from_iter(groups);
        groups.sort_by_key(|(_, group)| group[0].0.bytes.start);
        let document = LazyCell::new(|| Markdown::parse(file.text.as_str()));
        for ((section, text), group) in groups {
            let mut broken = Vec::new();
            let mut never_existed = None;
            for &(mention, verdict) in &group {
                match verdict {
                    ReferenceVerdict::Broken(fate) if is_contrasted(file, &document, mention, fate) => {
                        log::debug!("{}: `{text}` stands beside its new name on purpose", file.path);
                    }
                    ReferenceVerdict::Broken(fate) => broken.push((mention, fate)),
                    ReferenceVerdict::NeverExisted(written) if mention.name.kind.is_explicit() => {
                        never_existed.get_or_insert(*written);
                    }
                    _ => {}
                }
            }
            if !broken.is_empty() {
                let fix = rewrites(file, &document, &broken).unwrap_or_default();
                detected.push(finding(file, section, &broken, fix), None);
            } else if let Some(written) = never_existed {
                let mention = group[0].0;
                let near_miss = finding(file, section, &[(mention, &never_there(mention, written))], Vec::new());
                let title = format!("{} links to `{text}`", file.path);
                let reason = format!("it was not there when {} wrote the link either", written.short());
                detected.push(Finding { title, ..near_miss }, Some(reason));
            }
        }
    }
    detected
}

/// Leaves one finding for each dead name, which lists all its places and has the id of the first. A place on which
/// someone has decided keeps its own finding, and the places without a decision join it.
pub fn fold_places(findings: &mut Vec<Finding>, has_decision: impl Fn(FindingId) -> bool) -> OtherPlaces {
    let spellings: BTreeSet<(Oid, String)> = findings.iter().filter_map(spelling).collect();
    let dead_name = |finding: &Finding| Some(fullest(spelling(finding)?, &spellings));
    let mut leads: BTreeMap<(Oid, String), FindingId> = BTreeMap::new();
    let decided_first = findings.iter().filter(|finding| has_decision(finding.id)).chain(findings.iter());
    for finding in decided_first {
        if let Some(name) = dead_name(finding) {
            leads.entry(name).or_insert(finding.id);
        }
    }
    let mut others = OtherPlaces::new();
    for finding in std::mem::take(findings) {
        match dead_name(&finding).map(|name| leads[&name]) {
            Some(lead) if lead != finding.id && !has_decision(finding.id) => {
                others.entry(lead).or_default().push(finding)
            }
            _ => findings.push(finding),
        }
    }
    for finding in findings {
        if let Some(folded) = others.get(&finding.id) {
            add_places(finding, folded);
        }
    }
    others
}

/// The commit that took a finding's target away, and the name without any `./` before it or `/` after it.
fn spelling(finding: &Finding) -> Option<(Oid, String)> {
    let Some(Defect { text, cause: Cause::Gone { commit, .. }, .. }) = finding.defect() else { return None };
    Some((*commit, text.trim_start_matches(['.', '/']).trim_end_matches('/').to_owned()))
}

/// `tools.ts` is short for `src/tools.ts` if one commit took both away, and no other dead path ends in it.
fn fullest((commit, name): (Oid, String), spellings: &BTreeSet<(Oid, String)>) -> (Oid, String) {
    let is_short_for = |short: &str, long: &str| long.strip_suffix(short).is_some_and(|folder| folder.ends_with('/'));
    let of_commit = spellings.range((commit, String::new())..).take_while(|(other, _)| *other == commit);
    let mut longer: Vec<&String> =
        of_commit.map(|(_, other)| other).filter(|other| is_short_for(&name, other)).collect();
    longer.sort_by_key(|other| other.len());
    match longer.pop() {
        Some(longest) if longer.iter().all(|other| is_short_for(other, longest)) => (commit, longest.clone()),
        _ => (commit, name),
    }
}

fn places_of(finding: &Finding) -> Vec<String> {
    let path = finding.path.as_deref().unwrap_or_default();
    let spots = finding.defect().map_or(&[][..], |defect| &defect.spots);
    let mut places: Vec<String> = spots.iter().map(|spot| format!("{path}:{}", spot.line)).collect();
    places.dedup();
    places
}

fn add_places(finding: &mut Finding, folded: &[Finding]) {
    let also_at: Vec<String> = folded.iter().flat_map(places_of).collect();
    finding.support = list_some(places_of(finding).iter().chain(&also_at), PLACES_IN_SUPPORT);
    finding.detail += &format!("\nIt is also named at {}.", also_at.join(", "));
    for other in folded {
        finding.occasions += other.occasions;
        finding.severity = finding.severity.min(other.severity);
    }
    if let Some(defect) = finding.defect_mut() {
        defect.also_at = also_at;
    }
}

/// Whether someone rewrote the sentence after a rename, and kept the old name in a paragraph that has the new one.
fn is_contrasted(file: &Loaded, document: &Markdown<'_>, mention: &Mention, fate: &Fate) -> bool {
    let has_new_name = |new_name: &String| paragraph_names(&file.text, document, &mention.bytes, new_name);
    !fate.unedited.contains(&mention.bytes.start) && fate.renamed_to.as_ref().is_some_and(has_new_name)
}

/// The fate of a link that was broken by the very commit that wrote it.
fn never_there(mention: &Mention, written: Oid) -> Fate {
    Fate {
        written,
        commit: written,
        subject: String::new(),
        renamed_to: None,
        split_into: Vec::new(),
        former_paths: Vec::new(),
        unedited: [mention.bytes.start].into(),
        earlier_versions: Vec::new(),
    }
}

/// Writes the new name for each mention. Returns `None` if any of them may have the old name on purpose.
fn rewrites(file: &Loaded, document: &Markdown<'_>, broken: &[(&Mention, &Fate)]) -> Option<Vec<Edit>> {
    let mut edits = Vec::new();
    for (mention, fate) in broken {
        let new_name = fate.renamed_to.as_ref()?;
        if !fate.unedited.contains(&mention.bytes.start) {
            log::debug!("{}: no fix for `{}`, whose sentence was edited after the move", file.path, mention.name.text);
            return None;
        }
        if paragraph_names(&file.text, document, &mention.bytes, new_name) {
            log::debug!("{}: no fix for `{}`, whose paragraph has the new name too", file.path, mention.name.text);
            return None;
        }
        edits.push(Edit { bytes: mention.bytes.clone(), text: new_name.clone() });
    }
    Some(edits)
}

fn finding(file: &Loaded, section: Option<&str>, broken: &[(&Mention, &Fate)], fix: Vec<Edit>) -> Finding {
    let name = &broken[0].0.name;
    let Fate { written, commit, subject, renamed_to, split_into, .. } = broken[0].1;
    let spots: Vec<Spot> = broken.iter().map(|(mention, _)| Spot::at(&file.text, mention.bytes.clone())).collect();
    let line = file.text.line(spots[0].line - 1).trim();
    let rule_lines = block_markers::lines_of(&file.text);
    let edited_since = broken.iter().any(|(mention, fate)| !fate.unedited.contains(&mention.bytes.start));
    let cause = Cause::Gone {
        written: *written,
        commit: *commit,
        renamed_to: renamed_to.clone(),
        split_into: split_into.clone(),
        edited_since,
    };
    let defect = Defect {
        fix,
        manual: spots.iter().any(|spot| rule_lines.contains(&(spot.line - 1))).then(|| IN_BLOCK.into()),
        ..Defect::new(&name.text, spots, cause, Class::BrokenReference.as_str())
    };
    let (title, verb) = match renamed_to {
        Some(new) => (format!("`{}` is now `{new}`", name.text), "Renamed"),
        None => (format!("`{}` is gone", name.text), "Removed"),
    };
    let mut how = format!("{verb} in {}: {subject}", commit.short());
    if !split_into.is_empty() {
        how += &format!("\nIts text is now in {}.", list_some(split_into, PARTS_NAMED));
    }
    Finding {
        title,
        // An agent runs commands and loads imports without looking first.
        severity: match name.kind {
            NameKind::Import | NameKind::Script | NameKind::Make | NameKind::Just => Severity::High,
            NameKind::Path | NameKind::Link | NameKind::Symbol => Severity::Medium,
            NameKind::Anchor => Severity::Low,
        },
        detail: format!(
            "{how}\nThe {} was there when {} named it. The line reads: {}",
            name.kind.as_str().replace('-', " "),
            written.short(),
            shorten(line, 300)
        ),
        ..Finding::of_defect(Class::BrokenReference, &file.path, section, &[&name.text], defect)
    }
}
