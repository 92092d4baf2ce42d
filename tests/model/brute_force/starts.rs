//! An earmark's start, against trying every time at which a job ends.

use std::time::{Duration, Instant};

use apportion::Config;

use super::cluster::Work;
use super::draw::Draw;
use super::for_each_cluster;
use super::master::Master;
use crate::seeds;

fn timed_master(draw: &mut Draw) -> Master {
    let mut cluster = draw.cluster();
    cluster.limits.clear();
    cluster
        .guarantees
        .values_mut()
        .for_each(|guarantee| *guarantee = [0, 0]);
    for job in cluster.jobs.values_mut() {
        job.work = draw.timed(job.work.clone());
        job.has_run_long_enough = false;
    }
    Master::new(cluster, Config::default().save_up_after(Duration::ZERO))
}

fn earliest_start(master: &Master, work: &Work) -> Option<Instant> {
    let mut gone = Vec::new();
    let mut ends = master.ends().into_iter();
    let found = ends.find(|&(_, job)| {
        gone.push(job);
        master.cluster.without(&gone).could_start(work)
    });
    found.map(|(at, _)| at)
}

#[test]
fn a_start_is_the_earliest_that_there_is_and_backfill_never_delays_it() {
    let mut backfilled = 0;
    for_each_cluster(|draw| {
        let mut master = timed_master(draw);
        let work = draw.work();
        let work = draw.timed(work);
        let request = master.request(work.clone());
        master.round();
        if !master.waiting.contains_key(&request) {
            return;
        }
        let promised = master.expected_start(request);
        assert_eq!(
            promised,
            earliest_start(&master, &work),
            "{work:?} on {:?}",
            master.cluster
        );
        let Some(promised) = promised else {
            return;
        };
        while master.waiting.contains_key(&request) {
            assert!(
                master.now < promised,
                "G16: {work:?} on {:?}",
                master.cluster
            );
            let start = master.expected_start(request).unwrap();
            let later = draw.work();
            let later = draw.timed(later);
            let must_backfill =
                master.now + later.duration.unwrap() <= start && master.cluster.could_start(&later);
            let id = master.request(later.clone());
            master.round();
            assert!(
                !must_backfill || !master.waiting.contains_key(&id),
                "G12: {later:?} on {:?}",
                master.cluster
            );
            backfilled += usize::from(must_backfill);

            master.now = master.ends()[0].0;
            for (_, job) in master
                .ends()
                .into_iter()
                .filter(|&(at, _)| at == master.now)
                .collect::<Vec<_>>()
            {
                master.end(job);
            }
            master.round();
        }
    });
    assert!(backfilled > 0 || !seeds::are_many());
}
