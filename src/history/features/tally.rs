//! Counting how often something was written in accepted work.
//!
//! Parsing every file would be too slow. So a cheap test first counts the *leads*, which are the lines that may be hits.
//! A sample of the files that have leads is then parsed, and the share of leads that were hits is applied to the rest.
//! The sample is the files with the lowest hashes, so it is the same on every clone.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::accepted_lines::{AddedLines, Addition, LazyAddition, Whose};
use crate::cache::{Key, Memo};
use crate::domain::Count;

const SAMPLE_FILES: usize = 200;

/// Something to count.
pub trait Probe: Sync {
    /// Two probes have the same key only if they count the same.
    fn key(&self) -> Key;
    /// Whether an addition could have hits, judged without reading it.
    fn covers(&self, addition: &Addition) -> bool;
    fn needs_parsing(&self) -> bool;
    /// How many hits there may be, judged without parsing.
    fn leads(&self, added: &AddedLines<'_>) -> usize;
    fn hits(&self, added: &AddedLines<'_>) -> usize;
}

/// How often something was written in work that landed.
#[derive(Clone, Copy, Debug, Default)]
pub struct AcceptedUse {
    /// By agents, and then merged without a correction.
    pub merged: Count,
    pub people: Count,
}

/// What one probe found.
#[derive(Clone, Default)]
pub struct Tally {
    by_agents: SampledCount,
    by_people: SampledCount,
}

#[derive(Clone, Default)]
struct SampledCount {
    leads: usize,
    sampled_leads: usize,
    sampled_hits: usize,
}

/// The leads of one probe in one side's lines of a file. For a probe that needs no parsing, these are its hits.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct FileLeads {
    /// An index into the probes, sorted by key.
    probe: usize,
    whose: Whose,
    count: usize,
}

struct KeyedProbe<'a> {
    key: Key,
    probe: &'a dyn Probe,
    /// Its index in the caller's list.
    index: usize,
}

impl Tally {
    /// Returns a tally for each probe.
    pub fn of(memo: &Memo<'_>, additions: &[Addition], probes: &[&dyn Probe]) -> Vec<Self> {
        // The memo holds the leads of all probes together, so their order must not depend on the caller's.
        let mut keyed: Vec<KeyedProbe<'_>> =
            probes.iter().enumerate().map(|(index, &probe)| KeyedProbe { key: probe.key(), probe, index }).collect();
        keyed.sort_by_key(|probe| probe.key);
        let mut files_with_leads = find_leads(memo, additions, &keyed);
        files_with_leads.sort_by_cached_key(|&(index, _)| (Key::of(&additions[index].version).short(), index));

        let mut tallies = vec![Self::default(); probes.len()];
        let mut sample_sizes: BTreeMap<(usize, bool), usize> = BTreeMap::new();
        let mut sample: BTreeMap<usize, Vec<FileLeads>> = BTreeMap::new();
        for (addition, all_leads) in files_with_leads {
            for leads in all_leads {
                let KeyedProbe { probe, index, .. } = keyed[leads.probe];
                let count = tallies[index].side(leads.whose);
                let sample_size = sample_sizes.entry((index, leads.whose == Whose::Agents)).or_default();
                count.leads += leads.count;
                if !probe.needs_parsing() {
                    count.sampled_leads += leads.count;
                    count.sampled_hits += leads.count;
                } else if *sample_size < SAMPLE_FILES {
                    *sample_size += 1;
                    count.sampled_leads += leads.count;
                    sample.entry(addition).or_default().push(leads);
                }
            }
        }
        for (leads, hits) in count_hits(memo, additions, &keyed, sample) {
            tallies[keyed[leads.probe].index].side(leads.whose).sampled_hits += hits;
        }
        tallies
    }

    pub fn usage(&self) -> AcceptedUse {
        let scaled = |side: &SampledCount| Count::scaled(side.sampled_hits, side.sampled_leads, side.leads);
        AcceptedUse { merged: scaled(&self.by_agents), people: scaled(&self.by_people) }
    }

    fn side(&mut self, whose: Whose) -> &mut SampledCount {
        match whose {
            Whose::Agents => &mut self.by_agents,
            Whose::People => &mut self.by_people,
        }
    }
}

/// The index of each addition in which any probe has leads, with those leads.
fn find_leads(memo: &Memo<'_>, additions: &[Addition], probes: &[KeyedProbe<'_>]) -> Vec<(usize, Vec<FileLeads>)> {
    let probes_key = Key::of(&probes.iter().map(|probe| probe.key).collect::<Vec<_>>());
    let is_covered = |&index: &usize| probes.iter().any(|keyed| keyed.probe.covers(&additions[index]));
    let mut covered: Vec<usize> = (0..additions.len()).into_par_iter().filter(is_covered).collect();
    // Packs store a file's old versions as deltas from its new ones, so this is the fastest order to read them in.
    covered.par_sort_unstable_by_key(|&index| (&additions[index].version.path, Reverse(index)));
    let leads_of = |index: usize| {
        let file = LazyAddition::new(memo.repo, &additions[index]);
        (index, memo.get(&("leads", probes_key, file.inputs()), || leads_in_file(&additions[index], &file, probes)))
    };
    covered.into_par_iter().map(leads_of).filter(|(_, leads)| !leads.is_empty()).collect()
}

fn leads_in_file(addition: &Addition, file: &LazyAddition<'_>, probes: &[KeyedProbe<'_>]) -> Vec<FileLeads> {
    let mut found = Vec::new();
    for (index, KeyedProbe { probe, .. }) in probes.iter().enumerate() {
        if !probe.covers(addition) {
            continue;
        }
        for whose in [Whose::Agents, Whose::People] {
            let Some(added) = file.added_lines(whose) else { continue };
            let count = if probe.needs_parsing() { probe.leads(&added) } else { probe.hits(&added) };
            if count > 0 {
                found.push(FileLeads { probe: index, whose, count });
            }
        }
    }
    found
}

/// Parses the sampled files, and returns how many of each set of leads were hits.
fn count_hits(
    memo: &Memo<'_>,
    additions: &[Addition],
    probes: &[KeyedProbe<'_>],
    sample: BTreeMap<usize, Vec<FileLeads>>,
) -> Vec<(FileLeads, usize)> {
    let count_in_file = |(index, all_leads): (usize, Vec<FileLeads>)| {
        let file = LazyAddition::new(memo.repo, &additions[index]);
        let mut counted = Vec::new();
        for leads in all_leads {
            let KeyedProbe { key, probe, .. } = probes[leads.probe];
            let count = || file.added_lines(leads.whose).map_or(0, |added| probe.hits(&added));
            counted.push((leads, memo.get(&("hits", key, leads.whose, file.inputs()), count)));
        }
        counted
    };
    let files: Vec<_> = sample.into_iter().collect();
    files.into_par_iter().with_max_len(1).flat_map_iter(count_in_file).collect()
}
