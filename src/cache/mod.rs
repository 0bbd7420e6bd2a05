//! Results kept in the git directory. Losing them, or failing to write them, changes only speed.
//!
//! There are two caches. A [`Cache`] holds one whole result under a fingerprint of its inputs. A [`Memo`] holds the
//! many small results of a pure function of git objects. [`Computed`] is how either one knows that a result is out of
//! date because an object that it lacked has arrived. Every miss is logged with its reason.

mod computed;
mod directory;
mod json;
mod key;
mod memo;
mod table_file;
mod whole_result;

pub use self::computed::Computed;
pub use self::directory::forget_cache;
pub use self::json::Json;
pub use self::key::Key;
pub use self::memo::{Memo, Memos};
pub use self::whole_result::Cache;
