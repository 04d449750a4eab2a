//! A payload's attachments as parts of a mail.

use lettre::message::header::{ContentTransferEncoding, ContentType};
use lettre::message::{Attachment, Body, SinglePart};
use serde_json::Value;

use super::address::is_blank;
use super::header_text::one_line;
use crate::relay::transport::file::File;

/// Makes a part for each attachment. `value` is one attachment or a list of them.
pub(super) fn parts(value: Value) -> Result<Vec<SinglePart>, String> {
    let items = match value {
        Value::Array(items) => items,
        item => vec![item],
    };
    let files = items.into_iter().filter(|item| !is_blank(item)).map(serde_json::from_value);
    files.map(|file| part(file.map_err(|why| format!("the payload is no mail: {why}"))?)).collect()
}

fn part(file: File) -> Result<SinglePart, String> {
    let name = one_line(&file.name);
    let wrong = |what| format!("the attachment {name:.100} has no valid `{what}`");
    let bytes = file.bytes().ok_or_else(|| wrong("base64"))?;
    let media_type = ContentType::parse(&one_line(file.media_type())).map_err(|_| wrong("type"))?;
    let body = Body::new_with_encoding(bytes, ContentTransferEncoding::Base64);
    let body = body.map_err(|_| wrong("base64"))?;
    Ok(Attachment::new(name).body(body, media_type))
}
