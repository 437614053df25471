//! The fields of a StatefulSet, from a table that `scripts/generate-schema` generates.

mod additions;
mod check;
mod fields;
mod json_schema;

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use indexmap::IndexMap;

pub use check::{Mismatch, check};
pub use json_schema::json_schema;

use self::fields::Fields;
use super::Gate;
use crate::data::{FieldPath, Segment, Text, Value, dotted};

type Table<T> = IndexMap<&'static str, T, foldhash::fast::RandomState>;

#[derive(Debug)]
pub enum Type {
    String,
    Int32,
    Int64,
    Bool,
    Quantity,
    IntOrString,
    Time,
    Any,
    /// An index into the table of objects.
    Object(usize),
    List(Box<Type>),
    Map(Box<Type>),
}

#[derive(Debug)]
pub struct Object {
    pub name: &'static str,
    pub fields: Fields,
    /// The fields of which at most one may be set.
    pub alternatives: Vec<&'static str>,
    /// What the server fills in where a field is unset.
    pub defaults: Vec<(&'static str, Value)>,
    pub required: Vec<&'static str>,
}

#[derive(Debug)]
pub struct Field {
    pub ty: Type,
    /// The fields that identify an item of this list. None: the list is replaced whole.
    pub keys: Vec<&'static str>,
    /// Whether this list of scalars merges as a set.
    pub is_set: bool,
    /// Whether the server tells a zero value from an unset one.
    pub nullable: bool,
    /// The values of an enumeration, or of its list's items.
    pub allowed: Vec<&'static str>,
    /// The minor versions that have the field.
    pub minors: RangeInclusive<u32>,
    /// While this is off, the server drops the field.
    pub gate: Option<Gate>,
}

static OBJECTS: LazyLock<Vec<Object>> = LazyLock::new(|| parse(include_str!("statefulset.txt")));

/// The type of a StatefulSet.
pub static ROOT: Type = Type::Object(0);
pub static ANY: Type = Type::Any;

impl Type {
    pub fn object(&self) -> Option<&'static Object> {
        match self {
            Self::Object(index) => OBJECTS.get(*index),
            _ => None,
        }
    }

    pub fn field(&self, key: &str) -> Option<&'static Field> {
        self.object()?.fields.get(key)
    }

    /// The type under `key`, of an object or a mapping.
    pub fn child(&'static self, key: &str) -> &'static Self {
        match self {
            Self::Map(values) => values,
            _ => self.field(key).map_or(&ANY, |field| &field.ty),
        }
    }

    pub fn item(&'static self) -> &'static Self {
        match self {
            Self::List(item) => item,
            _ => &ANY,
        }
    }

    pub fn at(&'static self, path: &FieldPath) -> &'static Self {
        path.segments().iter().fold(self, |ty, segment| match segment {
            Segment::Key(key) => ty.child(key),
            Segment::Item { .. } => ty.item(),
        })
    }

    /// Calls `visit` on every object in `value`, outermost first.
    pub fn walk<'v>(
        &'static self,
        path: &mut FieldPath,
        value: &'v Value,
        visit: &mut impl FnMut(&FieldPath, &'static Object, &'v Value),
    ) {
        if let (Some(object), Value::Map(entries)) = (self.object(), value) {
            visit(path, object, value);
            for (key, child) in entries.iter().filter(|(_, child)| child.is_collection()) {
                path.within(key, |path| self.child(key).walk(path, child, visit));
            }
        }
        for (index, item) in value.items().iter().enumerate() {
            path.within(index, |path| self.item().walk(path, item, visit));
        }
    }
}

impl Object {
    #[cfg(test)]
    pub fn named(name: &str) -> Option<&'static Self> {
        OBJECTS.iter().find(|object| object.name == name)
    }

    pub fn default_of(&self, key: &str) -> Option<&Value> {
        self.defaults.iter().find(|(field, _)| *field == key).map(|(_, value)| value)
    }
}

impl Field {
    /// The parts of an item's merge key, as far as it states them.
    pub fn key_parts<'v>(&self, item: &'v Value) -> impl Iterator<Item = &'v Value> {
        self.keys.iter().map(move |key| dotted(key).fold(item, |value, key| &value[key]))
    }

    /// An item's merge key as one string, such as `db` or `53/UDP`.
    pub fn identify(&'static self, item: &Value) -> Option<Text> {
        let text = |part: &Value| match part {
            Value::String(text) => Some(text.clone()),
            Value::Null | Value::List(_) | Value::Map(_) => None,
            other => Some(other.to_string().into()),
        };
        let mut parts = self.key_parts(item);
        let first = text(parts.next()?)?;
        let Some(second) = parts.next() else { return Some(first) };
        let default = self.ty.item().object().and_then(|object| object.default_of(self.keys[1]));
        let second = if second.is_unset() { default.unwrap_or(second) } else { second };
        Some(format!("{first}/{}", text(second).unwrap_or_default()).into())
    }
}

/// Names an item of the keyed list called `field`. No two keyed lists of a StatefulSet share a
/// name and differ in their keys.
pub fn identity(field: &str, item: &Value) -> Option<Text> {
    static KEYED: LazyLock<Table<&'static Field>> = LazyLock::new(|| {
        let fields = OBJECTS.iter().flat_map(|object| object.fields.iter());
        fields.filter(|(_, field)| !field.keys.is_empty()).map(|(name, f)| (*name, f)).collect()
    });
    KEYED.get(field)?.identify(item)
}

fn parse(table: &'static str) -> Vec<Object> {
    let lines = || table.lines().filter(|line| !line.starts_with('#'));
    let names: Table<()> = lines().filter(|line| !line.starts_with(' ')).map(|n| (n, ())).collect();
    let mut objects: Vec<Object> = Vec::new();
    for line in lines() {
        let mut words = line.split_whitespace();
        match (words.next(), words.next(), objects.last_mut()) {
            (Some(name), Some(ty), Some(object)) => {
                add_field(object, name, parse_type(ty, &names), words);
            }
            _ => objects.push(Object {
                name: line,
                fields: Fields::default(),
                alternatives: Vec::new(),
                defaults: Vec::new(),
                required: Vec::new(),
            }),
        }
    }
    objects.iter_mut().for_each(additions::complete);
    objects
}

fn add_field(
    object: &mut Object,
    name: &'static str,
    ty: Type,
    attributes: impl Iterator<Item = &'static str>,
) {
    let mut field = Field {
        ty,
        keys: vec![],
        is_set: false,
        nullable: false,
        allowed: vec![],
        minors: 0..=u32::MAX,
        gate: None,
    };
    for attribute in attributes {
        match attribute.split_once('=').unwrap_or((attribute, "")) {
            ("key", keys) => field.keys = keys.split(',').collect(),
            ("enum", values) => field.allowed = values.split(',').collect(),
            ("since", minor) => {
                field.minors = minor.parse().unwrap_or_default()..=*field.minors.end()
            }
            ("until", minor) => {
                field.minors = *field.minors.start()..=minor.parse().unwrap_or_default()
            }
            ("gate", name) => field.gate = Some(Gate::Template(name)),
            ("default", value) => object.defaults.push((name, value.into())),
            ("required", _) => object.required.push(name),
            ("set", _) => field.is_set = true,
            ("nullable", _) => field.nullable = true,
            _ => {}
        }
    }
    object.fields.insert(name, field);
}

fn parse_type(text: &str, objects: &Table<()>) -> Type {
    match text {
        "string" => Type::String,
        "int32" => Type::Int32,
        "int64" => Type::Int64,
        "bool" => Type::Bool,
        "quantity" => Type::Quantity,
        "int-or-string" => Type::IntOrString,
        "time" => Type::Time,
        _ if text.starts_with("[]") => Type::List(parse_type(&text[2..], objects).into()),
        _ if text.starts_with("{}") => Type::Map(parse_type(&text[2..], objects).into()),
        _ => objects.get_index_of(text).map_or(Type::Any, Type::Object),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_of_one_name_have_the_same_keys() {
        let mut seen = Table::default();
        for (name, field) in OBJECTS.iter().flat_map(|object| object.fields.iter()) {
            if !field.keys.is_empty() {
                assert_eq!(*seen.entry(name).or_insert(&field.keys), &field.keys, "{name}");
            }
        }
        assert_eq!(*seen["volumeClaimTemplates"], ["metadata.name"]);
    }

    #[test]
    fn every_addition_names_a_field_of_the_table() {
        for object in OBJECTS.iter() {
            let defaulted = object.defaults.iter().map(|(name, _)| name);
            for name in defaulted.chain(&object.alternatives) {
                assert!(object.fields.contains_key(name), "{}.{name}", object.name);
            }
        }
    }
}
