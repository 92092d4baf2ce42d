//! Which tasks a request may evict, and which of those on one agent make room for one copy.

use std::cmp::Reverse;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

use foldhash::{HashMap, HashSet};
use smallvec::SmallVec;

use super::asker::Asker;
use super::earmarks::Earmarks;
use super::preemptible::{GangKey, Preemptible, TaskKey};
use crate::agent::{AgentIndex, Held, TaskStage};
use crate::policy::draft::Draft;
use crate::policy::placement::Room;
use crate::policy::quota::AccountIndex;
use crate::resources::Amounts;

/// What some evictions cost. Less is better: the lowest priority, then the fewest tasks, then the youngest.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Cost {
    /// The highest among them, or `None` if they are all being evicted already.
    pub(super) priority: Option<i32>,
    pub(super) tasks: u32,
    pub(super) youngest: Reverse<Option<Instant>>,
}

impl Cost {
    #[must_use]
    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            priority: self.priority.max(other.priority),
            tasks: self.tasks + other.tasks,
            youngest: self.youngest.min(other.youngest),
        }
    }
}

/// What each account is about to lose to evictions.
pub(super) type Losses = HashMap<AccountIndex, Amounts>;

/// One task, or all the tasks of a gang.
#[derive(Debug, Default)]
pub(super) struct Victim {
    pub(super) tasks: SmallVec<[TaskKey; 1]>,
    pub(super) cost: Cost,
    /// What it takes from each account whose guarantee protects it.
    pub(super) losses: Vec<(AccountIndex, Amounts)>,
}

/// The rules about one request's victims.
pub(super) struct Rights<'s, 'a> {
    pub(super) asker: &'s Asker<'a>,
    pub(super) draft: &'s Draft<'a>,
    pub(super) earmarks: &'s Earmarks,
    pub(super) preemptible: &'s Preemptible,
    /// The account whose guarantee the request stays within.
    pub(super) guarantee: Option<AccountIndex>,
    /// The tasks that this round has evicted so far, which the views do not show yet.
    pub(super) evicted: &'s HashSet<TaskKey>,
    /// A task that has been asked to end for this long is not counted on.
    pub(super) patience: Duration,
    pub(super) gangs: HashMap<GangKey, Option<Rc<Victim>>>,
}

impl Rights<'_, '_> {
    /// `None` if the request may not evict this task, or another of its gang.
    fn victim(&mut self, task: TaskKey, held: &Held) -> Option<Rc<Victim>> {
        let Some(gang) = &held.preemptible()?.rank.gang else {
            return self.gather([task].into_iter());
        };
        let gang = (held.holder.framework, Arc::clone(gang));
        self.gangs.get(&gang).cloned().unwrap_or_else(|| {
            let victim = self.gather(self.preemptible.gang(&gang));
            self.gangs.insert(gang, victim.clone());
            victim
        })
    }

    fn gather(&self, tasks: impl Iterator<Item = TaskKey>) -> Option<Rc<Victim>> {
        let (accounts, ours, mut victim) = (
            self.draft.books.accounts(),
            self.asker.member,
            Victim::default(),
        );
        for (agent, serial) in tasks {
            let held = self.draft.views[agent].hold(serial)?;
            let (task, theirs) = (
                held.preemptible()?,
                &self.draft.books.members()[held.holder.member.index],
            );
            if self
                .earmarks
                .on(agent)
                .any(|earmark| earmark.sites[&agent].victims.contains(&serial))
                || self.evicted.contains(&(agent, serial))
            {
                return None;
            }
            victim.tasks.push((agent, serial));
            if let TaskStage::BeingEvicted { since } = task.stage {
                (self.draft.now.saturating_duration_since(since) < self.patience).then_some(())?;
                continue;
            }
            victim.cost = victim.cost.plus(Cost {
                priority: Some(task.rank.priority),
                tasks: 1,
                youngest: Reverse(task.launched),
            });
            if theirs.role == ours.role {
                (task.rank.priority < self.asker.request().priority()).then_some(())?;
                continue;
            }
            // Within one guarantee, taking from a sibling gains nothing that the guarantee promises.
            let guarantee = self.guarantee?;
            accounts
                .chain(theirs.account)
                .all(|account| account != guarantee)
                .then_some(())?;
            let is_theirs_alone =
                |account: &AccountIndex| accounts.chain(ours.account).all(|each| each != *account);
            for account in accounts
                .chain(theirs.account)
                .take_while(is_theirs_alone)
                .filter(|&each| !accounts[each].guarantees.is_empty())
            {
                match victim.losses.iter_mut().find(|(each, _)| *each == account) {
                    Some((_, lost)) => *lost += &Amounts::of_plain(&held.resources),
                    None => victim
                        .losses
                        .push((account, Amounts::of_plain(&held.resources))),
                }
            }
        }
        Some(Rc::new(victim))
    }

    /// Whether every account stays at or above its guarantee, in all that `victim` takes from it,
    /// when that comes on top of `losses` and of the victims `before`.
    fn spares_guarantees<'v>(
        &self,
        victim: &Victim,
        losses: &Losses,
        before: impl Iterator<Item = &'v Victim> + Clone,
    ) -> bool {
        victim.losses.iter().all(|(account, lost)| {
            let mut left = self.draft.allowances.balance(*account).used.less(lost);
            let earlier = before
                .clone()
                .flat_map(|each| &each.losses)
                .filter(|(each, _)| each == account)
                .map(|(_, lost)| lost);
            earlier
                .chain(losses.get(account))
                .for_each(|lost| left -= lost);
            let guarantees = &self.draft.books.accounts()[*account].guarantees;
            lost.iter()
                .all(|(name, _)| left.get(name) >= guarantees.get(name))
        })
    }

    /// The cheapest victims that it finds to make `room` hold one more copy, apart from those `chosen`.
    ///
    /// It takes them from the lowest priority up until the copy fits, and within a priority those
    /// first that free most of what is missing. Then it spares each that turned out not to be needed.
    pub(super) fn make_room(
        &mut self,
        agent: AgentIndex,
        mut room: Room,
        chosen: &HashSet<TaskKey>,
        losses: &Losses,
    ) -> Option<(Cost, Vec<Rc<Victim>>)> {
        let (asker, view) = (self.asker, &self.draft.views[agent]);
        let (shape, role) = (&asker.shape, &asker.member.role);
        if shape.fits(&room, role) {
            return Some((Cost::default(), Vec::new()));
        }
        // On an agent whose total has shrunk below its tasks, ending one need not free anything.
        view.profile
            .total
            .contains(&view.holdings.as_ref()?.used.unshared())
            .then_some(())?;
        let mut candidates: Vec<(Rc<Victim>, Room)> = Vec::new();
        for (serial, held) in view
            .holds()
            .filter(|(serial, _)| !chosen.contains(&(agent, *serial)))
        {
            let Some(victim) = self.victim((agent, serial), held) else {
                continue;
            };
            match candidates
                .iter_mut()
                .find(|(each, _)| victim.tasks.len() > 1 && Rc::ptr_eq(each, &victim))
            {
                Some((_, here)) => here.join(&Room::of_hold(held)),
                None => candidates.push((victim, Room::of_hold(held))),
            }
        }
        let distance = shape.distance(&room, role, 1);
        candidates.sort_by_cached_key(|(victim, here)| {
            let mut after = room.clone();
            after.give_back(here);
            let gain =
                (distance - shape.distance(&after, role, 1)) / u64::from(victim.cost.tasks.max(1));
            (
                victim.cost.priority,
                Reverse(gain),
                victim.cost.youngest,
                Reverse(victim.tasks[0].1),
            )
        });
        let mut taken: Vec<(Rc<Victim>, Room)> = Vec::new();
        for (victim, here) in candidates {
            if !shape.fits(&room, role)
                && self.spares_guarantees(&victim, losses, taken.iter().map(|(each, _)| &**each))
            {
                room.give_back(&here);
                taken.push((victim, here));
            }
        }
        shape.fits(&room, role).then_some(())?;
        let mut needed = Vec::new();
        for (victim, here) in taken.into_iter().rev() {
            room.subtract(&here);
            if !shape.fits(&room, role) {
                room.give_back(&here);
                needed.push(victim);
            }
        }
        Some((
            needed
                .iter()
                .fold(Cost::default(), |sum, victim| sum.plus(victim.cost)),
            needed,
        ))
    }
}
