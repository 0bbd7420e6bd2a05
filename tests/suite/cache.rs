//! The cache changes only speed.

mod search;

use std::path::PathBuf;

use crate::harness::*;

/// Everything that is derived from the analysis, with and without its evidence.
const REPORTS: [&str; 3] =
    ["agenda --all --rejected --status all --json", "corrections --json", "agenda --all --format html"];

const FILES: [&str; 6] =
    ["e2e/flow1.spec.ts", "e2e/flow2.spec.ts", "src/cart.ts", "src/money.ts", "db/migrate/001.ts", "db/schema.ts"];

/// Unlike [`NO_SLEEP`], it takes parsing, and follows a file to any folder.
const NO_CLICK: (&str, &str) =
    (".improve/rules/no-click.yml", "id: no-click\ntext: Press keys.\ncheck:\n  construct: typescript:call:click\n");

/// An agent's work under a person's own name.
const ASSISTED: &str = "Work\n\nCo-authored-by: Claude <noreply@anthropic.com>";

impl Repo {
    fn cache(&self) -> PathBuf {
        self.root.join(".git/improve/cache")
    }

    fn cache_files(&self, prefix: &str) -> Vec<PathBuf> {
        let entries = self.cache().read_dir().unwrap().map(Result::unwrap);
        let wanted = entries.filter(|entry| entry.file_name().to_str().unwrap().starts_with(prefix));
        let mut files: Vec<PathBuf> = wanted.map(|entry| entry.path()).collect();
        files.sort();
        files
    }

    fn loose_object(&self, name: &str) -> PathBuf {
        let id = self.git(&format!("rev-parse {name}"));
        self.root.join(format!(".git/objects/{}/{}", &id[..2], &id[2..]))
    }

    fn reports(&self) -> [String; 3] {
        REPORTS.map(|report| self.improve(report).success())
    }

    /// Compares the first run and the warm one with a run that has no cache, and leaves the cache as it was.
    #[track_caller]
    fn assert_cache_changes_nothing(&self) {
        let first = self.improve(REPORTS[0]).success();
        let warm = self.reports();
        let aside = self.root.join(".git/cache-aside");
        std::fs::rename(self.cache(), &aside).unwrap();
        let fresh = self.reports();
        std::fs::remove_dir_all(self.cache()).unwrap();
        std::fs::rename(aside, self.cache()).unwrap();
        assert_eq!(first, fresh[0]);
        assert_eq!(warm, fresh);
    }

    /// Warms the cache, does some work, and checks that what is left in the cache changes nothing.
    #[track_caller]
    fn check_after(&self, work: impl FnOnce()) {
        self.items();
        work();
        self.assert_cache_changes_nothing();
    }

    /// Works on no branch from some commits back, returns to the main line, and gives the last commit of the work.
    fn branch_off(&self, behind: usize, work: impl FnOnce()) -> String {
        self.git(&format!("switch --detach HEAD~{behind}"));
        work();
        let tip = self.git("rev-parse HEAD");
        self.git("switch main");
        tip
    }

    /// A conflict is committed as it stands.
    fn merge(&self, message: &str, commit: &str) {
        self.git_command(PERSON).args(["merge", "--no-ff", "--no-commit", commit]).output().unwrap();
        self.commit(PERSON, message, &[]);
    }

    fn fix(&self, path: &str, old: &str, new: &str) {
        assert!(self.read(path).contains(old), "{}", self.read(path));
        self.commit(PERSON, "fix", &[(path, &self.read(path).replacen(old, new, 1))]);
    }

    fn append(&self, who: &str, message: &str, path: &str, line: &str) {
        let old = std::fs::read_to_string(self.root.join(path)).unwrap_or_default();
        self.commit(who, message, &[(path, &format!("{old}{line}\n"))]);
    }
}

/// A history with a finding of each detector.
fn shop() -> Repo {
    let repo = Repo::new();
    let money = "export function formatMoney(cents) {\n  return cents / 100;\n}\n";
    repo.commit(
        PERSON,
        "Money",
        &[("src/money.ts", money), ("src/cart.ts", "formatMoney(total);\n"), ("db/schema.ts", "")],
    );
    repo.sleepy_pulls(1..=4);
    for number in 5..=7 {
        let (page, migration) = (format!("src/page{number}.ts"), format!("db/migrate/00{number}.ts"));
        let (draft, fixed) = (format!("show(price{number} / 100);\n"), format!("show(formatMoney(price{number}));\n"));
        let table = format!("createTable(table{number});\n");
        repo.corrected_pull(number, &[(&page, &draft)], &[(&page, &fixed)]);
        repo.corrected_pull(number + 10, &[(&migration, &table)], &[("db/schema.ts", &table)]);
    }
    repo
}

fn sleeps(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("await page.click(link{number});\nawait page.waitForTimeout({number});\n")).collect()
}

/// The habit's occasions, and how many of the agent's uses of it were merged.
fn habit_counts(repo: &Repo) -> [serde_json::Value; 2] {
    let habit = only(repo.list("agenda --class habit", "items"));
    [habit["occasions"].clone(), habit["against"]["merged"]["count"].clone()]
}

#[test]
fn accepted_work_is_counted_against_each_finding() {
    let repo = shop();
    let against = |class: &str| only(repo.list(&format!("agenda --class {class}"), "items"))["against"].clone();
    repo.check_after(|| {
        repo.append(PERSON, "Wait", "e2e/mine.spec.ts", "await page.waitForTimeout(9);");
        repo.append(AGENT, "Wait", "e2e/theirs.spec.ts", "await page.waitForTimeout(9);");
        repo.append(AGENT, "Migrate (#90)", "db/migrate/009.ts", "dropTable(old);");
        let moved = format!("const cents = 100;\n{}", repo.read("src/money.ts"));
        repo.commit(PERSON, "Name it", &[("src/money.ts", &moved)]);
    });
    assert_eq!([&against("habit")["people"]["count"], &against("habit")["merged"]["count"]], [1, 1]);
    assert_eq!(against("process")["merged"]["count"], 1);
    assert_eq!(repo.json("agenda")["summary"]["pending"][0], 90);
    assert_eq!(only(repo.list("agenda --class missed-helper", "items"))["subject"]["helpers"][0]["line"], 2);
}

#[test]
fn a_new_correction_revises_the_change_that_it_corrects() {
    let repo = shop();
    let path = "e2e/old.spec.ts";
    repo.commit(AGENT, "Wait", &[(path, &sleeps(1..=4)), ("src/total.ts", "show(total / 100);\n")]);
    repo.append(PERSON, "Load", path, "await page.load();");
    assert_eq!(habit_counts(&repo), [4, 4]);

    // The branch corrects a version of the file that the main line has since replaced.
    let tip = repo.branch_off(1, || repo.fix(path, "await page.waitForTimeout(1);\n", ""));
    repo.check_after(|| repo.merge("Merge pull request #50 from team/topic", &tip));
    assert_eq!(habit_counts(&repo), [5, 3]);

    repo.check_after(|| {
        repo.fix(path, "await page.waitForTimeout(2);\n", "");
        repo.fix("src/total.ts", "total / 100", "formatMoney(total)");
    });
    assert_eq!(habit_counts(&repo), [5, 2]);
    assert_eq!(only(repo.list("agenda --class missed-helper", "items"))["occasions"], 4);
}

#[test]
fn a_head_that_arrives_after_its_squash_is_read() {
    let repo = shop();
    repo.sleepy_pulls([40]);
    let head = repo.git("rev-parse refs/pull/40/head");
    repo.git("update-ref -d refs/pull/40/head");
    assert_eq!(habit_counts(&repo)[0], 4);
    repo.check_after(|| drop(repo.git(&format!("update-ref refs/pull/40/head {head}"))));
    assert_eq!(habit_counts(&repo)[0], 5);
}

#[test]
fn a_later_mark_puts_an_earlier_correction_in_doubt() {
    let repo = Repo::new();
    repo.commit(AGENT, "Draft", &[("b.py", DRAFT)]);
    repo.commit(PERSON, &format!("fix\n\n{}", "word ".repeat(40)), &[("b.py", FIXED)]);
    for corrections_left in [1, 1, 0] {
        repo.check_after(|| repo.append(PERSON, ASSISTED, "c.py", "pass"));
        assert_eq!(repo.corrections().len(), corrections_left);
    }
}

#[test]
fn what_a_hook_records_is_an_input() {
    let repo = shop();
    repo.improve("hooks install").success();
    repo.commit(AGENT, "Wait", &[("e2e/new.spec.ts", &sleeps(1..=2))]);
    // Only the ledger remembers this correction.
    repo.check_after(|| {
        repo.fix("e2e/new.spec.ts", "await page.waitForTimeout(1);\n", "");
        repo.git("reset --hard HEAD^");
    });
    assert_eq!(habit_counts(&repo)[0], 5);

    // An amend from an agent's shell is recorded under the same fingerprint as the commit that HEAD returns to.
    repo.append(PERSON, "Count", "src/cart.ts", "total(1);");
    repo.check_after(|| {
        repo.write("src/cart.ts", "total(2);\n");
        Output::of(repo.git_command(PERSON).args(split("commit -a --amend --no-edit")).env("GEMINI_CLI", "1"))
            .success();
        repo.git("reset --hard HEAD@{1}");
    });
}

#[test]
fn who_wrote_what_is_saved_and_follows_its_ledger() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    let line = |file: &str| format!("total_{} = sum(item.cost for item in items)\n", file.replace(".py", ""));
    let mut run = repo.session("a");
    for number in 0..17 {
        let [scanned, shell, turn] = ["scanned", "shell", "turn"].map(|name| format!("{name}{number}.py"));
        run.writes(&scanned, &line(&scanned));
        repo.commit(PERSON, &scanned, &[(&scanned, &line(&scanned))]);
        repo.write(&shell, line(&shell));
        repo.git("add .");
        Output::of(repo.git_command(PERSON).args(["commit", "-m", &shell]).env("GEMINI_CLI", "1")).success();
        repo.write(&turn, line(&turn));
        repo.improve("capture --snapshot --agent claude").success();
        repo.commit(PERSON, &turn, &[]);
    }
    run.save(&repo);
    repo.improve("scan --write").success();
    repo.improve("hooks uninstall").success();
    ["scanned", "shell", "turn"].iter().for_each(|name| repo.fix(&format!("{name}16.py"), "cost", "price"));
    assert_eq!(repo.corrections().len(), 3);

    let saved = || {
        let date = |kind| repo.cache_files(kind)[0].metadata().unwrap().modified().unwrap();
        ["attribution", "handiwork", "written"].map(date)
    };
    let before = saved();
    for left in [3, 2, 1, 0] {
        repo.assert_cache_changes_nothing();
        assert_eq!(repo.corrections().len(), left);
        repo.private().git("update-ref refs/improve/local/log refs/improve/local/log^");
    }
    assert_eq!(saved(), before);
}

#[test]
fn a_rule_is_followed_across_added_commits() {
    let repo = shop();
    let sleep =
        |number| repo.append(AGENT, "Wait", &format!("e2e/new{number}.spec.ts"), "await page.waitForTimeout(9);");
    repo.check_after(|| drop(repo.commit(PERSON, "Add a rule", &[NO_SLEEP])));
    sleep(1);
    repo.check_after(|| repo.fix("e2e/new1.spec.ts", "waitForTimeout(9)", "load()"));
    repo.check_after(|| (2..=3).for_each(sleep));
    assert_eq!(only(repo.list("agenda --class rule-health", "items"))["occasions"], 3);
}

#[test]
fn violations_follow_files_that_move_and_come_back() {
    let repo = Repo::new();
    let (old, new, lines) = ("e2e/old.spec.ts", "e2e/new.spec.ts", sleeps(1..=4));
    let violations_after = |work: &dyn Fn()| {
        repo.items();
        work();
        repo.assert_cache_changes_nothing();
        let items = repo.list("agenda --all --class rule-violation", "items");
        Vec::from_iter(items.iter().map(|item| format!("{}:{}", item["path"].as_str().unwrap(), item["line"])))
    };
    repo.commit(PERSON, "Wait", &[(old, &lines)]);
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    let sleep = "await page.waitForTimeout(9);";
    assert_eq!(violations_after(&|| repo.append(PERSON, "Wait", old, sleep)), [format!("{old}:9")]);
    assert_eq!(violations_after(&|| drop(repo.commit(PERSON, "Copy", &[(new, &repo.read(old))]))).len(), 6);
    // The copy does not change, and becomes a rename.
    let remove = || {
        repo.git(&format!("rm {old}"));
        repo.commit(PERSON, "Drop the first", &[]);
    };
    assert_eq!(violations_after(&remove), [format!("{new}:9")]);
    // It is no rename while most of it is new, and then only lines that kept a neighbour have moved.
    let (renamed, steps) = (repo.read(new), Vec::from_iter((1..=12).map(|step| format!("step({step});\n"))).concat());
    let grow = |grown: String| violations_after(&|| drop(repo.commit(PERSON, "Grow", &[(new, &grown)])));
    assert_eq!(grow(renamed.clone() + &steps), [format!("{new}:9")]);
    assert_eq!(grow(renamed.replace('\n', "\nwait();\n") + &steps).len(), 5);
    assert_eq!(violations_after(&|| drop(repo.commit(PERSON, "Shrink", &[(new, &renamed)]))), [format!("{new}:9")]);
    assert_eq!(violations_after(&|| drop(repo.commit(PERSON, "Restore", &[(old, &lines)]))).len(), 5);
    assert_eq!(violations_after(&|| drop(repo.git("reset --hard HEAD~7"))), [""; 0]);
}

#[test]
fn a_rule_follows_the_tag_that_it_starts_from() {
    let repo = Repo::new();
    repo.git("tag start");
    repo.append(AGENT, "Wait", FILES[0], "await page.waitForTimeout(9);");
    repo.commit(PERSON, "Add a rule", &[(NO_SLEEP.0, &format!("{}since: start\n", NO_SLEEP.1))]);
    assert_eq!(repo.items().len(), 1);
    repo.git("tag --force start");
    assert_eq!(repo.items().len(), 0);
}

#[test]
fn a_rule_that_starts_from_no_commit_is_a_gap_until_there_is_one() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add a rule", &[(NO_SLEEP.0, &format!("{}since: start\n", NO_SLEEP.1))]);
    let rules = || repo.list("agenda", "sources").into_iter().find(|source| source["name"] == "rules").unwrap();
    assert!(rules()["note"].as_str().unwrap().contains("names no commit here"));
    repo.git("tag start");
    assert_eq!(rules()["state"], "read");
}

#[test]
fn an_object_that_arrives_late_is_read() {
    let repo = Repo::new();
    repo.commit(AGENT, "Draft", &[("a.py", DRAFT)]);
    let (object, aside) = (repo.loose_object("HEAD:a.py"), repo.root.join(".git/aside"));
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    std::fs::rename(&object, &aside).unwrap();
    assert_eq!(repo.corrections().len(), 0);
    std::fs::rename(&aside, &object).unwrap();
    assert_eq!(repo.corrections().len(), 1);
}

#[test]
fn an_object_that_arrives_late_is_checked() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.append(PERSON, "Wait", FILES[0], "await page.waitForTimeout(9);");
    let object = repo.loose_object(&format!("HEAD:{}", FILES[0]));
    std::fs::rename(&object, repo.root.join(".git/aside")).unwrap();
    assert_eq!(repo.items().len(), 0);
    // The second analysis takes what the first one found from a memo, and so does not ask for the object itself.
    repo.cache_files("analysis").into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!(repo.items().len(), 0);
    std::fs::rename(repo.root.join(".git/aside"), &object).unwrap();
    assert_eq!(repo.items().len(), 1);
}

#[test]
fn damage_to_any_part_changes_nothing() {
    let repo = shop();
    repo.items();
    for (round, who) in [PERSON, AGENT, PERSON].into_iter().enumerate() {
        for file in repo.cache_files("") {
            let mut bytes = std::fs::read(&file).unwrap();
            let at = bytes.len() * (2 * round + 1) / 6;
            bytes[at] ^= 1;
            std::fs::write(file, bytes).unwrap();
        }
        repo.append(who, "Wait", FILES[0], "await page.waitForTimeout(9);");
        repo.assert_cache_changes_nothing();
    }
}

#[test]
fn the_cache_does_not_grow_with_the_number_of_runs() {
    let repo = Repo::new();
    for number in 1..=12 {
        repo.sleepy_pulls([number]);
        repo.open_pull(number + 100, || repo.append(AGENT, "Draft", "open.ts", "show(open);"));
        repo.items();
    }
    assert_eq!(repo.cache_files("analysis").len(), 4);
    assert!((1..=8).contains(&repo.cache_files("memo-diffs").len()));
    repo.assert_cache_changes_nothing();
}
