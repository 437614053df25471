//! Who deletes what a root held before a change and no longer holds.

use super::root::{Root, Roots};
use crate::k8s::Id;
use crate::k8s::deployers::option_among;
use crate::k8s::gitops::Declaration;
use crate::k8s::pruning::Remover;

#[derive(Clone, Copy)]
pub(super) struct Removal {
    pub remover: Remover,
    /// Whether the Application's own sync option says `false`.
    pub spares_by_default: bool,
}

impl Removal {
    /// `root` is of the old side. `None` if nothing is deleted. If the root goes too, each level
    /// above it must pass the removal on.
    pub fn of(root: &Root, old: &Roots<'_>, new: &Roots<'_>) -> Option<Self> {
        let Some(successor) = new.all.get(&root.key) else {
            let falls = root.recipe().policy.cascades && is_let_go(root, old, new);
            return falls.then(|| Self::by(root, Remover::ArgoDelete));
        };
        // Its deployer may see the commit before the root above has given it the new settings.
        let earlier = Some(root).filter(|root| may_act_first(root, old));
        let pruning = earlier.into_iter().chain([successor]).filter(|it| it.recipe().policy.prunes);
        pruning.map(|it| Self::by(it, Remover::ArgoPrune)).min_by_key(|it| it.spares_by_default)
    }

    fn by(root: &Root, under_argo: Remover) -> Self {
        let remover = root.recipe().policy.remover(under_argo);
        let options = root.object["spec"]["syncPolicy"]["syncOptions"].items();
        let default = remover
            .sync_option()
            .and_then(|name| option_among(options.iter().map(|it| it.text()), name));
        Self { remover, spares_by_default: default == Some("false") }
    }
}

/// Whether `root` may apply a commit with the settings that it had before.
fn may_act_first(root: &Root, roots: &Roots<'_>) -> bool {
    let waits_for = |parent: &Root| {
        let name = Id::of(&parent.object).name;
        root.object["spec"]["dependsOn"].items().iter().any(|it| it["name"].text() == name)
    };
    !root.recipe().policy.is_suspended && !roots.lineage(root).nth(1).is_some_and(waits_for)
}

/// Whether the resource that declares `root` is deleted once its parent no longer holds it.
fn is_let_go(root: &Root, old: &Roots<'_>, new: &Roots<'_>) -> bool {
    let Some(parent) = old.lineage(root).nth(1) else { return true };
    Removal::of(parent, old, new).is_some_and(|Removal { remover, spares_by_default }| {
        // An ApplicationSet honours no mark on its Applications.
        parent.is(Declaration::ApplicationSet) || remover.deletes(&root.object, spares_by_default)
    })
}

/// The root that lets go of `root`, or of one above it, and may delete that before its new parent
/// has taken it over.
pub(super) fn pruned_in_passing(root: &Root, old: &Roots<'_>, new: &Roots<'_>) -> Option<String> {
    for level in old.lineage(root).take_while(|level| level.recipe().policy.cascades) {
        let parent = old.lineage(level).nth(1)?;
        let successor = new.all.get(&level.key).and_then(|it| it.parent.as_ref());
        let is_moved = successor.is_some_and(|key| key.name != parent.key.name);
        if is_moved && parent.parent.is_some() && is_let_go(level, old, new) {
            return Some(parent.key.name.clone());
        }
        // From further up, it is reached only by the deletion of its parent.
        let Removal { remover, spares_by_default } = Removal::by(parent, Remover::ArgoDelete);
        if !parent.is(Declaration::ApplicationSet)
            && !remover.deletes(&level.object, spares_by_default)
        {
            return None;
        }
    }
    None
}
