//! The ops and fields for requests: each reaches the allocator, and each expectation can fail.

use super::{Run, run};

/// Runs `lines` with two agents in one rack and a third in another, and a framework that suppresses.
fn with_config(config: &str, lines: &str) -> Run {
    run(
        &["-", "--record"],
        format!(
            r#"{{"op":"config"{config}}}
{{"op":"add_agent","id":"a1","resources":"cpus:2;ports:[80-89]","attributes":"rack:r1;gen:1"}}
{{"op":"add_agent","id":"a2","resources":"cpus:3","attributes":"rack:r1;gen:2"}}
{{"op":"add_agent","id":"a3","resources":"cpus:4","attributes":"rack:r2;gen:3"}}
{{"op":"add_framework","id":"f","roles":["w"],"suppressed":["w"]}}
{lines}"#
        ),
    )
}

fn request(id: &str, fields: &str) -> String {
    format!(r#"{{"op":"request","id":"{id}","framework":"f","role":"w",{fields}}}"#)
}

/// The last line as it is recorded.
fn last_line(run: &Run) -> serde_json::Value {
    run.assert_passed();
    serde_json::from_str(run.out.lines().last().unwrap()).unwrap()
}

#[test]
fn each_field_of_a_request_changes_its_offers() {
    for (config, fields, expected) in [
        ("", r#""count":1"#, "a1 cpus:1"),
        (r#","placement":"Spread""#, r#""count":1"#, "a3 cpus:1"),
        ("", r#""count":3"#, "a1 cpus:2, a2 cpus:1"),
        ("", r#""ports":2"#, "a1 cpus:1;ports:[80-81]"),
        (
            "",
            r#""constraints":[[{"attribute":"gen","test":"equals","value":"2"}]]"#,
            "a2 cpus:1",
        ),
        ("", r#""count":10,"gang":true"#, ""),
        (
            "",
            r#""count":5,"gang":true,"same":"rack""#,
            "a1 cpus:2, a2 cpus:3",
        ),
        ("", r#""count":6,"gang":true,"same":"rack""#, ""),
        (
            "",
            r#""count":2,"gang":true,"apart":"rack""#,
            "a1 cpus:1, a3 cpus:1",
        ),
    ] {
        let request = request("r", &format!(r#""resources":"cpus:1",{fields}"#));
        let line = last_line(&with_config(
            config,
            &format!("{request}\n{{\"op\":\"allocate\"}}"),
        ));
        let offers = line["expect"].as_array().unwrap().iter().map(|offer| {
            assert_eq!(offer["request"], "r");
            format!("{} {}", offer["agent"], offer["resources"]).replace('"', "")
        });
        assert_eq!(offers.collect::<Vec<_>>().join(", "), expected, "{fields}");
    }
}

#[test]
fn an_offer_is_held_to_the_request_that_it_names() {
    let requests =
        request("r", r#""resources":"cpus:1""#) + "\n" + &request("s", r#""resources":"cpus:1""#);
    let expecting = |first: &str, second: &str| {
        let offer = r#""framework":"f","role":"w","agent":"a1","resources":"cpus:1""#;
        let round =
            format!(r#"{{"op":"allocate","expect":[{{{offer}{first}}},{{{offer}{second}}}]}}"#);
        with_config("", &format!("{requests}\n{round}"))
    };
    expecting("", r#","request":"r""#).assert_passed();
    expecting(r#","request":"r""#, r#","request":"r""#).assert_failed(1, "for request s");
}

#[test]
fn a_withdrawn_request_loses_its_offer_and_frees_its_id() {
    let (first, again) = (
        request("r", r#""resources":"cpus:4""#),
        request(
            "r",
            r#""resources":"cpus:4","refused":"already_registered""#,
        ),
    );
    with_config(
        "",
        &format!(
            r#"{first}
{again}
{{"op":"allocate"}}
{{"op":"withdraw","request":"r"}}
{{"op":"allocate","expect":[],"expect_rescinds":[{{"offer":"o1","cause":"request_ended"}}]}}
{{"op":"withdraw","request":"r"}}
{{"op":"withdraw","request":"typo","refused":"unknown_name"}}
{first}"#
        ),
    )
    .assert_passed();
}

#[test]
fn evictions_are_recorded_and_checked() {
    let expecting = |fields: &str| {
        let task = |name, rank| {
            format!(r#"{{"task":"{name}","framework":"f","role":"w","resources":"cpus:5",{rank}}}"#)
        };
        let used = [
            task("kept", r#""preemptible":true,"priority":3"#),
            task("g1", r#""preemptible":true,"gang":"g""#),
            task("g2", r#""preemptible":true,"gang":"g""#),
        ];
        let agent = format!(
            r#"{{"op":"add_agent","id":"big","resources":"cpus:15","used":[{}]}}"#,
            used.join(",")
        );
        let request = request("r", r#""resources":"cpus:5","priority":2"#);
        with_config(
            "",
            &format!("{agent}\n{request}\n{{\"op\":\"allocate\"{fields}}}"),
        )
    };
    assert_eq!(
        last_line(&expecting(""))["expect_evictions"].to_string(),
        r#"["g1","g2"]"#
    );
    expecting(r#","expect_evictions":["g2","g1"]"#).assert_passed();
    expecting(r#","expect":[]"#).assert_failed(1, "the evictions differ");
    expecting(r#","expect_evictions":["kept"]"#).assert_failed(1, "the evictions differ");
}

#[test]
fn a_gang_is_accepted_whole() {
    let gang = request("r", r#""resources":"cpus:3","count":2,"gang":true"#);
    let part = |offer, cpus| {
        format!(
            r#"{{"offer":"{offer}","operations":[{{"type":"launch","task":"on-{offer}","resources":"cpus:{cpus}"}}]}}"#
        )
    };
    let accepting = |parts: &[String], rest: &str| {
        let accept = format!(
            r#"{{"op":"accept_all","offers":[{}]{rest}}}"#,
            parts.join(",")
        );
        with_config("", &format!("{gang}\n{{\"op\":\"allocate\"}}\n{accept}")).assert_passed();
    };
    accepting(&[], r#","refused":"invalid""#);
    accepting(&[part("o1", 3)], r#","refused":"part_of_gang""#);
    accepting(
        &[part("o1", 3), part("o2", 4)],
        r#","refused":"operation_failed""#,
    );
    // Each name goes to its own task, whatever the order of the offers.
    let rest = format!(
        "}}\n{}\n{}\n{}",
        r#"{"op":"finish","task":"on-o2"}"#,
        request("s", r#""resources":"cpus:3""#),
        r#"{"op":"allocate","expect":[{"framework":"f","role":"w","agent":"a3","resources":"cpus:3"}]"#
    );
    accepting(&[part("o2", 3), part("o1", 3)], &rest);
}

#[test]
fn parts_of_a_gpu_lie_on_the_devices_that_they_name() {
    for (second_device, offers) in [(0, 1), (1, 0)] {
        let part = |name, device| {
            format!(
                r#"{{"task":"{name}","framework":"f","role":"w","resources":"gpus:0.5","gpu":{device}}}"#
            )
        };
        let used = [part("t1", 0), part("t2", second_device)].join(",");
        let agent = format!(
            r#"{{"op":"add_agent","id":"g","resources":"gpus:2","share_gpus":true,"used":[{used}]}}"#
        );
        let request = request("r", r#""resources":"gpus:1""#);
        let line = last_line(&with_config(
            "",
            &format!("{agent}\n{request}\n{{\"op\":\"allocate\"}}"),
        ));
        assert_eq!(line["expect"].as_array().unwrap().len(), offers);
    }
}

#[test]
fn a_request_is_explained() {
    let request = request("r", r#""resources":"cpus:5""#);
    let explaining =
        |fields| with_config("", &format!("{request}\n{{\"op\":\"explain\"{fields}}}"));
    assert_eq!(
        last_line(&explaining(r#","request":"r""#))["expect"][0]["agents"],
        3
    );
    explaining("").assert_failed(2, "either a `framework` or a `request`");
    explaining(r#","request":"r","framework":"f""#).assert_failed(2, "either");
}

#[test]
fn a_request_saves_up_after_the_time_that_is_set() {
    let text = include_str!("../scenarios/requests/large-task-saves-up.jsonl");
    let patient = text.replacen(
        r#""op":"config""#,
        r#""op":"config","save_up_after":100"#,
        1,
    );
    run(&["-"], patient).assert_failed(1, "for request rs");
}

#[test]
fn an_explanation_uses_the_names_of_the_scenario() {
    let victim = request("low", r#""resources":"cpus:4","preemptible":true"#);
    let evictor = request("high", r#""resources":"cpus:4","priority":1"#);
    let lines = format!(
        r#"{{"op":"config"}}
{{"op":"add_agent","id":"a1","resources":"cpus:4"}}
{{"op":"add_framework","id":"f","roles":["w"],"suppressed":["w"]}}
{victim}
{{"op":"allocate"}}
{{"op":"accept","offer":"o1","operations":[{{"type":"launch","task":"training","resources":"cpus:4"}}]}}
{evictor}
{{"op":"allocate"}}
{{"op":"explain","request":"high"}}"#
    );
    let run = run(&["-"], lines);
    assert!(
        run.out.contains("waits for evicted tasks to end: training"),
        "{}",
        run.out
    );
}

#[test]
fn an_expected_start_is_on_the_scenarios_clock_as_maintenance_is() {
    let with = |expectation: &str| {
        let wide = request("wide", r#""resources":"cpus:4","duration":600"#);
        let lines = format!(
            r#"{{"op":"set_unavailability","agent":"a3","start":500,"duration":100}}
{wide}
{{"op":"allocate","expect":[]}}
{{"op":"explain","request":"wide"{expectation}}}"#
        );
        with_config(r#","save_up_after":0"#, &lines)
    };
    assert_eq!(last_line(&with(""))["expect_start"], 600.0);
    with(r#","expect_start":600"#).assert_passed();
    let wrong = with(r#","expect_start":599"#);
    assert!(format!("{}{}", wrong.out, wrong.errors).contains("but it is 600 s"));
}
