//! Operators' operations and policy, and frameworks coming and going.

use std::collections::BTreeSet;
use std::time::Duration;

use apportion::{
    FrameworkCapability, FrameworkSpec, Hold, OfferId, Quantities, Quota, Role, Scalar,
};
use itertools::Itertools;
use rand::RngExt;

use crate::bags::role;
use crate::books::{FrameworkBook, OfferBook, plain_cpus};
use crate::network::Message;
use crate::taints::tolerations_of;
use crate::workload::Change;
use crate::world::{HOMES, Plant, World};

fn spec(framework: usize, in_role: &Role) -> FrameworkSpec {
    FrameworkSpec::new(&format!("f{framework}"), [in_role.clone()])
        .with_capabilities(FrameworkCapability::ALL.iter().copied())
        .with_tolerations(tolerations_of(framework))
}

impl World {
    /// The operator looks at the machine, which the master may see otherwise.
    pub(crate) fn send_operation(&mut self) {
        let (agent, role) = (self.some_agent(), role(self.some_role()));
        if let Some(change) = Change::of(&self.machines[agent].total, &role, &mut self.random) {
            self.network.send(Message::FromOperator(agent, change));
        }
    }

    /// The offers and claims that the allocator still has, for where it chooses which to end.
    pub(crate) fn surviving_offers(&self) -> BTreeSet<OfferId> {
        let mut all = BTreeSet::new();
        for agent in self.allocator.agents() {
            all.extend(
                agent
                    .offers()
                    .iter()
                    .chain(agent.claims())
                    .map(|offer| offer.id()),
            );
        }
        all
    }

    pub(crate) fn take_operation(&mut self, agent: usize, change: &Change) {
        let Some(id) = self.books.agents.get(&agent).map(|book| book.id) else {
            return;
        };
        let before = self.allocator.agent(id).unwrap().version();
        let applied = match self.allocator.operate(id, &change.operation, self.now) {
            Ok(applied) => applied,
            Err(error) => {
                assert_eq!(self.allocator.agent(id).unwrap().version(), before, "G10");
                return self.check_failure(
                    agent,
                    change,
                    &self.books.left(agent, |offer| offer.claimed),
                    &error,
                );
            }
        };
        if change.consumed.has_shared() || !self.books.free(agent).contains(&change.consumed) {
            let surviving = self.surviving_offers();
            let displaced = self.books.spoil(agent, |id, offer| {
                !surviving.contains(id)
                    && !offer.claimed
                    && offer.resources.overlaps(&change.consumed)
            });
            self.note("displaced offer", displaced);
            for framework in 0..HOMES.len() {
                self.books
                    .note_refusal(agent, framework, self.now + Duration::from_secs(5));
            }
        }
        assert!(
            self.books.free(agent).contains(&change.consumed),
            "G1: {change:?} took what is held"
        );
        self.book_operation(agent, change, applied.number());
    }

    pub(crate) fn subscribe(&mut self, framework: usize, in_role: &str) {
        let (role, known) = (role(in_role), self.books.frameworks.get(&framework));
        let id = match known.map(|book| book.id) {
            Some(id) => self
                .allocator
                .resubscribe_framework(id, spec(framework, &role))
                .map(|()| id),
            None => self.allocator.add_framework(spec(framework, &role)),
        };
        self.books.end(|_, offer| offer.framework == framework);
        let book = FrameworkBook {
            id: id.unwrap(),
            role,
            active: true,
            suppressed: false,
        };
        self.books.frameworks.insert(framework, book);
        self.books.end_requests_of(framework);
    }

    pub(crate) fn change_some_framework(&mut self) {
        let (framework, role) = (
            self.random.random_range(0..HOMES.len()),
            role(self.some_role()),
        );
        let (allocator, plant) = (&self.allocator, self.settings.plant);
        let Some(book) = self.books.frameworks.get_mut(&framework) else {
            return self.subscribe(framework, HOMES[framework]);
        };
        match self.random.random_range(0..7) {
            0 => self.subscribe(framework, HOMES[framework]),
            1 => self.remove_framework(framework),
            2 => {
                allocator
                    .update_framework(book.id, spec(framework, &role))
                    .unwrap();
                (book.role, book.suppressed) = (role.clone(), false);
                self.books
                    .end(|_, offer| offer.framework == framework && offer.role != role);
                self.books.end_requests_of(framework);
            }
            _ if !book.active => {
                allocator.activate_framework(book.id).unwrap();
                book.active = true;
            }
            3 => {
                if plant != Some(Plant::SkipDeactivation) {
                    allocator.deactivate_framework(book.id).unwrap();
                }
                book.active = false;
                self.books.end(|_, offer| offer.framework == framework);
            }
            4 => {
                allocator.suppress(book.id, &[]).unwrap();
                book.suppressed = true;
            }
            _ => {
                if plant != Some(Plant::SkipRevive) {
                    allocator.revive(book.id, &[]).unwrap();
                }
                book.suppressed = false;
                self.books
                    .refusing
                    .retain(|(_, refuser), _| *refuser != framework);
            }
        }
    }

    /// Its tasks are killed at once, as the allocator takes them to be.
    fn remove_framework(&mut self, framework: usize) {
        let id = self.books.frameworks.remove(&framework).unwrap().id;
        let ended = self.allocator.remove_framework(id).unwrap();
        self.books.end(|_, offer| offer.framework == framework);
        self.books.end_requests_of(framework);
        // If it comes back, it is another framework with other gangs.
        self.books
            .doomed_gangs
            .retain(|_, owner| *owner != framework);
        let mut expected = Vec::new();
        for (&agent, book) in &mut self.books.agents {
            for (hold, (job, _)) in book
                .holds
                .extract_if(.., |_, (job, _)| job.framework == framework)
            {
                self.machines[agent].finish(job.number);
                expected.push(hold);
            }
        }
        expected.sort_unstable();
        assert!(
            ended.iter().map(Hold::id).sorted().eq(expected),
            "G2: removal ended {ended:?}"
        );
    }

    pub(crate) fn change_policy(&mut self) {
        let role = role(self.some_role());
        let cpus = |units| Quantities::new().with("cpus", Scalar::from_units(units));
        let limit = self.random.random_range(1..9);
        let (limited, least) = (
            Quota::default().with_limits(cpus(limit)),
            self.random.random_range(1..=limit),
        );
        match self.random.random_range(0..6) {
            0 => self.set_weight(role),
            1 => self.set_quota(role, Quota::default()),
            2 | 3 => {
                let mem = Scalar::from_units(256 * self.random.random_range(0..3));
                let gpus = Scalar::from_units(self.random.random_range(0..2));
                let others = [("mem", mem), ("gpus", gpus)]
                    .into_iter()
                    .filter(|(_, amount)| *amount > Scalar::ZERO);
                let guarantees =
                    others.fold(cpus(least), |all, (name, amount)| all.with(name, amount));
                self.set_guarantees(role, limited.with_guarantees(guarantees));
            }
            _ => self.set_quota(role, limited),
        }
    }

    /// A subrole's guarantee needs one of its parent, so it often makes that first.
    fn set_guarantees(&mut self, role: Role, quota: Quota) {
        if let Some(parent) = role.parent().filter(|_| self.random.random()) {
            let limits = Quantities::new().with("cpus", Scalar::from_units(9));
            self.set_quota(parent, quota.clone().with_limits(limits));
        }
        self.set_quota(role, quota);
    }

    fn set_weight(&mut self, role: Role) {
        let weight = self.random.random_range(1..4);
        self.allocator
            .set_weights([(role.clone(), weight.into())])
            .unwrap();
        if self.books.weights.insert(role, weight).unwrap_or(1) == weight {
            return;
        }
        let surviving = self.surviving_offers();
        self.books
            .end(|id, offer| !surviving.contains(id) && !offer.claimed);
    }

    pub(crate) fn set_quota(&mut self, role: Role, quota: Quota) {
        let guaranteed = |name: &str, resource| {
            let quota = if name == role.as_str() {
                Some(&quota)
            } else {
                self.books.quotas.get(name)
            };
            quota
                .and_then(|it| it.guarantees().get(resource))
                .map_or(0, Scalar::millis)
        };
        let is_valid = ["cpus", "mem", "gpus"]
            .into_iter()
            .all(|it| guaranteed("a/x", it) + guaranteed("a/y", it) <= guaranteed("a", it));
        let verdict = self.allocator.force_quotas([(role.clone(), quota.clone())]);
        assert_eq!(verdict.is_ok(), is_valid, "G10: {quota:?} for {role}");
        if !is_valid {
            return;
        }
        if self.has(Plant::LoseQuota) {
            _ = self.allocator.remove_quota(&role);
        }
        let Some(limit) = quota.limits().get("cpus") else {
            self.books.quotas.remove(&role);
            return;
        };
        if self.books.quotas.get(&role) == Some(&quota) {
            return;
        }
        let (surviving, makes_room) = (self.surviving_offers(), !quota.guarantees().is_empty());
        self.books.end(|id, offer| {
            !surviving.contains(id) && (offer.role.is_within(&role) || makes_room && !offer.claimed)
        });
        let counts = |offer: &OfferBook| {
            offer.role.is_within(&role) && plain_cpus(&offer.resources) > Scalar::ZERO
        };
        let has_offers = self.books.offers.values().any(counts);
        assert!(
            !has_offers || self.books.consumed_cpus(&role) <= limit,
            "G7: offers take {role} past its new limit"
        );
        self.books.quotas.insert(role, quota);
    }
}
