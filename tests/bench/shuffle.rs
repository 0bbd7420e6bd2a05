//! How many habits appear by chance, when each episode's removals are moved to random places.
//!
//! It needs the detector's inputs, so it is compiled into the library's tests. `docs/measurements.md` has the command.

use proptest::prelude::Rng;
use proptest::test_runner::{RngAlgorithm, TestRng};

use crate::domain::{Episode, Removal};
use crate::git::Repo;
use crate::history::{self, Identities, Inputs};
use crate::settings::Settings;
use crate::syntax;

const RUNS: u8 = 100;

/// Moves each run of removed lines on its own, and removes whatever constructs it lands on.
fn shuffled(episode: &Episode, rng: &mut TestRng) -> Episode {
    let mut constructs = vec![Vec::new(); episode.line_count as usize];
    for exposure in &episode.exposures {
        exposure.sites.iter().for_each(|site| constructs[site.line as usize].push(&exposure.construct));
    }
    let mut removals: Vec<Removal> = Vec::new();
    for run in episode.removals.chunk_by(|a, b| a.evidence == b.evidence) {
        let shift = rng.next_u32() % episode.line_count;
        for removal in run {
            let line = (removal.line + shift) % episode.line_count;
            let counts =
                constructs[line as usize].iter().filter(|construct| removal.alone || !syntax::is_comment(construct));
            let targeted = counts.map(|&construct| (construct.clone(), removal.weight)).collect();
            if removals.iter().all(|other| other.line != line) {
                removals.push(Removal { line, targeted, ..removal.clone() });
            }
        }
    }
    Episode { removals, ..episode.clone() }
}

#[test]
#[ignore = "a benchmark: set REPOSITORIES to a list of clones"]
#[expect(clippy::print_stdout)]
fn false_habits_under_shuffling() {
    for path in std::env::split_paths(&std::env::var_os("REPOSITORIES").unwrap()) {
        let repo = Repo::open(&path).unwrap();
        let head = repo.commit(repo.head().unwrap()).unwrap();
        let identities = Identities::load(&repo, head.tree, &Settings::default(), Default::default()).unwrap();
        let inputs = Inputs::gather(&repo, &head, identities, Default::default(), Default::default()).unwrap();
        let history = history::read_features(&repo, &inputs, &()).unwrap();
        let habits_in_run = |seed: u8| {
            let mut rng = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
            let mut shuffle_all =
                |episodes: &[Episode]| episodes.iter().map(|episode| shuffled(episode, &mut rng)).collect::<Vec<_>>();
            let corrected = shuffle_all(&history.episodes.corrected);
            let with_rework = shuffle_all(&history.episodes.with_rework);
            // Accepted work could still speak against a suspect, so the figure is an upper bound.
            super::Habits::of(&corrected, &with_rework).suspects.len()
        };
        let mean = (0..RUNS).map(habits_in_run).sum::<usize>() as f64 / f64::from(RUNS);
        println!("{}: {mean:.2} false habits a run", path.display());
        assert!(mean <= 0.3);
    }
}
