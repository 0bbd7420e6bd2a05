//! Random sequences of work, in search of one after which the cache changes a result.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

use super::{ASSISTED, FILES, NO_CLICK, shop};
use crate::harness::*;

#[derive(Clone, Debug)]
enum Edit {
    Add(Line),
    Replace(usize, Line),
    Delete(usize),
    Indent,
    CopyFromParent,
    Move,
    Remove,
}

#[derive(Clone, Copy, Debug)]
enum Line {
    Plain,
    Sleep,
    CallsHelper,
    DefinesHelper,
}

#[derive(Clone, Copy, Debug)]
enum Author {
    Person,
    Agent,
    Bot,
    AssistedPerson,
    WordyPerson,
    Squash,
}

/// What the subject of a merge names.
#[derive(Clone, Copy, Debug)]
enum Subject {
    Pull,
    Branch(&'static str),
    Nothing,
}

#[derive(Clone, Debug)]
enum Action {
    Commit(Author, usize, Edit),
    /// An agent's commit on a pull request head, perhaps edited by a person.
    Open(usize, Line, Option<Edit>),
    /// A pull request that starts some commits back, or else from the last one's head, and is perhaps squashed at once.
    Propose(Option<usize>, Vec<Action>, bool),
    /// Brings an open pull request to the main line.
    Land(usize, &'static str),
    /// Merges work that left the main line some commits ago, and that no ref has named.
    Merge(Subject, usize, Vec<Action>),
    /// On a branch, merges the main line.
    CatchUp(Subject),
    Rewind(usize),
    Amend,
    Branch,
    WaitDays(i64),
    Run(&'static str),
    AddRule,
    MarkGenerated,
}

fn action() -> impl Strategy<Value = Action> {
    use prop::sample::select;
    let line = || select(&[Line::Plain, Line::Plain, Line::Sleep, Line::Sleep, Line::CallsHelper, Line::DefinesHelper]);
    let edit = || {
        prop_oneof![
            6 => line().prop_map(Edit::Add),
            2 => (0..12usize, line()).prop_map(|(at, line)| Edit::Replace(at, line)),
            2 => (0..12usize).prop_map(Edit::Delete),
            3 => select(&[Edit::Indent, Edit::CopyFromParent, Edit::Move, Edit::Remove]),
        ]
    };
    let authors = {
        use Author::*;
        select(&[Person, Person, Person, Agent, Agent, Agent, Bot, AssistedPerson, WordyPerson, Squash])
    };
    let commit =
        || (authors.clone(), 0..FILES.len(), edit()).prop_map(|(who, file, edit)| Action::Commit(who, file, edit));
    let subject = || {
        use Subject::*;
        select(&[Pull, Pull, Branch("topic"), Branch("codex/topic"), Branch("cursor/topic"), Branch("main"), Nothing])
    };
    let side = prop::collection::vec(prop_oneof![6 => commit(), 1 => subject().prop_map(Action::CatchUp)], 1..5);
    prop_oneof![
        14 => commit(),
        8 => (prop::option::weighted(0.85, 0..4usize), side.clone(), any::<bool>())
            .prop_map(|(behind, side, lands)| Action::Propose(behind, side, lands)),
        6 => (subject(), 0..4usize, side).prop_map(|(subject, behind, side)| Action::Merge(subject, behind, side)),
        3 => (0..FILES.len(), line(), prop::option::of(edit())).prop_map(|(file, line, fix)| Action::Open(file, line, fix)),
        7 => (0..3usize, select(&["squash", "squash", "squash", "unnamed squash", "merge", "rebase"]))
            .prop_map(|(which, how)| Action::Land(which, how)),
        1 => (1..4usize).prop_map(Action::Rewind),
        2 => select(&[2, 10, 200]).prop_map(Action::WaitDays),
        2 => select(&["capture", "note 'Keep tests short'"]).prop_map(Action::Run),
        3 => select(&[Action::Amend, Action::Branch, Action::AddRule, Action::AddRule, Action::MarkGenerated]),
    ]
}

struct Player {
    repo: Repo,
    /// Makes each line and each pull request number new.
    counter: u32,
    open: Vec<u32>,
}

impl Player {
    fn new(repo: Repo, counter: u32) -> Self {
        Self { repo, counter, open: Vec::new() }
    }

    fn line(&mut self, line: Line) -> String {
        self.counter += 1;
        match line {
            Line::Plain => format!("await page.click(button{});", self.counter),
            Line::Sleep => format!("await page.waitForTimeout({});", self.counter),
            Line::CallsHelper => format!("show(formatMoney(total{}));", self.counter),
            Line::DefinesHelper => format!("function formatMoney(cents{}) {{}}", self.counter),
        }
    }

    fn edit(&mut self, file: usize, edit: &Edit) {
        let (repo, path) = (self.repo.clone(), FILES[file]);
        let old = std::fs::read_to_string(repo.root.join(path)).unwrap_or_default();
        let mut lines: Vec<String> = old.lines().map(str::to_owned).collect();
        let place =
            |at: usize| if old.is_empty() { 0..0 } else { at % old.lines().count()..at % old.lines().count() + 1 };
        match *edit {
            Edit::Add(line) => lines.insert(lines.len().min(1), self.line(line)),
            Edit::Replace(at, line) => drop(lines.splice(place(at), [self.line(line)])),
            Edit::Delete(at) => drop(lines.drain(place(at))),
            Edit::Indent => lines.iter_mut().for_each(|line| line.insert(0, ' ')),
            Edit::CopyFromParent => {
                return drop(repo.git_command(PERSON).args(["checkout", "HEAD^", "--", path]).output());
            }
            Edit::Move | Edit::Remove => {
                if matches!(edit, Edit::Move) {
                    repo.write(&format!("old/{path}"), &old);
                }
                return drop(std::fs::remove_file(repo.root.join(path)));
            }
        }
        repo.write(path, lines.join("\n") + "\n");
    }

    fn land(&mut self, number: u32, how: &str) {
        let (repo, head) = (&self.repo, format!("refs/pull/{number}/head"));
        let arguments = match how {
            "merge" => format!("merge --no-ff -m 'Merge pull request #{number} from team/topic' {head}"),
            "rebase" => format!("cherry-pick HEAD..{head}"),
            _ => format!("merge --squash {head}"),
        };
        // A conflict is committed as it stands.
        repo.git_command(PERSON).args(split(&arguments)).output().unwrap();
        repo.git("cherry-pick --quit");
        if how != "rebase" || !repo.git("status --porcelain").is_empty() {
            repo.commit(AGENT, &if how == "squash" { format!("Change (#{number})") } else { "Change".into() }, &[]);
        }
    }

    fn merge(&self, subject: Subject, commit: &str) {
        let message = match subject {
            Subject::Pull => format!("Merge pull request #{} from team/topic", self.counter),
            Subject::Branch(name) => format!("Merge branch '{name}'"),
            Subject::Nothing => "Join".into(),
        };
        self.repo.merge(&message, commit);
    }

    fn act(&mut self, action: &Action) {
        let repo = self.repo.clone();
        self.counter += 1;
        let number = self.counter;
        match action {
            Action::Commit(author, file, edit) => {
                self.edit(*file, edit);
                let (who, message) = match author {
                    Author::Person => (PERSON, "Work".into()),
                    Author::Agent => (AGENT, "Work".into()),
                    Author::Bot => (BOT, "Work".into()),
                    Author::AssistedPerson => (PERSON, ASSISTED.into()),
                    Author::WordyPerson => (PERSON, format!("Work\n\n{}", "word ".repeat(40))),
                    Author::Squash => (AGENT, format!("Work (#{})", 16 + number % 4)),
                };
                repo.commit(who, &message, &[]);
            }
            Action::Open(file, line, fix) => {
                self.open.push(number);
                repo.open_pull(number, || {
                    self.edit(*file, &Edit::Add(*line));
                    repo.commit(AGENT, "Draft", &[]);
                    if let Some(fix) = fix {
                        self.edit(*file, fix);
                        repo.commit(PERSON, "fix", &[]);
                    }
                });
            }
            Action::Propose(behind, side, lands) => {
                let stacked =
                    self.open.last().filter(|_| behind.is_none()).map(|last| format!("refs/pull/{last}/head"));
                let tip = repo.branch_off(behind.unwrap_or(0), || {
                    stacked.iter().for_each(|head| drop(repo.git(&format!("switch --detach {head}"))));
                    side.iter().for_each(|action| self.act(action));
                });
                repo.git(&format!("update-ref refs/pull/{number}/head {tip}"));
                if *lands { self.land(number, "squash") } else { self.open.push(number) }
            }
            Action::Land(..) if self.open.is_empty() => {}
            Action::Land(which, how) => {
                let number = self.open.remove(which % self.open.len());
                self.land(number, how);
            }
            Action::Merge(subject, behind, side) => {
                let tip = repo.branch_off(*behind, || side.iter().for_each(|action| self.act(action)));
                self.merge(*subject, &tip);
            }
            Action::CatchUp(subject) => self.merge(*subject, "main"),
            Action::Rewind(commits) => drop(repo.git(&format!("reset --hard HEAD~{commits}"))),
            Action::Amend => drop(repo.git("commit --amend --allow-empty -m Amended")),
            Action::Branch => drop(repo.git("branch --force topic")),
            Action::WaitDays(days) => repo.wait_days(*days),
            Action::Run(command) => drop(repo.improve(command).success()),
            Action::AddRule => drop(repo.commit(PERSON, "Add rules", &[NO_SLEEP, NO_CLICK])),
            Action::MarkGenerated => repo.append(PERSON, "Mark", ".gitattributes", "e2e/flow1* linguist-generated"),
        }
    }
}

/// `PROPTEST_CASES` and `PROPTEST_RNG_SEED` make a longer search of it.
#[test]
fn any_sequence_of_work_gives_the_agenda_of_a_run_with_no_cache() {
    let template = shop();
    let mut config = Config { failure_persistence: None, max_shrink_iters: 40, ..Config::default() };
    if std::env::var_os("PROPTEST_CASES").is_none() {
        (config.cases, config.rng_seed) = (32, RngSeed::Fixed(1));
    }
    template.items();
    proptest!(config, |(actions in prop::collection::vec((action(), prop::bool::weighted(0.7)), 1..8))| {
        let repo = template.beside("copy");
        Output::of(template.command("sh").args(["-c", "rm -rf ../copy && cp -R . ../copy"])).success();
        let mut player = Player::new(repo, 100);
        for (action, then_looks) in &actions {
            player.act(action);
            if *then_looks {
                player.repo.assert_cache_changes_nothing();
            }
        }
    });
}
