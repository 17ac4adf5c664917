//! A struct's members, as the flat list of fields that a scenario takes.

use super::sizes::element;
use crate::compile::CppType;

const MAX_FIELDS: usize = 256;

/// Lists the numbers and pointers in a struct, each with a name of its own.
pub fn flatten(name: &str, kind: &CppType, fields: &mut Vec<(String, CppType)>) {
    let inner =
        |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}_{part}") };
    let repeated = match kind {
        _ if fields.len() >= MAX_FIELDS => return,
        // An empty struct takes one byte.
        CppType::Struct(members) if members.is_empty() => Some((CppType::Named("char".into()), 1)),
        CppType::Struct(members) => {
            for (member, kind) in members {
                flatten(&inner(member), kind, fields);
            }
            return;
        }
        CppType::Array(element, len) => Some(((**element).clone(), *len)),
        _ => kind.components().filter(|_| element(kind).is_none()),
    };
    let Some((element, len)) = repeated else {
        let is_usable = is_plain(name) && name != "i";
        let name = if is_usable { name.to_owned() } else { format!("field{}", fields.len()) };
        return fields.push((name, kind.clone()));
    };
    for index in 0..len.min(MAX_FIELDS) {
        flatten(&inner(&format!("at{index}")), &element, fields);
    }
}

pub fn is_plain(name: &str) -> bool {
    name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
