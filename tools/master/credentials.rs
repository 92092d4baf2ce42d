//! HTTP basic authentication, against principals and secrets that are read from a file.

use std::fmt;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Deserialize;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::error::MasterError;
use crate::files::read_text;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    credentials: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    principal: String,
    secret: String,
}

/// The principals that may use a master.
#[derive(Clone)]
pub(crate) struct Credentials {
    /// Of `principal:secret`. Digests have one length, so comparing them does not tell a secret's.
    digests: Vec<(Arc<str>, [u8; 32])>,
}

impl Credentials {
    /// Reads Mesos' format: `{"credentials": [{"principal": "...", "secret": "..."}]}`.
    ///
    /// # Errors
    /// If the file is unreadable, has another shape, or lists nobody. No message quotes a secret.
    pub(crate) fn read(path: &Path) -> Result<Self, MasterError> {
        let text = read_text(path).map_err(MasterError::new)?;
        Self::parse(&text).map_err(|cause| MasterError(format!("{}: {cause}", path.display())))
    }

    fn parse(text: &str) -> Result<Self, String> {
        let File { credentials } = serde_json::from_str(text).map_err(|error| {
            let shape = r#"{"credentials": [{"principal": "...", "secret": "..."}]}"#;
            let (line, column) = (error.line(), error.column());
            format!("line {line}, column {column}: expected {shape}")
        })?;
        if credentials.is_empty() {
            return Err("it lists no credentials".into());
        }
        let mut digests = Vec::new();
        for (number, Entry { principal, secret }) in (1..).zip(credentials) {
            if principal.is_empty() || principal.contains(':') || secret.is_empty() {
                return Err(format!(
                    "credential {number} needs a principal without a colon, and a secret"
                ));
            }
            let digest = Sha256::digest(format!("{principal}:{secret}"));
            digests.push((principal.into(), digest.into()));
        }
        Ok(Self { digests })
    }

    /// The principal that an `Authorization` header proves. Every entry is compared in full.
    pub(super) fn authenticate(&self, header: &str) -> Option<Arc<str>> {
        let (scheme, encoded) = header.split_once(' ')?;
        if !scheme.eq_ignore_ascii_case("basic") {
            return None;
        }
        let given = Sha256::digest(BASE64_STANDARD.decode(encoded.trim()).ok()?);
        let mut proven = None;
        for (principal, digest) in &self.digests {
            if bool::from(digest[..].ct_eq(&given[..])) {
                proven = Some(principal);
            }
        }
        proven.cloned()
    }
}

impl fmt::Debug for Credentials {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credentials").finish_non_exhaustive()
    }
}
