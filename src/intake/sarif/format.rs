//! As much of SARIF 2.1.0 as is read. Anything else in a report is passed over.

use std::collections::BTreeMap;

use serde::Deserialize;

/// Declares objects whose every field may be absent.
macro_rules! objects {
    ($($visibility:vis struct $name:ident { $($field:ident: $type:ty,)* })*) => {$(
        #[derive(Clone, Debug, Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $visibility struct $name { $(pub $field: Option<$type>,)* }
    )*};
}

objects! {
    pub struct SarifLog { version: String, runs: Vec<SarifRun>, }
    pub struct SarifRun {
        tool: Tool,
        results: Vec<SarifResult>,
        artifacts: Vec<Artifact>,
        invocations: Vec<Invocation>,
        original_uri_base_ids: BTreeMap<String, ArtifactLocation>,
        version_control_provenance: Vec<SarifProvenance>,
        column_kind: String,
    }
    pub struct Tool { driver: Component, extensions: Vec<Component>, }
    pub struct Component { name: String, rules: Vec<SarifRule>, }
    pub struct SarifRule {
        id: String,
        default_configuration: Configuration,
        short_description: Message,
        message_strings: BTreeMap<String, Message>,
    }
    pub struct Configuration { level: String, }
    pub struct Invocation {
        command_line: String,
        end_time_utc: String,
        execution_successful: bool,
    }
    pub struct SarifProvenance { revision_id: String, }
    pub struct Artifact { location: ArtifactLocation, hashes: BTreeMap<String, String>, }
    pub struct ArtifactLocation { uri: String, uri_base_id: String, index: i64, }
    pub struct SarifResult {
        rule_id: String,
        rule_index: i64,
        rule: SarifRule,
        kind: String,
        level: String,
        message: Message,
        locations: Vec<Location>,
        suppressions: Vec<Suppression>,
        baseline_state: String,
        fixes: Vec<Fix>,
    }
    pub struct Suppression { status: String, }
    pub struct Message { text: String, markdown: String, id: String, arguments: Vec<String>, }
    pub struct Location { physical_location: PhysicalLocation, }
    pub struct PhysicalLocation { artifact_location: ArtifactLocation, region: Region, }
    pub struct Region {
        start_line: i64,
        start_column: i64,
        end_line: i64,
        end_column: i64,
        char_offset: i64,
        char_length: i64,
        byte_offset: i64,
        byte_length: i64,
        snippet: Message,
    }
    pub struct Fix { artifact_changes: Vec<ArtifactChange>, }
    pub struct ArtifactChange { artifact_location: ArtifactLocation, replacements: Vec<Replacement>, }
    pub struct Replacement { deleted_region: Region, inserted_content: Message, }
}
