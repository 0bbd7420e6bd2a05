//! Counting something in the lines that landed, from a sample where that takes parsing.
//!
//! The sample is the files with the lowest hashes. So the tally of a longer history is that of the shorter one with
//! the new lines added, and those taken out that were corrected since.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::ops::Range;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::generated::Generated;
use super::landed::Addition;
use crate::cache::{Key, Memo};
use crate::domain::{Count, Text};
use crate::git::Repo;

const SAMPLE_FILES: usize = 200;
/// They take the place of sampled files that are retracted.
const SPARE_FILES: usize = 8;

/// Something to count.
pub trait Probe: Sync {
    /// Equal for two probes only if they count the same.
    fn key(&self) -> Key;
    fn covers(&self, addition: &Addition) -> bool;
    fn needs_parsing(&self) -> bool;
    /// How many hits there may be, judged without parsing.
    fn leads(&self, sight: &Sight<'_>) -> usize;
    fn hits(&self, sight: &Sight<'_>) -> usize;
}

/// The lines that one side added to one file.
pub struct Sight<'a> {
    pub path: &'a str,
    pub text: &'a Text,
    pub lines: &'a [Range<u32>],
    /// This side created the file.
    pub is_new: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Whose {
    Agents,
    People,
}

/// How often something was written in work that landed.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub merged: Count,
    pub people: Count,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally([Side; 2]);

#[derive(Clone, Default, Serialize, Deserialize)]
struct Side {
    /// Hits that were found without parsing.
    certain: usize,
    leads: usize,
    /// By rank, with the spare files last.
    sample: Vec<Sampled>,
    /// The lowest rank that there was no room for.
    cutoff: Option<u64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sampled {
    rank: u64,
    leads: usize,
    hits: usize,
    /// The addition that is yet to be parsed for `hits`.
    #[serde(skip)]
    unparsed: Option<usize>,
}

impl Tally {
    pub fn usage(&self) -> Usage {
        let [merged, people] = self.0.each_ref().map(|Side { certain, leads, sample, .. }| {
            let sum = |of: fn(&Sampled) -> usize| sample.iter().take(SAMPLE_FILES).map(of).sum();
            let count = Count::scaled(sum(|one| one.hits), sum(|one| one.leads), *leads);
            Count { count: count.count + certain, ..count }
        });
        Usage { merged, people }
    }

    /// A tally for each probe.
    pub fn of(memo: &Memo<'_>, additions: &[Addition], probes: &[&dyn Probe]) -> Vec<Self> {
        let mut tallies = vec![Self::default(); probes.len()];
        Self::add(&mut tallies, memo, additions, probes);
        tallies
    }

    /// Takes additions out of each probe's tally. `None` if too little is known of the rest to replace them.
    pub fn retract(tallies: &mut [Self], memo: &Memo<'_>, additions: &[Addition], probes: &[&dyn Probe]) -> Option<()> {
        let (probes, mut tallies) = by_key(tallies, probes);
        for (index, found) in first_look(memo, additions, &probes) {
            for (probe, whose, leads) in found {
                let side = &mut tallies[probe].0[whose as usize];
                if probes[probe].1.needs_parsing() {
                    side.leads = side.leads.checked_sub(leads)?;
                    side.withdraw(rank(&additions[index]))?;
                } else {
                    side.certain = side.certain.checked_sub(leads)?;
                }
            }
        }
        Some(())
    }

    /// Adds to each probe's tally.
    pub fn add(tallies: &mut [Self], memo: &Memo<'_>, additions: &[Addition], probes: &[&dyn Probe]) {
        let (probes, mut tallies) = by_key(tallies, probes);
        for (index, found) in first_look(memo, additions, &probes) {
            let rank = rank(&additions[index]);
            for (probe, whose, leads) in found {
                let side = &mut tallies[probe].0[whose as usize];
                if probes[probe].1.needs_parsing() {
                    side.leads += leads;
                    side.offer(Sampled { rank, leads, hits: 0, unparsed: Some(index) });
                } else {
                    side.certain += leads;
                }
            }
        }
        let mut unparsed: BTreeMap<usize, Vec<(usize, Whose, &mut usize)>> = BTreeMap::new();
        for (probe, tally) in tallies.into_iter().enumerate() {
            for (whose, side) in [Whose::Agents, Whose::People].into_iter().zip(&mut tally.0) {
                for Sampled { unparsed: index, hits, .. } in &mut side.sample {
                    if let Some(index) = index.take() {
                        unparsed.entry(index).or_default().push((probe, whose, hits));
                    }
                }
            }
        }
        Vec::from_iter(unparsed).into_par_iter().with_max_len(1).for_each(|(index, asked)| {
            let file = Opened::new(memo.repo, &additions[index]);
            for (probe, whose, hits) in asked {
                let (key, probe) = probes[probe];
                let count = || file.sight(whose).map_or(0, |sight| probe.hits(&sight));
                *hits = memo.get(&("hits", key, whose, file.inputs()), count);
            }
        });
    }
}

impl Side {
    fn offer(&mut self, new: Sampled) {
        if self.cutoff.is_none_or(|cutoff| new.rank < cutoff) {
            self.sample.insert(self.sample.partition_point(|one| one.rank <= new.rank), new);
        }
        if self.sample.len() > SAMPLE_FILES + SPARE_FILES {
            self.cutoff = self.sample.pop().map(|last| last.rank);
        }
    }

    /// A file that was added twice has one rank, and there is no telling which is meant.
    fn withdraw(&mut self, rank: u64) -> Option<()> {
        let sampled = self.sample.extract_if(.., |one| one.rank == rank).count();
        let is_full = self.cutoff.is_none() || self.sample.len() >= SAMPLE_FILES;
        (sampled <= 1 && self.cutoff != Some(rank) && is_full).then_some(())
    }
}

fn rank(addition: &Addition) -> u64 {
    Key::of(&addition.version).short()
}

/// In one order, whichever they come in, so that they share what is remembered of them.
fn by_key<'p, 't>(
    tallies: &'t mut [Tally],
    probes: &[&'p dyn Probe],
) -> (Vec<(Key, &'p dyn Probe)>, Vec<&'t mut Tally>) {
    let mut keyed: Vec<_> = probes.iter().zip(tallies).map(|(&probe, tally)| ((probe.key(), probe), tally)).collect();
    keyed.sort_by_key(|((key, _), _)| *key);
    keyed.into_iter().unzip()
}

/// Each probe's leads in a file, or its hits if it needs no parsing.
type Look = Vec<(usize, Whose, usize)>;

/// The additions in which any probe sees anything, in order.
fn first_look(memo: &Memo<'_>, additions: &[Addition], probes: &[(Key, &dyn Probe)]) -> Vec<(usize, Look)> {
    let key = Key::of(&probes.iter().map(|(key, _)| key).collect::<Vec<_>>());
    let is_covered = |&index: &usize| probes.iter().any(|(_, probe)| probe.covers(&additions[index]));
    let mut covered: Vec<usize> = (0..additions.len()).into_par_iter().filter(is_covered).collect();
    // Packs store a file's old versions as deltas from its new ones.
    covered.par_sort_unstable_by_key(|&index| (&additions[index].version.path, std::cmp::Reverse(index)));
    let look = |file: &Opened<'_>| -> Look {
        let mut found = Vec::new();
        for (index, (_, probe)) in probes.iter().enumerate().filter(|(_, (_, probe))| probe.covers(file.addition)) {
            for whose in [Whose::Agents, Whose::People] {
                let Some(sight) = file.sight(whose) else { continue };
                let leads = if probe.needs_parsing() { probe.leads(&sight) } else { probe.hits(&sight) };
                found.extend((leads > 0).then_some((index, whose, leads)));
            }
        }
        found
    };
    let recall = |index: usize| {
        let file = Opened::new(memo.repo, &additions[index]);
        (index, memo.get(&("leads", key, file.inputs()), || look(&file)))
    };
    let mut looks: Vec<_> = covered.into_par_iter().map(recall).filter(|(_, found)| !found.is_empty()).collect();
    looks.sort_unstable_by_key(|(index, _)| *index);
    looks
}

/// An addition, whose file is read only if it is looked at.
pub struct Opened<'a> {
    repo: &'a Repo,
    addition: &'a Addition,
    text: OnceCell<Option<Text>>,
}

impl<'a> Opened<'a> {
    pub fn new(repo: &'a Repo, addition: &'a Addition) -> Self {
        Self { repo, addition, text: OnceCell::new() }
    }

    /// All that a probe can see.
    pub fn inputs(&self) -> impl Serialize {
        let Addition { version, is_new_file, by_agent, by_people, .. } = self.addition;
        (version, is_new_file, by_agent, by_people)
    }

    fn text(&self) -> Option<&Text> {
        let read = || self.repo.text(self.addition.version.blob).ok().filter(|text| !Generated::declares_itself(text));
        self.text.get_or_init(read).as_ref()
    }

    /// `None` if that side wrote nothing, or a tool wrote the file.
    pub fn sight(&self, whose: Whose) -> Option<Sight<'_>> {
        let Addition { version, is_new_file, by_agent, .. } = self.addition;
        let lines = Some(self.addition.lines(whose)).filter(|lines| !lines.is_empty())?;
        let is_new = *is_new_file && (whose == Whose::Agents || by_agent.is_empty());
        Some(Sight { path: &version.path, text: self.text()?, lines, is_new })
    }
}
