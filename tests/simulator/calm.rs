//! The end of a run: the faults stop, and the cluster must come right by itself.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use apportion::{Resources, Role};

use crate::bags::{bag, role};
use crate::network::Network;
use crate::workload::{Act, Answer, Manner};
use crate::world::{HOMES, World};
use crate::{rounds, serving, timing};

pub(crate) fn settle(shared: &Mutex<World>) {
    let world = || shared.lock().unwrap();
    world().stop_the_faults();
    world().agree_with_the_machines();
    serving::serve_requests(shared);
    timing::keep_time(shared);
    world().on_every_agent(World::remove_taints);
    world().invite_everyone();
    rounds::run(shared);
    world().check_everything_is_offered();

    world().forget_recent_use();
    // One agent at a time, so that an offer of another does not count in anyone's share.
    let (agents, task, mut tasks) = (world().machines.len(), bag("cpus:1"), [0; HOMES.len()]);
    for agent in 0..agents {
        world().offer_only(agent);
        loop {
            rounds::run(shared);
            let Some(framework) = world().launch_one(agent, &task) else {
                break;
            };
            tasks[framework] += 1;
        }
    }
    world().check_shares(tasks);
}

impl World {
    fn stop_the_faults(&mut self) {
        self.settings.interrupts_rounds = false;
        self.network.mend();
        self.machines
            .iter_mut()
            .for_each(|machine| machine.failure_rate = 0.0);
        self.read_events();
        while !(self.claims.is_empty() && self.gang_claims.is_empty() && self.network.is_quiet()) {
            self.deliver();
            self.resolve_claim();
            self.resolve_gang_claim();
        }
    }

    pub(crate) fn on_every_agent(&mut self, act: fn(&mut Self, usize)) {
        (0..self.machines.len()).for_each(|agent| act(self, agent));
        self.deliver_all();
    }

    pub(crate) fn deliver_all(&mut self) {
        while !self.network.is_quiet() {
            self.deliver();
        }
        self.audit();
    }

    fn agree_with_the_machines(&mut self) {
        self.on_every_agent(Self::hear_from);
        self.on_every_agent(Self::resend_to);
        self.on_every_agent(Self::hear_from);
        for (agent, machine) in self.machines.iter().enumerate() {
            let state = self.allocator.agent(self.books.agents[&agent].id).unwrap();
            assert_eq!(
                (state.total(), state.unacknowledged()),
                (&machine.total, &[][..]),
                "G5: agent {agent}"
            );
            assert_eq!(
                state.holds().len(),
                machine.running.len(),
                "G2: the tasks of agent {agent}"
            );
        }
    }

    pub(crate) fn end_the_tasks(&mut self) {
        self.machines
            .iter_mut()
            .for_each(|machine| machine.finish_all());
        self.on_every_agent(Self::resend_to);
    }

    fn invite_everyone(&mut self) {
        for (framework, home) in HOMES.into_iter().enumerate() {
            self.subscribe(framework, home);
        }
        self.on_every_agent(|world, agent| world.set_active(agent, true));
        self.now += Duration::from_secs(5);
        self.read_events();
    }

    fn check_everything_is_offered(&self) {
        for state in self.allocator.agents() {
            // Nobody is at home in a subrole.
            let wanted = state
                .total()
                .filter(|it| !it.reservation_role().is_some_and(Role::is_nested));
            assert_eq!(
                state.offered().unshared(),
                wanted.unshared(),
                "G2, G6: on {}",
                state.name()
            );
        }
    }

    /// So that shares start level.
    fn forget_recent_use(&self) {
        self.allocator
            .restore_recent_use(&BTreeMap::new(), self.now);
    }

    fn offer_only(&mut self, agent: usize) {
        self.on_every_agent(|world, each| world.set_active(each, false));
        self.set_active(agent, true);
        self.read_events();
        self.network = Network::reliable();
    }

    /// Spends one offer on `task` and declines the rest. Says who launched it, if it fitted.
    fn launch_one(&mut self, agent: usize, task: &Resources) -> Option<usize> {
        self.read_events();
        self.network = Network::reliable();
        let offers = Vec::from_iter(
            self.books
                .offers
                .iter()
                .map(|(id, offer)| (*id, offer.clone())),
        );
        let mut launcher = None;
        for (id, offer) in offers {
            let fits = offer.resources.contains(task);
            launcher = launcher.or(fits.then_some(offer.framework));
            self.take_answer(Answer {
                framework: offer.framework,
                offers: vec![id],
                manner: Manner::Accept,
                acts: Vec::from_iter(fits.then(|| Act::Launch(task.clone()))),
                refusal: Duration::ZERO,
            });
        }
        assert!(
            launcher.is_some() || !self.books.free(agent).contains(task),
            "G6: cpus are left idle"
        );
        launcher
    }

    /// No role or framework is more than one task ahead of its due.
    fn check_shares(&self, [first, b, c, last]: [u32; HOMES.len()]) {
        let weight = |name| self.books.weights.get(&role(name)).copied().unwrap_or(1);
        let roles = [
            (first + last, weight("a")),
            (b, weight("b")),
            (c, weight("c")),
        ];
        for (tasks, weight) in roles {
            let is_fair = |&(others, their_weight): &(u32, u32)| {
                tasks.saturating_sub(1) * their_weight <= others * weight
            };
            assert!(
                roles.iter().all(is_fair),
                "shares did not settle: {roles:?}"
            );
        }
        assert!(
            first.abs_diff(last) <= 1,
            "shares did not settle within a role: {first} and {last}"
        );
    }
}
