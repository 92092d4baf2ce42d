//! Quantities that parse obey their arithmetic, and text reads back from what it prints.
#![no_main]

use apportion::Quantities;

libfuzzer_sys::fuzz_target!(|text: &str| {
    let from_text = text.parse::<Quantities>().ok();
    for quantities in from_text.iter().chain(&serde_json::from_str(text).ok()) {
        let mut doubled = quantities.clone();
        doubled += quantities;
        assert!(doubled.covers(quantities) && quantities.saturating_sub(&doubled).is_empty());
    }
    if let Some(quantities) =
        from_text.filter(|read| read.iter().all(|(_, amount)| amount.to_f64() < 1e12))
    {
        assert_eq!(quantities.to_string().parse(), Ok(quantities));
    }
});
