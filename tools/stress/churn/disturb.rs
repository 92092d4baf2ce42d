//! What agents and operators do. Each disturbance strikes the agent or framework of an offer that
//! is about to be answered, which is when it matters most.

use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::Ordering::AcqRel;

use parking_lot::Mutex;
use rand::RngExt;

use super::client::Client;
use super::world::SimulatedAgent;
use crate::stress::audit::{Fact, RequestFact, registered};
use crate::stress::fleet::{NewAgent, known};
use crate::stress::measure::calls::Call;
use apportion::{
    FrameworkId, Offer, Operation, Registration, Report, Reservation, ReservationKind, Resources,
    Role,
};

/// The error describes a valid call that was refused, or an invalid one that was taken.
type Outcome = Result<(), String>;

fn refused(error: impl Display) -> String {
    format!("a valid call was refused: {error}")
}

impl Client<'_> {
    pub(super) fn disturb(&mut self, turn: u64, offer: &Offer) {
        let simulated = self
            .world
            .agents
            .get(&offer.agent())
            .map(|found| Arc::clone(&found));
        let simulated = simulated.as_deref().and_then(Mutex::try_lock);
        let Some(mut simulated) = simulated.filter(|simulated| !simulated.has_left) else {
            return;
        };
        let outcome = match (turn % 200, turn % 5) {
            (24 | 124, _) => self.restart_agent(&mut simulated),
            (49 | 149, _) => self.replace_agent(&mut simulated),
            (99, _) => self.replace_framework(offer.framework()),
            (_, 0) => self.resize(&mut simulated),
            (_, 1) => self.estimate(&mut simulated),
            (_, 2) => self.reserve_or_unreserve(&mut simulated, offer.role()),
            (_, 3) => self.send_old_report(&simulated),
            _ => self.suppress_and_revive(offer.framework()),
        };
        if let Err(broken) = outcome {
            self.log.violations.add(broken);
        }
    }

    fn report(&mut self, simulated: &SimulatedAgent, report: &Report) -> Outcome {
        let reported = self.calls.time(Call::Report, || {
            self.world.allocator.report(simulated.agent, report)
        });
        self.log.push(
            simulated.agent,
            reported.map_err(refused)?,
            Fact::Resized(simulated.total.clone()),
        );
        Ok(())
    }

    fn resize(&mut self, simulated: &mut SimulatedAgent) -> Outcome {
        let extra = known("mem:256");
        simulated.is_enlarged ^= true;
        if simulated.is_enlarged {
            simulated.total += &extra;
        } else {
            simulated.total -= &extra;
        }
        let report = simulated.next_report();
        self.report(simulated, &report)
    }

    fn estimate(&mut self, simulated: &mut SimulatedAgent) -> Outcome {
        let estimate =
            known::<Resources>(["", "cpus:1", "cpus:2", "cpus:4"][self.random.random_range(0..4)])
                .as_revocable();
        simulated.total = &simulated.total.non_revocable() + &estimate;
        let estimated = self.calls.time(Call::Estimate, || {
            self.world
                .allocator
                .estimate_revocable(simulated.agent, &estimate)
        });
        self.log.push(
            simulated.agent,
            estimated.map_err(refused)?,
            Fact::Resized(simulated.total.clone()),
        );
        Ok(())
    }

    /// The operation overtakes a report that has not seen it, and must survive that report.
    fn reserve_or_unreserve(&mut self, simulated: &mut SimulatedAgent, role: &Role) -> Outcome {
        let (plain, is_reserved) = (known::<Resources>("cpus:1"), simulated.reserved.is_some());
        let fresh = || {
            plain
                .reserve(Reservation::new(ReservationKind::Dynamic, role.clone()))
                .ok()
        };
        // Nothing can be reserved for `*`.
        let Some(reserved) = simulated.reserved.clone().or_else(fresh) else {
            return Ok(());
        };
        let (operation, consumed, produced) = match is_reserved {
            true => (Operation::unreserve(reserved.clone()), &reserved, &plain),
            false => (Operation::reserve(reserved.clone()), &plain, &reserved),
        };
        let overtaken = simulated.next_report();
        let operated = self.calls.time(Call::Operate, || {
            self.world
                .allocator
                .operate(simulated.agent, &operation, self.now)
        });
        // Tasks and claims may have taken what it needs.
        let Ok(applied) = operated else { return Ok(()) };
        simulated.total = &(&simulated.total - consumed) + produced;
        simulated.operations += 1;
        simulated.reserved = (!is_reserved).then_some(reserved);
        self.log.push(
            simulated.agent,
            applied.version(),
            Fact::Converted(simulated.total.clone()),
        );
        self.report(simulated, &overtaken)
    }

    fn send_old_report(&mut self, simulated: &SimulatedAgent) -> Outcome {
        let old = Report::new(simulated.epoch, 0, Resources::new());
        match self.calls.time(Call::Report, || {
            self.world.allocator.report(simulated.agent, &old)
        }) {
            Ok(_) => Err(format!(
                "agent {}: an outdated report was taken",
                simulated.agent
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

    fn new_agent(&self, index: usize, newcomer: Option<u64>) -> NewAgent {
        let fleet = &self.world.fleet;
        let name = newcomer.map_or_else(
            || fleet.agent_name(index),
            |number| format!("churn-agent-{number}"),
        );
        fleet.idle_agent(index, &name)
    }

    fn note_registration(&mut self, new_agent: NewAgent, registration: &Registration) {
        let (agent, version) = (registration.agent(), registration.version());
        registered(new_agent, registration).for_each(|fact| self.log.push(agent, version, fact));
    }

    fn restart_agent(&mut self, simulated: &mut SimulatedAgent) -> Outcome {
        let (allocator, new_agent) = (
            &self.world.allocator,
            self.new_agent(simulated.index, simulated.newcomer),
        );
        let registration = self.calls.time(Call::ReregisterAgent, || {
            allocator.reregister_agent(simulated.agent, &new_agent.spec)
        });
        let registration = registration.map_err(refused)?;
        *simulated = SimulatedAgent::new(
            simulated.index,
            simulated.newcomer,
            &new_agent.total,
            &registration,
        );
        self.note_registration(new_agent, &registration);
        Ok(())
    }

    fn replace_agent(&mut self, simulated: &mut SimulatedAgent) -> Outcome {
        let (world, agent) = (self.world, simulated.agent);
        simulated.has_left = true;
        world.agents.remove(&agent);
        let removal = self
            .calls
            .time(Call::RemoveAgent, || world.allocator.remove_agent(agent))
            .map_err(refused)?;
        let ended = removal.ended().iter().map(|hold| Fact::Released(hold.id()));
        ended
            .chain([Fact::Removed])
            .for_each(|fact| self.log.push(agent, removal.version(), fact));

        let number = Some(world.newcomers.fetch_add(1, AcqRel));
        let new_agent = self.new_agent(simulated.index, number);
        let registration = self
            .calls
            .time(Call::AddAgent, || {
                world.allocator.add_agent(&new_agent.spec)
            })
            .map_err(refused)?;
        let newcomer =
            SimulatedAgent::new(simulated.index, number, &new_agent.total, &registration);
        world
            .agents
            .insert(registration.agent(), Arc::new(Mutex::new(newcomer)));
        self.note_registration(new_agent, &registration);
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
        self.log.requests.extend(
            world
                .fleet
                .uses_requests
                .then_some(RequestFact::Left(framework)),
        );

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
