//! Making a finding of a defect, and getting the defect back from it.

use super::defect::Defect;
use super::{Class, Finding, FindingId, Severity, Subject};

impl Finding {
    /// Makes a finding about a defect in one section of a file. `about` goes into its id, to tell it from others there.
    pub fn of_defect(class: Class, path: &str, section: Option<&str>, about: &[&str], defect: Defect) -> Self {
        let line = defect.spots.first().map(|spot| spot.line);
        let more = defect.spots.len().saturating_sub(1);
        let place = line.map_or_else(|| path.to_owned(), |line| format!("{path}:{line}"));
        Self {
            id: FindingId::of(&[&[class.as_str(), path, section.unwrap_or_default()], about].concat()),
            class,
            severity: Severity::Medium,
            title: String::new(),
            path: Some(path.to_owned()).filter(|path| !path.is_empty()),
            section: section.map(str::to_owned),
            line,
            occasions: more + 1,
            evidence: Vec::new(),
            support: if more > 0 { format!("{place} and {more} more") } else { place },
            detail: String::new(),
            example: None,
            against: None,
            subject: Subject::Defect(defect),
        }
    }

    pub fn defect(&self) -> Option<&Defect> {
        match &self.subject {
            Subject::Defect(defect) | Subject::Rule { defect: Some(defect), .. } => Some(defect),
            _ => None,
        }
    }

    pub fn defect_mut(&mut self) -> Option<&mut Defect> {
        match &mut self.subject {
            Subject::Defect(defect) | Subject::Rule { defect: Some(defect), .. } => Some(defect),
            _ => None,
        }
    }

    /// Whether `revise` may act on it without a person.
    pub fn is_unattended(&self) -> bool {
        self.defect().is_some_and(|defect| defect.manual.is_none())
    }
}
