//! The form in which each topic states its rules for the pod and the claims, and the one walk
//! that applies them all.

use std::sync::LazyLock;

use foldhash::{HashMap, HashSet};

use super::checks::{Found, POD_VALIDATION, Refused, TEMPLATE_RULES, Topic};
use super::names::Format;
use super::site::Site;
use super::structure;
use crate::data::{FieldPath, Value};
use crate::k8s::schema::ROOT;
use crate::k8s::{Server, StatefulSet};

pub(super) struct Rules {
    pub topic: Topic,
    /// Each for fields that are written as `Object.field`, with spaces between them.
    pub fields: &'static [(&'static str, Must)],
    /// Each for the objects that it names, with spaces between them.
    pub objects: &'static [(&'static str, Check)],
}

/// What holds for a field where it is set, or for each item if it is a list of scalars.
pub(super) enum Must {
    /// What it is called, and its format.
    Be(&'static str, Format),
    Within(i64, i64),
    /// The items of the list differ in this field, which has this name for people.
    Differ(&'static str, &'static str),
    /// The list has at most so many items.
    Hold(usize),
}

pub(super) const NOT_NEGATIVE: Must = Must::Within(0, i64::MAX);
pub(super) const POSITIVE: Must = Must::Within(1, i64::MAX);

pub(super) enum Check {
    /// It judges only what is stated, and so holds for a patch too.
    Stated(fn(&mut Site<'_>)),
    /// It draws conclusions from what is absent.
    Whole(fn(&mut Site<'_>)),
}

#[derive(Clone, Copy)]
enum Rule {
    Field(&'static str, &'static Must),
    Object(&'static Check),
}

static BY_OBJECT: LazyLock<HashMap<&str, Vec<(Topic, Rule)>>> = LazyLock::new(|| {
    let mut all: HashMap<_, Vec<_>> = HashMap::default();
    for rules in TEMPLATE_RULES {
        for (names, must) in rules.fields {
            for (object, field) in names.split(' ').filter_map(|name| name.split_once('.')) {
                all.entry(object).or_default().push((rules.topic, Rule::Field(field, must)));
            }
        }
        for (names, check) in rules.objects {
            for object in names.split(' ') {
                all.entry(object).or_default().push((rules.topic, Rule::Object(check)));
            }
        }
    }
    all
});

pub(super) fn apply(set: &StatefulSet, server: &Server, found: &mut Vec<Found>) {
    let pod = (FieldPath::of("spec.template.spec"), set.pod(), Refused::WithThePod);
    let claims = set.placed_claims().map(|(path, claim)| {
        (path.key("spec"), &claim["spec"], Refused::OnCreateFrom(POD_VALIDATION))
    });
    for (mut root, value, refused) in [pod].into_iter().chain(claims) {
        ROOT.at(&root).walk(&mut root, value, &mut |path, object, value| {
            let topic = Topic::RequiredField;
            let mut site =
                Site { value, path, set, server, topic, refused, needs_whole: true, found };
            structure::required(&mut site, object);
            site.topic = Topic::Alternatives;
            structure::alternatives(&mut site, object);
            for (topic, rule) in BY_OBJECT.get(object.name).into_iter().flatten() {
                site.topic = *topic;
                site.needs_whole = matches!(rule, Rule::Object(Check::Whole(_)));
                match rule {
                    Rule::Field(key, must) => must.check(&mut site, key),
                    Rule::Object(Check::Stated(check) | Check::Whole(check)) => check(&mut site),
                }
            }
        });
    }
}

impl Must {
    fn check(&self, site: &mut Site<'_>, key: &str) {
        let Some(value) = site.value.get(key) else { return };
        match (self, value) {
            (Self::Differ(field, what), _) => {
                let mut seen = HashSet::default();
                for (index, item) in value.items().iter().enumerate() {
                    let path = |site: &Site<'_>| site.at(key).item(index).key(field);
                    site.require_new(&mut seen, &item[field], what, path);
                }
            }
            (Self::Hold(most), _) if value.items().len() > *most => {
                let message = format!("`{key}` has {} items", value.items().len());
                site.refuse(site.at(key), message, format!("keep at most {most}"));
            }
            (_, Value::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    self.check_scalar(site, key, item, |site| site.at(key).item(index));
                }
            }
            _ => self.check_scalar(site, key, value, |site| site.at(key)),
        }
    }

    fn check_scalar(
        &self,
        site: &mut Site<'_>,
        key: &str,
        value: &Value,
        path: impl FnOnce(&Site<'_>) -> FieldPath,
    ) {
        match (self, value) {
            (Self::Be(what, format), _) => site.require_format(value, what, *format, path),
            (Self::Within(least, most), Value::Int(number))
                if !(least..=most).contains(&number) =>
            {
                let help = match *most {
                    i64::MAX => format!("use {least} or more"),
                    _ => format!("use {least} to {most}"),
                };
                site.refuse(path(site), format!("`{key}` cannot be {number}"), help);
            }
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::k8s::schema::Object;

    #[test]
    fn every_rule_names_an_object_and_a_field_of_the_schema() {
        let fields = TEMPLATE_RULES.iter().flat_map(|rules| rules.fields);
        assert!(fields.flat_map(|(names, _)| names.split(' ')).all(|name| name.contains('.')));
        for (name, rules) in BY_OBJECT.iter() {
            let object = Object::named(name).unwrap_or_else(|| panic!("{name}"));
            for (_, rule) in rules {
                if let Rule::Field(key, _) = rule {
                    assert!(object.fields.contains_key(key), "{name}.{key}");
                }
            }
        }
    }
}
