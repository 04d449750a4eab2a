//! The SMTP commands that hand over one mail, and what each reply means for its message.

use std::io;

use semel_core::smtp::{MailReply, Step, judge_reply};
use semel_core::{Content, Verdict};
use serde_json::json;

use super::connection::DataResult;
use super::email::Email;
use super::reply::Reply;
use super::session::Session;
use crate::http::body::Body;
use crate::ledger::StoredBody;
use crate::relay::delivery_result::DeliveryResult;
use crate::relay::destination_policy::DestinationPolicy;

/// One mail's way from `MAIL FROM` to the reply to its final dot.
pub(super) struct Transaction<'a> {
    pub(super) policy: &'a DestinationPolicy,
    pub(super) email: Email,
    /// The length of what follows `DATA`.
    pub(super) len: usize,
    /// Whether the mail's sender is the destination's `from`.
    pub(super) has_own_sender: bool,
}

impl Transaction<'_> {
    pub(super) async fn run(&self, mut session: Session, data: Body) -> DeliveryResult {
        let result = match self.announce(&mut session).await {
            Err(error) => return DeliveryResult::unsent(error),
            Ok(Some(refusal)) => refusal,
            Ok(None) => match session.connection.data(data).await {
                DataResult::Replied(reply) => self.judge(Step::Data, "the mail", &reply),
                DataResult::Interrupted(reply) => {
                    return self.refused(Step::Data, "the mail", &reply);
                }
                DataResult::BrokeBeforeDot(error) => return DeliveryResult::unsent(error),
                DataResult::BrokeAfterDot(error) => {
                    let id = &self.email.message_id;
                    let summary =
                        format!("the connection broke after all of {id} was written: {error}");
                    return DeliveryResult::without_response(Verdict::Unknown, summary);
                }
            },
        };
        session.connection.quit();
        result
    }

    /// Names the sender and each recipient, and asks to write the mail. Gives `None` if the mail
    /// may be written, and otherwise the result that ends the attempt.
    async fn announce(&self, session: &mut Session) -> io::Result<Option<DeliveryResult>> {
        let Session { connection, extensions } = session;
        let Email { sender, recipients, needs_smtputf8, .. } = &self.email;
        let mut line = format!("MAIL FROM:<{sender}>");
        if *needs_smtputf8 {
            if !extensions.offers("SMTPUTF8") {
                let why = "an address is not ASCII before its @, and the server lacks SMTPUTF8";
                return Ok(Some(DeliveryResult::unsendable(why)));
            }
            line += " SMTPUTF8 BODY=8BITMIME";
        }
        if extensions.offers("SIZE") {
            line += &format!(" SIZE={}", self.len);
        }
        let reply = connection.command("MAIL", &line).await?;
        if !reply.code.is_success() {
            return Ok(Some(self.refused(Step::Sender, "the sender", &reply)));
        }
        for address in recipients {
            let reply = connection.command("RCPT", &format!("RCPT TO:<{address}>")).await?;
            if !reply.code.is_success() {
                let about = format!("the recipient {address}");
                return Ok(Some(self.refused(Step::Recipient, &about, &reply)));
            }
        }
        let reply = connection.command("DATA", "DATA").await?;
        Ok((reply.code != 354).then(|| self.refused(Step::Data, "the mail", &reply)))
    }

    /// Judges a reply that ends the transaction before the dot, where not even a 250 means that the
    /// mail was taken.
    fn refused(&self, step: Step, about: &str, reply: &Reply) -> DeliveryResult {
        match reply.code.as_u16() {
            400..=599 => self.judge(step, about, reply),
            _ => DeliveryResult::unsent(format!(
                "the server answered {about} out of turn with {reply}"
            )),
        }
    }

    /// Judges a reply. It is kept as JSON, so that rules and `record` read it like any other
    /// response.
    fn judge(&self, step: Step, about: &str, reply: &Reply) -> DeliveryResult {
        let Email { sender, recipients, message_id, .. } = &self.email;
        let (code, text) = (reply.code, &reply.text());
        let kept = json!({ "code": code.as_u16(), "text": text, "message_id": message_id });
        let response = StoredBody::json(kept.to_string());
        let headers = response.header_map();
        let content = Content::response(&headers, Some(&response.body));
        let recipients: &Vec<&str> = &recipients.iter().map(AsRef::as_ref).collect();
        let shared_sender = self.has_own_sender.then(|| sender.as_ref());
        let judged = MailReply { step, code, text, shared_sender, recipients };
        let judgement = judge_reply(&self.policy.rules, &judged, &content);
        let summary = format!("the server answered {about} with {reply}; Message-ID {message_id}");
        DeliveryResult {
            judgement,
            status: Some(code.as_u16()),
            fields: self.policy.recorder.of_response(&content),
            response: (judgement.verdict != Verdict::Pause).then(|| response.clone()),
            ..DeliveryResult::without_response(Verdict::Unknown, summary)
        }
    }
}
