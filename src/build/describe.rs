//! A root as a plan needs to know it: what its deployer, and those above, will do about a change.

use super::root::{Key, Root, Roots};
use crate::k8s::deployers::is_kept;
use crate::k8s::pruning::Remover;
use crate::review;

pub(super) fn title(key: &Key) -> String {
    review::Root { name: key.name.clone(), site: key.site.clone(), ..review::Root::default() }
        .title()
}

/// `root` is of the side `here`.
pub(super) fn described(
    root: &Root,
    here: &Roots<'_>,
    there: &Roots<'_>,
    is_old: bool,
) -> review::Root {
    let remover = (is_old && prunes(root, here, there)).then_some(Remover::Unknown);
    let annotations = |root: &Root| root.object["metadata"]["annotations"].clone();
    let unknowns = here.output(root).into_iter().flat_map(|output| output.unknowns.keys().cloned());
    review::Root {
        name: root.key.name.clone(),
        file: here.survey.checkout.shown(&root.file).into(),
        site: root.key.site.clone(),
        is_site_transient: !there.has_site(&root.key.site),
        changed_files: Vec::new(),
        policy: root.recipe().policy.clone(),
        remover,
        annotations: here
            .lineage(root)
            .map(|it| (annotations(it), there.all.get(&it.key).map(annotations)))
            .collect(),
        renewed: Vec::new(),
        cluster: here.cluster_of(root).into(),
        installation: root.recipe().installation.clone(),
        pruned_by: is_old.then(|| pruned_in_passing(root, here, there)).flatten(),
        unused: here.output(root).map(|output| output.unused.clone()).unwrap_or_default(),
        unknowns: unknowns.collect(),
    }
}

/// Whether what the old `root` holds and the new side does not is deleted. If the root goes
/// too, each level must pass the removal on.
fn prunes(root: &Root, old: &Roots<'_>, new: &Roots<'_>) -> bool {
    match new.all.get(&root.key) {
        Some(successor) => successor.recipe().policy.prunes,
        None => {
            falls_with_parent(root)
                && old.lineage(root).nth(1).is_none_or(|parent| prunes(parent, old, new))
        }
    }
}

fn falls_with_parent(root: &Root) -> bool {
    root.recipe().policy.cascades && !is_kept(&root.object)
}

/// The root that lets go of `root`, or of one above it, and may delete that before its new parent
/// has taken it over.
fn pruned_in_passing(root: &Root, old: &Roots<'_>, new: &Roots<'_>) -> Option<String> {
    old.lineage(root).take_while(|level| falls_with_parent(level)).find_map(|level| {
        let (parent, successor) = (old.lineage(level).nth(1)?, new.all.get(&level.key)?);
        let is_moved = successor.parent.as_ref().is_some_and(|key| key.name != parent.key.name);
        (is_moved && parent.parent.is_some() && prunes(parent, old, new))
            .then(|| parent.key.name.clone())
    })
}
