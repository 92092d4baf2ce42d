//! A bag that parses obeys the algebra and reads back from what it prints.
#![no_main]

use apportion::{ReservationForm, Resources, Role};

/// JSON carries amounts as floats, which hold thousandths exactly only this far.
const EXACT_MILLIS: i64 = 1_000_000_000_000_000;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let declared = Resources::parse_declared(text, &Role::default());
    let message = serde_json::from_str::<Resources>(text);
    let Ok(bag) = text.parse::<Resources>() else {
        assert!(declared.is_err());
        return;
    };
    assert!(declared.is_err() || declared.as_ref() == Ok(&bag));
    if text.starts_with('[')
        && let Ok(message) = message
    {
        assert_eq!(message, bag);
    }
    assert!(!bag.to_string().is_empty());
    assert!((&bag + &bag).contains(&bag) && (&bag - &bag.clone()).is_empty());
    assert_eq!(bag.iter().collect::<Resources>(), bag);
    if bag
        .quantities()
        .iter()
        .all(|(_, amount)| amount.millis() < EXACT_MILLIS)
    {
        for form in [ReservationForm::Stack, ReservationForm::Both] {
            let json = serde_json::to_string(&bag.in_form(form)).unwrap();
            assert_eq!(serde_json::from_str::<Resources>(&json).unwrap(), bag);
        }
    }
});
