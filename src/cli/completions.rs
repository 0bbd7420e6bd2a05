//! `git improve completions`.

use std::path::PathBuf;

use anyhow::Result;
use clap_complete::Shell as Generator;

use super::install::{install, print, users_folder};
use super::output::OutputFlags;
use super::ui::Ui;
use crate::domain::{Refusal, spelled_enum};

/// Print or install the script that completes `git improve` in your shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  git improve completions zsh --install")]
pub struct Args {
    /// The shell [default: the one that SHELL names]
    shell: Option<Shell>,

    /// Write it where the shell looks for your own completions
    #[arg(long)]
    install: bool,

    #[command(flatten)]
    output: OutputFlags,
}

spelled_enum! {
    pub enum Shell {
        Bash = "bash",
        Zsh = "zsh",
        Fish = "fish",
    }
}

/// clap's bash script does not work for a name with a hyphen, so it is generated under this name.
const BASH_STAND_IN: &str = "git_improve_words";

const BASH_BRIDGE: &str = r#"
complete -r git_improve_words

# Git's own completion calls this for `git improve`, and bash calls it for `git-improve`.
_git_improve() {
    local start=0
    if [[ ${COMP_WORDS[0]} != *git-improve ]]; then
        start=${__git_cmd_idx:-1}
    fi
    local COMP_CWORD=$((COMP_CWORD - start))
    local COMP_WORDS=(git-improve "${COMP_WORDS[@]:start + 1}")
    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    # Bash splits --format=html into three words.
    if [[ $word == = ]]; then
        word=
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}
    fi
    _git_improve_words git-improve "$word" "$previous"
    # Git's completion turns off the space after a finished word.
    if ((start > 0 && ${#COMPREPLY[@]} == 1)) && [[ ! -e ${COMPREPLY[0]} ]]; then
        compopt +o nospace 2>/dev/null
    fi
    return 0
}
complete -F _git_improve -o bashdefault -o default git-improve
"#;

/// Some releases of fish, such as 3.6.0, do not look for git's custom commands. So this is loaded at start-up.
const FISH_BRIDGE: &str = r#"
function __fish_git_improve_through_git
    set -l words (commandline -opc)
    set -e words[1..(contains -i improve $words)]
    complete -C "git-improve $(string escape -- $words | string join ' ') $(commandline -ct)"
end
complete -c git -f -n __fish_git_needs_command -a improve -d "Find what your coding agent keeps getting wrong"
complete -c git -f -n '__fish_git_using_command improve' -a '(__fish_git_improve_through_git)'
"#;

pub fn run(ui: &Ui, args: &Args, root: clap::Command) -> Result<()> {
    let shell = match args.shell {
        Some(shell) => shell,
        None => Shell::of_the_user()?,
    };
    let script = shell.script(root);
    if !args.install {
        return print(ui, &script, &format!("git improve completions {shell} --install"), args.output);
    }
    let (folder, name) = shell.install_location()?;
    install(ui, &folder.join(name), &script, args.output)?;
    ui.status(match shell {
        Shell::Bash => "New shells load it, if the bash-completion package is installed.".into(),
        Shell::Zsh => format!("Put this in ~/.zshrc, before compinit:\n  fpath=('{}' $fpath)", folder.display()),
        Shell::Fish => "New shells load it.".into(),
    });
    Ok(())
}

impl Shell {
    fn of_the_user() -> Result<Self, Refusal> {
        let program = PathBuf::from(std::env::var_os("SHELL").unwrap_or_default());
        let shell = program.file_stem().and_then(|name| clap::ValueEnum::from_str(name.to_str()?, true).ok());
        shell.ok_or_else(|| Refusal::new("cannot tell which shell you use", "name it: bash, zsh or fish"))
    }

    fn script(self, mut root: clap::Command) -> String {
        let mut generate = |generator: Generator, name: &str| {
            let mut script = Vec::new();
            clap_complete::generate(generator, &mut root, name, &mut script);
            String::from_utf8_lossy(&script).into_owned()
        };
        match self {
            Self::Bash => generate(Generator::Bash, BASH_STAND_IN) + BASH_BRIDGE,
            // Zsh finds `_git-improve` unaided, and its second line is what `git <Tab>` says of the command.
            Self::Zsh => generate(Generator::Zsh, "git-improve").replacen(
                '\n',
                "\n#description find what your coding agent keeps getting wrong\n",
                1,
            ),
            Self::Fish => generate(Generator::Fish, "git-improve") + FISH_BRIDGE,
        }
    }

    /// Returns the folder in which the shell looks for the user's completions, and the name of our file there.
    fn install_location(self) -> Result<(PathBuf, &'static str)> {
        let data = || users_folder("XDG_DATA_HOME", ".local/share");
        Ok(match self {
            Self::Bash => (data()?.join("bash-completion/completions"), "git-improve"),
            Self::Zsh => (data()?.join("zsh/site-functions"), "_git-improve"),
            Self::Fish => (users_folder("XDG_CONFIG_HOME", ".config")?.join("fish/conf.d"), "git-improve.fish"),
        })
    }
}
