//! However git stores the objects, the agenda is the same.

use std::path::PathBuf;

use crate::harness::*;

const REPORT: &str = "corrections --json";

impl Repo {
    fn report_afresh(&self) -> Output {
        let _ = std::fs::remove_dir_all(self.root.join(".git/improve"));
        self.improve(REPORT)
    }

    fn pack(&self) -> PathBuf {
        let mut files = self.root.join(".git/objects/pack").read_dir().unwrap().map(|entry| entry.unwrap().path());
        files.find(|path| path.extension().unwrap() == "pack").unwrap()
    }
}

/// Twelve corrections to a file that is large enough for its deltas to copy from beyond 64 KiB.
fn corrected_often() -> Repo {
    let repo = Repo::new();
    let mut source: String = (0..4000).map(|number| format!("total_{number} = cost({number})\n")).collect();
    repo.commit(PERSON, "Start", &[("app.py", &source)]);
    for round in 0..12 {
        let (old, draft) = (format!("cost({})", round * 333), format!("guess({round}, rough)"));
        source = source.replace(&old, &draft);
        repo.commit(AGENT, "Draft", &[("app.py", &source)]);
        source = source.replace(&draft, &format!("price({round}, exact=True)"));
        repo.commit(PERSON, "fix", &[("app.py", &source)]);
    }
    assert_eq!(repo.corrections().len(), 12);
    repo
}

#[test]
fn deltas_by_offset_and_by_id_read_as_loose_objects_do() {
    let repo = corrected_often();
    let loose = repo.report_afresh().success();
    for by_offset in [true, false] {
        repo.git(&format!("-c repack.useDeltaBaseOffset={by_offset} repack -adf --window=2 --depth=50"));
        assert!(repo.git(&format!("verify-pack --stat-only {}", repo.pack().display())).contains("chain length = 2"));
        assert_eq!(repo.report_afresh().success(), loose);
    }
}

#[test]
fn damage_to_a_pack_is_named_or_changes_nothing() {
    let repo = corrected_often();
    repo.git("repack -adf");
    let (pack, whole) = (repo.pack(), repo.report_afresh().success());
    let intact = std::fs::read(&pack).unwrap();
    let mut noticed = 0;
    for part in 1..20 {
        let mut bytes = intact.clone();
        bytes[intact.len() * part / 20] ^= 0x55;
        std::fs::remove_file(&pack).unwrap();
        std::fs::write(&pack, bytes).unwrap();
        let output = repo.report_afresh();
        if output.stdout != whole {
            assert!(
                output.code == Some(2) || output.stdout.contains("\"partial\""),
                "{}{}",
                output.stdout,
                output.stderr
            );
            noticed += 1;
        }
    }
    assert!(noticed > 0);
}
