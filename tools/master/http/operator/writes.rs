//! The operator calls that change something.
//!
//! Even those that are lock-free take their turn among the changes of membership, so that a
//! simulated agent cannot leave, nor the leader fail over, with a total that lacks them.

use std::collections::HashSet;
use std::time::Instant;

use hyper::StatusCode;

use crate::master::frameworks::context::{Context, Registry};
use crate::master::frameworks::membership;
use crate::master::http::reply::Rejection;
use crate::master::simulation::agents::carry_out;
use crate::master::wire::convert::{read_amounts, read_resources, read_role};
use crate::master::wire::mesos::{Id, required};
use crate::master::wire::operator::{Call, CallType, Machine, Schedule, UpdateQuota};
use apportion::{AgentId, Allocator, Operation, OperationError, Quota, Role};

/// A change that an operator asks for, read but not yet checked against the cluster.
pub(super) enum Write {
    Weights(Vec<(Role, f64)>),
    Quota {
        quotas: Vec<(Role, Quota)>,
        is_forced: bool,
    },
    Operate(Id, Box<Operation>),
    Schedule(Schedule),
    StartMaintenance(Vec<Machine>),
    StopMaintenance(Vec<Machine>),
    Deactivate(Id),
    Reactivate(Id),
    Teardown(Id),
}

impl Write {
    /// Gives `None` for a call that is not served.
    pub(super) fn new(kind: CallType, given: Call) -> Result<Option<Self>, String> {
        let operate = |agent, operation| Self::Operate(agent, Box::new(operation));
        Ok(Some(match kind {
            CallType::UPDATE_WEIGHTS => {
                let weights = required(given.update_weights, "update_weights")?.weight_infos;
                let weights = weights
                    .iter()
                    .map(|it| Ok((read_role(it.role())?, it.weight)));
                Self::Weights(weights.collect::<Result<_, String>>()?)
            }
            CallType::UPDATE_QUOTA => read_quotas(&required(given.update_quota, "update_quota")?)?,
            CallType::RESERVE_RESOURCES => {
                let call = required(given.reserve_resources, "reserve_resources")?;
                let (source, target) = (
                    read_resources(&call.source)?,
                    read_resources(&call.resources)?,
                );
                if source.is_empty() {
                    operate(call.agent_id, Operation::reserve(target))
                } else {
                    operate(call.agent_id, Operation::rereserve(source, target))
                }
            }
            CallType::UNRESERVE_RESOURCES => {
                let call = required(given.unreserve_resources, "unreserve_resources")?;
                operate(
                    call.agent_id,
                    Operation::unreserve(read_resources(&call.resources)?),
                )
            }
            CallType::CREATE_VOLUMES => {
                let call = required(given.create_volumes, "create_volumes")?;
                operate(
                    call.agent_id,
                    Operation::create(read_resources(&call.volumes)?),
                )
            }
            CallType::DESTROY_VOLUMES => {
                let call = required(given.destroy_volumes, "destroy_volumes")?;
                operate(
                    call.agent_id,
                    Operation::destroy(read_resources(&call.volumes)?),
                )
            }
            CallType::UPDATE_MAINTENANCE_SCHEDULE => {
                let call = given.update_maintenance_schedule;
                Self::Schedule(required(call, "update_maintenance_schedule")?.schedule)
            }
            CallType::START_MAINTENANCE => Self::StartMaintenance(
                required(given.start_maintenance, "start_maintenance")?.machines,
            ),
            CallType::STOP_MAINTENANCE => Self::StopMaintenance(
                required(given.stop_maintenance, "stop_maintenance")?.machines,
            ),
            CallType::DEACTIVATE_AGENT => {
                Self::Deactivate(required(given.deactivate_agent, "deactivate_agent")?.agent_id)
            }
            CallType::REACTIVATE_AGENT => {
                Self::Reactivate(required(given.reactivate_agent, "reactivate_agent")?.agent_id)
            }
            CallType::TEARDOWN => {
                Self::Teardown(required(given.teardown, "teardown")?.framework_id)
            }
            _ => return Ok(None),
        }))
    }

    pub(super) fn apply(
        self,
        context: &Context,
        registry: &mut Registry,
        principal: Option<&str>,
    ) -> Result<StatusCode, Rejection> {
        let (allocator, machines) = (&context.leader().allocator, &mut registry.machines);
        match self {
            Self::Weights(weights) => allocator.set_weights(weights).map_err(Rejection::bad)?,
            Self::Quota { quotas, is_forced } => update_quota(allocator, quotas, is_forced)?,
            Self::Operate(agent, operation) => {
                operate(allocator, find(allocator, &agent)?, *operation, principal)?;
                return Ok(StatusCode::ACCEPTED);
            }
            Self::Schedule(schedule) => machines.plan(allocator, schedule)?,
            Self::StartMaintenance(given) => {
                context.with_agents(|all| machines.take_down(all, &given))?
            }
            Self::StopMaintenance(given) => {
                context.with_agents(|all| machines.bring_up(all, &given))?
            }
            Self::Deactivate(agent) => {
                let agent = find(allocator, &agent)?;
                allocator.deactivate_agent(agent).map_err(Rejection::bad)?;
            }
            Self::Reactivate(agent) => {
                let agent = find(allocator, &agent)?;
                if allocator.agent(agent).is_some_and(|it| it.is_active()) {
                    return Err(Rejection::bad("the agent is not deactivated"));
                }
                allocator.activate_agent(agent).map_err(Rejection::bad)?;
            }
            Self::Teardown(Id { value: id }) => {
                if !membership::tear_down(context, &id) {
                    return Err(format!("framework {id:?} is unknown, or has been removed").into());
                }
            }
        }
        Ok(StatusCode::OK)
    }
}

fn find(allocator: &Allocator, agent: &Id) -> Result<AgentId, String> {
    let found = allocator.find_agent(&agent.value);
    found.ok_or_else(|| format!("agent {:?} is not registered", agent.value))
}

fn read_quotas(call: &UpdateQuota) -> Result<Write, String> {
    let (mut quotas, mut roles) = (Vec::new(), HashSet::new());
    for config in &call.quota_configs {
        let role = read_role(&config.role)?;
        if !roles.insert(&config.role) {
            return Err(format!("role {role} is given twice"));
        }
        let read = |field, amounts| {
            read_amounts(amounts).map_err(|cause| format!("the {field} of role {role}: {cause}"))
        };
        let quota = Quota::default()
            .with_guarantees(read("guarantees", &config.guarantees)?)
            .with_limits(read("limits", &config.limits)?);
        quotas.push((role, quota));
    }
    let is_forced = call.force();
    Ok(Write::Quota { quotas, is_forced })
}

/// Mesos gives a nested role no quota. A policy file can, and then it can be changed here.
fn update_quota(
    allocator: &Allocator,
    quotas: Vec<(Role, Quota)>,
    is_forced: bool,
) -> Result<(), Rejection> {
    let present = allocator.quotas();
    let mut roles = quotas.iter().map(|(role, _)| role);
    if let Some(role) = roles.find(|role| role.is_nested() && !present.contains_key(*role)) {
        return Err(
            format!("role {role}: a nested role gets quota only from a policy file").into(),
        );
    }
    if is_forced {
        allocator.force_quotas(quotas).map_err(Rejection::bad)
    } else {
        allocator.set_quotas(quotas).map_err(Rejection::bad)
    }
}

fn operate(
    allocator: &Allocator,
    agent: AgentId,
    operation: Operation,
    principal: Option<&str>,
) -> Result<(), Rejection> {
    let operation = principal.into_iter().fold(operation, Operation::by);
    let applied = allocator
        .operate(agent, &operation, Instant::now())
        .map_err(|error| {
            let status = match error {
                OperationError::Missing { .. } | OperationError::VolumeInUse { .. } => {
                    StatusCode::CONFLICT
                }
                OperationError::TooManyUnacknowledged => StatusCode::SERVICE_UNAVAILABLE,
                _ => StatusCode::BAD_REQUEST,
            };
            Rejection::new(status, error)
        })?;
    carry_out(allocator, agent, &applied);
    Ok(())
}
