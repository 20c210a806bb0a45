//! How a result looks to a model: its fields as JSON, then its long texts as text and its pictures as pictures.

use deskhand_protocol::{ActionError, Object, Output};
use rmcp::model::{CallToolResult, ContentBlock};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::json;

/// Top-level fields that hold a document or a program's output.
const TEXT_FIELDS: [&str; 6] = ["content", "stdout", "stderr", "output", "diff", "text"];

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Shown {
    pub is_error: bool,
    pub blocks: Vec<Block>,
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Block {
    /// Set for a picture, whose body is base64.
    mime_type: Option<String>,
    /// The length of its [`parts`](Self::parts), which travel outside the JSON so that nothing has
    /// to escape them.
    pub bytes: usize,
    #[serde(skip)]
    heading: String,
    #[serde(skip)]
    pub body: String,
}

impl Block {
    fn text(heading: String, body: String) -> Self {
        Self {
            mime_type: None,
            bytes: heading.len() + body.len(),
            heading,
            body,
        }
    }

    fn picture(mime_type: String, body: String) -> Self {
        Self {
            mime_type: Some(mime_type),
            ..Self::text(String::new(), body)
        }
    }

    /// Joining them would copy the body.
    pub fn parts(&self) -> [&str; 2] {
        [&self.heading, &self.body]
    }
}

fn take_text(object: &mut Object, key: &str) -> Option<String> {
    object.get(key)?.as_str().filter(|text| !text.is_empty())?;
    match object.shift_remove(key)? {
        Value::String(text) => Some(text),
        _ => None,
    }
}

fn take_pictures(object: &mut Object, blocks: &mut Vec<Block>) {
    if let Some(kind) = object.get("mimeType").and_then(Value::as_str) {
        let kind = kind.to_owned();
        blocks.extend(take_text(object, "image").map(|image| Block::picture(kind, image)));
    }
    for value in object.values_mut() {
        take_pictures_within(value, blocks);
    }
}

fn take_pictures_within(value: &mut Value, blocks: &mut Vec<Block>) {
    match value {
        Value::Object(object) => take_pictures(object, blocks),
        Value::Array(items) => items
            .iter_mut()
            .for_each(|item| take_pictures_within(item, blocks)),
        _ => {}
    }
}

impl From<Result<Output, ActionError>> for Shown {
    fn from(outcome: Result<Output, ActionError>) -> Self {
        let is_error = outcome.is_err();
        let (heading, mut summary) = match outcome {
            Ok(output) => (String::new(), output),
            Err(error) => (format!("{error}\n"), Output::from(*error.details)),
        };
        let mut blocks = Vec::new();
        for name in TEXT_FIELDS {
            let text = take_text(&mut summary.fields, name);
            blocks.extend(text.map(|text| Block::text(format!("[{name}]\n"), text)));
        }
        take_pictures(&mut summary.fields, &mut blocks);
        blocks.insert(0, Block::text(heading, json::text(&summary)));
        Self { is_error, blocks }
    }
}

impl From<Shown> for CallToolResult {
    fn from(shown: Shown) -> Self {
        let content = shown.blocks.into_iter().map(|block| match block.mime_type {
            Some(kind) => ContentBlock::image(block.body, kind),
            None if block.heading.is_empty() => ContentBlock::text(block.body),
            None => ContentBlock::text(block.parts().concat()),
        });
        if shown.is_error {
            Self::error(content.collect())
        } else {
            Self::success(content.collect())
        }
    }
}
