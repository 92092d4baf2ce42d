//! Task lists, through the library and through `apportion inspect --tasks`.
#![cfg(feature = "cli")]

use apportion::cluster::{Task, TaskList};
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const PODS: &str = include_str!("fixtures/pods.csv");

fn describe(task: &Task) -> String {
    let (arrival, duration) = (task.arrival().as_secs_f64(), task.duration().as_secs_f64());
    let models = task.gpu_models().join("|");
    format!(
        "{} {} [{models}] {arrival}+{duration} {}",
        task.name(),
        task.group(),
        task.resources()
    )
}

fn described(list: &TaskList) -> Vec<String> {
    list.tasks().iter().map(describe).collect()
}

#[test]
fn a_pod_list_gives_whole_gpus_models_times_and_groups() {
    let list = TaskList::parse(PODS, Some("QoS")).unwrap();
    let expected = [
        "pod-0 LS [] 0+3600 cpus:12; mem:16384; gpus:1",
        "pod-1 BE [T4|V100] 60+1800 cpus:6; mem:12288; gpus:1",
        "pod-2 BE [] 90+0 cpus:3.152",
        "pod-3 LS [V100] 7200+82800 cpus:32; mem:131072; gpus:8",
    ];
    assert_eq!(described(&list), expected);
    assert_eq!(list.rounded_gpu_tasks(), 1);
    let [note] = list.notes() else {
        panic!("{list:?}")
    };
    assert!(
        note.ends_with(r#": "pod_phase", "scheduled_time""#),
        "{note}"
    );
}

#[test]
fn a_sheet_written_by_hand_has_units_counts_and_dates() {
    let list = TaskList::parse(include_str!("fixtures/jobs.csv"), Some("team")).unwrap();
    let expected = [
        "etl-1 data [] 0+1800 cpus:2.5; mem:8192",
        "etl-2 data [] 0+1800 cpus:2.5; mem:8192",
        "etl-3 data [] 0+1800 cpus:2.5; mem:8192",
        "tune ml/vision [] 1800+7200 cpus:8; mem:32768; gpus:1",
    ];
    assert_eq!(described(&list), expected);
    assert_eq!(list.rounded_gpu_tasks(), 1);
}

#[test]
fn a_list_reads_the_same_however_it_was_saved() {
    let clean = TaskList::parse(PODS, Some("qos")).unwrap();
    for text in [
        format!("Trace\r\n\r\n{}", PODS.replace('\n', "\r\n")),
        PODS.replace(',', ";"),
        PODS.replace(',', "\t").replace("cpu_milli", "CPU Milli"),
        PODS.replace(",3600,", ",\"3,600\","),
    ] {
        assert_eq!(
            TaskList::parse(&text, Some("qos")).unwrap().tasks(),
            clean.tasks(),
            "{text}"
        );
    }
}

#[test]
fn times_have_many_spellings() {
    for (header, cell) in [
        ("duration", "5400"),
        ("duration", "1h 30m"),
        ("duration", "1.5h"),
        ("duration", "01:30:00"),
        ("Duration (min)", "90"),
        ("runtime_hours", "1.5"),
        ("duration_ms", "5400000"),
        ("start,end", "2024/02/29 23:00,2024-03-01T00:30:00Z"),
        ("submit_time,finish_time", "1700000000,1700005400"),
    ] {
        let list = TaskList::parse(&format!("cpus,{header}\n1,{cell}"), None).unwrap();
        assert_eq!(described(&list), ["task-1 * [] 0+5400 cpus:1"], "{header}");
    }
}

#[test]
fn guesses_are_noted() {
    let text = "cpus,gpu_model,arrival,duration,team\n1,T4,45429.375,1,Data Science\n1,,45429.5,1,\n0,,45429.5,1,a";
    let list = TaskList::parse(text, Some("team")).unwrap();
    let groups: Vec<_> = list
        .tasks()
        .iter()
        .map(|task| task.group().as_str())
        .collect();
    assert_eq!(groups, ["Data_Science", "*"]);
    let notes = list.notes().join("\n");
    for part in [
        "needs no GPU: line 2",
        "\"Data Science\"",
        "empty: line 3",
        "no resources: line 4",
        "(days)",
    ] {
        assert!(notes.contains(part), "{notes}");
    }
}

#[test]
fn errors_name_the_line_the_column_and_the_cause() {
    for (text, group_by, place, cause) in [
        (
            "cpus,mem\n1,1",
            None,
            "line 1",
            "needs the column `duration`",
        ),
        (
            "cpus,duration\n1,1",
            Some("team"),
            "line 1",
            "there are \"cpus\", \"duration\"",
        ),
        (
            "cpus,duration,team\n1,1,a//b",
            Some("team"),
            "line 2, column 3",
            "cannot be a role",
        ),
        (
            "cpus,duration\n1,",
            None,
            "line 2, column 2",
            "needs a duration",
        ),
        (
            "cpus,duration\n1,1:30",
            None,
            "line 2, column 2",
            "01:30:00",
        ),
        (
            "cpus,duration\n1,5M",
            None,
            "line 2, column 2",
            "minutes or months",
        ),
        (
            "cpus,duration\n1,1e30",
            None,
            "line 2, column 2",
            "too large",
        ),
        (
            "cpus;duration\n1;1.800",
            None,
            "line 2, column 2",
            "thousands separator",
        ),
        (
            "cpus,start,end\n1,9,5",
            None,
            "line 2, column 3",
            "before the arrival",
        ),
        (
            "cpus,start,end\n1,0,2024-01-01",
            None,
            "line 2, column 3",
            "both be dates",
        ),
        (
            "cpus,start,duration\n1,,5",
            None,
            "line 2, column 2",
            "gives no time",
        ),
        (
            "cpus,start,duration\n1,01/02/2024,5",
            None,
            "line 2, column 2",
            "2024-05-17",
        ),
        (
            "cpus,start,duration\n1,0,5\n1,2024-01-01,5",
            None,
            "line 3, column 2",
            "only dates",
        ),
        (
            "cpus,duration,count\n1,1,1e9",
            None,
            "line 2, column 3",
            "limit",
        ),
    ] {
        let message = TaskList::parse(text, group_by).unwrap_err().to_string();
        assert!(
            message.contains(place) && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn inspect_adds_a_list_up() {
    let args = ["inspect", "--tasks", "-", "--group-by", "qos", "--json"];
    let output = cargo_bin_cmd!("apportion")
        .args(args)
        .write_stdin(PODS)
        .output()
        .unwrap();
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        summary["total"],
        json!({"cpus": 53.152, "mem": 159_744, "disk": 0, "gpus": 10})
    );
    assert_eq!(
        (&summary["tasks"], &summary["groups"]),
        (&json!(4), &json!({"BE": 2, "LS": 2}))
    );
}
