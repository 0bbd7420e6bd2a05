use anyhow::{Result, bail};

use super::Ui;

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {}

pub fn run(_: &Ui, _: &Args) -> Result<()> {
    bail!("not built yet")
}
