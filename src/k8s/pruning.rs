//! Who deletes an object that is removed from git, and which marks each of them honours.

use crate::data::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Remover {
    /// The files do not say who deploys it, so a mark is taken to be for the right deployer.
    Unknown,
    /// Argo CD, in a sync.
    ArgoPrune,
    /// Argo CD, as the Application is deleted.
    ArgoDelete,
    /// kustomize-controller.
    Flux,
    /// Helm, or helm-controller.
    Helm,
}

impl Remover {
    /// Whether `object` has a mark for which it is left in the cluster.
    pub fn spares(self, object: &Value) -> bool {
        super::deployers::is_kept(object)
    }

    /// The annotation that makes it spare an object.
    pub fn keep_mark(self) -> Option<&'static str> {
        match self {
            Self::Unknown => None,
            Self::ArgoPrune => Some("argocd.argoproj.io/sync-options: Prune=false"),
            Self::ArgoDelete => Some("argocd.argoproj.io/sync-options: Delete=false"),
            Self::Flux => Some("kustomize.toolkit.fluxcd.io/prune: disabled"),
            Self::Helm => Some("helm.sh/resource-policy: keep"),
        }
    }
}
