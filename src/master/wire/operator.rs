//! The calls of `/api/v1`.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Amounts, Bag, Id, List, Quotable, messages};
use crate::Role;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(in crate::master) enum CallType {
    GetHealth,
    GetVersion,
    GetMetrics,
    GetState,
    GetAgents,
    GetFrameworks,
    GetTasks,
    GetRoles,
    GetWeights,
    GetQuota,
    GetMaintenanceSchedule,
    GetMaintenanceStatus,
    UpdateWeights,
    UpdateQuota,
    ReserveResources,
    UnreserveResources,
    CreateVolumes,
    DestroyVolumes,
    UpdateMaintenanceSchedule,
    StartMaintenance,
    StopMaintenance,
    DeactivateAgent,
    ReactivateAgent,
    Unknown,
    #[serde(other)]
    Unset,
}

messages! {
    Envelope {
        r#type: Option<CallType>, get_metrics: Option<IgnoredAny>,
        update_weights: Option<UpdateWeights>, update_quota: Option<UpdateQuota>,
        reserve_resources: Option<Reserve>, unreserve_resources: Option<Unreserve>,
        create_volumes: Option<Volumes>, destroy_volumes: Option<Volumes>,
        update_maintenance_schedule: Option<UpdateSchedule>,
        start_maintenance: Option<Machines>, stop_maintenance: Option<Machines>,
        deactivate_agent: Option<AgentName>, reactivate_agent: Option<AgentName>,
    }
    UpdateWeights { weight_infos: List<Weight> }
    Weight { role: Role, weight: Quotable<f64> }
    UpdateQuota { force: Option<Quotable<bool>>, quota_configs: List<QuotaConfig> }
    QuotaConfig { role: Role, guarantees: Amounts, limits: Amounts }
    Reserve { agent_id: Id, resources: Bag, source: Bag }
    Unreserve { agent_id: Id, resources: Bag }
    Volumes { agent_id: Id, volumes: Bag }
    AgentName { agent_id: Id }

    UpdateSchedule { schedule: Schedule }
    Schedule { windows: List<Window> }
    Window { machine_ids: List<Machine>, unavailability: Unavailability }
    Unavailability { start: Nanoseconds, duration: Option<Nanoseconds> }
    Nanoseconds { nanoseconds: Quotable<i64> }
    Machines { machines: List<Machine> }
    Machine { hostname: Option<String>, ip: Option<String> }
}
