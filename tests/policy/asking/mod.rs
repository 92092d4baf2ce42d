//! Requests, and what is built on them. Each team is one framework, in the role of its own name.

mod backfill;
mod beside_open_offers;
mod eviction;
mod explain;
mod fair_shares;
mod gangs;
mod gpus;
mod lifetime;
mod maintenance;
mod placement;
mod saving_up;
mod shapes;

use apportion::{
    AgentId, AgentInfo, AgentSpec, FrameworkId, HoldId, Offer, OfferId, Operation, Quantities,
    Refusal, Request, RequestId, Usage,
};

use crate::policy::rig::{Rig, bag, role, spec};

pub(crate) fn wants(team: &str, shape: &str) -> Request {
    Request::new(role(team), bag(shape))
}

pub(crate) fn gang(team: &str, count: u32, shape: &str) -> Request {
    wants(team, shape).with_count(count).with_gang(true)
}

pub(crate) fn task(team: &str, resources: &str) -> Usage {
    Usage::task(&team.replace('/', "-"), role(team), bag(resources))
}

pub(crate) fn preemptible(team: &str, resources: &str, priority: i32) -> Usage {
    task(team, resources)
        .with_preemptible(true)
        .with_priority(priority)
}

pub(crate) fn amounts(text: &str) -> Quantities {
    text.parse().unwrap()
}

/// An offer with a launch for each of its copies.
fn launches(offer: &Offer) -> (OfferId, Vec<Operation>) {
    (offer.id(), offer.tasks().map(Operation::launch).collect())
}

impl Rig {
    /// Finds the team's framework, or adds one that gets only what it asks for.
    pub(crate) fn team(&self, name: &str) -> FrameworkId {
        let framework = name.replace('/', "-");
        let added = self
            .allocator
            .add_framework(spec(&framework, &[name]).with_suppressed([role(name)]));
        added.unwrap_or_else(|_| self.allocator.find_framework(&framework).unwrap())
    }

    pub(crate) fn ask(&self, request: Request) -> RequestId {
        let team = self.team(request.role().as_str());
        self.allocator.request(team, request, self.now).unwrap()
    }

    /// Adds an agent with these tasks.
    pub(crate) fn running<const N: usize>(
        &self,
        name: &str,
        total: &str,
        tasks: [Usage; N],
    ) -> [HoldId; N] {
        tasks
            .iter()
            .for_each(|task| _ = self.team(task.role().as_str()));
        let added = self
            .allocator
            .add_agent(&AgentSpec::new(name, bag(total)).with_usage(tasks));
        added.unwrap().holds().try_into().unwrap()
    }

    fn agent_with(&self, name: &str, total: &str, attributes: &str) -> AgentId {
        let info = AgentInfo::new(name).with_attributes(attributes.parse().unwrap());
        self.add(&AgentSpec::new(name, bag(total)).with_info(info))
    }

    fn named(&self, agent: &str) -> AgentId {
        self.allocator.find_agent(agent).unwrap()
    }

    pub(crate) fn release(&self, task: HoldId) {
        self.allocator.release(task).unwrap();
    }

    /// Launches the copies in the latest `count` offers, all in one call.
    pub(crate) fn launch_latest(&self, count: usize) -> Vec<HoldId> {
        let offers = &self.offers[self.offers.len() - count..];
        let launches: Vec<_> = offers.iter().map(launches).collect();
        let accepted =
            self.allocator
                .accept_all(offers[0].framework(), &launches, Refusal::NONE, self.now);
        accepted
            .unwrap()
            .iter()
            .flat_map(|each| each.holds())
            .collect()
    }

    /// Runs rounds until none is due now, and returns the offers in order of agent and role.
    fn settle(&mut self) -> Vec<String> {
        let first = self.offers.len();
        for _ in 0..10 {
            let due = self.allocator.run_round(self.now).next_deadline;
            self.read_events();
            if due.is_none_or(|due| due > self.now) {
                let describe =
                    |it: &Offer| format!("{} {} {}", it.agent_name(), it.role(), it.resources());
                let mut offers: Vec<_> = self.offers[first..].iter().map(describe).collect();
                offers.sort();
                return offers;
            }
        }
        panic!("rounds never came to rest");
    }

    /// As [`Self::assert_round`], but sorted, and over all the rounds that are due.
    #[track_caller]
    pub(crate) fn assert_offers(&mut self, expected: &[&str]) {
        let expected = expected.iter().map(|offer| offer.rsplit_once(' ').unwrap());
        let expected: Vec<_> = expected
            .map(|(place, it)| format!("{place} {}", bag(it)))
            .collect();
        assert_eq!(self.settle(), expected);
    }

    /// No offers are made, and these tasks are evicted, in any order.
    #[track_caller]
    pub(crate) fn assert_evicts(&mut self, expected: &[HoldId]) {
        self.assert_offers(&[]);
        let evicted = std::mem::take(&mut self.evicted);
        assert!(
            evicted.len() == expected.len() && expected.iter().all(|task| evicted.contains(task)),
            "evicted {evicted:?}, not {expected:?}"
        );
    }

    /// What earmarks keep idle.
    fn earmarked(&self) -> Quantities {
        self.allocator.metrics(self.now).earmarked
    }
}
