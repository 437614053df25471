//! The running controller. Every replica serves the webhook and keeps its certificate. The one that holds
//! the lease also watches the cluster, and gives each StatefulSet that needs it a worker, and keeps disks.

mod address;
mod board;
mod certificate;
mod disk_notices;
mod dispatch;
mod http;
mod keeper;
mod lease;
mod ledger;
mod metrics;
mod notices;
mod tasks;
mod webhook;
mod worker;

use std::convert::Infallible;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use tokio::sync::{Semaphore, oneshot, watch};
use tokio::task::LocalSet;
use tracing::info;

pub use self::address::Address;
use self::lease::Lease;
use self::metrics::Metrics;
use self::webhook::ApiServer;
use super::NAME;
use super::admission::Webhook;
use crate::cluster::api::Api;
use crate::data::Text;
use crate::k8s::keep::Keep;
use crate::k8s::{Server, Version};
use crate::plan::MoverImage;

/// The bound on each wait. After it, a worker says what it waits for, and lets another have its slot.
const TIMEOUT: Duration = Duration::from_secs(30);
/// As much as the main thread has, since the webhook plans as a worker does.
const WEBHOOK_STACK: usize = 8 << 20;
/// Each worker that waits holds three watches open.
const SLOTS: usize = 128;

#[derive(Clone)]
pub struct Options {
    pub namespace: Text,
    pub context: Option<String>,
    pub listen: Address,
    pub metrics_listen: Option<Address>,
    pub keep_disks: Keep,
    pub mover: MoverImage,
}

/// What the workers have in common.
struct Shared {
    api: Api,
    server: Server,
    home: Text,
    metrics: Arc<Metrics>,
    slots: Semaphore,
    keep_disks: Keep,
    mover: MoverImage,
    /// Whether the leader has seen the webhook configuration, and no uninstall has begun.
    is_installed: watch::Sender<bool>,
}

impl Options {
    async fn connect(&self) -> Result<Api> {
        let mut api = Api::connect(self.context.as_deref(), TIMEOUT).await?;
        api.home = Some(self.namespace.clone());
        Ok(api)
    }
}

fn block_on<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    LocalSet::new().block_on(&runtime, work)
}

/// Runs until it is told to stop.
pub fn run(options: &Options) -> Result<()> {
    let secure = options.listen.bind()?;
    let plain = options.metrics_listen.as_ref().map(Address::bind).transpose()?;
    let address = secure.local_addr()?;
    block_on(async {
        let api = options.connect().await?;
        let version = api.version().await?.unwrap_or(Version::TESTED);
        let (server, metrics) = (Server { version, gates: Vec::new() }, Arc::new(Metrics::new()));
        let shared = Rc::new(Shared {
            api,
            server: server.clone(),
            home: options.namespace.clone(),
            metrics: metrics.clone(),
            slots: Semaphore::new(SLOTS),
            keep_disks: options.keep_disks,
            mover: options.mover.clone(),
            is_installed: watch::Sender::new(false),
        });
        let mut lease = Lease::find(&shared, address).await?;

        // On a thread of its own, so that no apply waits for a worker's plan.
        let ((serving, acceptor), (ended, mut end)) = (watch::channel(None), oneshot::channel());
        let (stop, stopping) = watch::channel(false);
        let options = options.clone();
        std::thread::Builder::new().stack_size(WEBHOOK_STACK).spawn(move || {
            ended.send(block_on(async {
                let webhook = Webhook {
                    cluster: ApiServer {
                        api: options.connect().await?,
                        server: server.clone(),
                        mover: options.mover.clone(),
                    },
                    server,
                    keep_disks: options.keep_disks,
                    mover: options.mover.clone(),
                };
                http::Site::new(webhook, metrics, acceptor, stopping).serve(secure, plain).await
            }))
        })?;
        info!(version = env!("CARGO_PKG_VERSION"), %address, kubernetes = %version, "started");

        tokio::select! {
            result = &mut end => return result.context("the webhook has stopped")?,
            never = certificate::keep(&shared, &serving) => match never {},
            never = lease.whenever_held(async || lead(&shared).await) => match never {},
            told = told_to_stop() => told?,
        }
        info!("stopping");
        stop.send_replace(true);
        lease.release().await;
        tokio::select! {
            result = end => result.context("the webhook has stopped")?,
            told_again = told_to_stop() => Ok(told_again?),
        }
    })
}

async fn lead(shared: &Rc<Shared>) -> Infallible {
    shared.is_installed.send_replace(false);
    tokio::select! {
        never = dispatch::dispatch(shared) => never,
        never = keeper::keep(shared) => never,
    }
}

async fn told_to_stop() -> std::io::Result<()> {
    #[cfg(unix)]
    let mut terminate = tokio::signal::unix::signal(tokio::signal::unix::SignalKind::terminate())?;
    #[cfg(windows)]
    let mut terminate = tokio::signal::windows::ctrl_close()?;
    tokio::select! {
        interrupted = tokio::signal::ctrl_c() => interrupted,
        _ = terminate.recv() => Ok(()),
    }
}
