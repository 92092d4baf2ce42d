//! Task lists, through the library and through `apportion inspect --tasks`.

use crate::files::{AgentKinds, Columns, Labels, Task, TaskList, TaskOptions};
use apportion::Resources;
use assert_cmd::cargo::cargo_bin_cmd;
use serde_json::{Value, json};

const PODS: &str = include_str!("../fixtures/pods.csv");

fn describe(task: &Task) -> String {
    let (arrival, duration) = (task.arrival().as_secs_f64(), task.duration().as_secs_f64());
    let models = task.selector().gpu_models.join("|");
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
        "pod-1 BE [T4|V100] 60+1795 cpus:6; mem:12288; gpus:1",
        "pod-2 BE [] 90+0 cpus:3.152",
        "pod-3 LS [V100] 7200+82799 cpus:32; mem:131072; gpus:8",
    ];
    assert_eq!(described(&list), expected);
    assert_eq!(list.rounded_gpu_tasks(), 1);
    assert!(list.notes().is_empty(), "{list:?}");
}

#[test]
fn a_sheet_written_by_hand_has_units_counts_and_dates() {
    let list = TaskList::parse(include_str!("../fixtures/jobs.csv"), Some("team")).unwrap();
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
    let text = "cpus,gpu_model,arrival,duration,team\n1,T4,5,1,Data Science\n1,,6,1,\n0,,6,1,a";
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

#[test]
fn dates_are_read_where_the_column_leaves_no_doubt() {
    for (start, end) in [
        ("17/05/2024 09:00", "17/05/2024 10:30"),
        ("5/12/2024 11:30 PM", "5/13/2024 1:00:00 AM"),
        ("12-05-2024 23:30", "13-05-2024 01:00"),
        ("01.02.2024 23:30", "02.02.2024 01:00"),
        ("17 May 2024", "17-May-2024 01:30"),
        ("\"January 7, 2024\"", "7 Jan 2024 01:30:00.000"),
        ("2024-05-17T09:00:00+02:00", "2024-05-17 08:30:00 UTC"),
        ("2024-05-17 09:00:00-07", "2024-05-17 23:00:00 +0530"),
    ] {
        let list = TaskList::parse(&format!("cpus,start,end\n1,{start},{end}"), None).unwrap();
        assert_eq!(described(&list), ["task-1 * [] 0+5400 cpus:1"], "{start}");
    }
    for (start, end, cause) in [
        ("01/02/2024", "02/02/2024", "--column start=start:dmy"),
        ("13/02/2024", "02/14/2024", "day or the month"),
        ("2024-05-17 09:00+02:00", "2024-05-17 10:00", "zone"),
        ("2024-05-17 09:00 CET", "2024-05-18", "not a date"),
        ("2024-02-30", "2024-05-18", "not a date"),
    ] {
        let error = TaskList::parse(&format!("cpus,start,end\n1,{start},{end}"), None).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
    }
}

fn read_with(text: &str, flags: &[&str], options: TaskOptions<'_>) -> TaskList {
    try_read_with(text, flags, options).unwrap()
}

fn try_read_with(text: &str, flags: &[&str], options: TaskOptions<'_>) -> Result<TaskList, String> {
    use clap::{Args, FromArgMatches};

    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    let command = Columns::augment_args(clap::Command::new("").no_binary_name(true));
    let columns = Columns::from_arg_matches(&command.get_matches_from(flags)).unwrap();
    let read = columns.read(None, Some(file.path()), options);
    read.map(|read| read.1.unwrap())
        .map_err(|error| error.to_string())
}

#[test]
fn the_user_can_say_the_order_of_day_and_month() {
    let text = "cpus,from,end\n1,01/02/2024,02/02/2024";
    for (flag, days) in [
        ("--column=arrival=from:dmy", 1),
        ("--column=arrival=from:mdy", 31),
    ] {
        let list = read_with(text, &[flag], TaskOptions::default());
        assert_eq!(list.tasks()[0].duration().as_secs(), days * 86_400);
    }
}

#[test]
fn open_times_reach_the_ends_of_the_list_and_queueing_is_not_running() {
    let text = "name,cpus,submit,start,end\na,1,,,50\nb,1,10,30,90\nc,1,20,40,";
    let expected = [
        "a * [] 0+50 cpus:1",
        "b * [] 10+60 cpus:1",
        "c * [] 20+50 cpus:1",
    ];
    assert_eq!(described(&TaskList::parse(text, None).unwrap()), expected);
}

#[test]
fn priority_preemptible_and_gang_are_read() {
    let text = "cpus,gpus,priority,preemptible,gang\n2,0.25,-3,yes,4\n1,1.5,,,";
    let options = TaskOptions {
        without_times: true,
        group_by: None,
    };
    let describe = |task: &Task| {
        format!(
            "{} x {}, {} {}",
            task.gang(),
            task.each_copy(),
            task.priority(),
            task.is_preemptible()
        )
    };
    assert_eq!(
        Vec::from_iter(read_with(text, &[], options).tasks().iter().map(describe)),
        [
            "4 x cpus:2; gpus:0.25, -3 true",
            "1 x cpus:1; gpus:2, 0 false"
        ]
    );
}

#[test]
fn jobs_on_several_nodes_or_wider_than_any_agent_are_gangs() {
    let copies = |task: &Task| format!("{} x {}", task.gang(), task.each_copy());
    let listed = TaskList::parse(
        include_str!("../fixtures/inputs/submit-and-start.csv"),
        None,
    )
    .unwrap();
    assert_eq!(copies(&listed.tasks()[2]), "2 x cpus:32; gpus:8");

    let jobs = TaskList::parse(include_str!("../fixtures/inputs/jobs.swf"), None).unwrap();
    for (total, agents, expected) in [
        ("cpus:16;mem:64", 1, "1 x cpus:16; mem:16"),
        ("cpus:8;mem:64", 2, "2 x cpus:8; mem:8"),
        ("cpus:6;mem:64", 3, "8 x cpus:2; mem:2"),
        ("cpus:6;mem:64", 2, "4 x cpus:4; mem:4"),
    ] {
        let mut kinds = AgentKinds::default();
        (0..agents)
            .for_each(|_| kinds.add(&total.parse::<Resources>().unwrap(), Labels::default()));
        let fitted = |list: &TaskList, task: usize| {
            copies(&list.fitted_to(&kinds, &kinds).unwrap().tasks()[task])
        };
        assert_eq!(fitted(&jobs, 1), expected);
        assert_eq!(fitted(&listed, 2), "2 x cpus:32; gpus:8");
    }
}

#[test]
fn a_time_limit_is_read_as_each_format_writes_it() {
    let read = |text: &str| {
        let list = try_read_with(text, &[], TaskOptions::default())?;
        Ok::<_, String>(list.tasks()[0].time_limit().map(|limit| limit.as_secs()))
    };
    let sheet = |header: &str, cell: &str| format!("name,cpus,duration,{header}\nt,1,5,{cell}");
    let sacct = |header: &str, cell: &str| {
        format!("JobID|AllocTRES|Elapsed|{header}\n1|cpu=1|00:00:05|{cell}")
    };
    for (text, expected) in [
        (sheet("time_limit", "90"), Some(90)),
        (sheet("Time limit (h)", "2"), Some(7200)),
        (sheet("time_limit", ""), None),
        (sacct("Timelimit", "1-00:00:00"), Some(86_400)),
        (sacct("Timelimit", "30:00"), Some(1800)),
        (sacct("TimelimitRaw", "30"), Some(1800)),
        (sacct("Timelimit", "UNLIMITED"), None),
        (sacct("Timelimit", "Partition_Limit"), None),
        (sacct("Timelimit", "00:00:00"), None),
        ("1 0 0 5 1 -1 -1 1 -1 -1 1 1 -1 -1 -1 -1 -1 -1".into(), None),
    ] {
        assert_eq!(read(&text), Ok(expected), "{text}");
    }
    for (cell, cause) in [
        ("0", "must be more than 0"),
        ("4000d", "3,650 days"),
        ("2024-05-17", "is a date"),
    ] {
        let error = read(&sheet("time_limit", cell)).unwrap_err();
        assert!(error.contains("line 2") && error.contains(cause), "{error}");
    }
}
