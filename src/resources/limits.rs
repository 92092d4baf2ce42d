//! Bounds on input. Anything past one is refused with [`ResourceError::OverLimit`].
//!
//! They apply to what is parsed, built or passed to an operation. Adding bags never fails.
//!
//! [`ResourceError::OverLimit`]: crate::ResourceError::OverLimit

/// Bytes in one text of resources, quantities or attributes, in either syntax.
pub const MAX_TEXT_BYTES: usize = 16 << 20;
/// Bytes in a role, or in the name of a resource or an attribute.
pub const MAX_NAME_BYTES: usize = 1024;
/// Bytes in a framework, task or persistence id.
pub const MAX_ID_BYTES: usize = 255;
/// Bytes in any other string: a principal, label, path, set item or attribute value.
pub const MAX_STRING_BYTES: usize = 64 << 10;
/// Components in a role. This also bounds how deeply reservations nest.
pub const MAX_ROLE_DEPTH: usize = 64;
/// Entries in a bag, or names in a list of quantities.
pub const MAX_ENTRIES: usize = 10_000;
/// Separate ranges in a bag, over all its entries.
pub const MAX_RANGES: usize = 65_536;
/// Set items in a bag, over all its entries.
pub const MAX_SET_ITEMS: usize = 65_536;
/// Labels on one reservation or disk source.
pub const MAX_LABELS: usize = 1024;
/// Attributes in one list.
pub const MAX_ATTRIBUTES: usize = 1024;
