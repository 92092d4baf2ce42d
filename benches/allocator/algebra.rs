//! The arithmetic of resources, on a plain bag and on one with reservations.

use std::hint::black_box;

use apportion::Resources;
use criterion::Criterion;

const BAGS: [(&str, &str, &str); 2] = [
    (
        "plain",
        "cpus:24;mem:4096;disk:4096;ports:[31000-32000]",
        "cpus:1;mem:128;ports:[31000-31000]",
    ),
    (
        "reserved",
        "cpus:8;cpus(web):8;cpus(db):8;mem:2048;mem(web):2048;ports(web):[80-90,443-443];slots:{a,b,c}",
        "cpus(web):1;mem(web):128;ports(web):[85-85];slots:{b}",
    ),
];

pub(crate) fn bench(criterion: &mut Criterion) {
    for (name, text, part) in BAGS {
        let (whole, part): (Resources, Resources) = (text.parse().unwrap(), part.parse().unwrap());
        let rest = &whole - &part;
        criterion
            .benchmark_group(format!("resources/{name}"))
            .bench_function("parse", |b| b.iter(|| black_box(text).parse::<Resources>()))
            .bench_function("clone", |b| b.iter(|| black_box(&whole).clone()))
            .bench_function("contains", |b| b.iter(|| black_box(&whole).contains(&part)))
            .bench_function("subtract", |b| b.iter(|| black_box(&whole) - &part))
            .bench_function("add", |b| b.iter(|| black_box(&rest) + &part));
    }
}
