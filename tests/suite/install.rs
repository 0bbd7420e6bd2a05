//! What a new user sets up: help, the man page and completion, in the real programs.

use std::io::{Read, Write};
use std::process::Stdio;

use crate::harness::*;

#[test]
fn help_is_grouped_and_says_how_to_get_the_man_page() {
    let nowhere = Repo::nowhere();
    let help = nowhere.git("improve -h");
    let headings: Vec<&str> = help.lines().filter(|line| line.ends_with(':')).collect();
    assert_eq!(headings, ["Every week:", "Rules and repairs:", "With a model:", "Evidence:", "Set-up:", "Options:"]);
    for text in ["Every week:\n  agenda ", "--no-pager", "git improve man --install"] {
        assert_contains(&help, text);
    }
    assert_contains(&nowhere.git("improve help rules retire"), "Example:\n  git improve rules retire ");
}

#[test]
fn set_up_commands_write_only_when_asked() {
    let home = Repo::nowhere();
    for (command, start) in [("man", ".ie"), ("completions zsh", "#compdef git-improve")] {
        let printed = home.improve(command).success();
        assert!(printed.starts_with(start), "{printed}");
        let folder = if command == "man" { "pages" } else { "" };
        let planned = home.json(&format!("{command} --dry-run --install {folder}"));
        assert!(!std::path::Path::new(text(&planned["path"])).exists());
        home.improve(&format!("{command} --install {folder}")).success();
        assert_eq!(home.read(text(&planned["path"])), printed);
    }
    home.improve("completions").refusal("which shell");
    home.write("file", "");
    home.improve("man --install file").refusal("cannot write");
}

/// Runs a script with the program where `cargo install` leaves it.
fn installed(home: &Repo, script: &str) -> std::process::Command {
    let bin = home.beside(".cargo/bin").root;
    if !bin.exists() {
        std::fs::create_dir_all(&bin).unwrap();
        std::os::unix::fs::symlink(BINARY, bin.join("git-improve")).unwrap();
    }
    let mut command = home.command("sh");
    command.args(["-c", &format!("PATH=\"$HOME/.cargo/bin:$PATH\"; {script}")]);
    command
}

#[test]
#[ignore = "needs man; .ci/run installs it and runs this"]
fn git_opens_the_man_page() {
    let home = Repo::nowhere();
    let run = |script: &str| Output::of(&mut installed(&home, script));
    assert_ne!(run("git improve --help").code, Some(0));
    assert_contains(&run("git improve man --install elsewhere").stderr, "export MANPATH=");
    assert_contains(&run("git improve man --install").stderr, "Now try");
    let page = run("MANOPT=--warnings MANWIDTH=200 git improve --help");
    assert_eq!(page.stderr, "");
    for text in ["COMMANDS: EVERY WEEK", "git improve rules retire", "--rejected", "EXIT STATUS"] {
        assert_contains(&page.stdout, text);
    }
}

/// What each line becomes when it is typed at a shell's prompt, followed by Tab.
fn completed(home: &Repo, shell: &str, lines: &[&str]) -> Vec<String> {
    let mut command = installed(home, &format!("exec timeout 120 script -qec '{shell}' /dev/null"));
    let mut terminal = command.env("TERM", "vt100").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut keys, mut screen) = (terminal.stdin.take().unwrap(), terminal.stdout.take().unwrap());
    let mut wait_for_prompt = |number: usize| {
        let (mut seen, mut byte) = (Vec::new(), [0]);
        while !seen.ends_with(format!("ready{number}>").as_bytes()) {
            assert_eq!(screen.read(&mut byte).unwrap(), 1, "{shell} ended:\n{}", String::from_utf8_lossy(&seen));
            seen.extend(byte);
        }
    };
    home.write("typed", "");
    for (number, line) in lines.iter().enumerate() {
        wait_for_prompt(number);
        // Control-A goes to the start of the line, to record it instead of running it.
        write!(keys, "{line}\t\x01echo >>typed \r").unwrap();
    }
    wait_for_prompt(lines.len());
    writeln!(keys, "exit").unwrap();
    std::io::copy(&mut screen, &mut std::io::sink()).unwrap();
    terminal.wait().unwrap();
    home.read("typed").lines().map(Into::into).collect()
}

#[test]
#[ignore = "needs bash-completion, zsh and fish; .ci/run installs them and runs this"]
fn three_shells_complete_git_improve() {
    let cases = [
        ("git impr", "git improve"),
        ("git improve ag", "git improve agenda"),
        ("git improve agenda --rej", "git improve agenda --rejected"),
        ("git improve agenda --format ht", "git improve agenda --format html"),
        ("git improve agenda --format=ht", "git improve agenda --format=html"),
        ("git improve rules ret", "git improve rules retire"),
        ("git improve rules retire --rea", "git improve rules retire --reason"),
        ("git -C . improve hooks un", "git -C . improve hooks uninstall"),
        ("git improve corrections READ", "git improve corrections README.md"),
        ("git-improve tri", "git-improve triage"),
    ];
    let (repo, count) = (Repo::new(), "ready$(grep -c . typed)>");
    repo.write("../.bashrc", format!(". /usr/share/bash-completion/bash_completion\nPS1='{count}'\n"));
    let zshrc = "fpath=(~/.local/share/zsh/site-functions $fpath)\nautoload compinit; compinit -u\nsetopt promptsubst";
    repo.write("../.zshrc", format!("{zshrc}\nbindkey -e\nPS1='{count}'\n"));
    repo.write("../.config/fish/config.fish", format!("function fish_prompt; echo \"{count}\"; end\n"));
    // Without this folder, fish starts to read every man page in the background.
    repo.write("../.local/share/fish/generated_completions/none", "");
    for shell in ["bash", "zsh", "fish"] {
        repo.improve(&format!("completions {shell} --install")).success();
        let lines = completed(&repo, shell, &cases.map(|case| case.0));
        let lines: Vec<&str> = lines.iter().map(|line| line.trim_end_matches('=')).collect();
        assert_eq!(lines, cases.map(|case| case.1), "in {shell}");
    }
}
