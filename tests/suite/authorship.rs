//! Who counts as an agent, and whose edits count as corrections.

mod pull_requests;
mod unlisted;

use crate::harness::*;

fn verdicts(draft: (&str, &str), fix: (&str, &str)) -> Vec<String> {
    let repo = Repo::new();
    repo.commit(draft.0, draft.1, &[("a.py", DRAFT)]);
    repo.commit(fix.0, fix.1, &[("a.py", FIXED)]);
    repo.verdicts()
}

#[test]
fn a_local_squash_indents_the_trailer_and_still_marks_the_commit() {
    let repo = Repo::new();
    repo.git("checkout -b topic");
    repo.commit(PERSON, "Draft\n\nco-AUTHORED-by: Claude <noreply@anthropic.com>", &[("a.py", DRAFT)]);
    repo.git("checkout main");
    repo.git("merge --squash topic");
    repo.git("commit --no-edit");
    repo.git("branch -D topic");
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    assert_eq!(repo.correction()["agent"]["name"], "Claude Code");
}

#[test]
fn people_who_share_a_name_or_a_domain_with_an_agent_are_people() {
    for person in ["Claude <claude@example.com>", "Devin <devin@example.com>", "Jules <staff@anthropic.com>"] {
        assert!(verdicts((person, "Draft"), (PERSON, "fix")).is_empty());
        assert_eq!(verdicts((AGENT, "Draft"), (person, "fix")), ["correction"]);
    }
}

#[test]
fn only_a_persons_edit_is_a_correction() {
    let suggestion = "Update a.py\n\nCo-authored-by: Copilot <175728472+Copilot@users.noreply.github.com>";
    for (fix, verdict) in [
        ((PERSON, suggestion), "suggestion"),
        ((AGENT, "fix"), "self_fix"),
        ((BOT, "fix"), "mechanical"),
        ((PERSON, "fix\n\nImprove-Generated: repair"), "mechanical"),
        ((PERSON, "fix\n\nCo-authored-by: Copilot <copilot@github.com>"), "unknown"),
    ] {
        assert_eq!(verdicts((AGENT, "Draft"), fix), [verdict]);
    }
    assert!(verdicts((PERSON, suggestion), (PERSON, "fix")).is_empty(), "a suggestion is not agent work");
}

#[test]
fn settings_name_agents_that_leave_no_mark() {
    let repo = Repo::new();
    repo.commit("Runner <old@example.com>", "Draft", &[("a.py", DRAFT)]);
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    assert!(repo.corrections().is_empty());
    let config = "\u{feff}[improve]\r\n\tagent = *@agents.example\r\n";
    repo.commit(
        PERSON,
        "Set up",
        &[(".mailmap", "<runner@agents.example> <old@example.com>\n"), (".improve/config", config)],
    );
    assert_contains(text(&repo.correction()["agent"]["reason"]), "improve.agent");
    repo.git("config improve.human runner@agents.example");
    assert!(repo.corrections().is_empty(), "the user's own config wins");
}

#[test]
fn a_repository_can_extend_the_table_of_agents() {
    let repo = Repo::new();
    repo.commit(PERSON, "Draft\n\nHouse-Agent: run 4", &[("a.py", DRAFT)]);
    let table = "[[agent]]\nname = \"House\"\nlines = [\"house-agent:\"]\n";
    repo.commit(PERSON, "fix", &[("a.py", FIXED), (".improve/agents.toml", table)]);
    assert_eq!(repo.correction()["agent"]["name"], "House");
    repo.commit(PERSON, "Break it", &[(".improve/agents.toml", "[[agent]]\nnmae = 1\n")]);
    repo.improve("agenda").refusal(".improve/agents.toml");
}

#[test]
fn after_the_draft_on_a_configured_branch_the_authors_edits_are_corrections() {
    let repo = Repo::new();
    repo.open_pull(7, || {
        repo.commit(PERSON, "Draft", &[("a.py", DRAFT)]);
        repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    });
    repo.git("merge --no-ff -m 'Merge pull request #7 from team/codex/total' refs/pull/7/head");
    assert!(repo.corrections().is_empty());
    repo.git("config improve.agentBranch codex/*");
    assert_eq!(repo.correction()["agent"]["name"], "Codex");
}

#[test]
fn line_notes_attribute_single_lines() {
    let repo = Repo::new();
    repo.commit(PERSON, "Draft", &[("a.py", DRAFT)]);
    let metadata = r#"{"prompts":{},"sessions":{"s_1":{"agent_id":{"tool":"cursor","id":"1","model":"m"}}}}"#;
    repo.git(&format!("notes --ref=ai add -m 'a.py\n  s_1::t_1 3-4\n---\n{metadata}'"));
    repo.commit(PERSON, "fix", &[("a.py", &FIXED.replace("def total(items)", "def total(items, tax)"))]);
    let found = repo.correction();
    assert_eq!((text(&found["agent"]["name"]), &found["line"]), ("Cursor", &4.into()));
    repo.git("notes --ref=ai add -m garbage");
    assert_eq!(repo.source("ai-notes").0, "partial");
}
