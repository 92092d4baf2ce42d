//! Attributes that parse read back from JSON.
#![no_main]

use apportion::{AttributeValue, Attributes};

libfuzzer_sys::fuzz_target!(|text: &str| {
    for attributes in [
        text.parse::<Attributes>().ok(),
        serde_json::from_str(text).ok(),
    ]
    .into_iter()
    .flatten()
    {
        let is_exact = attributes.iter().all(|attribute| match attribute.value() {
            AttributeValue::Scalar(number) => number.to_f64() < 1e12,
            _ => true,
        });
        if is_exact {
            let json = serde_json::to_string(&attributes).unwrap();
            assert_eq!(
                serde_json::from_str::<Attributes>(&json).unwrap(),
                attributes
            );
        }
        assert!(
            attributes
                .to_text()
                .is_none_or(|text| text.parse() == Ok(attributes))
        );
    }
});
