//! Counting something in the lines that landed, from a sample where that takes parsing.
//!
//! The sample is the files with the lowest hashes. So the tally of a longer history is that of the shorter one with
//! the new lines added, and different counts mostly parse the same files.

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
use crate::syntax::Document;

/// A sample grows until it has both this many files and this much source.
const SAMPLE_FILES: usize = 100;
const SAMPLE_BYTES: usize = 250_000;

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
    document: &'a OnceCell<Document>,
}

impl Sight<'_> {
    /// Parsed once, however many probes ask.
    pub fn document(&self) -> &Document {
        self.document.get_or_init(|| Document::parse(self.path, self.text.clone()))
    }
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
    sample: Vec<Sampled>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Sampled {
    rank: u64,
    bytes: usize,
    leads: usize,
    hits: usize,
    /// The addition that is yet to be parsed for `hits`.
    #[serde(skip)]
    unparsed: Option<usize>,
}

impl Tally {
    pub fn usage(&self) -> Usage {
        let [merged, people] = self.0.each_ref().map(|Side { certain, leads, sample }| {
            let sum = |of: fn(&Sampled) -> usize| sample.iter().map(of).sum();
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

    /// Adds to each probe's tally.
    pub fn add(tallies: &mut [Self], memo: &Memo<'_>, additions: &[Addition], probes: &[&dyn Probe]) {
        let mut keyed: Vec<_> =
            probes.iter().zip(tallies).map(|(&probe, tally)| ((probe.key(), probe), tally)).collect();
        keyed.sort_by_key(|((key, _), _)| *key);
        let (probes, mut tallies): (Vec<(Key, &dyn Probe)>, Vec<&mut Self>) = keyed.into_iter().unzip();
        for (index, (bytes, found)) in first_look(memo, additions, &probes) {
            let rank = Key::of(&additions[index].version).short();
            for (probe, whose, leads) in found {
                let side = &mut tallies[probe].0[whose as usize];
                if probes[probe].1.needs_parsing() {
                    side.leads += leads;
                    side.offer(Sampled { rank, bytes, leads, hits: 0, unparsed: Some(index) });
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
        self.sample.insert(self.sample.partition_point(|one| one.rank <= new.rank), new);
        let mut bytes: usize = self.sample.iter().map(|one| one.bytes).sum();
        while let Some(last) = self.sample.last().filter(|_| self.sample.len() > SAMPLE_FILES) {
            bytes -= last.bytes;
            if bytes < SAMPLE_BYTES {
                break;
            }
            self.sample.pop();
        }
    }
}

/// A file's size, and each probe's leads in it, or its hits if it needs no parsing.
type Look = (usize, Vec<(usize, Whose, usize)>);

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
        (file.text().map_or(0, |text| text.as_str().len()), found)
    };
    let recall = |index: usize| {
        let file = Opened::new(memo.repo, &additions[index]);
        (index, memo.get(&("leads", key, file.inputs()), || look(&file)))
    };
    let mut looks: Vec<_> = covered.into_par_iter().map(recall).filter(|(_, (_, found))| !found.is_empty()).collect();
    looks.sort_unstable_by_key(|(index, _)| *index);
    looks
}

/// An addition, whose file is read only if it is looked at.
pub struct Opened<'a> {
    repo: &'a Repo,
    addition: &'a Addition,
    text: OnceCell<Option<Text>>,
    document: OnceCell<Document>,
}

impl<'a> Opened<'a> {
    pub fn new(repo: &'a Repo, addition: &'a Addition) -> Self {
        Self { repo, addition, text: OnceCell::new(), document: OnceCell::new() }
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
        Some(Sight { path: &version.path, text: self.text()?, lines, is_new, document: &self.document })
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(64))]

        #[test]
        fn the_sample_is_the_lowest_ranks_whatever_the_order(
            files in prop::collection::hash_map(any::<u64>(), 1..4_000usize, 0..400),
        ) {
            let mut side = Side::default();
            files.iter().for_each(|(&rank, &bytes)| side.offer(Sampled { rank, bytes, leads: 1, hits: 0, unparsed: None }));
            let (mut expected, mut bytes) = (Vec::new(), 0);
            for (rank, size) in BTreeMap::from_iter(files) {
                expected.extend((expected.len() < SAMPLE_FILES || bytes < SAMPLE_BYTES).then_some(rank));
                bytes += size;
            }
            prop_assert_eq!(side.sample.iter().map(|one| one.rank).collect::<Vec<_>>(), expected);
        }
    }
}
