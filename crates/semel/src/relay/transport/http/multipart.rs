//! Writing a payload as a multipart form, as RFC 7578 describes it.

use std::fmt::Write;

use mime_guess::Mime;
use semel_core::{FormValue, Invalid, JsonPayload};

use crate::relay::transport::file::File;

/// Gives the form's `Content-Type` and its bytes.
pub(super) fn encode(payload: JsonPayload<'_>) -> Result<(String, Vec<u8>), Invalid> {
    let (fields, boundary) = payload.to_parts()?;
    let mut body = Vec::new();
    for (name, value) in fields {
        let (about_file, content) = match value {
            FormValue::Text(text) => (String::new(), text.into_owned().into_bytes()),
            FormValue::File(json) => file(json)
                .map_err(|why| Invalid::new(format!("the file in {name} cannot be read: {why}")))?,
        };
        let disposition = format!("Content-Disposition: form-data; name={}", quoted(&name));
        body.extend(format!("--{boundary}\r\n{disposition}{about_file}\r\n\r\n").into_bytes());
        body.reserve(content.len() + 2 * boundary.len());
        body.extend(content);
        body.extend(b"\r\n");
    }
    body.extend(format!("--{boundary}--\r\n").into_bytes());
    body.shrink_to_fit();
    Ok((format!("multipart/form-data; boundary={boundary}"), body))
}

/// Gives the rest of a file's head, and its content.
fn file(json: &[u8]) -> Result<(String, Vec<u8>), &'static str> {
    let file: File = serde_json::from_slice(json)
        .map_err(|_| "a file has the strings `name`, `base64` and perhaps `type`, and no more")?;
    let (name, media_type) = (file.name.trim(), file.media_type());
    if name.is_empty() {
        // Servers take a part with an empty name for a file that was not chosen.
        return Err("its `name` is empty");
    } else if media_type.parse::<Mime>().is_err() || media_type.contains(char::is_control) {
        return Err("it has no valid `type`");
    }
    let head = format!("; filename={}\r\nContent-Type: {media_type}", quoted(name));
    Ok((head, file.bytes().ok_or("it has no valid `base64`")?))
}

/// Quotes a name as browsers do. A backslash is escaped too, since some servers let it escape the
/// closing quote.
fn quoted(name: &str) -> String {
    let mut quoted = String::from('"');
    for character in name.chars() {
        match character.is_ascii_control() || matches!(character, '"' | '\\') {
            true => _ = write!(quoted, "%{:02X}", character as u8),
            false => quoted.push(character),
        }
    }
    quoted + "\""
}
