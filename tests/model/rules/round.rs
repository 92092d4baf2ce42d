//! One round: guarantees on every agent, from the lowest up, then everything else, then inverse offers.

use apportion::{Resource, Resources, Role};

use super::{Agent, Amounts, Books, InverseOffer, Model, Offer, Seat};
use crate::calls::{Outcome, Piece, Rank};

/// The label of a grant until its round ends.
pub(super) const UNLABELLED: u64 = 0;

#[derive(Clone, Copy, PartialEq)]
enum Stage {
    /// Those up to this height.
    Guarantees(usize),
    Everyone,
}

struct Figures {
    books: Books,
    need: Amounts,
    room: Amounts,
}

#[derive(Default)]
struct Proposal {
    towards_guarantee: Resources,
    other_plain: Resources,
    not_plain: Resources,
}

impl Proposal {
    fn plain(&self) -> Resources {
        &self.towards_guarantee + &self.other_plain
    }

    fn bag(&self) -> Resources {
        &self.plain() + &self.not_plain
    }
}

impl Model {
    pub(crate) fn is_whitelisted(&self, agent: &Agent) -> bool {
        let lists = |all: &Vec<String>| all.iter().any(|name| name == agent.info.hostname());
        self.whitelist.as_ref().is_none_or(lists)
    }

    pub(super) fn run_round(&mut self, real: &Outcome) {
        if let Some(timeout) = self.settings.offer_timeout {
            let is_late = |since| since + timeout <= self.now;
            for agent in self.agents.values_mut() {
                agent.rescind(&mut self.outcome, |offer| is_late(offer.since));
                agent.rescind_inverse(&mut self.outcome, |offer| is_late(offer.since));
            }
            self.update_memberships();
        }
        self.rescind_orphans();
        self.charge_recent_use();
        if self.paused {
            return;
        }
        if self.follows_rounds {
            self.follow_round(real);
        } else {
            self.run_stages();
        }
        self.send_offers();
        self.label_dealt();
        self.send_inverse_offers();
    }

    pub(super) fn follow_open_offers(&mut self, real: &Outcome) {
        for (key @ (agent, framework, role), bag) in &real.offers {
            assert!(self.agents[agent].free().contains(bag), "{bag} is not free");
            self.grant(agent, framework, role, bag);
            self.has_followed_open_offers = true;
            let (agent, gpus) = (
                self.agents.get_mut(agent).unwrap(),
                real.offered_gpus.get(key),
            );
            let piece = Piece {
                part: 0,
                resources: bag.clone(),
                gpus: gpus.cloned().unwrap_or_default(),
            };
            assert!(
                !agent.shares_gpus || bag.scalar("gpus").millis() % 1000 == 0,
                "part of a GPU in {bag}"
            );
            agent.offers.last_mut().unwrap().pieces.push(piece);
        }
        self.outcome.offered_gpus.clone_from(&real.offered_gpus);
    }

    fn run_stages(&mut self) {
        let books = Books::of(self);
        let (need, room) = (self.need_below(&books, None), books.room());
        let mut figures = Figures { books, need, room };
        let eligible: Vec<String> = (self.agents.iter())
            .filter(|(_, agent)| agent.active && self.is_whitelisted(agent))
            .map(|(name, _)| name.clone())
            .collect();
        let tallest = self.quotas.keys().map(|role| self.height(role)).max();
        let heights = tallest.into_iter().flat_map(|tallest| 0..=tallest);
        for stage in heights.map(Stage::Guarantees).chain([Stage::Everyone]) {
            for agent in &eligible {
                self.visit(stage, agent, &mut figures);
            }
        }
    }

    fn visit(&mut self, stage: Stage, name: &str, figures: &mut Figures) {
        let mut free = self.agents[name].still_free();
        if free.is_empty() {
            return;
        }
        for role in &self.role_order(&figures.books, None) {
            if let Stage::Guarantees(height) = stage
                && self.unmet(&figures.books, role, height).is_empty()
            {
                continue;
            }
            for framework in &self.framework_order(&figures.books, role) {
                if !self.frameworks[framework].is_listed(role) {
                    continue;
                }
                let seat = Seat {
                    model: self,
                    framework,
                    role,
                    agent: &self.agents[name],
                };
                let Some(proposal) = propose(stage, seat, &free, figures) else {
                    continue;
                };
                figures.books.count(self, &self.agents[name], -1);
                self.grant(name, framework, role, &proposal.bag());
                figures.books.count(self, &self.agents[name], 1);
                let guaranteed = Amounts::of(&proposal.towards_guarantee);
                figures.need = figures.need.clone().less(&guaranteed);
                figures.room = figures.room.clone().less(&Amounts::of(&proposal.plain()));
                free = self.agents[name].still_free();
            }
        }
    }

    fn grant(&mut self, agent: &str, framework: &str, role: &Role, bag: &Resources) {
        self.counters.count(role, framework);
        let offers = &mut self.agents.get_mut(agent).unwrap().offers;
        let key = (UNLABELLED, framework, role);
        match (offers.iter_mut()).find(|it| (it.label, &*it.framework, &it.role) == key) {
            Some(from_first_stage) => from_first_stage.resources += bag,
            None => offers.push(Offer {
                label: UNLABELLED,
                framework: framework.to_owned(),
                role: role.clone(),
                resources: bag.clone(),
                since: self.now,
                request: None,
                rank: Rank::default(),
                pieces: Vec::new(),
            }),
        }
    }

    fn send_offers(&mut self) {
        for (name, agent) in &mut self.agents {
            (agent.offers).sort_by_key(|it| (it.framework.clone(), it.role.clone()));
            for offer in (agent.offers.iter_mut())
                .filter(|offer| offer.label == UNLABELLED && offer.request.is_none())
            {
                self.offers_made += 1;
                offer.label = self.offers_made;
                let key = (name.clone(), offer.framework.clone(), offer.role.clone());
                self.outcome.offers.insert(key, offer.resources.clone());
            }
        }
    }

    fn send_inverse_offers(&mut self) {
        for (name, agent) in &mut self.agents {
            let Some(window) = agent.unavailability else {
                continue;
            };
            for (framework, _) in self.frameworks.iter().filter(|(_, each)| each.active) {
                let is_due = agent.held().any(|(holder, ..)| holder == framework)
                    && !agent.inverse_filters.contains_key(framework)
                    && (agent.inverse_offers.iter()).all(|offer| offer.framework != *framework);
                if is_due {
                    self.inverse_offers_made += 1;
                    agent.inverse_offers.push(InverseOffer {
                        label: self.inverse_offers_made,
                        framework: framework.clone(),
                        since: self.now,
                    });
                    let key = (name.clone(), framework.clone());
                    self.outcome.inverse_offers.insert(key, window);
                }
            }
        }
    }
}

impl Agent {
    /// A shared volume is granted only once in a round.
    fn still_free(&self) -> Resources {
        let grants = self.offers.iter().filter(|offer| offer.label == UNLABELLED);
        grants.fold(self.free(), |free, grant| &free - &grant.resources.shared())
    }
}

/// What the seat is granted, if anything.
fn propose(stage: Stage, seat: Seat<'_>, free: &Resources, figures: &Figures) -> Option<Proposal> {
    if free.is_empty() || !seat.passes_gates() {
        return None;
    }
    let (Figures { books, need, room }, view) = (figures, seat.view(free));
    let plain = view.filter(Resource::is_plain);
    let mut proposal = Proposal {
        not_plain: view.filter(|entry| !entry.is_plain()),
        ..Proposal::default()
    };
    let mut limits = seat.model.limits(books, seat.role);
    if let Stage::Guarantees(height) = stage {
        let mut wanted = seat.model.unmet(books, seat.role, height);
        for (name, amount) in &mut wanted.0 {
            *amount = limits.0.get(name).map_or(*amount, |&it| it.min(*amount));
        }
        proposal.towards_guarantee = wanted.chop(&plain);
        if proposal.towards_guarantee.is_empty() {
            return None;
        }
        limits = limits.less(&Amounts::of(&proposal.towards_guarantee));
        proposal.not_plain = proposal.not_plain.filter(|entry| {
            entry.reservation_role() == Some(seat.role)
                || entry.scalar().is_none()
                || entry.is_revocable()
        });
    }
    proposal.other_plain = limits.chop_as_limits(&(&plain - &proposal.towards_guarantee));
    if !need.is_empty() {
        proposal.other_plain = room.clone().less(need).chop(&proposal.other_plain);
    }
    seat.accepts(&proposal.bag()).then_some(proposal)
}
