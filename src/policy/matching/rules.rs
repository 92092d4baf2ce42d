//! The rules about who may use an agent, and which of its resources each may see.
//!
//! This is the one place for them: open offers, requests and `explain` all call [`admit`]. A rule
//! reads only [`AgentFacts`] and [`Class`], so that its verdict can be remembered until one of the
//! two differs. To test something new, add it to the one that it belongs to.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::agent::{AgentCapability, AgentInfo, Names, Profile, Status};
use crate::framework::FrameworkCapability::{
    GpuResources, MultiRole, RegionAware, ReservationRefinement, RevocableResources,
    SharedResources,
};
use crate::framework::constraints::{Groups, excluding, excluding_request};
use crate::framework::{
    Capabilities, Constraint, FrameworkCapability, FrameworkSpec, Part, Request,
};
use crate::policy::Reason;
use crate::resources::{Resource, Resources, Role, Scalar};

/// The allocator's settings that the rules depend on.
#[derive(Debug, Clone, Default)]
pub(crate) struct Admission {
    pub(crate) filter_gpus: bool,
    pub(crate) region: Option<Box<str>>,
    pub(crate) whitelist: Option<Arc<BTreeSet<String>>>,
}

/// All that the rules know of an agent.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct AgentFacts {
    pub(crate) info: Arc<AgentInfo>,
    active: bool,
    whitelisted: bool,
    /// It has GPUs, and such agents are kept for those who can use them.
    pub(crate) kept_for_gpus: bool,
    remote: bool,
    /// Set if it has no taint, and the capabilities that rules ask for. Then most classes need not read `info`.
    is_usual: bool,
}

impl AgentFacts {
    pub(crate) fn of(agent: &Profile, settings: &Admission) -> Self {
        let info = Arc::clone(&agent.info);
        let region = info.domain().map(|domain| domain.region());
        let is_listed = |hosts: &Arc<BTreeSet<String>>| hosts.contains(info.hostname());
        Self {
            active: agent.status == Status::Active,
            whitelisted: settings.whitelist.as_ref().is_none_or(is_listed),
            kept_for_gpus: settings.filter_gpus && agent.total.scalar("gpus") > Scalar::ZERO,
            remote: region.is_some() && region != settings.region.as_deref(),
            is_usual: info.taints().next().is_none()
                && info.has(AgentCapability::MultiRole)
                && info.has(AgentCapability::HierarchicalRole),
            info,
        }
    }

    /// Whether anyone at all could be admitted.
    #[inline]
    pub(crate) fn is_open(&self) -> bool {
        self.active && self.whitelisted
    }
}

/// All that the rules know of a member, or of one of its requests.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Class {
    pub(crate) capabilities: Capabilities,
    nested_role: bool,
    role_constraints: Option<Groups>,
    request_constraints: Option<Groups>,
    /// Those of the framework, and those of the request.
    tolerations: [Option<Names>; 2],
}

impl Class {
    pub(crate) fn of(framework: &FrameworkSpec, role: &Role) -> Self {
        Self {
            capabilities: framework.capabilities,
            nested_role: role.is_nested(),
            role_constraints: framework.constraints.get(role).cloned(),
            request_constraints: None,
            tolerations: [framework.tolerations.clone(), None],
        }
    }

    /// The class of one part of a member's request. Asking for GPUs or for revocable resources counts as having
    /// the capability. GPUs do for every part, so that a launcher may run beside its workers.
    pub(crate) fn requesting(&self, request: &Request, part: &Part) -> Self {
        let mut class = self.clone();
        class.request_constraints.clone_from(&part.constraints);
        class.tolerations[1] = request.tolerated().cloned();
        let mut parts = [&request.first].into_iter().chain(request.parts());
        if parts.any(|part| part.shape.scalar("gpus") > Scalar::ZERO) {
            class.capabilities = class.capabilities.with(GpuResources);
        }
        if part.shape.has_revocable() {
            class.capabilities = class.capabilities.with(RevocableResources);
        }
        class
    }

    fn tolerates(&self, taint: &str) -> bool {
        self.tolerations
            .iter()
            .flatten()
            .any(|names| names.contains(taint))
    }

    pub(crate) fn request_constraints(&self) -> Option<&Groups> {
        self.request_constraints.as_ref()
    }
}

/// Why a class may not use an agent. A taint or a constraint is put in words only if someone asks.
#[derive(Debug)]
pub(crate) enum Exclusion<'a> {
    Rule(Reason),
    Taint(&'a str),
    Constraint(&'a Constraint),
}

impl From<Exclusion<'_>> for Reason {
    fn from(exclusion: Exclusion<'_>) -> Self {
        match exclusion {
            Exclusion::Rule(reason) => reason,
            Exclusion::Taint(taint) => Self::Taint(taint.into()),
            Exclusion::Constraint(test) => Self::Constraint(test.to_string()),
        }
    }
}

/// Whether a class may use an agent, or else the first rule that says no.
#[inline]
pub(crate) fn admit<'a>(agent: &'a AgentFacts, class: &'a Class) -> Result<(), Exclusion<'a>> {
    let refuse = |reason| Err(Exclusion::Rule(reason));
    let has = |capability| class.capabilities.has(capability);
    if !agent.active {
        return refuse(Reason::AgentDeactivated);
    }
    if !agent.whitelisted {
        return refuse(Reason::NotWhitelisted);
    }
    if !agent.is_usual
        && let Some(taint) = agent.info.taints().find(|taint| !class.tolerates(taint))
    {
        return Err(Exclusion::Taint(taint));
    }
    if agent.kept_for_gpus && !has(GpuResources) {
        return refuse(Reason::FrameworkLacks(GpuResources));
    }
    if agent.remote && !has(RegionAware) {
        return refuse(Reason::FrameworkLacks(RegionAware));
    }
    if !agent.is_usual && has(MultiRole) && !agent.info.has(AgentCapability::MultiRole) {
        return refuse(Reason::AgentLacks(AgentCapability::MultiRole));
    }
    if !agent.is_usual && class.nested_role && !agent.info.has(AgentCapability::HierarchicalRole) {
        return refuse(Reason::AgentLacks(AgentCapability::HierarchicalRole));
    }
    let of_role = class
        .role_constraints
        .as_ref()
        .and_then(|groups| excluding(groups, &agent.info));
    let failed =
        of_role.or_else(|| excluding_request(class.request_constraints.as_ref()?, &agent.info));
    failed.map_or(Ok(()), |test| Err(Exclusion::Constraint(test)))
}

/// Why a member may not have one entry of an agent that it may use.
#[derive(Debug)]
pub(crate) enum Hidden<'a> {
    Reserved(&'a Role),
    Needs(FrameworkCapability),
}

impl From<Hidden<'_>> for Reason {
    fn from(hidden: Hidden<'_>) -> Self {
        match hidden {
            Hidden::Reserved(owner) => Self::Reserved(owner.clone()),
            Hidden::Needs(capability) => Self::FrameworkLacks(capability),
        }
    }
}

/// What keeps `entry` from a framework in `role`, if anything. Without a role, every reservation does.
#[inline]
pub(crate) fn hidden<'a>(
    entry: &'a Resource,
    role: Option<&Role>,
    has: Capabilities,
) -> Option<Hidden<'a>> {
    let is_foreign = |owner: &&Role| !role.is_some_and(|role| role.is_within(owner));
    if let Some(owner) = entry.reservation_role().filter(is_foreign) {
        return Some(Hidden::Reserved(owner));
    }
    let needs = [
        (entry.is_shared(), SharedResources),
        (entry.is_revocable(), RevocableResources),
        (entry.is_refined(), ReservationRefinement),
    ];
    let lacking = needs
        .into_iter()
        .find(|&(needed, each)| needed && !has.has(each));
    lacking.map(|(_, capability)| Hidden::Needs(capability))
}

/// The part of `bag` that nothing keeps from a framework in `role`.
#[inline]
pub(crate) fn visible(bag: &Resources, role: Option<&Role>, has: Capabilities) -> Resources {
    bag.filter_others(|entry| hidden(entry, role, has).is_none())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::agent::AgentState;
    use crate::{AgentId, AgentSpec, Domain};

    fn stopped(agent: &AgentSpec, has: &[FrameworkCapability], role: &str) -> Option<Reason> {
        let whitelist = Some(Arc::new(["a".into()].into()));
        let rules = Admission {
            filter_gpus: true,
            region: Some("here".into()),
            whitelist,
        };
        let state = AgentState::new(
            AgentId {
                slot: 0,
                incarnation: 0,
            },
            "1.1".parse().unwrap(),
            agent,
        );
        let framework = FrameworkSpec::new("f", []).with_capabilities(has.iter().copied());
        let class = Class::of(&framework, &role.parse().unwrap());
        admit(&AgentFacts::of(&state.profile, &rules), &class)
            .err()
            .map(Reason::from)
    }

    #[test]
    fn each_rule_stops_only_whom_it_should() {
        let plain = AgentSpec::new("a", "cpus:1".parse().unwrap());
        let gpus = AgentSpec::new("a", "gpus(other):1".parse().unwrap());
        let with = |info| plain.clone().with_info(info);
        let far = with(AgentInfo::new("a").with_domain(Domain::new("there", "z")));
        let near = with(AgentInfo::new("a").with_domain(Domain::new("here", "z")));
        let old = with(AgentInfo::new("a").with_capabilities([]));
        let [off, unlisted, gpu, region, multi, nested] = [
            Reason::AgentDeactivated,
            Reason::NotWhitelisted,
            Reason::FrameworkLacks(GpuResources),
            Reason::FrameworkLacks(RegionAware),
            Reason::AgentLacks(AgentCapability::MultiRole),
            Reason::AgentLacks(AgentCapability::HierarchicalRole),
        ]
        .map(Some);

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
