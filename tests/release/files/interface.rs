// Written by list_interface.py. Never edit it: change the code until it compiles.
fn f0(p0: &apportion::Accepted) -> apportion::AgentVersion { apportion::Accepted::version(p0) }
fn f1<'s>(p0: &'s apportion::Accepted) -> &'s [std::result::Result<apportion::Applied, apportion::OperationError>] { apportion::Accepted::results(p0) }
fn f2(p0: &apportion::Accepted) -> impl std::iter::Iterator<Item = apportion::HoldId> { apportion::Accepted::holds(p0) }
fn f3(it: apportion::Accepted) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
const _: () = assert!(apportion::AgentCapability::MultiRole as usize == 0);
const _: () = assert!(apportion::AgentCapability::HierarchicalRole as usize == 1);
const _: () = assert!(apportion::AgentCapability::ReservationRefinement as usize == 2);
const _: () = assert!(apportion::AgentCapability::ResizeVolume as usize == 3);
const _: () = assert!(apportion::AgentCapability::ResourceProvider as usize == 4);
const _: &[apportion::AgentCapability] = apportion::AgentCapability::ALL;
fn f10(it: apportion::AgentCapability) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash + std::fmt::Display { it }
fn f11(it: apportion::AgentCapability) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f12(it: apportion::AgentError) { if let apportion::AgentError::Unknown { 0: p0, .. } = it { let _: &apportion::AgentId = &p0; let _ = apportion::AgentError::Unknown { 0: p0, }; } }
fn f13(it: apportion::AgentError) { if let apportion::AgentError::AlreadyRegistered { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::AgentError::AlreadyRegistered { 0: p0, }; } }
fn f14(it: apportion::AgentError) { if let apportion::AgentError::Invalid { cause: p0, .. } = it { let _: &std::string::String = &p0; } }
fn f15(it: apportion::AgentError) { if let apportion::AgentError::WrongEpoch { given: p0, current: p1, .. } = it { let _: &apportion::Epoch = &p0; let _: &apportion::Epoch = &p1; } }
fn f16(it: apportion::AgentError) { if let apportion::AgentError::OutdatedReport { counter: p0, .. } = it { let _: &u64 = &p0; } }
fn f17(it: apportion::AgentError) { if let apportion::AgentError::NotPending { 0: p0, .. } = it { let _: &apportion::HoldId = &p0; let _ = apportion::AgentError::NotPending { 0: p0, }; } }
fn f18(it: apportion::AgentError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::error::Error + std::fmt::Display { it }
fn f19(it: apportion::AgentId) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f20(it: apportion::AgentId) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f21(p0: &str) -> apportion::AgentInfo { apportion::AgentInfo::new(p0) }
fn f22(p0: apportion::AgentInfo, p1: apportion::Attributes) -> apportion::AgentInfo { apportion::AgentInfo::with_attributes(p0, p1) }
fn f23(p0: apportion::AgentInfo, p1: apportion::Domain) -> apportion::AgentInfo { apportion::AgentInfo::with_domain(p0, p1) }
fn f24(p0: apportion::AgentInfo, p1: impl std::iter::IntoIterator<Item = apportion::AgentCapability>) -> apportion::AgentInfo { apportion::AgentInfo::with_capabilities(p0, p1) }
fn f25<'s>(p0: &'s apportion::AgentInfo) -> &'s str { apportion::AgentInfo::hostname(p0) }
fn f26<'s>(p0: &'s apportion::AgentInfo) -> &'s apportion::Attributes { apportion::AgentInfo::attributes(p0) }
fn f27<'s>(p0: &'s apportion::AgentInfo) -> std::option::Option<&'s apportion::Domain> { apportion::AgentInfo::domain(p0) }
fn f28(p0: &apportion::AgentInfo, p1: apportion::AgentCapability) -> bool { apportion::AgentInfo::has(p0, p1) }
fn f29(it: apportion::AgentInfo) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
const _: () = assert!(apportion::AgentOrder::Shuffled as usize == 0);
const _: () = assert!(apportion::AgentOrder::ByName as usize == 1);
fn f32(it: apportion::AgentOrder) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::default::Default + std::cmp::PartialEq + std::cmp::Eq { it }
fn f33(p0: &apportion::AgentSnapshot) -> apportion::AgentId { apportion::AgentSnapshot::id(p0) }
fn f34<'s>(p0: &'s apportion::AgentSnapshot) -> &'s str { apportion::AgentSnapshot::name(p0) }
fn f35(p0: &apportion::AgentSnapshot) -> apportion::AgentVersion { apportion::AgentSnapshot::version(p0) }
fn f36<'s>(p0: &'s apportion::AgentSnapshot) -> &'s apportion::AgentInfo { apportion::AgentSnapshot::info(p0) }
fn f37(p0: &apportion::AgentSnapshot) -> bool { apportion::AgentSnapshot::is_active(p0) }
fn f38<'s>(p0: &'s apportion::AgentSnapshot) -> &'s apportion::Resources { apportion::AgentSnapshot::total(p0) }
fn f39<'s>(p0: &'s apportion::AgentSnapshot) -> &'s apportion::Resources { apportion::AgentSnapshot::free(p0) }
fn f40<'s>(p0: &'s apportion::AgentSnapshot) -> &'s apportion::Resources { apportion::AgentSnapshot::used(p0) }
fn f41(p0: &apportion::AgentSnapshot) -> apportion::Resources { apportion::AgentSnapshot::offered(p0) }
fn f42<'s>(p0: &'s apportion::AgentSnapshot) -> &'s [apportion::Offer] { apportion::AgentSnapshot::offers(p0) }
fn f43<'s>(p0: &'s apportion::AgentSnapshot) -> &'s [apportion::Offer] { apportion::AgentSnapshot::claims(p0) }
fn f44<'s>(p0: &'s apportion::AgentSnapshot) -> &'s [apportion::Hold] { apportion::AgentSnapshot::holds(p0) }
fn f45<'s>(p0: &'s apportion::AgentSnapshot) -> &'s [apportion::SentOperation] { apportion::AgentSnapshot::unacknowledged(p0) }
fn f46(p0: &apportion::AgentSnapshot) -> u64 { apportion::AgentSnapshot::last_operation(p0) }
fn f47(p0: &apportion::AgentSnapshot) -> u64 { apportion::AgentSnapshot::last_report(p0) }
fn f48(p0: &apportion::AgentSnapshot) -> std::option::Option<apportion::Unavailability> { apportion::AgentSnapshot::unavailability(p0) }
fn f49(p0: &apportion::AgentSnapshot) -> impl std::iter::Iterator<Item = apportion::InverseStatus> { apportion::AgentSnapshot::inverse_statuses(p0) }
fn f50(it: apportion::AgentSnapshot) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f51(p0: &str, p1: apportion::Resources) -> apportion::AgentSpec { apportion::AgentSpec::new(p0, p1) }
fn f52(p0: apportion::AgentSpec, p1: apportion::AgentInfo) -> apportion::AgentSpec { apportion::AgentSpec::with_info(p0, p1) }
fn f53(p0: apportion::AgentSpec, p1: impl std::iter::IntoIterator<Item = apportion::Usage>) -> apportion::AgentSpec { apportion::AgentSpec::with_usage(p0, p1) }
fn f54(p0: apportion::AgentSpec, p1: apportion::Unavailability) -> apportion::AgentSpec { apportion::AgentSpec::with_unavailability(p0, p1) }
fn f55(p0: apportion::AgentSpec, p1: bool) -> apportion::AgentSpec { apportion::AgentSpec::with_active(p0, p1) }
fn f56(it: apportion::AgentSpec) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f57(p0: apportion::AgentVersion) -> apportion::Epoch { apportion::AgentVersion::epoch(p0) }
fn f58(p0: apportion::AgentVersion) -> u64 { apportion::AgentVersion::seq(p0) }
fn f59(it: apportion::AgentVersion) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f60(it: apportion::AgentVersion) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f61(p0: &apportion::Allocator, p1: apportion::AgentId, p2: &apportion::Report) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::report(p0, p1, p2) }
fn f62(p0: &apportion::Allocator, p1: apportion::AgentId, p2: &apportion::Resources) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::estimate_revocable(p0, p1, p2) }
fn f63(p0: &apportion::Allocator, p1: apportion::AgentId, p2: apportion::Epoch, p3: u64) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::acknowledge(p0, p1, p2, p3) }
fn f64(p0: &apportion::Allocator, p1: apportion::AgentId, p2: apportion::HoldId, p3: std::option::Option<&apportion::Resources>, p4: u64) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::finish_disk_operation(p0, p1, p2, p3, p4) }
fn f65(p0: &apportion::Allocator, p1: apportion::AgentId, p2: apportion::AgentInfo) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::describe_agent(p0, p1, p2) }
fn f66(p0: &apportion::Allocator, p1: apportion::AgentId) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::deactivate_agent(p0, p1) }
fn f67(p0: &apportion::Allocator, p1: apportion::AgentId) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::activate_agent(p0, p1) }
fn f68(p0: &apportion::Allocator, p1: apportion::AgentId, p2: std::option::Option<apportion::Unavailability>) -> std::result::Result<apportion::AgentVersion, apportion::AgentError> { apportion::Allocator::set_unavailability(p0, p1, p2) }
fn f69(p0: &apportion::Allocator, p1: apportion::AgentId, p2: &apportion::Operation, p3: std::time::Instant) -> std::result::Result<apportion::Applied, apportion::OperationError> { apportion::Allocator::operate(p0, p1, p2, p3) }
fn f70(p0: apportion::Config) -> std::result::Result<(apportion::Allocator, apportion::Events), apportion::ConfigError> { apportion::Allocator::new(p0) }
fn f71(p0: &apportion::Allocator) { apportion::Allocator::shutdown(p0) }
fn f72(p0: &apportion::Allocator, p1: &str) -> std::option::Option<apportion::AgentId> { apportion::Allocator::find_agent(p0, p1) }
fn f73(p0: &apportion::Allocator, p1: &str) -> std::option::Option<apportion::FrameworkId> { apportion::Allocator::find_framework(p0, p1) }
fn f74(p0: &apportion::Allocator) -> apportion::Counters { apportion::Allocator::counters(p0) }
fn f75(p0: &apportion::Allocator, p1: std::time::Duration) -> std::io::Result<apportion::Driver> { apportion::Allocator::spawn_driver(p0, p1) }
fn f76(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: std::option::Option<apportion::AgentId>, p3: std::time::Instant) -> std::result::Result<apportion::Explanation, apportion::ExplainError> { apportion::Allocator::explain(p0, p1, p2, p3) }
fn f77(p0: &apportion::Allocator, p1: apportion::FrameworkSpec) -> std::result::Result<apportion::FrameworkId, apportion::FrameworkError> { apportion::Allocator::add_framework(p0, p1) }
fn f78(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: apportion::FrameworkSpec) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::update_framework(p0, p1, p2) }
fn f79(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: apportion::FrameworkSpec) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::resubscribe_framework(p0, p1, p2) }
fn f80(p0: &apportion::Allocator, p1: apportion::FrameworkId) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::deactivate_framework(p0, p1) }
fn f81(p0: &apportion::Allocator, p1: apportion::FrameworkId) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::activate_framework(p0, p1) }
fn f82(p0: &apportion::Allocator, p1: apportion::FrameworkId) -> std::result::Result<std::vec::Vec<apportion::Hold>, apportion::FrameworkError> { apportion::Allocator::remove_framework(p0, p1) }
fn f83(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: &[apportion::Role]) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::suppress(p0, p1, p2) }
fn f84(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: &[apportion::Role]) -> std::result::Result<(), apportion::FrameworkError> { apportion::Allocator::revive(p0, p1, p2) }
fn f85(p0: &apportion::Allocator, p1: std::time::Instant) -> apportion::Metrics { apportion::Allocator::metrics(p0, p1) }
fn f86(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: &[apportion::OfferId], p3: &[apportion::Operation], p4: apportion::Refusal, p5: std::time::Instant) -> std::result::Result<apportion::Accepted, apportion::OfferError> { apportion::Allocator::accept(p0, p1, p2, p3, p4, p5) }
fn f87(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: &[apportion::OfferId]) -> std::result::Result<apportion::Claim, apportion::OfferError> { apportion::Allocator::claim(p0, p1, p2) }
fn f88(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: apportion::OfferId, p3: apportion::Refusal, p4: std::time::Instant) -> std::result::Result<apportion::AgentVersion, apportion::OfferError> { apportion::Allocator::decline(p0, p1, p2, p3, p4) }
fn f89(p0: &apportion::Allocator, p1: apportion::OfferId) -> std::result::Result<apportion::AgentVersion, apportion::OfferError> { apportion::Allocator::rescind(p0, p1) }
fn f90(p0: &apportion::Allocator, p1: apportion::HoldId) -> std::option::Option<apportion::AgentVersion> { apportion::Allocator::release(p0, p1) }
fn f91(p0: &apportion::Allocator, p1: apportion::FrameworkId, p2: apportion::InverseOfferId, p3: apportion::InverseAnswer, p4: apportion::Refusal, p5: std::time::Instant) -> std::result::Result<apportion::AgentVersion, apportion::OfferError> { apportion::Allocator::answer_inverse_offer(p0, p1, p2, p3, p4, p5) }
fn f92(p0: &apportion::Allocator, p1: impl std::iter::IntoIterator<Item = (apportion::Role, apportion::Quota)>) -> std::result::Result<(), apportion::PolicyError> { apportion::Allocator::set_quotas(p0, p1) }
fn f93(p0: &apportion::Allocator, p1: impl std::iter::IntoIterator<Item = (apportion::Role, apportion::Quota)>) -> std::result::Result<(), apportion::PolicyError> { apportion::Allocator::force_quotas(p0, p1) }
fn f94(p0: &apportion::Allocator, p1: &apportion::Role) -> std::result::Result<apportion::Quota, apportion::PolicyError> { apportion::Allocator::remove_quota(p0, p1) }
fn f95(p0: &apportion::Allocator) -> std::collections::BTreeMap<apportion::Role, apportion::Quota> { apportion::Allocator::quotas(p0) }
fn f96(p0: &apportion::Allocator, p1: &apportion::AgentSpec) -> std::result::Result<apportion::Registration, apportion::AgentError> { apportion::Allocator::add_agent(p0, p1) }
fn f97(p0: &apportion::Allocator, p1: apportion::AgentId, p2: &apportion::AgentSpec) -> std::result::Result<apportion::Registration, apportion::AgentError> { apportion::Allocator::reregister_agent(p0, p1, p2) }
fn f98(p0: &apportion::Allocator, p1: apportion::AgentId, p2: &apportion::Report, p3: &[apportion::Usage]) -> std::result::Result<apportion::Registration, apportion::AgentError> { apportion::Allocator::add_provider(p0, p1, p2, p3) }
fn f99(p0: &apportion::Allocator, p1: apportion::AgentId) -> std::result::Result<apportion::Registration, apportion::AgentError> { apportion::Allocator::remove_agent(p0, p1) }
fn f100(p0: &apportion::Allocator, p1: std::time::Instant) -> apportion::Round { apportion::Allocator::run_round(p0, p1) }
fn f101(p0: &apportion::Allocator, p1: impl std::iter::IntoIterator<Item = (apportion::Role, f64)>) -> std::result::Result<(), apportion::PolicyError> { apportion::Allocator::set_weights(p0, p1) }
fn f102(p0: &apportion::Allocator) -> std::collections::BTreeMap<apportion::Role, f64> { apportion::Allocator::weights(p0) }
fn f103(p0: &apportion::Allocator, p1: std::option::Option<&[&str]>) { apportion::Allocator::set_whitelist(p0, p1) }
fn f104(p0: &apportion::Allocator) { apportion::Allocator::pause(p0) }
fn f105(p0: &apportion::Allocator) { apportion::Allocator::resume(p0) }
fn f106(p0: &apportion::Allocator, p1: usize, p2: std::time::Instant) { apportion::Allocator::recover(p0, p1, p2) }
fn f107(p0: &apportion::Allocator, p1: apportion::AgentId) -> std::option::Option<apportion::AgentSnapshot> { apportion::Allocator::agent(p0, p1) }
fn f108(p0: &apportion::Allocator) -> impl std::iter::Iterator<Item = apportion::AgentSnapshot> { apportion::Allocator::agents(p0) }
fn f109(p0: &apportion::Allocator, p1: apportion::FrameworkId) -> std::option::Option<apportion::FrameworkSnapshot> { apportion::Allocator::framework(p0, p1) }
fn f110(p0: &apportion::Allocator) -> impl std::iter::Iterator<Item = apportion::FrameworkSnapshot> { apportion::Allocator::frameworks(p0) }
fn f111(it: apportion::Allocator) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::clone::Clone + std::fmt::Debug { it }
fn f112(p0: &apportion::Applied) -> apportion::AgentVersion { apportion::Applied::version(p0) }
fn f113<'s>(p0: &'s apportion::Applied) -> &'s [apportion::HoldId] { apportion::Applied::holds(p0) }
fn f114(p0: &apportion::Applied) -> std::option::Option<apportion::HoldId> { apportion::Applied::executor(p0) }
fn f115(p0: &apportion::Applied) -> std::option::Option<u64> { apportion::Applied::number(p0) }
fn f116(it: apportion::Applied) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f117(p0: &str, p1: impl std::convert::Into<apportion::AttributeValue>) -> std::result::Result<apportion::Attribute, apportion::ResourceError> { apportion::Attribute::new(p0, p1) }
fn f118<'s>(p0: &'s apportion::Attribute) -> &'s str { apportion::Attribute::name(p0) }
fn f119<'s>(p0: &'s apportion::Attribute) -> &'s apportion::AttributeValue { apportion::Attribute::value(p0) }
fn f120(it: apportion::Attribute) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display + serde::Serialize { it }
fn f121(it: apportion::Attributes) -> impl std::iter::FromIterator<apportion::Attribute> { it }
fn f122<'de>(it: apportion::Attribute) -> impl serde::Deserialize<'de> { it }
fn f123(it: apportion::AttributeValue) { if let apportion::AttributeValue::Scalar { 0: p0, .. } = it { let _: &apportion::Scalar = &p0; let _ = apportion::AttributeValue::Scalar { 0: p0, }; } }
fn f124(it: apportion::AttributeValue) { if let apportion::AttributeValue::Ranges { 0: p0, .. } = it { let _: &apportion::Ranges = &p0; let _ = apportion::AttributeValue::Ranges { 0: p0, }; } }
fn f125(it: apportion::AttributeValue) { if let apportion::AttributeValue::Text { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::AttributeValue::Text { 0: p0, }; } }
fn f126(it: apportion::AttributeValue) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f127(it: apportion::AttributeValue) -> impl std::convert::From<apportion::Scalar> { it }
fn f128(it: apportion::AttributeValue) -> impl std::convert::From<apportion::Ranges> { it }
fn f129(it: apportion::AttributeValue) -> impl std::convert::From<&'static str> { it }
fn f130(it: apportion::AttributeValue) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f131(p0: apportion::Attributes, p1: apportion::Attribute) -> apportion::Attributes { apportion::Attributes::with(p0, p1) }
fn f132<'s>(p0: &'s apportion::Attributes) -> impl std::iter::ExactSizeIterator<Item = &'s apportion::Attribute> { apportion::Attributes::iter(p0) }
fn f133(p0: &apportion::Attributes) -> bool { apportion::Attributes::is_empty(p0) }
fn f134<'s>(p0: &'s apportion::Attributes, p1: &str) -> std::option::Option<&'s apportion::AttributeValue> { apportion::Attributes::first(p0, p1) }
fn f135(p0: &apportion::Attributes) -> std::option::Option<std::string::String> { apportion::Attributes::to_text(p0) }
fn f136(it: apportion::Attributes) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display + serde::Serialize { it }
fn f137(it: apportion::Attributes) -> impl std::iter::FromIterator<apportion::Attribute> { it }
fn f138(it: apportion::Attributes) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f139<'de>(it: apportion::Attributes) -> impl serde::Deserialize<'de> { it }
fn f140(p0: &apportion::Batch) -> usize { apportion::Batch::len(p0) }
fn f141(p0: &apportion::Batch) -> bool { apportion::Batch::is_empty(p0) }
fn f142<'s>(p0: &'s apportion::Batch) -> std::iter::Flatten<std::slice::Iter<'s, std::vec::Vec<apportion::Event>>> { apportion::Batch::iter(p0) }
fn f143<'s>(p0: &'s apportion::Batch) -> impl std::iter::Iterator<Item = &'s apportion::Offer> { apportion::Batch::offers(p0) }
fn f144(p0: apportion::Batch) -> std::vec::Vec<std::vec::Vec<apportion::Event>> { apportion::Batch::into_chunks(p0) }
fn f145(it: apportion::Batch) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
fn f146(it: apportion::Batch) -> impl std::convert::From<std::vec::Vec<apportion::Event>> { it }
fn f147(it: apportion::Batch) -> impl std::iter::IntoIterator<Item = apportion::Event, IntoIter = apportion::IntoEvents> { it }
fn f148<'a>(it: &'a apportion::Batch) -> impl std::iter::IntoIterator<Item = &'a apportion::Event, IntoIter = std::iter::Flatten<std::slice::Iter<'a, std::vec::Vec<apportion::Event>>>> { it }
fn f149(p0: &apportion::Claim) -> apportion::AgentId { apportion::Claim::agent(p0) }
fn f150<'s>(p0: &'s apportion::Claim) -> &'s str { apportion::Claim::agent_name(p0) }
fn f151(p0: &apportion::Claim) -> apportion::AgentVersion { apportion::Claim::version(p0) }
fn f152<'s>(p0: &'s apportion::Claim) -> &'s apportion::Role { apportion::Claim::role(p0) }
fn f153<'s>(p0: &'s apportion::Claim) -> &'s apportion::Resources { apportion::Claim::resources(p0) }
fn f154(p0: apportion::Claim, p1: &[apportion::Operation], p2: apportion::Refusal, p3: std::time::Instant) -> std::result::Result<apportion::Accepted, apportion::OfferError> { apportion::Claim::commit(p0, p1, p2, p3) }
fn f155(it: apportion::Claim) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::fmt::Debug { it }
fn f156() -> apportion::Closed { apportion::Closed::Shutdown }
fn f157(it: apportion::Closed) { if let apportion::Closed::DriverPanicked { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::Closed::DriverPanicked { 0: p0, }; } }
fn f158(it: apportion::Closed) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f159(p0: apportion::Config, p1: u64) -> apportion::Config { apportion::Config::term(p0, p1) }
fn f160(p0: apportion::Config, p1: u64) -> apportion::Config { apportion::Config::seed(p0, p1) }
fn f161(p0: apportion::Config, p1: usize) -> apportion::Config { apportion::Config::threads(p0, p1) }
fn f162(p0: apportion::Config, p1: usize) -> apportion::Config { apportion::Config::agents_per_job(p0, p1) }
fn f163(p0: apportion::Config, p1: apportion::AgentOrder) -> apportion::Config { apportion::Config::agent_order(p0, p1) }
fn f164(p0: apportion::Config, p1: std::time::Duration) -> apportion::Config { apportion::Config::allocation_interval(p0, p1) }
fn f165(p0: apportion::Config, p1: std::time::Duration) -> apportion::Config { apportion::Config::offer_timeout(p0, p1) }
fn f166(p0: apportion::Config, p1: impl std::iter::IntoIterator<Item = apportion::Quantities>) -> apportion::Config { apportion::Config::min_allocatable(p0, p1) }
fn f167(p0: apportion::Config, p1: bool) -> apportion::Config { apportion::Config::filter_gpu_resources(p0, p1) }
fn f168(p0: apportion::Config, p1: impl std::iter::IntoIterator<Item = impl std::convert::Into<std::string::String>>) -> apportion::Config { apportion::Config::excluded_from_fair_sharing(p0, p1) }
fn f169(p0: apportion::Config, p1: apportion::Domain) -> apportion::Config { apportion::Config::domain(p0, p1) }
fn f170(p0: apportion::Config, p1: bool) -> apportion::Config { apportion::Config::require_agent_domain(p0, p1) }
fn f171(p0: apportion::Config, p1: impl std::iter::IntoIterator<Item = apportion::Role>) -> apportion::Config { apportion::Config::allowed_roles(p0, p1) }
fn f172(p0: apportion::Config, p1: f64) -> apportion::Config { apportion::Config::recovery_factor(p0, p1) }
fn f173(p0: apportion::Config, p1: std::time::Duration) -> apportion::Config { apportion::Config::recovery_timeout(p0, p1) }
fn f174(p0: apportion::Config, p1: usize) -> apportion::Config { apportion::Config::max_backlog(p0, p1) }
fn f175(p0: apportion::Config, p1: std::option::Option<usize>) -> apportion::Config { apportion::Config::max_unacknowledged(p0, p1) }
fn f176(p0: apportion::Config, p1: impl std::ops::Fn() + std::marker::Send + std::marker::Sync + 'static) -> apportion::Config { apportion::Config::before_commit(p0, p1) }
fn f177(it: apportion::Config) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
fn f178(it: apportion::ConfigError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f179(p0: apportion::Subject) -> apportion::Constraint { apportion::Constraint::exists(p0) }
fn f180(p0: apportion::Subject, p1: &str) -> apportion::Constraint { apportion::Constraint::equals(p0, p1) }
fn f181(p0: apportion::Subject, p1: &str) -> std::result::Result<apportion::Constraint, apportion::FrameworkError> { apportion::Constraint::matches(p0, p1) }
fn f182(p0: apportion::Constraint) -> apportion::Constraint { apportion::Constraint::negated(p0) }
fn f183(it: apportion::Constraint) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::fmt::Display { it }
fn f184(it: apportion::Counters) { if let apportion::Counters { rounds: p0, offers: p1, rescinds: p2, swap_conflicts: p3, dropped_grants: p4, rejected_stale: p5, rejected_not_outstanding: p6, rejected_not_yours: p7, rejected_malformed: p8, rejected_reports: p9, waiting_calls: p10, backlog: p11, .. } = it { let _: &u64 = &p0; let _: &u64 = &p1; let _: &u64 = &p2; let _: &u64 = &p3; let _: &u64 = &p4; let _: &u64 = &p5; let _: &u64 = &p6; let _: &u64 = &p7; let _: &u64 = &p8; let _: &u64 = &p9; let _: &usize = &p10; let _: &usize = &p11; } }
fn f185(it: apportion::Counters) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq { it }
fn f186(p0: apportion::Disk, p1: apportion::Persistence) -> apportion::Disk { apportion::Disk::with_persistence(p0, p1) }
fn f187(p0: apportion::Disk, p1: apportion::Volume) -> apportion::Disk { apportion::Disk::with_volume(p0, p1) }
fn f188(p0: apportion::Disk, p1: apportion::DiskSource) -> apportion::Disk { apportion::Disk::with_source(p0, p1) }
fn f189<'s>(p0: &'s apportion::Disk) -> std::option::Option<&'s apportion::Persistence> { apportion::Disk::persistence(p0) }
fn f190<'s>(p0: &'s apportion::Disk) -> std::option::Option<&'s apportion::Volume> { apportion::Disk::volume(p0) }
fn f191<'s>(p0: &'s apportion::Disk) -> std::option::Option<&'s apportion::DiskSource> { apportion::Disk::source(p0) }
fn f192(it: apportion::Disk) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display { it }
fn f193(p0: apportion::DiskSourceKind) -> apportion::DiskSource { apportion::DiskSource::new(p0) }
fn f194(p0: apportion::DiskSource, p1: std::option::Option<&str>) -> apportion::DiskSource { apportion::DiskSource::with_path(p0, p1) }
fn f195(p0: apportion::DiskSource, p1: std::option::Option<&str>) -> apportion::DiskSource { apportion::DiskSource::with_mount(p0, p1) }
fn f196(p0: apportion::DiskSource, p1: &str) -> apportion::DiskSource { apportion::DiskSource::with_vendor(p0, p1) }
fn f197(p0: apportion::DiskSource, p1: &str) -> apportion::DiskSource { apportion::DiskSource::with_id(p0, p1) }
fn f198(p0: apportion::DiskSource, p1: apportion::Labels) -> apportion::DiskSource { apportion::DiskSource::with_metadata(p0, p1) }
fn f199(p0: apportion::DiskSource, p1: &str) -> apportion::DiskSource { apportion::DiskSource::with_profile(p0, p1) }
fn f200(p0: &apportion::DiskSource) -> apportion::DiskSourceKind { apportion::DiskSource::kind(p0) }
fn f201<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<std::option::Option<&'s str>> { apportion::DiskSource::path(p0) }
fn f202<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<std::option::Option<&'s str>> { apportion::DiskSource::mount(p0) }
fn f203<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<&'s str> { apportion::DiskSource::vendor(p0) }
fn f204<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<&'s str> { apportion::DiskSource::id(p0) }
fn f205<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<&'s apportion::Labels> { apportion::DiskSource::metadata(p0) }
fn f206<'s>(p0: &'s apportion::DiskSource) -> std::option::Option<&'s str> { apportion::DiskSource::profile(p0) }
fn f207(it: apportion::DiskSource) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::fmt::Display { it }
const _: () = assert!(apportion::DiskSourceKind::Path as usize == 0);
const _: () = assert!(apportion::DiskSourceKind::Mount as usize == 1);
const _: () = assert!(apportion::DiskSourceKind::Block as usize == 2);
const _: () = assert!(apportion::DiskSourceKind::Raw as usize == 3);
fn f212(it: apportion::DiskSourceKind) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f213(p0: &str, p1: &str) -> apportion::Domain { apportion::Domain::new(p0, p1) }
fn f214<'s>(p0: &'s apportion::Domain) -> &'s str { apportion::Domain::region(p0) }
fn f215<'s>(p0: &'s apportion::Domain) -> &'s str { apportion::Domain::zone(p0) }
fn f216(it: apportion::Domain) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f217(it: apportion::Driver) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::fmt::Debug { it }
const _: () = assert!(apportion::DropCause::NoLongerFits as usize == 0);
const _: () = assert!(apportion::DropCause::Failed as usize == 1);
const _: () = assert!(apportion::DropCause::EpochEnded as usize == 2);
fn f221(it: apportion::DropCause) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash { it }
fn f222(it: apportion::DroppedOperation) { if let apportion::DroppedOperation { operation: p0, agent: p1, version: p2, cause: p3, .. } = it { let _: &apportion::SentOperation = &p0; let _: &apportion::AgentId = &p1; let _: &apportion::AgentVersion = &p2; let _: &apportion::DropCause = &p3; } }
fn f223(it: apportion::DroppedOperation) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f224(p0: apportion::Epoch) -> u64 { apportion::Epoch::term(p0) }
fn f225(it: apportion::Epoch) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f226(it: apportion::Epoch) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f227(it: apportion::Event) { if let apportion::Event::Offer { 0: p0, .. } = it { let _: &apportion::Offer = &p0; let _ = apportion::Event::Offer { 0: p0, }; } }
fn f228(it: apportion::Event) { if let apportion::Event::Rescind { 0: p0, .. } = it { let _: &apportion::Rescind = &p0; let _ = apportion::Event::Rescind { 0: p0, }; } }
fn f229(it: apportion::Event) { if let apportion::Event::InverseOffer { 0: p0, .. } = it { let _: &apportion::InverseOffer = &p0; let _ = apportion::Event::InverseOffer { 0: p0, }; } }
fn f230(it: apportion::Event) { if let apportion::Event::InverseRescind { 0: p0, .. } = it { let _: &apportion::InverseRescind = &p0; let _ = apportion::Event::InverseRescind { 0: p0, }; } }
fn f231(it: apportion::Event) { if let apportion::Event::OperationDropped { 0: p0, .. } = it { let _: &apportion::DroppedOperation = &p0; let _ = apportion::Event::OperationDropped { 0: p0, }; } }
fn f232(it: apportion::Event) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f233(p0: &mut apportion::Events) -> std::result::Result<apportion::Batch, apportion::Closed> { apportion::Events::try_recv(p0) }
fn f234(p0: &mut apportion::Events) -> std::result::Result<apportion::Batch, apportion::Closed> { apportion::Events::recv(p0) }
fn f235(p0: &mut apportion::Events, p1: std::time::Duration) -> std::result::Result<apportion::Batch, apportion::Closed> { apportion::Events::recv_timeout(p0, p1) }
async fn f236(p0: &mut apportion::Events) -> std::result::Result<apportion::Batch, apportion::Closed> { apportion::Events::recv_async(p0).await }
fn f237(p0: &mut apportion::Events, p1: &mut std::task::Context<'_>) -> std::task::Poll<std::result::Result<apportion::Batch, apportion::Closed>> { apportion::Events::poll_recv(p0, p1) }
fn f238(it: apportion::Events) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::fmt::Debug { it }
fn f239(p0: &str, p1: apportion::Resources) -> apportion::Executor { apportion::Executor::new(p0, p1) }
fn f240(it: apportion::Executor) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f241(it: apportion::ExplainError) { if let apportion::ExplainError::UnknownFramework { 0: p0, .. } = it { let _: &apportion::FrameworkId = &p0; let _ = apportion::ExplainError::UnknownFramework { 0: p0, }; } }
fn f242(it: apportion::ExplainError) { if let apportion::ExplainError::UnknownAgent { 0: p0, .. } = it { let _: &apportion::AgentId = &p0; let _ = apportion::ExplainError::UnknownAgent { 0: p0, }; } }
fn f243(it: apportion::ExplainError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f244(it: apportion::Explanation) { if let apportion::Explanation { findings: p0, .. } = it { let _: &std::vec::Vec<apportion::Finding> = &p0; } }
fn f245(it: apportion::Explanation) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f246(it: apportion::Finding) { if let apportion::Finding { agents: p0, example: p1, reason: p2, role: p3, .. } = it { let _: &usize = &p0; let _: &std::string::String = &p1; let _: &apportion::Reason = &p2; let _: &std::option::Option<apportion::Role> = &p3; } }
fn f247(it: apportion::Finding) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
const _: () = assert!(apportion::FrameworkCapability::MultiRole as usize == 0);
const _: () = assert!(apportion::FrameworkCapability::GpuResources as usize == 1);
const _: () = assert!(apportion::FrameworkCapability::RegionAware as usize == 2);
const _: () = assert!(apportion::FrameworkCapability::RevocableResources as usize == 3);
const _: () = assert!(apportion::FrameworkCapability::SharedResources as usize == 4);
const _: () = assert!(apportion::FrameworkCapability::ReservationRefinement as usize == 5);
const _: &[apportion::FrameworkCapability] = apportion::FrameworkCapability::ALL;
fn f255(it: apportion::FrameworkCapability) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash + std::fmt::Display { it }
fn f256(it: apportion::FrameworkCapability) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f257(it: apportion::FrameworkError) { if let apportion::FrameworkError::Unknown { 0: p0, .. } = it { let _: &apportion::FrameworkId = &p0; let _ = apportion::FrameworkError::Unknown { 0: p0, }; } }
fn f258(it: apportion::FrameworkError) { if let apportion::FrameworkError::AlreadyRegistered { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::FrameworkError::AlreadyRegistered { 0: p0, }; } }
fn f259(it: apportion::FrameworkError) { if let apportion::FrameworkError::NotSubscribed { 0: p0, .. } = it { let _: &apportion::Role = &p0; let _ = apportion::FrameworkError::NotSubscribed { 0: p0, }; } }
fn f260(it: apportion::FrameworkError) { if let apportion::FrameworkError::Invalid { cause: p0, .. } = it { let _: &std::string::String = &p0; } }
fn f261(it: apportion::FrameworkError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f262(it: apportion::FrameworkId) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f263(it: apportion::FrameworkId) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f264(p0: &apportion::FrameworkSnapshot) -> apportion::FrameworkId { apportion::FrameworkSnapshot::id(p0) }
fn f265<'s>(p0: &'s apportion::FrameworkSnapshot) -> &'s str { apportion::FrameworkSnapshot::name(p0) }
fn f266<'s>(p0: &'s apportion::FrameworkSnapshot) -> std::option::Option<&'s apportion::FrameworkSpec> { apportion::FrameworkSnapshot::spec(p0) }
fn f267(p0: &apportion::FrameworkSnapshot) -> bool { apportion::FrameworkSnapshot::is_active(p0) }
fn f268<'s>(p0: &'s apportion::FrameworkSnapshot) -> impl std::iter::Iterator<Item = &'s apportion::Role> { apportion::FrameworkSnapshot::suppressed(p0) }
fn f269(it: apportion::FrameworkSnapshot) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f270(p0: &str, p1: impl std::iter::IntoIterator<Item = apportion::Role>) -> apportion::FrameworkSpec { apportion::FrameworkSpec::new(p0, p1) }
fn f271(p0: apportion::FrameworkSpec, p1: impl std::iter::IntoIterator<Item = apportion::FrameworkCapability>) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_capabilities(p0, p1) }
fn f272(p0: apportion::FrameworkSpec, p1: &str) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_principal(p0, p1) }
fn f273(p0: apportion::FrameworkSpec, p1: impl std::iter::IntoIterator<Item = apportion::Role>) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_suppressed(p0, p1) }
fn f274(p0: apportion::FrameworkSpec, p1: apportion::Role, p2: impl std::iter::IntoIterator<Item = apportion::Quantities>) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_min_allocatable(p0, p1, p2) }
fn f275(p0: apportion::FrameworkSpec, p1: apportion::Role, p2: impl std::iter::IntoIterator<Item = std::vec::Vec<apportion::Constraint>>) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_constraints(p0, p1, p2) }
fn f276(p0: apportion::FrameworkSpec, p1: bool) -> apportion::FrameworkSpec { apportion::FrameworkSpec::with_active(p0, p1) }
fn f277<'s>(p0: &'s apportion::FrameworkSpec) -> &'s str { apportion::FrameworkSpec::name(p0) }
fn f278<'s>(p0: &'s apportion::FrameworkSpec) -> &'s [apportion::Role] { apportion::FrameworkSpec::roles(p0) }
fn f279<'s>(p0: &'s apportion::FrameworkSpec) -> std::option::Option<&'s str> { apportion::FrameworkSpec::principal(p0) }
fn f280(p0: &apportion::FrameworkSpec, p1: apportion::FrameworkCapability) -> bool { apportion::FrameworkSpec::has(p0, p1) }
fn f281(it: apportion::FrameworkSpec) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
const _: () = assert!(apportion::Halt::Paused as usize == 0);
const _: () = assert!(apportion::Halt::Recovering as usize == 1);
const _: () = assert!(apportion::Halt::Backlog as usize == 2);
const _: () = assert!(apportion::Halt::Shutdown as usize == 3);
fn f286(it: apportion::Halt) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display { it }
fn f287(p0: &apportion::Hold) -> apportion::HoldId { apportion::Hold::id(p0) }
fn f288(p0: &apportion::Hold) -> apportion::HoldKind { apportion::Hold::kind(p0) }
fn f289<'s>(p0: &'s apportion::Hold) -> std::option::Option<&'s str> { apportion::Hold::name(p0) }
fn f290(p0: &apportion::Hold) -> apportion::FrameworkId { apportion::Hold::framework(p0) }
fn f291<'s>(p0: &'s apportion::Hold) -> &'s str { apportion::Hold::framework_name(p0) }
fn f292<'s>(p0: &'s apportion::Hold) -> &'s apportion::Role { apportion::Hold::role(p0) }
fn f293<'s>(p0: &'s apportion::Hold) -> &'s apportion::Resources { apportion::Hold::resources(p0) }
fn f294(it: apportion::Hold) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f295(it: apportion::HoldId) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f296(it: apportion::HoldId) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
const _: () = assert!(apportion::HoldKind::Task as usize == 0);
const _: () = assert!(apportion::HoldKind::Executor as usize == 1);
const _: () = assert!(apportion::HoldKind::DiskOperation as usize == 2);
fn f300(it: apportion::HoldKind) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash { it }
fn f301(it: apportion::IntoEvents) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug { it }
fn f302(it: apportion::IntoEvents) -> impl std::iter::Iterator<Item = apportion::Event> { it }
const _: () = assert!(apportion::InverseAnswer::Accept as usize == 0);
const _: () = assert!(apportion::InverseAnswer::Decline as usize == 1);
fn f305(it: apportion::InverseAnswer) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
fn f306(it: apportion::InverseOffer) { if let apportion::InverseOffer { id: p0, framework: p1, agent: p2, unavailability: p3, .. } = it { let _: &apportion::InverseOfferId = &p0; let _: &apportion::FrameworkId = &p1; let _: &apportion::AgentId = &p2; let _: &apportion::Unavailability = &p3; } }
fn f307(it: apportion::InverseOffer) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
fn f308(it: apportion::InverseOfferId) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f309(it: apportion::InverseOfferId) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f310(it: apportion::InverseRescind) { if let apportion::InverseRescind { offer: p0, framework: p1, agent: p2, version: p3, cause: p4, .. } = it { let _: &apportion::InverseOfferId = &p0; let _: &apportion::FrameworkId = &p1; let _: &apportion::AgentId = &p2; let _: &apportion::AgentVersion = &p3; let _: &apportion::RescindCause = &p4; } }
fn f311(it: apportion::InverseRescind) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
fn f312(it: apportion::InverseStatus) { if let apportion::InverseStatus { framework: p0, outstanding: p1, answer: p2, .. } = it { let _: &apportion::FrameworkId = &p0; let _: &std::option::Option<apportion::InverseOfferId> = &p1; let _: &std::option::Option<(apportion::InverseAnswer, std::time::Instant)> = &p2; } }
fn f313(it: apportion::InverseStatus) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
fn f314<'s>(p0: &'s apportion::Items) -> impl std::iter::ExactSizeIterator<Item = &'s str> { apportion::Items::iter(p0) }
fn f315(p0: &apportion::Items, p1: &str) -> bool { apportion::Items::contains(p0, p1) }
fn f316(it: apportion::Items) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f317<S: std::convert::Into<std::sync::Arc<str>>>(it: apportion::Items) -> impl std::iter::FromIterator<S> { it }
fn f318(it: apportion::Value) -> impl std::convert::From<apportion::Items> { it }
fn f319<'s>(p0: &'s apportion::Labels) -> impl std::iter::ExactSizeIterator<Item = (&'s str, std::option::Option<&'s str>)> { apportion::Labels::iter(p0) }
fn f320(it: apportion::Labels) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Display + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::Ord + std::cmp::PartialOrd + std::cmp::PartialEq + std::cmp::Eq { it }
fn f321<S: std::convert::Into<std::sync::Arc<str>>>(it: apportion::Labels) -> impl std::iter::FromIterator<(S, std::option::Option<S>)> { it }
fn f322(it: apportion::Metrics) { if let apportion::Metrics { counters: p0, round_time: p1, round_wait: p2, agents: p3, active_agents: p4, outstanding_offers: p5, claims: p6, total: p7, used: p8, offered: p9, roles: p10, frameworks: p11, .. } = it { let _: &apportion::Counters = &p0; let _: &apportion::Percentiles = &p1; let _: &apportion::Percentiles = &p2; let _: &usize = &p3; let _: &usize = &p4; let _: &usize = &p5; let _: &usize = &p6; let _: &apportion::Quantities = &p7; let _: &apportion::Quantities = &p8; let _: &apportion::Quantities = &p9; let _: &std::vec::Vec<apportion::RoleMetrics> = &p10; let _: &std::vec::Vec<apportion::FrameworkSnapshot> = &p11; } }
fn f323(p0: &apportion::Metrics) -> std::collections::BTreeMap<std::string::String, f64> { apportion::Metrics::entries(p0) }
fn f324(it: apportion::Metrics) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f325(p0: &apportion::Offer) -> apportion::OfferId { apportion::Offer::id(p0) }
fn f326(p0: &apportion::Offer) -> apportion::AgentVersion { apportion::Offer::version(p0) }
fn f327(p0: &apportion::Offer) -> apportion::FrameworkId { apportion::Offer::framework(p0) }
fn f328<'s>(p0: &'s apportion::Offer) -> &'s apportion::Role { apportion::Offer::role(p0) }
fn f329<'s>(p0: &'s apportion::Offer) -> &'s apportion::Resources { apportion::Offer::resources(p0) }
fn f330(p0: &apportion::Offer) -> apportion::AgentId { apportion::Offer::agent(p0) }
fn f331<'s>(p0: &'s apportion::Offer) -> &'s str { apportion::Offer::agent_name(p0) }
fn f332<'s>(p0: &'s apportion::Offer) -> &'s apportion::AgentInfo { apportion::Offer::agent_info(p0) }
fn f333(p0: &apportion::Offer) -> std::option::Option<apportion::Unavailability> { apportion::Offer::unavailability(p0) }
fn f334(it: apportion::Offer) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::clone::Clone + std::fmt::Debug { it }
fn f335(it: apportion::OfferError) { if let apportion::OfferError::Stale { offer: p0, offered: p1, current: p2, .. } = it { let _: &apportion::OfferId = &p0; let _: &apportion::AgentVersion = &p1; let _: &apportion::AgentVersion = &p2; } }
fn f336(it: apportion::OfferError) { if let apportion::OfferError::NotOutstanding { 0: p0, .. } = it { let _: &apportion::OfferId = &p0; let _ = apportion::OfferError::NotOutstanding { 0: p0, }; } }
fn f337(it: apportion::OfferError) { if let apportion::OfferError::NotYours { 0: p0, .. } = it { let _: &apportion::OfferId = &p0; let _ = apportion::OfferError::NotYours { 0: p0, }; } }
fn f338() -> apportion::OfferError { apportion::OfferError::NoOffers }
fn f339(it: apportion::OfferError) { if let apportion::OfferError::Repeated { 0: p0, .. } = it { let _: &apportion::OfferId = &p0; let _ = apportion::OfferError::Repeated { 0: p0, }; } }
fn f340(it: apportion::OfferError) { if let apportion::OfferError::Mixed { 0: p0, 1: p1, .. } = it { let _: &apportion::OfferId = &p0; let _: &apportion::OfferId = &p1; let _ = apportion::OfferError::Mixed { 0: p0, 1: p1, }; } }
fn f341(it: apportion::OfferError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f342(p0: apportion::OfferId) -> apportion::AgentVersion { apportion::OfferId::version(p0) }
fn f343(it: apportion::OfferId) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f344(it: apportion::OfferId) -> impl std::str::FromStr<Err = apportion::ParseError> { it }
fn f345(p0: apportion::Task) -> apportion::Operation { apportion::Operation::launch(p0) }
fn f346(p0: apportion::Task, p1: apportion::Executor) -> apportion::Operation { apportion::Operation::launch_with_executor(p0, p1) }
fn f347(p0: impl std::iter::IntoIterator<Item = apportion::Task>, p1: apportion::Executor) -> apportion::Operation { apportion::Operation::launch_group(p0, p1) }
fn f348(p0: apportion::Resources) -> apportion::Operation { apportion::Operation::reserve(p0) }
fn f349(p0: apportion::Resources, p1: apportion::Resources) -> apportion::Operation { apportion::Operation::rereserve(p0, p1) }
fn f350(p0: apportion::Resources) -> apportion::Operation { apportion::Operation::unreserve(p0) }
fn f351(p0: apportion::Resources) -> apportion::Operation { apportion::Operation::create(p0) }
fn f352(p0: apportion::Resources) -> apportion::Operation { apportion::Operation::destroy(p0) }
fn f353(p0: apportion::Resource, p1: apportion::Resource) -> apportion::Operation { apportion::Operation::grow_volume(p0, p1) }
fn f354(p0: apportion::Resource, p1: apportion::Scalar) -> apportion::Operation { apportion::Operation::shrink_volume(p0, p1) }
fn f355(p0: apportion::Resource, p1: apportion::DiskSourceKind, p2: std::option::Option<&str>) -> apportion::Operation { apportion::Operation::create_disk(p0, p1, p2) }
fn f356(p0: apportion::Resource) -> apportion::Operation { apportion::Operation::destroy_disk(p0) }
fn f357(p0: apportion::Operation, p1: &str) -> apportion::Operation { apportion::Operation::by(p0, p1) }
fn f358(p0: apportion::Operation, p1: apportion::AgentVersion) -> apportion::Operation { apportion::Operation::at_version(p0, p1) }
fn f359(it: apportion::Operation) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f360(it: apportion::OperationError) { if let apportion::OperationError::Invalid { 0: p0, .. } = it { let _: &apportion::ResourceError = &p0; let _ = apportion::OperationError::Invalid { 0: p0, }; } }
fn f361(it: apportion::OperationError) { if let apportion::OperationError::NotAllowed { cause: p0, .. } = it { let _: &std::string::String = &p0; } }
fn f362(it: apportion::OperationError) { if let apportion::OperationError::Missing { missing: p0, .. } = it { let _: &apportion::Resources = &p0; } }
fn f363(it: apportion::OperationError) { if let apportion::OperationError::VolumeInUse { volume: p0, .. } = it { let _: &apportion::Resources = &p0; } }
fn f364(it: apportion::OperationError) { if let apportion::OperationError::AgentLacks { 0: p0, .. } = it { let _: &apportion::AgentCapability = &p0; let _ = apportion::OperationError::AgentLacks { 0: p0, }; } }
fn f365(it: apportion::OperationError) { if let apportion::OperationError::VersionMoved { expected: p0, current: p1, .. } = it { let _: &apportion::AgentVersion = &p0; let _: &apportion::AgentVersion = &p1; } }
fn f366() -> apportion::OperationError { apportion::OperationError::TooManyUnacknowledged }
fn f367(it: apportion::OperationError) { if let apportion::OperationError::UnknownAgent { 0: p0, .. } = it { let _: &apportion::AgentId = &p0; let _ = apportion::OperationError::UnknownAgent { 0: p0, }; } }
fn f368(it: apportion::OperationError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::error::Error + std::fmt::Display { it }
fn f369(it: apportion::OperationError) -> impl std::convert::From<apportion::ResourceError> { it }
fn f370(it: apportion::ParseError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f371(it: apportion::Percentiles) { if let apportion::Percentiles { count: p0, last: p1, p50: p2, p90: p3, p99: p4, max: p5, .. } = it { let _: &usize = &p0; let _: &std::time::Duration = &p1; let _: &std::time::Duration = &p2; let _: &std::time::Duration = &p3; let _: &std::time::Duration = &p4; let _: &std::time::Duration = &p5; } }
fn f372(it: apportion::Percentiles) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::default::Default + std::cmp::PartialEq + std::cmp::Eq { it }
fn f373(p0: &str) -> apportion::Persistence { apportion::Persistence::new(p0) }
fn f374(p0: apportion::Persistence, p1: &str) -> apportion::Persistence { apportion::Persistence::with_principal(p0, p1) }
fn f375<'s>(p0: &'s apportion::Persistence) -> &'s str { apportion::Persistence::id(p0) }
fn f376<'s>(p0: &'s apportion::Persistence) -> std::option::Option<&'s str> { apportion::Persistence::principal(p0) }
fn f377(it: apportion::Persistence) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f378(it: apportion::PolicyError) { if let apportion::PolicyError::Invalid { role: p0, cause: p1, .. } = it { let _: &apportion::Role = &p0; let _: &std::string::String = &p1; } }
fn f379(it: apportion::PolicyError) { if let apportion::PolicyError::BelowConsumption { role: p0, consumed: p1, limits: p2, .. } = it { let _: &apportion::Role = &p0; let _: &apportion::Quantities = &p1; let _: &apportion::Quantities = &p2; } }
fn f380(it: apportion::PolicyError) { if let apportion::PolicyError::AboveCapacity { excess: p0, .. } = it { let _: &apportion::Quantities = &p0; } }
fn f381(it: apportion::PolicyError) { if let apportion::PolicyError::NoQuota { 0: p0, .. } = it { let _: &apportion::Role = &p0; let _ = apportion::PolicyError::NoQuota { 0: p0, }; } }
fn f382(it: apportion::PolicyError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
const fn f383() -> apportion::Quantities { apportion::Quantities::new() }
fn f384(p0: &apportion::Quantities, p1: &str) -> std::option::Option<apportion::Scalar> { apportion::Quantities::get(p0, p1) }
fn f385<'s>(p0: &'s apportion::Quantities) -> impl std::iter::ExactSizeIterator<Item = (&'s str, apportion::Scalar)> { apportion::Quantities::iter(p0) }
fn f386(p0: apportion::Quantities, p1: &str, p2: apportion::Scalar) -> apportion::Quantities { apportion::Quantities::with(p0, p1, p2) }
fn f387(p0: &apportion::Quantities) -> bool { apportion::Quantities::is_empty(p0) }
fn f388(p0: &apportion::Quantities, p1: &apportion::Quantities) -> apportion::Quantities { apportion::Quantities::saturating_sub(p0, p1) }
fn f389(p0: &apportion::Quantities, p1: &apportion::Quantities) -> bool { apportion::Quantities::covers(p0, p1) }
fn f390(it: apportion::Quantities) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + serde::Serialize + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash + std::fmt::Display + std::fmt::Debug { it }
fn f391(it: apportion::Quantities) -> impl std::ops::AddAssign<&'static apportion::Quantities> { it }
fn f392(it: apportion::Quantities) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f393<'de>(it: apportion::Quantities) -> impl serde::Deserialize<'de> { it }
fn f394<S: std::convert::AsRef<str>>(it: apportion::Quantities) -> impl std::iter::FromIterator<(S, apportion::Scalar)> { it }
fn f395(p0: apportion::Quota, p1: apportion::Quantities) -> apportion::Quota { apportion::Quota::with_guarantees(p0, p1) }
fn f396(p0: apportion::Quota, p1: apportion::Quantities) -> apportion::Quota { apportion::Quota::with_limits(p0, p1) }
fn f397<'s>(p0: &'s apportion::Quota) -> &'s apportion::Quantities { apportion::Quota::guarantees(p0) }
fn f398<'s>(p0: &'s apportion::Quota) -> &'s apportion::Quantities { apportion::Quota::limits(p0) }
fn f399(p0: &apportion::Quota) -> bool { apportion::Quota::is_empty(p0) }
fn f400(it: apportion::Quota) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq { it }
const fn f401() -> apportion::Ranges { apportion::Ranges::new() }
fn f402(p0: &apportion::Ranges) -> bool { apportion::Ranges::is_empty(p0) }
fn f403<'s>(p0: &'s apportion::Ranges) -> impl std::iter::ExactSizeIterator<Item = std::ops::RangeInclusive<u64>> + 's { apportion::Ranges::iter(p0) }
fn f404(p0: &apportion::Ranges) -> u64 { apportion::Ranges::count(p0) }
fn f405(p0: &apportion::Ranges, p1: &apportion::Ranges) -> apportion::Ranges { apportion::Ranges::union(p0, p1) }
fn f406(p0: &apportion::Ranges, p1: &apportion::Ranges) -> apportion::Ranges { apportion::Ranges::difference(p0, p1) }
fn f407(p0: &apportion::Ranges, p1: &apportion::Ranges) -> bool { apportion::Ranges::contains(p0, p1) }
fn f408(p0: &apportion::Ranges, p1: &apportion::Ranges) -> bool { apportion::Ranges::intersects(p0, p1) }
fn f409(it: apportion::Ranges) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display + std::fmt::Debug { it }
fn f410(it: apportion::Ranges) -> impl std::convert::From<std::ops::RangeInclusive<u64>> { it }
fn f411(it: apportion::Ranges) -> impl std::iter::FromIterator<std::ops::RangeInclusive<u64>> { it }
fn f412(it: apportion::AttributeValue) -> impl std::convert::From<apportion::Ranges> { it }
fn f413(it: apportion::Value) -> impl std::convert::From<apportion::Ranges> { it }
fn f414() -> apportion::Reason { apportion::Reason::NextRound }
fn f415(it: apportion::Reason) { if let apportion::Reason::Behind { framework: p0, role: p1, .. } = it { let _: &std::string::String = &p0; let _: &apportion::Role = &p1; } }
fn f416(it: apportion::Reason) { if let apportion::Reason::Offered { framework: p0, role: p1, held_for: p2, .. } = it { let _: &std::string::String = &p0; let _: &apportion::Role = &p1; let _: &std::time::Duration = &p2; } }
fn f417(it: apportion::Reason) { if let apportion::Reason::Filtered { remaining: p0, .. } = it { let _: &std::time::Duration = &p0; } }
fn f418(it: apportion::Reason) { if let apportion::Reason::HeldBack { roles: p0, .. } = it { let _: &std::vec::Vec<apportion::Role> = &p0; } }
fn f419(it: apportion::Reason) { if let apportion::Reason::QuotaLimit { 0: p0, .. } = it { let _: &apportion::Role = &p0; let _ = apportion::Reason::QuotaLimit { 0: p0, }; } }
fn f420(it: apportion::Reason) { if let apportion::Reason::Reserved { 0: p0, .. } = it { let _: &apportion::Role = &p0; let _ = apportion::Reason::Reserved { 0: p0, }; } }
fn f421() -> apportion::Reason { apportion::Reason::BelowMinimum }
fn f422() -> apportion::Reason { apportion::Reason::InUse }
fn f423(it: apportion::Reason) { if let apportion::Reason::FrameworkLacks { 0: p0, .. } = it { let _: &apportion::FrameworkCapability = &p0; let _ = apportion::Reason::FrameworkLacks { 0: p0, }; } }
fn f424(it: apportion::Reason) { if let apportion::Reason::AgentLacks { 0: p0, .. } = it { let _: &apportion::AgentCapability = &p0; let _ = apportion::Reason::AgentLacks { 0: p0, }; } }
fn f425(it: apportion::Reason) { if let apportion::Reason::Constraint { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::Reason::Constraint { 0: p0, }; } }
fn f426() -> apportion::Reason { apportion::Reason::NotWhitelisted }
fn f427() -> apportion::Reason { apportion::Reason::AgentDeactivated }
fn f428() -> apportion::Reason { apportion::Reason::Suppressed }
fn f429() -> apportion::Reason { apportion::Reason::NoRoles }
fn f430() -> apportion::Reason { apportion::Reason::Inactive }
fn f431(it: apportion::Reason) { if let apportion::Reason::Halted { 0: p0, .. } = it { let _: &apportion::Halt = &p0; let _ = apportion::Reason::Halted { 0: p0, }; } }
fn f432(p0: &apportion::Reason) -> &'static str { apportion::Reason::kind(p0) }
fn f433(it: apportion::Reason) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display { it }
const _: apportion::Refusal = apportion::Refusal::NONE;
const _: apportion::Refusal = apportion::Refusal::DEFAULT;
fn f436(p0: std::time::Duration) -> apportion::Refusal { apportion::Refusal::lasting(p0) }
fn f437(p0: f64) -> std::result::Result<apportion::Refusal, apportion::ParseError> { apportion::Refusal::from_secs_f64(p0) }
fn f438(it: apportion::Refusal) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::default::Default { it }
fn f439(p0: &apportion::Registration) -> apportion::AgentId { apportion::Registration::agent(p0) }
fn f440(p0: &apportion::Registration) -> apportion::AgentVersion { apportion::Registration::version(p0) }
fn f441<'s>(p0: &'s apportion::Registration) -> &'s [apportion::HoldId] { apportion::Registration::holds(p0) }
fn f442<'s>(p0: &'s apportion::Registration) -> &'s [apportion::Hold] { apportion::Registration::ended(p0) }
fn f443(it: apportion::Registration) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f444(p0: apportion::Epoch, p1: u64, p2: apportion::Resources) -> apportion::Report { apportion::Report::new(p0, p1, p2) }
fn f445(p0: apportion::Report, p1: u64) -> apportion::Report { apportion::Report::with_processed(p0, p1) }
fn f446(p0: apportion::Report, p1: impl std::iter::IntoIterator<Item = u64>) -> apportion::Report { apportion::Report::with_failed(p0, p1) }
fn f447(it: apportion::Report) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f448(it: apportion::Rescind) { if let apportion::Rescind { offer: p0, framework: p1, agent: p2, version: p3, cause: p4, .. } = it { let _: &apportion::OfferId = &p0; let _: &apportion::FrameworkId = &p1; let _: &apportion::AgentId = &p2; let _: &apportion::AgentVersion = &p3; let _: &apportion::RescindCause = &p4; } }
fn f449(it: apportion::Rescind) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
const _: () = assert!(apportion::RescindCause::Requested as usize == 0);
const _: () = assert!(apportion::RescindCause::Timeout as usize == 1);
const _: () = assert!(apportion::RescindCause::AgentChanged as usize == 2);
const _: () = assert!(apportion::RescindCause::EstimateChanged as usize == 3);
const _: () = assert!(apportion::RescindCause::AgentDeactivated as usize == 4);
const _: () = assert!(apportion::RescindCause::AgentRemoved as usize == 5);
const _: () = assert!(apportion::RescindCause::Operation as usize == 6);
const _: () = assert!(apportion::RescindCause::FrameworkDeactivated as usize == 7);
const _: () = assert!(apportion::RescindCause::FrameworkRemoved as usize == 8);
const _: () = assert!(apportion::RescindCause::RoleDropped as usize == 9);
const _: () = assert!(apportion::RescindCause::WeightChanged as usize == 10);
const _: () = assert!(apportion::RescindCause::QuotaChanged as usize == 11);
fn f462(it: apportion::RescindCause) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash { it }
fn f463(p0: apportion::ReservationKind, p1: apportion::Role) -> apportion::Reservation { apportion::Reservation::new(p0, p1) }
fn f464(p0: apportion::Reservation, p1: &str) -> apportion::Reservation { apportion::Reservation::with_principal(p0, p1) }
fn f465(p0: apportion::Reservation, p1: apportion::Labels) -> apportion::Reservation { apportion::Reservation::with_labels(p0, p1) }
fn f466(p0: &apportion::Reservation) -> apportion::ReservationKind { apportion::Reservation::kind(p0) }
fn f467<'s>(p0: &'s apportion::Reservation) -> &'s apportion::Role { apportion::Reservation::role(p0) }
fn f468<'s>(p0: &'s apportion::Reservation) -> std::option::Option<&'s str> { apportion::Reservation::principal(p0) }
fn f469<'s>(p0: &'s apportion::Reservation) -> std::option::Option<&'s apportion::Labels> { apportion::Reservation::labels(p0) }
fn f470(it: apportion::Reservation) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Display + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord { it }
const _: () = assert!(apportion::ReservationForm::Stack as usize == 0);
const _: () = assert!(apportion::ReservationForm::Legacy as usize == 1);
const _: () = assert!(apportion::ReservationForm::Both as usize == 2);
fn f474(it: apportion::ReservationForm) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash { it }
const _: () = assert!(apportion::ReservationKind::Static as usize == 0);
const _: () = assert!(apportion::ReservationKind::Dynamic as usize == 1);
fn f477(it: apportion::ReservationKind) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Display + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash { it }
fn f478(p0: &apportion::Resource, p1: apportion::ReservationForm) -> impl serde::Serialize + use<> { apportion::Resource::in_form(p0, p1) }
fn f479(p0: &str, p1: impl std::convert::Into<apportion::Value>) -> std::result::Result<apportion::Resource, apportion::ResourceError> { apportion::Resource::new(p0, p1) }
fn f480(p0: &str, p1: impl std::convert::Into<apportion::Value>) -> apportion::ResourceBuilder { apportion::Resource::builder(p0, p1) }
fn f481(p0: &apportion::Resource) -> apportion::ResourceBuilder { apportion::Resource::to_builder(p0) }
fn f482<'s>(p0: &'s apportion::Resource) -> &'s str { apportion::Resource::name(p0) }
fn f483<'s>(p0: &'s apportion::Resource) -> &'s apportion::Value { apportion::Resource::value(p0) }
fn f484(p0: &apportion::Resource) -> std::option::Option<apportion::Scalar> { apportion::Resource::scalar(p0) }
fn f485<'s>(p0: &'s apportion::Resource) -> &'s [apportion::Reservation] { apportion::Resource::reservations(p0) }
fn f486<'s>(p0: &'s apportion::Resource) -> std::option::Option<&'s apportion::Role> { apportion::Resource::reservation_role(p0) }
fn f487<'s>(p0: &'s apportion::Resource) -> std::option::Option<&'s apportion::Disk> { apportion::Resource::disk(p0) }
fn f488<'s>(p0: &'s apportion::Resource) -> std::option::Option<&'s str> { apportion::Resource::provider(p0) }
fn f489<'s>(p0: &'s apportion::Resource) -> std::option::Option<&'s apportion::Role> { apportion::Resource::allocation_role(p0) }
fn f490(p0: &apportion::Resource) -> bool { apportion::Resource::is_revocable(p0) }
fn f491(p0: &apportion::Resource) -> bool { apportion::Resource::is_shared(p0) }
fn f492(p0: &apportion::Resource) -> bool { apportion::Resource::is_plain(p0) }
fn f493(p0: &apportion::Resource) -> bool { apportion::Resource::is_volume(p0) }
fn f494(p0: &apportion::Resource) -> bool { apportion::Resource::is_refined(p0) }
fn f495(p0: &apportion::Resource) -> bool { apportion::Resource::is_choppable(p0) }
fn f496(p0: &apportion::Resource, p1: apportion::Scalar) -> apportion::Resource { apportion::Resource::with_amount(p0, p1) }
fn f497(p0: &apportion::Resource) -> apportion::Resource { apportion::Resource::without_top_reservation(p0) }
fn f498(p0: &apportion::Resource) -> apportion::Resource { apportion::Resource::bare(p0) }
fn f499(it: apportion::Resource) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Display + std::fmt::Debug + serde::Serialize + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f500(it: apportion::Resources) -> impl std::convert::From<apportion::Resource> { it }
fn f501(it: apportion::Resources) -> impl std::iter::FromIterator<apportion::Resource> { it }
fn f502<'de>(it: apportion::Resource) -> impl serde::Deserialize<'de> { it }
fn f503(p0: apportion::ResourceBuilder, p1: apportion::Reservation) -> apportion::ResourceBuilder { apportion::ResourceBuilder::reservation(p0, p1) }
fn f504(p0: apportion::ResourceBuilder, p1: apportion::Disk) -> apportion::ResourceBuilder { apportion::ResourceBuilder::disk(p0, p1) }
fn f505(p0: apportion::ResourceBuilder, p1: bool) -> apportion::ResourceBuilder { apportion::ResourceBuilder::revocable(p0, p1) }
fn f506(p0: apportion::ResourceBuilder, p1: bool) -> apportion::ResourceBuilder { apportion::ResourceBuilder::shared(p0, p1) }
fn f507(p0: apportion::ResourceBuilder, p1: &str) -> apportion::ResourceBuilder { apportion::ResourceBuilder::provider(p0, p1) }
fn f508(p0: apportion::ResourceBuilder, p1: apportion::Role) -> apportion::ResourceBuilder { apportion::ResourceBuilder::allocation_role(p0, p1) }
fn f509(p0: apportion::ResourceBuilder) -> std::result::Result<apportion::Resource, apportion::ResourceError> { apportion::ResourceBuilder::build(p0) }
fn f510(it: apportion::ResourceBuilder) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f511(it: apportion::ResourceError) { if let apportion::ResourceError::Syntax { item: p0, cause: p1, .. } = it { let _: &std::string::String = &p0; let _: &std::string::String = &p1; } }
fn f512(it: apportion::ResourceError) { if let apportion::ResourceError::Invalid { item: p0, cause: p1, .. } = it { let _: &std::string::String = &p0; let _: &std::string::String = &p1; } }
fn f513(it: apportion::ResourceError) { if let apportion::ResourceError::Unsuitable { item: p0, cause: p1, .. } = it { let _: &std::string::String = &p0; let _: &std::string::String = &p1; } }
fn f514(it: apportion::ResourceError) { if let apportion::ResourceError::OverLimit { what: p0, found: p1, limit: p2, .. } = it { let _: &&'static str = &p0; let _: &usize = &p1; let _: &usize = &p2; } }
fn f515(it: apportion::ResourceError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f516(it: apportion::OperationError) -> impl std::convert::From<apportion::ResourceError> { it }
const fn f517() -> apportion::Resources { apportion::Resources::new() }
fn f518(p0: &apportion::Resources) -> bool { apportion::Resources::is_empty(p0) }
fn f519(p0: &apportion::Resources, p1: &apportion::Resources) -> bool { apportion::Resources::contains(p0, p1) }
fn f520(p0: &apportion::Resources, p1: &apportion::Resources) -> bool { apportion::Resources::overlaps(p0, p1) }
fn f521<'s>(p0: &'s apportion::Resources) -> impl std::iter::Iterator<Item = apportion::Resource> + 's { apportion::Resources::iter(p0) }
fn f522(p0: &apportion::Resources, p1: &str) -> apportion::Scalar { apportion::Resources::scalar(p0, p1) }
fn f523(p0: &apportion::Resources, p1: &str) -> apportion::Ranges { apportion::Resources::ranges(p0, p1) }
fn f524(p0: &apportion::Resources) -> apportion::Quantities { apportion::Resources::quantities(p0) }
fn f525(p0: &apportion::Resources, p1: impl std::ops::Fn(&apportion::Resource) -> bool) -> apportion::Resources { apportion::Resources::filter(p0, p1) }
fn f526(p0: &apportion::Resources) -> bool { apportion::Resources::has_revocable(p0) }
fn f527(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::revocable(p0) }
fn f528(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::non_revocable(p0) }
fn f529(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::as_revocable(p0) }
fn f530(p0: &apportion::Resources) -> bool { apportion::Resources::has_shared(p0) }
fn f531(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::shared(p0) }
fn f532(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::unshared(p0) }
fn f533(p0: &apportion::Resources, p1: apportion::Reservation) -> std::result::Result<apportion::Resources, apportion::ResourceError> { apportion::Resources::reserve(p0, p1) }
fn f534(p0: &apportion::Resources, p1: &apportion::Role) -> apportion::Resources { apportion::Resources::allocated_to(p0, p1) }
fn f535(p0: &apportion::Resources) -> apportion::Resources { apportion::Resources::unallocated(p0) }
fn f536(p0: &apportion::Resources, p1: apportion::ReservationForm) -> impl serde::Serialize + use<> { apportion::Resources::in_form(p0, p1) }
fn f537<'de, D: serde::Deserializer<'de>>(p0: D) -> std::result::Result<apportion::Resources, D::Error> { apportion::Resources::deserialize_strict(p0) }
fn f538(p0: &str, p1: &apportion::Role) -> std::result::Result<apportion::Resources, apportion::ResourceError> { apportion::Resources::parse_declared(p0, p1) }
fn f539(p0: &apportion::Resources) -> std::option::Option<std::string::String> { apportion::Resources::to_text(p0) }
fn f540(it: apportion::Resources) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::clone::Clone + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display + std::fmt::Debug + serde::Serialize { it }
fn f541(it: apportion::Resources) -> impl std::ops::AddAssign<&'static apportion::Resources> { it }
fn f542(it: apportion::Resources) -> impl std::ops::SubAssign<&'static apportion::Resources> { it }
fn f543(it: apportion::Resources) -> impl std::convert::From<apportion::Resource> { it }
fn f544(it: apportion::Resources) -> impl std::iter::FromIterator<apportion::Resource> { it }
fn f545(it: apportion::Resources) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f546(it: &'static apportion::Resources) -> impl std::ops::Add<Output = apportion::Resources> { it }
fn f547(it: &'static apportion::Resources) -> impl std::ops::Sub<Output = apportion::Resources> { it }
fn f548<'a>(it: apportion::Resources) -> impl std::iter::Sum<&'a apportion::Resources> { it }
fn f549<'de>(it: apportion::Resources) -> impl serde::Deserialize<'de> { it }
fn f550(p0: &str) -> std::result::Result<apportion::Role, apportion::ResourceError> { apportion::Role::new(p0) }
fn f551<'s>(p0: &'s apportion::Role) -> &'s str { apportion::Role::as_str(p0) }
fn f552(p0: &apportion::Role) -> bool { apportion::Role::is_default(p0) }
fn f553(p0: &apportion::Role) -> std::option::Option<apportion::Role> { apportion::Role::parent(p0) }
fn f554(p0: &apportion::Role) -> bool { apportion::Role::is_nested(p0) }
fn f555(p0: &apportion::Role, p1: &apportion::Role) -> bool { apportion::Role::is_within(p0, p1) }
fn f556(it: apportion::Role) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + serde::Serialize + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::default::Default + std::fmt::Display + std::fmt::Debug { it }
fn f557(it: apportion::Role) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f558(it: apportion::Role) -> impl std::borrow::Borrow<str> { it }
fn f559(it: apportion::Role) -> impl std::convert::AsRef<str> { it }
fn f560<'de>(it: apportion::Role) -> impl serde::Deserialize<'de> { it }
fn f561(it: apportion::RoleMetrics) { if let apportion::RoleMetrics { role: p0, weight: p1, quota: p2, frameworks: p3, dominant_share: p4, held: p5, offered: p6, consumed: p7, filters: p8, .. } = it { let _: &apportion::Role = &p0; let _: &f64 = &p1; let _: &apportion::Quota = &p2; let _: &std::vec::Vec<apportion::FrameworkId> = &p3; let _: &std::option::Option<f64> = &p4; let _: &apportion::Quantities = &p5; let _: &apportion::Quantities = &p6; let _: &apportion::Quantities = &p7; let _: &usize = &p8; } }
fn f562(it: apportion::RoleMetrics) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f563(it: apportion::Round) { if let apportion::Round { number: p0, halted: p1, offers: p2, inverse_offers: p3, scanned: p4, visited: p5, scan: p6, plan: p7, commit: p8, next_deadline: p9, .. } = it { let _: &u64 = &p0; let _: &std::option::Option<apportion::Halt> = &p1; let _: &usize = &p2; let _: &usize = &p3; let _: &usize = &p4; let _: &usize = &p5; let _: &std::time::Duration = &p6; let _: &std::time::Duration = &p7; let _: &std::time::Duration = &p8; let _: &std::option::Option<std::time::Instant> = &p9; } }
fn f564(it: apportion::Round) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
const _: apportion::Scalar = apportion::Scalar::ZERO;
const fn f566(p0: i64) -> apportion::Scalar { apportion::Scalar::from_millis(p0) }
const fn f567(p0: u32) -> apportion::Scalar { apportion::Scalar::from_units(p0) }
fn f568(p0: f64) -> std::result::Result<apportion::Scalar, apportion::ResourceError> { apportion::Scalar::from_f64(p0) }
const fn f569(p0: apportion::Scalar) -> i64 { apportion::Scalar::millis(p0) }
fn f570(p0: apportion::Scalar) -> f64 { apportion::Scalar::to_f64(p0) }
fn f571(it: apportion::Scalar) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + serde::Serialize + std::clone::Clone + std::marker::Copy + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::ops::AddAssign + std::ops::SubAssign + std::iter::Sum + std::fmt::Display + std::fmt::Debug { it }
fn f572(it: apportion::Scalar) -> impl std::ops::Add<Output = apportion::Scalar> { it }
fn f573(it: apportion::Scalar) -> impl std::ops::Sub<Output = apportion::Scalar> { it }
fn f574(it: apportion::AttributeValue) -> impl std::convert::From<apportion::Scalar> { it }
fn f575<'de>(it: apportion::Scalar) -> impl serde::Deserialize<'de> { it }
fn f576(it: apportion::Value) -> impl std::convert::From<apportion::Scalar> { it }
fn f577(p0: &apportion::SentOperation) -> apportion::Epoch { apportion::SentOperation::epoch(p0) }
fn f578(p0: &apportion::SentOperation) -> u64 { apportion::SentOperation::number(p0) }
fn f579<'s>(p0: &'s apportion::SentOperation) -> &'s apportion::Operation { apportion::SentOperation::operation(p0) }
fn f580<'s>(p0: &'s apportion::SentOperation) -> &'s apportion::Resources { apportion::SentOperation::consumed(p0) }
fn f581<'s>(p0: &'s apportion::SentOperation) -> &'s apportion::Resources { apportion::SentOperation::produced(p0) }
fn f582(p0: &apportion::SentOperation) -> std::option::Option<apportion::HoldId> { apportion::SentOperation::hold(p0) }
fn f583(p0: &apportion::SentOperation) -> bool { apportion::SentOperation::is_dropped(p0) }
fn f584(it: apportion::SentOperation) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f585() -> apportion::Subject { apportion::Subject::Hostname }
fn f586() -> apportion::Subject { apportion::Subject::Region }
fn f587() -> apportion::Subject { apportion::Subject::Zone }
fn f588(it: apportion::Subject) { if let apportion::Subject::Attribute { 0: p0, .. } = it { let _: &std::string::String = &p0; let _ = apportion::Subject::Attribute { 0: p0, }; } }
fn f589(it: apportion::Subject) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f590(p0: apportion::Resources) -> apportion::Task { apportion::Task::new(p0) }
fn f591(p0: apportion::Task, p1: &str) -> apportion::Task { apportion::Task::named(p0, p1) }
fn f592(it: apportion::Task) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq { it }
fn f593(p0: i64, p1: std::option::Option<std::time::Duration>) -> apportion::Unavailability { apportion::Unavailability::new(p0, p1) }
fn f594(p0: apportion::Unavailability) -> i64 { apportion::Unavailability::start_nanos(p0) }
fn f595(p0: apportion::Unavailability) -> std::option::Option<std::time::Duration> { apportion::Unavailability::duration(p0) }
fn f596(it: apportion::Unavailability) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq { it }
fn f597(p0: &str, p1: apportion::Role, p2: apportion::Resources) -> apportion::Usage { apportion::Usage::task(p0, p1, p2) }
fn f598(p0: &str, p1: apportion::Role, p2: &str, p3: apportion::Resources) -> apportion::Usage { apportion::Usage::executor(p0, p1, p2, p3) }
fn f599(p0: &str, p1: apportion::Role, p2: apportion::Resources) -> apportion::Usage { apportion::Usage::disk_operation(p0, p1, p2) }
fn f600(p0: apportion::Usage, p1: &str) -> apportion::Usage { apportion::Usage::named(p0, p1) }
fn f601(it: apportion::Usage) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f602(it: apportion::Value) { if let apportion::Value::Scalar { 0: p0, .. } = it { let _: &apportion::Scalar = &p0; let _ = apportion::Value::Scalar { 0: p0, }; } }
fn f603(it: apportion::Value) { if let apportion::Value::Ranges { 0: p0, .. } = it { let _: &apportion::Ranges = &p0; let _ = apportion::Value::Ranges { 0: p0, }; } }
fn f604(it: apportion::Value) { if let apportion::Value::Set { 0: p0, .. } = it { let _: &apportion::Items = &p0; let _ = apportion::Value::Set { 0: p0, }; } }
fn f605(p0: &apportion::Value) -> bool { apportion::Value::is_empty(p0) }
fn f606(p0: &apportion::Value) -> apportion::Scalar { apportion::Value::quantity(p0) }
fn f607(it: apportion::Value) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::cmp::PartialOrd + std::cmp::Ord + std::hash::Hash + std::fmt::Display { it }
fn f608(it: apportion::Value) -> impl std::str::FromStr<Err = apportion::ResourceError> { it }
fn f609(it: apportion::Value) -> impl std::convert::From<apportion::Scalar> { it }
fn f610(it: apportion::Value) -> impl std::convert::From<apportion::Ranges> { it }
fn f611(it: apportion::Value) -> impl std::convert::From<apportion::Items> { it }
fn f612(p0: &str, p1: apportion::VolumeMode) -> apportion::Volume { apportion::Volume::new(p0, p1) }
fn f613(p0: apportion::Volume, p1: &str) -> apportion::Volume { apportion::Volume::with_host_path(p0, p1) }
fn f614<'s>(p0: &'s apportion::Volume) -> &'s str { apportion::Volume::container_path(p0) }
fn f615(p0: &apportion::Volume) -> apportion::VolumeMode { apportion::Volume::mode(p0) }
fn f616<'s>(p0: &'s apportion::Volume) -> std::option::Option<&'s str> { apportion::Volume::host_path(p0) }
fn f617(it: apportion::Volume) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
const _: () = assert!(apportion::VolumeMode::ReadWrite as usize == 0);
const _: () = assert!(apportion::VolumeMode::ReadOnly as usize == 1);
fn f620(it: apportion::VolumeMode) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::cmp::PartialEq + std::cmp::Eq + std::hash::Hash { it }
fn f621<'s>(p0: &'s apportion::cluster::Agent) -> &'s str { apportion::cluster::Agent::id(p0) }
fn f622<'s>(p0: &'s apportion::cluster::Agent) -> &'s str { apportion::cluster::Agent::hostname(p0) }
fn f623<'s>(p0: &'s apportion::cluster::Agent) -> &'s apportion::Resources { apportion::cluster::Agent::total(p0) }
fn f624<'s>(p0: &'s apportion::cluster::Agent) -> &'s apportion::Attributes { apportion::cluster::Agent::attributes(p0) }
fn f625(p0: &apportion::cluster::Agent) -> bool { apportion::cluster::Agent::is_active(p0) }
fn f626<'s>(p0: &'s apportion::cluster::Agent) -> &'s [apportion::cluster::Usage] { apportion::cluster::Agent::usage(p0) }
fn f627(p0: &apportion::cluster::Agent) -> apportion::AgentSpec { apportion::cluster::Agent::spec(p0) }
fn f628(it: apportion::cluster::Agent) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f629(p0: &apportion::cluster::Cluster) -> apportion::cluster::Summary { apportion::cluster::Cluster::summary(p0) }
fn f630(p0: &std::path::Path) -> std::result::Result<apportion::cluster::Cluster, apportion::cluster::ReadError> { apportion::cluster::Cluster::read(p0) }
fn f631<'s>(p0: &'s apportion::cluster::Cluster) -> &'s [apportion::cluster::Agent] { apportion::cluster::Cluster::agents(p0) }
fn f632<'s>(p0: &'s apportion::cluster::Cluster) -> &'s [apportion::cluster::Framework] { apportion::cluster::Cluster::frameworks(p0) }
fn f633<'s>(p0: &'s apportion::cluster::Cluster) -> &'s [std::string::String] { apportion::cluster::Cluster::notes(p0) }
fn f634(p0: &apportion::cluster::Cluster, p1: usize) -> std::result::Result<apportion::cluster::Cluster, apportion::cluster::ReadError> { apportion::cluster::Cluster::repeated_to(p0, p1) }
fn f635(it: apportion::cluster::Cluster) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f636(it: apportion::cluster::Cluster) -> impl std::str::FromStr<Err = apportion::cluster::ReadError> { it }
fn f637<'s>(p0: &'s apportion::cluster::Framework) -> &'s str { apportion::cluster::Framework::id(p0) }
fn f638<'s>(p0: &'s apportion::cluster::Framework) -> &'s str { apportion::cluster::Framework::name(p0) }
fn f639<'s>(p0: &'s apportion::cluster::Framework) -> &'s [apportion::Role] { apportion::cluster::Framework::roles(p0) }
fn f640(it: apportion::cluster::Framework) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
const _: &str = apportion::cluster::GPU_MODEL;
fn f642(it: apportion::cluster::ReadError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f643(it: apportion::cluster::Summary) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + serde::Serialize + std::fmt::Display { it }
fn f644<'s>(p0: &'s apportion::cluster::Task) -> &'s str { apportion::cluster::Task::name(p0) }
fn f645<'s>(p0: &'s apportion::cluster::Task) -> &'s apportion::Resources { apportion::cluster::Task::resources(p0) }
fn f646<'s>(p0: &'s apportion::cluster::Task) -> &'s [std::string::String] { apportion::cluster::Task::gpu_models(p0) }
fn f647(p0: &apportion::cluster::Task) -> std::time::Duration { apportion::cluster::Task::arrival(p0) }
fn f648(p0: &apportion::cluster::Task) -> std::time::Duration { apportion::cluster::Task::duration(p0) }
fn f649<'s>(p0: &'s apportion::cluster::Task) -> &'s apportion::Role { apportion::cluster::Task::group(p0) }
fn f650(it: apportion::cluster::Task) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f651(p0: &apportion::cluster::TaskList) -> apportion::cluster::Summary { apportion::cluster::TaskList::summary(p0) }
fn f652(p0: &std::path::Path, p1: std::option::Option<&str>) -> std::result::Result<apportion::cluster::TaskList, apportion::cluster::ReadError> { apportion::cluster::TaskList::read(p0, p1) }
fn f653(p0: &str, p1: std::option::Option<&str>) -> std::result::Result<apportion::cluster::TaskList, apportion::cluster::ReadError> { apportion::cluster::TaskList::parse(p0, p1) }
fn f654<'s>(p0: &'s apportion::cluster::TaskList) -> &'s [apportion::cluster::Task] { apportion::cluster::TaskList::tasks(p0) }
fn f655(p0: &apportion::cluster::TaskList) -> usize { apportion::cluster::TaskList::rounded_gpu_tasks(p0) }
fn f656<'s>(p0: &'s apportion::cluster::TaskList) -> &'s [std::string::String] { apportion::cluster::TaskList::notes(p0) }
fn f657(it: apportion::cluster::TaskList) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone { it }
fn f658<'s>(p0: &'s apportion::cluster::Usage) -> &'s str { apportion::cluster::Usage::framework(p0) }
fn f659<'s>(p0: &'s apportion::cluster::Usage) -> &'s apportion::Role { apportion::cluster::Usage::role(p0) }
fn f660<'s>(p0: &'s apportion::cluster::Usage) -> &'s apportion::Resources { apportion::cluster::Usage::resources(p0) }
fn f661(it: apportion::cluster::Usage) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq { it }
fn f662(p0: &std::path::Path) -> std::result::Result<std::string::String, apportion::cluster::ReadError> { apportion::cluster::read_text(p0) }
const _: usize = apportion::limits::MAX_AGENTS;
const _: apportion::Scalar = apportion::limits::MAX_AGENT_AMOUNT;
const _: usize = apportion::limits::MAX_ATTRIBUTES;
const _: usize = apportion::limits::MAX_COMPILED_PATTERN_BYTES;
const _: usize = apportion::limits::MAX_CONSTRAINTS;
const _: usize = apportion::limits::MAX_ENTRIES;
const _: usize = apportion::limits::MAX_ID_BYTES;
const _: usize = apportion::limits::MAX_LABELS;
const _: usize = apportion::limits::MAX_MINIMUMS;
const _: usize = apportion::limits::MAX_NAME_BYTES;
const _: usize = apportion::limits::MAX_OFFERS_PER_AGENT;
const _: usize = apportion::limits::MAX_PATTERN_BYTES;
const _: usize = apportion::limits::MAX_RANGES;
const _: usize = apportion::limits::MAX_ROLES_PER_FRAMEWORK;
const _: usize = apportion::limits::MAX_ROLE_DEPTH;
const _: usize = apportion::limits::MAX_SET_ITEMS;
const _: usize = apportion::limits::MAX_STRING_BYTES;
const _: usize = apportion::limits::MAX_TEXT_BYTES;
const _: usize = apportion::limits::MAX_THREADS;
fn f682(p0: &std::path::Path) -> std::result::Result<apportion::master::Credentials, apportion::master::MasterError> { apportion::master::Credentials::read(p0) }
fn f683(it: apportion::master::Credentials) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::clone::Clone + std::fmt::Debug { it }
fn f684(p0: std::net::SocketAddr, p1: apportion::master::Settings) -> std::result::Result<apportion::master::Master, apportion::master::MasterError> { apportion::master::Master::bind(p0, p1) }
fn f685(p0: &apportion::master::Master) -> std::net::SocketAddr { apportion::master::Master::address(p0) }
async fn f686(p0: apportion::master::Master, p1: apportion::Allocator, p2: apportion::Events, p3: impl std::future::Future<Output = ()>) -> std::result::Result<(), apportion::master::MasterError> { apportion::master::Master::serve(p0, p1, p2, p3).await }
fn f687(it: apportion::master::Master) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug { it }
fn f688(it: apportion::master::MasterError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f689(p0: apportion::master::Settings, p1: std::time::Duration) -> apportion::master::Settings { apportion::master::Settings::heartbeat(p0, p1) }
fn f690(p0: apportion::master::Settings, p1: std::time::Duration) -> apportion::master::Settings { apportion::master::Settings::task_duration(p0, p1) }
fn f691(p0: apportion::master::Settings, p1: f64) -> apportion::master::Settings { apportion::master::Settings::churn(p0, p1) }
fn f692(p0: apportion::master::Settings, p1: std::time::Duration) -> apportion::master::Settings { apportion::master::Settings::authorize_delay(p0, p1) }
fn f693(p0: apportion::master::Settings, p1: apportion::master::Credentials) -> apportion::master::Settings { apportion::master::Settings::credentials(p0, p1) }
fn f694(it: apportion::master::Settings) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
fn f695(p0: std::option::Option<&apportion::cluster::Cluster>, p1: std::option::Option<usize>, p2: &apportion::policy_file::PolicyFile) -> std::result::Result<(apportion::Allocator, apportion::Events), apportion::master::MasterError> { apportion::master::simulated_allocator(p0, p1, p2) }
fn f696(p0: &std::path::Path) -> std::result::Result<apportion::policy_file::PolicyFile, apportion::policy_file::PolicyFileError> { apportion::policy_file::PolicyFile::read(p0) }
fn f697(p0: &apportion::policy_file::PolicyFile, p1: apportion::Config) -> apportion::Config { apportion::policy_file::PolicyFile::configure(p0, p1) }
fn f698(p0: &apportion::policy_file::PolicyFile, p1: &apportion::Allocator) -> std::result::Result<(), apportion::PolicyError> { apportion::policy_file::PolicyFile::apply(p0, p1) }
fn f699(it: apportion::policy_file::PolicyFile) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
fn f700(it: apportion::policy_file::PolicyFile) -> impl std::str::FromStr<Err = apportion::policy_file::PolicyFileError> { it }
fn f701(it: apportion::policy_file::PolicyFileError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f702(p0: &apportion::replay::ReplayError) -> bool { apportion::replay::ReplayError::is_mismatch(p0) }
fn f703(it: apportion::replay::ReplayError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
fn f704<'s>(p0: &'s apportion::replay::Scenario) -> &'s [std::string::String] { apportion::replay::Scenario::notes(p0) }
fn f705(p0: &apportion::replay::Scenario, p1: usize, p2: impl std::ops::FnMut(&str)) -> std::result::Result<std::string::String, apportion::replay::ReplayError> { apportion::replay::Scenario::replay(p0, p1, p2) }
fn f706(it: apportion::replay::Scenario) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug { it }
fn f707(it: apportion::replay::Scenario) -> impl std::str::FromStr<Err = apportion::replay::ReplayError> { it }
fn f708(p0: &std::path::Path, p1: &str) -> std::io::Result<()> { apportion::replay::write_back(p0, p1) }
fn f709(p0: &apportion::stress::Results, p1: &apportion::stress::Results, p2: std::option::Option<f64>) -> std::result::Result<apportion::stress::Comparison, apportion::stress::StressError> { apportion::stress::Comparison::new(p0, p1, p2) }
fn f710(p0: &apportion::stress::Comparison) -> usize { apportion::stress::Comparison::regressions(p0) }
fn f711(it: apportion::stress::Comparison) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::fmt::Display { it }
fn f712(it: apportion::stress::Options) { if let apportion::stress::Options { workload: p0, agents: p1, cluster: p2, frameworks: p3, roles: p4, threads: p5, clients: p6, rounds: p7, duration: p8, seed: p9, rate: p10, one_queue: p11, repeat: p12, policy: p13, tasks: p14, speedup: p15, all_at_once: p16, .. } = it { let _: &apportion::stress::Workload = &p0; let _: &std::vec::Vec<usize> = &p1; let _: &std::option::Option<apportion::cluster::Cluster> = &p2; let _: &std::option::Option<usize> = &p3; let _: &std::option::Option<usize> = &p4; let _: &std::vec::Vec<usize> = &p5; let _: &std::option::Option<usize> = &p6; let _: &std::option::Option<u64> = &p7; let _: &std::option::Option<std::time::Duration> = &p8; let _: &u64 = &p9; let _: &std::option::Option<f64> = &p10; let _: &bool = &p11; let _: &std::option::Option<usize> = &p12; let _: &apportion::policy_file::PolicyFile = &p13; let _: &std::option::Option<apportion::cluster::TaskList> = &p14; let _: &std::option::Option<f64> = &p15; let _: &bool = &p16; } }
fn f713(it: apportion::stress::Options) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::default::Default { it }
fn f714(p0: &apportion::stress::Results) -> std::string::String { apportion::stress::Results::to_html(p0) }
fn f715(p0: &std::path::Path) -> std::result::Result<apportion::stress::Results, apportion::stress::StressError> { apportion::stress::Results::read(p0) }
fn f716(p0: &apportion::stress::Results) -> std::string::String { apportion::stress::Results::to_json(p0) }
fn f717(p0: &apportion::stress::Results) -> u64 { apportion::stress::Results::violations(p0) }
fn f718(p0: &apportion::stress::Results) -> std::time::Duration { apportion::stress::Results::timed(p0) }
fn f719(it: apportion::stress::Results) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::fmt::Display { it }
fn f720(it: apportion::stress::Results) -> impl std::str::FromStr<Err = apportion::stress::StressError> { it }
fn f721(it: apportion::stress::StressError) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::cmp::PartialEq + std::cmp::Eq + std::error::Error + std::fmt::Display { it }
const _: () = assert!(apportion::stress::Workload::Churn as usize == 0);
const _: () = assert!(apportion::stress::Workload::Hotspot as usize == 1);
const _: () = assert!(apportion::stress::Workload::Cycle as usize == 2);
const _: () = assert!(apportion::stress::Workload::Quota as usize == 3);
const _: () = assert!(apportion::stress::Workload::Hierarchy as usize == 4);
const _: () = assert!(apportion::stress::Workload::Filters as usize == 5);
const _: () = assert!(apportion::stress::Workload::Launch as usize == 6);
const _: () = assert!(apportion::stress::Workload::Idle as usize == 7);
const _: () = assert!(apportion::stress::Workload::Latency as usize == 8);
const _: () = assert!(apportion::stress::Workload::Add as usize == 9);
const _: () = assert!(apportion::stress::Workload::Failover as usize == 10);
const _: () = assert!(apportion::stress::Workload::Trace as usize == 11);
const _: &[apportion::stress::Workload] = apportion::stress::Workload::ALL;
fn f735(it: apportion::stress::Workload) -> impl std::marker::Send + std::marker::Sync + std::marker::Unpin + std::panic::UnwindSafe + std::panic::RefUnwindSafe + std::fmt::Debug + std::clone::Clone + std::marker::Copy + std::default::Default + std::cmp::PartialEq + std::cmp::Eq + std::fmt::Display { it }
fn f736(it: apportion::stress::Workload) -> impl std::str::FromStr<Err = apportion::stress::StressError> { it }
fn f737(p0: &apportion::stress::Options, p1: &mut dyn std::ops::FnMut(f64) -> bool) -> std::result::Result<apportion::stress::Results, apportion::stress::StressError> { apportion::stress::run(p0, p1) }
