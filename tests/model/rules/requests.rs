//! Making, answering and ending requests. The copies that wait are counted from the offers that
//! there are, so a copy that the allocator loses or doubles shows at once (G11).

use std::collections::BTreeSet;
use std::time::Duration;

use apportion::Resources;

use super::round::UNLABELLED;
use super::{Amounts, Model, Offer};
use crate::calls::{Ask, Label, Piece, Task};

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub(crate) ask: Ask,
    pub(super) since: Duration,
    /// Of all its parts.
    copies: usize,
    spent: usize,
    /// A round has evicted or taken an offer, and it has had copies waiting ever since.
    pub(super) may_have_earmark: bool,
    /// The tasks that it waits for and since when, unless something has since come in its way.
    pub(super) promise: Option<(BTreeSet<String>, Duration)>,
}

impl Ask {
    /// The copies of one part that must be dealt together, as a request by themselves.
    pub(super) fn part(&self, number: usize) -> Self {
        let mut ask = self.clone();
        match (number, ask.further.take()) {
            (0, _) if ask.rank.is_all_or_none() => ask.count = ask.min_count.unwrap_or(ask.count),
            (0, _) => ask.count = 1,
            (1, Some(part)) => {
                (ask.shape, ask.ports) = (part.shape, part.ports);
                (ask.count, ask.constraints) = (part.count, part.constraints);
            }
            _ => panic!("{self:?} has no part {number}"),
        }
        ask
    }

    pub(super) fn parts(&self) -> impl Iterator<Item = Self> {
        (0..=usize::from(self.further.is_some())).map(|number| self.part(number))
    }

    /// How many copies must be dealt together.
    pub(super) fn at_once(&self) -> usize {
        self.parts().map(|part| part.count).sum()
    }

    /// What those come to.
    pub(super) fn wanted(&self) -> Resources {
        let copies = self.parts().flat_map(|part| vec![part.shape; part.count]);
        copies.fold(Resources::new(), |sum, copy| &sum + &copy)
    }
}

impl Model {
    pub(crate) fn tasks(&self) -> impl Iterator<Item = &Task> {
        self.agents.values().flat_map(|agent| &agent.tasks)
    }

    pub(crate) fn offers_for(&self, request: Label) -> impl Iterator<Item = &Offer> {
        let offers = self.agents.values().flat_map(|agent| &agent.offers);
        offers.filter(move |offer| offer.request == Some(request))
    }

    /// The copies that are neither out nor spent.
    fn unserved(&self, label: Label) -> usize {
        let request = &self.requests[&label];
        let out: usize = self.offers_for(label).map(|it| it.pieces.len()).sum();
        let left = request.copies.checked_sub(request.spent + out);
        left.unwrap_or_else(|| panic!("G11: request {label} has more copies out than it asked for"))
    }

    /// Those of them that can be dealt. Elastic ones cannot before the minimum is launched.
    pub(super) fn waiting(&self, label: Label) -> usize {
        let Request { ask, copies, .. } = &self.requests[&label];
        match ask.rank.is_all_or_none() {
            true => self.unserved(label) - (copies - ask.at_once()),
            false => self.unserved(label),
        }
    }

    /// The requests that a round should try to serve.
    pub(super) fn due(&self) -> Vec<Label> {
        let is_due = |label: &Label| {
            self.frameworks[&self.requests[label].ask.framework].active && self.waiting(*label) > 0
        };
        self.requests.keys().copied().filter(is_due).collect()
    }

    pub(super) fn request(&mut self, ask: &Ask) {
        self.requests_made += 1;
        let request = Request {
            ask: ask.clone(),
            since: self.now,
            copies: ask.count + ask.further.as_ref().map_or(0, |part| part.count),
            spent: 0,
            may_have_earmark: false,
            promise: None,
        };
        self.requests.insert(self.requests_made, request);
    }

    /// The offers are all of one request.
    pub(super) fn accept_all(&mut self, offers: &[(Label, Vec<String>)]) {
        let names = |offer: &Offer| {
            offers
                .iter()
                .find(|(label, _)| *label == offer.label)
                .map(|(_, names)| names)
        };
        let mut taken = Vec::new();
        for (name, agent) in &mut self.agents {
            taken.extend(
                agent
                    .offers
                    .extract_if(.., |it| names(it).is_some())
                    .map(|offer| (name.clone(), offer)),
            );
        }
        let copies: usize = taken.iter().map(|(_, offer)| offer.pieces.len()).sum();
        let request = taken[0].1.request.unwrap();
        if self
            .gang_sizes
            .get(&request)
            .is_some_and(|&size| copies < size)
        {
            return self.outcome.refused = true;
        }
        if let Some(request) = self.requests.get_mut(&request) {
            request.spent += copies;
            // All that is left of a gang is elastic, and of its own shape.
            request.ask.rank.is_elastic = request.ask.rank.gang.is_some();
            request.ask.further = None;
        }
        for (agent, offer) in taken {
            for (name, piece) in names(&offer).unwrap().iter().zip(&offer.pieces) {
                self.recent_use
                    .launch(&offer.role, Amounts::of(&piece.resources), self.now);
                if !piece.gpus.is_empty() {
                    self.outcome
                        .task_gpus
                        .insert(name.clone(), piece.gpus.clone());
                }
                self.agents.get_mut(&agent).unwrap().tasks.push(Task {
                    name: name.clone(),
                    framework: offer.framework.clone(),
                    role: offer.role.clone(),
                    resources: piece.resources.clone(),
                    rank: offer.rank.clone(),
                    gpus: piece.gpus.clone(),
                });
            }
        }
    }

    /// Call after every change.
    pub(super) fn update_requests(&mut self) {
        self.requests.retain(
            |_,
             Request {
                 ask, copies, spent, ..
             }| {
                let framework = self.frameworks.get(&ask.framework);
                spent < copies
                    && framework.is_some_and(|it| it.description.roles.contains(&ask.role))
            },
        );
        let copies = self
            .requests
            .iter()
            .map(|(&label, it)| (label, (self.unserved(label), it.spent)));
        self.outcome.copies = copies.collect();
    }

    /// A round begins by ending the offers of requests that have ended, and of gangs that have lost one.
    pub(super) fn rescind_orphans(&mut self) {
        self.end_requests_of_ended_gangs();
        let is_whole = |label: &Label| {
            !self.requests[label].ask.rank.is_all_or_none() || self.waiting(*label) == 0
        };
        let whole = Vec::from_iter(self.requests.keys().copied().filter(is_whole));
        self.rescind(|offer| offer.request.is_some_and(|it| !whole.contains(&it)));
        self.update_memberships();
    }

    /// A gang runs while a task of its minimum is left, unless it is being evicted.
    fn end_requests_of_ended_gangs(&mut self) {
        let minimums = self.tasks().filter(|task| !task.rank.is_elastic);
        let gangs = BTreeSet::from_iter(minimums.filter_map(|task| task.rank.gang.clone()));
        let running = &gangs - &self.evicted_gangs;
        self.requests.retain(|_, Request { ask, .. }| {
            !ask.rank.is_elastic || ask.rank.gang.iter().all(|gang| running.contains(gang))
        });
    }

    pub(super) fn deal(&mut self, label: Label, agent: &str, piece: &Piece) {
        let ask = &self.requests[&label].ask;
        self.counters.count(&ask.role, &ask.framework);
        self.gang_sizes.insert(label, ask.at_once());
        self.agents.get_mut(agent).unwrap().offers.push(Offer {
            label: UNLABELLED,
            framework: ask.framework.clone(),
            role: ask.role.clone(),
            resources: piece.resources.clone(),
            since: self.now,
            request: Some(label),
            rank: ask.rank.clone(),
            pieces: vec![piece.clone()],
        });
    }

    /// Joins the copies that a round has dealt to one request on one agent.
    pub(super) fn label_dealt(&mut self) {
        for ((request, agent), pieces) in &self.outcome.dealt {
            let offers = &mut self.agents.get_mut(agent).unwrap().offers;
            let copies = offers.extract_if(.., |it| {
                (it.label, it.request) == (UNLABELLED, Some(*request))
            });
            let offer = copies.last().unwrap();
            self.offers_made += 1;
            offers.push(Offer {
                label: self.offers_made,
                resources: pieces.iter().map(|it| &it.resources).sum(),
                pieces: pieces.clone(),
                ..offer
            });
        }
    }
}
