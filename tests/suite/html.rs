//! The web page: what it says, and how it behaves in a browser.

use std::path::Path;

use regex::Regex;
use serde_json::{Value, json};

use crate::chromium::Chromium;
use crate::comments::comment;
use crate::harness::*;

fn page(repo: &Repo, options: &str) -> String {
    repo.improve(&format!("agenda --format html {options}")).success()
}

/// What a reader sees of the element with an id, up to the end of its section.
fn words(page: &str, id: &str) -> String {
    let section = page.split_once(&format!(" id=\"{id}\"")).unwrap().1.split("</section>").next().unwrap();
    Regex::new("<[^>]*>").unwrap().replace_all(section, " ").split_whitespace().collect::<Vec<_>>().join(" ")
}

/// A pull request a day, with a test that sleeps if `sleeps` says so. A person fixes that, and a slip now and then.
fn daily_pulls(repo: &Repo, numbers: std::ops::Range<u32>, sleeps: impl Fn(u32) -> bool) {
    for number in numbers {
        let test = format!("e2e/{}/flow{number}.spec.ts", ["cart", "search", "cart", "account"][number as usize % 4]);
        let source = format!("src/orders/total{number}.py");
        repo.wait_days(1);
        repo.open_pull(number, || {
            repo.commit(AGENT, &format!("Add flow {number}"), &[(&test, &test_file(number, sleeps(number)))]);
            if sleeps(number) {
                repo.commit(PERSON, "fix", &[(&test, &test_file(number, false))]);
            } else if number % 9 == 4 {
                repo.commit(AGENT, "Add a total", &[(&source, DRAFT)]);
                repo.commit(PERSON, "fix", &[(&source, FIXED)]);
            }
        });
        repo.squash(number);
    }
}

#[test]
fn the_page_links_to_the_forge_and_loads_nothing() {
    let repo = Repo::new();
    repo.sleepy_pulls(1..=3);
    let draft = repo.commit(AGENT, "Draft", &[("a b.py", DRAFT)]);
    let fix = repo.commit(PERSON, "fix", &[("a b.py", FIXED)]);
    assert!(!page(&repo, "").contains("href=\"http"), "a clone without a forge has no links");

    repo.git("remote add origin https://ci:hunter2@github.com/acme/shop.git");
    assert_eq!(repo.improve("agenda --format html --output ../report.html").success(), "");
    let html = repo.read("../report.html");
    assert_eq!(html, page(&repo.cloned("clone", "--mirror").with_origin("git@github.com:acme/shop"), ""));
    for address in ["pull/3".into(), format!("commit/{draft}"), format!("blob/{fix}/a%20b.py#L4")] {
        assert_contains(&html, &format!("href=\"https://github.com/acme/shop/{address}\""));
    }
    assert_contains(&html, "item.<mark>cost</mark>\n</del>");
    assert_contains(&html, "item.<mark>price</mark>\n</ins>");
    assert!(!["hunter2", " src=", "<link", "url(", "@import"].iter().any(|text| html.contains(text)));
}

#[test]
fn the_charts_count_what_happened() {
    let repo = Repo::new();
    daily_pulls(&repo, 1..4, |_| true);
    repo.commit(PERSON, "Rules", &[NO_SLEEP, (".improve/rules/be-brief.yml", "id: be-brief\ntext: Be brief.\n")]);
    daily_pulls(&repo, 5..9, |number| number == 8);
    let html = page(&repo, "");
    let rate = words(&html, "rate");
    assert_contains(&rate, "no-sleep arrived 2025-06-18");
    assert_contains(&rate, "2025-06-18 1 1 100% 21–100% 1 2025-06-19 1 0 0%");
    assert_contains(
        &words(&html, "rule-no-sleep"),
        "Before 3 of 3 changes 44–100% 100% After 1 of 4 changes 5–70% 25%",
    );
    assert_contains(&rate, "Share of the agents' changes");
    assert!(html.find("What to do this week") < html.find("id=\"rate\""));
    assert_contains(&words(&html, "agenda"), "Times seen each day, up to 1");
    assert_contains(&words(&html, "rule-be-brief"), "No check");
    assert_contains(&words(&html, "areas"), "e2e/cart/ 2 changes e2e/account/ 1 change");
    assert_contains(&words(&html, "files"), "e2e/account/flow3.spec.ts 1 change");
    assert_contains(&words(&html, "agents"), "Claude Code 57% of 7");
    assert_contains(&words(&page(&repo, "--since 2025-06-19"), "agents"), "Claude Code 25% of 4");
    assert!(!words(&page(&repo, "e2e/cart"), "corrections").contains("e2e/account"));
}

#[test]
fn unread_squashes_are_not_counted_as_uncorrected() {
    let repo = Repo::new();
    daily_pulls(&repo, 1..4, |number| number < 3);
    let clone = repo.cloned("clone", "");
    let html = page(&clone, "");
    assert_contains(&words(&html, "rate"), "not read: 3 squashed pull requests. There is no agent work to chart.");
    assert_contains(&html, "class=\"gaps\"");

    repo.improve("capture").success();
    clone.improve("sync").success();
    assert_contains(&words(&page(&clone, ""), "agents"), "Claude Code 67% of 3");
}

#[test]
fn secrets_stay_out_of_the_page() {
    let (repo, token) = (Repo::new(), format!("ghp_{}", "q7Zx".repeat(9)));
    repo.commit(AGENT, &format!("Use {token}"), &[("a.py", &DRAFT.replace("item.cost", &format!("cost('{token}')")))]);
    repo.commit(PERSON, "fix", &[("a.py", FIXED)]);
    let html = page(&repo, "");
    assert!(html.contains("redacted") && !html.contains("q7Zx"));
}

#[test]
fn private_transcripts_stay_out_of_the_page() {
    let repo = Repo::new();
    ["one", "two", "three"].into_iter().for_each(|name| repo.wrong_runner(name));
    assert_contains(&repo.titles("--write --only failed-then-fixed").concat(), "npm");
    let html = page(&repo, "");
    assert_contains(&html, "Left out as private: 1 finding from transcripts.");
    assert!(!html.contains("npm"));
}

#[test]
fn markdown_leaves_out_private_findings_whatever_the_baseline() {
    let repo = Repo::new();
    repo.improve("agenda --json --output ../without.json").success();
    ["one", "two", "three"].into_iter().for_each(|name| repo.wrong_runner(name));
    repo.improve("scan --write --only failed-then-fixed").success();
    repo.improve("agenda --json --output ../with.json").success();
    let markdown = repo.improve("agenda --format md --baseline ../without.json").success();
    assert!(!markdown.contains("npm") && !markdown.contains("No pattern"), "{markdown}");
    assert_contains(&markdown, "Left out as private: 1 finding from transcripts.");
    repo.improve(&format!("triage {} --status resolved", repo.top_finding())).success();
    assert!(!repo.improve("agenda --format md --baseline ../with.json").success().contains("npm"));
}

#[test]
fn secrets_stay_out_of_markdown() {
    let (repo, token) = (Repo::new(), format!("ghp_{}", "q7Zx".repeat(9)));
    for number in 1..=3 {
        let path = format!("e2e/flow{number}.spec.ts");
        let draft = test_file(number, true).replace("Timeout(", &format!("Timeout('{token}', "));
        repo.corrected_pull(number, &[(&path, &draft)], &[(&path, &test_file(number, false))]);
    }
    repo.commit(PERSON, "Rule", &[NO_SLEEP]);
    repo.commit(AGENT, "Again", &[("e2e/new.ts", &format!("waitForTimeout(1) // {token}\n"))]);
    let markdown = repo.improve("agenda --format md").success();
    assert!(markdown.matches("redacted").count() > 1 && !markdown.contains("q7Zx"), "{markdown}");
}

#[test]
fn private_corrections_stay_out_of_the_page() {
    let repo = crate::attribution::with_a_private_habit();
    let html = page(&repo, "--rejected");
    assert!(!html.contains("waitForTimeout"));
    assert_contains(&html, "Left out as private: 1 finding from transcripts.");
    assert_contains(&html, "Left out as private: 4 corrections from transcripts.");
    let markdown = repo.improve("agenda --format md --rejected e2e").success();
    assert!(!markdown.contains("waitForTimeout") && !markdown.contains("e2e/flow"), "{markdown}");
    assert_contains(&markdown, "Left out as private: 4 corrections from transcripts.");
}

#[test]
fn comments_and_defects_link_to_their_places() {
    let repo = Repo::new().with_origin("https://github.com/example/app");
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", "# Layout\n\nSee `src/old.py`.\n"), ("src/old.py", DRAFT)]);
    repo.git("rm src/old.py");
    let head = repo.commit(PERSON, "Remove", &[]);
    repo.capture_comments(json!([comment(7, 41, "Always keep money in `Cents`.")]).to_string());
    let html = page(&repo, "");
    assert_contains(&html, &format!("/blob/{head}/AGENTS.md#L3\""));
    assert_contains(&html, "/pull/41#issuecomment-7\">Comment</a>");
    for text in ["· AGENTS.md:3 § layout", "Always keep money in Cents . Comment by maintainer on #41"] {
        assert_contains(&words(&html, "agenda"), text);
    }
}

/// The lowest ratio of contrast between any visible text and what is behind it.
const LOWEST_CONTRAST: &str = r#"{
    const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4)
        .reduce((sum, part, at) => sum + part * [0.2126, 0.7152, 0.0722][at], 0.05);
    const behind = (e) => getComputedStyle(e).backgroundColor.replace(/^rgba.*/, () => behind(e.parentElement));
    const ratios = [...document.querySelectorAll("body *:not(svg *)")].filter((e) => e.checkVisibility() && e.textContent)
        .map((e) => light(getComputedStyle(e).color) / light(behind(e)));
    Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)))
}"#;

/// Leaves its screenshots in `target/tmp`. `report.png` is the picture in the README.
#[test]
#[ignore = "needs chromium; .ci/run installs it and runs this"]
fn in_a_browser() {
    let repo = Repo::new().with_origin("https://github.com/example/shop");
    repo.commit(PERSON, "Instructions", &[("AGENTS.md", "# Working here\n")]);
    daily_pulls(&repo, 1..55, |number| number * number % 7 < 2);
    repo.propose_and_merge(&repo.top_finding());
    daily_pulls(&repo, 55..135, |number| number == 61);
    // The rule was broken once, long ago. Neither that nor its silence since is a thing to do this week.
    assert!(!repo.improve("agenda").success().contains("no-sleep"));
    for number in 135..139 {
        let path = format!("src/orders/quantity{number}.ts");
        let source = |call: &str| test_file(number, false) + &format!("const count{number} = {call}(field{number});\n");
        repo.open_pull(number, || {
            repo.commit(AGENT, "Read the quantity", &[(&path, &source("parseInt"))]);
            repo.commit(AGENT, "Address review feedback", &[(&path, &source("Number"))]);
        });
        repo.squash(number);
        daily_pulls(&repo, number * 5..number * 5 + 5, |_| false);
    }
    repo.note("Money is in cents, never in a float");
    repo.improve("agenda --format html --output ../picture.html").success();
    repo.note("Render <img src=x onerror=alert(1)> as text");
    repo.improve("agenda --format html --output ../report.html").success();
    let (file, mut browser) = (repo.root.with_file_name("report.html"), Chromium::start(&repo));
    let background = "getComputedStyle(document.body).backgroundColor";

    browser.emulate(1000, 1000, "light");
    browser.open(&repo.root.with_file_name("picture.html"));
    browser.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join("report.png"));

    let mut backgrounds = Vec::new();
    for (name, width, scheme) in [("light", 1000, "light"), ("dark", 1000, "dark"), ("phone", 320, "light")] {
        browser.emulate(width, 1165, scheme);
        browser.open(&file);
        browser.screenshot(&Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("report-{name}.png")));
        browser.ask("document.querySelectorAll('details').forEach((fold) => fold.open = true)");
        assert_eq!(browser.ask("document.documentElement.scrollWidth"), width, "the {name} page scrolls sideways");
        let contrast = browser.ask(LOWEST_CONTRAST).as_f64().unwrap();
        assert!(contrast >= 4.5, "the {name} page has text with a contrast of {contrast}");
        assert_eq!(browser.complaints(), Vec::<Value>::new());
        backgrounds.push(browser.ask(background));
    }
    assert_ne!(backgrounds[0], backgrounds[1]);

    // From here on, by keyboard alone.
    browser.open(&file);
    assert_eq!(browser.visible(".rule .badge"), ["Helped"]);
    browser.tab_to("#theme");
    browser.press("\r");
    assert_eq!(browser.ask(background), backgrounds[1]);

    let (findings, changes) = (browser.visible(".finding").len(), browser.visible(".change").len());
    assert!(browser.visible(".evidence").is_empty());
    browser.tab_to("[data-place='src/orders/']");
    browser.press("\r");
    let paths = browser.visible(".change .path");
    assert!(!paths.is_empty() && paths.iter().all(|path| path.starts_with("src/orders/")), "{paths:?}");
    browser.press("/");
    browser.tab_to("[type=reset]");
    browser.press("\r");
    assert_eq!((browser.visible(".finding").len(), browser.visible(".change").len()), (findings, changes));

    browser.press("/#1 waitfortimeout");
    assert_eq!(browser.visible(".place"), ["#1"]);
    assert_eq!(browser.visible(".change del"), ["await page.waitForTimeout(100);\n"]);
    browser.tab_to("[type=reset]");
    browser.press("\r/cents");
    assert_eq!(browser.visible(".finding h4"), ["Money is in cents, never in a float"]);
    browser.tab_to(".finding summary");
    browser.press("\r");
    assert_contains(&browser.visible(".evidence")[0], "noted by");
    assert_eq!(browser.complaints(), Vec::<Value>::new());

    browser.call("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&file);
    assert_eq!((browser.visible(".finding").len(), browser.visible("form, button").len()), (findings, 0));
}

impl Repo {
    fn with_origin(self, url: &str) -> Self {
        self.git(&format!("config remote.origin.url {url}"));
        self
    }
}
