//! Finds the cluster as kubectl does, but never falls back to localhost.

use std::time::Duration;

use kube::Config;
use kube::config::{KubeConfigOptions, Kubeconfig};

use super::{Error, Result};

/// The client's config, and the name of its context. There is none within a pod.
pub(super) async fn config(context: Option<&str>) -> Result<(Config, Option<String>)> {
    let (mut config, context) = match Kubeconfig::read() {
        Ok(kubeconfig) => {
            let (config, context) = of_context(kubeconfig, context).await?;
            (config, Some(context))
        }
        Err(error) => {
            let is_named = context.is_some() || std::env::var_os("KUBECONFIG").is_some();
            let in_pod = (!is_named).then(Config::incluster).and_then(Result::ok);
            let message = format!(
                "cannot read the kubeconfig: {error}; set KUBECONFIG to a file that kubectl can use"
            );
            (in_pod.ok_or(Error::Config(message))?, None)
        }
    };
    config.connect_timeout = Some(Duration::from_secs(10));
    Ok((config, context))
}

async fn of_context(kubeconfig: Kubeconfig, context: Option<&str>) -> Result<(Config, String)> {
    let names: Vec<&str> =
        kubeconfig.contexts.iter().map(|context| context.name.as_str()).collect();
    let chosen = context.or(kubeconfig.current_context.as_deref()).filter(|name| !name.is_empty());
    let name = match (chosen, crate::data::listing(&names)) {
        (Some(name), _) if names.contains(&name) => Ok(name.to_owned()),
        _ if names.is_empty() => {
            Err("the kubeconfig has no context; set KUBECONFIG to a file that kubectl can use"
                .into())
        }
        (Some(name), known) => {
            Err(format!("the kubeconfig has no context `{name}`; it has {known}"))
        }
        (None, known) => Err(format!(
            "the kubeconfig has no current context; pass --context with one of {known}"
        )),
    };
    let name = name.map_err(Error::Config)?;
    let options = KubeConfigOptions { context: Some(name.clone()), ..KubeConfigOptions::default() };
    match Config::from_custom_kubeconfig(kubeconfig, &options).await {
        Ok(config) => Ok((config, name)),
        Err(error) => Err(Error::Config(format!("cannot use the context `{name}`: {error}"))),
    }
}
