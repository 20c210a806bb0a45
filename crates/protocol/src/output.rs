use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{Object, actions::fs_read::Entry};

/// The result of any action. It is sent as one JSON object.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Object")]
pub struct Output {
    /// A folder's thousands of entries keep their type until they are written. Making values of
    /// them would take as long as listing them.
    #[serde(skip_serializing_if = "Option::is_none")]
    entries: Option<Vec<Entry>>,
    /// All of them but those.
    #[serde(flatten)]
    pub fields: Object,
}

impl Output {
    pub fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.fields.insert(name.to_owned(), value.into());
    }

    pub fn set_entries(&mut self, entries: Vec<Entry>) {
        self.fields.shift_remove("entries");
        self.entries = Some(entries);
    }

    /// Its JSON is at least this long.
    pub fn least_bytes(&self) -> usize {
        let names = self.entries.iter().flatten().map(|entry| entry.name.len());
        names.chain(self.fields.values().map(text_bytes)).sum()
    }
}

fn text_bytes(value: &Value) -> usize {
    match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(text_bytes).sum(),
        Value::Object(fields) => fields.values().map(text_bytes).sum(),
        _ => 0,
    }
}

impl From<Object> for Output {
    fn from(fields: Object) -> Self {
        Self {
            entries: None,
            fields,
        }
    }
}
