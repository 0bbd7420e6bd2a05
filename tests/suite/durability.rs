//! Nothing that was acknowledged is lost, whatever happens to the writer.

use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Instant;

use crate::harness::*;

fn triage_notes(repo: &Repo) -> Vec<String> {
    strings(&repo.events("triage"), "note")
}

#[test]
fn eight_writers_lose_none_of_two_hundred_notes() {
    for format in FORMATS {
        let repo = Repo::with(format);
        let id = repo.note("Use cents");
        let writer = |writer: usize| {
            let script =
                format!("for n in $(seq 25); do git improve triage {id} --note {writer}-$n >/dev/null || exit; done");
            repo.command("sh").args(["-c", &script]).spawn().unwrap()
        };
        let writers: Vec<_> = (0..8).map(writer).collect();
        writers.into_iter().for_each(|mut writer| assert!(writer.wait().unwrap().success()));
        assert_eq!(only(repo.items())["notes"].as_array().unwrap().len(), 200);
    }
}

#[test]
fn two_hundred_kills_leave_every_acknowledged_record() {
    for format in FORMATS {
        let remote = Repo::with(format).cloned("remote", "--bare");
        // The server outlives a client that is killed, as a real one does.
        let repo = remote.cloned(
            "clone",
            &format!("{} -c 'remote.origin.receivepack=setsid git-receive-pack'", format.split(' ').next().unwrap()),
        );
        let id = repo.note("Use cents");
        let (mut acknowledged, mut seed, mut killed) = (Vec::new(), 7u64, 0);
        let mut spans = [std::time::Duration::ZERO; 3];
        for round in 0.. {
            let line = [format!("triage {id} --note n{round}"), "capture".into(), "sync".into()][round % 3].clone();
            if line == "capture" {
                let path = format!("f{round}.py");
                repo.commit(AGENT, "Draft", &[(&path, DRAFT)]);
                repo.commit(PERSON, "fix", &[(&path, FIXED)]);
                repo.git("push origin HEAD");
            }
            let started = Instant::now();
            let mut child = repo
                .command(BINARY)
                .args(split(&line))
                .stdout(Stdio::null())
                .stderr(Stdio::null())
                .process_group(0)
                .spawn()
                .unwrap();
            // Some runs go undisturbed, which shows how long there is to aim at.
            let is_spared = round % 30 < 3;
            if !is_spared {
                seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
                std::thread::sleep(spans[round % 3].mul_f64((seed >> 40) as f64 / f64::from(1 << 24)));
                Command::new("sh").args(["-c", &format!("kill -KILL -{}", child.id())]).output().unwrap();
            }
            let status = child.wait().unwrap();
            assert!(status.code().is_none_or(|code| code == 0), "{line}: {status}");
            spans[round % 3] = if is_spared { started.elapsed() } else { spans[round % 3] };
            acknowledged.extend((status.success() && round % 3 == 0).then(|| format!("n{round}")));
            killed += usize::from(!status.success());
            if killed == 100 {
                break;
            }
        }
        for command in ["capture", "sync"] {
            repo.improve(command).success();
        }
        for place in [&repo, &remote] {
            place.git("fsck --strict");
            let notes = triage_notes(place);
            assert!(acknowledged.iter().all(|note| notes.contains(note)));
            assert_eq!(place.events("correction").len(), repo.corrections().len());
        }
    }
}

#[test]
fn a_lock_left_by_a_dead_writer_is_cleared() {
    let repo = Repo::new();
    repo.note("First");
    let lock = std::fs::File::create(repo.root.join(".git/refs/improve/log.lock")).unwrap();
    lock.set_modified(std::time::UNIX_EPOCH).unwrap();
    repo.note("Second");
    assert_eq!(repo.items().len(), 2);
}

#[test]
fn a_disk_that_takes_no_more_is_an_error_and_no_loss() {
    for format in FORMATS {
        let repo = Repo::with(format);
        let id = repo.note("Use cents");
        repo.sleepy_pulls(1..=3);
        let tip = repo.ledger_tip();
        for command in [format!("triage {id} --note lost"), "capture".into()] {
            let script = format!("trap '' XFSZ; ulimit -f 0; exec git-improve {command}");
            Output::of(repo.command("sh").args(["-c", &script])).refusal("cannot write");
        }
        assert_eq!(repo.ledger_tip(), tip);
        repo.git("fsck --strict");
        repo.improve(&format!("triage {id} --note kept")).success();
        assert_eq!(triage_notes(&repo), ["kept"]);
    }
}
