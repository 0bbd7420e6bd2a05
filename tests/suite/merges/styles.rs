//! The merges of other forges and of merge bots, release branches, and numbers that are no pull request's.

use serde_json::Value;

use crate::harness::*;

/// Commits an agent's draft of a file, and a person's fix to it.
fn draft_and_fix(repo: &Repo, name: &str) {
    let path = format!("{name}.py");
    repo.commit(AGENT, &format!("Add {name}"), &[(&path, &DRAFT.replace("item", name))]);
    repo.commit(PERSON, "Use the price", &[(&path, &FIXED.replace("item", name))]);
}

fn corrected_pulls(repo: &Repo) -> Vec<u64> {
    let mut numbers: Vec<u64> = repo.corrections().iter().map(|found| found["pr"].as_u64().unwrap()).collect();
    numbers.sort();
    numbers
}

fn summary(repo: &Repo) -> Value {
    repo.json("agenda")["summary"].clone()
}

#[test]
fn each_forges_merge_gives_its_number() {
    for message in [
        "Pull request #7: Add orders\n\nMerge in SHOP/app from topic to main",
        "Merged in topic (pull request #7)\n\nAdd orders",
        "Merge pull request 'Add orders' (#7) from topic into main",
        "Merge pull request 7 from topic into main",
        "Auto merge of #7 - robin:topic, r=kim",
    ] {
        let repo = Repo::new();
        repo.git("checkout -b topic");
        draft_and_fix(&repo, "order");
        repo.git("checkout main");
        repo.git("merge --no-ff --no-commit topic");
        repo.commit(PERSON, message, &[]);
        assert_eq!(corrected_pulls(&repo), [7], "{message}");
    }
}

#[test]
fn a_batch_lands_each_of_its_pull_requests() {
    let repo = Repo::new();
    repo.open_pull(7, || draft_and_fix(&repo, "order"));
    repo.open_pull(8, || draft_and_fix(&repo, "refund"));
    repo.git("merge --no-ff -m 'Merge #7 #8' refs/pull/7/head refs/pull/8/head");
    for clone in [repo.cloned("without heads", ""), repo] {
        let found = clone.corrections();
        let refund = found.iter().find(|found| found["path"] == "refund.py").unwrap();
        assert_eq!((corrected_pulls(&clone), &refund["pr"]), (vec![7, 8], &8.into()));
    }
}

#[test]
fn a_title_is_judged_without_the_forges_words_round_it() {
    for message in [
        "Merged PR 9: Revert the total",
        "Pull request #9: Revert the total\n\nMerge in SHOP/app from topic to main",
        "Merged in topic (pull request #9)\n\nRevert the total",
    ] {
        let repo = Repo::new();
        repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
        repo.wait_days(60);
        repo.commit(PERSON, message, &[("a.py", FIXED)]);
        assert_eq!(repo.correction()["human"]["subject"], "Revert the total", "{message}");
    }
}

/// Three pull requests go into `develop`, which is then squashed into `main` as number 4.
fn released(land: impl Fn(&Repo, u32)) -> Repo {
    let repo = Repo::new();
    repo.git("branch develop");
    for (number, name) in [(1, "order"), (2, "refund"), (3, "parcel")] {
        repo.git("checkout --detach develop");
        draft_and_fix(&repo, name);
        repo.git(&format!("update-ref refs/pull/{number}/head HEAD"));
        repo.git("checkout develop");
        land(&repo, number);
    }
    repo.git("update-ref refs/pull/4/head develop");
    repo.git("checkout main");
    repo.git("branch -D develop");
    repo.squash(4);
    repo
}

#[test]
fn the_squashes_inside_a_squashed_release_are_opened() {
    let repo = released(|repo, number| drop(repo.squash(number)));
    assert_eq!(corrected_pulls(&repo), [1, 2, 3]);
    assert_eq!(summary(&repo)["pull_requests"]["total"], 3);

    let clone = repo.cloned("clone", "");
    clone.git("fetch origin refs/pull/4/head:refs/pull/4/head");
    assert_eq!(clone.json("agenda")["summary"]["pending"], serde_json::json!([1, 2, 3]));
    let clone = repo.cloned("fetching", "");
    assert_eq!(clone.list("fetch", "fetched"), [1, 2, 3, 4]);
    assert_eq!(corrected_pulls(&clone), [1, 2, 3]);

    repo.commit(PERSON, "Start from one", &[("order.py", &FIXED.replace("item", "order").replace('0', "1"))]);
    assert_eq!(repo.corrections().len(), 4, "the agent's lines keep their owner through both squashes");
}

#[test]
fn the_merges_inside_a_squashed_release_keep_their_numbers() {
    let repo = released(|repo, number| {
        repo.git(&format!("merge --no-ff -m 'Merge pull request #{number} from team/topic' refs/pull/{number}/head"));
    });
    assert_eq!(corrected_pulls(&repo), [1, 2, 3]);
}

#[test]
fn a_squash_with_only_a_title_is_fetched_and_matched_by_content() {
    for title in ["Add orders", "Add orders (#12)"] {
        let forge = Repo::new();
        forge.open_pull(4, || draft_and_fix(&forge, "order"));
        forge.git("merge --squash refs/pull/4/head");
        forge.commit(PERSON, title, &[]);
        assert_eq!(corrected_pulls(&forge), [4], "{title}");
        let clone = forge.cloned("clone", "");
        clone.improve("fetch").success();
        assert_eq!(corrected_pulls(&clone), [4], "{title}");
    }
}

#[test]
fn a_closed_pull_request_is_not_landed_by_other_work_on_the_same_file() {
    let repo = Repo::new();
    repo.commit(PERSON, "Base", &[("CHANGELOG.md", "# Changes\n")]);
    repo.open_pull(7, || {
        repo.write("CHANGELOG.md", "# Changes\n- Add orders\n");
        draft_and_fix(&repo, "order");
    });
    repo.commit(AGENT, "Mend a crash (#7)", &[("CHANGELOG.md", "# Changes\n- Mend a crash\n"), ("b.py", "b = 1\n")]);
    assert!(repo.verdicts().is_empty());
    let summary = summary(&repo);
    assert_eq!((&summary["pull_requests"]["total"], &summary["direct_commits"]["total"]), (&0.into(), &1.into()));
}

#[test]
fn a_head_that_is_older_than_its_squash_still_matches() {
    let repo = Repo::new();
    repo.open_pull(7, || draft_and_fix(&repo, "order"));
    repo.commit(AGENT, "Add orders (#7)", &[("order.py", &format!("{}limit = 5\n", FIXED.replace("item", "order")))]);
    assert_eq!(corrected_pulls(&repo), [7]);
}

#[test]
fn a_typed_number_among_githubs_own_squashes_is_an_issues() {
    let repo = Repo::new();
    let squash_on_github = |number: u32, name: &str| {
        repo.open_pull(number, || draft_and_fix(&repo, name));
        repo.git(&format!("merge --squash refs/pull/{number}/head"));
        repo.commit("GitHub <noreply@github.com>", &format!("Add {name} (#{number})"), &[]);
    };
    squash_on_github(1, "order");
    repo.commit(AGENT, "Mend a crash (#2)", &[("b.py", "b = 1\n")]);
    squash_on_github(3, "refund");
    let summary = summary(&repo);
    assert_eq!((&summary["pull_requests"]["total"], &summary["direct_commits"]["total"]), (&2.into(), &1.into()));
    assert_eq!(repo.source("pull-requests").0, "read");
}

#[test]
fn a_squash_that_is_picked_onto_another_branch_is_counted_once() {
    let repo = Repo::new();
    repo.git("branch stable");
    repo.open_pull(7, || draft_and_fix(&repo, "order"));
    repo.commit(PERSON, "Meanwhile", &[("other.txt", "other\n")]);
    let squash = repo.squash(7);
    repo.git("checkout stable");
    repo.git(&format!("cherry-pick {squash}"));
    repo.git("checkout main");
    repo.git("merge -m Join stable");
    for clone in [repo.cloned("without heads", ""), repo] {
        let summary = summary(&clone);
        assert_eq!((&summary["pull_requests"]["total"], &summary["direct_commits"]["total"]), (&1.into(), &0.into()));
    }
}

#[test]
fn a_partial_clone_gives_its_counts_as_the_least_they_can_be() {
    for filter in ["tree:0", "blob:none"] {
        let forge = Repo::new();
        forge.git("config uploadpack.allowFilter true");
        forge.open_pull(7, || draft_and_fix(&forge, "order"));
        forge.git("merge --no-ff -m 'Merge pull request #7 from team/order' refs/pull/7/head");
        draft_and_fix(&forge, "refund");
        draft_and_fix(&forge, "parcel");
        assert!(!forge.improve("agenda").success().contains("at least"));
        assert_eq!(summary(&forge)["may_miss_fixes_in_pulls"], false);

        let clone = forge.cloned("clone", &format!("--filter={filter}"));
        // Git brings what these commits need, so that one of the two direct commits' fixes can be seen.
        clone.git("log --patch -2");
        let page = clone.improve("agenda").success().replace('\n', " ");
        assert_contains(&page, "Of 1 pull request marked as an agent's, it is not known how many needed fixing.");
        assert_contains(&page, "Of 2 direct commits marked as an agent's, at least 1 needed fixing");
        let summary = summary(&clone);
        assert_eq!([&summary["lacks_content"], &summary["may_miss_fixes_in_pulls"]], [true, true]);
        assert_contains(&clone.improve("doctor").success(), "there may be more than the agenda counts");
    }
}

#[test]
fn a_squash_of_bitbucket_server_is_said_to_hide_its_fixes() {
    let repo = Repo::new();
    repo.commit(AGENT, "Pull request #7: Add orders\n\nMerge in SHOP/app from topic to main", &[("a.py", DRAFT)]);
    assert_contains(&repo.source("pull-requests").1, "(#7) cannot be seen");
    assert_eq!(summary(&repo)["may_miss_fixes_in_pulls"], true);
}
