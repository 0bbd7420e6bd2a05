//! Counting the judges' ballots. Set 0 is the incumbent.

use std::cmp::Reverse;

const QUORUM: usize = 2;

pub struct Cast {
    /// The sets as they were shown.
    pub order: Vec<usize>,
    /// Positions in that order, the best first.
    pub places: Vec<usize>,
}

pub struct Count {
    pub points: Vec<usize>,
    pub winner: usize,
    /// Why the points decided nothing.
    pub void: Option<&'static str>,
}

/// Each judge sees the sets one step further round.
pub fn order(seat: usize, sets: usize) -> Vec<usize> {
    (0..sets).map(|position| (position + seat) % sets).collect()
}

/// The Borda count. The incumbent wins a tie, and between challengers the smaller does.
pub fn count(ballots: &[Cast], sizes: &[usize]) -> Count {
    let mut points = vec![0; sizes.len()];
    for Cast { order, places } in ballots {
        places.iter().rev().enumerate().for_each(|(beaten, &position)| points[order[position]] += beaten);
    }
    // Rotation cancels a taste for one position only if all three judges vote on three sets.
    let differ = |part: fn(&Cast) -> &[usize]| ballots.iter().any(|ballot| part(ballot) != part(&ballots[0]));
    let void = match () {
        () if ballots.len() < QUORUM => Some("fewer than two ballots were valid"),
        () if differ(|ballot| &ballot.order) && !differ(|ballot| &ballot.places[..1]) => {
            Some("every judge chose the same position, whatever stood there")
        }
        () => None,
    };
    let best = (0..sizes.len()).min_by_key(|&set| (Reverse(points[set]), set != 0, sizes[set]));
    Count { winner: best.filter(|_| void.is_none()).unwrap_or(0), points, void }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_taste_for_a_position_unseats_the_incumbent() {
        for places in [&[0, 1][..], &[1, 0], &[0, 1, 2], &[2, 1, 0], &[1, 2, 0]] {
            for seats in [&[0, 1, 2][..], &[0, 1], &[1, 2], &[1]] {
                let cast = |&seat: &usize| Cast { order: order(seat, places.len()), places: places.to_vec() };
                let ballots: Vec<Cast> = seats.iter().map(cast).collect();
                assert_eq!(count(&ballots, &vec![1; places.len()]).winner, 0, "{places:?} {seats:?}");
            }
        }
    }
}
