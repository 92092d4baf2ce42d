//! Making, answering and ending requests. The copies that wait are counted from the offers that
//! there are, so a copy that the allocator loses or doubles shows at once (G11).

use std::collections::BTreeSet;
use std::time::Duration;

use super::round::UNLABELLED;
use super::{Model, Offer};
use crate::calls::{Ask, Label, Piece, Task};

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub(crate) ask: Ask,
    pub(super) since: Duration,
    spent: usize,
    /// A round has evicted or taken an offer, and it has had copies waiting ever since.
    pub(super) may_have_earmark: bool,
    /// The tasks that it waits for and since when, unless something has since come in its way.
    pub(super) promise: Option<(BTreeSet<String>, Duration)>,
}

impl Ask {
    /// How many copies must be dealt together.
    pub(super) fn at_once(&self) -> usize {
        if self.rank.gang.is_some() {
            self.count
        } else {
            1
        }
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

    pub(super) fn waiting(&self, label: Label) -> usize {
        let (request, out) = (
            &self.requests[&label],
            self.offers_for(label).map(|it| it.pieces.len()),
        );
        let left = request
            .ask
            .count
            .checked_sub(request.spent + out.sum::<usize>());
        left.unwrap_or_else(|| panic!("G11: request {label} has more copies out than it asked for"))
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
        self.requests
            .entry(request)
            .and_modify(|it| it.spent += copies);
        for (agent, offer) in taken {
            for (name, piece) in names(&offer).unwrap().iter().zip(&offer.pieces) {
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
        self.requests.retain(|_, Request { ask, spent, .. }| {
            let framework = self.frameworks.get(&ask.framework);
            *spent < ask.count
                && framework.is_some_and(|it| it.description.roles.contains(&ask.role))
        });
        let copies = self
            .requests
            .iter()
            .map(|(&label, it)| (label, (self.waiting(label), it.spent)));
        self.outcome.copies = copies.collect();
    }

    /// A round begins by ending the offers of requests that have ended, and of gangs that have lost one.
    pub(super) fn rescind_orphans(&mut self) {
        let is_whole = |label: &Label| {
            self.requests[label].ask.rank.gang.is_none() || self.waiting(*label) == 0
        };
        let whole = Vec::from_iter(self.requests.keys().copied().filter(is_whole));
        self.rescind(|offer| offer.request.is_some_and(|it| !whole.contains(&it)));
        self.update_memberships();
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
