//! Reporting the progress of long work.

/// Is told of long work as it goes on.
pub trait Progress: Sync {
    /// Starts a stage of `total` units of work. A total of 0 means that the length is unknown.
    fn stage(&self, _name: &'static str, _total: usize) {}
    /// Counts one unit of the current stage as done.
    fn advance(&self) {}
    fn finish(&self) {}
}

/// Reports nothing.
impl Progress for () {}
