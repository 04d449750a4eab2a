//! From a payload to the bytes of a mail. Whatever text the payload holds stays text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use email_encoding::headers::{rfc2047, writer::EmailWriter};
use lettre::Address;
use lettre::address::Envelope;
use lettre::message::header::{
    self, ContentTransferEncoding, ContentType, HeaderName, HeaderValue,
};
use lettre::message::{Attachment, Mailbox, Mailboxes, Message, MultiPart, SinglePart};
use semel_core::ledger::Record;
use semel_core::report;
use serde::Deserialize;
use serde_json::Value;
use tower::BoxError;

/// What RFC 5321 obliges a server to take.
const MAX_RECIPIENTS: usize = 100;
/// A line may have 998 bytes, and a header is folded only between its words.
const MAX_PLAIN_WORD: usize = 900;

pub(super) struct Letter {
    pub(super) envelope: Envelope,
    pub(super) message_id: String,
    pub(super) bytes: Vec<u8>,
}

/// What a destination supplies for a payload that lacks it.
#[derive(Clone)]
pub(super) struct Defaults {
    pub(super) from: Option<Mailbox>,
    pub(super) to: Vec<Mailbox>,
}

#[derive(Default, Deserialize)]
#[serde(
    default,
    deny_unknown_fields,
    expecting = "a JSON object with to, subject and text or html"
)]
struct Written {
    from: Value,
    to: Value,
    cc: Value,
    bcc: Value,
    reply_to: Value,
    subject: Option<String>,
    text: Option<String>,
    html: Option<String>,
    attachments: Option<Vec<File>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "an attachment with name, type and base64")]
struct File {
    name: String,
    r#type: Option<String>,
    base64: String,
}

pub(super) fn compose(
    record: &Record,
    payload: &[u8],
    defaults: Defaults,
) -> Result<Letter, BoxError> {
    let written = match report::is_report(&record.name) {
        true => {
            let (subject, text) = super::notice::of_report(&serde_json::from_slice(payload)?);
            Written { subject: Some(subject), text: Some(text), ..Written::default() }
        }
        false => serde_json::from_slice(payload)
            .map_err(|why| format!("the payload is no mail: {why}"))?,
    };
    let (mut to, cc, bcc) = (
        mailboxes("to", &written.to)?,
        mailboxes("cc", &written.cc)?,
        mailboxes("bcc", &written.bcc)?,
    );
    if to.is_empty() && cc.is_empty() && bcc.is_empty() {
        to = defaults.to;
    }
    let mut recipients: Vec<Address> =
        to.iter().chain(&cc).chain(&bcc).map(|it| it.email.clone()).collect();
    recipients.sort();
    recipients.dedup();
    if !(1..=MAX_RECIPIENTS).contains(&recipients.len()) {
        return Err(format!(
            "a mail needs 1 to {MAX_RECIPIENTS} recipients, and this has {}",
            recipients.len()
        )
        .into());
    }
    let mut senders = mailboxes("from", &written.from)?;
    let from = senders.pop().or(defaults.from).filter(|_| senders.is_empty());
    let from =
        from.ok_or("a mail needs one sender, in the payload's or the destination's `from`")?;

    let envelope = Envelope::new(Some(from.email.clone()), recipients)?;
    let domain =
        Some(from.email.domain()).filter(|domain| domain.is_ascii()).unwrap_or("semel.invalid");
    let message_id = format!("<{}@{domain}>", record.name.id());
    let mut head = Message::builder()
        .envelope(envelope.clone())
        .message_id(Some(message_id.clone()))
        .from(from);
    let listed = |list: Vec<Mailbox>| (!list.is_empty()).then(|| Mailboxes::from(list));
    if let Some(to) = listed(to) {
        head = head.header(header::To::from(to));
    }
    if let Some(cc) = listed(cc) {
        head = head.header(header::Cc::from(cc));
    }
    if let Some(reply_to) = listed(mailboxes("reply_to", &written.reply_to)?) {
        head = head.header(header::ReplyTo::from(reply_to));
    }
    head = head.raw_header(subject(written.subject.ok_or("a mail needs a `subject`")?)?);

    let plain = written.text.map(|text| part(ContentType::TEXT_PLAIN, text));
    let html = written.html.map(|html| part(ContentType::TEXT_HTML, html));
    let files =
        written.attachments.into_iter().flatten().map(attachment).collect::<Result<Vec<_>, _>>()?;
    let with_files = |mixed| files.iter().cloned().fold(mixed, MultiPart::singlepart);
    let message = match (plain, html) {
        (None, None) => return Err("a mail needs `text` or `html`".into()),
        (Some(plain), Some(html)) => {
            let either = MultiPart::alternative().singlepart(plain).singlepart(html);
            head.multipart(if files.is_empty() {
                either
            } else {
                with_files(MultiPart::mixed().multipart(either))
            })
        }
        (Some(only), None) | (None, Some(only)) if files.is_empty() => head.singlepart(only),
        (Some(only), None) | (None, Some(only)) => {
            head.multipart(with_files(MultiPart::mixed().singlepart(only)))
        }
    };
    Ok(Letter { envelope, message_id, bytes: message?.formatted() })
}

/// One mailbox or a list, each `"Name <address>"`, a bare address, or `{"name", "address"}`.
fn mailboxes(member: &str, value: &Value) -> Result<Vec<Mailbox>, String> {
    let one = |item: &Value| match item {
        Value::String(text) => mailbox(text),
        Value::Object(named) => {
            let name =
                named.get("name").and_then(Value::as_str).map(one_line).filter(|it| !it.is_empty());
            Some(Mailbox::new(name, one_line(named.get("address")?.as_str()?).parse().ok()?))
        }
        _ => None,
    };
    let items = match value {
        Value::Null => &[],
        Value::Array(items) => items.as_slice(),
        item => std::slice::from_ref(item),
    };
    let wrong = |item: &Value| {
        format!("`{member}` has {:.200}, which is not one valid address", item.to_string())
    };
    items.iter().map(|item| one(item).ok_or_else(|| wrong(item))).collect()
}

pub(super) fn mailbox(text: &str) -> Option<Mailbox> {
    one_line(text).parse().ok()
}

/// Receivers refuse a name with a line break however it is encoded, so that becomes a space.
pub(super) fn one_line(text: &str) -> String {
    let lines = text.split(char::is_control).map(str::trim).filter(|line| !line.is_empty());
    lines.collect::<Vec<_>>().join(" ")
}

/// Encoded whole unless it is plain. lettre would let through text that only looks encoded.
fn subject(text: String) -> Result<HeaderValue, BoxError> {
    let name = HeaderName::new_from_ascii_str("Subject");
    let is_plain =
        |word: &str| word.len() <= MAX_PLAIN_WORD && word.bytes().all(|it| it.is_ascii_graphic());
    if text.split(' ').all(is_plain) && !text.contains("=?") {
        return Ok(HeaderValue::new(name, text));
    }
    let mut encoded = String::new();
    rfc2047::encode(&text, &mut EmailWriter::new(&mut encoded, "Subject: ".len(), 0, false))?;
    Ok(HeaderValue::dangerous_new_pre_encoded(name, text, encoded))
}

/// Never sent as it is: some servers take a dot after a bare carriage return for the mail's end.
fn part(media_type: ContentType, text: String) -> SinglePart {
    let encoding = match text.is_ascii() {
        true => ContentTransferEncoding::QuotedPrintable,
        false => ContentTransferEncoding::Base64,
    };
    SinglePart::builder().header(media_type).header(encoding).body(text)
}

fn attachment(File { name, r#type, mut base64 }: File) -> Result<SinglePart, String> {
    let wrong = |what| format!("the attachment {name:.100} has no valid `{what}`");
    // PostgreSQL's `encode` and the `base64` command break it into lines.
    base64.retain(|c| !c.is_ascii_whitespace());
    let bytes = STANDARD.decode(base64).map_err(|_| wrong("base64"))?;
    let media_type =
        ContentType::parse(&one_line(r#type.as_deref().unwrap_or("application/octet-stream")));
    let body = lettre::message::Body::new_with_encoding(bytes, ContentTransferEncoding::Base64);
    Ok(Attachment::new(one_line(&name))
        .body(body.map_err(|_| wrong("base64"))?, media_type.map_err(|_| wrong("type"))?))
}
