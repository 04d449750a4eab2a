//! A message as a mail, over SMTP.
//!
//! A server takes a mail only at the dot that ends it. So whatever goes wrong before the dot is
//! not-done, and a silence after it is unknown. A mail goes to all of its recipients or to none.

mod letter;
mod notice;
mod server;

use std::error::Error as _;
use std::io;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use http::StatusCode;
use lettre::transport::smtp::Error;
use lettre::transport::smtp::authentication::DEFAULT_MECHANISMS;
use lettre::transport::smtp::client::{AsyncSmtpConnection, Certificate, TlsParameters};
use lettre::transport::smtp::commands::{Data, Mail, Rcpt};
use lettre::transport::smtp::extension::{ClientId, Extension, MailBodyParameter, MailParameter};
use lettre::transport::smtp::response::Response;
use semel_core::ledger::Record;
use semel_core::{Content, Verdict, judge_reply};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use self::letter::{Defaults, Letter, compose, mailbox};
pub(super) use self::server::Server;
use super::Destination;
use super::courier::{Plan, Transport};
use super::ending::Ending;
use crate::settings::{Checked, require};
use crate::store::{Answer, Payload};
use crate::{InvalidSettings, tls};

const CHUNK: usize = 64 * 1024;
const QUIT_TIME: Duration = Duration::from_secs(2);

pub(super) struct Mailer {
    server: Server,
    tls: TlsParameters,
    starttls: Option<bool>,
    defaults: Defaults,
}

impl Mailer {
    pub(super) fn new(server: &Server, settings: &Destination) -> Checked<Self> {
        let Destination { method, headers, secret, starttls, .. } = settings;
        for (key, is_set) in [
            ("method", method.is_some()),
            ("headers", !headers.is_empty()),
            ("secret", !secret.is_empty()),
        ] {
            require(!is_set, key, "is for HTTP, and this url is for mail")?;
        }
        let in_tls = "is for smtp://; smtps:// has TLS from the start";
        require(!server.starts_in_tls || starttls.is_none(), "starttls", in_tls)?;
        let parsed = |key, text: &String| {
            let expected = r#"expected an address such as "Shop <shop@example.com>""#;
            mailbox(text).ok_or_else(|| InvalidSettings::new(key, expected))
        };
        let defaults = Defaults {
            from: settings.from.as_ref().map(|from| parsed("from", from)).transpose()?,
            to: settings.to.iter().map(|to| parsed("to", to)).collect::<Checked<_>>()?,
        };
        let tls = trust(server, settings).map_err(|why| InvalidSettings::new("ca_file", why))?;
        Ok(Self { server: server.clone(), tls, starttls: *starttls, defaults })
    }

    /// A connection on which a mail may begin. No failure here is about the mail itself.
    async fn connect(&self) -> Result<AsyncSmtpConnection, Ending> {
        let Server { host, port, starts_in_tls, login } = &self.server;
        let unsent = |error: Error| {
            Ending::unanswered(Verdict::NotDone, format!("nothing was sent: {error}"))
        };
        let (me, tls) = (ClientId::default(), starts_in_tls.then(|| self.tls.clone()));
        let connecting =
            AsyncSmtpConnection::connect_tokio1((host.as_str(), *port), None, &me, tls, None);
        let mut connection = connecting.await.map_err(unsent)?;
        let by_default = connection.can_starttls() || !self.server.is_loopback();
        if !starts_in_tls && self.starttls.unwrap_or(by_default) {
            connection.starttls(self.tls.clone(), &me).await.map_err(unsent)?;
        }
        let Some(login) = login else { return Ok(connection) };
        match connection.auth(DEFAULT_MECHANISMS, login).await {
            Ok(_) => Ok(connection),
            // Without the server's words, which could quote the login.
            Err(error) => Err(match error.status() {
                Some(code) => {
                    let verdict =
                        if error.is_permanent() { Verdict::Pause } else { Verdict::NotDone };
                    Ending::unanswered(verdict, format!("the server answered {code} to the login"))
                }
                None => unsent(error),
            }),
        }
    }
}

fn trust(server: &Server, settings: &Destination) -> tls::Result<TlsParameters> {
    let mut parameters = TlsParameters::builder(server.host.clone());
    for root in settings.ca_file.as_deref().map(tls::certificates).transpose()?.unwrap_or_default()
    {
        parameters = parameters.add_root_certificate(Certificate::from_der(root.to_vec())?);
    }
    Ok(parameters.build_rustls()?)
}

#[async_trait::async_trait]
impl Transport for Mailer {
    async fn deliver(
        &self,
        plan: &Plan,
        record: &Record,
        payload: Payload,
        deadline: Instant,
    ) -> Ending {
        let (record, defaults, body) =
            (record.clone(), self.defaults.clone(), payload.body.clone());
        let letter =
            match tokio::task::spawn_blocking(move || compose(&record, &body, defaults)).await {
                Ok(Ok(letter)) => letter,
                Ok(Err(why)) => return Ending::unsendable(why),
                Err(_) => return Ending::unsendable("the payload cannot be written as a mail"),
            };
        let ready = async {
            let mut connection = self.connect().await?;
            let announced = announce(&mut connection, plan, &letter).await;
            Ok((connection, announced))
        };
        let late = || {
            Ending::unanswered(
                Verdict::NotDone,
                "nothing was sent: the attempt's time ran out first",
            )
        };
        let (mut connection, announced) = match timeout_at(deadline, ready).await {
            Ok(Ok(ready)) if Instant::now() < deadline => ready,
            Ok(Err(ending)) => return ending,
            _ => return late(),
        };
        let ending = match announced {
            Ok(()) => {
                hand_over(&mut connection, plan, &letter, deadline).await.unwrap_or_else(late)
            }
            Err(ending) => ending,
        };
        if ending.status.is_some() {
            tokio::spawn(timeout(QUIT_TIME, async move { connection.quit().await }));
        }
        ending
    }
}

/// Names the sender and each recipient, and gets leave to write the mail.
async fn announce(
    connection: &mut AsyncSmtpConnection,
    plan: &Plan,
    letter: &Letter,
) -> Result<(), Ending> {
    let Letter { envelope, bytes, .. } = letter;
    let mut parameters = Vec::new();
    if !bytes.is_ascii() || envelope.to().iter().any(|address| !address.to_string().is_ascii()) {
        if !connection.server_info().supports_feature(Extension::SmtpUtfEight) {
            return Err(Ending::unsendable(
                "an address is not ASCII, and the server lacks SMTPUTF8",
            ));
        }
        parameters =
            vec![MailParameter::SmtpUtfEight, MailParameter::Body(MailBodyParameter::EightBitMime)];
    }
    let refused = |about: &str, error| failed(plan, letter, about, &error, false);
    let sender = Mail::new(envelope.from().cloned(), parameters);
    connection.command(sender).await.map_err(|error| refused("the sender", error))?;
    for address in envelope.to() {
        let recipient = connection.command(Rcpt::new(address.clone(), Vec::new())).await;
        recipient.map_err(|error| refused(&format!("the recipient {address}"), error))?;
    }
    connection.command(Data).await.map(drop).map_err(|error| refused("the mail", error))
}

/// `None` if `deadline` came before the dot.
async fn hand_over(
    connection: &mut AsyncSmtpConnection,
    plan: &Plan,
    letter: &Letter,
    deadline: Instant,
) -> Option<Ending> {
    // lettre writes each chunk before it asks for the next, and the dot when there is none.
    let is_at_dot = AtomicBool::new(false);
    let end = std::iter::from_fn(|| {
        is_at_dot.store(true, Ordering::Relaxed);
        None
    });
    let chunks = letter.bytes.strip_suffix(b"\r\n").unwrap_or(&letter.bytes).chunks(CHUNK);
    let mut writing = std::pin::pin!(connection.message_iter(chunks.chain(end)));
    let result = match timeout_at(deadline, &mut writing).await {
        Ok(result) => result,
        Err(_) if is_at_dot.load(Ordering::Relaxed) => writing.await,
        Err(_) => return None,
    };
    Some(match result {
        Ok(response) => taken(plan, letter, &response),
        Err(error) => {
            // Only a write fails in this way, and the dot is the last thing written.
            let cause = error.source().and_then(|cause| cause.downcast_ref::<io::Error>());
            let was_unwritten =
                cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe);
            failed(
                plan,
                letter,
                "the mail",
                &error,
                is_at_dot.load(Ordering::Relaxed) && !was_unwritten,
            )
        }
    })
}

fn taken(plan: &Plan, letter: &Letter, response: &Response) -> Ending {
    let text = response.message().collect::<Vec<_>>().join(" ");
    replied(plan, letter, "the mail", response.code().into(), &text)
}

fn failed(plan: &Plan, letter: &Letter, about: &str, error: &Error, is_past_dot: bool) -> Ending {
    match error.status() {
        Some(code) => {
            let text = error.source().map(ToString::to_string).unwrap_or_default();
            replied(plan, letter, about, code.into(), &text)
        }
        None if is_past_dot => {
            let seen = format!(
                "the connection broke after all of {} was written: {error}",
                letter.message_id
            );
            Ending::unanswered(Verdict::Unknown, seen)
        }
        None => Ending::unanswered(
            Verdict::NotDone,
            format!("the connection broke before the mail's end: {error}"),
        ),
    }
}

/// The reply is kept as JSON, so that rules and `record` read it like any other answer.
fn replied(
    plan: &Plan,
    Letter { message_id, .. }: &Letter,
    about: &str,
    code: u16,
    text: &str,
) -> Ending {
    let answer =
        Answer::json(json!({ "code": code, "text": text, "message_id": message_id }).to_string());
    let headers = answer.header_map();
    let content = Content::answer(&headers, Some(&answer.body));
    let status = StatusCode::from_u16(code).unwrap_or(StatusCode::CONTINUE);
    let seen = format!("the server answered {about} with {code} {text}; Message-ID {message_id}");
    Ending {
        judgement: judge_reply(&plan.rules, status, &content),
        status: Some(code),
        fields: plan.recorder.of_answer(&content),
        answer: Some(answer.clone()),
        ..Ending::unanswered(Verdict::Unknown, seen)
    }
}
