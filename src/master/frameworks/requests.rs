//! REQUEST.
use super::framework::Framework;
use crate::master::wire::scheduler::Request;

pub(super) fn withdraw_all(_: &Framework) {}

pub(super) fn is_slow(_: &Framework, _: &[Request]) -> bool {
    false
}

pub(super) fn request(framework: &Framework, _: &[Request]) -> Result<(), String> {
    let _ = &framework.requests_at_most;
    Ok(())
}
