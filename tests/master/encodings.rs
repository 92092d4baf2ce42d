//! Protobuf, written and read here by the numbers in Mesos' `.proto` files.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use super::harness::{PROTOBUF, TestMaster};
use super::http::{Connection, JSON, SCHEDULER};
use super::messages::{bag, id, reserved, volume};
use super::protobuf::{self as pb, Field};

/// The next event of the type `kind`.
fn next(stream: &mut Connection, kind: u64) -> Vec<u8> {
    let mut records = std::iter::repeat_with(|| stream.record_bytes().unwrap().unwrap());
    records
        .find(|record| Field(record).at(&[1]).number() == kind)
        .unwrap()
}

fn subscription(role: &str) -> Vec<u8> {
    let info = [
        pb::bytes(1, "user"),
        pb::bytes(2, "name"),
        pb::id(3, "f"),
        pb::double(4, 600.0),
        pb::bytes(6, role),
    ];
    [
        pb::id(1, "f"),
        pb::number(2, 1),
        pb::bytes(3, pb::nested(1, &info)),
    ]
    .concat()
}

#[test]
fn a_framework_launches_in_protobuf_and_comes_back_in_json_for_the_same_update() {
    let master = TestMaster::with_one_agent();
    let (mut stream, reply) = master.post_protobuf(SCHEDULER, &[], &subscription("*"));
    assert_eq!(reply.header("content-type"), Some(PROTOBUF));
    assert_eq!(Field(&next(&mut stream, 1)).at(&[2, 1, 1]).text(), "f");
    let offers = next(&mut stream, 2);
    let offer = Field(&offers).at(&[3, 1]);
    let amounts = offer
        .all(5)
        .map(|it| (it.at(&[1]).text(), it.at(&[3, 1]).double()));
    assert_eq!(
        Vec::from_iter(amounts),
        [("cpus", 4.0), ("mem", 1024.0), ("disk", 100.0)]
    );

    let unknown_field = pb::bytes(999, "skipped");
    let task = [
        pb::bytes(1, "n"),
        pb::id(2, "t"),
        pb::id(3, "a0"),
        pb::scalar(4, "cpus", 1.5),
        pb::bytes(7, ""),
        unknown_field,
    ];
    let launch = [pb::number(1, 1), pb::bytes(2, pb::nested(1, &task))];
    let accept = [pb::bytes(1, offer.at(&[1]).0), pb::nested(2, &launch)];
    let call = [pb::id(1, "f"), pb::number(2, 3), pb::nested(4, &accept)].concat();
    let stream_id = ("Mesos-Stream-Id", reply.header("mesos-stream-id").unwrap());
    assert_eq!(
        master
            .post_protobuf(SCHEDULER, &[stream_id], &call)
            .1
            .status,
        202
    );
    let update = next(&mut stream, 4);
    let status = Field(&update).at(&[5, 1]);
    assert_eq!(
        (status.at(&[1, 1]).text(), status.at(&[2]).number()),
        ("t", 1)
    );
    assert_eq!(master.used(), bag("cpus:1.5"));

    let resent = master.subscribe(json!({"id": id("f")})).status("t");
    assert_eq!(resent["uuid"], BASE64_STANDARD.encode(status.at(&[11]).0));
    assert_eq!(
        Field(&next(&mut stream, 7)).at(&[8, 1]).text(),
        "Framework failed over"
    );
}

#[test]
fn a_volume_that_was_offered_in_protobuf_can_be_handed_back_byte_for_byte() {
    let master = TestMaster::with_one_agent();
    master.write(
        "RESERVE_RESOURCES",
        json!({"agent_id": id("a0"), "resources": reserved("disk:10", "db")}),
        202,
    );
    master.write(
        "CREATE_VOLUMES",
        json!({"agent_id": id("a0"), "volumes": [volume(10)]}),
        202,
    );
    let (mut stream, _) = master.post_protobuf(SCHEDULER, &[], &subscription("db"));
    let offers = next(&mut stream, 2);
    let offered = Field(&offers)
        .at(&[3, 1])
        .all(5)
        .find(|it| it.get(&[7]).is_some())
        .unwrap();
    let texts = [&[6][..], &[7, 1, 1], &[7, 2, 1]].map(|path| offered.at(path).text());
    assert_eq!(texts, ["db", "v", "data"]);

    let destroy = [
        pb::number(1, 22),
        pb::nested(10, &[pb::id(1, "a0"), pb::bytes(2, offered.0)]),
    ];
    assert_eq!(
        master
            .post_protobuf("/api/v1", &[], &destroy.concat())
            .1
            .status,
        202
    );
    assert!(
        master
            .agent("a0")
            .total()
            .contains(&reserved("disk:10", "db"))
    );
}

#[test]
fn the_encodings_of_a_call_and_of_its_reply_are_chosen_apart() {
    let master = TestMaster::with_one_agent();
    let mut connection = Connection::open(master.0).unwrap();
    let get_health = br#"{"type":"GET_HEALTH"}"#;
    connection
        .send(
            ("POST", "/api/v1"),
            &[JSON, ("Accept", PROTOBUF)],
            get_health,
        )
        .unwrap();
    let reply = connection.head().unwrap();
    assert_eq!(
        connection.body(&reply).unwrap(),
        [pb::number(1, 1), pb::bytes(2, pb::number(1, 1))].concat()
    );
    let reply = master.request(
        ("POST", "/api/v1"),
        &[("Content-Type", PROTOBUF)],
        "\x08\x01",
    );
    assert_eq!(
        reply.body,
        r#"{"type":"GET_HEALTH","get_health":{"healthy":true}}"#
    );
}

#[test]
fn malformed_protobuf_gets_400_and_its_cause() {
    let master = TestMaster::with_one_agent();
    let whole = subscription("*");
    let nameless = [
        pb::number(2, 1),
        pb::bytes(3, pb::bytes(1, pb::bytes(1, "user"))),
    ]
    .concat();
    let limit = pb::nested(3, &[pb::bytes(1, "cpus"), pb::bytes(2, pb::double(1, 1.0))]);
    let quota = pb::bytes(20, pb::nested(2, &[pb::bytes(1, "db"), limit.repeat(2)]));
    for (path, body, cause) in [
        (SCHEDULER, Vec::new(), "`type`"),
        (SCHEDULER, pb::number(2, 99), "`type`"),
        (SCHEDULER, whole[..whole.len() - 1].to_vec(), "malformed"),
        (SCHEDULER, nameless, "framework_info: missing field `name`"),
        (SCHEDULER, pb::bytes(1, pb::bytes(1, [0xff])), "UTF-8"),
        (SCHEDULER, pb::number(1, 7), "wire type"),
        (
            SCHEDULER,
            pb::bytes(4, pb::bytes(2, "").repeat(500_000)),
            "500000 values",
        ),
        ("/api/v1", [pb::number(1, 36), quota].concat(), "twice"),
    ] {
        let (mut connection, reply) = master.post_protobuf(path, &[], &body);
        let said = String::from_utf8(connection.body(&reply).unwrap()).unwrap();
        assert_eq!((reply.status, said.contains(cause)), (400, true), "{said}");
    }
}
