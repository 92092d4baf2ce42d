//! The shapes of Mesos' JSON messages, shared by reading and writing.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::de::{self, Unexpected, Visitor};
use serde::{Deserialize, Deserializer, Serialize};

/// Declares messages whose fields are all optional: absent or `null` on input, left out on output.
macro_rules! messages {
    ($($name:ident { $($field:ident: $type:ty),* })*) => {$(
        #[derive(Default, Serialize, Deserialize)]
        #[serde(expecting = "an object")]
        pub(super) struct $name {$(
            #[serde(skip_serializing_if = "Option::is_none")]
            pub(super) $field: Option<$type>,
        )*}
    )*};
}

messages! {
    Resource {
        name: String, r#type: String, scalar: Scalar, ranges: Ranges, set: Set,
        role: String, reservation: Reservation, reservations: Vec<Reservation>, disk: Disk,
        revocable: Flag, shared: Flag, provider_id: Text, allocation_info: Allocation
    }
    Attribute { name: String, r#type: String, scalar: Scalar, ranges: Ranges, text: Text }
    Scalar { value: Number<f64> }
    Ranges { range: Vec<Range> }
    Range { begin: Number<u64>, end: Number<u64> }
    Set { item: Vec<String> }
    Text { value: String }
    Flag {}
    Allocation { role: String }
    Reservation { r#type: String, role: String, principal: String, labels: Labels }
    Labels { labels: Vec<Label> }
    Label { key: String, value: String }
    Disk { persistence: Persistence, volume: Volume, source: Source }
    Persistence { id: String, principal: String }
    Volume { container_path: String, mode: String, host_path: String }
    Source {
        r#type: String, path: Directory, mount: Directory,
        vendor: String, id: String, metadata: Labels, profile: String
    }
    Directory { root: String }
}

/// A number that may be written as a string, as protobuf's JSON mapping allows.
#[derive(Clone, Copy, Serialize)]
pub(super) struct Number<T>(pub(super) T);

impl<'de, T: FromStr> Deserialize<'de> for Number<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(NumberVisitor(PhantomData))
    }
}

struct NumberVisitor<T>(PhantomData<T>);

impl<T: FromStr> NumberVisitor<T> {
    /// Going through digits lets `80.0` be a port while `80.5` and `-1` are not.
    fn convert<E: de::Error>(
        self,
        number: impl Display,
        found: Unexpected<'_>,
    ) -> Result<Number<T>, E> {
        number
            .to_string()
            .parse()
            .map(Number)
            .map_err(|_| E::invalid_value(found, &self))
    }
}

impl<T: FromStr> Visitor<'_> for NumberVisitor<T> {
    type Value = Number<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number of type {}", std::any::type_name::<T>())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<Number<T>, E> {
        self.convert(number, Unexpected::Unsigned(number))
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Number<T>, E> {
        self.convert(number, Unexpected::Signed(number))
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Number<T>, E> {
        self.convert(number, Unexpected::Float(number))
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Number<T>, E> {
        self.convert(text, Unexpected::Str(text))
    }
}
