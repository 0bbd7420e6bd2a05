//! `failing-check`: follow-up commits that say which check the agent's first push failed.

use serde_json::{Value, json};

use crate::harness::*;

const MANIFEST: (&str, &str) = ("package.json", r#"{ "scripts": { "lint": "eslint .", "test": "vitest" } }"#);

impl Repo {
    /// Pull requests, eight days apart, in each of which `who` added a line in a commit with the next subject.
    fn pulls_followed_up(&self, who: &str, subjects: &[&str]) {
        for (number, subject) in (1..).zip(subjects) {
            let path = format!("src/page{number}.ts");
            self.wait_days(8);
            self.open_pull(number, || {
                self.commit(AGENT, "Add a page", &[(&path, "export const page = 1;\n")]);
                self.commit(who, subject, &[(&path, "export const page = 1;\nexport default page;\n")]);
            });
            self.squash(number);
        }
    }

    fn failing_checks(&self) -> Vec<Value> {
        self.list("agenda --class failing-check", "items")
    }
}

#[test]
fn the_finding_names_the_repositorys_own_command_and_becomes_a_rule() {
    let repo = Repo::new();
    let skill = (".claude/skills/release/SKILL.md", "Run `pnpm lint` before a release.\n");
    repo.commit(PERSON, "Set up", &[MANIFEST, ("pnpm-lock.yaml", "lockfileVersion: 9\n"), skill]);
    repo.pulls_followed_up(AGENT, &["Fix lint errors", "fix: resolve ESLint warnings", "Apply prettier"]);
    let finding = only(repo.failing_checks());
    assert_eq!(finding["title"], "Pushes code that fails `pnpm lint`");
    assert_eq!(finding["fixes"], json!({ "by_hand": 0, "requested": 0, "rework": 3 }));
    assert_eq!(
        finding["subject"]["command"],
        json!({ "command": "pnpm lint", "defined_in": "package.json", "stated_at": null, "stated_as": null })
    );
    let id = text(&finding["id"]);
    assert_contains(&repo.improve(&format!("show {id}")).success(), "by Claude Code: Apply prettier");
    repo.improve(&format!("eval gen {id}")).refusal("no before and after");
    repo.propose_and_merge(id);
    assert_contains(&repo.read("AGENTS.md"), "Run `pnpm lint` before you push, and fix what it reports.");
}

#[test]
fn a_command_that_the_instructions_name_needs_a_hook_and_no_second_sentence() {
    let repo = Repo::new();
    let instructions = "# Working here\n\nRun `npm run lint` before you push.\n";
    repo.commit(PERSON, "Set up", &[MANIFEST, ("CLAUDE.md", instructions)]);
    repo.pulls_followed_up(AGENT, &["Fix lint"; 3]);
    let finding = only(repo.failing_checks());
    assert_eq!(finding["subject"]["command"]["stated_at"], "CLAUDE.md:3");
    assert_contains(text(&finding["remedy"]["summary"]), "run `npm run lint` from a git hook");
    let propose = format!("propose {}", text(&finding["id"]));
    assert!(repo.json(&propose)["branch"].is_null(), "the repository has no hook manager");

    for (path, old, edited, expected) in [
        (
            ".pre-commit-config.yaml",
            "repos:\n  - repo: meta\n",
            ".pre-commit-config.yaml",
            "\n        entry: npm run lint\n",
        ),
        (".husky/pre-commit", "npm test\n", ".husky/pre-push", "npm run lint\n"),
        ("lefthook.yml", "# Ours.\ncolors: false\n", "lefthook.yml", "false\n\npre-push:\n  commands:\n    lint:\n"),
    ] {
        repo.commit(PERSON, "Add hooks", &[(path, old)]);
        assert_eq!(only(repo.failing_checks())["remedy"]["kind"], "hook");
        let staged = repo.json(&propose);
        assert_eq!(staged["items"][0]["files"], json!([edited]));
        assert_contains(&format!("{}\n", repo.git(&format!("show {}:{edited}", text(&staged["branch"])))), expected);
    }
    repo.git("rm lefthook.yml");
    repo.commit(PERSON, "Scan for secrets", &[(".husky/pre-push", "command -v scanner || exit 0\nscanner\n")]);
    assert_eq!(only(repo.failing_checks())["remedy"]["kind"], "manual", "a line at the end might never run");
    let lint_staged = [(".husky/pre-commit", "npx lint-staged\n"), (".lintstagedrc", "{ \"*.ts\": \"eslint\" }\n")];
    repo.commit(PERSON, "Lint what is staged", &lint_staged);
    assert_contains(text(&only(repo.failing_checks())["remedy"]["summary"]), "run `npx husky`");
    repo.commit(PERSON, "Lint", &[("lefthook.yml", "pre-commit:\n  jobs:\n    - run: npm run lint\n")]);
    assert_contains(text(&only(repo.failing_checks())["remedy"]["summary"]), "run `lefthook install`");
}

#[test]
fn instructions_that_give_the_check_by_another_command_need_no_second_sentence() {
    let lint = "lint:\n\t@uv run ruff check\n";
    let hooks = "repos:\n  - repo: local\n    hooks:\n      - entry: uv\n        args: [run, ruff, check]\n";
    for (other_targets, instruction, stated_as) in [
        ("check:\n\t@uv run ruff check\n", "Run `make check`.", Some("make check")),
        ("ci: quick test\nquick: lint\n", "Run `make ci`.", Some("make ci")),
        ("all:\n\t$(MAKE) lint && pytest\n", "Run `make all`.", Some("make all")),
        ("", "Run `make format/lint/test`.", Some("make lint")),
        ("", "Run `make format|lint`.", Some("make lint")),
        ("", "Run `uv run pre-commit run --files FILE`.", Some("pre-commit run")),
        ("", "Run `ruff check src`.", Some("ruff check")),
        ("help:\n\t@echo make lint runs ruff check\n", "Run `make help`.", None),
        ("format:\n\truff format\n", "Run `make format`.", None),
        ("setup:\n\tpre-commit install\n", "Run `make setup`.", None),
        ("", "This project has a pre-commit configuration.", None),
    ] {
        let repo = Repo::new();
        let makefile = format!("{lint}{other_targets}");
        let files = [("Makefile", &*makefile), ("AGENTS.md", instruction), (".pre-commit-config.yaml", hooks)];
        repo.commit(PERSON, "Set up", &files);
        repo.pulls_followed_up(AGENT, &["Fix lint"; 3]);
        let finding = only(repo.failing_checks());
        let found = &finding["subject"]["command"];
        let stated = found["stated_at"].as_str().and(found["stated_as"].as_str().or(found["command"].as_str()));
        assert_eq!(stated, stated_as, "{instruction}");
        let remedy = if stated_as.is_some() { "run `pre-commit install`" } else { "add a rule" };
        assert_contains(text(&finding["remedy"]["summary"]), remedy);
    }
}

#[test]
fn the_instructions_may_give_a_command_that_the_manifest_lacks_or_hands_on_to() {
    let manifest = ("package.json", r#"{ "scripts": { "lint": "make lint" } }"#);
    let makefile = ("Makefile", "check: lint\nlint:\n\t./lint.sh\n%:\n\t@:\n");
    let hooks = ("lefthook.yml", "colors: false\n");
    for (files, instructions, remedy) in [
        (&[manifest, makefile][..], "Run `make check`.\n", "AGENTS.md:1 already says to run `make check`"),
        (&[hooks], "```sh\ngo vet ./... # Lint.\n```\n", "run `go vet ./...` from a git hook"),
        (&[hooks], "<!-- spelling: go vet -->\nRun `go vet -all`.\n", "AGENTS.md:2 already says"),
        (&[hooks], "Never use `pylint`.\n", "add a rule"),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Set up", &[files, &[("AGENTS.md", instructions)]].concat());
        repo.pulls_followed_up(AGENT, &["Fix lint"; 3]);
        assert_contains(text(&only(repo.failing_checks())["remedy"]["summary"]), remedy);
    }
}

#[test]
fn the_command_is_also_found_in_task_runners_and_workflows() {
    let workflow = "jobs:\n  lint:\n    steps:\n      - run: cargo clippy --all-targets\n";
    for (file, command) in [
        (("Makefile", "lint:\n\tcargo clippy\n"), "make lint"),
        (("justfile", "lint:\n    cargo clippy\n"), "just lint"),
        (("Taskfile.yml", "tasks:\n  lint:\n    cmd: cargo clippy\n"), "task lint"),
        ((".github/workflows/ci.yml", workflow), "cargo clippy --all-targets"),
    ] {
        let repo = Repo::new();
        let prompt = (".github/workflows/agent.md", "cargo clippy --fix\n");
        repo.commit(PERSON, "Set up", &[file, prompt, ("AGENTS.md", "<!-- cargo clippy:ignore words -->\n")]);
        repo.pulls_followed_up(AGENT, &["Fix clippy warnings"; 3]);
        let found = &only(repo.failing_checks())["subject"]["command"];
        assert_eq!((text(&found["command"]), &found["stated_at"]), (command, &Value::Null));
    }
}

#[test]
fn only_a_repair_of_the_agents_own_work_counts() {
    for (who, subject, expected) in [
        (AGENT, "Update the test snapshots", Some("Pushes code that leaves test snapshots out of date")),
        (BOT, "[autofix.ci] apply automated fixes", Some("Pushes code that fails the linter")),
        (AGENT, "Add ESLint", None),
        (AGENT, "Fix lint errors after merging main", None),
        (AGENT, "Fix the date format in the footer", None),
        (AGENT, "Fix the invoice formatter", None),
        (AGENT, "Update the lock file", None),
    ] {
        let repo = Repo::new();
        repo.pulls_followed_up(who, &[subject; 3]);
        assert_eq!(strings(&repo.failing_checks(), "title"), Vec::from_iter(expected), "{subject}");
    }
}

#[test]
fn a_follow_up_counts_only_if_the_push_could_have_caused_it() {
    for (pushed, who, subject, repaired, expected) in [
        ("package.json", AGENT, "Update the lock file", "yarn.lock", 1),
        ("src/page.ts", AGENT, "Update the lock file", "yarn.lock", 0),
        ("src/page.ts", BOT, "[autofix.ci] apply automated fixes", "src/page.ts", 1),
        ("src/page.ts", BOT, "[autofix.ci] apply automated fixes", "docs/cli.md", 0),
        ("mise.lock", BOT, "[autofix.ci] apply automated fixes", "mise.lock", 0),
    ] {
        let repo = Repo::new();
        for number in 1..=3 {
            repo.wait_days(8);
            repo.open_pull(number, || {
                repo.commit(AGENT, "Add a page", &[(pushed, &format!("draft {number}\n"))]);
                repo.commit(who, subject, &[(repaired, &format!("repair {number}\n"))]);
            });
            repo.squash(number);
        }
        assert_eq!(repo.failing_checks().len(), expected, "{pushed}, then {repaired}");
    }
}

#[test]
fn no_one_command_is_blamed_for_failures_of_several_checks() {
    let repo = Repo::new();
    let manifest = r#"{ "scripts": { "lint": "eslint .", "typecheck": "tsc" } }"#;
    repo.commit(PERSON, "Set up", &[("package.json", manifest)]);
    repo.pulls_followed_up(AGENT, &["Fix lint", "Fix type errors", "Fix lint", "Fix type errors", "Fix lint"]);
    let finding = only(repo.failing_checks());
    assert_eq!(finding["title"], "Pushes code that fails the linter, the formatter or the type checker");
    assert_contains(text(&finding["detail"]), "`npm run typecheck` catches code that fails the type checker.");
    repo.propose_and_merge(text(&finding["id"]));
    assert_contains(&repo.read("AGENTS.md"), "Run `npm run lint` and `npm run typecheck` before you push");
}

#[test]
fn a_formatter_is_not_taken_for_the_linter_of_the_same_name() {
    let repo = Repo::new();
    repo.commit(PERSON, "Set up", &[("Makefile", "lint:\n\truff check\nformat:\n\truff format\n")]);
    repo.pulls_followed_up(AGENT, &["Apply ruff formatting"; 3]);
    assert_eq!(only(repo.failing_checks())["title"], "Pushes code without running `make format`");
}

#[test]
fn a_command_is_not_named_on_a_guess() {
    for (scripts, subject, expected) in [
        (r#""gen": "make-all", "gen:docs": "make-docs""#, "Regenerate the docs", json!("npm run gen")),
        (r#""gen": "make-mocks", "docs-gen": "make-docs""#, "Regenerate the docs", Value::Null),
        (r#""tidy": "sort-keys eslint.config.js""#, "Fix lint", Value::Null),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Set up", &[("package.json", &format!(r#"{{ "scripts": {{ {scripts} }} }}"#))]);
        repo.pulls_followed_up(AGENT, &[subject; 3]);
        assert_eq!(only(repo.failing_checks())["subject"]["command"]["command"], expected, "{scripts}");
    }
}

#[test]
fn a_hook_of_pre_commit_is_the_command_for_a_formatter() {
    for hook in ["id: ruff-format", "args: [run, ruff, format]"] {
        let repo = Repo::new();
        repo.commit(PERSON, "Set up", &[(".pre-commit-config.yaml", &format!("repos:\n  - hooks:\n      - {hook}\n"))]);
        repo.pulls_followed_up(AGENT, &["Apply ruff formatting"; 3]);
        assert_eq!(only(repo.failing_checks())["subject"]["command"]["command"], "pre-commit run --all-files");
    }
}

#[test]
fn a_stack_of_pull_requests_that_is_repaired_at_once_counts_once() {
    let repo = Repo::new();
    repo.pulls_followed_up(AGENT, &["Fix lint"]);
    repo.wait_days(20);
    for number in 2..=5 {
        let path = format!("src/page{number}.ts");
        repo.open_pull(number, || {
            repo.commit(AGENT, "Add a page", &[(&path, "export const page = 1;\n")]);
            repo.commit(AGENT, "Fix lint", &[(&path, "export default 1;\n")]);
        });
        repo.squash(number);
    }
    assert_eq!(repo.failing_checks(), Vec::<Value>::new());
    assert_contains(&repo.improve("agenda --rejected").success(), "count once, which leaves 2");
}

#[test]
fn two_pull_requests_are_a_near_miss() {
    let repo = Repo::new();
    repo.pulls_followed_up(AGENT, &["Fix lint"; 2]);
    assert_eq!(repo.failing_checks(), Vec::<Value>::new());
    assert_eq!(only(repo.list("agenda --rejected", "rejected"))["class"], "failing-check");
}
