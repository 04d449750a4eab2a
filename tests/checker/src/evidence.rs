//! What receivers did, what clients were told, and what the ledger holds, key by key.

use std::collections::BTreeMap;

/// One key, under which each request is to have its effect once.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Intent {
    /// The route, destination or source that the key goes through.
    pub entry_point: &'static str,
    /// The key's caller, which is empty where keys share one space.
    pub caller: String,
    pub key: String,
}

/// One try by a client. Receivers log it too, as far as it reaches them.
#[derive(Debug, Clone, Default, Hash)]
pub struct Sent {
    /// The client's number for this try, which no other has.
    pub number: Option<u64>,
    /// What is asked for. A repeat has the same text, and a correction has another.
    pub request: String,
    /// Who asks, where several people use one key.
    pub visitor: String,
}

/// What a receiver's response says of the effect that it has just made.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Said {
    RefusalReason,
    /// The response is a redirect or a page.
    Nothing,
    #[default]
    Success,
}

/// A line of a receiver's log.
#[derive(Debug, Clone, Default, Hash)]
pub struct Effect {
    /// The body of the response. No other response has the same.
    pub receipt: String,
    pub cause: Sent,
    /// When the call that had this effect reached the receiver, if the receiver logs that.
    pub since: Option<u64>,
    pub at: u64,
    pub said: Said,
    /// Whether the response asks for a changed request under the same key.
    pub invites_change: bool,
    /// What a `[[similar]]` rule sees of the order, if such a rule is about it.
    pub compared: Option<Compared>,
}

#[derive(Debug, Clone, Hash)]
pub struct Compared {
    /// The value that the rule compares.
    pub item: String,
    /// Whether the order's client had been asked, and said that it is a new order.
    pub is_confirmed: bool,
}

/// A response that came with no effect of its own.
#[derive(Debug, Clone, Hash)]
pub struct Response {
    /// The body of the response. No other response has the same.
    pub body: String,
    /// The try that the response was for. It is `None` for a response about the whole key, as a
    /// lookup's is.
    pub to: Option<Sent>,
}

/// What a client was told of its key.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Word {
    Done,
    /// The app replied, and that proves nothing.
    Answered,
    /// The app refused, perhaps after it had acted.
    Rejected,
    /// The app or a rule stated that this request is rejected, so it has not happened and never will.
    Declined,
    /// Nothing has happened, and this try will not make it happen.
    NotDone,
    /// Nothing has happened or ever will, as when the key is void.
    Never,
    /// The message has had no effect, and its key is void.
    Cancelled,
    /// The message is stored, and will be delivered or get a case.
    Taken,
    /// The outcome is still to be learned.
    Open,
}

impl Word {
    /// Reads a `Semel-Outcome`, which does not show whether a rejection was stated.
    pub fn of_outcome(outcome: &str) -> Self {
        match outcome {
            "done" => Self::Done,
            "answered" => Self::Answered,
            "rejected" => Self::Rejected,
            "not-done" => Self::NotDone,
            "void" => Self::Never,
            _ => Self::Open,
        }
    }
}

/// What a client got for one try.
#[derive(Debug, Clone, Hash)]
pub struct Reply {
    pub to: Sent,
    pub sent_at: u64,
    pub word: Word,
    /// The body, if it is a receiver's and not Semel's own.
    pub body: Option<String>,
}

impl From<Word> for Reply {
    /// Makes a reply for a word that holds whenever it was said, and whoever asked.
    fn from(word: Word) -> Self {
        Self { to: Sent::default(), sent_at: 0, word, body: None }
    }
}

/// An order as a question or a case cites it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Order {
    pub key: String,
    pub visitor: String,
    pub item: String,
}

/// A record in the ledger once the faults have stopped.
#[derive(Debug, Clone, Default, Hash)]
pub struct Ending {
    pub state: String,
    pub has_case: bool,
    /// Whether the app or a rule stated the outcome of the key's only request.
    pub is_stated: bool,
    /// Whether an open case cites the record as one of two suspected duplicates.
    pub is_suspected: bool,
}

/// How a message came into an ordering group.
#[derive(Debug, Clone, Hash)]
pub struct Handover {
    pub group: String,
    /// When the app first began to hand the message over.
    pub began_at: u64,
    /// When the app first learned that the message is stored.
    pub committed_at: Option<u64>,
}

#[derive(Debug, Clone, Default, Hash)]
pub struct Story {
    /// Only a message in an ordering group has this.
    pub handover: Option<Handover>,
    /// The effects under this key, oldest first.
    pub effects: Vec<Effect>,
    pub responses: Vec<Response>,
    pub replies: Vec<Reply>,
    /// The pairs of orders, one of them under this key, that a question or a case took for alike.
    pub matches: Vec<[Order; 2]>,
    /// The key's record at the end, or `None` if the ledger has none.
    pub ending: Option<Ending>,
}

#[derive(Debug, Default, Hash)]
pub struct Evidence(pub BTreeMap<Intent, Story>);

impl Evidence {
    pub fn of(&mut self, intent: &Intent) -> &mut Story {
        self.0.entry(intent.clone()).or_default()
    }

    /// The evidence that still binds Semel once `keep_keys` has passed. A key with a case is kept for
    /// good. Any other is as new, and no rule compares an order with one that is so old.
    pub fn after_retention(&self) -> Self {
        let mut kept = self.0.clone();
        kept.retain(|_, story| story.ending.take().is_some_and(|it| it.has_case));
        kept.values_mut().flat_map(|it| &mut it.effects).for_each(|it| it.compared = None);
        Self(kept)
    }
}
