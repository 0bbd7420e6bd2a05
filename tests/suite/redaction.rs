//! Secrets reach neither the ledger nor a packet, and redacting them changes nothing else.

use crate::harness::*;

const SETTINGS: &str = "\
os.environ[\"SHOP_KEY\"] = \"q7Zx1q7Zx1\"
DB_PASS=q7Zx!2#q7Zx
const pwd: &str = \"q7Zx three\";
let apiKey = `q7Zx4q7Zx4`;
get(\"https://example.com/?access_token=q7Zx5q7Zx5\")
shop = connect(\"shpat_q7Zx6q7Zx6q7Zx6\")
";

#[test]
fn a_corrected_secret_is_stored_and_sent_without_its_value() {
    let repo = Repo::new();
    let draft = format!("{DRAFT}{SETTINGS}");
    repo.corrected_pull(1, &[("a.py", &draft)], &[("a.py", &format!("{DRAFT}settings = load()\n"))]);
    repo.improve("capture").success();
    for text in [repo.stored_by_the_tool(), repo.improve("distill --dry-run").success()] {
        assert_contains(&text, "DB_PASS=[redacted]");
        assert!(!text.contains("q7Zx"), "{text}");
    }
}

#[test]
fn a_secret_that_a_snapshot_hides_is_not_taken_for_a_persons_edit() {
    let repo = Repo::new();
    repo.improve("hooks install").success();
    repo.improve("capture --snapshot --begin --agent claude").success();
    repo.write("a.py", format!("{DRAFT}{SETTINGS}"));
    repo.improve("capture --snapshot --agent claude").success();
    repo.commit(PERSON, "Add total", &[]);
    assert_eq!(repo.corrections(), Vec::<serde_json::Value>::new());
}
