//! Telling whether a companion file is generated, and by which command.

use crate::domain::{GeneratedBy, paths};
use crate::instructions::commands::{ProjectCommand, ProjectCommands};

/// The ends of the paths that a well-known program writes without saying so in the file, with that program.
const WRITTEN_BY_PROGRAMS: [(&str, &str); 4] = [
    ("meta/_journal.json", "drizzle-kit generate"),
    ("db/schema.rb", "rails db:migrate"),
    ("db/structure.sql", "rails db:migrate"),
    ("ModelSnapshot.cs", "dotnet ef migrations add"),
];

/// `None` if the file seems to be written by hand. `is_marked` says that its path, header or attributes mark it as
/// generated.
pub fn generator_of(path: &str, is_marked: bool, project: &ProjectCommands) -> Option<GeneratedBy> {
    let tasks = || project.commands.iter().filter(|command| command.name.is_some());
    if let Some((_, program)) = WRITTEN_BY_PROGRAMS.iter().find(|(end, _)| path.ends_with(end)) {
        let task = tasks().find(|task| task.body.contains(program));
        return Some(GeneratedBy { command: Some(task.map_or(*program, |task| &task.command).to_owned()) });
    }
    if let Some(task) = tasks().find(|task| writes(task, paths::file_name(path))) {
        return Some(GeneratedBy { command: Some(task.command.clone()) });
    }
    // A task called `generate` may well write other files, so it is not named on a guess.
    is_marked.then_some(GeneratedBy { command: None })
}

/// Whether a task sends its output to a file of this name.
fn writes(task: &ProjectCommand, file_name: &str) -> bool {
    let words: Vec<&str> = task.body.split([' ', '=', '"', '\n']).filter(|word| !word.is_empty()).collect();
    words
        .windows(2)
        .any(|pair| [">", "-o", "--out", "--output"].contains(&pair[0]) && paths::file_name(pair[1]) == file_name)
}
