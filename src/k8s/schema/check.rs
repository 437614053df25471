//! Finds where a value does not fit the schema.

use super::{Field, Object, Type};
use crate::data::{Fault, FieldPath, Text, Value, did_you_mean, listing};
use crate::k8s::{Quantity, is_placeholder};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mismatch {
    /// A field that the schema lacks and that resembles none it has, so it may be newer.
    Unknown,
    /// A field that is misspelt, or too new for the version asked for.
    Misnamed,
    Type,
    Quantity,
    Enumeration,
}

/// Everything in `value` that a server of the given minor version cannot take as a `ty`.
pub fn check(value: &Value, ty: &'static Type, minor: u32) -> Vec<(Mismatch, Fault)> {
    let mut checker = Checker { minor, found: Vec::new() };
    checker.value(&mut FieldPath::default(), value, ty, None);
    checker.found
}

struct Checker {
    minor: u32,
    found: Vec<(Mismatch, Fault)>,
}

impl Checker {
    fn value(
        &mut self,
        path: &mut FieldPath,
        value: &Value,
        ty: &'static Type,
        of: Option<&Field>,
    ) {
        match (ty, value) {
            (Type::Any, _) | (_, Value::Null) | (Type::Bool, Value::Bool(_)) => {}
            (Type::Int64, Value::Int(_)) | (Type::IntOrString | Type::Time, Value::String(_)) => {}
            (Type::Int32 | Type::IntOrString, Value::Int(n)) if i32::try_from(*n).is_ok() => {}
            (Type::Object(_) | Type::Map(_), Value::Map(entries)) => {
                for (key, child) in entries.iter() {
                    path.within(key, |path| match ty.object() {
                        Some(object) => self.field(path, object, key, child),
                        None => self.value(path, child, ty.child(key), None),
                    });
                }
            }
            (Type::List(item_type), Value::List(items)) => {
                for (index, item) in items.iter().enumerate() {
                    path.within(index, |path| self.value(path, item, item_type, of));
                }
            }
            _ if is_placeholder(value) => {}
            (Type::String, Value::String(text)) => {
                let allowed = of.map_or(&[][..], |field| &field.allowed);
                if !(allowed.is_empty() || text.is_empty() || allowed.contains(&text.as_str())) {
                    let fault = Fault::new(path, format!("{} is not a valid value", value.brief()))
                        .help(format!("use one of {}", listing(allowed)))
                        .suggest(text, allowed.iter().copied());
                    self.found.push((Mismatch::Enumeration, fault));
                }
            }
            (Type::Quantity, Value::String(_) | Value::Int(_) | Value::Float(_)) => {
                if Quantity::of(value).is_none() {
                    let fault = Fault::new(path, format!("{} is not a quantity", value.brief()));
                    self.found.push((Mismatch::Quantity, fault.help(quantity_help(value.text()))));
                }
            }
            _ => self.found.push((Mismatch::Type, wrong_type(path, value, ty))),
        }
    }

    fn field(&mut self, path: &mut FieldPath, object: &'static Object, key: &Text, value: &Value) {
        let found = match object.fields.get(key.as_str()) {
            Some(field) if field.since <= self.minor => {
                return self.value(path, value, &field.ty, Some(field));
            }
            Some(_) => {
                let message = format!("Kubernetes 1.{} has no field `{key}`", self.minor);
                let help = "remove it, or name your cluster's version with --kube-version";
                (Mismatch::Misnamed, Fault::new(path, message).help(help))
            }
            None => {
                let fault = Fault::new(path, format!("unknown field `{key}` in {}", object.name));
                match did_you_mean(key, object.fields.keys().copied()).or(misplaced(object, key)) {
                    Some(help) => (Mismatch::Misnamed, fault.help(help)),
                    None => (Mismatch::Unknown, fault.help("check its spelling and indentation")),
                }
            }
        };
        self.found.push(found);
    }
}

/// Where a field belongs, if that is one or two levels further in.
fn misplaced(object: &Object, key: &str) -> Option<String> {
    let children = |object: &Object| -> Vec<(&'static str, &'static Object)> {
        let typed = object.fields.iter().filter(|(name, _)| **name != "status");
        typed.filter_map(|(name, field)| Some((*name, field.ty.object()?))).collect()
    };
    let mut places: Vec<_> = children(object).into_iter().map(|(n, o)| (n.to_owned(), o)).collect();
    for (outer, child) in places.clone() {
        places.extend(children(child).into_iter().map(|(n, o)| (format!("{outer}.{n}"), o)));
    }
    let (place, _) = places.into_iter().find(|(_, object)| object.fields.contains_key(key))?;
    Some(format!("it belongs under `{place}`"))
}

fn quantity_help(text: &str) -> String {
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(0));
    let letter = unit.chars().next().filter(|letter| "KMGTPkmgtp".contains(*letter));
    let meant = letter.map(|letter| format!("{}{}i", number.trim(), letter.to_ascii_uppercase()));
    match meant.filter(|meant| Quantity::parse(meant).is_some()) {
        Some(meant) => format!("did you mean `{meant}`?"),
        None => "write a number with a unit such as Mi, Gi or m".into(),
    }
}

fn wrong_type(path: &FieldPath, value: &Value, ty: &Type) -> Fault {
    let expected = match ty {
        Type::String | Type::Time | Type::Any => "a string",
        Type::Int32 => "a 32-bit integer",
        Type::Int64 => "an integer",
        Type::Bool => "true or false",
        Type::Quantity => "a quantity",
        Type::IntOrString => "an integer or a string",
        Type::Object(_) | Type::Map(_) => "a mapping",
        Type::List(_) => "a list",
    };
    let help = match (ty, value) {
        (Type::String | Type::Time, _) if !value.is_collection() => "put it in quotes".into(),
        (Type::Int32 | Type::Int64, Value::String(text)) if text.parse::<i64>().is_ok() => {
            "remove the quotes".into()
        }
        (Type::List(_), _) => "start each item with `- `".into(),
        _ => format!("write {expected}"),
    };
    let found = if value.is_collection() { String::new() } else { format!(" ({})", value.brief()) };
    Fault::new(path, format!("expected {expected}, found {}{found}", value.kind())).help(help)
}
