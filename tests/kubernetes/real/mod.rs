//! The binary, under the shipped RBAC, against a real etcd and kube-apiserver. The nodes have no kubelets.

#[path = "../../../benches/kubernetes/control_plane.rs"]
mod control_plane;

mod cluster;
mod faults;
mod kube_scheduler;
mod proxy;
mod scheduling;
mod standby;
