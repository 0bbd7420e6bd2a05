use anyhow::{Result, bail};

use super::{Context, Ui};

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: &Context, _: &Ui, _: &Args) -> Result<()> {
    bail!("not built yet")
}
