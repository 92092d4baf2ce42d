//! Which agents may be offered at all, to whom, and which of their resources each may see.

use std::collections::HashSet;

use super::FrameworkCapability::{
    GpuResources, MultiRole, RegionAware, ReservationRefinement, RevocableResources,
    SharedResources,
};
use super::framework::Capabilities;
use super::{FrameworkCapability, Reason};
use crate::agent::{Profile, Status};
use crate::{AgentCapability, Resource, Role, Scalar};

/// The allocator's settings that decide about whole agents.
#[derive(Debug, Clone, Default)]
pub(crate) struct Admission {
    pub(crate) filter_gpus: bool,
    pub(crate) region: Option<Box<str>>,
    pub(crate) whitelist: Option<HashSet<Box<str>>>,
}

/// For an agent, the gates that stand before it. For a framework in a role, those that stop it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Gates(u8);

impl Gates {
    /// In the order of the bits.
    const REASONS: [Reason; 6] = [
        Reason::AgentDeactivated,
        Reason::NotWhitelisted,
        Reason::FrameworkLacks(GpuResources),
        Reason::FrameworkLacks(RegionAware),
        Reason::AgentLacks(AgentCapability::MultiRole),
        Reason::AgentLacks(AgentCapability::HierarchicalRole),
    ];
    /// Those that stop everyone.
    pub(super) const CLOSED: Self = Self(0b11);

    fn from_flags(flags: [bool; 6]) -> Self {
        Self(
            flags
                .into_iter()
                .rev()
                .fold(0, |bits, flag| bits << 1 | u8::from(flag)),
        )
    }

    pub(super) fn before(agent: &Profile, rules: &Admission) -> Self {
        let info = &agent.info;
        let region = info.domain().map(|domain| domain.region());
        Self::from_flags([
            agent.status != Status::Active,
            rules
                .whitelist
                .as_ref()
                .is_some_and(|hosts| !hosts.contains(info.hostname())),
            rules.filter_gpus && agent.total.scalar("gpus") > Scalar::ZERO,
            region.is_some() && region != rules.region.as_deref(),
            !info.has(AgentCapability::MultiRole),
            !info.has(AgentCapability::HierarchicalRole),
        ])
    }

    pub(super) fn stopping(framework: Capabilities, role: &Role) -> Self {
        let (gpus, regions) = (framework.has(GpuResources), framework.has(RegionAware));
        Self::from_flags([
            true,
            true,
            !gpus,
            !regions,
            framework.has(MultiRole),
            role.is_nested(),
        ])
    }

    #[inline]
    pub(super) fn meet(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    /// The first gate that both have.
    pub(super) fn reason(self, other: Self) -> Option<Reason> {
        Self::REASONS
            .get((self.0 & other.0).trailing_zeros() as usize)
            .cloned()
    }
}

/// The role that `entry` is reserved for, if `role` may not use it.
#[inline]
pub(super) fn reserved_for_other<'a>(entry: &'a Resource, role: &Role) -> Option<&'a Role> {
    entry
        .reservation_role()
        .filter(|owner| !role.is_within(owner))
}

/// The capability that the framework would need in order to see `entry`.
#[inline]
pub(super) fn lacking(entry: &Resource, framework: Capabilities) -> Option<FrameworkCapability> {
    let needs = [
        (entry.is_shared(), SharedResources),
        (entry.is_revocable(), RevocableResources),
        (entry.is_refined(), ReservationRefinement),
    ];
    let mut needed = needs
        .into_iter()
        .filter_map(|(needed, each)| needed.then_some(each));
    needed.find(|each| !framework.has(*each))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentState;
    use crate::{AgentId, AgentInfo, AgentSpec, Domain, FrameworkSpec};

    fn stopped(agent: &AgentSpec, has: &[FrameworkCapability], role: &str) -> Option<Reason> {
        let whitelist = Some(["a".into()].into());
        let rules = Admission {
            filter_gpus: true,
            region: Some("here".into()),
            whitelist,
        };
        let state = AgentState::new(
            AgentId {
                slot: 0,
                tenancy: 0,
            },
            "1.1".parse().unwrap(),
            agent,
        );
        let framework = FrameworkSpec::new("f", []).with_capabilities(has.iter().copied());
        let stopping = Gates::stopping(framework.capabilities, &role.parse().unwrap());
        Gates::before(&state.profile, &rules).reason(stopping)
    }

    #[test]
    fn each_gate_stops_only_whom_it_should() {
        let plain = AgentSpec::new("a", "cpus:1".parse().unwrap());
        let gpus = AgentSpec::new("a", "gpus(other):1".parse().unwrap());
        let with = |info| plain.clone().with_info(info);
        let far = with(AgentInfo::new("a").with_domain(Domain::new("there", "z")));
        let near = with(AgentInfo::new("a").with_domain(Domain::new("here", "z")));
        let old = with(AgentInfo::new("a").with_capabilities([]));
        let [off, unlisted, gpu, region, multi, nested] = Gates::REASONS.map(Some);

        assert_eq!(stopped(&near, &[MultiRole], "x/y"), None);
        assert_eq!(stopped(&plain.clone().with_active(false), &[], "x"), off);
        assert_eq!(stopped(&with(AgentInfo::new("b")), &[], "x"), unlisted);
        assert_eq!(
            (
                stopped(&gpus, &[], "x"),
                stopped(&gpus, &[GpuResources], "x")
            ),
            (gpu, None)
        );
        assert_eq!(
            (stopped(&far, &[], "x"), stopped(&far, &[RegionAware], "x")),
            (region, None)
        );
        assert_eq!(
            (stopped(&old, &[MultiRole], "x"), stopped(&old, &[], "x")),
            (multi, None)
        );
        assert_eq!(stopped(&old, &[], "x/y"), nested);
    }
}
