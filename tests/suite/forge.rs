//! The real `gh` and `glab`, against a forge on the loopback interface.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::Command;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::comments::{comment, with};
use crate::harness::*;

/// A status, more headers, and a body.
type Answer = (u16, String, Value);

struct Forge {
    address: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Forge {
    /// `answer` is given each request's target, and how often it was asked before.
    fn start(answer: impl Fn(&str, usize) -> Answer + Send + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let forge = Self { address: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let requests = forge.requests.clone();
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let head: Vec<String> =
                    BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
                let Some(target) = head.first().and_then(|line| line.split(' ').nth(1)) else { continue };
                let mut requests = requests.lock().unwrap();
                let (status, headers, body) =
                    answer(target, requests.iter().filter(|earlier| *earlier == target).count());
                requests.push(target.into());
                let length = body.to_string().len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\nContent-Type: application/json\r\nConnection: close\r\nContent-Length: {length}\r\n{headers}\r\n{body}"
                );
            }
        });
        forge
    }

    /// A clone whose remote is named like a forge, and whose git objects come from a folder.
    fn clone_of(url: &str) -> Repo {
        let upstream = Repo::new();
        upstream.corrected_pull(7, &[("a.py", DRAFT)], &[("a.py", FIXED)]);
        let clone = upstream.cloned("clone", "");
        clone.git(&format!("remote set-url origin {url}"));
        clone.git(&format!("config url.{}.insteadOf {url}", upstream.root.display()));
        clone
    }

    /// Both proxies are this server, so that nothing can go anywhere else.
    fn command(&self, repo: &Repo, program: &str) -> Command {
        let (mut command, proxy) = (repo.command(program), format!("http://{}", self.address));
        command.env("HTTP_PROXY", &proxy).env("HTTPS_PROXY", &proxy);
        command.env("GH_NO_UPDATE_NOTIFIER", "1").env("GH_TELEMETRY", "false").env("DO_NOT_TRACK", "1");
        command
    }

    fn improve(&self, repo: &Repo, line: &str) -> Output {
        let mut command = self.command(repo, BINARY);
        Output::of(command.env("GH_TOKEN", "made-up").env("GITLAB_TOKEN", "made-up").args(split(line)))
    }

    /// Makes `glab` speak plain HTTP to this server when it is asked for `host`.
    fn configure_glab(&self, repo: &Repo, host: &str) {
        let settings = format!("    api_protocol: http\n    api_host: {}\n", self.address);
        let config = format!("check_update: false\ntelemetry: false\nhosts:\n  {host}:\n{settings}");
        repo.write("../.config/glab-cli/config.yml", config);
        Output::of(repo.command("chmod").args(["600", "../.config/glab-cli/config.yml"])).success();
    }

    fn fetch(&self, repo: &Repo) -> Value {
        serde_json::from_str(&self.improve(repo, "fetch --json").success()).unwrap()
    }

    fn asked(&self, part: &str) -> usize {
        self.requests.lock().unwrap().iter().filter(|target| target.contains(part)).count()
    }
}

/// `gh` speaks plain HTTP to this one host.
const GITHUB: &str = "https://github.localhost/example/app.git";

fn ok(body: Value) -> Answer {
    (200, String::new(), body)
}

#[test]
#[ignore = "needs gh"]
fn gh_is_paged_waited_for_and_resumed_after_a_failure() {
    let next =
        |page| format!("Link: <http://elsewhere.invalid/repositories/1/issues/comments?page={page}>; rel=\"next\"\r\n");
    let forge =
        Forge::start(move |target, earlier| match target.rsplit_once("/example/app/").map_or("", |(_, rest)| rest) {
            "issues/comments?page=2" if earlier == 0 => {
                (403, "Retry-After: 1\r\n".into(), json!({ "message": "secondary rate limit" }))
            }
            "issues/comments?page=2" => (200, next(3), json!([comment(2, 7, "We never use floats for money.")])),
            // The server fails for longer than the first run keeps trying, and once more in the second.
            "issues/comments?page=3" if earlier <= 4 => (502, String::new(), json!({ "message": "Bad Gateway" })),
            "issues/comments?page=3" => {
                let on_issue = json!({ "html_url": "https://github.com/example/app/issues/8#issuecomment-4" });
                ok(json!([
                    comment(3, 7, "Always name time units."),
                    with(comment(4, 8, "We never close on Fridays."), on_issue)
                ]))
            }
            list if list.starts_with("issues/comments") && !list.contains("since=") => {
                (200, next(2), json!([comment(1, 7, "Prefer early returns.")]))
            }
            list if list.starts_with("pulls?") => {
                ok(json!([{ "number": 7, "updated_at": "2025-06-16T00:00:00Z", "user": null }]))
            }
            list if list.starts_with("pulls/7/reviews") => {
                ok(json!([with(comment(5, 7, "Avoid default exports."), json!({ "state": "APPROVED" }))]))
            }
            _ => ok(json!([])),
        });
    let repo = Forge::clone_of(GITHUB);
    let first = forge.fetch(&repo);
    assert_eq!((&first["fetched"], &first["comments"]["new"]), (&json!([7]), &json!(2)), "{first:#}");
    assert_contains(text(&first["sources"][0]["note"]), "502");
    assert_eq!((repo.source("comments").0, forge.asked("page=2")), ("partial".into(), 2));
    let second = forge.fetch(&repo);
    assert_eq!(
        (&second["comments"]["new"], &second["comments"]["unchanged"], forge.asked("since=")),
        (&json!(2), &json!(2), 0)
    );
    assert_eq!((repo.source("comments").0, repo.conventions().len()), ("read".into(), 4));
    let tip = repo.ledger_tip();
    forge.fetch(&repo);
    assert_eq!(
        (forge.asked("since=2025-06-15T16:04:00Z"), forge.asked("/reviews"), forge.asked("elsewhere")),
        (1, 1, 0)
    );
    assert_eq!(repo.ledger_tip(), tip);
    assert!(strings(&repo.events("comment"), "command").iter().all(|command| command.starts_with("gh api ")));
}

#[test]
#[ignore = "needs gh"]
fn a_spent_rate_limit_is_named_and_what_came_before_it_is_kept() {
    let forge = Forge::start(|target, _| match target.contains("issues/7/comments") {
        true => ok(json!([comment(1, 7, "Prefer early returns.")])),
        false => {
            (403, "X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: 99999999999\r\n".into(), json!({ "message": "no" }))
        }
    });
    let repo = Forge::clone_of(GITHUB);
    forge.improve(&repo, "capture --pr 7").refusal("the rate limit is used up");
    assert_eq!(repo.conventions().len(), 1);
    assert_eq!(forge.fetch(&repo)["sources"][0]["state"], "failed");
    assert_eq!(repo.events("cursor"), Vec::<Value>::new());
}

#[test]
#[ignore = "needs glab"]
fn glab_brings_the_notes_of_members() {
    let note = |id: u32, name: &str, body: &str| json!({ "id": id, "body": body, "author": { "username": name }, "created_at": "2025-06-16T09:00:00.000Z" });
    let forge = Forge::start(move |target, earlier| {
        if target.contains("members/all") && earlier == 0 {
            (503, String::new(), json!({ "message": "Service Unavailable" }))
        } else if target.contains("members/all") {
            ok(json!([{ "username": "maintainer", "access_level": 40 }, { "username": "guest", "access_level": 10 }]))
        } else if target.contains("&page=2") {
            let position = json!({ "position": { "new_path": "a.py", "new_line": 4 } });
            ok(json!([{ "notes": [with(note(3, "maintainer", "Prefer early returns."), position)] }]))
        } else if target.contains("discussions") {
            let system = with(note(2, "maintainer", "Always added 1 commit"), json!({ "system": true }));
            (200, "X-Next-Page: 2\r\n".into(), json!([{ "notes": [note(1, "guest", "Always use tabs."), system] }]))
        } else if target.contains("projects/group%2Fapp/merge_requests") {
            ok(json!([{
                "iid": 7, "state": "merged", "title": "Add totals", "description": "Why.\n\nMade with Cursor",
                "author": { "id": 3, "username": "robin" }, "source_branch": "cursor/totals", "labels": ["ai"],
                "sha": "1".repeat(40), "squash_commit_sha": "2".repeat(40), "updated_at": "2025-06-16T10:00:00.000Z",
            }]))
        } else {
            (404, String::new(), json!({}))
        }
    });
    let repo = Forge::clone_of("git@gitlab.localhost:group/app.git");
    forge.configure_glab(&repo, "gitlab.localhost");
    let fetched = forge.fetch(&repo);
    assert_eq!(fetched["sources"][0]["state"], "read", "{fetched:#}");
    assert_eq!(
        only(repo.conventions())["subject"]["source_ref"],
        json!(["https://gitlab.localhost/group/app/-/merge_requests/7#note_3"])
    );
    let expected = json!({
        "type": "pull_request", "project": "gitlab.localhost/group/app", "number": 7, "title": "Add totals",
        "author": { "login": "robin", "id": 3, "is_bot": false }, "branch": "cursor/totals", "labels": ["ai"],
        "head": "1".repeat(40), "landed_as": "2".repeat(40), "mark_lines": ["Made with Cursor"],
        "updated_at": "2025-06-16T10:00:00Z",
    });
    let recorded = only(repo.events("pull_request"));
    assert_eq!(recorded, with(recorded.clone(), expected));
}

#[test]
#[ignore = "needs gh"]
fn a_closed_pull_request_is_recorded_once_without_its_description_and_can_be_purged() {
    let token = format!("ghp_{}", "a1B2".repeat(9));
    let body = format!("A private plan.\n\nGenerated with Codex, using {token}");
    let forge = Forge::start(move |target, earlier| {
        if !target.contains("/pulls?") {
            return ok(json!([]));
        }
        let merged = json!({
            "number": 7, "state": "closed", "title": "Add totals", "body": body, "labels": [{ "name": "codex" }],
            "user": { "login": "Copilot", "id": 198982749, "type": "Bot" }, "merged_at": "2025-06-16T00:00:00Z",
            "head": { "ref": "codex/totals", "sha": "1".repeat(40) }, "merge_commit_sha": "2".repeat(40),
            "updated_at": format!("2025-06-16T00:0{earlier}:00Z"),
        });
        ok(json!([with(merged.clone(), json!({ "number": 8, "state": "open" })), merged]))
    });
    let repo = Forge::clone_of(GITHUB);
    assert_eq!(forge.fetch(&repo)["pull_requests"], 1);
    assert_eq!(forge.fetch(&repo)["pull_requests"], 0);
    let expected = json!({
        "type": "pull_request", "project": "github.localhost/example/app", "number": 7, "title": "Add totals",
        "author": { "login": "Copilot", "id": 198982749, "is_bot": true }, "branch": "codex/totals",
        "labels": ["codex"], "head": "1".repeat(40), "landed_as": "2".repeat(40),
        "mark_lines": ["Generated with Codex, using [redacted]"], "updated_at": "2025-06-16T00:00:00Z",
    });
    let recorded = only(repo.events("pull_request"));
    assert_eq!(recorded, with(recorded.clone(), expected));
    repo.improve("purge --text codex/totals").success();
    forge.fetch(&repo);
    assert_eq!(repo.events("pull_request"), Vec::<Value>::new());
}

/// A forge with one comment by a private member, who looks like an outsider to the first `by_ci` readings.
fn forge_with_a_private_member(by_ci: usize) -> Forge {
    let readings = Mutex::new(0);
    Forge::start(move |target, _| {
        let mut readings = readings.lock().unwrap();
        if target.ends_with("/user") {
            *readings += 1;
            if *readings <= by_ci {
                return (403, String::new(), json!({ "message": "Resource not accessible by integration" }));
            }
            return ok(json!({ "login": "robin" }));
        }
        if !target.contains("issues/comments") {
            return ok(json!([]));
        }
        let association = if *readings <= by_ci { "CONTRIBUTOR" } else { "MEMBER" };
        let author = json!({ "user": { "login": "private" }, "author_association": association });
        let mut comments = vec![with(comment(1, 7, "Never use floats for money."), author), comment(9, 7, "Thanks")];
        let since = target.split_once("since=").map_or("", |(_, since)| since);
        comments.retain(|comment| text(&comment["updated_at"]) >= since);
        ok(json!(comments))
    })
}

fn fetch_in_ci(forge: &Forge, repo: &Repo) -> Value {
    let mut command = forge.command(repo, BINARY);
    command.env("CI", "true").env("GH_TOKEN", "made-up").args(["fetch", "--json"]);
    serde_json::from_str(&Output::of(&mut command).success()).unwrap()
}

#[test]
#[ignore = "needs gh"]
fn a_ci_token_does_not_move_the_teams_cursor_past_a_private_member() {
    let forge = forge_with_a_private_member(2);
    let ci = Forge::clone_of(GITHUB);
    assert_eq!(fetch_in_ci(&forge, &ci)["comments"]["skipped"]["outsiders"], 1);
    assert_eq!(fetch_in_ci(&forge, &ci)["comments"]["skipped"]["outsiders"], 0, "CI read the same comments again");
    ci.improve("sync").success();

    let upstream = ci.beside("repo");
    let member = upstream.cloned("member", "");
    member.git(&format!("remote set-url origin {GITHUB}"));
    member.git(&format!("config url.{}.insteadOf {GITHUB}", upstream.root.display()));
    let comments = &forge.fetch(&member)["comments"];
    assert_eq!((&comments["new"], &comments["unchanged"]), (&json!(1), &json!(1)));
    assert_eq!(only(member.conventions())["title"], "Never use floats for money.");
}

#[test]
#[ignore = "needs gh"]
fn naming_a_reviewer_reads_the_comments_that_were_left_out() {
    let forge = forge_with_a_private_member(usize::MAX);
    let repo = Forge::clone_of(GITHUB);
    fetch_in_ci(&forge, &repo);
    assert_eq!(repo.conventions(), Vec::<Value>::new());
    repo.git("config improve.reviewer private");
    assert_eq!(fetch_in_ci(&forge, &repo)["comments"]["new"], 1);
    assert_eq!(repo.conventions().len(), 1);
}

#[test]
#[ignore = "needs gh"]
fn a_failure_to_read_is_named_even_when_earlier_comments_are_here() {
    let forge = Forge::start(|_, _| (401, String::new(), json!({ "message": "Bad credentials" })));
    let repo = Forge::clone_of(GITHUB);
    repo.capture_comments(comment(1, 7, "Prefer early returns.").to_string());
    assert_contains(&forge.improve(&repo, "agenda --fetch").success(), "Could not read: review comments: gh failed");
}

#[test]
#[ignore = "needs gh and ssh"]
fn an_ssh_alias_and_its_port_lead_to_the_forges_host() {
    let forge = Forge::start(|target, _| match target.contains("github.localhost/repos/example/app/issues/7") {
        true => ok(json!([comment(1, 7, "Prefer early returns.")])),
        false => ok(json!([])),
    });
    let repo = Forge::clone_of(GITHUB);
    // The real ssh finds its configuration by the account's home folder, whatever HOME says.
    repo.write("../ssh_config", "Host Work github.com-work\n  HostName ssh.github.localhost\n  Port 443\n");
    repo.write_script("../bin/ssh", "#!/bin/sh\nPATH=${PATH#*:} exec ssh -F \"$HOME/ssh_config\" \"$@\"\n");
    for url in ["Work:example/app", "git@github.com-work:example/app.git", "ssh://git@Work:2222/example/app.git"] {
        repo.git(&format!("remote set-url origin {url}"));
        let script = "PATH=$HOME/bin:$PATH GH_TOKEN=made-up git improve capture --pr 7 --dry-run";
        assert_contains(&Output::of(forge.command(&repo, "sh").args(["-c", script])).success(), "1 new comment");
    }
}

#[test]
#[ignore = "needs gh"]
fn gh_is_sent_to_the_port_of_the_web_site() {
    let forge = Forge::start(|_, _| (403, String::new(), json!({})));
    let repo = Forge::clone_of("https://github.invalid:8443/example/app.git");
    let mut command = forge.command(&repo, BINARY);
    Output::of(command.env("GH_ENTERPRISE_TOKEN", "made-up").args(["capture", "--pr", "7"])).refusal("gh failed");
    // The server sees only the request to its proxy for a tunnel.
    assert_eq!(forge.asked("github.invalid:8443"), 1);
}

#[test]
#[ignore = "needs glab"]
fn the_gitlab_template_reads_comments_and_shares_them() {
    for host in ["code.localhost", "code.localhost:8443"] {
        let forge = Forge::start(|target, _| {
            if target.contains("members/all") {
                ok(json!([{ "username": "maintainer", "access_level": 40 }]))
            } else if target.contains("discussions") {
                let note = json!({ "id": 1, "body": "Prefer early returns.", "author": { "username": "maintainer" } });
                ok(json!([{ "notes": [note] }]))
            } else {
                ok(json!([{ "iid": 7, "state": "opened", "updated_at": "2025-06-16T10:00:00Z" }]))
            }
        });
        let project = format!("https://{host}/group/app");
        let repo = Forge::clone_of(&format!("{project}.git"));
        forge.configure_glab(&repo, host);
        let (_, script) = include_str!("../../hooks/gitlab-ci.yml").split_once("\n  script:\n").unwrap();
        let mut job = forge.command(&repo, "sh");
        job.env("CI", "true").env("CI_SERVER_URL", format!("https://{host}")).env("CI_PROJECT_URL", project);
        Output::of(job.env("GIT_IMPROVE_TOKEN", "made-up").args(["-ec", &script.replace("    - ", "")])).success();
        assert_eq!(only(repo.beside("repo").conventions())["title"], "Prefer early returns.", "{host}");
    }
}

#[test]
fn without_gh_or_a_forge_the_heads_still_come() {
    let repo = Forge::clone_of(GITHUB);
    Output::of(repo.command("sh").args(["-c", "mkdir ../bin && ln -s \"$(command -v git)\" ../bin/"])).success();
    let without_gh = |line| Output::of(repo.command(BINARY).env("PATH", repo.root.join("../bin")).args(split(line)));
    assert_contains(&without_gh("fetch").success(), "gh is not installed");
    assert_eq!((repo.corrections().len(), repo.source("comments").0), (1, "absent".into()));
    assert_contains(&without_gh("agenda --fetch").success(), "Could not read: review comments: gh is not installed");
    without_gh("capture --pr 7").refusal("gh is not installed");
    assert_contains(&repo.beside("repo").cloned("plain", "").improve("fetch").success(), "not on GitHub or GitLab");
}

#[test]
fn an_enterprise_host_is_known_by_a_setting_or_by_ghs_own_variable() {
    let repo = Forge::clone_of("git@code.invalid:example/app.git");
    let script = format!(
        "#!/bin/sh\ncase \"$*\" in *issues/7*--hostname\\ code.invalid*) echo '[{}]';; *) echo [];; esac\n",
        comment(1, 7, "Avoid globals.")
    );
    repo.write_script("../bin/gh", &script);
    let capture = |start: &str| {
        Output::of(repo.command("sh").args(["-c", &format!("PATH=../bin:$PATH {start} improve capture --pr 7")]))
    };
    capture("GH_HOST=other.invalid git").refusal("not on GitHub or GitLab");
    assert_contains(&capture("GH_HOST=code.invalid git").success(), "1 new comment");
    assert_contains(&capture("git -c improve.forge=github").success(), "1 already here");
}

#[test]
fn only_a_missing_discussion_is_taken_for_a_deleted_merge_request() {
    for (missing, state) in [("discussions", "read"), ("members/all", "partial")] {
        let repo = Forge::clone_of("git@gitlab.localhost:group/app.git");
        let script = r#"#!/bin/sh
case "$*" in
*MISSING*) printf 'HTTP/2.0 404 Not Found\n\n{}'; echo 'glab: Not found' >&2; exit 1;;
*) echo '[{"iid": 7, "updated_at": "2025-06-16T10:00:00Z"}]';;
esac
"#;
        repo.write_script("../bin/glab", &script.replace("MISSING", missing));
        Output::of(repo.command("sh").args(["-c", "PATH=../bin:$PATH git improve fetch"])).success();
        assert_eq!(repo.source("comments").0, state);
    }
}
