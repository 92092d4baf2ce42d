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
