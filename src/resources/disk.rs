//! What a `disk` entry can say about where it lives and what is stored on it.

use std::sync::Arc;

use super::error::check_strings;
use super::{Labels, ResourceError};

/// The metadata of a `disk` entry. The default has none of its three parts.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Disk {
    persistence: Option<Persistence>,
    volume: Option<Volume>,
    source: Option<DiskSource>,
}

impl Disk {
    /// Makes the entry a persistent volume.
    #[must_use]
    pub fn with_persistence(mut self, persistence: Persistence) -> Self {
        self.persistence = Some(persistence);
        self
    }

    /// Says where tasks see the volume.
    #[must_use]
    pub fn with_volume(mut self, volume: Volume) -> Self {
        self.volume = Some(volume);
        self
    }

    /// Says which device or directory holds the space.
    #[must_use]
    pub fn with_source(mut self, source: DiskSource) -> Self {
        self.source = Some(source);
        self
    }

    /// Present on a persistent volume.
    pub fn persistence(&self) -> Option<&Persistence> {
        self.persistence.as_ref()
    }

    /// Where tasks see the volume.
    pub fn volume(&self) -> Option<&Volume> {
        self.volume.as_ref()
    }

    /// Absent for the agent's root disk.
    pub fn source(&self) -> Option<&DiskSource> {
        self.source.as_ref()
    }

    /// The parts that decide whether two entries are the same disk.
    pub(super) fn identity(&self) -> (Option<&DiskSource>, Option<&str>) {
        (self.source(), self.persistence().map(Persistence::id))
    }

    /// Whether the space can be split and merged, or only handed over whole.
    pub(super) fn is_divisible(&self) -> bool {
        self.persistence.is_none()
            && self.source().is_none_or(|source| match source.kind {
                DiskSourceKind::Path => true,
                DiskSourceKind::Raw => source.id.is_none(),
                DiskSourceKind::Mount | DiskSourceKind::Block => false,
            })
    }

    pub(super) fn check_limits(&self) -> Result<(), ResourceError> {
        const WHAT: &str = "bytes in a field of a disk";
        if let Some(persistence) = self.persistence() {
            check_strings(WHAT, [Some(persistence.id()), persistence.principal()])?;
        }
        if let Some(volume) = self.volume() {
            check_strings(WHAT, [Some(volume.container_path()), volume.host_path()])?;
        }
        let Some(source) = self.source() else {
            return Ok(());
        };
        check_strings(WHAT, [source.path().flatten(), source.mount().flatten()])?;
        check_strings(WHAT, [source.vendor(), source.id(), source.profile()])?;
        source.metadata().map_or(Ok(()), Labels::check)
    }
}

/// The identity of a persistent volume.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Persistence {
    id: Arc<str>,
    principal: Option<Arc<str>>,
}

impl Persistence {
    /// A volume called `id`, which must be unique for its role on its agent.
    pub fn new(id: &str) -> Self {
        Self {
            id: id.into(),
            principal: None,
        }
    }

    /// Records who created it.
    #[must_use]
    pub fn with_principal(mut self, principal: &str) -> Self {
        self.principal = Some(principal.into());
        self
    }

    /// The volume's id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// Who created it.
    pub fn principal(&self) -> Option<&str> {
        self.principal.as_deref()
    }
}

/// Whether a task may write to a volume.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum VolumeMode {
    /// Mesos' `RW`.
    ReadWrite,
    /// Mesos' `RO`.
    ReadOnly,
}

/// How a task mounts a volume. It plays no part in comparing resources.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Volume {
    container_path: Arc<str>,
    mode: VolumeMode,
    host_path: Option<Arc<str>>,
}

impl Volume {
    /// Mounted at `container_path`.
    pub fn new(container_path: &str, mode: VolumeMode) -> Self {
        Self {
            container_path: container_path.into(),
            mode,
            host_path: None,
        }
    }

    /// Sets the path on the host. Operations refuse a persistent volume that has one.
    #[must_use]
    pub fn with_host_path(mut self, host_path: &str) -> Self {
        self.host_path = Some(host_path.into());
        self
    }

    /// The path that the task sees.
    pub fn container_path(&self) -> &str {
        &self.container_path
    }

    /// Whether the task may write.
    pub fn mode(&self) -> VolumeMode {
        self.mode
    }

    /// The path on the host.
    pub fn host_path(&self) -> Option<&str> {
        self.host_path.as_deref()
    }
}

/// What kind of storage a disk is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum DiskSourceKind {
    /// A directory, which can be divided.
    Path,
    /// A file system, used whole.
    Mount,
    /// A block device, used whole.
    Block,
    /// A provider's unformatted space. It is used whole once it has an id.
    Raw,
}

/// The device or directory behind a disk.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct DiskSource {
    kind: DiskSourceKind,
    path: Option<Option<Arc<str>>>,
    mount: Option<Option<Arc<str>>>,
    vendor: Option<Arc<str>>,
    id: Option<Arc<str>>,
    metadata: Option<Labels>,
    profile: Option<Arc<str>>,
}

impl DiskSource {
    /// A source with nothing but its kind.
    pub fn new(kind: DiskSourceKind) -> Self {
        Self {
            kind,
            path: None,
            mount: None,
            vendor: None,
            id: None,
            metadata: None,
            profile: None,
        }
    }

    /// Adds Mesos' `path` part, with or without a root directory.
    #[must_use]
    pub fn with_path(mut self, root: Option<&str>) -> Self {
        self.path = Some(root.map(Into::into));
        self
    }

    /// Adds Mesos' `mount` part, with or without a root directory.
    #[must_use]
    pub fn with_mount(mut self, root: Option<&str>) -> Self {
        self.mount = Some(root.map(Into::into));
        self
    }

    /// Names the storage vendor.
    #[must_use]
    pub fn with_vendor(mut self, vendor: &str) -> Self {
        self.vendor = Some(vendor.into());
        self
    }

    /// Sets the id that the provider knows it by.
    #[must_use]
    pub fn with_id(mut self, id: &str) -> Self {
        self.id = Some(id.into());
        self
    }

    /// Attaches the provider's labels.
    #[must_use]
    pub fn with_metadata(mut self, metadata: Labels) -> Self {
        self.metadata = Some(metadata);
        self
    }

    /// Names the class of storage.
    #[must_use]
    pub fn with_profile(mut self, profile: &str) -> Self {
        self.profile = Some(profile.into());
        self
    }

    /// What kind of storage it is.
    pub fn kind(&self) -> DiskSourceKind {
        self.kind
    }

    /// The `path` part if there is one, and inside it the root directory.
    pub fn path(&self) -> Option<Option<&str>> {
        self.path.as_ref().map(Option::as_deref)
    }

    /// The `mount` part if there is one, and inside it the root directory.
    pub fn mount(&self) -> Option<Option<&str>> {
        self.mount.as_ref().map(Option::as_deref)
    }

    /// The storage vendor.
    pub fn vendor(&self) -> Option<&str> {
        self.vendor.as_deref()
    }

    /// The id that the provider knows it by.
    pub fn id(&self) -> Option<&str> {
        self.id.as_deref()
    }

    /// The provider's labels.
    pub fn metadata(&self) -> Option<&Labels> {
        self.metadata.as_ref()
    }

    /// The class of storage.
    pub fn profile(&self) -> Option<&str> {
        self.profile.as_deref()
    }
}
