//! The limits in time and in bytes, one at a time.

use std::process::Command;
use std::time::{Duration, Instant};

use apportion::{AgentInfo, AgentSpec, Attribute, Attributes};
use serde_json::{Value, json};

use super::abuse::{many_patterns, slow_reader, stalled, unfinished_body};
use super::harness::{Client, TOTAL, TestMaster, agents, eventually, settings, spawn};
use super::http::{Connection, JSON, SCHEDULER};
use super::messages::{bag, envelope, id, labelled, launch, task, with};
use super::process::Process;
use super::scheduler::info;

const HEALTH: (&str, &str) = ("GET", "/health");

/// Waits until the master closes a connection on which it has nothing to say.
#[track_caller]
fn assert_closed(connection: &mut Connection) {
    let kind = connection
        .head()
        .map(|reply| reply.status)
        .unwrap_err()
        .kind();
    assert_ne!(kind, std::io::ErrorKind::WouldBlock, "it is still open");
}

#[test]
fn a_head_is_refused_past_its_size() {
    let master = TestMaster::with_one_agent();
    let status = |bytes| {
        master
            .request(HEALTH, &[("X", &"x".repeat(bytes))], "")
            .status
    };
    assert_eq!([status(32_000), status(32 << 10)], [200, 431]);
}

#[test]
fn slow_heads_and_bodies_are_given_up_on_but_an_idle_client_is_not() {
    let (master, began) = (TestMaster::with_one_agent(), Instant::now());
    let [mut silent, mut slow_head, mut slow_body, mut idle] =
        [(); 4].map(|()| Connection::open(master.0).unwrap());
    for connection in [&mut slow_head, &mut idle] {
        assert_eq!(connection.request(HEALTH, &[], "").unwrap().status, 200);
    }
    slow_head.write(b"GET /hea").unwrap();
    let head =
        b"POST /api/v1 HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 2\r\n\r\n{";
    slow_body.write(head).unwrap();
    let mut half_a_second_head = Connection::open(master.0).unwrap();
    half_a_second_head
        .write(b"GET /health HTTP/1.1\r\nContent-Length: 0\r\n\r\nGET /hea")
        .unwrap();
    assert_eq!(half_a_second_head.head().unwrap().status, 200);
    let mut stream = Connection::open(master.0).unwrap();
    stream
        .request(("POST", "/api/v1"), &[JSON], r#"{"type":"SUBSCRIBE"}"#)
        .unwrap();
    for connection in [&mut stream, &mut idle] {
        connection.write(b"\r\n").unwrap();
    }

    assert_closed(&mut silent);
    assert!(began.elapsed() >= Duration::from_secs(10));
    assert_closed(&mut slow_head);
    assert_closed(&mut half_a_second_head);
    assert_eq!(slow_body.head().unwrap().status, 408);
    assert!(began.elapsed() >= Duration::from_secs(30));
    let _scheduler = master.subscribe(json!({}));
    while !stream
        .record()
        .unwrap()
        .unwrap()
        .contains("FRAMEWORK_ADDED")
    {}
    assert_eq!(idle.request(HEALTH, &[], "").unwrap().status, 200);
}

/// Opens `flood` connections that are answered once and then idle, so that no timeout closes them.
fn assert_the_idlest_connection_makes_room(master: Client, flood: usize) {
    let mut scheduler = master.subscribe(json!({}));
    let mut calls = Connection::open(master.0).unwrap();
    let revive = json!({"type": "REVIVE", "framework_id": scheduler.id}).to_string();
    let headers = [JSON, ("Mesos-Stream-Id", &scheduler.stream_id)];
    let mut call = || {
        calls
            .request(("POST", SCHEDULER), &headers, &revive)
            .unwrap()
            .status
    };
    assert_eq!(call(), 202);

    let answered = |_| {
        let mut connection = stalled(master, 1, b"GET /health HTTP/1.1\r\n\r\n").remove(0);
        assert_eq!(connection.head().unwrap().status, 200);
        connection
    };
    let mut idle = Vec::from_iter((0..flood).map(answered));
    assert_closed(&mut idle[0]);
    assert_eq!(
        idle[flood - 1].request(HEALTH, &[], "").unwrap().status,
        200
    );
    assert_eq!(call(), 202);
    scheduler.run("t", "cpus:1");
}

#[test]
fn past_the_limit_on_connections_the_idlest_is_closed_and_frameworks_are_spared() {
    let (_process, master) = spawn(&[]);
    assert_the_idlest_connection_makes_room(master, 4096);
}

#[cfg(unix)]
#[test]
fn the_same_holds_and_is_logged_when_descriptors_run_out_first() {
    let (mut command, log) = (Command::new("sh"), tempfile::NamedTempFile::new().unwrap());
    let script = r#"ulimit -n 100 && exec "$0" master --listen 127.0.0.1:0"#;
    command.args(["-c", script, env!("CARGO_BIN_EXE_apportion")]);
    command
        .env("APPORTION_LOG", "warn")
        .stderr(log.reopen().unwrap());
    let (_process, address) = Process::start(command).unwrap();
    assert_the_idlest_connection_makes_room(Client(address), 300);
    eventually("it is logged", || {
        std::fs::read_to_string(&log)
            .unwrap()
            .contains("closed connections")
    });
}

#[test]
fn large_bodies_share_a_limit_that_spares_small_ones() {
    let master = TestMaster::with_one_agent();
    let status = |bytes: usize| {
        let call = format!(r#"{{"type":"GET_HEALTH"}}{}"#, " ".repeat(bytes));
        let reply =
            Connection::open(master.0)
                .unwrap()
                .request(("POST", "/api/v1"), &[JSON], &call);
        reply.map(|reply| reply.status).ok()
    };
    let mut held = stalled(*master, 16, &unfinished_body());
    // A probe can take the room that one of those needs, so they are topped up.
    eventually("there is no room", || {
        held.extend(stalled(*master, 1, &unfinished_body()));
        status(300_000) == Some(503)
    });
    assert_eq!(status(16_000), Some(200));
    drop(held);
    eventually("there is room again", || status(300_000) == Some(200));
}

#[test]
fn a_call_is_refused_past_its_number_of_values() {
    let master = TestMaster::with_one_agent();
    let status = |zeros: usize| {
        let call = format!(
            r#"{{"type":"GET_HEALTH","x":[{}]}}"#,
            vec!["0"; zeros].join(",")
        );
        master.request(("POST", "/api/v1"), &[JSON], &call).status
    };
    assert_eq!([status(499_998), status(499_999)], [200, 400]);
}

#[test]
fn an_id_that_is_too_long_to_repeat_is_refused() {
    let master = TestMaster::with_one_agent();
    let mut scheduler = master.subscribe(json!({}));
    let (offer, long) = (scheduler.offer(), "t".repeat(1025));
    for (kind, payload) in [
        ("RECONCILE", json!({"tasks": [{"task_id": id(&long)}]})),
        ("KILL", json!({"task_id": id("t"), "agent_id": id(&long)})),
        (
            "RECONCILE_OPERATIONS",
            json!({"operations": [{"operation_id": id(&long)}]}),
        ),
        (
            "ACCEPT",
            json!({"operations": [launch([task(&long, &offer, "cpus:1")])]}),
        ),
        (
            "ACCEPT",
            json!({"operations": [with(envelope("RESERVE", json!({})), json!({"id": id(&long)}))]}),
        ),
    ] {
        let reply = scheduler.post(kind, payload, &[]);
        assert_eq!(
            (reply.status, reply.body.contains("1024")),
            (400, true),
            "{kind}"
        );
    }
    assert_eq!(scheduler.reconcile(&long[1..])["state"], "TASK_LOST");
}

#[test]
fn a_description_is_refused_past_its_size_or_the_budget_of_its_patterns() {
    let master = TestMaster::with_one_agent();
    let padded =
        |bytes| json!({"framework_info": labelled(&[("k", &"v".repeat(bytes))], info(json!({})))});
    master.subscribe_with(padded(260_000), &[JSON]);
    let long_name = json!({"framework_info": info(json!({"name": "n".repeat(1025)}))});
    for (payload, cause) in [
        (padded(256 << 10), "262144"),
        (long_name, "1024"),
        (many_patterns(), "16 MiB"),
    ] {
        let error = master.open_stream(payload, &[JSON]).next("ERROR");
        assert!(
            error["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_framework_that_fills_the_masters_memory_is_refused_until_a_task_ends() {
    let master = TestMaster::with_one_agent();
    let mut hoarder = master.subscribe(json!({}));
    let mut statuses = (0..20).map(|number| hoarder.launch_heavy(*master, &number.to_string()));
    let refused = statuses
        .find(|status| status["state"] != "TASK_RUNNING")
        .unwrap();
    assert_eq!(refused["task_id"], id("16"));
    assert!(
        refused["message"].as_str().unwrap().contains("268435456"),
        "{refused}"
    );

    // A task that has ended makes room, though completed tasks are otherwise kept to be shown.
    hoarder.call("KILL", json!({"task_id": id("0")}));
    let resubscribed = json!({"id": hoarder.id});
    let mut hoarder = master.subscribe(resubscribed);
    hoarder.expect("0", "TASK_RUNNING");
    hoarder.expect("0", "TASK_KILLED");
    assert_eq!(
        hoarder.launch_heavy(*master, "again")["state"],
        "TASK_RUNNING"
    );
}

#[test]
fn past_the_limit_on_unsent_bytes_the_reader_that_is_furthest_behind_is_cut_off() {
    let ballast =
        (0..32).map(|number| Attribute::new(&format!("b{number}"), &*"x".repeat(1000)).unwrap());
    let described = AgentInfo::new("host").with_attributes(Attributes::from_iter(ballast));
    let heavy = (0..1000).map(|number| {
        AgentSpec::new(&format!("h{number}"), bag(TOTAL)).with_info(described.clone())
    });
    let master = TestMaster::start(
        settings().heartbeat(Duration::from_secs(3600)),
        &Vec::from_iter(heavy),
    );
    // Each reply has 32 MB, of which the sockets' buffers take a few.
    let mut readers = Vec::from_iter((0..8).map(|_| slow_reader(*master)));
    let mut is_whole = |place: usize| {
        let (connection, reply) = &mut readers[place];
        connection.body(reply).is_ok()
    };
    assert_eq!([is_whole(0), is_whole(7)], [false, true]);
    assert!(
        Connection::open(master.0)
            .unwrap()
            .get_and_discard("/")
            .unwrap()
            > 0
    );
}

#[test]
fn a_subscriber_is_cut_off_too_when_it_asks_for_more_than_it_reads() {
    let master = TestMaster::start(settings().heartbeat(Duration::from_secs(3600)), &[]);
    let mut deaf = master.subscribe(json!({"failover_timeout": 600}));
    assert!((0..60).all(|_| deaf.reconcile_many(*master)));
    let read = std::iter::from_fn(|| deaf.stream.record().ok()).count();
    assert!(read < 60_000, "{read}");
    eventually("it is disconnected", || {
        deaf.post("REVIVE", Value::Null, &[]).status == 403
    });
}

#[test]
fn records_and_lists_of_the_past_are_kept_short() {
    let master = TestMaster::start(settings(), &agents(130));
    let mut scheduler = master.subscribe(json!({}));
    let events = std::iter::repeat_with(|| {
        serde_json::from_str(&scheduler.stream.record().unwrap().unwrap()).unwrap()
    });
    let records = events.filter_map(|event: Value| event["offers"]["offers"].as_array().cloned());
    let records = Vec::from_iter(records.take(2));
    assert_eq!([records[0].len(), records[1].len()], [128, 2]);

    for (number, offer) in records[0].iter().take(51).enumerate() {
        let name = format!("t{number}");
        scheduler.accept(offer, &[launch([task(&name, offer, "cpus:1")])]);
        scheduler.call("KILL", json!({"task_id": id(&name)}));
        master.subscribe(json!({})).call("TEARDOWN", Value::Null);
        master.request(("GET", &format!("/nowhere/{number}")), &[], "");
    }
    let state = master.get("/state");
    let lists = [
        &state["frameworks"][0]["completed_tasks"],
        &state["completed_frameworks"],
    ];
    assert_eq!(lists.map(|list| list.as_array().unwrap().len()), [50, 50]);
    assert_eq!(master.text("/").matches("GET /nowhere").count(), 50);
}

#[test]
fn a_cause_that_quotes_the_client_is_cut_short() {
    let master = TestMaster::with_one_agent();
    let reply = master.operate("TEARDOWN", json!({"framework_id": id(&"é".repeat(5000))}));
    assert_eq!(
        (reply.status, reply.body.trim().chars().count()),
        (400, 1000)
    );
}

#[test]
fn a_head_is_refused_past_a_hundred_headers() {
    let master = TestMaster::with_one_agent();
    let status = |count| master.request(HEALTH, &vec![("X", "x"); count], "").status;
    assert_eq!([status(90), status(101)], [200, 431]);
}

#[test]
fn a_client_that_closes_its_side_gets_its_reply() {
    let master = TestMaster::with_one_agent();
    let mut socket = std::net::TcpStream::connect(master.0).unwrap();
    std::io::Write::write_all(&mut socket, b"GET /state HTTP/1.1\r\n\r\n").unwrap();
    socket.shutdown(std::net::Shutdown::Write).unwrap();
    let reply = std::io::read_to_string(socket).unwrap();
    assert!(
        reply.starts_with("HTTP/1.1 200") && reply.ends_with('}'),
        "{reply}"
    );
}
