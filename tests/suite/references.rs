//! `broken-reference`, judged by history.

use serde_json::Value;

use crate::harness::*;

const BUILD: &str = "#!/bin/sh\nset -e\ncompile --all\nlink --static\n";

fn broken(repo: &Repo) -> Vec<Value> {
    repo.list("agenda --class broken-reference", "items")
}

fn titles(repo: &Repo) -> Vec<String> {
    strings(&broken(repo), "title")
}

#[test]
fn a_file_is_not_said_to_have_become_what_another_was_renamed_to() {
    let repo = Repo::new();
    let settings = "model = small\nretries = 3\ntimeout = 30\n";
    let own_settings = format!("{settings}debug = on\n");
    let files = [("AGENTS.md", "Read `shop.conf`.\n"), ("shop.conf", &own_settings), ("assets/sample.conf", settings)];
    repo.commit(PERSON, "Add", &files);
    repo.git("mv assets/sample.conf assets/default.conf");
    repo.git("rm shop.conf");
    repo.commit(PERSON, "Drop the settings", &[]);
    assert_eq!(only(repo.items())["title"], "`shop.conf` is gone");
}

#[test]
fn every_kind_of_reference_is_traced_to_its_new_name() {
    for format in FORMATS {
        let repo = Repo::with(format);
        let instructions = "# Guide\n\n## Build\n\nRun `./scripts/build.sh`, `npm run lint`, `make check` or `just ship`.\n\n\
            ## Code\n\nCall `format_price()`. Read [the guide](docs/my%20guide.md) and [this](README.md#set-up).\n\n\
            @docs/style.md\n\nThe app is in `apps/web/`.\n";
        let write = |script, target, recipe, function, heading| {
            repo.write("package.json", format!(r#"{{"scripts": {{"{script}": "eslint ."}}}}"#));
            repo.write("Makefile", format!("{target}:\n\tcargo test\n"));
            repo.write("justfile", format!("{recipe}:\n  ./upload\n"));
            repo.write("money.py", format!("def {function}(cents):\n    return cents / 100\n"));
            repo.write("README.md", format!("# App\n\n## {heading}\n\nInstall it.\n"));
        };
        write("lint", "check", "ship", "format_price", "Set up");
        let files = [("scripts/build.sh", BUILD), ("docs/my guide.md", "A guide.\n"), ("docs/style.md", "Be brief.\n")];
        repo.commit(
            PERSON,
            "Add",
            &[&files[..], &[("apps/web/main.ts", "main();\n"), ("CLAUDE.md", instructions)]].concat(),
        );
        assert_eq!(titles(&repo), [""; 0]);

        write("lint:js", "verify", "release", "format_money", "Install");
        for moved in ["scripts tools", "docs handbook", "apps/web frontend"] {
            repo.git(&format!("mv {moved}"));
        }
        let commit = repo.commit(PERSON, "Reorganise", &[]);
        assert_eq!(
            titles(&repo),
            [
                "`npm run lint` is now `npm run lint:js`",
                "`make check` is now `make verify`",
                "`just ship` is now `just release`",
                "`docs/style.md` is now `handbook/style.md`",
                "`./scripts/build.sh` is now `./tools/build.sh`",
                "`format_price` is now `format_money`",
                "`docs/my%20guide.md` is now `handbook/my%20guide.md`",
                "`apps/web/` is now `frontend/`",
                "`README.md#set-up` is now `README.md#install`",
            ]
        );
        let first = &broken(&repo)[0];
        assert_eq!((text(&first["section"]), &first["line"], &first["unattended"]), ("build", &5.into(), &true.into()));
        assert_eq!(first["subject"]["cause"]["commit"], commit);
    }
}

#[test]
fn harmless_forms_raise_no_alarm_even_where_the_name_once_existed() {
    let repo = Repo::new();
    let instructions = "Builds land in `dist/app.js`.\n\nNever create `setup.py`.\n\n\
        Rebase on `origin/main`. Name tests `src/<name>.test.ts`, and send `application/json` and/or text.\n\n\
        Mail team@example.com. Use @Injectable and `@Decorator`. See `docs/planned.md`.\n\n\
        ```\nlib/\n├── lib/old.py\n```\n\nThe `helpers.py` of each package is private. `shared_name` is everywhere.\n";
    let gone = ["dist/app.js", "setup.py", "lib/old.py", "a/helpers.py"];
    gone.iter().for_each(|path| repo.write(path, format!("# {path}\ndef shared_name(): pass\n")));
    repo.commit(PERSON, "Add", &[("AGENTS.md", instructions), ("b/helpers.py", "from lib import shared_name\n")]);
    repo.git(&format!("rm {}", gone.join(" ")));
    repo.commit(PERSON, "Clean", &[(".gitignore", "/dist/\n")]);
    assert_eq!(titles(&repo), [""; 0]);
}

#[test]
fn a_file_that_became_each_persons_own_and_a_target_that_became_a_pattern_are_not_gone() {
    let repo = Repo::new();
    let instructions = "Put keys in `config/app.env`. Run `make test-unit`, `make lint` and `make docs`.\n";
    let makefile = "test-unit:\n\tunit\nlint:\n\tlint\ndocs:\n\tdocs\n";
    repo.commit(PERSON, "Add", &[("AGENTS.md", instructions), ("config/app.env", BUILD), ("Makefile", makefile)]);
    repo.git("mv config/app.env config/app.env.example");
    let makefile = "CHECKS = fmt \\\n  lint\ntest-%:\n\trun $*\n$(CHECKS):\n\trun $@\n";
    repo.commit(PERSON, "Tidy", &[(".gitignore", "*.env\n"), ("Makefile", makefile)]);
    assert_eq!(titles(&repo), ["`make docs` is gone"]);
}

#[test]
fn a_file_that_is_merely_no_longer_tracked_is_not_gone() {
    let repo = Repo::new();
    let instructions = "Read `a/local.env`, `a/excluded.env`, `cache/` and `a/removed.env`. Run `make deploy`.\n";
    for path in ["a/local.env", "a/excluded.env", "cache/x", "a/removed.env"] {
        repo.write(path, path);
    }
    repo.commit(PERSON, "Add", &[("AGENTS.md", instructions), ("Makefile", "deploy:\n\tship\n")]);
    repo.git("rm --cached a/local.env Makefile");
    repo.git("rm -r a/excluded.env cache a/removed.env");
    repo.git("commit -m Untrack");
    assert_eq!(titles(&repo).len(), 3);

    repo.write(".git/info/exclude", "excluded.env\r\n\r\n");
    repo.write("../.config/git/ignore", "cache/\n");
    assert_eq!(titles(&repo), ["`a/removed.env` is gone"]);
    assert_eq!(titles(&repo.inside("a")), ["`a/removed.env` is gone"]);
    std::fs::remove_file(repo.root.join("a/local.env")).unwrap();
    assert_eq!(titles(&repo), ["`a/local.env` is gone", "`a/removed.env` is gone"]);
}

#[test]
fn the_end_of_a_longer_path_counts_only_if_the_instructions_speak_of_its_folder() {
    for (instructions, removed, is_broken) in [
        ("Compare with `origin/main`.", "tests/repo/refs/remotes/origin/main", false),
        ("Code is in `src/`. Send `application/json`.", "src/application/json", false),
        ("Keep keys in `config/app.yml`.", "examples/shop/config/app.yml", false),
        ("Read `settings.json`.", "docs/sample/settings.json", false),
        ("Run `npm run build`.", "tests/fixtures/app/package.json", false),
        ("The app is in `web/app/`. Read `api/client.ts`.", "web/app/api/client.ts", true),
        ("Read `api/client.ts` and `api/server.ts`.", "web/app/api/client.ts", true),
        ("Under `web/`, run `app/bin/serve`.", "web/app/bin/serve", true),
        ("Read `api/client.ts`.", "src/api/client.ts", true),
    ] {
        let repo = Repo::new();
        repo.write(removed, r#"{"scripts": {"build": "tsc"}}"#);
        repo.commit(PERSON, "Add", &[("AGENTS.md", instructions), ("web/app/api/server.ts", "s\n"), ("src/x", "x\n")]);
        repo.git(&format!("rm {removed}"));
        repo.commit(PERSON, "Remove", &[]);
        assert_eq!(titles(&repo).len(), usize::from(is_broken), "{instructions}");
    }
}

#[test]
fn a_name_that_was_already_gone_when_it_was_written_is_a_near_miss() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("docs/a.md", "A\n")]);
    repo.git("rm docs/a.md");
    repo.commit(PERSON, "Remove", &[]);
    repo.commit(PERSON, "Write", &[("AGENTS.md", "See [a](docs/a.md).\n")]);
    assert_eq!(titles(&repo), [""; 0]);
    assert_contains(text(&only(repo.list("agenda --rejected", "rejected"))["reason"]), "it was not there when");
}

#[test]
fn text_is_followed_across_files_merges_and_later_edits() {
    let repo = Repo::new();
    repo.git("checkout -b topic");
    repo.commit(PERSON, "Add", &[("a/build.sh", BUILD), ("CLAUDE.md", "Run `a/build.sh`.\n")]);
    repo.git("mv a b");
    let first_move = repo.commit(PERSON, "Move", &[]);
    repo.git("checkout main");
    repo.git("merge --no-ff topic");
    let id = only(broken(&repo))["id"].clone();
    repo.git("mv b c");
    repo.commit(PERSON, "Move again", &[("CLAUDE.md", "Be brief.\n\nFirst run `a/build.sh`, then `a/build.sh -x`.\n")]);
    let item = only(broken(&repo));
    assert_eq!((&item["id"], &item["occasions"]), (&id, &2.into()));

    repo.git("mv CLAUDE.md AGENTS.md");
    std::os::unix::fs::symlink("AGENTS.md", repo.root.join("CLAUDE.md")).unwrap();
    repo.commit(PERSON, "Share the instructions", &[]);
    let item = only(broken(&repo));
    assert_eq!((text(&item["path"]), text(&item["title"])), ("AGENTS.md", "`a/build.sh` is now `c/build.sh`"));
    assert_eq!(item["subject"]["cause"]["commit"], first_move);
}

#[test]
fn a_link_breaks_when_its_own_file_moves() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("a/AGENTS.md", "See [notes](notes.md).\n"), ("a/notes.md", "Notes\n"), ("b/x", "")]);
    repo.git("mv a/AGENTS.md b/");
    repo.commit(PERSON, "Move", &[]);
    assert_eq!(titles(&repo), ["`notes.md` is now `../a/notes.md`"]);
}

#[test]
fn the_cache_changes_no_result() {
    let repo = Repo::new();
    let function = "def load_user(id):\n    return db.get(id)\n";
    let steps = [
        (&[("AGENTS.md", "Use `load_user` from `lib/a.py`.\n"), ("lib/a.py", function)][..], "", 0),
        (&[("other.txt", "unrelated\n")], "", 0),
        (&[("lib/a.py", "pass\n"), ("lib/b.py", function)], "", 0),
        (&[("lib/b.py", "pass\n")], "", 1),
        (&[("other.txt", "still unrelated\n")], "lib/a.py", 2),
        (&[("lib/c.py", function)], "", 1),
        (&[("lib/a.py", "back = 1\n")], "lib/c.py", 1),
        (&[("AGENTS.md", "Always use `load_user`.\n")], "", 1),
    ];
    for (step, (files, removed, expected)) in steps.into_iter().enumerate() {
        (!removed.is_empty()).then(|| repo.git(&format!("rm {removed}")));
        repo.commit(PERSON, "Step", files);
        assert_eq!(broken(&repo).len(), expected, "step {step}");
        assert_eq!(broken(&repo), broken(&repo.cloned(&format!("fresh{step}"), "")), "step {step}");
    }
}

#[test]
fn what_could_not_be_judged_is_named() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", "Run `a/build.sh`.\n"), ("a/build.sh", BUILD)]);
    repo.git("rm a/build.sh");
    repo.commit(PERSON, "Remove", &[("GEMINI.md", "\0")]);
    assert_eq!(titles(&repo), ["`a/build.sh` is gone"]);
    let shallow = repo.cloned("shallow", "--depth 1");
    let (state, note) = shallow.source("instructions");
    assert_eq!((titles(&shallow).len(), &*state), (0, "partial"));
    assert_contains(&note, "GEMINI.md is not text; history is too shallow to tell if 1 name ever existed");
    shallow.git("fetch --unshallow");
    assert_eq!(titles(&shallow), ["`a/build.sh` is gone"]);
}

#[test]
fn a_dead_name_is_one_finding_and_is_repaired_in_all_its_places() {
    let repo = Repo::new();
    let agents = "# Build\n\nRun `a/build.sh`.\n\n# Release\n\nFirst run `./a/build.sh`.\n";
    repo.commit(PERSON, "Add", &[("AGENTS.md", agents), ("GEMINI.md", "Use a/build.sh.\n"), ("a/build.sh", BUILD)]);
    repo.git("mv a b");
    repo.commit(PERSON, "Move", &[]);
    let finding = only(broken(&repo));
    assert_eq!((&finding["occasions"], &finding["line"]), (&3.into(), &3.into()));
    assert_eq!(finding["subject"]["also_at"], Value::from(["AGENTS.md:7", "GEMINI.md:1"]));

    let id = text(&finding["id"]);
    repo.improve(&format!("triage {id} --status dismissed --note fine")).success();
    assert_eq!(titles(&repo), [""; 0]);
    repo.improve(&format!("triage {id} --status open")).success();
    repo.improve(&format!("revise {id} --branch repair")).success();
    repo.git("merge repair");
    assert_eq!(repo.read("AGENTS.md"), agents.replace("a/build", "b/build"));
    assert_eq!(repo.read("GEMINI.md"), "Use b/build.sh.\n");
}

#[test]
fn globs_in_front_matter_and_paths_without_spaces_follow_a_rename() {
    for (path, instructions) in [
        (".claude/rules/api.md", "---\npaths:\n  - \"server/api/**/*.ts\"\n---\nValidate input.\n"),
        (".cursor/rules/api.mdc", "---\nglobs: *.sql,server/api/**/*.ts\nalwaysApply: false\n---\nValidate input.\n"),
        (".github/instructions/api.instructions.md", "---\napplyTo: \"server/api/**\"\n---\nValidate input.\n"),
        ("AGENTS.md", "注文の処理はserver/api/orders.tsにあります。\n"),
    ] {
        let repo = Repo::new();
        repo.commit(PERSON, "Add", &[(path, instructions), ("server/api/orders.ts", BUILD)]);
        repo.git("mv server backend");
        repo.commit(PERSON, "Move", &[]);
        assert_eq!(titles(&repo).len(), 1, "{path}");
        repo.improve("revise --branch repair").success();
        repo.git("merge repair");
        assert_eq!(repo.read(path), instructions.replace("server/", "backend/"));

        // To delete a file's only glob would have it loaded for every file.
        repo.git("rm -r backend");
        repo.commit(PERSON, "Remove", &[]);
        assert_eq!(only(repo.list("revise", "items"))["outcome"], "escalated", "{path}");
    }
}

#[test]
fn an_old_name_that_was_kept_beside_the_new_one_is_no_finding() {
    let repo = Repo::new();
    repo.commit(PERSON, "Add", &[("AGENTS.md", "Run `a/old-build.sh`.\n"), ("a/old-build.sh", BUILD)]);
    repo.git("mv a/old-build.sh a/make.sh");
    repo.commit(PERSON, "Rename", &[("AGENTS.md", "Run `a/make.sh`. Calling it `a/old-build.sh` breaks the build.\n")]);
    assert_eq!(titles(&repo), [""; 0]);
}

#[test]
fn a_path_and_its_short_form_are_one_finding_unless_it_is_short_for_several() {
    for (paths, expected) in [(&["src/build.sh"][..], 1), (&["src/build.sh", "src/old/build.sh"], 3)] {
        let repo = Repo::new();
        let mut agents = "# Build\n\nRun `build.sh`.\n".to_owned();
        for (index, path) in paths.iter().enumerate() {
            agents += &format!("\n# Step {index}\n\nEdit `{path}`.\n");
            repo.commit(PERSON, "Add", &[(path, BUILD)]);
        }
        repo.commit(PERSON, "Describe", &[("src/AGENTS.md", &agents)]);
        repo.git(&format!("rm {}", paths.join(" ")));
        repo.commit(PERSON, "Remove", &[]);
        assert_eq!(titles(&repo).len(), expected, "{paths:?}");
    }
}

#[test]
fn a_folder_is_not_renamed_to_one_whose_files_only_have_the_same_names() {
    let repo = Repo::new();
    let (current, next) = ("The old way to call the service.\n", "Everything is different in this version.\n");
    let agents = ("AGENTS.md", "The new pages are in `docs/next/`.\n");
    repo.commit(PERSON, "Add", &[agents, ("docs/sdk/index.md", current), ("docs/next/index.md", next)]);
    repo.git("rm -r docs/next");
    repo.commit(PERSON, "Promote", &[("docs/legacy/index.md", current), ("docs/sdk/index.md", next)]);
    assert_eq!(titles(&repo), ["`docs/next/` is gone"]);
}

#[test]
fn folders_with_one_layout_that_are_renamed_together_are_told_apart_by_their_text() {
    let repo = Repo::new();
    for noun in ["cart", "order"] {
        let file = |name: &str| format!("shop/{noun}_app/{name}.py");
        let (run, load) = (format!("run('{noun}')\n"), format!("load('{noun}')\n"));
        repo.commit(PERSON, "Add", &[(&file("__init__"), ""), (&file("run"), &run), (&file("load"), &load)]);
    }
    repo.commit(PERSON, "Describe", &[("AGENTS.md", "The orders are in `shop/order_app/`.\n")]);
    repo.git("mv shop/cart_app shop/carts");
    repo.git("mv shop/order_app shop/orders");
    repo.commit(PERSON, "Rename", &[]);
    assert_eq!(only(broken(&repo))["subject"]["cause"]["renamed_to"], "shop/orders/");
}

#[test]
fn the_entry_for_a_file_that_was_split_names_its_parts_and_is_not_deleted() {
    let repo = Repo::new();
    let parts = ["carts", "orders", "prices"].map(|name| format!("def load_{name}():\n    return read('{name}')\n"));
    let agents = ("AGENTS.md", "- `lib/store.py`: loaders\n- `lib/main.py`: the entry point\n");
    repo.commit(PERSON, "Add", &[agents, ("lib/store.py", &parts.concat()), ("lib/main.py", "run()\n")]);
    repo.git("rm lib/store.py");
    let new_files =
        [("lib/a.py", &*parts[0]), ("lib/b.py", &parts[1]), ("lib/c.py", &parts[2]), ("lib/d.py", "x = 1\n")];
    repo.commit(PERSON, "Split", &new_files);
    let finding = only(broken(&repo));
    assert_eq!(finding["subject"]["cause"]["split_into"], Value::from(["lib/a.py", "lib/b.py", "lib/c.py"]));
    assert_contains(text(&finding["detail"]), "Its text is now in lib/a.py, lib/b.py");
    assert_eq!(only(repo.list("revise", "items"))["outcome"], "escalated");
}
