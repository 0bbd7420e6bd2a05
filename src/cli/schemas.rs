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
    all.add::<agenda::AgendaReport<'_>>(&["agenda", "demo"]);
    all.add::<show::ShowReport<'_>>(&["show"]);
    all.add::<triage::TriageReport<'_>>(&["triage"]);
    all.add::<propose::StagedBranch>(&["propose", "rules-retire"]);
    all.add::<check::CheckReport<'_>>(&["check"]);
    all.add::<revise::ReviseReport<ReviseResults<'_>>>(&["revise"]);
    all.add::<revise::ReviseReport<revise::RepairPlans<'_>>>(&["revise-dry-run"]);
    all.add::<review::ReviewReport<'_>>(&["review"]);
    all.add::<crate::workspace::fetch::FetchReport>(&["fetch"]);
    all.add::<capture::CaptureReport<'_>>(&["capture"]);
    all.add::<capture::SnapshotReport>(&["capture-snapshot"]);
    all.add::<corrections::Listing>(&["corrections"]);
    all.add::<crate::report::scan::ScanReport<'_>>(&["scan"]);
    all.add::<note::NoteReport>(&["note"]);
    all.add::<super::sync::SyncReport<'_>>(&["sync"]);
    all.add::<log::LogReport>(&["log"]);
    all.add::<crate::ledger::Purged>(&["purge"]);
    all.add::<rules::RulesReport<'_>>(&["rules-list", "rules-show", "rules-test"]);
    all.add::<rules::audit::AuditReport<'_>>(&["rules-audit"]);
    all.add::<rules::ExportReport<'_>>(&["rules-export"]);
    all.add::<rules::trial::TrialReport<'_>>(&["rules-trial"]);
    all.add::<rules::trial::UnfinishedTrialReport<'_>>(&["rules-trial-unfinished"]);
    all.add::<eval::CaseListing<'_>>(&["eval-list", "eval-gen"]);
    all.add::<crate::eval::Case>(&["eval-show"]);
    all.add::<eval::RulingReport>(&["eval-approve", "eval-reject"]);
    all.add::<eval::EvalRunReport<'_>>(&["eval-run"]);
    all.add::<proposals::ProposalListing<'_>>(&["proposals-list"]);
    all.add::<proposals::ProposalReport<'_>>(&["proposals-show"]);
    all.add::<proposals::DropReport<'_>>(&["proposals-drop"]);
    all.add::<distill::DistillReport<'_>>(&["distill"]);
    all.add::<refine::RefineReport<'_>>(&["refine"]);
    all.add::<refine::AbandonReport<'_>>(&["refine-abandon"]);
    all.add::<ask::WaitingReport<'_>>(&["waiting-for-a-reply"]);
    all.add::<hooks::HooksReport>(&["hooks"]);
    all.add::<skill::SkillReport<'_>>(&["skill"]);
    all.add::<doctor::DoctorReport>(&["doctor"]);
    all.commands.extend(all.generator.take_definitions(true));
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "What git-improve prints with --json",
        "description": "Refer to a command's own schema, such as #/$defs/agenda. Later releases may add fields.",
        "$defs": all.commands,
    })
}

impl Schemas {
    /// Adds the schema of `T` under the first name. The other names refer to it.
    fn add<T: JsonSchema>(&mut self, names: &[&str]) {
        let version = json!({ "properties": { "schema": { "const": 1 }, "dry_run": { "type": "boolean" } }, "required": ["schema"] });
        self.commands.insert(names[0].into(), json!({ "allOf": [version, T::json_schema(&mut self.generator)] }));
        let same = json!({ "$ref": format!("#/$defs/{}", names[0]) });
        self.commands.extend(names[1..].iter().map(|&name| (name.into(), same.clone())));
    }
}
