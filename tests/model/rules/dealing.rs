//! Checking the copies that a round has dealt.
//!
//! Offers do not say in which order their copies were dealt. So the model deals by the rules, and
//! searches for a way to end up with the same copies. It cannot where open offers or earmarks have
//! had a say. There it checks only that each copy is sound, that limits hold, and G12.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use apportion::{Placement, Resource, Resources};

use super::{Agent, Amounts, Books, Model, Offer, lineage};
use crate::calls::{Ask, Label, Outcome, Piece};

/// A copy's request, its agent, and what it is made of.
type Dealt<'a> = (Label, &'a str, &'a Piece);

/// The state of the search for an order.
#[derive(Clone)]
struct Dealing<'a> {
    model: Model,
    /// An offer's copies are in the order in which they were dealt.
    left: Vec<Dealt<'a>>,
    /// The requests that did not fit in their turn.
    passed: BTreeSet<Label>,
    /// The guarantees that are being served. Past the tallest, everyone is.
    height: usize,
    /// A pass for guarantees begins only if one is unmet, and then runs to its end.
    is_in_pass: bool,
}

impl Dealing<'_> {
    /// The error tells of the attempt that got furthest, and how many copies that left.
    fn finish(mut self, dead_ends: &mut BTreeSet<String>) -> Result<Model, (usize, String)> {
        let books = Books::of(&self.model);
        while let Some(in_pass) = self.requests_in_pass(&books) {
            if let Some(turns) = self.rescaled_turns(&books, &in_pass) {
                return self.try_each_turn(&books, &turns, dead_ends);
            }
            let label = in_pass[0];
            if self.has_copies_left(label) || self.model.fits(&books, label) {
                return self.try_each_turn(&books, &[label], dead_ends);
            }
            self.passed.insert(label);
        }
        match self.left.first() {
            None => Ok(self.model),
            Some(copy) => Err((self.left.len(), format!("{copy:?} had no turn"))),
        }
    }

    fn has_copies_left(&self, label: Label) -> bool {
        self.left.iter().any(|(each, ..)| *each == label)
    }

    /// Who may be served next by hierarchical DRF. `None` if that changes no share, or nobody can be served.
    fn rescaled_turns(&mut self, books: &Books, in_pass: &[Label]) -> Option<Vec<Label>> {
        let hierarchy = self.model.hierarchy(books);
        let mut due = self.model.due();
        due.retain(|label| !self.passed.contains(label));
        if !due.iter().any(|&label| hierarchy.rescales(label)) {
            return None;
        }
        let mut servable = in_pass.to_vec();
        servable.retain(|&label| self.model.fits(books, label));
        let mut turns = hierarchy.may_be_next(&due, &servable);
        turns.retain(|it| {
            servable.contains(it) || in_pass.contains(it) && self.has_copies_left(*it)
        });
        let is_reordered = servable.first().is_some_and(|it| !turns.contains(it));
        self.model
            .checked
            .extend(is_reordered.then_some("hierarchical order"));
        (!turns.is_empty()).then_some(turns)
    }

    fn try_each_turn(
        &self,
        books: &Books,
        turns: &[Label],
        dead_ends: &mut BTreeSet<String>,
    ) -> Result<Model, (usize, String)> {
        let mut furthest = (usize::MAX, String::new());
        for &label in turns {
            let fault = match self.has_copies_left(label) {
                true => match self.try_each_place(books, label, dead_ends) {
                    Ok(model) => return Ok(model),
                    Err(fault) => fault,
                },
                false => (
                    self.left.len(),
                    format!("G12: request {label} fitted in its turn"),
                ),
            };
            furthest = furthest.min(fault);
        }
        Err(furthest)
    }

    /// Those that the present pass has yet to try, in the order of plain DRF.
    fn requests_in_pass(&mut self, books: &Books) -> Option<Vec<Label>> {
        let model = &self.model;
        let mut due = model.due();
        due.retain(|label| !self.passed.contains(label));
        let roles = model.role_order(books, None);
        due.sort_by_cached_key(|label| {
            let ask = &model.requests[label].ask;
            let frameworks = model.framework_order(books, &ask.role);
            let role = roles.iter().position(|it| *it == ask.role);
            (
                role,
                frameworks.iter().position(|it| *it == ask.framework),
                Reverse(ask.rank.priority),
                *label,
            )
        });
        while model
            .quotas
            .keys()
            .any(|role| model.height(role) >= self.height)
        {
            let is_guaranteed = |label: &&Label| {
                let ask = &model.requests[label].ask;
                let plain = Amounts::of_plain(&ask.wanted());
                model.has_standing(books, ask, self.height)
                    || !ask.rank.preemptible
                        && model.unmet(books, &ask.role, self.height).overlaps(&plain)
            };
            let is_any_unmet = self.is_in_pass || !model.need_below(books, None).is_empty();
            let guaranteed = Vec::from_iter(due.iter().filter(is_guaranteed).copied());
            if let Some(&label) = guaranteed.first().filter(|_| is_any_unmet) {
                self.is_in_pass = true;
                self.model
                    .checked
                    .extend((label != due[0]).then_some("guarantee first"));
                return Some(guaranteed);
            }
            self.height += 1;
            self.is_in_pass = false;
        }
        (!due.is_empty()).then_some(due)
    }

    fn try_each_place(
        &self,
        books: &Books,
        label: Label,
        dead_ends: &mut BTreeSet<String>,
    ) -> Result<Model, (usize, String)> {
        let ask = &self.model.requests[&label].ask;
        let own = Vec::from_iter((0..self.left.len()).filter(|&at| self.left[at].0 == label));
        let choices = match ask.rank.is_all_or_none() {
            true => vec![&own[..]],
            false => own
                .chunk_by(|&one, &other| self.left[one].1 == self.left[other].1)
                .map(|it| &it[..1])
                .collect(),
        };
        let mut furthest = (usize::MAX, String::new());
        for choice in choices {
            let copies = Vec::from_iter(choice.iter().map(|&at| self.left[at]));
            if let Err(fault) = self.model.judge_turn(books, &copies) {
                furthest = furthest.min((self.left.len(), format!("{copies:?} {fault}")));
                continue;
            }
            let mut next = self.clone();
            next.left.drain(choice[0]..choice[0] + choice.len());
            copies
                .iter()
                .for_each(|(label, agent, piece)| next.model.deal(*label, agent, piece));
            if dead_ends.insert(format!("{:?}", (&next.left, &next.passed, next.height))) {
                match next.finish(dead_ends) {
                    Ok(model) => return Ok(model),
                    Err(fault) => furthest = furthest.min(fault),
                }
            }
        }
        Err(furthest)
    }
}

impl Model {
    pub(super) fn follow_round(&mut self, real: &Outcome) {
        if self.requests.is_empty() && real.dealt.is_empty() && real.evicted.is_empty() {
            return self.follow_open_offers(real);
        }
        let (before, has_taken) = (self.clone(), self.follow_taken_offers(real));
        let copies = real.dealt.iter().flat_map(|((label, agent), pieces)| {
            pieces.iter().map(move |it| (*label, &**agent, it))
        });
        let copies = Vec::from_iter(copies);
        let mut dealt = self.clone();
        dealt.follow_open_offers(real);
        dealt.check_and_deal(&copies);
        dealt.check_limits(&before);
        dealt.follow_evictions(&before, real);
        // A free revocable reservation counts twice against headroom, so offering it adds some.
        if !has_taken
            && !before.may_take_grants_back()
            && !real.offers.values().any(Resources::has_revocable)
        {
            dealt.check_nothing_fits(&before, real);
        }
        if !dealt.has_followed_open_offers
            && real.evicted.is_empty()
            && !has_taken
            && before.may_have_earmarks().is_empty()
            && !before.may_take_grants_back()
        {
            let dealing = Dealing {
                model: self.clone(),
                left: copies,
                passed: BTreeSet::new(),
                height: 0,
                is_in_pass: false,
            };
            let mut found = dealing
                .finish(&mut BTreeSet::new())
                .unwrap_or_else(|(_, fault)| panic!("no order gives this round: {fault}"));
            dealt.checked.append(&mut found.checked);
            dealt
                .checked
                .extend((real.dealt.len() > 2).then_some("order"));
        }
        let may_have_earmarks = has_taken || !real.evicted.is_empty() || before.has_victims();
        let due = dealt.due();
        for (label, request) in &mut dealt.requests {
            request.may_have_earmark =
                due.contains(label) && (request.may_have_earmark || may_have_earmarks);
        }
        *self = dealt;
        self.outcome.dealt.clone_from(&real.dealt);
    }

    /// By a higher priority in one role, or by a higher standing.
    pub(super) fn may_outrank(&self, one: &Ask, other: &Ask) -> bool {
        match one.role == other.role {
            true => one.rank.priority > other.rank.priority,
            false => lineage(&one.role).any(|role| !self.guarantees(&role).is_empty()),
        }
    }

    /// Whether a request could undo a preemptible grant of the same round, which leaves no trace.
    fn may_take_grants_back(&self) -> bool {
        let asks = Vec::from_iter(
            self.due()
                .into_iter()
                .map(|label| &self.requests[&label].ask),
        );
        let mut preemptible = asks.iter().filter(|ask| ask.rank.preemptible);
        preemptible.any(|other| asks.iter().any(|one| self.may_outrank(one, other)))
    }

    /// Returns whether a request has taken any unanswered offer.
    fn follow_taken_offers(&mut self, real: &Outcome) -> bool {
        let count = self.outcome.rescinded.len();
        let interval = self.settings.interval;
        let abandoned_after = self.settings.save_up_after.map(|after| after.max(interval));
        let is_any_due = !self.due().is_empty();
        for agent in self.agents.values_mut() {
            agent.rescind(&mut self.outcome, |offer| {
                let is_abandoned =
                    abandoned_after.is_some_and(|after| offer.since + after <= self.now);
                let is_open_or_preemptible = offer.request.is_none() || offer.rank.preemptible;
                let may_be_taken =
                    is_abandoned || is_open_or_preemptible && offer.since + interval <= self.now;
                real.rescinded.contains(&offer.label) && is_any_due && may_be_taken
            });
        }
        let has_taken = self.outcome.rescinded.len() > count;
        self.checked.extend(has_taken.then_some("taken offer"));
        has_taken
    }

    /// What holds in whatever order the copies were dealt.
    fn check_and_deal(&mut self, copies: &[Dealt<'_>]) {
        for of_request in copies.chunk_by(|one, other| one.0 == other.0) {
            let label = of_request[0].0;
            assert!(
                self.due().contains(&label),
                "G7, G11: request {label} wants nothing"
            );
            let ask = self.requests[&label].ask.clone();
            if ask.rank.is_all_or_none() {
                let together = ask.together(
                    of_request
                        .iter()
                        .map(|(_, agent, _)| (&self.agents[*agent], 1)),
                );
                assert_eq!(
                    (together, of_request.len()),
                    (ask.at_once(), ask.at_once()),
                    "G13: gang {label}"
                );
                for (number, part) in ask.parts().enumerate() {
                    let copies = of_request.iter().filter(|(.., piece)| piece.part == number);
                    assert_eq!(
                        copies.count(),
                        part.count,
                        "G13: part {number} of gang {label}"
                    );
                }
                self.checked.insert("gang");
            }
            self.checked
                .extend(ask.further.is_some().then_some("parts"));
            self.checked
                .extend(ask.rank.is_elastic.then_some("elastic"));
            self.checked
                .extend(ask.rank.group.is_some().then_some("group"));
            for &(_, agent, piece) in of_request {
                assert!(
                    self.is_copy(label, &self.agents[agent], piece),
                    "G1: {piece:?} on {agent} for {ask:?}"
                );
                self.deal(label, agent, piece);
                let is_part = piece.resources.scalar("gpus").millis() % 1000 > 0;
                let is_reserved = piece
                    .resources
                    .iter()
                    .any(|it| it.reservation_role().is_some());
                self.checked.extend(is_part.then_some("part of a GPU"));
                self.checked.extend(is_reserved.then_some("reservation"));
            }
        }
    }

    fn check_limits(&self, before: &Self) {
        let (books, earlier) = (Books::of(self), Books::of(before));
        for (role, quota) in &self.quotas {
            for (name, limit) in quota.limits().iter() {
                let most = limit.millis().max(earlier.used(role).get(name));
                assert!(
                    books.used(role).get(name) <= most,
                    "G8: the {name} of {role}"
                );
            }
        }
    }

    /// Whether the rules allow these copies of one request next.
    fn judge_turn(&self, books: &Books, copies: &[Dealt<'_>]) -> Result<(), &'static str> {
        let require = |holds: bool, fault| holds.then_some(()).ok_or(fault);
        let (label, name, piece) = copies[0];
        let (ask, agent) = (&self.requests[&label].ask, &self.agents[name]);
        let plain = Amounts::of_plain(&copies.iter().map(|(.., piece)| &piece.resources).sum());
        require(
            self.allows(books, &ask.role, &plain, ask.rank.preemptible),
            "exceeds quota",
        )?;
        require(
            !self.spares_a_reservation(&ask.part(piece.part), agent, piece),
            "spares a reservation",
        )?;
        if ask.rank.is_all_or_none() {
            return Ok(());
        }
        // No request here has a duration, and no maintenance ends.
        let mut places = self.places(books, label);
        if places
            .iter()
            .any(|(_, place)| place.unavailability.is_none())
        {
            require(agent.unavailability.is_none(), "goes into maintenance")?;
            places.retain(|(_, place)| place.unavailability.is_none());
        }
        if !self.reservations_for(ask, agent).is_empty() {
            return Ok(());
        }
        for (other, rival) in places {
            require(
                self.reservations_for(ask, rival).is_empty(),
                "spares a reservation elsewhere",
            )?;
            require(
                !self.is_surely_better((other, rival), (name, agent)),
                "has a better place",
            )?;
        }
        Ok(())
    }

    /// How an agent is scored is left open, so this tells only if all resources agree.
    fn is_surely_better(
        &self,
        (name, one): (&str, &Agent),
        (other_name, other): (&str, &Agent),
    ) -> bool {
        let [ours, theirs] = [one, other].map(|agent| {
            let free = agent
                .free()
                .filter(|it: &Resource| it.is_plain() && it.disk().is_none());
            ["cpus", "mem", "disk", "gpus"].map(|name| free.scalar(name))
        });
        let mut pairs = ours.iter().zip(&theirs);
        match self.settings.placement {
            Placement::LeastStranded => false,
            _ if ours == theirs => name < other_name,
            Placement::Pack => pairs.all(|(ours, theirs)| ours <= theirs),
            _ => pairs.all(|(ours, theirs)| ours >= theirs),
        }
    }

    /// The waiting requests that have evicted, or have waited long enough to save up.
    pub(super) fn may_have_earmarks(&self) -> Vec<Label> {
        let mut labels = self.due();
        labels.retain(|label| {
            let request = &self.requests[label];
            // It can count on the victims of others, or on the quota of an offer that it has taken.
            self.has_victims()
                || request.may_have_earmark
                || self
                    .settings
                    .save_up_after
                    .is_some_and(|it| request.since + it <= self.now)
        });
        labels
    }

    /// G12: no request still waits that fitted both before the round and after it. Earmarks cannot
    /// be seen, but each copy that may have one keeps at most one agent.
    fn check_nothing_fits(&self, before: &Self, real: &Outcome) {
        let (books, earlier) = (Books::of(self), Books::of(before));
        let owners = if real.evicted.is_empty() {
            before.may_have_earmarks()
        } else {
            before.due()
        };
        for label in self.due() {
            let kept: usize = owners
                .iter()
                .filter(|it| **it != label)
                .map(|it| before.waiting(*it))
                .sum();
            let ask = &self.requests[&label].ask;
            let is_unhindered = kept == 0
                || self.quotas.is_empty()
                    && !ask.rank.is_all_or_none()
// An earmark of its group keeps it off all agents with that value.
&& ask.rank.group.is_none()
                    && self.places(&books, label).len() > kept;
            let fits = self.fits(&books, label) && before.fits(&earlier, label);
            // A copy ahead can use up the surplus, and a later open offer then meet the last guarantee.
            let was_held_back = !real.dealt.is_empty()
                && !real.offers.is_empty()
                && !before.need_below(&earlier, None).is_empty();
            assert!(
                !(fits && is_unhindered) || was_held_back,
                "G12: request {label} fits: {ask:?}"
            );
            if kept == 0 && real.offers.is_empty() && real.dealt.is_empty() {
                let (hierarchy, wanted) = (self.hierarchy(&books), Amounts::of(&ask.wanted()));
                let is_takeable = |offer: &Offer| {
                    let (ours, theirs) = (
                        (ask.role.clone(), ask.framework.clone()),
                        (offer.role.clone(), offer.framework.clone()),
                    );
                    offer.request.is_none()
                        && offer.since + self.settings.interval <= self.now
                        && hierarchy.is_ahead_by_share(&ours, &theirs, &wanted)
                };
                let mut taken = self.clone();
                taken.rescind(is_takeable);
                let is_allowed = self.allows(
                    &books,
                    &ask.role,
                    &Amounts::of_plain(&ask.shape),
                    ask.rank.preemptible,
                );
                assert!(
                    !(is_allowed && taken.fits(&books, label)),
                    "request {label} could take an offer: {ask:?}"
                );
            }
        }
    }
}
