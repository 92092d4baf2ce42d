//! A framework's snapshot. Like an agent's it is swapped whole, so suppress and revive need no lock.
//!
//! Its members sit in a persistent trie. So a change to one role copies, and shows the ledger, only
//! that role, however many the framework has.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::{FrameworkCapability, FrameworkError, FrameworkSpec};
use crate::agent::{Caller, FrameworkId, MemberId, Trie};
use crate::resources::Role;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum FrameworkStatus {
    /// An agent has reported its usage, and it has not registered itself.
    Unknown,
    Active,
    Deactivated,
    Removed,
}

/// The framework in one role: one that it subscribes to, or still holds something under.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct MemberState {
    pub(crate) id: MemberId,
    pub(crate) role: Role,
    pub(crate) subscribed: bool,
    pub(crate) suppressed: bool,
    /// Filters of an earlier generation are dead.
    pub(crate) generation: u64,
    /// How often it has left the role. Requests from before the last time have ended.
    pub(crate) departures: u32,
}

impl MemberState {
    fn set_subscribed(&mut self, subscribed: bool) {
        self.generation += u64::from(subscribed != self.subscribed);
        self.departures = self
            .departures
            .wrapping_add((self.subscribed && !subscribed).into());
        self.subscribed = subscribed;
    }
}

#[derive(Debug, Clone)]
pub(crate) struct FrameworkState {
    pub(crate) id: FrameworkId,
    pub(crate) name: Arc<str>,
    pub(crate) status: FrameworkStatus,
    /// As it was last given. Suppressing and reviving do not change it.
    pub(crate) spec: Option<Arc<FrameworkSpec>>,
    members: Trie<MemberState>,
    /// The members in the roles that it subscribes to.
    subscriptions: Arc<HashMap<Role, MemberId>>,
    /// Inverse-offer filters of an earlier generation are dead.
    pub(crate) inverse_generation: u64,
}

fn key(member: MemberId) -> u64 {
    member.index.0.into()
}

impl FrameworkState {
    pub(crate) fn unknown(id: FrameworkId, name: Arc<str>) -> Self {
        Self {
            id,
            name,
            status: FrameworkStatus::Unknown,
            spec: None,
            members: Trie::default(),
            subscriptions: Arc::default(),
            inverse_generation: 0,
        }
    }

    pub(crate) fn is_registered(&self) -> bool {
        matches!(
            self.status,
            FrameworkStatus::Active | FrameworkStatus::Deactivated
        )
    }

    #[inline]
    pub(crate) fn member(&self, id: MemberId) -> Option<&MemberState> {
        self.members.get(key(id)).find(|member| member.id == id)
    }

    pub(crate) fn members(&self) -> impl Iterator<Item = &MemberState> {
        self.members.iter().map(|(_, member)| member)
    }

    pub(crate) fn subscription(&self, role: &Role) -> Result<&MemberState, FrameworkError> {
        let member = self.subscriptions.get(role).and_then(|&id| self.member(id));
        member.ok_or_else(|| FrameworkError::NotSubscribed(role.clone()))
    }

    /// The members for which something differs from `older`, in order of id.
    pub(crate) fn members_changed_since(&self, older: &Self) -> Vec<MemberState> {
        let spec = |state: &Self| state.spec.as_ref().map(Arc::as_ptr);
        let mut changed = Vec::new();
        if (self.id, self.status, spec(self)) == (older.id, older.status, spec(older)) {
            self.members.each_not_in(&older.members, &mut |_, member| {
                changed.push(member.clone())
            });
        } else {
            changed.extend(self.members().cloned());
        }
        changed.sort_unstable_by_key(|member| member.id);
        changed
    }

    /// Its description with what is suppressed, and whether it is active, as they are now.
    pub(crate) fn current_spec(&self) -> Option<FrameworkSpec> {
        let suppressed = self.suppressed().cloned();
        let spec = self.spec.as_deref()?.clone().with_suppressed(suppressed);
        Some(spec.with_active(self.status == FrameworkStatus::Active))
    }

    pub(crate) fn suppressed(&self) -> impl Iterator<Item = &Role> {
        let roles = self.spec.iter().flat_map(|spec| spec.roles());
        roles.filter(|role| {
            self.subscription(role)
                .is_ok_and(|member| member.suppressed)
        })
    }

    pub(crate) fn caller(&self, id: MemberId) -> Option<Caller<'_>> {
        let (member, spec) = (self.member(id)?, self.spec.as_ref()?);
        Some(Caller {
            role: &member.role,
            principal: spec.principal(),
            may_share: spec.has(FrameworkCapability::SharedResources),
            generation: member.generation,
        })
    }

    pub(crate) fn add_member(&mut self, id: MemberId, role: Role) {
        let member = MemberState {
            id,
            role,
            subscribed: false,
            suppressed: false,
            generation: 0,
            departures: 0,
        };
        self.members.insert(key(id), member);
    }

    pub(crate) fn remove_member(&mut self, id: MemberId) {
        self.members.remove(key(id), |_| true);
    }

    fn edit_all(&mut self, mut edit: impl FnMut(&mut MemberState)) {
        let mut all: Vec<_> = self.members.iter().cloned().collect();
        all.iter_mut().for_each(|(_, member)| edit(member));
        self.members = all.into();
    }

    /// Takes on a description, for whose roles it already has members.
    pub(crate) fn describe(&mut self, spec: &Arc<FrameworkSpec>) {
        let roles: HashSet<&Role> = spec.roles().iter().collect();
        let mut subscriptions = HashMap::with_capacity(roles.len());
        self.edit_all(|member| {
            let suppressed = spec.suppressed.contains(&member.role);
            member.generation += u64::from(member.suppressed && !suppressed);
            member.suppressed = suppressed;
            member.set_subscribed(roles.contains(&member.role));
            if member.subscribed {
                subscriptions.insert(member.role.clone(), member.id);
            }
        });
        self.subscriptions = Arc::new(subscriptions);
        self.inverse_generation += 1;
        self.spec = Some(Arc::clone(spec));
    }

    pub(crate) fn deactivate(&mut self) {
        self.status = FrameworkStatus::Deactivated;
        self.edit_all(|member| member.generation += 1);
        self.inverse_generation += 1;
    }

    pub(crate) fn remove(&mut self) {
        self.status = FrameworkStatus::Removed;
        self.subscriptions = Arc::default();
        self.edit_all(|member| member.set_subscribed(false));
    }

    pub(crate) fn suppress(&mut self, roles: &[Role]) -> Result<(), FrameworkError> {
        self.edit_roles(roles, |member| member.suppressed = true)
    }

    pub(crate) fn revive(&mut self, roles: &[Role]) -> Result<(), FrameworkError> {
        self.inverse_generation += 1;
        self.edit_roles(roles, |member| {
            member.suppressed = false;
            member.generation += 1;
        })
    }

    /// No roles means all that it subscribes to.
    fn edit_roles(
        &mut self,
        roles: &[Role],
        edit: impl Fn(&mut MemberState),
    ) -> Result<(), FrameworkError> {
        if roles.is_empty() {
            self.edit_all(|member| {
                if member.subscribed {
                    edit(member);
                }
            });
        }
        for role in roles {
            let mut member = self.subscription(role)?.clone();
            edit(&mut member);
            self.members.replace(key(member.id), |_| true, member);
        }
        Ok(())
    }
}
