//! What stskit's output has announced.

use std::collections::BTreeSet;

use super::Run;
use crate::chaos::deeds::Deeds;

pub struct Announced {
    /// The ordinals of the pods that restart.
    pub restarts: BTreeSet<u64>,
    /// The names of the PVCs that a delete destroys.
    pub losses: BTreeSet<String>,
}

impl Announced {
    pub fn in_output_of(runs: &[Run], deeds: &Deeds) -> Self {
        let texts = runs.iter().map(|run| &run.ran.stdout).chain([&deeds.printed_by_rival]);
        let (mut restarts, mut losses) = (BTreeSet::new(), BTreeSet::new());
        for line in texts.flat_map(|text| text.lines()) {
            let words = Vec::from_iter(line.split([' ', ',', ';', '.']));
            let is_in_a_queue = line
                .split_once(". db-")
                .is_some_and(|(number, _)| number.trim().parse::<u64>().is_ok());
            if line.contains("DESTROYED") {
                losses.extend(words.into_iter().map(String::from));
            } else if line.contains("Pods restart in") || is_in_a_queue {
                restarts.extend(ordinals(&words));
            }
        }
        Self { restarts, losses }
    }
}

/// A long list ends in "8 more", which stands for the next eight in the same direction.
fn ordinals(words: &[&str]) -> Vec<u64> {
    let mut all =
        Vec::from_iter(words.iter().filter_map(|it| it.strip_prefix("db-")?.parse::<u64>().ok()));
    let more = words.windows(2).find(|pair| pair[1] == "more").and_then(|it| it[0].parse().ok());
    match (&all[..], more) {
        (&[.., before, last], Some(more)) if before < last => all.extend(last + 1..=last + more),
        (&[.., last], Some(more)) => all.extend(last.saturating_sub(more)..last),
        _ => {}
    }
    all
}
