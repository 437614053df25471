//! The manifests that set the controller up.

use crate::data::{Value, object};
use crate::k8s::placeholder;

/// Where the controller runs.
pub enum Reach<'a> {
    /// In the cluster, from this image.
    Image(&'a str),
    /// Outside it, at this address.
    Url(&'a str),
}

/// The webhook comes last, so that nothing is called before all else is there.
pub fn manifests(reach: &Reach<'_>) -> String {
    let workload = match reach {
        Reach::Image(_) => include_str!("install/workload.yaml"),
        Reach::Url(_) => "",
    };
    let template =
        [include_str!("install/base.yaml"), workload, include_str!("install/webhook.yaml")];
    // As JSON, a value stays one value whatever it holds.
    let value = |name: &str| match (reach, name) {
        (Reach::Image(image), "image") => Value::from(*image),
        (Reach::Image(_), path) => object! {
            "service" => object! { "namespace" => super::NAMESPACE, "name" => super::NAME, "path" => format!("/{path}") },
        },
        (Reach::Url(url), path) => {
            object! { "url" => format!("{}/{path}", url.trim_end_matches('/')) }
        }
    };
    placeholder::substitute(&template.concat(), &mut |variable| {
        Some(value(variable.name).to_string())
    })
}
