//! What a line has to say, on the screen and in a recording.

use serde::{Deserialize, Serialize, Serializer};

use super::error::Fault;
use apportion::Resources;

#[derive(Debug, Default)]
pub(super) struct Answer {
    pub(super) printed: String,
    /// JSON members to add to the line, each with a comma in front.
    pub(super) fields: String,
}

impl Answer {
    pub(super) fn fill_in(&mut self, key: &str, value: &impl Serialize) -> Result<(), Fault> {
        let json = serde_json::to_string(value).map_err(Fault::malformed)?;
        self.fields += &format!(",\"{key}\":{json}");
        Ok(())
    }
}

/// A bag as an expectation holds it: as text where that is enough.
#[derive(Debug, Clone, PartialEq, Deserialize)]
#[serde(transparent)]
pub(super) struct RecordedBag(
    #[serde(deserialize_with = "Resources::deserialize_strict")] pub(super) Resources,
);

impl Serialize for RecordedBag {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0.to_text() {
            Some(text) => text.serialize(serializer),
            None => self.0.serialize(serializer),
        }
    }
}

impl std::fmt::Display for RecordedBag {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.0.to_text() {
            Some(text) if !text.is_empty() => f.write_str(&text),
            _ => self.0.fmt(f),
        }
    }
}
