//! A framework that a test steers.

use std::time::Instant;

use serde_json::{Value, json};

use super::harness::Client;
use super::http::{Connection, JSON, PATIENCE, Reply, SCHEDULER};
use super::messages::{envelope, id, launch, task, with};

pub(crate) struct Scheduler {
    client: Client,
    pub(crate) id: Value,
    pub(crate) stream_id: String,
    pub(crate) stream: Connection,
    /// Events that were passed over, with each offer as an event of its own.
    unread: Vec<Value>,
}

pub(crate) fn info(more: Value) -> Value {
    with(json!({"user": "tester", "name": "test"}), more)
}

pub(crate) fn subscription(payload: Value) -> String {
    let id = payload["framework_info"]["id"].clone();
    with(envelope("SUBSCRIBE", payload), json!({"framework_id": id})).to_string()
}

impl Client {
    /// `more` is laid over the least that a framework must say of itself.
    pub(crate) fn subscribe(self, more: Value) -> Scheduler {
        self.subscribe_with(json!({"framework_info": info(more)}), &[JSON])
    }

    pub(crate) fn subscribe_with(self, payload: Value, headers: &[(&str, &str)]) -> Scheduler {
        let mut scheduler = self.open_stream(payload, headers);
        scheduler.id = scheduler.next("SUBSCRIBED")["framework_id"].take();
        scheduler
    }

    pub(crate) fn open_stream(self, payload: Value, headers: &[(&str, &str)]) -> Scheduler {
        let mut stream = Connection::open(self.0).unwrap();
        let reply = stream.request(("POST", SCHEDULER), headers, &subscription(payload));
        let reply = reply.unwrap();
        assert_eq!(reply.status, 200, "{}", reply.body);
        assert_eq!(reply.header("content-type"), Some("application/json"));
        Scheduler {
            client: self,
            id: Value::Null,
            stream_id: reply.header("mesos-stream-id").unwrap().into(),
            stream,
            unread: Vec::new(),
        }
    }
}

impl Scheduler {
    pub(crate) fn name(&self) -> &str {
        self.id["value"].as_str().unwrap()
    }

    pub(crate) fn post(&self, kind: &str, payload: Value, headers: &[(&str, &str)]) -> Reply {
        let call = with(envelope(kind, payload), json!({"framework_id": self.id}));
        let headers = [&[JSON, ("Mesos-Stream-Id", &self.stream_id)], headers].concat();
        self.client
            .request(("POST", SCHEDULER), &headers, &call.to_string())
    }

    #[track_caller]
    pub(crate) fn call(&self, kind: &str, payload: Value) {
        let reply = self.post(kind, payload, &[]);
        assert_eq!((reply.status, &*reply.body), (202, ""), "{kind}");
    }

    /// Sets no filter.
    pub(crate) fn accept(&self, offer: &Value, operations: &[Value]) {
        let filters = json!({"refuse_seconds": 0});
        self.call(
            "ACCEPT",
            json!({"offer_ids": [offer["id"]], "operations": operations, "filters": filters}),
        );
    }

    pub(crate) fn decline(&self, offer: &Value, seconds: f64) {
        let filters = json!({"refuse_seconds": seconds});
        self.call(
            "DECLINE",
            json!({"offer_ids": [offer["id"]], "filters": filters}),
        );
    }

    pub(crate) fn acknowledge(&self, status: &Value) {
        let [agent, task, uuid] = ["agent_id", "task_id", "uuid"].map(|key| &status[key]);
        self.call(
            "ACKNOWLEDGE",
            json!({"agent_id": agent, "task_id": task, "uuid": uuid}),
        );
    }

    /// Reads one record. Returns false at the end of the stream.
    fn read(&mut self) -> bool {
        let Some(record) = self.stream.record().unwrap() else {
            return false;
        };
        let event: Value = serde_json::from_str(&record).unwrap();
        match event["offers"]["offers"].as_array() {
            Some(offers) => self
                .unread
                .extend(offers.iter().map(|offer| envelope("OFFER", offer.clone()))),
            None => self.unread.push(event),
        }
        true
    }

    /// The payload of the first unread event of this type that `matches`.
    #[track_caller]
    pub(crate) fn next_where(&mut self, kind: &str, matches: impl Fn(&Value) -> bool) -> Value {
        let (key, began) = (kind.to_lowercase(), Instant::now());
        loop {
            let is_wanted = |event: &Value| event["type"] == kind && matches(&event[&key]);
            if let Some(place) = self.unread.iter().position(is_wanted) {
                return self.unread.remove(place)[&key].take();
            }
            assert!(
                began.elapsed() < PATIENCE && self.read(),
                "no {kind} among {:?}",
                self.unread
            );
        }
    }

    #[track_caller]
    pub(crate) fn next(&mut self, kind: &str) -> Value {
        self.next_where(kind, |_| true)
    }

    #[track_caller]
    pub(crate) fn offer(&mut self) -> Value {
        self.next("OFFER")
    }

    /// The next status of a task, which is left unacknowledged.
    #[track_caller]
    pub(crate) fn status(&mut self, task: &str) -> Value {
        self.next_where("UPDATE", |update| update["status"]["task_id"] == id(task))["status"].take()
    }

    /// Reads and acknowledges the update with which a task reaches `state`.
    #[track_caller]
    pub(crate) fn expect(&mut self, task: &str, state: &str) {
        let status = self.status(task);
        assert_eq!(status["state"], state, "{status}");
        self.acknowledge(&status);
    }

    /// Launches a task on the next offer, and sees it run.
    pub(crate) fn run(&mut self, name: &str, resources: &str) {
        let offer = self.offer();
        self.accept(&offer, &[launch([task(name, &offer, resources)])]);
        self.expect(name, "TASK_RUNNING");
    }

    pub(crate) fn reconcile(&mut self, task: &str) -> Value {
        self.call("RECONCILE", json!({"tasks": [{"task_id": id(task)}]}));
        self.status(task)
    }

    /// Whether an unread event of this type has been sent by now.
    pub(crate) fn was_sent(&mut self, kind: &str) -> bool {
        self.reconcile("no such task");
        self.unread.iter().any(|event| event["type"] == kind)
    }

    /// The types of the unread events, other than heartbeats, up to the end of the stream.
    pub(crate) fn rest(&mut self) -> Vec<String> {
        let began = Instant::now();
        while self.read() {
            assert!(began.elapsed() < PATIENCE, "the stream goes on");
        }
        let kinds = self
            .unread
            .iter()
            .filter_map(|event| event["type"].as_str());
        kinds
            .filter(|kind| *kind != "HEARTBEAT")
            .map(String::from)
            .collect()
    }

    /// The kind of the reason that keeps most agents from it.
    pub(crate) fn obstacle(&self) -> Value {
        let path = format!("/explain?framework={}", self.name());
        self.client.get(&path)["findings"][0]["kind"].take()
    }
}
