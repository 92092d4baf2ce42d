use super::*;
use crate::resources::{Persistence, ReservationKind, ResourceBuilder, Volume};

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

fn dynamic(role: &str) -> Reservation {
    Reservation::new(ReservationKind::Dynamic, role.parse().unwrap())
}

fn reserved(text: &str, role: &str) -> Resources {
    bag(text).reserve(dynamic(role)).unwrap()
}

fn units(amount: u32) -> Scalar {
    Scalar::from_units(amount)
}

fn space(size: u32) -> ResourceBuilder {
    Resource::builder("disk", units(size)).reservation(dynamic("db"))
}

fn details(id: &str) -> Disk {
    Disk::default()
        .with_persistence(Persistence::new(id))
        .with_volume(Volume::new("data", VolumeMode::ReadWrite))
}

fn volume(id: &str, size: u32) -> ResourceBuilder {
    space(size).disk(details(id))
}

fn one(builder: ResourceBuilder) -> Resource {
    builder.build().unwrap()
}

fn all<const N: usize>(builders: [ResourceBuilder; N]) -> Resources {
    builders.map(one).into_iter().collect()
}

fn provided(source: DiskSource) -> ResourceBuilder {
    space(10)
        .provider("lvm")
        .disk(Disk::default().with_source(source))
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(result: Result<T, ResourceError>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

#[test]
fn reserving_and_unreserving_move_one_level() {
    let (below, above) = (
        bag("cpus(a):2;ports(a):[1-2]"),
        reserved("cpus(a):2;ports(a):[1-2]", "a/b"),
    );
    let reserve = Conversion::reserve(&above).unwrap();
    assert_eq!((&reserve.consumed, &reserve.produced), (&below, &above));
    let unreserve = Conversion::unreserve(&above).unwrap();
    assert_eq!((unreserve.consumed, unreserve.produced), (above, below));
}

#[test]
fn only_dynamic_reservations_of_one_provider_change() {
    assert_refused(Conversion::reserve(&bag("cpus:1")), "must be dynamic");
    assert_refused(Conversion::unreserve(&bag("cpus(a):1")), "must be dynamic");
    assert_refused(Conversion::reserve(&bag("")), "no resources");
    assert_refused(
        Conversion::reserve(&all([space(1), space(1).provider("lvm")])),
        "providers",
    );
    assert_refused(
        Conversion::unreserve(&all([volume("v", 1)])),
        "must be destroyed",
    );
}

#[test]
fn moving_a_reservation_changes_nothing_else() {
    let (source, target) = (reserved("cpus:1;mem:2", "a"), reserved("cpus:1;mem:2", "b"));
    let moved = Conversion::rereserve(&source, &target).unwrap();
    assert_eq!((&moved.consumed, &moved.produced), (&source, &target));
    assert_refused(
        Conversion::rereserve(&source, &reserved("cpus:2;mem:2", "b")),
        "equal the source",
    );
    assert_refused(
        Conversion::rereserve(&bag("cpus(a):1;mem:2"), &target),
        "same reservations",
    );
    assert_refused(Conversion::rereserve(&bag(""), &target), "no resources");
}

#[test]
fn operands_obey_the_common_checks() {
    assert_eq!(check_operand(&bag("gpus:0.5;gpus(a):0.5")), Ok(()));
    assert_eq!(check_operand(&bag("cpus(a):1").as_revocable()), Ok(()));
    assert_refused(check_operand(&bag("gpus:0.5")), "whole number");
    let mount = Volume::new("data", VolumeMode::ReadWrite);
    let unreserved = || Resource::builder("disk", units(1));
    let static_level = Reservation::new(ReservationKind::Static, "db".parse().unwrap());
    for (builder, cause) in [
        (space(1).revocable(true), "reserved dynamically"),
        (space(1).disk(Disk::default()), "are empty"),
        (
            space(1).disk(Disk::default().with_volume(mount.clone())),
            "needs `persistence`",
        ),
        (
            space(1).disk(Disk::default().with_persistence(Persistence::new("v"))),
            "needs a `volume`",
        ),
        (
            space(1).disk(details("v").with_volume(mount.with_host_path("/x"))),
            "host path",
        ),
        (unreserved().disk(details("v")), "must be reserved"),
        (
            unreserved()
                .reservation(static_level)
                .disk(details("v"))
                .revocable(true),
            "cannot be revocable",
        ),
        (volume("a/b", 1), "slash"),
        (volume("..", 1), "an id cannot be"),
        (volume(&"x".repeat(256), 1), "bytes in an id"),
    ] {
        assert_refused(check_operand(&all([builder])), cause);
    }
}

#[test]
fn volumes_come_from_bare_disk_and_return_to_it() {
    let volumes = all([volume("v", 3), volume("w", 3).shared(true)]);
    let create = Conversion::create(&volumes).unwrap();
    assert_eq!(
        (&create.consumed, &create.produced),
        (&all([space(6)]), &volumes)
    );
    let destroy = Conversion::destroy(&volumes).unwrap();
    assert_eq!(
        (destroy.consumed, destroy.produced),
        (volumes, all([space(6)]))
    );
}

#[test]
fn volumes_are_writable_and_named_once() {
    let read_only = details("v").with_volume(Volume::new("data", VolumeMode::ReadOnly));
    assert_refused(
        Conversion::create(&all([space(1).disk(read_only)])),
        "read-only",
    );
    assert_refused(
        Conversion::create(&bag("disk:1")),
        "not a persistent volume",
    );
    assert_refused(
        Conversion::create(&all([volume("v", 1), volume("v", 2)])),
        "used twice",
    );
    let copy = || volume("v", 1).shared(true);
    assert_refused(Conversion::destroy(&all([copy(), copy()])), "listed twice");
}

#[test]
fn resizing_conserves_disk() {
    let grown = Conversion::grow(&one(volume("v", 4)), &one(space(2))).unwrap();
    assert_eq!(grown.consumed, all([volume("v", 4), space(2)]));
    assert_eq!(grown.produced, all([volume("v", 6)]));
    let shrunk = Conversion::shrink(&one(volume("v", 6)), units(2)).unwrap();
    assert_eq!(
        (shrunk.consumed, shrunk.produced),
        (grown.produced, grown.consumed)
    );
}

#[test]
fn some_volumes_cannot_be_resized() {
    let plain = one(volume("v", 4));
    let mount =
        one(space(4).disk(details("v").with_source(DiskSource::new(DiskSourceKind::Mount))));
    assert_refused(Conversion::grow(&plain, &one(space(0))), "above 0");
    assert_refused(
        Conversion::grow(&plain, &Resource::new("disk", units(1)).unwrap()),
        "divisible space",
    );
    assert_refused(Conversion::grow(&mount, &mount.bare()), "divisible space");
    assert_refused(
        Conversion::grow(
            &plain,
            &plain.bare().with_amount(Scalar::from_millis(i64::MAX)),
        ),
        "too large",
    );
    assert_refused(
        Conversion::grow(&one(volume("v", 4).shared(true)), &plain.bare()),
        "shared",
    );
    assert_refused(
        Conversion::shrink(&one(volume("v", 4).provider("lvm")), units(1)),
        "provider",
    );
    assert_refused(Conversion::shrink(&mount, units(1)), "MOUNT");
    assert_refused(Conversion::shrink(&plain, units(0)), "more than 0");
    assert_refused(Conversion::shrink(&plain, units(4)), "less than its size");
}

#[test]
fn a_disk_is_created_from_raw_space_with_one_profile() {
    use DiskSourceKind::{Block, Mount, Path, Raw};
    let (raw, profiled) = (
        one(provided(DiskSource::new(Raw))),
        one(provided(DiskSource::new(Raw).with_profile("fast"))),
    );
    assert_eq!(check_create_disk(&raw, Mount, Some("fast")), Ok(()));
    assert_eq!(check_create_disk(&profiled, Block, None), Ok(()));
    assert_refused(check_create_disk(&raw, Mount, None), "exactly one");
    assert_refused(
        check_create_disk(&profiled, Mount, Some("fast")),
        "exactly one",
    );
    assert_refused(check_create_disk(&profiled, Path, None), "MOUNT or BLOCK");
    assert_refused(
        check_create_disk(&one(provided(DiskSource::new(Mount))), Block, Some("fast")),
        "RAW",
    );
    assert_refused(check_create_disk(&one(space(1)), Mount, None), "provider");
}

#[test]
fn a_disk_is_destroyed_by_id_once_its_volume_is_gone() {
    let mount = DiskSource::new(DiskSourceKind::Mount);
    let named = mount.clone().with_id("d1");
    assert_eq!(check_destroy_disk(&one(provided(named.clone()))), Ok(()));
    assert_refused(check_destroy_disk(&one(provided(mount))), "no id");
    assert_refused(
        check_destroy_disk(&one(provided(DiskSource::new(DiskSourceKind::Path)))),
        "PATH",
    );
    let in_use = space(1)
        .provider("lvm")
        .disk(details("v").with_source(named));
    assert_refused(check_destroy_disk(&one(in_use)), "destroyed first");
}

#[test]
fn the_parts_of_a_launch_claim_nothing_twice() {
    let check = |a: Resources, b: Resources| check_launch(&[&a, &b]);
    assert_eq!(
        check(bag("cpus:1;ports:[1-2]"), bag("cpus:1;ports:[3-4]")),
        Ok(())
    );
    assert_eq!(
        check(bag("cpus:1").as_revocable(), bag("mem:1;a:{x};b:{x}")),
        Ok(())
    );
    assert_eq!(
        check(
            all([volume("v", 1).shared(true)]),
            all([volume("v", 1).shared(true)])
        ),
        Ok(())
    );
    assert_refused(
        check(bag("ports:[5-9]"), bag("ports:[1-5]")),
        "5 is claimed twice",
    );
    assert_refused(
        check(bag("ports(a):[5-9]"), bag("ports:[7-7]")),
        "7 is claimed twice",
    );
    assert_refused(
        check(bag("slots:{x,y}"), bag("slots:{y}")),
        "\"y\" is claimed twice",
    );
    assert_refused(
        check(bag("cpus:1").as_revocable(), bag("cpus:1")),
        "revocable",
    );
    assert_refused(
        check(all([volume("v", 1)]), all([volume("v", 1)])),
        "used twice",
    );
}
