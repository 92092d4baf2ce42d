//! Keeping a framework for each namespace. So namespaces that have one role share it fairly.

use apportion::{FrameworkId, FrameworkSpec, Role};

use super::{Key, Scheduler};
use crate::kubernetes::translate::{Labels, Namespace, Pod};

pub(super) struct Tenant {
    namespace: Namespace,
    /// Or why its pods cannot be placed.
    framework: Result<(FrameworkId, Role), String>,
}

impl Scheduler {
    pub(super) fn set_namespace(&mut self, name: Key, namespace: Option<Namespace>) {
        if self.namespaces.get(&name).map(|tenant| &tenant.namespace) == namespace.as_ref() {
            return;
        }
        self.changes.namespaces.insert(name.clone());
        let role = namespace.as_ref().and_then(|each| each.role.as_ref().ok());
        let mut former = self
            .namespaces
            .remove(&name)
            .and_then(|tenant| tenant.framework.ok());
        // This ends its requests and holds. The next step makes them again, under the new role.
        if let Some((framework, _)) = former.take_if(|(_, former)| Some(&*former) != role) {
            self.allocator
                .remove_framework(framework)
                .expect("nobody else removes frameworks");
        }
        if let Some(namespace) = namespace {
            let framework = former.map_or_else(|| self.add_framework(&name, &namespace), Ok);
            self.namespaces.insert(
                name,
                Tenant {
                    namespace,
                    framework,
                },
            );
        }
    }

    fn add_framework(
        &self,
        name: &str,
        namespace: &Namespace,
    ) -> Result<(FrameworkId, Role), String> {
        let role = namespace.role.clone()?;
        let spec = FrameworkSpec::new(name, [role.clone()]).with_suppressed([role.clone()]);
        match self.allocator.add_framework(spec) {
            Ok(framework) => Ok((framework, role)),
            Err(error) => Err(format!(
                "its namespace cannot have the role {role}: {error}"
            )),
        }
    }

    pub(super) fn framework_of(&self, pod: &Pod) -> Result<(FrameworkId, Role), String> {
        let tenant = self
            .namespaces
            .get(&*pod.namespace)
            .ok_or("its namespace is not known yet")?;
        tenant.framework.clone()
    }

    pub(super) fn labels_of_namespace(&self, pod: &Pod) -> &Labels {
        static NONE: Labels = Labels::new();
        let tenant = self.namespaces.get(&*pod.namespace);
        tenant.map_or(&NONE, |tenant| &tenant.namespace.labels)
    }
}
