//! The JSON Schema of what each command prints with `--json`, made from the types that it prints.

use schemars::JsonSchema;
use schemars::generate::{SchemaGenerator, SchemaSettings};
use serde_json::{Map, Value, json};

use super::{
    agenda, ask, capture, check, corrections, distill, doctor, eval, hooks, log, note, proposals, propose, refine,
    review, revise, rules, show, skill, triage,
};
use crate::report::revise::ReviseResults;

struct Schemas {
    generator: SchemaGenerator,
    commands: Map<String, Value>,
}

pub fn document() -> Value {
    let generator = SchemaSettings::draft2020_12().for_serialize().into_generator();
    let mut all = Schemas { generator, commands: Map::new() };
    all.add::<agenda::Compared<'_>>(&["agenda", "demo"]);
    all.add::<show::Report<'_>>(&["show"]);
    all.add::<triage::Report>(&["triage"]);
    all.add::<propose::Staged>(&["propose", "rules-retire"]);
    all.add::<check::Report<'_>>(&["check"]);
    all.add::<revise::Report<ReviseResults<'_>>>(&["revise"]);
    all.add::<revise::Report<revise::Plans<'_>>>(&["revise-dry-run"]);
    all.add::<review::Report<'_>>(&["review"]);
    all.add::<crate::workspace::fetch::FetchReport>(&["fetch"]);
    all.add::<capture::Report<'_>>(&["capture"]);
    all.add::<capture::Snapshot>(&["capture-snapshot"]);
    all.add::<corrections::Listing>(&["corrections"]);
    all.add::<crate::report::scan::Report<'_>>(&["scan"]);
    all.add::<note::Report>(&["note"]);
    all.add::<super::sync::Report<'_>>(&["sync"]);
    all.add::<log::Report>(&["log"]);
    all.add::<crate::ledger::Purged>(&["purge"]);
    all.add::<rules::Report<'_>>(&["rules-list", "rules-show", "rules-test"]);
    all.add::<rules::Exported<'_>>(&["rules-export"]);
    all.add::<eval::Listing<'_>>(&["eval-list", "eval-gen"]);
    all.add::<crate::eval::Case>(&["eval-show"]);
    all.add::<eval::Ruled>(&["eval-approve", "eval-reject"]);
    all.add::<eval::Ran<'_>>(&["eval-run"]);
    all.add::<proposals::Listing<'_>>(&["proposals-list"]);
    all.add::<proposals::Shown<'_>>(&["proposals-show"]);
    all.add::<proposals::Dropped<'_>>(&["proposals-drop"]);
    all.add::<distill::Report<'_>>(&["distill"]);
    all.add::<refine::Report<'_>>(&["refine"]);
    all.add::<refine::Abandoned<'_>>(&["refine-abandon"]);
    all.add::<ask::Waiting<'_>>(&["waiting-for-a-reply"]);
    all.add::<hooks::Report>(&["hooks"]);
    all.add::<skill::Report<'_>>(&["skill"]);
    all.add::<doctor::Report>(&["doctor"]);
    all.commands.extend(all.generator.take_definitions(true));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What git-improve prints with --json",
        "description": "Refer to a command's own schema, such as #/$defs/agenda. Later releases may add fields.",
        "$defs": all.commands,
    })
}

impl Schemas {
    fn add<T: JsonSchema>(&mut self, names: &[&str]) {
        let version = json!({ "properties": { "schema": { "const": 1 }, "dry_run": { "type": "boolean" } }, "required": ["schema"] });
        self.commands.insert(names[0].into(), json!({ "allOf": [version, T::json_schema(&mut self.generator)] }));
        let same = json!({ "$ref": format!("#/$defs/{}", names[0]) });
        self.commands.extend(names[1..].iter().map(|&name| (name.into(), same.clone())));
    }
}
