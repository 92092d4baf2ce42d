//! Ways to misuse a master, and all of them at once against the real binary.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;

use serde_json::{Value, json};

use super::harness::{Client, PROTOBUF, eventually, spawn};
use super::http::{Connection, JSON, Reply, SCHEDULER};
use super::protobuf as pb;
use super::scheduler::{Scheduler, info};

/// Connections that have sent `bytes`, and nothing more. The master may have closed some.
pub(crate) fn stalled(master: Client, count: usize, bytes: &[u8]) -> Vec<Connection> {
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let open = |_| {
        let mut connection = Connection::open(master.0).unwrap();
        let _ = connection.write(bytes);
        connection
    };
    (0..count).map(open).collect()
}

/// All but the last byte of a call that has the largest body allowed.
pub(crate) fn unfinished_body() -> Vec<u8> {
    let head = "POST /api/v1 HTTP/1.1\r\nContent-Type: application/json\r\nContent-Length: 4194304\r\n\r\n";
    [head.as_bytes(), &vec![b' '; (4 << 20) - 1]].concat()
}

/// Asks for the agents, in protobuf, and reads only the head of the reply.
pub(crate) fn slow_reader(master: Client) -> (Connection, Reply) {
    master.post_protobuf("/api/v1", &[], &pb::number(1, 10))
}

/// A subscription whose patterns would take a gigabyte once compiled.
pub(crate) fn many_patterns() -> Value {
    let test = |number| {
        let predicate = json!({"text_matches": {"regex": format!(r"\pL{{20}}{number}")}});
        json!({"selector": {"attribute_name": "a"}, "predicate": predicate})
    };
    let groups = json!([{"attribute_constraints": Vec::from_iter((0..1024).map(test))}]);
    json!({"framework_info": info(json!({})), "offer_constraints": {"role_constraints": {"*": {"groups": groups}}}})
}

impl Scheduler {
    /// Makes a call of the type `kind` in protobuf, and says whether it was taken. A body that
    /// there is no room for may be cut short.
    fn post_protobuf(&self, master: Client, kind: u64, payload: Vec<u8>) -> bool {
        let call = [pb::id(1, self.name()), pb::number(2, kind), payload].concat();
        let headers = [
            ("Content-Type", PROTOBUF),
            ("Mesos-Stream-Id", &self.stream_id),
        ];
        let mut connection = Connection::open(master.0).unwrap();
        let reply = connection
            .send(("POST", SCHEDULER), &headers, &call)
            .and_then(|()| connection.head());
        reply.is_ok_and(|reply| reply.status == 202)
    }

    /// Asks about unknown tasks with long ids, which makes about 3 MB of updates.
    pub(crate) fn reconcile_many(&self, master: Client) -> bool {
        let task = pb::bytes(1, pb::id(1, &"t".repeat(1000)));
        self.post_protobuf(master, 9, pb::bytes(9, task.repeat(2000)))
    }

    /// Launches a task with a label of 4 MB, and returns its first status.
    pub(crate) fn launch_heavy(&mut self, master: Client, name: &str) -> Value {
        let offer = self.offer();
        let [offer, agent] = ["id", "agent_id"].map(|key| offer[key]["value"].as_str().unwrap());
        let labels = pb::bytes(10, pb::bytes(1, pb::bytes(1, vec![b'k'; 4_000_000])));
        let task = [
            pb::bytes(1, "n"),
            pb::id(2, name),
            pb::id(3, agent),
            pb::scalar(4, "mem", 1.0),
            pb::bytes(7, ""),
            labels,
        ];
        let launch = [pb::number(1, 1), pb::bytes(2, pb::nested(1, &task))];
        let accept = pb::nested(
            4,
            &[
                pb::id(1, offer),
                pb::nested(2, &launch),
                pb::bytes(3, pb::double(1, 0.0)),
            ],
        );
        eventually("there is room for its body", || {
            self.post_protobuf(master, 3, accept.clone())
        });
        self.status(name)
    }
}

/// The bound that docs/master.md states.
#[cfg(target_os = "linux")]
#[test]
fn under_every_abuse_at_once_memory_stays_below_a_gibibyte_and_a_framework_goes_on_launching() {
    // 400 agents with 12 MB of attributes, so that replies are large and quick to make.
    let cluster = tempfile::NamedTempFile::new().unwrap();
    let ballast = Value::from_iter((0..30).map(|number| (format!("b{number}"), "x".repeat(1000))));
    let agent = |number| {
        let name = format!("a{number}");
        json!({"id": name, "hostname": name, "resources": {"cpus": 64, "mem": 65536}, "attributes": ballast})
    };
    std::fs::write(
        &cluster,
        json!({"slaves": Vec::from_iter((0..400).map(agent))}).to_string(),
    )
    .unwrap();
    let (process, master) = spawn(&[
        "--cluster",
        cluster.path().to_str().unwrap(),
        "--task-duration",
        "1h",
    ]);
    let only_on = |hostname: &str| {
        let test = json!({"selector": {"pseudoattribute_type": "HOSTNAME"}, "predicate": {"text_equals": {"value": hostname}}});
        let constraints =
            json!({"role_constraints": {"*": {"groups": [{"attribute_constraints": [test]}]}}});
        master.subscribe_with(
            json!({"framework_info": info(json!({})), "offer_constraints": constraints}),
            &[JSON],
        )
    };
    let (mut honest, mut hoarder, deaf) = (only_on("a0"), only_on("a1"), only_on("a2"));
    let greedy = only_on("a3");
    let many_values = pb::bytes(4, pb::bytes(2, "").repeat(499_000));
    let unfinished_head = format!("GET /health HTTP/1.1\r\nX: {}", "x".repeat(30_000));

    // Each returns what it holds, which stays held until the memory has been read.
    let abuses: [Box<dyn FnOnce() -> Vec<Connection> + Send>; 9] = [
        Box::new(|| {
            // Each is too large for any agent, and no two are alike.
            let entry = |number| pb::bytes(1, pb::scalar(2, "cpus", f64::from(number)));
            let entries = pb::nested(11, &Vec::from_iter((100..20_000).map(entry)));
            eventually("there is room for its body", || {
                greedy.post_protobuf(master, 11, entries.clone())
            });
            Vec::new()
        }),
        Box::new(|| stalled(master, 1100, b"")),
        Box::new(|| stalled(master, 2000, unfinished_head.as_bytes())),
        Box::new(|| stalled(master, 14, &unfinished_body())),
        Box::new(|| (0..100).map(|_| slow_reader(master).0).collect()),
        Box::new(|| {
            (0..5)
                .map(|_| master.open_stream(many_patterns(), &[JSON]).stream)
                .collect()
        }),
        Box::new(|| {
            let post = |_| {
                let mut connection = Connection::open(master.0).unwrap();
                let _ = connection.send(
                    ("POST", SCHEDULER),
                    &[("Content-Type", PROTOBUF)],
                    &many_values,
                );
                connection
            };
            (0..4).map(post).collect()
        }),
        Box::new(|| {
            for _ in 0..100 {
                deaf.reconcile_many(master);
            }
            Vec::new()
        }),
        Box::new(|| {
            (0..20)
                .for_each(|number| drop(hoarder.launch_heavy(master, &format!("heavy{number}"))));
            Vec::new()
        }),
    ];
    let running = AtomicUsize::new(abuses.len());
    let _held = thread::scope(|scope| {
        let threads = abuses.map(|abuse| {
            scope.spawn(|| {
                let held = std::panic::catch_unwind(std::panic::AssertUnwindSafe(abuse));
                running.fetch_sub(1, SeqCst);
                held
            })
        });
        // The last launch begins after every abuse is in place.
        for number in 0.. {
            let (is_last, name) = (running.load(SeqCst) == 0, format!("t{number}"));
            honest.run(&name, "cpus:0.01");
            honest.call("KILL", json!({"task_id": {"value": name}}));
            honest.expect(&name, "TASK_KILLED");
            assert_eq!(master.text("/health"), "");
            if is_last {
                break;
            }
        }
        threads.map(|thread| thread.join().unwrap().unwrap())
    });

    let status = std::fs::read_to_string(format!("/proc/{}/status", process.0.id())).unwrap();
    let peak = status
        .lines()
        .find_map(|line| line.strip_prefix("VmHWM:"))
        .unwrap();
    let kibibytes: usize = peak.trim_end_matches("kB").trim().parse().unwrap();
    println!("the master's memory peaked at {} MiB", kibibytes >> 10);
    assert!(kibibytes < 1 << 20);
}
