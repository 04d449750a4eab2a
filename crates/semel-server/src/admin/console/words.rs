//! The ledger's terms, as the console says them.

use semel::ledger::{Entry, Stopped};
use semel_core::Scope;
use semel_core::ledger::{Action, Cause, EventDetails, Record, State};

/// Gives a case's title, and advice on what to do about it.
pub(super) fn of_cause(cause: Cause) -> (&'static str, &'static str) {
    match cause {
        Cause::Unknown => (
            "Outcome unknown",
            "Find out from the receiver whether it happened. Until then Semel does not run it again.",
        ),
        Cause::Failed => (
            "Message failed",
            "It has not had its effect. Mend what stopped it and send it again, or give it up.",
        ),
        Cause::Rejected => (
            "Message rejected",
            "The receiver refused it, and nothing else has been told so. Before you send it again, check that the receiver kept nothing of it.",
        ),
        Cause::Contradiction => (
            "Answers disagree",
            "An answer came after the outcome had been settled otherwise. Check whether it happened twice.",
        ),
        Cause::Paused => ("Destination paused", "Its messages wait until someone resumes it."),
        Cause::Unnamed => {
            ("Destination not set up", "Its messages wait until the settings name it.")
        }
        Cause::Duplicate => {
            ("Suspected duplicate", "These orders came under different keys, and look alike.")
        }
        Cause::Appeal => ("Appeal", "The customer says that these orders are duplicates."),
        Cause::Conflict => (
            "Webhook held back",
            "Semel cannot tell whether this is a new event or a resend of an earlier one, so the app has not had it. Choose “Send again” to deliver it, or “Give it up” to dismiss it. If this happens often, the source's id probably names a payment or an order, and not one event.",
        ),
        Cause::Restored => (
            "Ledger restored",
            "It has forgotten what happened after its backup. Check each destination's messages before you resume it. Once clients have stopped retrying, run “semel restore --reopen”.",
        ),
        Cause::LostWrites => (
            "Writes lost",
            "The database has forgotten some of its last requests, messages and webhooks, as after a failover to a standby that lagged. Check each destination's messages before you resume it. Once clients have stopped retrying, run “semel restore --reopen”.",
        ),
    }
}

pub(super) fn of_state(Entry { record, state, .. }: &Entry) -> &'static str {
    match *state {
        State::Answered => {
            "The app replied, but its reply does not say whether it happened. Look in the app. Semel does not run this request again."
        }
        State::Rejected if record.is_unproven(*state) => {
            "The app refused it. An app can refuse after it has saved something, so look there to be sure. Semel does not run this request again."
        }
        State::NotDone => "It did not happen, or its key has expired. The key is free.",
        State::Running => "An attempt is under way.",
        State::Unknown => {
            "It may or may not have happened. Semel does not run it again on a guess."
        }
        State::Done => "It happened, and does not run again.",
        State::Rejected => "It was refused, and does not run again.",
        State::Void => "Its client gave it up before it ran, and it never will.",
        State::Queued => "It has not happened yet, and waits for its turn.",
        State::Accepted => "The receiver has taken it, and is still working on it.",
        State::Failed => "It did not happen, and is not sent again unless someone says so.",
    }
}

pub(super) fn of_action(action: Action) -> &'static str {
    match action {
        Action::Done => "It happened",
        Action::NotDone => "It did not happen",
        Action::SendAgain => "Send again",
        Action::Rejected => "Give it up",
        Action::Duplicate => "Duplicate",
        Action::NotDuplicate => "Not a duplicate",
    }
}

pub(super) fn of_stopped(kind: Stopped) -> &'static str {
    match kind {
        Stopped::Request => "Repeated requests",
        Stopped::Similar => "Similar orders held back",
        Stopped::Webhook => "Repeated webhooks",
        Stopped::Message => "Repeated messages",
    }
}

/// What kind of thing a record is, and where it went.
pub(super) fn of_record(Entry { record, .. }: &Entry) -> String {
    let Record { name, request, delivery, .. } = record;
    match (&name.scope, name.source(), delivery) {
        (_, Some(source), _) => match record.details.event.as_deref() {
            Some(EventDetails { replay: Some(number), .. }) => {
                format!("Webhook from {source}, replay {number} to {}", record.destination())
            }
            Some(event) if name.caller.is_some() || !event.also_to.is_empty() => {
                format!("Webhook from {source} to {}", record.destination())
            }
            None if name.caller.is_some() => format!("Live request from {source}"),
            _ => format!("Webhook from {source}"),
        },
        (_, _, Some(delivery)) => format!("Message to {}", delivery.destination),
        (Scope::Gateway, ..) => {
            format!("Request {} {}", request.method, request.path).trim().into()
        }
        (Scope::Run, ..) => "Batch job".into(),
        (Scope::DuplicateReview, ..) => {
            format!("Orders of {}", name.caller.as_ref().map_or("a customer", |it| it.as_str()))
        }
        _ => format!("Transaction {}", request.route),
    }
}

/// The user whose record it is. The records of one webhook are told apart by callers that are no users.
pub(super) fn of_caller(Record { name, .. }: &Record) -> &str {
    if name.scope.is_source() { "" } else { name.caller_text() }
}

/// Lists recorded fields on one line.
pub(super) fn of_fields<'a>(fields: impl IntoIterator<Item = (&'a String, &'a String)>) -> String {
    fields
        .into_iter()
        .map(|(name, value)| format!("{name}: {value}"))
        .collect::<Vec<_>>()
        .join(" · ")
}
