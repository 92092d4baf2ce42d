//! The names of taints, as an agent has them and as work tolerates them.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::limits::{MAX_NAME_BYTES, MAX_TAINTS};

pub(crate) type Names = Arc<BTreeSet<Box<str>>>;

/// `None` if there are none.
pub(crate) fn names(names: impl IntoIterator<Item = impl AsRef<str>>) -> Option<Names> {
    let names: BTreeSet<Box<str>> = names.into_iter().map(|name| name.as_ref().into()).collect();
    (!names.is_empty()).then(|| Arc::new(names))
}

pub(crate) fn each_name(names: Option<&Names>) -> impl Iterator<Item = &str> {
    names
        .into_iter()
        .flat_map(|names| names.iter())
        .map(|name| &**name)
}

/// `what` names them in the error.
pub(crate) fn check_names(names: Option<&Names>, what: &str) -> Result<(), String> {
    if names.is_some_and(|names| names.len() > MAX_TAINTS) {
        return Err(format!("there may be at most {MAX_TAINTS} {what}"));
    }
    if each_name(names).any(|name| !(1..=MAX_NAME_BYTES).contains(&name.len())) {
        return Err(format!(
            "the names of {what} must have from 1 to {MAX_NAME_BYTES} bytes"
        ));
    }
    Ok(())
}
