//! Counting the judges' ballots. They rank competing sets of instructions, each named by its index in the round.

use std::cmp::Reverse;

/// The index of the incumbent.
pub const INCUMBENT: usize = 0;
/// Fewer valid ballots than this decide nothing.
const QUORUM: usize = 2;

pub struct CastBallot {
    /// The sets, in the order in which this judge saw them.
    pub order: Vec<usize>,
    /// The judge's ranking, as positions in `order`, the best first.
    pub places: Vec<usize>,
}

pub struct BordaCount {
    pub points: Vec<usize>,
    pub winner: usize,
    /// Why the points decided nothing, if that is so. The incumbent then stays.
    pub void: Option<&'static str>,
}

/// Returns the order in which a judge sees the sets. It is rotated by one for each judge.
pub fn order(judge: usize, sets: usize) -> Vec<usize> {
    (0..sets).map(|position| (position + judge) % sets).collect()
}

/// Takes the Borda count, in which a set gets a point for each set that a judge ranks below it. The incumbent wins a
/// tie, and between challengers the smaller does.
pub fn count(ballots: &[CastBallot], sizes: &[usize]) -> BordaCount {
    let mut points = vec![0; sizes.len()];
    for CastBallot { order, places } in ballots {
        for (beaten, &position) in places.iter().rev().enumerate() {
            points[order[position]] += beaten;
        }
    }
    let void = why_void(ballots);
    let best = (0..sizes.len()).min_by_key(|&set| (Reverse(points[set]), set != INCUMBENT, sizes[set]));
    let winner = match best {
        Some(best) if void.is_none() => best,
        _ => INCUMBENT,
    };
    BordaCount { points, winner, void }
}

fn why_void(ballots: &[CastBallot]) -> Option<&'static str> {
    if ballots.len() < QUORUM {
        return Some("fewer than two ballots were valid");
    }
    // Rotation cancels a bias for one position only if all three judges vote on three sets.
    let same_position_won = ballots.iter().all(|ballot| ballot.places[0] == ballots[0].places[0]);
    if same_position_won {
        return Some("every judge chose the same position, whatever stood there");
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_taste_for_a_position_unseats_the_incumbent() {
        for places in [&[0, 1][..], &[1, 0], &[0, 1, 2], &[2, 1, 0], &[1, 2, 0]] {
            for judges in [&[0, 1, 2][..], &[0, 1], &[0, 2], &[1, 2], &[1]] {
                let cast = |&judge: &usize| CastBallot { order: order(judge, places.len()), places: places.to_vec() };
                let ballots: Vec<CastBallot> = judges.iter().map(cast).collect();
                assert_eq!(count(&ballots, &vec![1; places.len()]).winner, 0, "{places:?} {judges:?}");
            }
        }
    }
}
