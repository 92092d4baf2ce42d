//! One framework of the load: it launches on some offers, and declines the rest without a filter.

use std::net::SocketAddr;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use hdrhistogram::Histogram;
use serde::Deserialize;

use crate::http::{Connection, JSON, PATIENCE, SCHEDULER};
use crate::{Phase, Progress, RESOURCES};

const OFFERS_PER_LAUNCH: u64 = 10;
const NO_FILTER: &str = r#""filters":{"refuse_seconds":0}"#;
const TASK: &str = concat!(
    r#""name":"load","command":{"value":"true"},"resources":["#,
    r#"{"name":"cpus","type":"SCALAR","scalar":{"value":1}},"#,
    r#"{"name":"mem","type":"SCALAR","scalar":{"value":128}}]"#,
);

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Event<'a> {
    r#type: &'a str,
    subscribed: Option<Subscribed<'a>>,
    offers: Option<Offers<'a>>,
    update: Option<Update<'a>>,
}

#[derive(Deserialize)]
struct Wrapped<T> {
    value: T,
}

#[derive(Deserialize)]
struct Subscribed<'a> {
    #[serde(borrow)]
    framework_id: Wrapped<&'a str>,
}

#[derive(Deserialize)]
struct Offers<'a> {
    #[serde(borrow)]
    offers: Vec<Offer<'a>>,
}

#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'a"))]
struct Offer<'a> {
    id: Wrapped<&'a str>,
    agent_id: Wrapped<&'a str>,
    resources: Vec<Resource<'a>>,
}

#[derive(Deserialize)]
struct Resource<'a> {
    name: &'a str,
    scalar: Option<Wrapped<f64>>,
}

#[derive(Deserialize)]
struct Update<'a> {
    #[serde(borrow)]
    status: Status<'a>,
}

#[derive(Deserialize)]
struct Status<'a> {
    task_id: Wrapped<&'a str>,
    agent_id: Wrapped<&'a str>,
    state: &'a str,
    uuid: Option<&'a str>,
}

impl Offer<'_> {
    fn amount(&self, name: &str) -> f64 {
        let named = self.resources.iter().filter(|each| each.name == name);
        named
            .filter_map(|each| Some(each.scalar.as_ref()?.value))
            .sum()
    }
}

pub(crate) struct Framework {
    stream: Connection,
    calls: Connection,
    id: String,
    stream_id: String,
    offers_seen: u64,
    /// In microseconds, of the calls made while measuring.
    pub(crate) latency: Histogram<u64>,
}

impl Framework {
    pub(crate) fn subscribe(address: SocketAddr, role: &str) -> Result<Self> {
        let info = format!(r#"{{"user":"load","name":"load","role":"{role}"}}"#);
        let call = format!(r#"{{"type":"SUBSCRIBE","subscribe":{{"framework_info":{info}}}}}"#);
        let mut stream = Connection::open(address)?;
        let reply = stream.request(("POST", SCHEDULER), &[JSON], &call)?;
        let first = stream.record()?.context("the stream is empty")?;
        let subscribed = serde_json::from_str::<Event<'_>>(&first)?.subscribed;
        Ok(Self {
            id: subscribed.context(first.clone())?.framework_id.value.into(),
            stream_id: reply
                .header("mesos-stream-id")
                .context("no stream id")?
                .into(),
            stream,
            calls: Connection::open(address)?,
            offers_seen: 0,
            latency: Histogram::new(3)?,
        })
    }

    /// Answers events until the master is killed.
    pub(crate) fn run(&mut self, progress: &Progress) -> Result<()> {
        let mut is_suppressed = false;
        loop {
            let record = match self.stream.record() {
                _ if progress.phase() == Phase::Done => return Ok(()),
                record => record?.context("the stream has ended")?,
            };
            let event: Event<'_> = serde_json::from_str(&record)?;
            if progress.phase() == Phase::Draining && !is_suppressed {
                self.call(progress, "SUPPRESS", "")?;
                is_suppressed = true;
            }
            match (event.offers, event.update) {
                (Some(Offers { offers }), _) => self.answer(progress, &offers)?,
                (_, Some(Update { status })) => self.acknowledge(progress, &status)?,
                _ => ensure!(event.r#type == "HEARTBEAT", "unexpected: {record}"),
            }
        }
    }

    /// Reads offers, and answers none, until they hold at least `wanted` of cpus, mem and disk.
    pub(crate) fn collect(&mut self, wanted: [f64; 3]) -> Result<[f64; 3]> {
        let (mut sums, began) = ([0.0; 3], Instant::now());
        while sums.iter().zip(wanted).any(|(sum, wanted)| *sum < wanted)
            && began.elapsed() < PATIENCE
        {
            let record = self.stream.record()?.context("the stream has ended")?;
            let event: Event<'_> = serde_json::from_str(&record)?;
            for offer in event.offers.iter().flat_map(|all| &all.offers) {
                for (sum, name) in sums.iter_mut().zip(RESOURCES) {
                    *sum += offer.amount(name);
                }
            }
        }
        Ok(sums)
    }

    fn answer(&mut self, progress: &Progress, offers: &[Offer<'_>]) -> Result<()> {
        let mut declined = Vec::new();
        for offer in offers {
            self.offers_seen += 1;
            let id = format!(r#"{{"value":"{}"}}"#, offer.id.value);
            let fits = offer.amount("cpus") >= 1.0 && offer.amount("mem") >= 128.0;
            if fits
                && self.offers_seen.is_multiple_of(OFFERS_PER_LAUNCH)
                && progress.phase() < Phase::Draining
            {
                let (number, agent) = (self.offers_seen, offer.agent_id.value);
                let task = format!(
                    r#"{{"task_id":{{"value":"t{number}"}},"agent_id":{{"value":"{agent}"}},{TASK}}}"#
                );
                let launch = format!(r#"{{"type":"LAUNCH","launch":{{"task_infos":[{task}]}}}}"#);
                progress.launched.add(1);
                self.call(
                    progress,
                    "ACCEPT",
                    &format!(r#""offer_ids":[{id}],"operations":[{launch}],{NO_FILTER}"#),
                )?;
            } else {
                declined.push(id);
            }
        }
        if !declined.is_empty() {
            let ids = declined.join(",");
            self.call(
                progress,
                "DECLINE",
                &format!(r#""offer_ids":[{ids}],{NO_FILTER}"#),
            )?;
        }
        progress.offers.add(offers.len());
        Ok(())
    }

    fn acknowledge(&mut self, progress: &Progress, status: &Status<'_>) -> Result<()> {
        let (task, agent) = (status.task_id.value, status.agent_id.value);
        let (Some(uuid), "TASK_RUNNING" | "TASK_FINISHED") = (status.uuid, status.state) else {
            bail!("task {task} is in the state {}", status.state);
        };
        let fields = format!(
            r#""agent_id":{{"value":"{agent}"}},"task_id":{{"value":"{task}"}},"uuid":"{uuid}""#
        );
        self.call(progress, "ACKNOWLEDGE", &fields)?;
        progress
            .finished
            .add(usize::from(status.state == "TASK_FINISHED"));
        Ok(())
    }

    fn call(&mut self, progress: &Progress, kind: &str, fields: &str) -> Result<()> {
        let (id, key) = (&self.id, kind.to_lowercase());
        let body = format!(
            r#"{{"framework_id":{{"value":"{id}"}},"type":"{kind}","{key}":{{{fields}}}}}"#
        );
        let (headers, began) = ([JSON, ("Mesos-Stream-Id", &self.stream_id)], Instant::now());
        let reply = self.calls.request(("POST", SCHEDULER), &headers, &body)?;
        ensure!(
            reply.status == 202,
            "{kind}: {} {}",
            reply.status,
            reply.body
        );
        if progress.phase() == Phase::Measuring {
            self.latency.record(began.elapsed().as_micros() as u64)?;
        }
        Ok(())
    }
}
