//! Pairs the items of a list before and after a change, in near-linear time.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::{Text, Value};

/// Names an item of the list under the given field, if that list has merge keys.
pub type Identity = fn(field: &str, item: &Value) -> Option<Text>;

pub struct Alignment {
    /// For each new item, the index of the old item that it continues.
    pub source: Vec<Option<usize>>,
    /// For each new item, whether its source can stay where it is.
    pub in_place: Vec<bool>,
}

pub fn align(old: &[Value], new: &[Value], name: impl Fn(&Value) -> Option<Text>) -> Alignment {
    let same = |(a, b): (&Value, &Value)| a == b || name(a).is_some_and(|n| Some(n) == name(b));
    if old.iter().zip(new).all(same) {
        let source: Vec<_> = (0..new.len()).map(|i| (i < old.len()).then_some(i)).collect();
        return Alignment { in_place: source.iter().map(Option::is_some).collect(), source };
    }

    let key = |item: &Value| name(item).unwrap_or_else(|| item.to_string().into());
    let mut unpaired: HashMap<Text, VecDeque<usize>> = HashMap::default();
    for (index, item) in old.iter().enumerate() {
        unpaired.entry(key(item)).or_default().push_back(index);
    }
    let mut source: Vec<_> =
        new.iter().map(|item| unpaired.get_mut(&key(item))?.pop_front()).collect();
    let mut in_place = longest_increasing(&source);

    // A leftover that stands where another stood is an edit of it, unless they are named
    // differently and have little else in common.
    let mut taken = vec![false; old.len()];
    source.iter().flatten().for_each(|&index| taken[index] = true);
    let mut next = 0;
    for (index, item) in new.iter().enumerate() {
        match source[index] {
            Some(from) if in_place[index] => next = from + 1,
            None if taken.get(next) == Some(&false)
                && (name(item).is_none() || mostly_equal(&old[next], item)) =>
            {
                (source[index], in_place[index]) = (Some(next), true);
                next += 1;
            }
            _ => {}
        }
    }
    Alignment { source, in_place }
}

fn mostly_equal(a: &Value, b: &Value) -> bool {
    let equal = a.entries().iter().filter(|(key, value)| b.get(key) == Some(value)).count();
    equal * 2 > a.entries().len().max(b.entries().len())
}

/// Marks a longest increasing subsequence.
fn longest_increasing(values: &[Option<usize>]) -> Vec<bool> {
    let mut tails: Vec<usize> = Vec::new();
    let mut previous = vec![None; values.len()];
    for (index, value) in values.iter().enumerate().filter(|(_, value)| value.is_some()) {
        let length = tails.partition_point(|&tail| values[tail] < *value);
        previous[index] = length.checked_sub(1).map(|shorter| tails[shorter]);
        match tails.get_mut(length) {
            Some(tail) => *tail = index,
            None => tails.push(index),
        }
    }
    let mut marked = vec![false; values.len()];
    for index in std::iter::successors(tails.last().copied(), |&index| previous[index]) {
        marked[index] = true;
    }
    marked
}
