//! Node lists in CSV.

use super::*;

#[test]
fn a_sheet_reads_the_same_however_it_was_saved() {
    let reversed = RACKS
        .lines()
        .map(|line| line.rsplit(',').collect::<Vec<_>>().join(",") + "\n");
    for text in [
        RACKS.replace('\n', "\r\n"),
        RACKS.replace('\n', "\r"),
        RACKS.replace('\n', "\n\n,,,\n"),
        RACKS.replace(',', "\t"),
        RACKS.replace(',', " , "),
        RACKS
            .replace(',', ";")
            .replace('.', ",")
            .replace("2048000", "2.048.000")
            .replace("10240", "10.240"),
        RACKS
            .replace("2048000", "\"2,048,000\"")
            .replace("64Gi", "64 GB"),
        RACKS.replace(
            "hostname,cpus,mem,disk,gpus",
            "Host Name,CPU cores,RAM (MiB),Disk size,No. of GPUs",
        ),
        format!("Our machines, cpus, and so on\n\n{RACKS}Total,287.25\nExported on Friday\n"),
        reversed.collect(),
    ] {
        assert_eq!(cluster(&text).agents(), cluster(RACKS).agents(), "{text}");
    }
}

#[test]
fn units_come_from_the_cell_or_else_the_header() {
    for (text, total) in [
        ("cpus,mem\n500m,1.5Gi", "cpus:0.5;mem:1536"),
        ("cpu_milli,Memory (GB)\n1500,64", "cpus:1.5;mem:65536"),
        ("vCPU,mem_gib\n4 cores,512Mi", "cpus:4;mem:512"),
        (
            "cpus,memory_bytes,disk\n1,1073741824,1G",
            "cpus:1;mem:1024;disk:953.674",
        ),
        (
            "cpus,ports\n1e1,\"80-80, 1000-2000\"",
            "cpus:10;ports:[80-80,1000-2000]",
        ),
    ] {
        assert_eq!(cluster(text).agents()[0].total(), &bag(total), "{text}");
    }
}

#[test]
fn what_is_ambiguous_is_refused_with_its_line_and_column() {
    for (text, place, cause) in [
        (
            "host,mem\r\n\r\na,512m",
            "line 3, column 2 (\"mem\")",
            "ambiguous unit",
        ),
        (
            "host;mem\ra;262.144",
            "line 2, column 2",
            "thousands separator",
        ),
        (
            "host,cpus\na,\"1,024\"",
            "line 2, column 2",
            "thousands separator",
        ),
        (
            "host,cpus\na,1,5",
            "line 2, column 3",
            "past the last header",
        ),
        ("host,cpus\na,-4", "line 2, column 2", "at least 0"),
        ("host,cpus\na,1e300", "line 2, column 2", "too large"),
        ("host,cpus\na,0.0001", "line 2, column 2", "too small"),
        ("host,gpus\na,0.5", "line 2, column 2", "whole number"),
        ("cpus,active\n1,perhaps", "line 2, column 2", "yes or no"),
        (
            "cpus,count\n1,2000001",
            "line 2, column 2",
            "limit of 2000000",
        ),
        ("cpus,remark\n1,\"open\n2,shut", "line 2", "never closed"),
        ("mem,RAM\n1,2", "line 1", "mean the same"),
        ("cpus,count\n9e15,2", "\"cpus\"", "too large to add up"),
    ] {
        assert_refused(text, &[place, cause]);
    }
}

#[test]
fn whatever_is_left_out_or_assumed_is_noted() {
    let read = cluster(
        "Machines\nhost,cpus,mem,owner,count\na,4,8,me,1\n#b,4,8Gi,me,1\nc,,1G,me\nd,,,me,1\ne,1,1Gi,me,0\nSum,9",
    );
    assert_eq!(
        read.agents().iter().map(Agent::id).collect::<Vec<_>>(),
        ["a", "c"]
    );
    for (reason, place) in [
        ("above the header", "line 1"),
        ("Very little memory", "line 3"),
        ("comment", "line 4"),
        ("read as 0", "line 5"),
        ("read as 1", "line 5"),
        ("Shorter than the header", "line 5"),
        ("powers of 1000", "\"mem\""),
        ("no resources", "line 6"),
        ("count is 0", "line 7"),
        ("totals", "line 8"),
    ] {
        assert_noted(&read, reason, place);
    }
}

#[test]
fn names_stay_text_and_ids_are_valid_and_distinct() {
    let read = cluster(
        "host,cpus,gpus,model\n<script>,1,1,1080\n=1+1,1,1,\u{1b}[2J\na/b,1\na_b,1\na_b-2,1\n..,1",
    );
    let names = |name: fn(&Agent) -> &str| read.agents().iter().map(name).collect::<Vec<_>>();
    assert_eq!(
        names(Agent::hostname),
        ["<script>", "=1+1", "a/b", "a_b", "a_b-2", ".."]
    );
    assert_eq!(
        names(Agent::id),
        ["<script>", "=1+1", "a_b", "a_b-2", "a_b-2-2", "_.."]
    );
    assert_eq!(
        read.agents()[0].attributes().first(GPU_MODEL),
        Some(&"1080".into())
    );
    assert!(!read.summary().to_string().contains('\u{1b}'));
}
