//! Blocking requests to the API server. Objects stay plain values: a typed struct would drop the
//! fields that it does not know.

use std::cell::RefCell;
use std::pin::Pin;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use tokio::runtime::Runtime;

use super::objects::Object;
use super::{Error, Result, connect};
use crate::data::{Value, object};

pub struct Api {
    pub(super) client: kube::Client,
    /// Resolves at Ctrl-C, once [`Api::catch_interrupts`] has been called.
    interrupt: RefCell<Pin<Box<dyn Future<Output = ()>>>>,
    runtime: Runtime,
    pub context: Option<String>,
    pub server: String,
    pub default_namespace: String,
    /// The bound on each request and each wait.
    pub(super) timeout: Duration,
}

pub(super) type Query<'a> = &'a [(&'a str, &'a str)];
pub(super) const DRY_RUN: (&str, &str) = ("dryRun", "All");

pub(super) fn url(path: &str, query: Query<'_>) -> String {
    let pairs = query
        .iter()
        .map(|(key, value)| format!("{key}={}", utf8_percent_encode(value, NON_ALPHANUMERIC)));
    format!("{path}?{}", pairs.collect::<Vec<_>>().join("&"))
}

impl Api {
    pub fn connect(context: Option<&str>, timeout: Duration) -> Result<Self> {
        let failed = |error: &dyn std::error::Error| {
            Error::Config(format!("cannot set up the client: {error}"))
        };
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_all()
            .build()
            .map_err(|e| failed(&e))?;
        let (config, context) = runtime.block_on(connect::config(context))?;
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let default_namespace = config.default_namespace.clone();
        let client =
            runtime.block_on(async { kube::Client::try_from(config) }).map_err(|e| failed(&e))?;
        let interrupt = RefCell::new(std::future::pending().boxed_local());
        Ok(Self { client, interrupt, runtime, context, server, default_namespace, timeout })
    }

    /// From here on, Ctrl-C ends the call in progress with an error instead of ending the process.
    pub(super) fn catch_interrupts(&self) {
        *self.interrupt.borrow_mut() = tokio::signal::ctrl_c().map(drop).boxed_local();
    }

    pub(super) fn deadline(&self) -> Instant {
        Instant::now() + self.timeout
    }

    /// `None` once the deadline has passed.
    pub(super) fn block_on<T>(
        &self,
        deadline: Instant,
        work: impl Future<Output = T>,
    ) -> Result<Option<T>> {
        let mut interrupt = self.interrupt.borrow_mut();
        self.runtime.block_on(async {
            tokio::select! {
                biased;
                () = &mut *interrupt => Err(Error::Interrupted),
                done = tokio::time::timeout_at(deadline.into(), work) => Ok(done.ok()),
            }
        })
    }

    pub(super) fn sleep(&self, duration: Duration) -> Result<()> {
        self.block_on(Instant::now() + duration, std::future::pending::<()>()).map(drop)
    }

    /// Runs `attempt` again after a conflict, throttling or a broken connection, with growing
    /// pauses, until the deadline.
    pub(super) fn retrying<T>(
        &self,
        deadline: Instant,
        mut attempt: impl FnMut() -> Result<T>,
    ) -> Result<T> {
        let mut pause = Duration::from_millis(50);
        loop {
            match attempt() {
                Err(error) if error.is_transient() && Instant::now() + pause < deadline => {
                    self.sleep(pause)?
                }
                done => return done,
            }
            pause = (pause * 2).min(Duration::from_secs(5));
        }
    }

    pub(super) fn timed_out(&self, what: impl Into<String>) -> Error {
        Error::TimedOut {
            timeout: humantime::format_duration(self.timeout).to_string(),
            what: what.into(),
        }
    }

    pub(super) fn error(&self, what: &str, error: &kube::Error) -> Error {
        let causes =
            std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source());
        let cause = causes.last().map(ToString::to_string).unwrap_or_default();
        match error {
            kube::Error::Api(status) => Error::Refused {
                what: what.into(),
                code: status.code,
                message: status.message.clone(),
            },
            kube::Error::Auth(error) => Error::Config(format!("cannot get credentials: {error}")),
            _ => Error::Unreachable { server: self.server.clone(), cause },
        }
    }

    pub(super) fn send(
        &self,
        what: &str,
        method: &str,
        url: String,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<Value> {
        let request =
            http::Request::builder().method(method).uri(url).header("Content-Type", content_type);
        let request = request.body(body.map(Value::to_string).unwrap_or_default().into_bytes());
        let request = request.map_err(|error| Error::Config(format!("cannot {what}: {error}")))?;
        // A server that takes this long over one answer is not there, however long waits may be.
        let deadline = self.deadline().min(Instant::now() + Duration::from_secs(70));
        match self.block_on(deadline, self.client.request::<Value>(request))? {
            Some(answer) => answer.map_err(|error| self.error(what, &error)),
            None => Err(Error::Unreachable {
                server: self.server.clone(),
                cause: format!("no answer in time to the request to {what}"),
            }),
        }
    }

    pub(super) fn read(&self, what: &str, url: String) -> Result<Value> {
        self.send(what, "GET", url, "application/json", None)
    }

    pub(super) fn post(&self, what: &str, url: String, body: &Value) -> Result<Value> {
        self.send(what, "POST", url, "application/json", Some(body))
    }

    pub(super) fn get(&self, object: &Object) -> Result<Option<Value>> {
        match self.read(&format!("get {object}"), object.path()) {
            Err(error) if error.code() == Some(404) => Ok(None),
            found => found.map(Some),
        }
    }

    pub(super) fn create(&self, object: &Object, body: &Value, query: Query<'_>) -> Result<Value> {
        self.post(
            &format!("create {object}"),
            url(&object.kind.path(&object.namespace), query),
            body,
        )
    }

    pub(super) fn replace(&self, object: &Object, body: &Value, query: Query<'_>) -> Result<Value> {
        self.send(
            &format!("update {object}"),
            "PUT",
            url(&object.path(), query),
            "application/json",
            Some(body),
        )
    }

    pub(super) fn patch(&self, object: &Object, patch: &Value, query: Query<'_>) -> Result<Value> {
        self.send(
            &format!("patch {object}"),
            "PATCH",
            url(&object.path(), query),
            "application/merge-patch+json",
            Some(patch),
        )
    }

    pub(super) fn apply(
        &self,
        object: &Object,
        manifest: &Value,
        query: Query<'_>,
    ) -> Result<Value> {
        self.send(
            &format!("apply {object}"),
            "PATCH",
            url(&object.path(), query),
            "application/apply-patch+yaml",
            Some(manifest),
        )
    }

    /// Deletes the object only if it still is exactly the one that was `seen`.
    pub(super) fn delete(&self, object: &Object, seen: &Value, propagation: &str) -> Result<()> {
        let options =
            object! { "preconditions" => identity(seen), "propagationPolicy" => propagation };
        match self.send(
            &format!("delete {object}"),
            "DELETE",
            object.path(),
            "application/json",
            Some(&options),
        ) {
            Err(error) if error.code() != Some(404) => Err(error),
            _ => Ok(()),
        }
    }
}

fn identity(seen: &Value) -> Value {
    object! { "uid" => &seen["metadata"]["uid"], "resourceVersion" => &seen["metadata"]["resourceVersion"] }
}

/// `body`, such that the server takes it only for exactly the object that was `seen`.
pub(super) fn pinned(mut body: Value, seen: &Value) -> Value {
    body.entry("metadata").entries_mut().extend(identity(seen).entries().clone());
    body
}
