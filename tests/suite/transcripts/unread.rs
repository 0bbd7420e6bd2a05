//! `agenda --scan`, and the line that suggests it.

use super::code_mode::Rollout;
use super::cursor_and_copilot::{copilot, cursor, cursor_folder};
use super::{RULE, claude};
use crate::harness::*;
use crate::scan::lines;

const REMINDER: &str = "Not read: new transcripts (git improve agenda --scan)";

fn is_reminded(repo: &Repo) -> bool {
    repo.improve("agenda").success().contains(REMINDER)
}

/// Saves a session of Claude Code that ran in `work_tree`, in the folder that Claude Code would name for it.
fn save_claude(work_tree: &Repo) -> String {
    let name = work_tree.root.to_str().unwrap().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let path = format!(".claude/projects/{name}/a.jsonl");
    work_tree.at_home(&path, lines(&claude(work_tree, "a").records));
    path
}

#[test]
fn the_agenda_names_unread_transcripts_until_a_scan_records_them() {
    let repo = Repo::new();
    save_claude(&repo.cloned("repo-two", ""));
    assert!(!is_reminded(&repo));
    let path = save_claude(&repo);
    for partial in ["scan", "scan --write --since 1h", "scan --write --only closure-anomaly"] {
        repo.improve(partial).success();
        assert!(is_reminded(&repo), "{partial}");
    }
    assert!(!repo.improve("agenda --format md").success().contains(REMINDER));
    repo.improve("scan --write").success();
    assert!(!is_reminded(&repo));

    let later = std::time::SystemTime::now() + std::time::Duration::from_secs(5);
    std::fs::File::open(repo.beside(&path).root).unwrap().set_modified(later).unwrap();
    assert!(is_reminded(&repo));
}

#[test]
fn the_reminder_knows_where_each_agent_writes() {
    let writers: [fn(&Repo); 3] = [
        |repo| Rollout::new(repo, "legacy").save(repo),
        |repo| repo.at_home(".copilot/session-state/s/events.jsonl", lines(&copilot(repo))),
        |repo| repo.at_home(&format!("{}/s/s.jsonl", cursor_folder(repo)), lines(&cursor(repo))),
    ];
    for write in writers {
        let repo = Repo::new();
        write(&repo.cloned("other", ""));
        assert!(!is_reminded(&repo));
        write(&repo);
        assert!(is_reminded(&repo));
    }
}

#[test]
fn agenda_scan_records_first_and_names_what_it_could_not_read() {
    let repo = Repo::new();
    assert_contains(&repo.improve("agenda --scan").success(), "none of this repository's was found");
    let path = save_claude(&repo);
    assert_eq!(repo.items().len(), 0);
    assert!(strings(&repo.list("agenda --scan", "items"), "title").contains(&RULE.to_owned()));
    assert_eq!(repo.json("scan --write")["stored"]["new_events"], 0);

    repo.at_home(&path, lines(&claude(&repo, "a").records) + "{\"type\":\"assis");
    assert_contains(&repo.improve("agenda --scan").success(), "1 cut or broken");
    let report = repo.improve("agenda --scan --format md --all");
    assert_contains(&report.stderr, "1 cut or broken");
    assert!(!report.stdout.contains(RULE) && !report.stdout.contains("a.jsonl"));
}
