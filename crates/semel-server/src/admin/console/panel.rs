//! The decisions that a page offers. Each leads to its review, and changes nothing yet.

use askama::Template;
use askama::filters::HtmlSafe;
use semel::internal::{Entry, Subject};
use semel_core::ledger::{Action, State};

use super::frame::Frame;
use super::parts::Text;
use super::session::Visit;
use super::words;

/// For one record.
#[derive(Template)]
#[template(path = "panel.html")]
pub(super) struct Panel {
    pick: String,
    back: String,
    offers: Vec<Offer>,
    /// Each one's id, and the fields that tell it from the others, or else its key.
    orders: Vec<(String, Text)>,
    /// Whether some choice among them can be a duplicate and its original.
    can_choose: bool,
}

impl HtmlSafe for Panel {}

struct Offer {
    action: Action,
    /// Its consequence, or what stands in its way.
    outlook: Result<Text, Text>,
}

impl Panel {
    /// `None` if there is nothing to decide.
    pub(super) fn new(visit: &Visit, frame: &Frame, subject: &Subject) -> Option<Self> {
        let offers = subject.offers().into_iter().map(|(action, outlook)| Offer {
            action,
            outlook: outlook.map(|words| Text::of(&words)).map_err(|error| visit.obstacle(&error)),
        });
        let order = |Entry { record, .. }: &Entry| {
            let differs = |(name, value): &(&String, &String)| {
                subject.orders.iter().any(|it| it.record.request.fields.get(*name) != Some(*value))
            };
            let own = words::of_fields(record.request.fields.iter().filter(differs));
            (
                record.name.id().to_string(),
                Text::of(if own.is_empty() { record.name.key.as_str() } else { &own }),
            )
        };
        let panel = Self {
            pick: format!("{}.{}", subject.id(), subject.version()),
            back: frame.here.clone(),
            offers: offers.collect(),
            can_choose: subject.orders.iter().filter(|order| order.state == State::Done).count()
                > 1,
            orders: subject.orders.iter().map(order).collect(),
        };
        (!panel.offers.is_empty()).then_some(panel)
    }
}

/// For the rows of a list that are ticked.
#[derive(Template)]
#[template(path = "bulk.html")]
pub(super) struct Bulk {
    pub(super) back: String,
    /// Every row that can be ticked.
    pub(super) listed: Vec<String>,
    pub(super) actions: Vec<Action>,
}

impl HtmlSafe for Bulk {}
