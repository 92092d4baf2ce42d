//! The operations that a framework has given an id, and so wants to hear about.
//!
//! One is pending while its accept awaits authorization. A success is then resent until it is
//! acknowledged, and a failure is told once.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::budget::Charge;
use super::link::{Link, Unacknowledged};
use crate::master::limits::{MAX_OPERATIONS, shortened};
use crate::master::wire::mesos::{Id, Resource};
use crate::master::wire::scheduler::{self, OperationState, OperationStatus, OperationUpdate};
use apportion::limits::MAX_ID_BYTES;

struct Operation {
    agent: Arc<str>,
    /// Unset while it awaits authorization.
    finished: Option<Unacknowledged>,
    _charge: Charge,
}

/// One framework's operations that are pending or unacknowledged, by id.
pub(crate) struct Operations {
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

    pub(crate) fn stage(
        &mut self,
        id: &str,
        agent: &Arc<str>,
        charge: Charge,
    ) -> Result<(), String> {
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
        let operation = Operation {
            agent: Arc::clone(agent),
            finished: None,
            _charge: charge,
        };
        self.known.insert(id.into(), operation);
        Ok(())
    }

    pub(crate) fn finish(&mut self, id: &str, converted_resources: Vec<Resource>) {
        let Some(operation) = self.known.get_mut(id) else {
            return;
        };
        let uuid = Uuid::new_v4();
        let status = OperationStatus {
            converted_resources,
            uuid: Some(scheduler::Uuid { value: uuid.into() }),
            ..status(
                id,
                Some(&operation.agent),
                OperationState::OPERATION_FINISHED,
            )
        };
        let update = Unacknowledged::new(uuid, OperationUpdate { status });
        operation.finished.insert(update).send(&self.link);
    }

    /// Fails an operation that was staged.
    pub(crate) fn fail(&mut self, id: &str, message: &str) {
        self.known.remove(id);
        self.refuse(id, message);
    }

    /// Fails an operation that was never staged. Another may have its id.
    pub(crate) fn refuse(&self, id: &str, message: &str) {
        let mut status = status(id, None, OperationState::OPERATION_ERROR);
        status.message = Some(shortened(message).into());
        self.link.send(OperationUpdate { status });
    }

    pub(crate) fn acknowledge(&mut self, id: &str, agent: &str, uuid: Uuid) {
        let is_answered = |operation: &Operation| {
            let sent = operation.finished.as_ref();
            &*operation.agent == agent && sent.is_some_and(|sent| sent.uuid == uuid)
        };
        if self.known.get(id).is_some_and(is_answered) {
            self.known.remove(id);
        }
    }

    pub(crate) fn reconcile(&self, id: &str, agent: Option<&str>) {
        use OperationState::{OPERATION_FINISHED, OPERATION_PENDING, OPERATION_UNKNOWN};
        let status = match self.known.get(id) {
            Some(known) if known.finished.is_some() => {
                status(id, Some(&known.agent), OPERATION_FINISHED)
            }
            Some(known) => status(id, Some(&known.agent), OPERATION_PENDING),
            None => status(id, agent, OPERATION_UNKNOWN),
        };
        self.link.send(OperationUpdate { status });
    }

    pub(crate) fn reconcile_all(&self) {
        self.known.keys().for_each(|id| self.reconcile(id, None));
    }

    /// Sends a new stream the statuses that the last one left unacknowledged.
    pub(super) fn resend(&mut self) {
        let known = self.known.values_mut();
        let waiting = known.filter_map(|each| each.finished.as_mut());
        waiting.for_each(|update| update.send(&self.link));
    }

    /// A removed agent sends nothing again.
    pub(super) fn lose_agent(&mut self, agent: &str) {
        self.known.retain(|_, each| &*each.agent != agent);
    }

    /// Forgets those that are still pending. Only the master knew of them.
    pub(super) fn drop_pending(&mut self) {
        self.known.retain(|_, each| each.finished.is_some());
    }

    pub(super) fn is_empty(&self) -> bool {
        self.known.is_empty()
    }
}

fn status(id: &str, agent: Option<&str>, state: OperationState) -> OperationStatus {
    OperationStatus {
        operation_id: Some(Id::new(id)),
        state: state.into(),
        agent_id: agent.map(Id::new),
        ..Default::default()
    }
}
