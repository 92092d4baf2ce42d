//! The operator calls that change something.

use std::sync::Arc;
use std::time::Instant;

use axum::http::StatusCode;

use crate::master::context::{Context, Registry};
use crate::master::request::Rejection;
use crate::master::wire::operator::{
    CallType, Envelope, Machines, Schedule, UpdateQuota, UpdateWeights,
};
use crate::master::wire::{Id, quantities, required};
use crate::master::{agents, maintenance};
use crate::{AgentId, Allocator, Operation, OperationError, Quota};

pub(super) enum Write {
    Weights(UpdateWeights),
    Quota(UpdateQuota),
    Operate(Id, Box<Operation>),
    Schedule(Schedule),
    StartMaintenance(Machines),
    StopMaintenance(Machines),
    Deactivate(Id),
    Reactivate(Id),
}

impl Write {
    pub(super) fn open(kind: CallType, given: Envelope) -> Result<Self, String> {
        let operate = |agent, operation| Self::Operate(agent, Box::new(operation));
        Ok(match kind {
            CallType::UpdateWeights => {
                Self::Weights(required(given.update_weights, "update_weights")?)
            }
            CallType::UpdateQuota => Self::Quota(required(given.update_quota, "update_quota")?),
            CallType::ReserveResources => {
                let call = required(given.reserve_resources, "reserve_resources")?;
                let (source, target) = (call.source.get()?, call.resources.get()?);
                if source.is_empty() {
                    operate(call.agent_id, Operation::reserve(target))
                } else {
                    operate(call.agent_id, Operation::rereserve(source, target))
                }
            }
            CallType::UnreserveResources => {
                let call = required(given.unreserve_resources, "unreserve_resources")?;
                operate(call.agent_id, Operation::unreserve(call.resources.get()?))
            }
            CallType::CreateVolumes => {
                let call = required(given.create_volumes, "create_volumes")?;
                operate(call.agent_id, Operation::create(call.volumes.get()?))
            }
            CallType::DestroyVolumes => {
                let call = required(given.destroy_volumes, "destroy_volumes")?;
                operate(call.agent_id, Operation::destroy(call.volumes.get()?))
            }
            CallType::UpdateMaintenanceSchedule => Self::Schedule(
                required(
                    given.update_maintenance_schedule,
                    "update_maintenance_schedule",
                )?
                .schedule,
            ),
            CallType::StartMaintenance => {
                Self::StartMaintenance(required(given.start_maintenance, "start_maintenance")?)
            }
            CallType::StopMaintenance => {
                Self::StopMaintenance(required(given.stop_maintenance, "stop_maintenance")?)
            }
            CallType::DeactivateAgent => {
                Self::Deactivate(required(given.deactivate_agent, "deactivate_agent")?.agent_id)
            }
            CallType::ReactivateAgent => {
                Self::Reactivate(required(given.reactivate_agent, "reactivate_agent")?.agent_id)
            }
            _ => {
                return Err(
                    "the field `type` is missing, or names no call that this master serves".into(),
                );
            }
        })
    }

    /// Even the lock-free ones take their turn with the registry, so that a simulated agent cannot
    /// leave with a total that lacks them.
    pub(super) fn apply(
        self,
        context: &Arc<Context>,
        registry: &mut Registry,
        principal: Option<&str>,
    ) -> Result<StatusCode, Rejection> {
        let allocator = &context.allocator;
        match self {
            Self::Weights(call) => {
                let weights = call
                    .weight_infos
                    .0
                    .into_iter()
                    .map(|each| (each.role, each.weight.0));
                allocator.set_weights(weights).map_err(Rejection::bad)?;
            }
            Self::Quota(call) => update_quota(allocator, &call)?,
            Self::Operate(agent, operation) => {
                operate(allocator, find(allocator, &agent)?, *operation, principal)?;
                return Ok(StatusCode::ACCEPTED);
            }
            Self::Schedule(schedule) => maintenance::update(context, registry, &schedule)?,
            Self::StartMaintenance(machines) => maintenance::start(context, registry, &machines)?,
            Self::StopMaintenance(machines) => maintenance::stop(context, registry, &machines)?,
            Self::Deactivate(agent) => {
                allocator
                    .deactivate_agent(find(allocator, &agent)?)
                    .map_err(Rejection::bad)?;
            }
            Self::Reactivate(agent) => {
                let agent = find(allocator, &agent)?;
                if allocator
                    .agent(agent)
                    .is_some_and(|agent| agent.is_active())
                {
                    return Err(Rejection::bad("the agent is not deactivated"));
                }
                allocator.activate_agent(agent).map_err(Rejection::bad)?;
            }
        }
        Ok(StatusCode::OK)
    }
}

fn find(allocator: &Allocator, agent: &Id) -> Result<AgentId, String> {
    let found = allocator.find_agent(&agent.value);
    found.ok_or_else(|| format!("agent {:?} is not registered", agent.value))
}

fn update_quota(allocator: &Allocator, call: &UpdateQuota) -> Result<(), Rejection> {
    if let Some(nested) = call.quota_configs.iter().find(|each| each.role.is_nested()) {
        return Err(format!("role {}: a nested role cannot have quota", nested.role).into());
    }
    let quotas = call.quota_configs.iter().map(|config| {
        let quota = Quota::default()
            .with_guarantees(quantities(&config.guarantees))
            .with_limits(quantities(&config.limits));
        (config.role.clone(), quota)
    });
    if call.force.is_some_and(|force| force.0) {
        allocator.force_quotas(quotas).map_err(Rejection::bad)
    } else {
        allocator.set_quotas(quotas).map_err(Rejection::bad)
    }
}

fn operate(
    allocator: &Allocator,
    agent: AgentId,
    mut operation: Operation,
    principal: Option<&str>,
) -> Result<(), Rejection> {
    if let Some(principal) = principal {
        operation = operation.by(principal);
    }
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
    agents::carry_out(allocator, agent, &applied);
    Ok(())
}
