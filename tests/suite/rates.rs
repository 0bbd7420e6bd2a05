//! Rework in the rates and in packets: a team that stops editing by hand must not seem to improve.

use crate::harness::*;

/// Two pull requests that people fixed, and then two that the agent had to redo.
fn team_that_stopped_editing() -> Repo {
    let repo = Repo::new();
    for number in 1..=4 {
        let path = format!("cart{number}.py");
        if number <= 2 {
            repo.corrected_pull(number, &[(&path, DRAFT)], &[(&path, FIXED)]);
        } else {
            repo.reworked_pull(number, &[(&path, DRAFT)], &[(&path, FIXED)]);
        }
    }
    repo
}

#[test]
fn the_headline_the_report_and_a_review_give_both_rates() {
    let repo = team_that_stopped_editing();
    let headline = "Of 4 pull requests marked as an agent's, 4 needed fixing; people fixed 2 by hand.";
    assert_contains(&repo.improve("agenda").success(), headline);
    let report = repo.improve("agenda --format html").success();
    assert_contains(&report, "<dt>Needed fixing</dt><dd><b>100%</b>");
    assert_contains(&report, "<dt>Fixed by hand</dt><dd><b>50%</b>");

    let review = repo.json("review --since 15d");
    for (period, by_hand) in [("baseline", 2), ("window", 0)] {
        let figures = ["agent_changes", "needed_fixing", "fixed_by_hand"].map(|field| review[period][field].clone());
        assert_eq!(figures, [2, 2, by_hand], "{period}");
    }
}

#[test]
fn rework_that_no_finding_cites_is_in_the_packet_and_can_be_shown_and_made_a_case() {
    let repo = Repo::new();
    repo.reworked_pull(1, &[("cart.py", DRAFT)], &[("cart.py", FIXED)]);
    let rework = only(repo.list("corrections --rework", "corrections"));
    let id = text(&rework["id"]);
    let packet = repo.improve("distill --dry-run").success();
    for part in ["Rework: what the agent had to redo", id, "Second try"] {
        assert_contains(&packet, part);
    }
    assert_contains(&repo.improve(&format!("show {id}")).success(), "  rework, ");
    assert_eq!(only(repo.list(&format!("eval gen {id}"), "cases"))["path"], "cart.py");
}
