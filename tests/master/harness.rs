//! A master on a thread of the test's own, whose allocator the test can reach.

use std::net::{Ipv4Addr, SocketAddr};
use std::ops::Deref;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::master::{Master, Settings};
use apportion::{AgentSnapshot, AgentSpec, Allocator, Config, Resources};
use serde_json::Value;
use tokio::sync::oneshot;

use super::http::{Connection, JSON, PATIENCE, Reply};
use super::messages::{bag, envelope};
use super::process::Process;

pub(crate) const PROTOBUF: &str = "application/x-protobuf";
pub(crate) const TOTAL: &str = "cpus:4;mem:1024;disk:100";

/// Where a master listens.
#[derive(Clone, Copy)]
pub(crate) struct Client(pub(crate) SocketAddr);

impl Client {
    pub(crate) fn request(self, line: (&str, &str), headers: &[(&str, &str)], body: &str) -> Reply {
        let mut connection = Connection::open(self.0).unwrap();
        connection.request(line, headers, body).unwrap()
    }

    /// Posts protobuf, and returns the connection with the head of the reply read.
    pub(crate) fn post_protobuf(
        self,
        path: &str,
        more: &[(&str, &str)],
        body: &[u8],
    ) -> (Connection, Reply) {
        let mut connection = Connection::open(self.0).unwrap();
        let headers = [&[("Content-Type", PROTOBUF), ("Accept", PROTOBUF)], more].concat();
        connection.send(("POST", path), &headers, body).unwrap();
        let reply = connection.head().unwrap();
        (connection, reply)
    }

    #[track_caller]
    pub(crate) fn simulate(self, what: &str) {
        let reply = self.request(("POST", &format!("/simulate/{what}")), &[], "");
        assert_eq!(reply.status, 200, "{}", reply.body);
    }

    pub(crate) fn text(self, path: &str) -> String {
        let reply = self.request(("GET", path), &[], "");
        assert_eq!(reply.status, 200, "{path}: {}", reply.body);
        reply.body
    }

    pub(crate) fn get(self, path: &str) -> Value {
        serde_json::from_str(&self.text(path)).unwrap()
    }

    pub(crate) fn metric(self, name: &str) -> f64 {
        self.get("/metrics/snapshot")[name].as_f64().expect(name)
    }

    pub(crate) fn operate(self, kind: &str, payload: Value) -> Reply {
        let body = envelope(kind, payload).to_string();
        self.request(("POST", "/api/v1"), &[JSON], &body)
    }

    #[track_caller]
    pub(crate) fn write(self, kind: &str, payload: Value, status: u16) {
        let reply = self.operate(kind, payload);
        assert_eq!(reply.status, status, "{kind}: {}", reply.body);
    }

    /// The payload of an operator's read.
    pub(crate) fn read(self, kind: &str) -> Value {
        let reply = self.operate(kind, serde_json::json!({}));
        let mut reply: Value = serde_json::from_str(&reply.body).expect(&reply.body);
        assert_eq!(reply["type"], kind);
        reply[kind.to_lowercase()].take()
    }
}

pub(crate) struct TestMaster {
    client: Client,
    pub(crate) allocator: Allocator,
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// Tasks run until they are ended, unless they have a label.
pub(crate) fn settings() -> Settings {
    Settings::default().task_duration(Duration::from_secs(3600))
}

/// `a0`, `a1` and so on.
pub(crate) fn agents(count: usize) -> Vec<AgentSpec> {
    let agent = |number| AgentSpec::new(&format!("a{number}"), bag(TOTAL));
    (0..count).map(agent).collect()
}

impl TestMaster {
    pub(crate) fn with_one_agent() -> Self {
        Self::start(settings(), &agents(1))
    }

    pub(crate) fn start(settings: Settings, agents: &[AgentSpec]) -> Self {
        Self::in_term(1, settings, agents)
    }

    pub(crate) fn in_term(term: u64, settings: Settings, agents: &[AgentSpec]) -> Self {
        let (allocator, events) = Allocator::new(Config::default().term(term)).unwrap();
        for agent in agents {
            allocator.add_agent(agent).unwrap();
        }
        let master = Master::bind((Ipv4Addr::LOCALHOST, 0).into(), settings).unwrap();
        let (client, (stop, stopped)) = (Client(master.address()), oneshot::channel());
        let serve = master.serve(allocator.clone(), events, async { drop(stopped.await) });
        let thread = thread::spawn(|| {
            tokio::runtime::Runtime::new()
                .unwrap()
                .block_on(serve)
                .unwrap()
        });
        Self {
            client,
            allocator,
            running: Some((stop, thread)),
        }
    }

    pub(crate) fn agent(&self, name: &str) -> AgentSnapshot {
        let handle = self.allocator.find_agent(name).unwrap();
        self.allocator.agent(handle).unwrap()
    }

    pub(crate) fn used(&self) -> Resources {
        let used: Vec<_> = self
            .allocator
            .agents()
            .map(|agent| agent.used().clone())
            .collect();
        used.iter().sum()
    }
}

impl Deref for TestMaster {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Drop for TestMaster {
    fn drop(&mut self) {
        let (stop, thread) = self.running.take().unwrap();
        drop(stop);
        assert!(
            thread.join().is_ok() || thread::panicking(),
            "the master failed"
        );
    }
}

/// The real binary.
pub(crate) fn spawn(arguments: &[&str]) -> (Process, Client) {
    let (process, address) = Process::spawn(arguments).unwrap();
    (process, Client(address))
}

#[track_caller]
pub(crate) fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    let began = Instant::now();
    while !holds() {
        assert!(began.elapsed() < PATIENCE, "waited in vain until {what}");
        thread::sleep(Duration::from_millis(20));
    }
}
