//! The terminal: results on stdout, everything else on stderr, with colour, pager and progress as git has them.

use std::borrow::Cow;
use std::io::{ErrorKind, IsTerminal, Write};
use std::ops::RangeInclusive;
use std::process::{Command, ExitCode, Stdio};
use std::sync::OnceLock;
use std::time::{Duration, Instant};

use anyhow::Result;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use serde::Serialize;

use crate::domain::words::{is_deceptive, shorten};
use crate::domain::{Refusal, Source, SourceState};
use crate::git::Config;
use crate::history::Progress;
use crate::report::{self, Page, plain};
use crate::workspace::{self, Workspace};

/// Work that ends sooner shows no progress at all.
const PROGRESS_DELAY: Duration = Duration::from_millis(300);
/// This many characters are kept of each end of a very long line of a message.
const MESSAGE_END_CHARS: usize = 300;
/// Narrower text could not be laid out, and wider text is hard to read.
const WIDTHS: RangeInclusive<usize> = 40..=120;
/// The exit code for a refusal or an error. The code 1 is kept for a gate that says no.
const ERROR_EXIT_CODE: u8 = 2;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Colour {
    Always,
    Auto,
    Never,
}

pub struct Ui {
    colour: Option<Colour>,
    pager: Option<String>,
    may_page: bool,
    quiet: bool,
    started: Instant,
    bar: OnceLock<ProgressBar>,
}

impl Ui {
    pub fn new(colour: Option<Colour>, may_page: bool, quiet: bool) -> Self {
        Self { colour, pager: None, may_page, quiet, started: Instant::now(), bar: OnceLock::new() }
    }

    /// Takes what the flags left open from the user's git config.
    pub fn configure(&mut self, config: &Config) {
        let configured = config.get("color.improve").or_else(|| config.get("color.ui")).map(|value| match value {
            "always" => Colour::Always,
            _ if value == "never" || Config::boolean(value) == Some(false) => Colour::Never,
            _ => Colour::Auto,
        });
        self.colour = self.colour.or(configured);

        // As in git, `pager.improve` is either a boolean or a command, and GIT_PAGER outranks the config.
        let for_this_command = config.get("pager.improve");
        self.may_page &= for_this_command.and_then(Config::boolean) != Some(false);
        let configured =
            for_this_command.filter(|value| Config::boolean(value).is_none()).or_else(|| config.get("core.pager"));
        let pager =
            std::env::var("GIT_PAGER").ok().or(configured.map(str::to_owned)).or_else(|| std::env::var("PAGER").ok());
        self.pager = Some(pager.unwrap_or_else(|| "less".into())).filter(|pager| !matches!(pager.trim(), "" | "cat"));
    }

    pub fn page(&self) -> Page {
        let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
        let to_a_person = std::io::stdout().is_terminal() || is_set("GIT_PAGER_IN_USE");
        let mut page = Page::new(match self.colour.unwrap_or(Colour::Auto) {
            Colour::Auto => to_a_person && !is_set("NO_COLOR") && std::env::var("TERM").as_deref() != Ok("dumb"),
            choice => choice == Colour::Always,
        });
        if let Some(columns) = terminal_columns() {
            page.width = columns.clamp(*WIDTHS.start(), *WIDTHS.end());
        }
        page
    }

    /// Prints a result, through the pager on a terminal.
    pub fn show(&self, page: &Page) -> Result<()> {
        self.finish();
        let pager = self.pager.as_deref().filter(|_| self.may_page && std::io::stdout().is_terminal());
        if let Some(pager) = pager
            && run_pager(pager, page.as_str())
        {
            return Ok(());
        }
        self.print(page.as_str())
    }

    /// Prints a result directly.
    pub fn print(&self, text: &str) -> Result<()> {
        self.finish();
        let mut stdout = anstream::AutoStream::always(std::io::stdout().lock());
        match stdout.write_all(escape_beyond_ascii(text).as_bytes()).and_then(|()| stdout.flush()) {
            Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                Err(anyhow::anyhow!("cannot write the output: {error}"))
            }
            _ => Ok(()),
        }
    }

    /// Writes a result to the file that the user named.
    pub fn write_file(&self, file: &std::path::Path, text: &str) -> Result<()> {
        // Outside a repository there is no tracked symbolic link that could redirect the write.
        if let Ok(repo) = workspace::open_repository() {
            repo.ensure_no_way_out(file)?;
        }
        std::fs::write(file, &*escape_beyond_ascii(text)).map_err(|error| {
            Refusal::new(format!("cannot write {}: {error}", file.display()), "name a file in a folder that exists")
        })?;
        self.status(format!("Wrote {}", file.display()));
        Ok(())
    }

    pub fn json(&self, value: &impl Serialize) -> Result<()> {
        self.print(&Self::to_json(value)?)
    }

    /// One JSON object, with the schema version first.
    pub fn to_json(value: &impl Serialize) -> Result<String> {
        #[derive(Serialize)]
        struct Versioned<T> {
            schema: u32,
            #[serde(flatten)]
            value: T,
        }
        Ok(serde_json::to_string_pretty(&Versioned { schema: 1, value })? + "\n")
    }

    /// Says how things are going, unless asked to be quiet.
    pub fn status(&self, text: impl AsRef<str>) {
        if !self.quiet {
            self.write_to_stderr("", text.as_ref());
        }
    }

    /// Says what is about to happen, and asks whether to go on.
    pub fn confirm(&self, plan: &str) -> Result<bool> {
        self.write_to_stderr("", plan);
        let no_terminal = || Refusal::new("there is no terminal to ask in", "add --yes to start without a question");
        anyhow::ensure!(std::io::stdin().is_terminal(), no_terminal());
        write!(std::io::stderr(), "Start? [y/N] ")?;
        let mut answer = String::new();
        std::io::stdin().read_line(&mut answer)?;
        Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
    }

    pub fn warn(&self, text: impl AsRef<str>) {
        self.write_to_stderr("warning: ", text.as_ref());
    }

    /// Names what was not read, beside a result that would otherwise pass for complete.
    pub fn warn_of_gaps(&self, sources: &[Source]) {
        let mut page = Page::new(false);
        let gaps: Vec<Source> = sources.iter().filter(|source| source.state != SourceState::Read).cloned().collect();
        report::sources::render(&mut page, &gaps, false);
        for gap in page.as_str().lines() {
            self.warn(gap);
        }
    }

    pub fn fail(&self, error: &anyhow::Error) -> ExitCode {
        self.write_to_stderr("error: ", &format!("{error:#}"));
        if let Some(refusal) = error.chain().find_map(|cause| cause.downcast_ref::<Refusal>()) {
            self.write_to_stderr("hint: ", &refusal.hint);
        }
        ExitCode::from(ERROR_EXIT_CODE)
    }

    fn write_to_stderr(&self, label: &str, text: &str) {
        self.finish();
        let lines: Vec<_> =
            text.trim_end_matches(' ').split('\n').map(|line| plain(&without_middle(line)).into_owned()).collect();
        // If stderr is closed, there is nowhere left to report that.
        let _ = writeln!(std::io::stderr(), "{label}{}", lines.join("\n"));
    }

    pub fn shows_progress(&self) -> bool {
        !self.quiet && std::io::stderr().is_terminal()
    }

    fn reveal_when_slow(&self, bar: &ProgressBar) {
        if bar.is_hidden() && self.started.elapsed() >= PROGRESS_DELAY {
            bar.set_draw_target(ProgressDrawTarget::stderr());
        }
    }
}

/// As in git, `COLUMNS` outranks the size of the terminal.
fn terminal_columns() -> Option<usize> {
    if let Some(columns) = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok()) {
        return Some(columns);
    }
    terminal_size::terminal_size_of(std::io::stdout()).map(|(width, _)| width.0.into())
}

/// Opens the repository around the current directory at HEAD, and takes the terminal's settings from its config.
pub fn open_workspace(ui: &mut Ui) -> Result<Workspace> {
    let repo = workspace::open_repository()?;
    ui.configure(&repo.config());
    Workspace::of(repo)
}

impl Progress for Ui {
    fn stage(&self, name: &'static str, total: usize) {
        log::debug!("stage: {name}");
        if self.shows_progress() {
            let bar = self.bar.get_or_init(ProgressBar::hidden);
            let template = if total == 0 { "{msg}…" } else { "{msg}: {percent:>3}% ({pos}/{len})" };
            bar.set_style(ProgressStyle::with_template(template).expect("the template is valid"));
            bar.reset();
            bar.set_length(total as u64);
            self.reveal_when_slow(bar);
            bar.set_message(name);
        }
    }

    fn advance(&self) {
        if let Some(bar) = self.bar.get() {
            self.reveal_when_slow(bar);
            bar.inc(1);
        }
    }

    fn finish(&self) {
        if let Some(bar) = self.bar.get() {
            bar.finish_and_clear();
        }
    }
}

/// Escapes the control characters beyond ASCII, which JSON leaves alone and a terminal obeys. It uses JSON's own `\u`
/// escapes, so JSON output keeps its meaning.
fn escape_beyond_ascii(text: &str) -> Cow<'_, str> {
    let is_unsafe = |c: char| c > '~' && is_deceptive(c);
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let escape = |c: char| c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect();
    text.chars().map(|c| if is_unsafe(c) { escape(c) } else { c.to_string() }).collect()
}

/// Cuts the middle out of a very long line. An error may quote input of any length, and say what is wrong with it at
/// either end.
fn without_middle(line: &str) -> String {
    match line.char_indices().nth_back(MESSAGE_END_CHARS).filter(|(end, _)| *end > MESSAGE_END_CHARS) {
        Some((end, _)) => shorten(&line[..end], MESSAGE_END_CHARS) + &line[end..],
        None => line.into(),
    }
}

/// Returns false if the pager could not be run, so that the text is not lost.
fn run_pager(pager: &str, text: &str) -> bool {
    const NOT_FOUND: i32 = 127;
    let mut command = Command::new("sh");
    command
        .args(["-c", &format!("command -v \"$1\" >/dev/null || exit {NOT_FOUND}; {pager}"), "sh"])
        .stdin(Stdio::piped());
    // The shell first checks that the pager exists, if it is a plain word. Otherwise it looks for `sh`, which does.
    let program = pager.split_whitespace().next().filter(|word| word.chars().all(char::is_alphanumeric));
    command.arg(program.unwrap_or("sh"));
    for (name, default) in [("LESS", "FRX"), ("LV", "-c")] {
        command.env(name, std::env::var_os(name).unwrap_or_else(|| default.into()));
    }
    let Ok(mut child) = command.spawn() else { return false };
    if let Some(mut stdin) = child.stdin.take() {
        // A reader who quits early closes the pipe, which is no error.
        let _ = stdin.write_all(text.as_bytes());
    }
    child.wait().is_ok_and(|status| status.code() != Some(NOT_FOUND))
}
