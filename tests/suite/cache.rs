//! The cache changes only speed.

mod heads;
mod search;

use std::path::PathBuf;

use self::search::{Action, Edit, Line, Player};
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

    /// Whether the agenda gets past `work` without reading all of history again.
    #[track_caller]
    fn continues_after(&self, work: impl FnOnce()) -> bool {
        self.items();
        let state = || {
            let with_date = |path: PathBuf| (path.metadata().unwrap().modified().unwrap(), path);
            self.cache_files("checkpoint").into_iter().map(with_date).collect::<Vec<_>>()
        };
        let before = state();
        work();
        self.assert_cache_changes_nothing();
        state() == before
    }

    /// As if no run had seen any commit before this one.
    fn forget_checkpoints(&self) {
        self.items();
        std::fs::remove_dir_all(self.cache()).unwrap();
    }

    /// Commits enough for the agenda to store what it has read since the last checkpoint, and runs it.
    fn idle(&self) {
        (0..8).for_each(|_| drop(self.commit(PERSON, "Idle", &[])));
        self.items();
    }

    /// Like [`Self::continues_after`], and what comes later finds the work in a layer.
    #[track_caller]
    fn continues_in_a_layer_after(&self, work: impl FnOnce()) -> bool {
        let before = self.cache_files("layer");
        let continues = self.continues_after(|| {
            work();
            self.idle();
        });
        continues && self.cache_files("layer") != before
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

#[test]
fn commits_that_correct_nothing_are_added_to_the_last_reading() {
    let repo = shop();
    let against = |class: &str| only(repo.list(&format!("agenda --class {class}"), "items"))["against"].clone();
    let sleep = "await page.waitForTimeout(9);";
    assert!(repo.continues_after(|| repo.append(PERSON, "Wait", "e2e/mine.spec.ts", sleep)));
    assert!(repo.continues_after(|| repo.append(AGENT, "Wait", "e2e/theirs.spec.ts", sleep)));
    assert_eq!([&against("habit")["people"]["count"], &against("habit")["merged"]["count"]], [1, 1]);

    assert!(repo.continues_after(|| repo.append(AGENT, "Migrate (#90)", "db/migrate/009.ts", "dropTable(old);")));
    assert_eq!(against("process")["merged"]["count"], 1);
    assert_eq!(repo.json("agenda")["summary"]["pending"][0], 90);

    let moved = format!("const cents = 100;\n{}", repo.read("src/money.ts"));
    assert!(repo.continues_after(|| drop(repo.commit(PERSON, "Name it", &[("src/money.ts", &moved)]))));
    assert_eq!(only(repo.list("agenda --class missed-helper", "items"))["subject"]["helpers"][0]["line"], 2);

    repo.wait_days(200);
    assert!(repo.continues_after(|| drop(repo.commit(PERSON, "Move on", &[("src/page5.ts", "render(page);\n")]))));
    assert!(repo.continues_after(|| drop(repo.git("reset --hard HEAD~2"))));
    assert!(repo.continues_after(|| drop(repo.git("switch --create topic"))));
    assert!(repo.continues_after(|| drop(repo.note("Keep tests short"))));
}

fn sleeps(numbers: std::ops::RangeInclusive<u32>) -> String {
    numbers.map(|number| format!("await page.click(link{number});\nawait page.waitForTimeout({number});\n")).collect()
}

#[test]
fn corrections_are_added_to_the_last_reading() {
    let repo = shop();
    let item = |class: &str| only(repo.list(&format!("agenda --class {class}"), "items"));
    let habit = || [item("habit")["occasions"].clone(), item("habit")["against"]["merged"]["count"].clone()];
    let corrected = |kind: &str| repo.json("agenda")["summary"][kind]["corrected"].clone();
    let (old, new) = ("e2e/old.spec.ts", "e2e/new.spec.ts");
    repo.commit(AGENT, "Wait", &[(old, &sleeps(1..=2)), ("src/total.ts", "show(total / 100);\n")]);
    repo.forget_checkpoints();
    assert_eq!(habit(), [4, 2]);

    assert!(repo.continues_after(|| repo.fix(old, "await page.waitForTimeout(1);\n", "")));
    assert_eq!(habit(), [5, 1]);
    assert!(repo.continues_after(|| drop(repo.commit(AGENT, "Wait (#90)", &[(new, &sleeps(3..=4))]))));
    assert!(repo.continues_after(|| repo.fix(new, "await page.waitForTimeout(3);\n", "")));
    assert_eq!(habit(), [6, 2]);
    assert_eq!([corrected("direct_commits"), corrected("pull_requests")], [1, 8]);

    repo.forget_checkpoints();
    assert!(repo.continues_after(|| repo.fix(old, "await page.waitForTimeout(2);\n", "")));
    assert!(repo.continues_after(|| repo.fix("src/total.ts", "total / 100", "formatMoney(total)")));
    assert_eq!(habit(), [6, 1]);
    assert_eq!(item("missed-helper")["occasions"], 4);
    assert_eq!([corrected("direct_commits"), corrected("pull_requests")], [1, 8]);
}

#[test]
fn one_change_is_corrected_again_and_again_across_layers() {
    let repo = shop();
    let habit = || {
        let habit = only(repo.list("agenda --class habit", "items"));
        [habit["occasions"].clone(), habit["against"]["merged"]["count"].clone()]
    };
    let (old, new) = ("e2e/old.spec.ts", "e2e/new.spec.ts");
    let remove = |path, number| repo.fix(path, &format!("await page.waitForTimeout({number});\n"), "");
    repo.commit(AGENT, "Wait", &[(old, &sleeps(1..=4))]);
    repo.forget_checkpoints();
    assert_eq!(habit(), [4, 4]);

    assert!(repo.continues_in_a_layer_after(|| remove(old, 1)));
    assert!(repo.continues_in_a_layer_after(|| drop(repo.commit(AGENT, "Wait (#90)", &[(new, &sleeps(5..=7))]))));
    assert_eq!(habit(), [5, 6]);
    assert!(repo.continues_in_a_layer_after(|| remove(old, 2)));
    assert!(repo.continues_in_a_layer_after(|| remove(new, 5)));
    assert!(repo.continues_after(|| [(old, 3), (new, 6)].into_iter().for_each(|(path, number)| remove(path, number))));
    assert_eq!(habit(), [6, 2]);
    let corrected = |kind: &str| repo.json("agenda")["summary"][kind]["corrected"].clone();
    assert_eq!([corrected("direct_commits"), corrected("pull_requests")], [1, 8]);
}

#[test]
fn helpers_and_rules_are_followed_across_layers() {
    let repo = shop();
    let helpers = || repo.list("agenda --class missed-helper", "items")[0]["occasions"].clone();
    repo.commit(PERSON, "Add a rule", &[NO_SLEEP]);
    repo.commit(
        PERSON,
        "Dates",
        &[("src/dates.ts", "export function formatDay(day) {}\n"), ("src/log.ts", "formatDay(now);\n")],
    );
    repo.forget_checkpoints();
    repo.items();
    for (number, helper) in [(1, "formatMoney"), (2, "formatDay"), (3, "formatDay")] {
        let path = format!("src/total{number}.ts");
        assert!(repo.continues_in_a_layer_after(|| {
            repo.append(AGENT, "Wait", &format!("e2e/new{number}.spec.ts"), "await page.waitForTimeout(9);");
            repo.append(AGENT, "Show", &path, "show(total / 100);");
            repo.fix(&path, "total / 100", &format!("{helper}(total)"));
        }));
    }
    assert_eq!(helpers(), 6);
    assert_eq!(only(repo.list("agenda --class rule-health", "items"))["occasions"], 3);
    assert!(repo.continues_in_a_layer_after(|| drop(repo.commit(PERSON, "Drop it", &[("src/dates.ts", "")]))));
    assert!(repo.continues_after(|| drop(repo.git("branch behind HEAD~20"))));
    assert_eq!(helpers(), 4);
}

#[test]
fn what_a_layer_holds_can_take_a_new_reading() {
    let repo = shop();
    repo.items();
    assert!(repo.continues_in_a_layer_after(|| repo.append(AGENT, "Show (#90)", "src/a.ts", "show(first);")));
    assert!(!repo.continues_after(|| repo.append(AGENT, "Show again (#90)", "src/b.ts", "show(second);")));

    assert!(repo.continues_in_a_layer_after(|| drop(repo.commit(AGENT, "Cut", &[("src/cart.ts", "")]))));
    assert!(!repo.continues_after(|| repo.append(PERSON, "Put it back", "src/cart.ts", "formatMoney(total);")));

    assert!(repo.continues_in_a_layer_after(|| {
        repo.commit(AGENT, "Draft", &[("b.py", DRAFT)]);
        repo.commit(PERSON, &format!("fix\n\n{}", "word ".repeat(40)), &[("b.py", FIXED)]);
        (0..2).for_each(|_| repo.append(PERSON, ASSISTED, "c.py", "pass"));
    }));
    assert!(!repo.continues_after(|| repo.append(PERSON, ASSISTED, "c.py", "pass")));
}

#[test]
fn a_correction_joins_those_made_inside_its_pull_request() {
    let repo = shop();
    let (first, second) = ("e2e/a.spec.ts", "e2e/b.spec.ts");
    let number = 40;
    repo.open_pull(number, || {
        repo.commit(AGENT, "Draft", &[(second, &sleeps(1..=2))]);
        repo.fix(second, "click(link1)", "press(link1)");
        repo.commit(AGENT, "More", &[(first, &sleeps(3..=4))]);
    });
    Player::new(repo.clone(), 0).land(number, "squash");
    assert!(repo.continues_after(|| repo.fix(first, "await page.waitForTimeout(3);\n", "")));
    assert!(repo.continues_after(|| repo.fix(second, "await page.waitForTimeout(2);\n", "")));
    let habit = only(repo.list("agenda --class habit", "items"));
    assert!(habit["detail"].as_str().unwrap().contains("in 5 of 5 corrected changes that had it: 6 lines"), "{habit}");
}

#[test]
fn a_merge_is_added_to_the_last_reading() {
    let repo = shop();
    let habit = || {
        let habit = only(repo.list("agenda --class habit", "items"));
        [habit["occasions"].clone(), habit["against"]["merged"]["count"].clone()]
    };
    let merge = |number: u32, tip: &str| repo.merge(&format!("Merge pull request #{number} from team/topic"), tip);
    let (old, new) = ("e2e/old.spec.ts", "e2e/new.spec.ts");
    repo.commit(AGENT, "Wait", &[(old, &sleeps(1..=4))]);
    repo.append(PERSON, "Load", old, "await page.load();");
    repo.forget_checkpoints();
    assert_eq!(habit(), [4, 4]);

    // The branch corrects a version of the file that the main line has since replaced.
    let tip = repo.branch_off(1, || repo.fix(old, "await page.waitForTimeout(1);\n", ""));
    assert!(repo.continues_after(|| merge(50, &tip)));
    assert_eq!(habit(), [5, 3]);

    let tip = repo.branch_off(0, || {
        repo.commit(AGENT, "Draft", &[(new, &sleeps(5..=6))]);
        repo.fix(new, "await page.waitForTimeout(5);\n", "");
    });
    assert!(repo.continues_after(|| merge(51, &tip)));
    assert_eq!(habit(), [6, 4]);
    assert_eq!(repo.json("agenda")["summary"]["pull_requests"]["corrected"], 8);

    // The merged version has each side's lines.
    assert!(repo.continues_after(|| repo.fix(old, "await page.waitForTimeout(2);\n", "")));
    assert_eq!(habit(), [6, 3]);
}

#[test]
fn a_corrected_file_gives_up_its_place_in_the_sample() {
    let repo = shop();
    // Half are only mentions, so that the estimate depends on which files are sampled.
    let line = |number: usize| ["await page.waitForTimeout(1);\n", "note(page, 'waitForTimeout');\n"][number % 2];
    let files: Vec<_> = (0..230).map(|number| (format!("e2e/many{number}.spec.ts"), line(number))).collect();
    repo.commit(AGENT, "Wait", &Vec::from_iter(files.iter().map(|(path, text)| (&**path, *text))));
    repo.forget_checkpoints();
    let fix = |numbers: std::ops::Range<usize>| {
        let fixed = files[numbers].iter().map(|(path, _)| (&**path, "await page.load();\n"));
        repo.commit(PERSON, "fix", &Vec::from_iter(fixed));
    };
    assert!(repo.continues_after(|| fix(0..6)));
    assert!(!repo.continues_after(|| fix(6..20)));
}

#[test]
fn a_correction_that_shows_a_new_habit_takes_a_new_reading() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=2);
    repo.commit(
        AGENT,
        "Wait",
        &[("e2e/third.spec.ts", &format!("{}{}", "await page.load();\n".repeat(9), sleeps(1..=1)))],
    );
    assert_eq!(repo.items().len(), 0);
    assert!(!repo.continues_after(|| repo.fix("e2e/third.spec.ts", "await page.waitForTimeout(1);\n", "")));
    assert_eq!(repo.items().len(), 1);
}

#[test]
fn what_a_hook_records_is_added_to_the_last_reading() {
    let repo = shop();
    repo.improve("hooks install").success();
    repo.commit(AGENT, "Wait", &[("e2e/new.spec.ts", &sleeps(1..=2))]);
    assert!(repo.continues_after(|| repo.fix("e2e/new.spec.ts", "await page.waitForTimeout(1);\n", "")));
    assert!(repo.continues_after(|| drop(repo.git("reset --hard HEAD^"))));
    assert_eq!(only(repo.list("agenda --class habit", "items"))["occasions"], 5);
}

#[test]
fn what_a_hook_sees_of_a_new_commit_is_added_and_of_an_old_one_is_not() {
    let repo = shop();
    repo.improve("hooks install").success();
    let from_shell = |arguments: &str| {
        Output::of(repo.git_command(PERSON).args(split(arguments)).env("GEMINI_CLI", "1")).success();
    };
    let edit = |number: u32| repo.write("src/cart.ts", format!("{}total({number});\n", repo.read("src/cart.ts")));
    assert!(repo.continues_after(|| {
        edit(1);
        from_shell("commit -am Count");
    }));
    assert!(repo.continues_after(|| {
        edit(2);
        repo.improve("capture --snapshot --agent claude").success();
        repo.commit(PERSON, "Count on", &[]);
    }));
    assert!(repo.continues_after(|| repo.fix("src/cart.ts", "total(2)", "sum(3)")));
    repo.forget_checkpoints();
    assert!(!repo.continues_after(|| {
        edit(4);
        from_shell("commit -a --amend --no-edit");
        repo.git("reset --hard HEAD@{1}");
    }));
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
        repo.git("update-ref refs/improve/local/log refs/improve/local/log^");
    }
    assert_eq!(saved(), before);
}

#[test]
fn a_rule_is_followed_across_added_commits() {
    let repo = shop();
    let sleep =
        |number| repo.append(AGENT, "Wait", &format!("e2e/new{number}.spec.ts"), "await page.waitForTimeout(9);");
    assert!(!repo.continues_after(|| drop(repo.commit(PERSON, "Add a rule", &[NO_SLEEP]))));
    sleep(1);
    assert!(repo.continues_after(|| repo.fix("e2e/new1.spec.ts", "waitForTimeout(9)", "load()")));
    assert!(repo.continues_after(|| (2..=3).for_each(sleep)));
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
    assert!(rules()["note"].as_str().unwrap().contains("is no commit here"));
    repo.git("tag start");
    assert_eq!(rules()["state"], "read");
}

#[test]
fn commits_that_change_what_earlier_ones_mean_take_a_new_reading() {
    let repo = shop();
    repo.commit(AGENT, "Cut", &[("src/cart.ts", "")]);
    repo.forget_checkpoints();
    assert!(!repo.continues_after(|| repo.append(PERSON, "Put it back", "src/cart.ts", "formatMoney(total);")));

    for (number, how) in [(31, "unnamed squash"), (32, "rebase"), (33, "merge")] {
        let mut player = Player::new(repo.clone(), 10 * number);
        player.act(&Action::Open(0, Line::Sleep, Some(Edit::Delete(2))));
        assert!(!repo.continues_after(|| player.act(&Action::Land(0, how))), "{how}");
    }

    let companion = repo.branch_off(0, || {
        repo.append(AGENT, "Migrate", "db/migrate/040.ts", "createTable(carts);");
        repo.append(PERSON, "Add the schema", "db/schema.ts", "createTable(carts);");
    });
    assert!(!repo.continues_after(|| repo.merge("Merge branch 'carts'", &companion)));
    assert_eq!(only(repo.list("agenda --class process", "items"))["occasions"], 4);

    // The branch's own merge makes a pull request of a commit that had stood alone.
    repo.append(AGENT, "Alone", "src/alone.ts", "show(alone);");
    repo.forget_checkpoints();
    let regrouping = repo.branch_off(1, || repo.merge("Merge branch 'alone'", "main"));
    assert!(!repo.continues_after(|| repo.merge("Join", &regrouping)));

    repo.commit(AGENT, "Draft", &[("b.py", DRAFT)]);
    repo.commit(PERSON, &format!("fix\n\n{}", "word ".repeat(40)), &[("b.py", FIXED)]);
    repo.forget_checkpoints();
    let corrections = repo.corrections().len();
    assert!(repo.continues_after(|| (0..2).for_each(|_| repo.append(PERSON, ASSISTED, "c.py", "pass"))));
    assert!(!repo.continues_after(|| repo.append(PERSON, ASSISTED, "c.py", "pass")));
    assert_eq!(repo.corrections().len(), corrections - 1);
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
    // The second reading takes over what the first found of the rule, and so does not ask for the object itself.
    repo.cache_files("checkpoint").into_iter().for_each(|file| std::fs::remove_file(file).unwrap());
    assert_eq!(repo.items().len(), 0);
    std::fs::rename(repo.root.join(".git/aside"), &object).unwrap();
    assert_eq!(repo.items().len(), 1);
}

#[test]
fn damage_to_any_part_changes_nothing() {
    let repo = shop();
    repo.items();
    for (round, who) in [PERSON, AGENT, PERSON].into_iter().enumerate() {
        repo.idle();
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
    for number in 1..=12 {
        repo.append(AGENT, "Wait", FILES[0], &format!("await page.waitForTimeout({number});"));
        repo.items();
    }
    assert!(repo.continues_after(|| (0..9).for_each(|_| repo.idle())));
    assert_eq!(["checkpoint", "layer"].map(|kind| repo.cache_files(kind).len()), [4, 4]);
    assert!((1..=8).contains(&repo.cache_files("memo-sequel").len()));
    assert!((1..=8).contains(&repo.cache_files("memo-deltas").len()));
    repo.assert_cache_changes_nothing();
}
