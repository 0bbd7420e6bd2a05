//! `missed-helper`: which helpers get a finding of their own, and which are only listed.

use serde_json::Value;

use crate::harness::*;

impl Repo {
    /// A repository that defines and uses each helper.
    fn with_helpers(names: &[&str]) -> Self {
        let repo = Self::new();
        let definitions: String = names.iter().map(|name| format!("def {name}(value):\n    pass\n")).collect();
        let calls: String = names.iter().map(|name| format!("{name}(1)\n")).collect();
        repo.commit(PERSON, "Helpers", &[("lib/shared.py", &definitions), ("lib/cart.py", &calls)]);
        repo
    }

    /// One pull request for each name, numbered from `first`, in which `who` replaced the agent's own code with a call to it.
    fn missed(&self, who: &str, first: u32, names: &[&str]) {
        for (number, name) in (first..).zip(names) {
            let path = format!("app/page{number}.py");
            let file = |value: &str| format!("def page{number}(c):\n    return {value}\n");
            self.wait_days(8);
            self.open_pull(number, || {
                self.commit(AGENT, "Draft", &[(&path, &file(&format!("c / {number}")))]);
                self.commit(who, "Address the review", &[(&path, &file(&format!("{name}(c)")))]);
            });
            self.squash(number);
        }
    }

    fn helper_findings(&self) -> Vec<Value> {
        self.list("agenda --class missed-helper", "items")
    }
}

#[test]
fn a_helper_that_is_missed_again_and_again_is_a_finding_of_its_own() {
    let repo = Repo::with_helpers(&["format_price"]);
    repo.missed(AGENT, 1, &["format_price"; 3]);
    let finding = only(repo.helper_findings());
    assert_eq!(finding["title"], "Writes its own code instead of using `format_price`");
    assert_eq!((text(&finding["path"]), &finding["fixes"]["rework"]), ("lib/shared.py", &3.into()));

    repo.git("mv lib/shared.py lib/money.py");
    repo.commit(PERSON, "Move", &[]);
    let moved = only(repo.helper_findings());
    assert_eq!(moved["id"], finding["id"]);
    repo.propose_and_merge(text(&moved["id"]));
    assert_contains(&repo.read("AGENTS.md"), "Use `format_price` from lib/money.py instead of writing your own.");
}

#[test]
fn helpers_that_were_missed_once_each_are_one_weak_finding_and_only_if_people_put_them_in() {
    let names = ["format_price", "parse_date", "load_user"];
    let by_hand = Repo::with_helpers(&names);
    by_hand.missed(PERSON, 1, &names);
    let finding = only(by_hand.helper_findings());
    assert_eq!(
        (text(&finding["title"]), text(&finding["severity"])),
        ("Rebuilds what the repository already has", "low")
    );

    let reworked = Repo::with_helpers(&names);
    reworked.missed(AGENT, 1, &names);
    assert_eq!(reworked.helper_findings(), Vec::<Value>::new());
}

#[test]
fn a_name_from_the_language_itself_is_no_helper() {
    let repo = Repo::with_helpers(&["read_text"]);
    repo.missed(PERSON, 1, &["read_text"; 3]);
    assert_eq!(repo.helper_findings(), Vec::<Value>::new());
}

#[test]
fn dismissing_the_list_covers_only_the_helpers_in_it() {
    let repo = Repo::with_helpers(&["format_price", "parse_date", "load_user", "add_tax"]);
    repo.missed(PERSON, 1, &["format_price", "parse_date", "load_user"]);
    let list = only(repo.helper_findings());
    repo.improve(&format!("triage {} --status dismissed --note fine", text(&list["id"]))).success();
    assert_eq!(repo.helper_findings(), Vec::<Value>::new());

    repo.missed(PERSON, 4, &["add_tax"]);
    let rest = only(repo.helper_findings());
    assert_eq!(strings(rest["subject"]["helpers"].as_array().unwrap(), "name"), ["add_tax"]);

    repo.missed(PERSON, 5, &["format_price"; 2]);
    let dismissed = repo.list("agenda --class missed-helper --status dismissed", "items");
    assert_eq!(strings(&dismissed, "title"), ["Writes its own code instead of using `format_price`"]);
}
