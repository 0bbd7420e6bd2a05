//! A rule's sentence goes where the agent that made the mistake will load it.

use crate::harness::*;

type Files<'a> = &'a [(&'a str, &'a str)];

const CODEX: &str = "Codex <codex@openai.com>";
const COPILOT: &str = "Copilot <198982749+Copilot@users.noreply.github.com>";
const CURSOR: &str = "Cursor Agent <cursoragent@cursor.com>";
const GEMINI: &str = "Gemini <gemini-cli-agent@google.com>";

/// A repository in which one agent kept sleeping in the tests under `e2e/`.
struct Habit {
    repo: Repo,
    start: String,
    finding: String,
}

impl Habit {
    fn of(agent: &str) -> Self {
        let repo = Repo::new();
        for number in 1..=3 {
            let path = format!("e2e/flow{number}.spec.ts");
            repo.wait_days(8);
            repo.commit(agent, "Draft", &[(&path, &test_file(number, true))]);
            repo.commit(PERSON, "fix", &[(&path, &test_file(number, false))]);
        }
        Self { start: repo.git("rev-parse HEAD"), finding: repo.top_finding(), repo }
    }

    /// Commits the files, stages the rule on the branch `rule`, and returns the instruction files that this changes.
    #[track_caller]
    fn changed(&self, files: Files<'_>, flags: &str) -> String {
        self.repo.git(&format!("reset --hard {}", self.start));
        self.repo.commit(PERSON, "Instructions", files);
        self.repo.improve(&format!("propose {} --branch rule {flags}", self.finding)).success();
        self.repo.git("diff --name-only HEAD rule -- :!.improve")
    }

    /// Merges the rule, and checks that it is listed as stated and that retiring it restores every file.
    #[track_caller]
    fn assert_retiring_undoes_it(&self) {
        let before = self.repo.git("rev-parse HEAD");
        self.repo.git("merge rule");
        assert!(self.repo.items().iter().all(|finding| finding["class"] != "rule-health"));
        let rule = only(self.repo.list("rules list", "rules"));
        self.repo.improve(&format!("rules retire {} --branch retired", text(&rule["id"]))).success();
        assert_eq!(self.repo.git(&format!("diff {before} retired")), "");
    }
}

#[test]
fn codex_gets_the_file_that_it_loads() {
    let habit = Habit::of(CODEX);
    let long = "Twenty bytes a line\n".repeat(1000);
    let cases: [(Files<'_>, &str); 7] = [
        (&[("AGENTS.md", "@CLAUDE.md\n"), ("CLAUDE.md", "c\n")], "AGENTS.md"),
        (&[("AGENTS.md", "a\n"), ("AGENTS.override.md", "o\n")], "AGENTS.override.md"),
        (&[("AGENTS.md", "a\n"), ("AGENTS.override.md", "")], "AGENTS.md"),
        (&[("e2e/AGENTS.md", "e\n"), ("e2e/AGENTS.override.md", "o\n")], "e2e/AGENTS.override.md"),
        (&[("AGENTS.md", &long), ("e2e/AGENTS.md", &format!("e\n{long}"))], "AGENTS.md"),
        (&[("TEAM.md", "t\n"), (".codex/config.toml", "project_doc_fallback_filenames = ['TEAM.md']\n")], "TEAM.md"),
        (&[("CLAUDE.md", "c\n")], "AGENTS.md"),
    ];
    for (files, expected) in cases {
        assert_eq!(habit.changed(files, ""), expected, "{:?}", Vec::from_iter(files.iter().map(|file| file.0)));
    }
    assert!(habit.repo.git("show rule:AGENTS.md").starts_with("Also read and follow [CLAUDE.md](CLAUDE.md)."));
    habit.assert_retiring_undoes_it();
}

#[test]
fn a_rule_comes_before_the_point_at_which_codex_stops_reading() {
    let habit = Habit::of(CODEX);
    let long = format!("# App\n\n## Steps\n\n{}", "Twenty bytes a line\n".repeat(2000));
    assert_eq!(habit.changed(&[("AGENTS.md", &long), ("CLAUDE.md", &long)], ""), "AGENTS.md\nCLAUDE.md");
    let staged = habit.repo.git("show rule:AGENTS.md");
    assert!(staged.starts_with("# App\n\n<!-- git-improve:begin -->"));
    assert_eq!(staged, habit.repo.git("show rule:CLAUDE.md"));
    assert_contains(&habit.repo.git("log -1 rule"), "Codex loads only 32 KiB");
    habit.assert_retiring_undoes_it();
}

#[test]
fn gemini_gets_agents_md_only_if_it_is_set_to_load_it() {
    let habit = Habit::of(GEMINI);
    let settings = (".gemini/settings.json", r#"{"context": {"fileName": ["AGENTS.md"]}}"#);
    assert_eq!(habit.changed(&[("AGENTS.md", "a\n")], ""), "GEMINI.md");
    assert_eq!(habit.changed(&[("AGENTS.md", "a\n"), ("GEMINI.md", "g\n"), settings], ""), "AGENTS.md");
    assert_eq!(habit.changed(&[("AGENTS.md", "a\n"), ("GEMINI.md", "@./AGENTS.md\n")], ""), "AGENTS.md");
}

#[test]
fn a_scoped_rule_goes_in_a_scoped_file_where_there_are_some() {
    for (agent, folder, suffix, key, expected) in [
        (AGENT, ".claude/rules", ".md", "paths", "paths:\n  - \"e2e/**\"\n"),
        (CURSOR, ".cursor/rules", ".mdc", "globs", "globs: e2e/**\nalwaysApply: false\n"),
        (COPILOT, ".github/instructions", ".instructions.md", "applyTo", "applyTo: \"e2e/**\"\n"),
    ] {
        let habit = Habit::of(agent);
        let existing = format!("{folder}/team{suffix}");
        let with_scope = |glob: &str| {
            let scoped = format!("---\n{key}: \"{glob}\"\n---\nBe brief.\n");
            habit.changed(&[("AGENTS.md", "a\n"), (&existing, &scoped)], "--paths e2e/** --name waits")
        };
        assert_eq!(with_scope("e2e/**/*.ts"), existing);
        let created = format!("{folder}/waits{suffix}");
        assert_eq!(with_scope("docs/**"), created);
        assert!(habit.repo.git(&format!("show rule:{created}")).starts_with(&format!("---\n{expected}---\n")));
        habit.assert_retiring_undoes_it();
    }
}

#[test]
fn a_rule_for_everyone_reaches_each_agent_that_has_a_file() {
    let repo = Repo::new();
    repo.commit(PERSON, "Instructions", &[("CLAUDE.md", "c\n"), ("GEMINI.md", "g\n"), (".cursorrules", "r\n")]);
    repo.improve("propose --text 'Use cents.' --branch rule").success();
    assert_eq!(repo.git("diff --name-only HEAD rule -- :!.improve"), "CLAUDE.md\nGEMINI.md");
    assert!(!repo.git("show rule:CLAUDE.md").contains("git improve check"), "the rule has no check");
}
