//! The macros that declare messages and enums, for both encodings at once.
//!
//! A field is written as in a `.proto` file, number first: `4 hostname: required string`. prost
//! derives the protobuf encoding. The macro adds a table of the fields, from which
//! [`json`](super::json) reads and writes Mesos' JSON, and by which
//! [`protobuf`](super::protobuf) checks what prost does not.

/// Declares structs. As prost has it, an enum field is an `i32` with a typed getter of its name.
macro_rules! messages {
    ($(
        $(#[$doc:meta])*
        $name:ident {$(
            $tag:tt $field:ident: $label:ident $kind:ident $(($enum:ident))? $([$message:ty])?
        ),* $(,)?}
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, prost::Message)]
        #[prost(skip_debug)]
        pub(crate) struct $name {$(
            #[prost($kind $(($enum))?, $label, tag = $tag)]
            pub(crate) $field: messages!(@$label messages!(@value $kind $($message)?)),
        )*}

        #[allow(unused_variables, reason = "some messages have no fields")]
        impl super::json::Object for $name {
            const FIELDS: &[super::protobuf::Field] = &[$(super::protobuf::Field::new(
                $tag,
                stringify!($field),
                messages!(@is_required $label),
                <messages!(@kind $kind $($enum)? $($message)?) as super::json::Kind>::NESTED,
            )),*];

            fn read_field<'de, Map: serde::de::MapAccess<'de>>(
                &mut self,
                tag: u32,
                map: &mut Map,
            ) -> Result<bool, Map::Error> {
                match tag {
                    $($tag => super::json::$label::read::<
                        messages!(@kind $kind $($enum)? $($message)?), Map
                    >(&mut self.$field, map),)*
                    _ => Ok(false),
                }
            }

            fn write_fields<Map: serde::ser::SerializeMap>(
                &self,
                map: &mut Map,
            ) -> Result<(), Map::Error> {
                $(super::json::$label::write::<
                    messages!(@kind $kind $($enum)? $($message)?), Map
                >(const { super::protobuf::plain(stringify!($field)) }, &self.$field, map)?;)*
                Ok(())
            }
        }
    )*};

    (@required $value:ty) => { $value };
    (@optional $value:ty) => { Option<$value> };
    (@repeated $value:ty) => { Vec<$value> };
    (@is_required required) => { true };
    (@is_required $other:ident) => { false };

    // What holds a value, and what knows its JSON. They differ only for enums.
    (@value enumeration) => { i32 };
    (@value $($kind:tt)*) => { messages!(@kind $($kind)*) };
    (@kind enumeration $enum:ident) => { super::json::Named<$enum> };
    (@kind message $message:ty) => { $message };
    (@kind string) => { String };
    (@kind bytes) => { Vec<u8> };
    (@kind bool) => { bool };
    (@kind double) => { f64 };
    (@kind int32) => { i32 };
    (@kind int64) => { i64 };
    (@kind uint32) => { u32 };
    (@kind uint64) => { u64 };
}

/// Declares enums. A getter gives the first variant for a field that is unset or unknown.
macro_rules! enumerations {
    ($($(#[$doc:meta])* $name:ident { $($variant:ident = $number:literal),* $(,)? })*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, prost::Enumeration)]
        #[repr(i32)]
        #[allow(
            non_camel_case_types,
            clippy::upper_case_acronyms,
            clippy::enum_variant_names,
            reason = "variants are spelt as on the wire"
        )]
        pub(crate) enum $name {
            $($variant = $number),*
        }

        impl super::json::Enumeration for $name {
            const NAMES: &[(i32, &str)] = &[$(($number, stringify!($variant))),*];
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                std::fmt::Debug::fmt(self, f)
            }
        }
    )*};
}

/// Lets each payload become the event or response that carries it.
macro_rules! payloads {
    ($event:ident, $kinds:ident: $($payload:ident => $kind:ident $field:ident),* $(,)?) => {$(
        impl From<$payload> for $event {
            fn from(payload: $payload) -> Self {
                Self {
                    r#type: $kinds::$kind.into(),
                    $field: Some(payload.into()),
                    ..Self::default()
                }
            }
        }
    )*};
}

pub(super) use {enumerations, messages, payloads};
