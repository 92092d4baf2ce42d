//! The operations that a framework has given an id, and so wants to hear about.

use std::collections::HashMap;
use std::sync::Arc;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use uuid::Uuid;

use super::events::record;
use super::json::Object;
use super::limits::MAX_OPERATIONS;
use super::link::{Link, Unacknowledged};
use super::request::shortened;
use crate::limits::MAX_ID_BYTES;
use crate::{ReservationForm, Resources};

const FINISHED: &str = "OPERATION_FINISHED";

struct Operation {
    agent: Arc<str>,
    /// Unset while it awaits authorization.
    finished: Option<Unacknowledged>,
}

pub(super) struct Operations {
    link: Arc<Link>,
    known: HashMap<Arc<str>, Operation>,
}

impl Operations {
    pub(super) fn new(link: &Arc<Link>) -> Self {
        Self {
            link: Arc::clone(link),
            known: HashMap::new(),
        }
    }

    pub(super) fn stage(&mut self, id: &Arc<str>, agent: &Arc<str>) -> Result<(), String> {
        if !(1..=MAX_ID_BYTES).contains(&id.len()) {
            return Err(format!(
                "an operation id must have 1 to {MAX_ID_BYTES} bytes"
            ));
        }
        if self.known.contains_key(id) {
            return Err(format!("the operation id {id:?} is in use"));
        }
        if self.known.len() >= MAX_OPERATIONS {
            return Err(format!(
                "at most {MAX_OPERATIONS} operations may be unacknowledged"
            ));
        }
        let (agent, finished) = (Arc::clone(agent), None);
        self.known
            .insert(Arc::clone(id), Operation { agent, finished });
        Ok(())
    }

    pub(super) fn finish(&mut self, id: &str, converted: &Resources, form: ReservationForm) {
        let Some(operation) = self.known.get_mut(id) else {
            return;
        };
        let update = Unacknowledged::new(|uuid| {
            status(id, Some(&operation.agent), FINISHED, |status| {
                status.resources("converted_resources", converted, form);
                status.id("uuid", BASE64_STANDARD.encode(uuid));
            })
        });
        operation.finished.insert(update).send(&self.link);
    }

    /// Fails an operation that was staged.
    pub(super) fn fail(&mut self, id: &str, message: &str) {
        self.known.remove(id);
        self.refuse(id, message);
    }

    /// Fails an operation that was never staged. Another may have its id.
    pub(super) fn refuse(&self, id: &str, message: &str) {
        self.link
            .send(status(id, None, "OPERATION_ERROR", |status| {
                status.field("message", shortened(message));
            }));
    }

    pub(super) fn acknowledge(&mut self, id: &str, agent: &str, uuid: Uuid) {
        let is_answered = |operation: &Operation| {
            let sent = operation.finished.as_ref();
            &*operation.agent == agent && sent.is_some_and(|sent| sent.uuid == uuid)
        };
        if self.known.get(id).is_some_and(is_answered) {
            self.known.remove(id);
        }
    }

    pub(super) fn reconcile(&self, id: &str, agent: Option<&str>) {
        let (agent, state) = match self.known.get(id) {
            Some(known) if known.finished.is_some() => (Some(&*known.agent), FINISHED),
            Some(known) => (Some(&*known.agent), "OPERATION_PENDING"),
            None => (agent, "OPERATION_UNKNOWN"),
        };
        self.link.send(status(id, agent, state, |_| {}));
    }

    pub(super) fn reconcile_all(&self) {
        self.known.keys().for_each(|id| self.reconcile(id, None));
    }

    /// Sends a new stream the statuses that the last one left unacknowledged.
    pub(super) fn resend(&mut self) {
        let waiting = self
            .known
            .values_mut()
            .filter_map(|each| each.finished.as_mut());
        waiting.for_each(|update| update.send(&self.link));
    }
}

fn status(id: &str, agent: Option<&str>, state: &str, rest: impl FnOnce(&mut Object<'_>)) -> Bytes {
    record(
        "UPDATE_OPERATION_STATUS",
        "update_operation_status",
        |event| {
            event.object("status", |status| {
                status.id("operation_id", id);
                status.field("state", state);
                if let Some(agent) = agent {
                    status.id("agent_id", agent);
                }
                rest(status);
            });
        },
    )
}
