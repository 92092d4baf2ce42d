//! The HTML report.

use super::{Scratch, assert_mentions};

fn report(scratch: &Scratch, arguments: &str) -> String {
    scratch.stress(&format!("{arguments} --report out.html"));
    let page = scratch.read("out.html");
    for absent in ["<script", "src=", "href=", "url(", "@import", "NaN"] {
        assert!(!page.contains(absent), "{absent}");
    }
    // An SVG element that is left open hides all that follows it.
    for tag in ["path", "polyline", "circle", "rect"] {
        let opened = page.matches(&format!("<{tag} ")).count();
        let closed = page.matches(&format!("</{tag}>")).count();
        assert_eq!(opened, closed, "{tag}");
    }
    page
}

#[test]
fn a_run_gets_its_charts_with_units_and_a_sweep_its_scaling() {
    let page = report(
        &Scratch::with(&[]),
        "--workload cycle --agents 100,200 --frameworks 3 --threads 1,2 --rounds 3",
    );
    let charts = [
        "offers a second",
        "mean round (ms)",
        "latency (µs)",
        "% of the cluster",
        "dominant share",
        "role-2",
    ];
    assert_mentions(&page, &charts);
    assert_mentions(
        &page,
        &["By the size of the cluster", "By the number of threads"],
    );
}

#[test]
fn names_from_files_stay_text() {
    let tasks = "name,team,cpus,mem,arrival,duration\nfirst,<script>,24,64,0,5\n<script>alert(1)</script>&,<script>,24,64,0,5";
    let page = report(
        &Scratch::with(&[("tasks.csv", tasks)]),
        "--tasks tasks.csv --group-by team --agents 1",
    );
    assert_mentions(
        &page,
        &[
            "&lt;script&gt;alert(1)&lt;/script&gt;&amp;",
            "Shares per role",
            "simulated time (s)",
        ],
    );
}

#[test]
fn quotes_and_control_characters_in_names_stay_out_of_the_markup() {
    let tasks = "name,cpus,mem,arrival,duration\nfirst,24,64,0,5\nsay \"hi\"\u{1b}there,24,64,0,5";
    let page = report(
        &Scratch::with(&[("tasks.csv", tasks)]),
        "--tasks tasks.csv --agents 1",
    );
    assert_mentions(&page, &["say &quot;hi&quot; there"]);
}

#[test]
fn a_report_that_cannot_be_written_is_refused_before_the_run_and_spares_the_inputs() {
    let nodes = "hostname,cpus,mem\na,4,4096";
    let scratch = Scratch::with(&[("nodes.csv", nodes)]);
    assert_mentions(
        &scratch.run("stress --duration 1h --report absent/out.html", 2),
        &["absent/out.html"],
    );
    assert_mentions(
        &scratch.run("stress --cluster nodes.csv --report ./nodes.csv", 2),
        &["an input"],
    );
    assert_eq!(scratch.read("nodes.csv"), nodes);
}

#[cfg(target_os = "linux")]
#[test]
fn the_report_is_kept_when_the_summary_cannot_be_written() {
    let scratch = Scratch::with(&[]);
    let status = std::process::Command::new(env!("CARGO_BIN_EXE_apportion"))
        .current_dir(scratch.0.path())
        .args("stress --workload add --agents 5 --report out.html".split(' '))
        .stdout(std::fs::File::create("/dev/full").unwrap())
        .status();
    assert_eq!(status.unwrap().code(), Some(2));
    assert_mentions(&scratch.read("out.html"), &["</html>"]);
}

#[test]
fn a_sweep_says_first_what_was_run_and_marks_a_wait_that_never_ends() {
    let tasks = "cpus,duration,count\n8,10,3";
    let scratch = Scratch::with(&[("nodes", "host,cpus\na,4"), ("tasks", tasks), ("p", "")]);
    let page = report(
        &scratch,
        "--cluster nodes --tasks tasks --agents 1,2,4 --speedup 3 --policy none,p",
    );
    let (top, _) = page.split_once("<figure>").unwrap();
    assert_mentions(
        top,
        &["3 times as fast", "Agents: 1, 2, 4", "violations in all"],
    );
    assert_mentions(
        &page,
        &["<title>never</title>", "<h2>trace under p with pack"],
    );
}

#[test]
fn violations_are_added_up_and_seeds_give_a_spread() {
    let mut result = super::stress(
        "--workload cycle --agents 20,40 --frameworks 2 --threads 1 --rounds 2 --seed 1-2",
    );
    for (run, violations) in [(0, 2), (3, 5)] {
        result["runs"][run]["violations"] = violations.into();
        result["runs"][run]["offers_per_second"] = 1.into();
        result["runs"][run]["violation_examples"] = ["<given twice>"].into();
    }
    let page = result
        .to_string()
        .parse::<crate::stress::Results>()
        .unwrap()
        .to_html();
    assert_mentions(
        &page,
        &[
            "<div class=\"bad\"><b>7</b>violations in all",
            "&lt;given twice&gt;",
            "class=\"range\"",
        ],
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_small_run_after_a_large_one_has_no_figure_for_memory() {
    let scratch = Scratch::with(&[("tasks", "cpus,duration\n1,1")]);
    let result = scratch.stress("--tasks tasks --agents 4 --smallest-for max=0s");
    let has_memory = |run: usize| result["runs"][run]["peak_rss_bytes"].is_number();
    assert_eq!([0, 1, 2].map(has_memory), [false, false, true]);
}
