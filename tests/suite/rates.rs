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

#[test]
fn every_view_gives_the_same_figures() {
    let repo = team_that_stopped_editing();
    // These are the changes that views are apt to count differently: one that only deletes, a run of direct commits,
    // and a squash whose commits only a teammate has read.
    repo.open_pull(5, || {
        repo.git("rm cart1.py");
        repo.commit(AGENT, "Remove a cart", &[]);
    });
    repo.squash(5);
    repo.commit(AGENT, "Draft", &[("direct.py", DRAFT)]);
    repo.commit(AGENT, "Draft more", &[("other.py", &DRAFT.replace("total", "subtotal"))]);
    repo.commit(PERSON, "fix", &[("direct.py", FIXED), ("other.py", &FIXED.replace("total", "subtotal"))]);
    repo.improve("capture").success();
    let teammate = repo.cloned("teammate", "");
    teammate.improve("sync").success();

    for clone in [&repo, &teammate] {
        let summary = clone.json("agenda")["summary"].clone();
        let [changes, fixed, by_hand] = ["total", "needed_fixing", "fixed_by_hand"].map(|field| {
            summary["pull_requests"][field].as_u64().unwrap() + summary["direct_commits"][field].as_u64().unwrap()
        });
        assert_eq!((changes, by_hand), (7, 4));
        let review = clone.json("review --since all");
        for figures in [&review["window"], &review["window"]["by_agent"]["Claude Code"]] {
            let counts = ["agent_changes", "needed_fixing", "fixed_by_hand"].map(|field| figures[field].clone());
            assert_eq!(counts, [changes, fixed, by_hand]);
        }
        let agent = &review["all_time"]["agents"][0];
        assert_eq!([&agent["needed_fixing"]["hits"], &agent["fixed_by_hand"]["hits"]], [fixed, by_hand]);
        let report = clone.improve("agenda --format html").success();
        assert_contains(&report, &format!("</b>{fixed} of {changes} agent changes</dd></div><div><dt>Fixed by hand"));
        assert_contains(&report, &format!("</b>{by_hand} of {changes} agent changes</dd></div><div><dt>On the agenda"));
    }
}

#[test]
fn a_review_names_the_agent_that_needs_least_rework() {
    let repo = Repo::new();
    for number in 1..=20 {
        let path = format!("cart{number}.py");
        if number % 2 == 0 {
            repo.reworked_pull(number, &[(&path, DRAFT)], &[(&path, FIXED)]);
        } else {
            repo.commit("Cursor Agent <cursoragent@cursor.com>", "Draft", &[(&path, FIXED)]);
        }
    }
    let page = repo.improve("review").success();
    assert_contains(&page, "Cursor needs the least rework of those with 10 changes or more, by more than chance.");
}
