//! Runs cases side by side, so that one that fails hides no other.

use std::sync::Mutex;
use std::thread;
use std::time::Instant;

/// With many more `at_once`, two cores are too slow for the timeouts. `CASES=PART,...` picks cases by name.
pub fn side_by_side<T: Send>(
    at_once: usize,
    cases: impl IntoIterator<Item = (String, T)>,
    check: impl Fn(T) + Sync,
) {
    let part = std::env::var("CASES").unwrap_or_default();
    let chosen = Vec::from_iter(
        cases.into_iter().filter(|(name, _)| part.split(',').any(|it| name.contains(it))),
    );
    assert!(!chosen.is_empty(), "no case of this test has `{part}` in its name");
    let (queue, failed) = (Mutex::new(chosen.into_iter()), Mutex::new(Vec::new()));
    let next = || queue.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..at_once {
            scope.spawn(|| {
                while let Some((name, case)) = next() {
                    let start = Instant::now();
                    match passes(&name, || check(case)) {
                        true => println!("{name} passed in {:.0?}", start.elapsed()),
                        false => failed.lock().unwrap().push(name),
                    }
                }
            });
        }
    });
    let failed = failed.into_inner().unwrap();
    assert!(failed.is_empty(), "these cases failed: {failed:#?}");
}

/// Whether `MATRIX=full` asks for every combination, and not only a few.
pub fn is_full_matrix() -> bool {
    match std::env::var("MATRIX").as_deref() {
        Ok("full") => true,
        Ok(other) => panic!("MATRIX is `full` or unset, not `{other}`"),
        Err(_) => false,
    }
}

/// Runs it in a thread of that name, which a panic then shows.
fn passes(name: &str, check: impl FnOnce() + Send) -> bool {
    let builder = thread::Builder::new().name(name.into());
    thread::scope(|scope| builder.spawn_scoped(scope, check).unwrap().join().is_ok())
}
