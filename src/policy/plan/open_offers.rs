//! One pass of open offers: each agent in turn goes to the members in fair order.
//!
//! A **visit** walks down the role tree. At each node it takes the children in fair order from three
//! sources: those that the pass has not tried, those that it has [passed over](super::passed_over)
//! but could serve here, and those on the way to the owner of a reservation. Members keep their
//! places until the visit ends, as in Mesos.

use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::Arc;
use std::time::Instant;

use smallvec::SmallVec;

use super::passed_over::{Chance, Cursors, Entry, Kind, Kinds, PassedOver, Rivals};
use super::proposal::{self, Unwanted};
use crate::agent::{DeviceAmounts, MemberIndex, gpus};
use crate::policy::draft::{Draft, Grant};
use crate::policy::earlier;
use crate::policy::fair_order::{Key, NodeIndex, ROOT};
use crate::policy::matching::LeftOut;
use crate::policy::matching::rules::hidden;
use crate::policy::members::{Member, Members, Sizes};
use crate::policy::placement::Room;
use crate::policy::requests::Earmark;
use crate::policy::views::AgentView;
use crate::resources::{Amounts, Resource, Resources, Role};

/// Whom a pass serves.
#[derive(Debug, Clone, Copy)]
pub(super) struct Pass {
    /// If set, only guarantees as far up as this [height](crate::policy::quota::Accounts::tallest).
    pub(super) guarantees: Option<u8>,
    /// If set, only the members that are backed off, or only those that are not for what they would get.
    pub(super) backed_off: Option<bool>,
}

/// Why a visit ends before it has tried everyone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Stop {
    NothingLeft,
    /// This member would be served next, but a request comes before it.
    RequestAhead(NodeIndex),
}

/// One agent's turn in one pass.
pub(super) struct Visit<'a> {
    pub(super) view: &'a AgentView,
    /// What is free, and not kept from everyone by an earmark.
    pub(super) room: Room,
    /// An earmark that yields to some members, and what it keeps from the others.
    pub(super) yielding: Option<(&'a Earmark, Room)>,
    /// The agent's grants are those from `first_grant` on.
    pub(super) grants: &'a mut Vec<Grant>,
    pub(super) first_grant: usize,
    /// Whether quota kept something from someone.
    pub(super) cut: bool,
    /// When the first filter that stood in the way ends.
    pub(super) wake_at: Option<Instant>,
}

/// What a visit works out once, and every node of its walk reads.
struct Shortcuts<'a> {
    left_out: Option<&'a LeftOut>,
    /// The nodes on the way to the roles that have a reservation here, each with its parent.
    to_owners: SmallVec<[(NodeIndex, NodeIndex); 4]>,
}

impl Shortcuts<'_> {
    /// Whether a member is known to have declined all that is free.
    #[inline]
    fn leaves_out(&self, member: MemberIndex, members: &Members) -> bool {
        self.left_out.is_some_and(|set| {
            set.contains(member, members.revivals(), || members[member].revived_at)
        })
    }
}

pub(super) struct OpenOffers {
    pass: Pass,
    passed: PassedOver,
    /// What this visit has granted, to be charged to fair order when it ends.
    served: Vec<(MemberIndex, Resources)>,
    /// The children that got nothing, each with its parent. A subtree comes after its own children.
    /// Filing them pays off only at later agents, so it waits until there is one.
    unserved: Vec<(NodeIndex, Key)>,
}

impl OpenOffers {
    pub(super) fn new(pass: Pass) -> Self {
        Self {
            pass,
            passed: PassedOver::default(),
            served: Vec::new(),
            unserved: Vec::new(),
        }
    }

    #[inline]
    fn file_unserved(&mut self, draft: &Draft<'_>) {
        for at in 0..self.unserved.len() {
            let (node, child) = self.unserved[at];
            self.file(draft, node, child);
        }
        self.unserved.clear();
    }

    #[inline]
    pub(super) fn rivals(&mut self, draft: &Draft<'_>) -> Rivals {
        self.file_unserved(draft);
        self.passed.rivals()
    }

    /// Whether the pass can serve nobody any more.
    #[inline]
    pub(super) fn is_over(&mut self, draft: &mut Draft<'_>) -> bool {
        if self.pass.guarantees.is_none() {
            return false;
        }
        self.file_unserved(draft);
        let top = draft.books.tree().descend(ROOT);
        let mut is_anyone_left = || {
            draft.books.tree().member(top).is_some()
                || self.passed.has_lists(top)
                || draft.order.first_untried(top).is_some()
        };
        !is_anyone_left() || draft.allowances.need().is_empty()
    }

    /// Offers an agent to everyone, or with `only` to just those members.
    #[inline]
    pub(super) fn visit(
        &mut self,
        draft: &mut Draft<'_>,
        visit: &mut Visit<'_>,
        only: Option<&mut [NodeIndex]>,
    ) -> ControlFlow<Stop> {
        self.look_at_the_rest(draft, visit)?;
        self.file_unserved(draft);
        let left_out = visit
            .view
            .left_out
            .as_deref()
            .filter(|set| !set.has_ended(draft.now) && set.bag().contains(&visit.room.bag));
        let mut shortcuts = Shortcuts {
            left_out,
            to_owners: SmallVec::new(),
        };
        let tree = draft.books.tree();
        for owner in visit
            .room
            .bag
            .others()
            .filter_map(|entry| tree.find(entry.reservation_role()?))
        {
            if tree.wants_offers(owner)
                && shortcuts.to_owners.iter().all(|(node, _)| *node != owner)
            {
                shortcuts.to_owners.extend(tree.path(owner));
            }
        }
        let flow = match only {
            None => self.walk(draft, ROOT, visit, &shortcuts),
            Some(members) => {
                members.sort_by(|&left, &right| draft.order.compare(left, right));
                members
                    .iter()
                    .try_for_each(|&member| self.walk(draft, member, visit, &shortcuts))
            }
        };
        if let Some(set) = left_out {
            visit.wake_at = earlier(visit.wake_at, set.until());
        }
        for (member, bag) in self.served.drain(..) {
            draft.charge(member, visit.view.index, &bag);
        }
        flow
    }

    /// Ends the visit if nobody could take what is left, so that crumbs do not cost a walk.
    #[inline]
    fn look_at_the_rest(&self, draft: &Draft<'_>, visit: &Visit<'_>) -> ControlFlow<Stop> {
        let free = &visit.room.bag;
        let serves_pass = || {
            self.pass.guarantees.is_none()
                || draft.allowances.need().overlaps(&Amounts::of_plain(free))
        };
        if !free.is_empty() && draft.books.members().may_be_enough(free) && serves_pass() {
            return Continue(());
        }
        Break(Stop::NothingLeft)
    }

    /// Tries the members at or below `node` that want offers, in fair order.
    fn walk(
        &mut self,
        draft: &mut Draft<'_>,
        node: NodeIndex,
        visit: &mut Visit<'_>,
        shortcuts: &Shortcuts<'_>,
    ) -> ControlFlow<Stop> {
        let (tree, members) = (draft.books.tree(), draft.books.members());
        let node = tree.descend(node);
        if let Some(member) = tree.member(node) {
            return if shortcuts.leaves_out(member, members) {
                Continue(())
            } else {
                self.try_member(draft, member, node, visit)
            };
        }
        let mut cursors = Cursors::new();
        self.passed
            .open(node, &visit.view.verdicts, &visit.room.bag, &mut cursors);
        let (mut last, mut is_room_new, mut is_for_owners) = (None, true, false);
        loop {
            if is_room_new && !is_for_owners {
                let role = (!visit.room.bag.is_inline())
                    .then(|| tree.role(node))
                    .flatten();
                is_for_owners = is_only_for_owners(&visit.room.bag, role, members);
                if is_for_owners {
                    cursors.clear();
                }
                self.drop_hopeless(draft, role, &mut cursors, visit);
            }
            let untried = (!is_for_owners)
                .then(|| draft.order.first_untried(node))
                .flatten();
            let mut next = untried;
            let is_done = |entry: &Entry| {
                entry
                    .member
                    .is_some_and(|member| shortcuts.leaves_out(member, members))
                    || Some(entry.key) <= last
            };
            for cursor in &mut cursors {
                next = least(
                    next,
                    self.passed
                        .advance(cursor, is_done, |child| draft.order.key(child)),
                );
            }
            for &(child, _) in shortcuts
                .to_owners
                .iter()
                .filter(|(_, parent)| *parent == node)
            {
                next = least(
                    next,
                    Some(draft.order.key(child)).filter(|&key| Some(key) > last),
                );
            }
            let Some(child) = next else {
                return Continue(());
            };
            let served = self.served.len();
            self.walk(draft, child.node, visit, shortcuts)?;
            // A child that was served comes back into the queue when it is charged.
            if untried == next {
                draft.order.mark_tried(node);
            }
            is_room_new = self.served.len() > served;
            if !is_room_new && !is_for_owners {
                self.unserved.push((node, child));
            }
            last = next;
        }
    }

    /// Stops reading the lists in which nobody could take what is left.
    fn drop_hopeless(
        &self,
        draft: &Draft<'_>,
        role: Option<&Role>,
        cursors: &mut Cursors,
        visit: &mut Visit<'_>,
    ) {
        cursors.retain(|cursor| {
            let chance = |kind: &Kind| {
                kind.chance(
                    &visit.room.bag,
                    role,
                    draft.books.members(),
                    &draft.allowances,
                )
            };
            let chance = self.passed.kind(*cursor).map_or(Chance::Some, chance);
            visit.cut |= chance == Chance::Cut;
            chance == Chance::Some
        });
    }

    fn file(&mut self, draft: &Draft<'_>, node: NodeIndex, key: Key) {
        let below = draft.books.tree().descend(key.node);
        let member = draft.books.tree().member(below);
        let kinds = match member.map(|member| &draft.books.members()[member]) {
            None => self.passed.kinds_below(below),
            // Only quota changes a member's kind.
            Some(member) => (self
                .passed
                .last_kinds(key.node)
                .filter(|_| member.account.is_none()))
            .unwrap_or_else(|| self.kind_of(draft, member)),
        };
        self.passed.file(node, Entry { key, member }, kinds);
    }

    /// It has none if this pass will never serve it.
    fn kind_of(&mut self, draft: &Draft<'_>, member: &Member) -> Kinds {
        let unmet = self
            .pass
            .guarantees
            .map(|height| draft.allowances.unmet(member.account, height));
        let wants = member.wants.filter(|_| {
            self.includes(member, draft.now) && !unmet.as_ref().is_some_and(Amounts::is_empty)
        });
        let kind = wants.map(|wants| {
            Kind::of(
                (member, wants),
                unmet.as_ref(),
                self.put_off_for(member, draft.now),
                draft.books.members(),
                &draft.allowances,
            )
        });
        kind.map(|kind| self.passed.intern(kind))
            .into_iter()
            .collect()
    }

    #[inline]
    fn includes(&self, member: &Member, now: Instant) -> bool {
        self.pass.backed_off != Some(true) || member.back_off.is_in_force(now)
    }

    /// The sizes of offer that a member has to wait for until a later pass.
    #[inline]
    fn put_off_for<'m>(&self, member: &'m Member, now: Instant) -> Option<&'m Sizes> {
        member
            .back_off
            .declined(now)
            .filter(|_| self.pass.backed_off == Some(false))
    }

    #[inline]
    fn try_member(
        &mut self,
        draft: &mut Draft<'_>,
        index: MemberIndex,
        node: NodeIndex,
        visit: &mut Visit<'_>,
    ) -> ControlFlow<Stop> {
        let members = draft.books.members();
        let member = &members[index];
        let Some(wants) = member.wants.filter(|wants| {
            visit.view.verdicts.admits(wants.class) && self.includes(member, draft.now)
        }) else {
            return Continue(());
        };
        let mut bag = proposal::before_quota((member, wants), &visit.room);
        if let Some((earmark, kept)) = &visit.yielding
            && earmark.binds_offer(member, &bag, self.pass.guarantees.is_some(), draft)
        {
            bag = proposal::before_quota((member, wants), &visit.room.missing_from(kept));
        }
        let mut guaranteed = None;
        if let Some(height) = self.pass.guarantees {
            let unmet = draft.allowances.unmet(member.account, height);
            if unmet.is_empty() {
                return Continue(());
            }
            guaranteed = Some(proposal::cut_to_guarantee(
                &mut bag,
                member,
                &unmet,
                &draft.allowances,
            ));
        } else if !draft.books.accounts().is_empty() {
            visit.cut |= proposal::cut_to_quota(&mut bag, member, &draft.allowances);
        }
        // Quota can have left a part of a GPU.
        if visit.room.has_devices() {
            visit.room.keep_whole_gpus(&mut bag);
            guaranteed = guaranteed.map(|part| part.min(&Amounts::of_plain(&bag)));
        }
        if guaranteed.as_ref().is_some_and(Amounts::is_empty) {
            return Continue(());
        }
        if self
            .put_off_for(member, draft.now)
            .is_some_and(|declined| declined.covers(&bag))
        {
            return Continue(());
        }
        match proposal::judge(members, (member, wants), &bag, visit.view, draft.now) {
            Err(Unwanted::TooSmall) => Continue(()),
            Err(Unwanted::Filtered(until)) => {
                visit.wake_at = earlier(visit.wake_at, Some(until));
                Continue(())
            }
            Ok(()) if draft.order.is_request_ahead_of(node) => Break(Stop::RequestAhead(node)),
            Ok(()) => {
                if !draft.books.accounts().is_empty() {
                    draft.allowances.grant(
                        member.account,
                        &Amounts::of_plain(&bag),
                        &guaranteed.unwrap_or_default(),
                    );
                }
                draft
                    .granted
                    .count(index, member.account, &bag)
                    .open_offers
                    .add(&bag);
                visit.grant(index, &bag);
                self.served.push((index, bag));
                self.look_at_the_rest(draft, visit)
            }
        }
    }
}

/// Whether, of the members at or below `role`, only those with a reservation of their own could take
/// `free`. Then a walk goes straight to them, and does not try all that come before.
#[inline]
fn is_only_for_owners(free: &Resources, role: Option<&Role>, members: &Members) -> bool {
    let is_hidden = |entry| hidden(entry, role, members.classes().capabilities()).is_some();
    !free.is_inline() && free.others().all(is_hidden) && {
        let for_anyone = Resources::from_inline(free.inline_scalars(), free.inline_ports().clone());
        for_anyone.is_empty() || !members.may_be_enough(&for_anyone)
    }
}

#[inline]
fn least(left: Option<Key>, right: Option<Key>) -> Option<Key> {
    match (left, right) {
        (Some(left), Some(right)) => Some(left.min(right)),
        _ => left.or(right),
    }
}

impl Visit<'_> {
    /// What a member gets of one agent in several passes goes into one offer.
    #[inline]
    fn grant(&mut self, member: MemberIndex, bag: &Resources) {
        self.room.bag -= bag;
        let earlier = self.grants[self.first_grant..]
            .iter()
            .position(|grant| grant.member == member && grant.request().is_none());
        let grant = match earlier {
            Some(at) => {
                let grant = &mut self.grants[self.first_grant + at];
                grant.resources += bag;
                grant
            }
            None => self.grants.push_mut(Grant {
                agent: self.view.index,
                member,
                resources: bag.clone(),
                contents: None,
            }),
        };
        if self.room.has_devices()
            && let Some(devices) = self
                .room
                .gpus
                .find(gpus::on_devices(bag))
                .filter(|_| gpus::on_devices(bag) > 0)
        {
            let mut taken = DeviceAmounts::default();
            taken.add(devices, bag);
            self.room.gpus.subtract(&taken);
            Arc::make_mut(grant.contents.get_or_insert_default())
                .gpus
                .join(&taken);
        }
    }

    pub(super) fn has_whole_disks(&self) -> bool {
        self.room
            .bag
            .others()
            .any(|entry: &Resource| entry.is_plain() && !entry.is_choppable())
    }
}
