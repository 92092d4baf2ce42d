//! What a framework says of itself: checked, and split into the allocator's part and the master's.
//!
//! Reading a description can be slow, since it has patterns to compile. So it is done before the
//! framework takes its turn among the changes of membership, and delays no other.

use std::collections::HashSet;
use std::time::Duration;

use prost::Message;

use super::requests::Rank;
use crate::framework_text::{ConstraintText, FrameworkText, Test};
use crate::master::limits::MAX_DESCRIPTION_BYTES;
use crate::master::simulation::budget::bytes_of;
use crate::master::wire::convert::read_amounts;
use crate::master::wire::mesos::{CapabilityType, FrameworkInfo, Id};
use crate::master::wire::scheduler::{AttributeConstraint, Pseudoattribute, Selector, Subscribe};
use apportion::limits::{MAX_COMPILED_PATTERN_BYTES, MAX_FRAMEWORK_PATTERN_BYTES, MAX_NAME_BYTES};
use apportion::{Allocator, Config, FrameworkSpec, Subject};

/// Mesos counts nanoseconds in 63 bits.
const MAX_TIMEOUT: Duration = Duration::from_nanos(i64::MAX as u64);

/// The checked payload of a SUBSCRIBE or an UPDATE_FRAMEWORK.
pub(crate) struct Description {
    pub(super) spec: FrameworkSpec,
    /// With its id and its defaults filled in, and without what only the allocator needs.
    pub(super) info: FrameworkInfo,
    /// An estimate of the memory that it takes.
    pub(super) bytes: usize,
}

impl Description {
    pub(crate) fn new(id: &str, call: Subscribe) -> Result<Self, String> {
        if call.encoded_len() > MAX_DESCRIPTION_BYTES {
            return Err(format!(
                "a framework's description may have at most {MAX_DESCRIPTION_BYTES} bytes"
            ));
        }
        let info = &call.framework_info;
        if info.name.len().max(info.user.len()) > MAX_NAME_BYTES {
            return Err(format!(
                "a name or user may have at most {MAX_NAME_BYTES} bytes"
            ));
        }
        Rank::of(info)?;
        let seconds = info.failover_timeout();
        let timeout = Duration::try_from_secs_f64(if seconds < 0.0 { 0.0 } else { seconds });
        let timeout = timeout.ok().filter(|timeout| *timeout <= MAX_TIMEOUT);
        let timeout = timeout.ok_or("failover_timeout must be a time below 292 years")?;

        let (spec, pattern_bytes) = (spec(id, &call)?, pattern_bytes(&call));
        if pattern_bytes > 0 {
            compile_patterns(&spec)?;
        }
        let bytes = bytes_of(&call) + pattern_bytes;
        let mut info = call.framework_info;
        info.id = Some(Id::new(id));
        info.failover_timeout = Some(timeout.as_secs_f64());
        info.checkpoint = Some(info.checkpoint());
        info.offer_filters = Vec::new();
        (info.capabilities).retain(|each| each.r#type() != CapabilityType::UNKNOWN);
        if !info.has(CapabilityType::MULTI_ROLE) {
            info.role.get_or_insert_with(|| "*".into());
        }
        Ok(Self { spec, info, bytes })
    }
}

/// Registering a framework checks its patterns and compiles them, and the spec keeps the result.
/// An empty allocator does that as well as the real one, and nobody waits for it.
fn compile_patterns(spec: &FrameworkSpec) -> Result<(), String> {
    let empty = Allocator::new(Config::default().threads(1));
    let (empty, _events) = empty.map_err(|error| error.to_string())?;
    let added = empty.add_framework(spec.clone());
    added.map(drop).map_err(|error| error.to_string())
}

/// No less than its patterns take once compiled. Only a count or a Unicode class can make one much
/// larger than its text.
fn pattern_bytes(call: &Subscribe) -> usize {
    let of_roles = (call.offer_constraints.iter()).flat_map(|all| &all.role_constraints);
    let groups = of_roles.flat_map(|of_role| &of_role.value.groups);
    let tests = groups.flat_map(|group| &group.attribute_constraints);
    let patterns =
        tests.flat_map(|it| [&it.predicate.text_matches, &it.predicate.text_not_matches]);
    let distinct: HashSet<_> = patterns.flatten().map(|it| &it.regex).collect();
    let sizes = distinct.into_iter().map(|text| {
        let can_grow = ["{", r"\p", r"\P"].iter().any(|sign| text.contains(sign));
        if can_grow {
            MAX_COMPILED_PATTERN_BYTES
        } else {
            (4 + text.len()) << 10
        }
    });
    sizes.sum::<usize>().min(MAX_FRAMEWORK_PATTERN_BYTES)
}

fn spec(id: &str, call: &Subscribe) -> Result<FrameworkSpec, String> {
    let info = &call.framework_info;
    let only_role = [info.role.clone().unwrap_or_else(|| "*".into())];
    let roles: &[String] = match (info.has(CapabilityType::MULTI_ROLE), &info.role) {
        (true, None) => &info.roles,
        (true, Some(_)) => return Err("with MULTI_ROLE, set `roles` and not `role`".into()),
        (false, _) if info.roles.is_empty() => &only_role,
        (false, _) => return Err("`roles` needs the capability MULTI_ROLE".into()),
    };
    // The allocator has names only for the capabilities that mean something to it.
    let capabilities = info.capabilities.iter();
    let capabilities = capabilities.filter_map(|each| each.r#type().to_string().parse().ok());
    let mut text = FrameworkText {
        name: id,
        roles,
        capabilities: capabilities.collect(),
        principal: info.principal.as_deref(),
        suppressed: &call.suppressed_roles,
        ..Default::default()
    };
    for filters in &info.offer_filters {
        if let Some(minimums) = &filters.value.min_allocatable_resources {
            let each = minimums.quantities.iter();
            let alternatives = each.map(|minimum| read_amounts(&minimum.quantities));
            let alternatives = alternatives.collect::<Result<_, _>>()?;
            text.minimums.push((&filters.key, alternatives));
        }
    }
    for of_role in (call.offer_constraints.iter()).flat_map(|all| &all.role_constraints) {
        let groups = of_role.value.groups.iter();
        let groups = groups.map(|all| all.attribute_constraints.iter().map(constraint).collect());
        let groups = groups.collect::<Result<_, _>>()?;
        text.constraints.push((&of_role.key, groups));
    }
    text.into_spec().map_err(|error| error.to_string())
}

fn subject(selector: &Selector) -> Result<Subject, String> {
    match (selector.pseudoattribute_type(), &selector.attribute_name) {
        (Pseudoattribute::HOSTNAME, None) => Ok(Subject::Hostname),
        (Pseudoattribute::REGION, None) => Ok(Subject::Region),
        (Pseudoattribute::ZONE, None) => Ok(Subject::Zone),
        (Pseudoattribute::UNKNOWN, Some(name)) => Ok(Subject::Attribute(name.clone())),
        _ => Err("a selector needs one attribute_name, or one known pseudoattribute_type".into()),
    }
}

fn constraint(given: &AttributeConstraint) -> Result<ConstraintText<'_>, String> {
    let (subject, of) = (subject(&given.selector)?, &given.predicate);
    let tests = [
        (Test::Exists, of.exists.as_ref().map(|_| "")),
        (Test::NotExists, of.not_exists.as_ref().map(|_| "")),
        (Test::Equals, of.text_equals.as_ref().map(|it| &*it.value)),
        (
            Test::NotEquals,
            of.text_not_equals.as_ref().map(|it| &*it.value),
        ),
        (Test::Matches, of.text_matches.as_ref().map(|it| &*it.regex)),
        (
            Test::NotMatches,
            of.text_not_matches.as_ref().map(|it| &*it.regex),
        ),
    ];
    let mut set = tests.into_iter().filter(|(_, value)| value.is_some());
    match (set.next(), set.next()) {
        (Some((test, Some(value))), None) => Ok(ConstraintText {
            subject,
            test,
            value,
        }),
        _ => Err("a predicate needs exactly one test".into()),
    }
}
