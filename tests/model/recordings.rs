//! The model itself must make the decisions that Mesos was recorded making.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::str::FromStr;
use std::time::Duration;

use apportion::{AgentInfo, Domain, Quota, Resources, Subject, Unavailability};
use serde_json::Value;

use crate::calls::{
    AgentCall, Call, Change, Comparison, Description, FrameworkCall, Label, Machine, Outcome, Rank,
    Settings, Step, Task, Test,
};
use crate::rules::Model;

/// An absent field reads as empty text.
fn parse<T: FromStr<Err: std::fmt::Debug>>(text: &Value) -> T {
    text.as_str().unwrap_or_default().parse().unwrap()
}

fn list<T>(array: &Value, read: impl Fn(&Value) -> T) -> Vec<T> {
    array.as_array().into_iter().flatten().map(read).collect()
}

fn by_role<T>(object: &Value, read: impl Fn(&Value) -> T) -> BTreeMap<apportion::Role, T> {
    let members = object.as_object().into_iter().flatten();
    (members.map(|(role, value)| (role.parse().unwrap(), read(value)))).collect()
}

fn bag(of: &Value) -> Resources {
    serde_json::from_value(of["resources"].clone()).unwrap()
}

fn label(text: &Value) -> Label {
    parse::<String>(text)[1..].parse().unwrap()
}

fn seconds(number: &Value) -> Option<Duration> {
    number.as_f64().map(Duration::from_secs_f64)
}

fn refusal(line: &Value) -> Duration {
    Duration::from_secs_f64(match line["refuse_seconds"].as_f64().unwrap() {
        ..0.0 => 5.0,
        seconds => seconds.min(365.0 * 24.0 * 3600.0),
    })
}

fn window(of: &Value) -> Option<Unavailability> {
    let start = seconds(&of["start"])?.as_nanos() as i64;
    Some(Unavailability::new(start, seconds(&of["duration"])))
}

fn amend(mut info: AgentInfo, line: &Value) -> AgentInfo {
    if let Some(names) = line.get("capabilities") {
        info = info.with_capabilities(list(names, parse));
    }
    if let Some(attributes) = line.get("attributes") {
        info = info.with_attributes(parse(attributes));
    }
    if let Some(domain) = line.get("domain") {
        let [region, zone] = ["region", "zone"].map(|key| parse::<String>(&domain[key]));
        info = info.with_domain(Domain::new(&region, &zone));
    }
    info
}

fn machine(line: &Value) -> Machine {
    let hostname: String = parse(line.get("hostname").unwrap_or(&line["id"]));
    Machine {
        total: bag(line),
        shares_gpus: false,
        info: amend(AgentInfo::new(&hostname), line),
        tasks: list(&line["used"], |used| Task {
            name: parse(&used["task"]),
            framework: parse(&used["framework"]),
            role: parse(&used["role"]),
            resources: bag(used),
            rank: Rank::default(),
            gpus: Vec::new(),
        }),
    }
}

fn test(fields: &Value) -> Test {
    let (name, value): (String, String) = (parse(&fields["test"]), parse(&fields["value"]));
    Test {
        subject: match fields["field"].as_str() {
            None => Subject::Attribute(parse(&fields["attribute"])),
            Some("region") => Subject::Region,
            Some("zone") => Subject::Zone,
            Some(_) => Subject::Hostname,
        },
        comparison: match name.trim_start_matches("not_") {
            "exists" => Comparison::Exists,
            "equals" => Comparison::Equals(value),
            _ => Comparison::Matches(value),
        },
        negated: name.starts_with("not_"),
    }
}

fn description(line: &Value) -> Description {
    let usual = Value::from(["MULTI_ROLE"]);
    Description {
        roles: list(&line["roles"], parse),
        capabilities: list(line.get("capabilities").unwrap_or(&usual), parse),
        suppressed: list(&line["suppressed"], parse).into_iter().collect(),
        minimums: by_role(&line["min_allocatable_resources"], |it| list(it, parse)),
        constraints: by_role(&line["constraints"], |it| list(it, |it| list(it, test))),
        tolerations: Vec::new(),
    }
}

fn operation(fields: &Value) -> Step {
    let change = match fields["type"].as_str().unwrap() {
        "launch" => return Step::Launch(parse(&fields["task"]), bag(fields)),
        "reserve" => Change::Reserve,
        "unreserve" => Change::Unreserve,
        "create" => Change::Create,
        _ => Change::Destroy,
    };
    Step::Change(change, bag(fields))
}

fn call(model: &Model, line: &Value) -> Call {
    let subject = ["id", "agent", "framework"]
        .iter()
        .find_map(|it| line.get(it));
    let name: String = subject.map(parse).unwrap_or_default();
    let agent = |call| Call::Agent(name.clone(), call);
    let framework = |call| Call::Framework(name.clone(), call);
    match line["op"].as_str().unwrap() {
        "add_agent" => agent(AgentCall::Add(machine(line))),
        "update_agent" if line.get("resources").is_some() => agent(AgentCall::Report(bag(line))),
        "update_agent" => agent(AgentCall::Describe(amend(
            model.agents[&name].info.clone(),
            line,
        ))),
        "deactivate_agent" => agent(AgentCall::SetActive(false)),
        "activate_agent" => agent(AgentCall::SetActive(true)),
        "remove_agent" => agent(AgentCall::Remove),
        "set_unavailability" => agent(AgentCall::SetUnavailability(window(line))),
        "add_framework" => framework(FrameworkCall::Add(
            description(line),
            line["active"] != false,
        )),
        "update_framework" => framework(FrameworkCall::Update(description(line))),
        "deactivate_framework" => framework(FrameworkCall::Deactivate),
        "activate_framework" => framework(FrameworkCall::Activate),
        "remove_framework" => framework(FrameworkCall::Remove),
        "suppress" => framework(FrameworkCall::Suppress(list(&line["roles"], parse))),
        "revive" => framework(FrameworkCall::Revive(list(&line["roles"], parse))),
        "set_weight" => Call::SetWeight(parse(&line["role"]), line["weight"].as_f64().unwrap()),
        "set_quota" => {
            let quota = Quota::default().with_guarantees(parse(&line["guarantees"]));
            Call::SetQuota(
                parse(&line["role"]),
                quota.with_limits(parse(&line["limits"])),
            )
        }
        "allocate" => Call::Round,
        "decline" => Call::Decline(label(&line["offer"]), refusal(line)),
        "accept" => {
            let steps = list(&line["operations"], operation);
            Call::Accept(vec![label(&line["offer"])], steps, refusal(line))
        }
        "finish" => Call::Finish(parse(&line["task"])),
        "advance" => Call::Advance(seconds(&line["seconds"]).unwrap()),
        "answer_inverse" => Call::AnswerInverse(label(&line["inverse_offer"]), refusal(line)),
        other => panic!("unknown op {other}"),
    }
}

fn check(path: &Path) {
    let text = fs::read_to_string(path).unwrap();
    let mut lines = text.lines().map(|it| Value::from_str(it).unwrap());
    let config = lines.next().unwrap();
    let settings = Settings {
        interval: seconds(&config["allocation_interval"]).unwrap(),
        offer_timeout: None,
        minimum: list(&config["min_allocatable_resources"], parse),
        filter_gpus: config["filter_gpu_resources"] == true,
        excluded: list(&config["excluded_names"], parse),
        region: config["domain"].get("region").map(parse),
        ..Settings::default()
    };
    let mut model = Model::new(settings, false);
    for (number, line) in (2..).zip(lines) {
        let outcome = model.apply(&call(&model, &line), &Outcome::default());
        let offers = list(&line["expect"], |it| {
            let key = (
                parse(&it["agent"]),
                parse(&it["framework"]),
                parse(&it["role"]),
            );
            (key, bag(it))
        });
        let inverse = list(&line["expect_inverse"], |it| {
            (
                (parse(&it["agent"]), parse(&it["framework"])),
                window(it).unwrap(),
            )
        });
        let expected = (
            false,
            offers.into_iter().collect(),
            inverse.into_iter().collect(),
        );
        let actual = (outcome.refused, outcome.offers, outcome.inverse_offers);
        assert_eq!(actual, expected, "{}, line {number}", path.display());
    }
}

#[test]
fn the_model_reproduces_every_recording() {
    let entries = |folder: &Path| fs::read_dir(folder).unwrap().map(|it| it.unwrap().path());
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conformance");
    let families = entries(&root).filter(|path| path.is_dir());
    let files: Vec<_> = families.flat_map(|family| entries(&family)).collect();
    assert!(files.len() >= 168);
    files.iter().for_each(|path| check(path));
}
