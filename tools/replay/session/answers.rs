//! The ops that answer offers, and an operator's operations.

use super::Session;
use crate::replay::error::Fault;
use crate::replay::ops::{
    Acceptance, InverseReply, JointAcceptance, OperationFields, OperationKind, OperatorOperation,
    Reply,
};
use crate::replay::values::{self, Bag};
use apportion::{Accepted, InverseAnswer, OfferError, Operation, Task};

impl Session {
    pub(super) fn decline(&self, label: &str, seconds: Option<f64>) -> Result<(), Fault> {
        let (framework, offer) = self.rounds.offers.get(label)?;
        (self.allocator)
            .decline(framework, offer, values::refusal(seconds)?, self.now())
            .map_err(|cause| Fault::about(label, cause))?;
        Ok(())
    }

    pub(super) fn answer_inverse(&self, reply: &InverseReply) -> Result<(), Fault> {
        let (framework, offer) = self.rounds.inverse_offers.get(&reply.inverse_offer)?;
        let answer = match reply.answer {
            Reply::Accept => InverseAnswer::Accept,
            Reply::Decline => InverseAnswer::Decline,
        };
        let refusal = values::refusal(reply.refuse_seconds)?;
        (self.allocator)
            .answer_inverse_offer(framework, offer, answer, refusal, self.now())
            .map_err(|cause| Fault::about(&reply.inverse_offer, cause))?;
        Ok(())
    }

    pub(super) fn accept(&mut self, line: &Acceptance) -> Result<(), Fault> {
        let (operations, refusal) = (
            operations(&line.operations)?,
            values::refusal(line.refuse_seconds)?,
        );
        let (framework, offer) = self.rounds.offers.get(&line.offer)?;
        self.tasks
            .check_unused(line.operations.iter().flat_map(|each| &each.task))?;
        let accepted = (self.allocator)
            .accept(framework, &[offer], &operations, refusal, self.now())
            .map_err(|cause| Fault::about(&line.offer, cause))?;
        let mut failure = None;
        for (number, (fields, result)) in (1..).zip(line.operations.iter().zip(accepted.results()))
        {
            match (result, &fields.task) {
                (Ok(applied), Some(name)) => self.tasks.begin(name, applied.holds()[0]),
                (Ok(_), None) => {}
                (Err(cause), _) => {
                    failure.get_or_insert_with(|| {
                        Fault::about(&format!("operation {number}"), cause.clone())
                    });
                }
            }
        }
        failure.map_or(Ok(()), Err)
    }

    pub(super) fn accept_all(&mut self, line: &JointAcceptance) -> Result<(), Fault> {
        let (mut owner, mut launches) = (None, Vec::new());
        for each in &line.offers {
            let operations = operations(&each.operations)?;
            let (framework, offer) = self.rounds.offers.get(&each.offer)?;
            owner.get_or_insert(framework);
            launches.push((offer, operations));
        }
        let (owner, refusal) = (
            owner.ok_or(OfferError::NoOffers)?,
            values::refusal(line.refuse_seconds)?,
        );
        let listed = line.offers.iter().flat_map(|each| &each.operations);
        let names = listed.flat_map(|each| &each.task);
        self.tasks.check_unused(names.clone())?;
        let accepted = self
            .allocator
            .accept_all(owner, &launches, refusal, self.now())?;
        // It succeeded, so every operation was the launch of one task.
        let results = accepted.iter().flat_map(Accepted::results).flatten();
        for (name, applied) in names.zip(results) {
            self.tasks.begin(name, applied.holds()[0]);
        }
        Ok(())
    }

    pub(super) fn operate(&self, line: &OperatorOperation) -> Result<(), Fault> {
        if matches!(line.kind, OperationKind::Launch) {
            return Err(Fault::malformed("an operator cannot launch"));
        }
        let operation = operation(line.kind, &line.resources, None)?;
        self.allocator
            .operate(self.agent(&line.agent)?, &operation, self.now())?;
        Ok(())
    }
}

fn operations(listed: &[OperationFields]) -> Result<Vec<Operation>, Fault> {
    let read = |each: &OperationFields| operation(each.kind, &each.resources, each.task.as_deref());
    listed.iter().map(read).collect()
}

fn operation(kind: OperationKind, resources: &Bag, task: Option<&str>) -> Result<Operation, Fault> {
    let resources = resources.get();
    Ok(match (kind, task) {
        (OperationKind::Launch, Some(name)) => Operation::launch(Task::new(resources?).named(name)),
        (OperationKind::Reserve, None) => Operation::reserve(resources?),
        (OperationKind::Unreserve, None) => Operation::unreserve(resources?),
        (OperationKind::Create, None) => Operation::create(resources?),
        (OperationKind::Destroy, None) => Operation::destroy(resources?),
        _ => {
            let cause = "a launch needs a `task`, and no other operation has one";
            return Err(Fault::malformed(cause));
        }
    })
}
