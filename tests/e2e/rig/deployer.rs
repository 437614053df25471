//! A deployer that nobody has paused.

use std::sync::atomic::{AtomicBool, Ordering};

use super::Namespace;

/// Applies `old.yaml` over and over while `work` runs. It forces conflicts, as Flux does.
pub fn while_deploying<T>(namespace: &Namespace, apply_flag: &str, work: impl FnOnce() -> T) -> T {
    let force = if apply_flag.is_empty() { "" } else { "--force-conflicts" };
    let apply = format!("kubectl apply {apply_flag} {force} --validate=false -f old.yaml");
    while_repeating(|| drop(namespace.run(&apply)), work)
}

pub fn while_repeating<T>(mut step: impl FnMut() + Send, work: impl FnOnce() -> T) -> T {
    struct Finally<'a>(&'a AtomicBool);
    impl Drop for Finally<'_> {
        fn drop(&mut self) {
            self.0.store(true, Ordering::Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_over.load(Ordering::Relaxed) {
                step();
            }
        });
        let _stop = Finally(&is_over);
        work()
    })
}
