//! Spending a pool of offers: a framework's operations, one after another.

use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::log::Origin;
use super::operate::Principal;
use super::{
    Accepted, Action, AgentCapability, AgentState, Applied, DeviceAmounts, Devices, Executor,
    Generations, Held, HoldId, HoldKind, Holder, NewFilter, Notice, Offered, Operation,
    OperationError, Task, TaskStage, gpus,
};
use crate::resources::{self, Conversion, Resource, Resources, Role, Scalar};

/// The framework that accepts, in the role of its offers.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Caller<'a> {
    pub(crate) role: &'a Role,
    pub(crate) principal: Option<&'a str>,
    pub(crate) may_share: bool,
    /// Its filter generation when it answered.
    pub(crate) generation: u64,
}

/// What a framework answers to an offer that it accepts.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Answer<'a> {
    pub(crate) operations: &'a [Operation],
    pub(crate) now: Instant,
    pub(crate) refuse_until: Option<Instant>,
    /// How many operations the agent may leave unacknowledged, if that is tracked.
    pub(crate) log_capacity: Option<usize>,
    /// Set where the accept may have to be undone, which only launches can be.
    pub(crate) only_launches: bool,
}

/// One accept in progress.
struct Spending<'a> {
    agent: &'a mut AgentState,
    notices: &'a mut Vec<Notice>,
    offered: &'a Offered,
    holder: Holder,
    caller: Caller<'a>,
    answer: &'a Answer<'a>,
    /// What is left of the offers, with what earlier operations have produced.
    pool: Resources,
    /// What is left of their GPUs, on an agent that shares them.
    gpus: DeviceAmounts,
    /// Shared volumes that an earlier task took out of the pool, and later ones may use too.
    shared_in_use: Resources,
}

impl AgentState {
    /// Runs the operations on `offered`, which was taken out of this snapshot, and frees the rest.
    pub(crate) fn accept(
        &mut self,
        offered: &Offered,
        caller: Caller<'_>,
        answer: &Answer<'_>,
        generations: impl Generations,
        notices: &mut Vec<Notice>,
    ) -> Accepted {
        let (holder, contents) = (offered.holder, offered.contents.as_deref());
        let mut spending = Spending {
            agent: self,
            notices,
            offered,
            holder,
            caller,
            answer,
            pool: offered.resources.clone(),
            gpus: contents
                .map(|contents| contents.gpus.clone())
                .unwrap_or_default(),
            shared_in_use: Resources::default(),
        };
        let results = answer
            .operations
            .iter()
            .map(|each| spending.apply(each))
            .collect();
        if let Some(until) = answer.refuse_until.filter(|_| !offered.is_requested()) {
            // What the operations produced was never offered, so it was not refused either.
            let refused = super::recharge::intersection(&spending.pool, &offered.resources);
            let (generation, now) = (caller.generation, answer.now);
            let filter = NewFilter {
                holder,
                generation,
                now,
                until,
            };
            self.filters.add(filter, &refused, generations);
        }
        Accepted {
            version: self.version(),
            results,
        }
    }
}

impl Spending<'_> {
    fn apply(&mut self, operation: &Operation) -> Result<Applied, OperationError> {
        self.agent.check_condition(operation)?;
        if self.answer.only_launches && !operation.is_launch() {
            let cause = "an accept that is all or none can only launch";
            return Err(OperationError::not_allowed(cause));
        }
        match &operation.action {
            Action::Launch { task, executor } => {
                self.launch(std::slice::from_ref(task), executor.as_ref(), false)
            }
            Action::LaunchGroup { tasks, executor } => self.launch(tasks, Some(executor), true),
            Action::CreateDisk {
                source,
                target,
                profile,
            } => {
                resources::check_create_disk(source, *target, profile.as_deref())?;
                self.hand_to_provider(operation, source)
            }
            Action::DestroyDisk(source) => {
                resources::check_destroy_disk(source)?;
                self.hand_to_provider(operation, source)
            }
            Action::Rereserve { .. } => Err(OperationError::not_allowed(
                "only an operator may replace a reservation",
            )),
            _ => self.convert(operation),
        }
    }

    /// The bag without its allocation role, which may only be that of the offers.
    fn own(&self, bag: &Resources) -> Result<Resources, OperationError> {
        let role = self.caller.role;
        match bag
            .others()
            .filter_map(Resource::allocation_role)
            .find(|each| *each != role)
        {
            None => Ok(bag.unallocated()),
            Some(other) => Err(OperationError::not_allowed(format!(
                "the resources are allocated to {other}, but the offers are for {role}"
            ))),
        }
    }

    fn take_from_pool(&mut self, wanted: &Resources) -> Result<(), OperationError> {
        super::operate::check_contains(&self.pool, wanted)?;
        self.pool -= wanted;
        Ok(())
    }

    fn begin(
        &mut self,
        kind: HoldKind,
        name: Option<Arc<str>>,
        resources: Resources,
        devices: Devices,
    ) -> HoldId {
        let contents = self
            .offered
            .contents
            .as_deref()
            .filter(|_| kind == HoldKind::Task);
        let copy =
            contents.and_then(|contents| contents.copy_for(&resources, &self.offered.resources));
        let ranked =
            copy.and_then(|copy| copy.request.rank.for_task(copy.origin, TaskStage::Running));
        let holder = self.holder;
        self.agent.begin_hold(Held {
            kind,
            holder,
            name,
            resources,
            devices,
            started: Some(self.answer.now),
            ranked,
        })
    }

    /// Takes the GPUs for the parts of a launch, which begin with its tasks, or fails and takes none.
    fn take_gpus(
        &mut self,
        parts: &[Resources],
        tasks: &[Task],
    ) -> Result<SmallVec<[Devices; 2]>, OperationError> {
        if !self.agent.profile.shares_gpus {
            if tasks.iter().any(|task| !task.gpus.is_empty()) {
                return Err(OperationError::not_allowed(gpus::NOT_SHARED));
            }
            return Ok(SmallVec::new());
        }
        let mut left = self.gpus.clone();
        let named = |at: usize| tasks.get(at).map_or(&[][..], |task| &task.gpus);
        let taken = parts
            .iter()
            .enumerate()
            .map(|(at, part)| left.assign(part, named(at)));
        let taken = taken
            .collect::<Result<_, _>>()
            .map_err(OperationError::not_allowed)?;
        self.gpus = left;
        Ok(taken)
    }

    fn launch(
        &mut self,
        tasks: &[Task],
        executor: Option<&Executor>,
        is_group: bool,
    ) -> Result<Applied, OperationError> {
        let mut parts: SmallVec<[Resources; 2]> = SmallVec::new();
        for task in tasks {
            parts.push(self.own(&task.resources)?);
        }
        if parts.is_empty() || parts.iter().any(Resources::is_empty) {
            return Err(OperationError::not_allowed(
                "a launch needs tasks that use resources",
            ));
        }
        let mut new_executor = None;
        if let Some(executor) = executor {
            let resources = self.own(&executor.resources)?;
            check_executor(&resources, is_group)?;
            new_executor = (!self.is_running(&executor.name, &resources)?).then_some(executor);
            parts.push(resources);
        }
        for part in &parts {
            if !(self.agent.profile.shares_gpus && gpus::is_part(gpus::on_devices(part))) {
                resources::check_whole_gpus(part)?;
            }
            resources::check_operand_entries(part)?;
        }
        resources::check_launch(&parts.iter().collect::<SmallVec<[_; 2]>>())?;
        parts.truncate(tasks.len() + usize::from(new_executor.is_some()));

        let mut wanted = Resources::default();
        parts.iter().for_each(|part| wanted += part);
        if !is_group {
            wanted -= &self.shared_in_use;
        }
        super::operate::check_contains(&self.pool, &wanted)?;
        let devices = self.take_gpus(&parts, tasks)?;
        let devices = |at: usize| devices.get(at).copied().unwrap_or_default();
        self.pool -= &wanted;
        self.shared_in_use += &wanted.shared();

        let executor = new_executor.and_then(|executor| {
            let name = Some(Arc::clone(&executor.name));
            Some(self.begin(HoldKind::Executor, name, parts.pop()?, devices(tasks.len())))
        });
        let launched = tasks.iter().zip(parts).enumerate();
        let holds = launched.map(|(at, (task, bag))| {
            self.begin(HoldKind::Task, task.name.clone(), bag, devices(at))
        });
        let holds = holds.collect();
        Ok(Applied {
            executor,
            holds,
            ..self.agent.applied(None)
        })
    }

    fn is_running(&self, executor: &str, resources: &Resources) -> Result<bool, OperationError> {
        let running = self.agent.holds().map(|(_, held)| held).find(|held| {
            held.kind == HoldKind::Executor
                && held.holder.framework == self.holder.framework
                && held.name.as_deref() == Some(executor)
        });
        match running {
            Some(held) if held.holder != self.holder || held.resources != *resources => {
                Err(OperationError::not_allowed(format!(
                    "executor {executor:?} already runs with other resources or another role"
                )))
            }
            _ => Ok(running.is_some()),
        }
    }

    fn origin(&self, hold: Option<HoldId>) -> Origin {
        let framework = Some(self.holder.framework);
        Origin { framework, hold }
    }

    fn hand_to_provider(
        &mut self,
        operation: &Operation,
        source: &Resource,
    ) -> Result<Applied, OperationError> {
        self.agent.require(AgentCapability::ResourceProvider)?;
        self.agent.check_log_has_room(self.answer.log_capacity)?;
        let source = self.own(&Resources::from_iter([source.clone()]))?;
        self.take_from_pool(&source)?;
        let hold = self.begin(HoldKind::DiskOperation, None, source, Devices::default());
        let tracked = self.answer.log_capacity.is_some();
        let number = self.agent.record(
            operation,
            Conversion::default(),
            self.origin(Some(hold)),
            tracked,
        );
        Ok(Applied {
            holds: [hold].into(),
            ..self.agent.applied(Some(number))
        })
    }

    fn convert(&mut self, operation: &Operation) -> Result<Applied, OperationError> {
        let Caller {
            role,
            principal,
            may_share,
            ..
        } = self.caller;
        let principal = Principal {
            name: principal,
            role: Some(role),
            may_share,
        };
        let conversion = self
            .agent
            .conversion(&operation.action, principal, |bag| self.own(bag))?;
        self.agent.check_log_has_room(self.answer.log_capacity)?;
        let destroyed = conversion.consumed.shared();
        self.agent.check_unused(&destroyed)?;
        if (&self.pool - &destroyed).overlaps(&destroyed) {
            return Err(OperationError::VolumeInUse { volume: destroyed });
        }
        self.take_from_pool(&conversion.consumed)?;
        // A resized volume is not usable until the agent has had the chance to resize it.
        if !matches!(
            operation.action,
            Action::GrowVolume { .. } | Action::ShrinkVolume { .. }
        ) {
            self.pool += &conversion.produced;
        }
        for offer in self.agent.offers_holding(&destroyed) {
            self.agent.displace(offer.key, self.notices);
        }
        let tracked = self.answer.log_capacity.is_some();
        let number = self
            .agent
            .record(operation, conversion, self.origin(None), tracked);
        Ok(self.agent.applied(Some(number)))
    }
}

fn check_executor(resources: &Resources, is_group: bool) -> Result<(), OperationError> {
    let at_least = |name, millis| resources.scalar(name) >= Scalar::from_millis(millis);
    if is_group && !(at_least("cpus", 10) && at_least("mem", 32_000) && at_least("disk", 1)) {
        let cause = "the executor of a task group needs cpus:0.01, mem:32 and some disk";
        return Err(OperationError::not_allowed(cause));
    }
    if !is_group && resources.has_shared() {
        return Err(OperationError::not_allowed(
            "an executor cannot use a shared volume",
        ));
    }
    Ok(())
}
