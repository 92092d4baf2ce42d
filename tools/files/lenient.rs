//! Structs for files that other programs write, where any key may be absent or `null`.

use serde::Deserialize;

/// For `deserialize_with`: `null` reads as the default, as an absent key does.
pub(super) fn nullable<'de, D, T>(deserializer: D) -> Result<T, D::Error>
where
    D: serde::Deserializer<'de>,
    T: Deserialize<'de> + Default,
{
    Option::deserialize(deserializer).map(Option::unwrap_or_default)
}

/// Declares structs whose fields take their defaults when they are absent or `null`.
macro_rules! lenient_structs {
    ($($visibility:vis $name:ident { $($field_visibility:vis $field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Default, serde::Deserialize)]
        #[serde(default, expecting = "an object")]
        $visibility struct $name {$(
            #[serde(deserialize_with = "crate::files::lenient::nullable")]
            $field_visibility $field: $type,
        )*}
    )*};
}
pub(super) use lenient_structs;
