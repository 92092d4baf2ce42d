//! The text and JSON syntax of resources, roles, quantities and attributes, and their limits.

use apportion::{
    Attribute, AttributeValue, Attributes, Quantities, Ranges, ResourceError, Resources, Role,
    Scalar, limits,
};

fn bag(text: &str) -> Resources {
    text.parse().unwrap()
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug, E: ToString>(result: Result<T, E>, cause: &str) {
    let message = result.unwrap_err().to_string();
    assert!(message.contains(cause), "{message}");
}

fn repeated(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

#[test]
fn amounts_are_exact_thousandths() {
    assert_eq!(bag("cpus:0.7;cpus:0.1"), bag("cpus:0.8"));
    assert_eq!(bag("cpus:1.5123").scalar("cpus").millis(), 1512);
    assert_eq!(
        Scalar::from_millis(1118).to_f64().to_string(),
        "1.1179999999999999"
    );
    let shown = [0, 100_000, 1118, -500].map(|millis| Scalar::from_millis(millis).to_string());
    assert_eq!(shown, ["0", "100", "1.118", "-0.5"]);
}

#[test]
fn sums_saturate() {
    let huge = bag("cpus:9e15;x:9e15");
    let sum = &huge + &huge;
    assert_eq!(
        [sum.scalar("cpus").millis(), sum.scalar("x").millis()],
        [i64::MAX; 2]
    );
    let all = Ranges::from(0..=u64::MAX);
    assert_eq!(all.count(), u64::MAX);
    assert_eq!(
        all.difference(&Ranges::from(1..=u64::MAX)),
        Ranges::from(0..=0)
    );
}

#[test]
fn text_errors_name_the_item_and_the_cause() {
    for (item, cause) in [
        ("mem:4GB", "without a unit"),
        ("mem", "name:value"),
        ("mem:0.0004", "at least 0.001"),
        ("mem:1e18", "too large"),
        ("mem(a//b):1", "//"),
        ("mem(a:1", "name(role):value"),
        ("ports:[9-1]", "ends before it begins"),
        ("ports:[80]", "443-443"),
        ("ports:[1-2", "brackets"),
        ("slots:{a,a}", "twice"),
    ] {
        let result = format!("cpus:1;{item}").parse::<Resources>();
        assert_refused(result.clone(), item);
        assert_refused(result, cause);
    }
}

#[test]
fn declared_resources_take_the_default_role_and_one_kind_for_each_name() {
    let web = Role::new("web").unwrap();
    assert_eq!(
        Resources::parse_declared("cpus:1;mem(*):2", &web),
        Ok(bag("cpus(web):1;mem:2"))
    );
    assert_refused(
        Resources::parse_declared("x:1;x(a):{b}", &web),
        "another kind",
    );
    assert_eq!(
        Resources::parse_declared("x:0;x(*):{b}", &web),
        Ok(bag("x:{b}"))
    );
}

#[test]
fn text_is_offered_only_when_it_says_everything() {
    let text = "cpus:2;ports:[1-2,4-4];mem(web):0.5;slots:{a,b}";
    assert_eq!(bag(text).to_text().as_deref(), Some(text));
    assert_eq!(bag(text).as_revocable().to_text(), None);
    assert_eq!(
        (bag("").to_text().as_deref(), bag("").to_string().as_str()),
        (Some(""), "{}")
    );
}

#[test]
fn roles_form_a_tree() {
    let role = |name| Role::new(name).unwrap();
    assert_eq!(role("a/b/c").parent(), Some(role("a/b")));
    assert_eq!(role("a").parent(), None);
    assert!(role("a/b").is_within(&role("a")) && role("a").is_within(&role("a")));
    assert!(!role("ab").is_within(&role("a")) && !role("a").is_within(&Role::default()));
    for name in [
        "", "/a", "a/", "a/*", "*/a", "a/..", ".", "a/-b", "a b", "a\u{7f}",
    ] {
        assert!(Role::new(name).is_err(), "{name:?}");
    }
}

#[test]
fn quantities_keep_zeros_until_a_subtraction() {
    let quantities = |text: &str| text.parse::<Quantities>().unwrap();
    let mut limits = quantities("mem:512; gpus:0;cpus:2");
    assert_eq!(limits.to_string(), "cpus:2;gpus:0;mem:512");
    assert_eq!(
        (limits.get("gpus"), limits.get("disk")),
        (Some(Scalar::ZERO), None)
    );
    assert_eq!(
        limits.saturating_sub(&quantities("cpus:3;mem:12;x:1")),
        quantities("mem:500")
    );
    assert!(limits.covers(&quantities("cpus:2;x:0")) && !limits.covers(&quantities("x:0.001")));
    limits += &quantities("cpus:1;a:1");
    assert_eq!(
        limits.with("mem", Scalar::from_units(1)),
        quantities("a:1;cpus:3;gpus:0;mem:1")
    );
    assert_refused("cpus(a):1".parse::<Quantities>(), "no role");
    assert_refused("ports:[1-2]".parse::<Quantities>(), "expected a number");
}

#[test]
fn attributes_compare_by_length_and_members() {
    let attributes = |text: &str| text.parse::<Attributes>().unwrap();
    let list = attributes("rack:r:1\ngen:2;gen:[1-3];low:-1");
    assert_eq!(list.to_string(), "rack=r:1; gen=2; gen=[1-3]; low=-1");
    assert_eq!(
        list.first("gen"),
        Some(&AttributeValue::Scalar(Scalar::from_units(2)))
    );
    assert_eq!(attributes(&list.to_text().unwrap()), list);
    assert_eq!(attributes("a:1;a:1;b:2"), attributes("b:2;a:1;b:2"));
    assert_ne!(attributes("a:1;a:1"), attributes("a:1"));
    assert_eq!(
        list.with(Attribute::new("model", "Tesla T4").unwrap())
            .to_text(),
        None
    );
    for (text, cause) in [
        ("a:{x}", "set"),
        ("a:", "missing"),
        (":x", "empty"),
        ("a", "name:value"),
    ] {
        assert_refused(text.parse::<Attributes>(), cause);
    }
}

#[test]
fn input_is_taken_up_to_each_limit_and_refused_past_it() {
    type Read = fn(usize) -> Result<(), ResourceError>;
    fn resources(text: String) -> Result<(), ResourceError> {
        text.parse::<Resources>().map(drop)
    }
    let cases: [(usize, Read); 8] = [
        (limits::MAX_ROLE_DEPTH, |n| {
            Role::new(&repeated(n, "/", |_| "a".into())).map(drop)
        }),
        (limits::MAX_NAME_BYTES, |n| {
            Role::new(&"a".repeat(n)).map(drop)
        }),
        (limits::MAX_NAME_BYTES, |n| resources("a".repeat(n) + ":1")),
        (limits::MAX_STRING_BYTES, |n| {
            resources(format!("a:{{{}}}", "x".repeat(n)))
        }),
        (limits::MAX_ENTRIES, |n| {
            resources(repeated(n, ";", |i| format!("r{i}:1")))
        }),
        (limits::MAX_RANGES, |n| {
            resources(format!(
                "a:[1-1];b:[{}]",
                repeated(n - 1, ",", |i| format!("{0}-{0}", 2 * i))
            ))
        }),
        (limits::MAX_SET_ITEMS, |n| {
            resources(format!("a:{{{}}}", repeated(n, ",", |i| i.to_string())))
        }),
        (limits::MAX_ATTRIBUTES, |n| {
            "a:1;".repeat(n).parse::<Attributes>().map(drop)
        }),
    ];
    for (limit, read) in cases {
        assert_eq!(read(limit), Ok(()));
        assert!(
            matches!(read(limit + 1), Err(ResourceError::OverLimit { .. })),
            "{limit}"
        );
    }
    assert_refused(
        resources(";".repeat(limits::MAX_TEXT_BYTES + 1)),
        "bytes of text",
    );
}

#[cfg(not(feature = "serde"))]
#[test]
fn json_names_the_feature_that_it_needs() {
    assert_refused(
        r#"[{"name":"cpus","type":"SCALAR","scalar":{"value":1}}]"#.parse::<Resources>(),
        "`serde`",
    );
}

#[cfg(feature = "serde")]
mod json {
    use apportion::ReservationForm;
    use serde_json::{Value, from_value, json, to_value};

    use super::*;

    fn disk(extra: Value) -> Value {
        let mut entry = json!({"name": "disk", "type": "SCALAR", "scalar": {"value": 1.5}});
        entry
            .as_object_mut()
            .unwrap()
            .extend(extra.as_object().unwrap().clone());
        json!([entry])
    }

    fn read(extra: Value) -> Result<Resources, serde_json::Error> {
        from_value(disk(extra))
    }

    #[test]
    fn reservations_are_written_in_each_form() {
        let stack = json!([{"type": "DYNAMIC", "role": "db", "principal": "ops"}]);
        let forms = [
            (ReservationForm::Stack, json!({"reservations": stack})),
            (
                ReservationForm::Legacy,
                json!({"role": "db", "reservation": {"principal": "ops"}}),
            ),
            (
                ReservationForm::Both,
                json!({"role": "db", "reservation": {"principal": "ops"}, "reservations": stack}),
            ),
        ];
        let reserved = read(forms[0].1.clone()).unwrap();
        for (form, extra) in forms {
            assert_eq!(
                to_value(reserved.in_form(form)).unwrap(),
                disk(extra.clone())
            );
            assert_eq!(read(extra).unwrap(), reserved);
        }
        let unreserved = to_value(bag("disk:1.5").in_form(ReservationForm::Legacy));
        assert_eq!(unreserved.unwrap(), disk(json!({"role": "*"})));
    }

    #[test]
    fn forms_that_disagree_are_refused_in_messages_and_settled_by_the_stack_in_text() {
        let (fixed, dynamic) = (
            json!({"type": "STATIC", "role": "a"}),
            json!({"type": "DYNAMIC", "role": "a/b"}),
        );
        for (extra, cause) in [
            (json!({"role": "b", "reservations": [fixed]}), "disagree"),
            (
                json!({"role": "a", "reservation": {}, "reservations": [fixed]}),
                "disagree",
            ),
            (
                json!({"role": "a/b", "reservations": [dynamic]}),
                "disagree",
            ),
            (
                json!({"role": "a/b", "reservations": [fixed, dynamic]}),
                "refined",
            ),
            (
                json!({"role": "a", "reservation": {"role": "a"}}),
                "type or a role",
            ),
            (json!({"reservation": {}}), "role `*`"),
        ] {
            assert_refused(read(extra), cause);
        }
        assert_eq!(
            bag(&disk(json!({"role": "b", "reservations": [fixed]})).to_string()),
            bag("disk(a):1.5")
        );
    }

    #[test]
    fn clients_may_send_nulls_strings_and_unknown_keys() {
        let sent = disk(
            json!({"scalar": {"value": "2", "unit": 1}, "role": null, "ranges": null, "revocable": null}),
        );
        assert_eq!(
            from_value::<Resources>(sent.clone()).unwrap(),
            bag("disk:2")
        );
        assert_refused(Resources::deserialize_strict(sent), "0.scalar.unit");
    }

    #[test]
    fn ranges_may_not_overlap_in_any_order() {
        let ports = |ranges| {
            from_value::<Resources>(
                json!([{"name": "ports", "type": "RANGES", "ranges": {"range": ranges}}]),
            )
        };
        assert_refused(
            ports(json!([{"begin": 5, "end": 9}, {"begin": 1, "end": 6}])),
            "two ranges",
        );
        assert_refused(ports(json!([{"begin": 1.5, "end": 9}])), "1.5");
        assert_eq!(
            ports(json!([{"begin": "5", "end": 9.0}, {"begin": 1, "end": 4}])).unwrap(),
            bag("ports:[1-9]")
        );
    }

    #[test]
    fn a_whole_disk_contains_neither_a_part_nor_two_of_itself() {
        let mount = json!({"source": {"type": "MOUNT", "mount": {"root": "/m"}}});
        let whole = read(json!({"disk": mount})).unwrap();
        assert!(!whole.contains(&(&whole + &whole)));
        assert!(!whole.overlaps(&read(json!({"disk": mount, "scalar": {"value": 1}})).unwrap()));
        assert_eq!(
            (&whole + &whole).to_string(),
            "disk[MOUNT:/m]:1.5; disk[MOUNT:/m]:1.5"
        );
    }

    #[test]
    fn a_shared_volume_shows_its_copies_and_counts_once() {
        let labels = json!({"labels": [{"key": "k2"}, {"key": "k", "value": "v"}]});
        let volume = read(json!({
            "reservations": [{"type": "STATIC", "role": "a"}, {"type": "DYNAMIC", "role": "a/b", "principal": "p", "labels": labels}],
            "disk": {"persistence": {"id": "v"}, "volume": {"container_path": "d", "mode": "RW"}, "source": {"type": "MOUNT", "id": "i"}},
            "shared": {},
            "allocation_info": {"role": "a/b"},
        }));
        let volume = volume.unwrap();
        let twice = &volume + &volume;
        assert_eq!(
            twice.to_string(),
            "disk(allocated: a/b)(reservations: [(STATIC,a),(DYNAMIC,a/b,p,{k: v, k2})])[MOUNT(,i,),v:d]<SHARED>:1.5<2>"
        );
        assert_eq!(
            (twice.iter().count(), twice.scalar("disk").millis()),
            (2, 1500)
        );
    }

    #[test]
    fn an_agent_cannot_declare_what_operations_make() {
        let declare = |extra| Resources::parse_declared(&disk(extra).to_string(), &Role::default());
        assert_refused(declare(json!({"revocable": {}})), "revocable");
        assert_refused(declare(json!({"role": "a", "reservation": {}})), "dynamic");
        assert_refused(
            declare(json!({"disk": {"persistence": {"id": "v"}}})),
            "persistent",
        );
        assert_eq!(
            declare(json!({"revocable": {}, "scalar": {"value": 0}})),
            Ok(Resources::new())
        );
    }

    #[test]
    fn deep_nesting_and_many_labels_are_refused() {
        let nested = "[".repeat(100_000) + &"]".repeat(100_000);
        assert_refused(nested.parse::<Resources>(), "cannot read");
        let labels = vec![json!({"key": "k"}); limits::MAX_LABELS + 1];
        assert_refused(
            read(json!({"role": "a", "reservation": {"labels": {"labels": labels}}})),
            "too many labels",
        );
    }

    #[test]
    fn attributes_and_quantities_have_json_forms() {
        let attributes: Attributes = "rack:r1;gen:2".parse().unwrap();
        let expected = json!([
            {"name": "rack", "type": "TEXT", "text": {"value": "r1"}},
            {"name": "gen", "type": "SCALAR", "scalar": {"value": 2.0}},
        ]);
        assert_eq!(to_value(&attributes).unwrap(), expected);
        assert_eq!(from_value::<Attributes>(expected).unwrap(), attributes);
        let quantities: Quantities = from_value(json!("cpus:1.118;mem:0")).unwrap();
        assert_eq!(
            to_value(&quantities).unwrap(),
            json!({"cpus": 1.118, "mem": 0})
        );
        assert_eq!(
            from_value::<Quantities>(json!({"mem": 0, "cpus": 1.118})).unwrap(),
            quantities
        );
    }
}
