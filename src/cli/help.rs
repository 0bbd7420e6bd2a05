//! The command line as it is parsed and described.

use super::Cli;

pub(super) fn parse() -> Cli {
    <Cli as clap::Parser>::parse()
}
