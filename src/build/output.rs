//! From what the tools print to what the deployer applies.

use anyhow::{Context, Result};

use super::builder::Builder;
use super::documents::{objects, to_text};
use super::kustomize;
use super::recipe::{Recipe, Unknown, Unknowns};
use super::shared::{is_shared, unused};
use super::variables::Variables;
use crate::data::{Text, Value, diff, listing};
use crate::k8s::{Id, schema};
use crate::review::Deployer;

#[derive(Default)]
pub(super) struct Rendered {
    pub text: String,
    unknowns: Unknowns,
}

impl From<String> for Rendered {
    fn from(text: String) -> Self {
        Self { text, ..Self::default() }
    }
}

impl Rendered {
    pub fn append(&mut self, other: Self) {
        self.text += if self.text.is_empty() { "" } else { "\n---\n" };
        self.text += &other.text;
        self.unknowns.extend(other.unknowns);
    }

    /// Many charts make up a password on each rendering, and put its checksum on the pods. In a
    /// cluster they look it up instead. So what differs between two renderings is no change.
    pub fn steady(render: impl Fn() -> Result<String>) -> Result<Self> {
        const STAND_IN: &str = "${MADE_UP_BY_THE_CHART}";
        let text = render()?;
        let again = if text.contains("StatefulSet") { render()? } else { return Ok(text.into()) };
        if text == again {
            return Ok(text.into());
        }
        let (mut first, second) = (objects(text.as_bytes())?, objects(again.as_bytes())?);
        let mut unknowns = Unknowns::new();
        for (object, twin) in
            first.iter_mut().zip(&second).filter(|(it, _)| it["kind"] == "StatefulSet")
        {
            let mut changes = diff(object, twin, schema::identity);
            changes.retain(|change| change.old.as_ref().is_some_and(|old| old.as_str().is_some()));
            changes.iter().for_each(|change| object.put(&change.path, STAND_IN.into()));
            if !changes.is_empty() {
                let paths = listing(changes.iter().map(|change| format!("`{:#}`", change.path)));
                let sentence = format!(
                    "The chart gives another {paths} each time, which is taken as unchanged."
                );
                unknowns.insert(sentence, Unknown::default());
            }
        }
        Ok(Self { text: to_text(&first), unknowns })
    }
}

/// What a root deploys.
#[derive(Default)]
pub(super) struct Output {
    pub text: String,
    /// Those of its objects that tell of other roots, or that another root may need.
    pub shared: Vec<Value>,
    /// The PVCs and Namespaces among those that nothing in it uses. Flux says what else is in its
    /// cluster, so there these need not be known.
    pub unused: Vec<Text>,
    pub unknowns: Unknowns,
}

impl Output {
    pub fn of(
        rendered: &Rendered,
        recipe: &Recipe,
        variables: Option<&Variables>,
        builder: &Builder<'_>,
    ) -> Result<Self> {
        let mut unknowns = recipe.unknowns.clone();
        unknowns.extend(rendered.unknowns.clone());
        let mut text = match variables {
            Some(variables) => variables.substitute(&rendered.text, &mut unknowns)?,
            None => rendered.text.clone(),
        };
        for kustomization in &recipe.post_renderers {
            let input = to_text(&objects(text.as_bytes())?);
            if !input.is_empty() {
                text = builder
                    .in_scratch(|scratch| kustomize::post_render(&input, kustomization, scratch))?;
            }
        }
        let mut all = objects(text.as_bytes()).context("its output is not YAML")?;
        for object in all.iter_mut().filter(|object| object["metadata"].as_map().is_some()) {
            if Id::of(object).namespace.is_empty() && !recipe.namespace.is_empty() {
                object.entry("metadata").set("namespace", recipe.namespace.clone());
            }
            for key in
                ["labels", "annotations"].into_iter().filter(|key| recipe.marks[key].has_children())
            {
                object.entry("metadata").entry(key).merge_flat(&recipe.marks[key]);
            }
        }
        let text = to_text(&all);
        let is_flux =
            matches!(recipe.policy.deployer, Some(Deployer::FluxKustomize | Deployer::FluxHelm));
        let unused = if is_flux { Vec::new() } else { unused(&all) };
        all.retain(is_shared);
        Ok(Self { text, shared: all, unused, unknowns })
    }
}
