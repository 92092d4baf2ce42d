//! What agents and operators do. Each disturbance strikes the agent or framework of an offer that
//! is about to be answered, which is when it matters most.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use parking_lot::Mutex;
use rand::RngExt;

use super::client::Client;
use crate::stress::audit::{Fact, registered};
use crate::stress::calls::Call;
use crate::stress::fleet::{Recruit, known};
use crate::{
    AgentId, Epoch, FrameworkId, Offer, Operation, Registration, Report, Reservation,
    ReservationKind, Resources, Role,
};

/// What an agent knows of itself. Its lock makes it one agent, whichever client plays it.
pub(super) struct Machine {
    agent: AgentId,
    /// Its place in the fleet.
    index: usize,
    /// Its number, if it took another's place.
    newcomer: Option<u64>,
    epoch: Epoch,
    has_left: bool,
    total: Resources,
    reports: u64,
    operations: u64,
    is_enlarged: bool,
    reserved: Option<Resources>,
}

impl Machine {
    pub(super) fn new(
        index: usize,
        newcomer: Option<u64>,
        total: &Resources,
        registration: &Registration,
    ) -> Self {
        Self {
            agent: registration.agent(),
            index,
            newcomer,
            epoch: registration.version().epoch(),
            has_left: false,
            total: total.clone(),
            reports: 0,
            operations: 0,
            is_enlarged: false,
            reserved: None,
        }
    }

    fn next_report(&mut self) -> Report {
        self.reports += 1;
        Report::new(self.epoch, self.reports, self.total.clone()).with_processed(self.operations)
    }
}

/// The error is a call that should have gone the other way.
type Outcome = Result<(), String>;

fn refused(error: impl Display) -> String {
    format!("a valid call was refused: {error}")
}

impl Client<'_> {
    pub(super) fn disturb(&mut self, turn: u64, offer: &Offer) {
        let machine = self
            .world
            .machines
            .get(&offer.agent())
            .map(|found| Arc::clone(&found));
        let machine = machine.as_deref().and_then(Mutex::try_lock);
        let Some(mut machine) = machine.filter(|machine| !machine.has_left) else {
            return;
        };
        let outcome = match (turn % 200, turn % 5) {
            (24 | 124, _) => self.restart_agent(&mut machine),
            (49 | 149, _) => self.replace_agent(&mut machine),
            (99, _) => self.replace_framework(offer.framework()),
            (_, 0) => self.resize(&mut machine),
            (_, 1) => self.estimate(&mut machine),
            (_, 2) => self.reserve_or_unreserve(&mut machine, offer.role()),
            (_, 3) => self.send_old_report(&machine),
            _ => self.suppress_and_revive(offer.framework()),
        };
        if let Err(broken) = outcome {
            self.log.violations.add(broken);
        }
    }

    fn report(&mut self, machine: &Machine, report: &Report) -> Outcome {
        let reported = self.calls.time(Call::Report, || {
            self.world.allocator.report(machine.agent, report)
        });
        self.log.push(
            machine.agent,
            reported.map_err(refused)?,
            Fact::Resized(machine.total.clone()),
        );
        Ok(())
    }

    fn resize(&mut self, machine: &mut Machine) -> Outcome {
        let extra = known("mem:256");
        machine.is_enlarged ^= true;
        if machine.is_enlarged {
            machine.total += &extra;
        } else {
            machine.total -= &extra;
        }
        let report = machine.next_report();
        self.report(machine, &report)
    }

    fn estimate(&mut self, machine: &mut Machine) -> Outcome {
        let estimate =
            known::<Resources>(["", "cpus:1", "cpus:2", "cpus:4"][self.random.random_range(0..4)])
                .as_revocable();
        machine.total = &machine.total.non_revocable() + &estimate;
        let estimated = self.calls.time(Call::Estimate, || {
            self.world
                .allocator
                .estimate_revocable(machine.agent, &estimate)
        });
        self.log.push(
            machine.agent,
            estimated.map_err(refused)?,
            Fact::Resized(machine.total.clone()),
        );
        Ok(())
    }

    /// The operation overtakes a report that has not seen it, and must survive that report.
    fn reserve_or_unreserve(&mut self, machine: &mut Machine, role: &Role) -> Outcome {
        let (plain, is_reserved) = (known::<Resources>("cpus:1"), machine.reserved.is_some());
        let fresh = || {
            plain
                .reserve(Reservation::new(ReservationKind::Dynamic, role.clone()))
                .ok()
        };
        // Nothing can be reserved for `*`.
        let Some(reserved) = machine.reserved.clone().or_else(fresh) else {
            return Ok(());
        };
        let (operation, consumed, produced) = match is_reserved {
            true => (Operation::unreserve(reserved.clone()), &reserved, &plain),
            false => (Operation::reserve(reserved.clone()), &plain, &reserved),
        };
        let overtaken = machine.next_report();
        let operated = self.calls.time(Call::Operate, || {
            self.world
                .allocator
                .operate(machine.agent, &operation, self.now)
        });
        // Tasks and claims may have taken what it needs.
        let Ok(applied) = operated else { return Ok(()) };
        machine.total = &(&machine.total - consumed) + produced;
        machine.operations += 1;
        machine.reserved = (!is_reserved).then_some(reserved);
        self.log.push(
            machine.agent,
            applied.version(),
            Fact::Converted(machine.total.clone()),
        );
        self.report(machine, &overtaken)
    }

    fn send_old_report(&mut self, machine: &Machine) -> Outcome {
        let old = Report::new(machine.epoch, 0, Resources::new());
        match self.calls.time(Call::Report, || {
            self.world.allocator.report(machine.agent, &old)
        }) {
            Ok(_) => Err(format!(
                "agent {}: an outdated report was taken",
                machine.agent
            )),
            Err(_) => Ok(()),
        }
    }

    fn suppress_and_revive(&mut self, framework: FrameworkId) -> Outcome {
        let allocator = &self.world.allocator;
        // Either is refused if the framework has just left.
        let _ = self
            .calls
            .time(Call::Suppress, || allocator.suppress(framework, &[]));
        let _ = self
            .calls
            .time(Call::Revive, || allocator.revive(framework, &[]));
        Ok(())
    }

    fn recruit(&self, index: usize, newcomer: Option<u64>) -> Recruit {
        let fleet = &self.world.fleet;
        let name = newcomer.map_or_else(
            || fleet.agent_name(index),
            |number| format!("churn-agent-{number}"),
        );
        fleet.idle_agent(index, &name)
    }

    fn note_registration(&mut self, recruit: Recruit, registration: &Registration) {
        let (agent, version) = (registration.agent(), registration.version());
        registered(recruit, registration).for_each(|fact| self.log.push(agent, version, fact));
    }

    fn restart_agent(&mut self, machine: &mut Machine) -> Outcome {
        let (allocator, recruit) = (
            &self.world.allocator,
            self.recruit(machine.index, machine.newcomer),
        );
        let registration = self.calls.time(Call::ReregisterAgent, || {
            allocator.reregister_agent(machine.agent, &recruit.spec)
        });
        let registration = registration.map_err(refused)?;
        *machine = Machine::new(
            machine.index,
            machine.newcomer,
            &recruit.total,
            &registration,
        );
        self.note_registration(recruit, &registration);
        Ok(())
    }

    fn replace_agent(&mut self, machine: &mut Machine) -> Outcome {
        let (world, agent) = (self.world, machine.agent);
        machine.has_left = true;
        world.machines.remove(&agent);
        let removal = self
            .calls
            .time(Call::RemoveAgent, || world.allocator.remove_agent(agent))
            .map_err(refused)?;
        let ended = removal.ended().iter().map(|hold| Fact::Released(hold.id()));
        ended
            .chain([Fact::Removed])
            .for_each(|fact| self.log.push(agent, removal.version(), fact));

        let number = Some(world.newcomers.fetch_add(1, AcqRel));
        let recruit = self.recruit(machine.index, number);
        let registration = self
            .calls
            .time(Call::AddAgent, || world.allocator.add_agent(&recruit.spec))
            .map_err(refused)?;
        let newcomer = Machine::new(machine.index, number, &recruit.total, &registration);
        world
            .machines
            .insert(registration.agent(), Arc::new(Mutex::new(newcomer)));
        self.note_registration(recruit, &registration);
        Ok(())
    }

    /// Every other place in the fleet gets a new role with each new framework. The rest keep theirs,
    /// so that a policy file still has roles to speak of.
    fn replace_framework(&mut self, framework: FrameworkId) -> Outcome {
        let world = self.world;
        let Some((_, index)) = world.frameworks.remove(&framework) else {
            return Ok(());
        };
        let ended = self.calls.time(Call::RemoveFramework, || {
            world.allocator.remove_framework(framework)
        });
        self.log
            .orphaned
            .extend(ended.map_err(refused)?.iter().map(|hold| hold.id()));

        let number = world.newcomers.fetch_add(1, AcqRel);
        let mut add = |roles| {
            let spec = world
                .fleet
                .describe(&format!("churn-framework-{number}"), roles);
            self.calls
                .time(Call::AddFramework, || world.allocator.add_framework(spec))
        };
        let moves = index % 2 == 1 && world.fleet.has_own_roles();
        // The policy may allow no new role.
        let moved = moves
            .then(|| add(vec![known(&format!("churn-role-{number}"))]).ok())
            .flatten();
        let added = moved.map_or_else(|| add(world.fleet.framework(index).roles().to_vec()), Ok);
        world.frameworks.insert(added.map_err(refused)?, index);
        Ok(())
    }
}
