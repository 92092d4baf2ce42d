//! The table of members. A member is a framework in one of its roles: the unit that fair order
//! ranks, and that offers go to.
//!
//! A member is opened when its framework subscribes to the role or reports usage under it, and
//! closed once it neither subscribes nor holds anything. [`Books`](super::books::Books) is the only
//! way in and out, and keeps the role tree and the quota accounts in step.

mod back_off;
mod presence;
mod sizes;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Index;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::HashMap;

pub(crate) use self::back_off::BackOff;
use self::presence::Presence;
pub(crate) use self::sizes::Sizes;
use super::fair_order::NodeIndex;
use super::interner::Interner;
use super::matching::rules::Class;
use super::matching::{ClassIndex, Classes};
use super::quota::AccountIndex;
use crate::agent::{AgentIndex, FrameworkId, Holder, MemberId, MemberIndex};
use crate::framework::{Capabilities, FrameworkState, FrameworkStatus, MemberState, Minimum};
use crate::index::{Slab, TableIndex, indices, table_index};
use crate::resources::{Amounts, Resources, Role, Sign};

table_index! {
    /// Names a minimum for as long as some member has it.
    MinimumIndex
}

/// What a subscribed member takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Wants {
    pub(crate) class: ClassIndex,
    pub(crate) minimum: MinimumIndex,
    pub(crate) capabilities: Capabilities,
}

#[derive(Debug)]
#[repr(C)] // What a round reads comes first.
pub(crate) struct Member {
    /// `None` unless it subscribes to the role.
    pub(crate) wants: Option<Wants>,
    /// Its node in the role tree. The member of a framework that has not registered has none.
    pub(crate) node: Option<NodeIndex>,
    /// The nearest quota account at or above its role.
    pub(crate) account: Option<AccountIndex>,
    pub(crate) holder: Holder,
    pub(crate) generation: u64,
    pub(crate) role: Role,
    /// It subscribes, and its framework is active.
    pub(crate) is_active: bool,
    /// It is active, and has not suppressed the role.
    pub(crate) wants_offers: bool,
    pub(crate) departures: u32,
    /// [`Members::revivals`] when it began, or when its filters last died.
    pub(crate) revived_at: u64,
    pub(crate) back_off: BackOff,
    presence: Presence,
    /// What it holds that counts for quota.
    pub(crate) plain: Amounts,
    /// The part of that which is preemptible.
    pub(crate) preemptible: Amounts,
    /// The latest round before it last launched firm work beside preemptible tasks.
    pub(crate) firm_launch_after: u64,
    /// The agents where it has ever set a filter, in blocks of 64.
    filtered: HashMap<u32, u64>,
}

impl Member {
    /// The agents where it has an offer, a claim or a hold, in order.
    pub(crate) fn agents(&self) -> impl ExactSizeIterator<Item = AgentIndex> {
        self.presence.agents()
    }

    pub(crate) fn filtered_agents(&self) -> impl Iterator<Item = AgentIndex> {
        self.filtered
            .iter()
            .flat_map(|(&block, &bits)| indices((block as usize, bits)))
    }

    fn is_idle(&self) -> bool {
        self.wants.is_none() && self.presence.is_empty()
    }
}

#[derive(Debug)]
pub(crate) struct Members {
    members: Slab<MemberIndex, Member>,
    /// The incarnation of the next member in each place.
    incarnations: Vec<u32>,
    by_framework: HashMap<(FrameworkId, Role), MemberIndex>,
    by_role: BTreeMap<Role, BTreeSet<MemberIndex>>,
    classes: Classes,
    minimums: Interner<MinimumIndex, Minimum>,
    default_minimum: Arc<Minimum>,
    /// Counts the times that some member's filters died.
    revivals: u64,
    /// Those that may want what they did not when the parked agents were last visited.
    revived: BTreeSet<MemberIndex>,
    /// Those that may have come to neither subscribe nor hold anything.
    maybe_idle: BTreeSet<MemberIndex>,
    /// How many are in the role tree without subscribing.
    lingering: usize,
    /// Those whose watched offers may all have ended.
    maybe_backed_off: Vec<MemberIndex>,
    /// Nobody is backed off after this.
    backed_off_until: Option<Instant>,
}

impl Index<MemberIndex> for Members {
    type Output = Member;

    #[inline]
    fn index(&self, index: MemberIndex) -> &Member {
        &self.members[index]
    }
}

/// The entries of a role and of its subroles.
pub(crate) fn within<'a, T>(
    by_role: &'a BTreeMap<Role, T>,
    role: &Role,
) -> impl Iterator<Item = (&'a Role, &'a T)> + use<'a, T> {
    use std::ops::Bound::{Excluded, Included};
    // `0` is the character after `/`.
    let (first, end) = (format!("{role}/"), format!("{role}0"));
    let subroles = by_role.range::<str, _>((Included(&*first), Excluded(&*end)));
    by_role.get_key_value(role).into_iter().chain(subroles)
}

impl Members {
    pub(super) fn new(default_minimum: Minimum) -> Self {
        Self {
            members: Slab::default(),
            incarnations: Vec::new(),
            by_framework: HashMap::default(),
            by_role: BTreeMap::new(),
            classes: Classes::default(),
            minimums: Interner::default(),
            default_minimum: Arc::new(default_minimum),
            revivals: 0,
            revived: BTreeSet::new(),
            maybe_idle: BTreeSet::new(),
            lingering: 0,
            maybe_backed_off: Vec::new(),
            backed_off_until: None,
        }
    }

    /// `None` if that member has been closed.
    #[inline]
    pub(crate) fn get(&self, id: MemberId) -> Option<&Member> {
        self.members
            .get(id.index)
            .filter(|member| member.holder.member == id)
    }

    /// Starts loading what a grant or an offer reads of a member.
    #[inline]
    pub(crate) fn prefetch(&self, index: MemberIndex) {
        self.members
            .prefetch::<{ std::mem::offset_of!(Member, is_active) + align_of::<Member>() }>(index);
    }

    /// As [`Self::prefetch`], and what [`Self::count`] changes too.
    #[inline]
    pub(super) fn prefetch_to_count(&self, index: MemberIndex) {
        self.members
            .prefetch::<{ std::mem::offset_of!(Member, plain) + align_of::<Member>() }>(index);
    }

    pub(crate) fn find(&self, framework: FrameworkId, role: &Role) -> Option<&Member> {
        Some(&self[*self.by_framework.get(&(framework, role.clone()))?])
    }

    pub(crate) fn len(&self) -> usize {
        self.members.len()
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (MemberIndex, &Member)> {
        self.members.iter()
    }

    /// The members of exactly this role.
    pub(crate) fn of_role(&self, role: &Role) -> impl Iterator<Item = &Member> {
        self.by_role
            .get(role)
            .into_iter()
            .flatten()
            .map(|&index| &self[index])
    }

    /// The members of a role and of its subroles.
    pub(crate) fn within(&self, role: &Role) -> impl Iterator<Item = MemberIndex> + use<'_> {
        within(&self.by_role, role)
            .flat_map(|(_, members)| members)
            .copied()
    }

    /// The agents where any of these members has an offer, a claim or a hold, in order.
    pub(crate) fn agents_of(&self, members: impl Iterator<Item = MemberIndex>) -> Vec<AgentIndex> {
        let mut agents: Vec<_> = members.flat_map(|member| self[member].agents()).collect();
        agents.sort_unstable();
        agents.dedup();
        agents
    }

    #[inline]
    pub(crate) fn classes(&self) -> &Classes {
        &self.classes
    }

    #[inline]
    pub(crate) fn minimum(&self, wants: Wants) -> &Minimum {
        &self.minimums[wants.minimum]
    }

    /// False if `bag` is surely too small for everyone, so that crumbs do not cost a whole visit.
    #[inline]
    pub(crate) fn may_be_enough(&self, bag: &Resources) -> bool {
        const MOST_TRIED: usize = 8;
        self.minimums.len() > MOST_TRIED || self.minimums.values().any(|each| each.is_met_by(bag))
    }

    pub(crate) fn revivals(&self) -> u64 {
        self.revivals
    }

    pub(crate) fn revived(&self) -> &BTreeSet<MemberIndex> {
        &self.revived
    }

    /// Whether a scan could close a member of the role tree, and so change tie-break counters.
    pub(crate) fn has_lingering(&self) -> bool {
        self.lingering > 0
    }

    pub(crate) fn any_backed_off(&self, now: Instant) -> bool {
        self.backed_off_until.is_some_and(|until| now < until)
    }

    pub(super) fn open(
        &mut self,
        framework: FrameworkId,
        role: &Role,
        account: Option<AccountIndex>,
    ) -> MemberId {
        let index = self.members.next_index();
        if index.get() == self.incarnations.len() {
            self.incarnations.push(0);
        }
        let member = MemberId {
            index,
            incarnation: self.incarnations[index.get()],
        };
        self.revivals += 1;
        self.members.insert(Member {
            wants: None,
            node: None,
            account,
            holder: Holder { framework, member },
            generation: 0,
            revived_at: self.revivals,
            role: role.clone(),
            is_active: false,
            wants_offers: false,
            departures: 0,
            back_off: BackOff::default(),
            plain: Amounts::default(),
            preemptible: Amounts::default(),
            firm_launch_after: 0,
            presence: Presence::default(),
            filtered: HashMap::default(),
        });
        self.by_framework.insert((framework, role.clone()), index);
        self.by_role.entry(role.clone()).or_default().insert(index);
        self.maybe_idle.insert(index);
        member
    }

    /// Removes and returns the members that neither subscribe nor hold anything.
    pub(super) fn close_idle(&mut self) -> Vec<Member> {
        let mut closed = Vec::new();
        while let Some(index) = self.maybe_idle.pop_first() {
            if !self[index].is_idle() {
                continue;
            }
            let member = self.members.remove(index);
            self.incarnations[index.get()] = member.holder.member.incarnation.wrapping_add(1);
            self.lingering -= usize::from(member.node.is_some());
            self.by_framework
                .remove(&(member.holder.framework, member.role.clone()));
            let of_role = self.by_role.entry(member.role.clone()).or_default();
            of_role.remove(&index);
            if of_role.is_empty() {
                self.by_role.remove(&member.role);
            }
            closed.push(member);
        }
        closed
    }

    pub(super) fn set_node(&mut self, index: MemberIndex, node: NodeIndex) {
        self.members[index].node = Some(node);
        self.lingering += 1;
    }

    pub(super) fn set_account(&mut self, index: MemberIndex, account: Option<AccountIndex>) {
        self.members[index].account = account;
    }

    pub(super) fn add_plain(&mut self, index: MemberIndex, amounts: &Amounts) {
        self.members[index].plain += amounts;
    }

    pub(super) fn add_preemptible(&mut self, index: MemberIndex, amounts: &Amounts) {
        self.members[index].preemptible += amounts;
    }

    pub(super) fn note_firm_launch(&mut self, index: MemberIndex, round: u64) {
        self.members[index].firm_launch_after = round;
    }

    /// Brings a member in line with its framework's snapshot. If that is registered, the member
    /// must have its node.
    pub(super) fn update(&mut self, framework: &FrameworkState, state: &MemberState) {
        let index = state.id.index;
        let wants = framework
            .spec
            .as_ref()
            .filter(|_| state.subscribed)
            .map(|spec| Wants {
                class: self.classes.acquire(&Class::of(spec, &state.role)),
                minimum: self.minimums.acquire(
                    spec.minimums
                        .get(&state.role)
                        .unwrap_or(&self.default_minimum),
                ),
                capabilities: spec.capabilities,
            });
        let member = &mut self.members[index];
        let before = std::mem::replace(&mut member.wants, wants);
        if let Some(before) = before {
            self.classes.release(before.class);
            self.minimums.release(before.minimum);
        }
        self.lingering =
            self.lingering + usize::from(before.is_some()) - usize::from(wants.is_some());
        let filters_died = member.generation != state.generation;
        if filters_died {
            self.revivals += 1;
            (member.revived_at, member.back_off) = (self.revivals, BackOff::default());
        }
        member.is_active = state.subscribed && framework.status == FrameworkStatus::Active;
        let wanted = std::mem::replace(
            &mut member.wants_offers,
            member.is_active && !state.suppressed,
        );
        (member.generation, member.departures) = (state.generation, state.departures);
        if !member.wants_offers {
            self.revived.remove(&index);
        } else if filters_died || !wanted || before != wants {
            self.revived.insert(index);
        }
        if member.is_idle() {
            self.maybe_idle.insert(index);
        }
    }

    /// Counts an offer, a claim or a hold that came or went. `open_round` is an open offer's round.
    #[inline]
    pub(super) fn count(
        &mut self,
        index: MemberIndex,
        agent: AgentIndex,
        sign: Sign,
        open_round: Option<u64>,
    ) {
        let member = &mut self.members[index];
        member.presence.count(agent, sign);
        if member.is_idle() {
            self.maybe_idle.insert(index);
        }
        if open_round.is_some_and(|round| member.back_off.count_offer(round, sign)) {
            self.maybe_backed_off.push(index);
        }
    }

    pub(super) fn note_filter(&mut self, index: MemberIndex, agent: AgentIndex) {
        *self.members[index]
            .filtered
            .entry(agent.0 / 64)
            .or_default() |= 1 << (agent.0 % 64);
    }

    fn edit_back_off(&mut self, id: MemberId, edit: impl FnOnce(&mut BackOff)) {
        if self.get(id).is_some() {
            edit(&mut self.members[id.index].back_off);
        }
    }

    pub(super) fn note_launch(&mut self, id: MemberId) {
        self.edit_back_off(id, |back_off| *back_off = BackOff::default());
    }

    /// Notes that one of a member's offers ended through no fault of its own.
    pub(super) fn excuse(&mut self, id: MemberId) {
        self.edit_back_off(id, BackOff::stop_watching);
    }

    pub(super) fn back_off(
        &mut self,
        index: MemberIndex,
        period: Duration,
        is_for_any_size: bool,
        now: Instant,
    ) {
        let until = self.members[index]
            .back_off
            .begin(period, is_for_any_size, now);
        self.backed_off_until = self.backed_off_until.max(until);
    }

    /// Backs off those that have returned all their watched offers. Call it after a scan.
    pub(super) fn back_off_the_idle(
        &mut self,
        period: Duration,
        is_for_any_size: bool,
        now: Instant,
    ) {
        while let Some(index) = self.maybe_backed_off.pop() {
            if self
                .members
                .get(index)
                .is_some_and(|member| member.back_off.has_returned_all())
            {
                self.back_off(index, period, is_for_any_size, now);
            }
        }
    }

    pub(super) fn note_open_offers(&mut self, index: MemberIndex, round: u64, sizes: &Sizes) {
        if self.members[index].back_off.watch(round, sizes) {
            self.maybe_backed_off.push(index);
        }
    }

    /// Notes that a round has tried the revived members on the parked agents.
    pub(super) fn end_round(&mut self) {
        self.revived.clear();
    }
}
