//! `broken-reference`: an instruction file names something that was there when the line was written, and is gone.

use std::collections::BTreeMap;

use super::Detected;
use crate::domain::defect::{Cause, Defect, Edit, Spot};
use crate::domain::words::shorten;
use crate::domain::{Class, Finding, Severity};
use crate::rules::block;
use crate::rules::loading::Loaded;
use crate::rules::references::{Fate, Kind, Mention, Reference, Verdict};

const IN_BLOCK: &str = "it is in the wording of a rule, which only a person changes";

pub fn detect(files: &[Loaded], verdicts: &[(Reference, Verdict)]) -> Detected {
    let verdicts: BTreeMap<_, _> = verdicts.iter().map(|(one, verdict)| ((&one.file, &one.name), verdict)).collect();
    let mut detected = Detected::default();
    for file in files {
        // A path in backticks and a link to it are one problem, if they read the same.
        let mut same: BTreeMap<_, Vec<(&Mention, &Verdict)>> = BTreeMap::new();
        for mention in file.mentions.iter().filter(|mention| mention.is_expected) {
            let Some(&verdict) = verdicts.get(&(&file.path, &mention.name)) else { continue };
            let section = file.sections.anchor_at(file.text.line_at(mention.bytes.start));
            same.entry((section, mention.name.text.as_str())).or_default().push((mention, verdict));
        }
        let mut groups = Vec::from_iter(same);
        groups.sort_by_key(|(_, group)| group[0].0.bytes.start);
        for ((section, text), group) in groups {
            let broken = group.iter().filter_map(|&(mention, verdict)| match verdict {
                Verdict::Broken(fate) => Some((mention, fate)),
                _ => None,
            });
            let broken: Vec<(&Mention, &Fate)> = broken.collect();
            let never_existed = group.iter().find_map(|(mention, verdict)| match verdict {
                Verdict::NeverExisted(written) if mention.name.kind.is_explicit() => Some(*written),
                _ => None,
            });
            if !broken.is_empty() {
                detected.push(finding(file, section, &broken), None);
            } else if let Some(written) = never_existed {
                let fate = Fate { written, commit: written, subject: String::new(), renamed_to: None };
                let title = format!("{} links to `{text}`", file.path);
                let reason = format!("it was not there when {} wrote the link either", written.short());
                detected.push(Finding { title, ..finding(file, section, &[(group[0].0, &fate)]) }, Some(reason));
            }
        }
    }
    detected
}

fn finding(file: &Loaded, section: Option<&str>, broken: &[(&Mention, &Fate)]) -> Finding {
    let (name, Fate { written, commit, subject, renamed_to }) = (&broken[0].0.name, broken[0].1);
    let spot = |bytes: &std::ops::Range<usize>| Spot { line: file.text.line_at(bytes.start) + 1, bytes: bytes.clone() };
    let spots: Vec<Spot> = broken.iter().map(|(mention, _)| spot(&mention.bytes)).collect();
    let rewrite = |(mention, fate): &(&Mention, &Fate)| {
        Some(Edit { bytes: mention.bytes.clone(), text: fate.renamed_to.clone()? })
    };
    let (line, managed) = (file.text.line(spots[0].line - 1).trim(), block::lines_of(&file.text));
    let cause = Cause::Gone { written: *written, commit: *commit, renamed_to: renamed_to.clone() };
    let defect = Defect {
        fix: broken.iter().map(rewrite).collect::<Option<_>>().unwrap_or_default(),
        manual: spots.iter().any(|spot| managed.contains(&(spot.line - 1))).then(|| IN_BLOCK.into()),
        ..Defect::new(&name.text, spots, cause, Class::BrokenReference.as_str())
    };
    let (title, verb) = match renamed_to {
        Some(new) => (format!("`{}` is now `{new}`", name.text), "Renamed"),
        None => (format!("`{}` is gone", name.text), "Removed"),
    };
    Finding {
        title,
        // An agent runs commands and loads imports without looking first.
        severity: match name.kind {
            Kind::Import | Kind::Script | Kind::Make | Kind::Just => Severity::High,
            Kind::Path | Kind::Link | Kind::Symbol => Severity::Medium,
            Kind::Anchor => Severity::Low,
        },
        detail: format!(
            "{verb} in {}: {subject}\nThe {} was there when {} wrote: {}",
            commit.short(),
            name.kind.as_str().replace('-', " "),
            written.short(),
            shorten(line, 300)
        ),
        ..Finding::of_defect(Class::BrokenReference, &file.path, section, &[&name.text], defect)
    }
}
