use anyhow::{Result, bail};

use super::{Context, Ui};
use crate::agenda::{Agenda, Board};

pub fn page(_: &Context, _: &Ui, _: &Board, _: &Agenda<'_>) -> Result<String> {
    bail!("not built yet")
}
