//! Which records to list, and the index that finds them.

use std::fmt;
use std::str::FromStr;

use semel_core::ledger::{Fields, State};
use semel_core::{Id, Invalid, Scope};
use serde_with::DeserializeFromStr;

use super::row::WAITING;
use super::term::fold;

/// Every part that is set must hold.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub state: Option<State>,
    pub key: Option<String>,
    pub caller: Option<String>,
    pub route: Option<String>,
    /// Only the messages for this destination pass, or if it is empty, those for any.
    pub destination: Option<String>,
    /// This is a recorded field's name and value. With no name it is any field, and any spelling of the value.
    pub field: Option<(Option<String>, String)>,
    /// With this, a named field too may have the value in another spelling.
    pub any_spelling: bool,
    /// This lists the questions whether orders are duplicates, in place of all other records.
    pub reviews: bool,
    /// This also lists the records that only keep a response which was set aside.
    pub responses_too: bool,
    pub after: Option<Cursor>,
    pub limit: u32,
}

/// Where a search starts. A store names the index itself, since a planner that guesses wrong reads the
/// whole ledger.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Lead {
    Key,
    Caller,
    Field,
    /// The search starts from the records that never expire.
    Lasting,
    Newest,
}

impl Filter {
    /// Gives this filter with further parts, or `None` if it has one of them set otherwise.
    pub(crate) fn narrowed(
        &self,
        key: Option<String>,
        caller: Option<String>,
        field: Option<(Option<String>, String)>,
    ) -> Option<Self> {
        fn both<T: PartialEq + Clone>(own: &Option<T>, new: Option<T>) -> Option<Option<T>> {
            (own.is_none() || new.is_none() || *own == new).then(|| new.or(own.clone()))
        }
        let (key, caller) = (both(&self.key, key)?, both(&self.caller, caller)?);
        Some(Self { key, caller, field: both(&self.field, field)?, ..self.clone() })
    }

    /// Whether these fields have the value that is asked for. A store goes by terms, and so may find others too.
    pub(crate) fn is_met_by(&self, fields: &Fields) -> bool {
        let is_alike =
            |stored: &String, asked: &String| stored == asked || fold(stored) == fold(asked);
        match &self.field {
            None => true,
            Some((None, asked)) => fields.values().any(|it| is_alike(it, asked)),
            Some((Some(name), asked)) => fields
                .get(name)
                .is_some_and(|it| it == asked || (self.any_spelling && is_alike(it, asked))),
        }
    }

    /// No stored text has a NUL, and PostgreSQL refuses one as a parameter.
    pub(crate) fn can_match(&self) -> bool {
        let field = self.field.iter().flat_map(|(name, value)| name.iter().chain([value]));
        let texts = [&self.key, &self.caller, &self.route, &self.destination].into_iter().flatten();
        !texts.chain(field).any(|text| text.contains('\0'))
    }

    /// Gives the states in which a record may have been written if it now reads as `state`.
    pub(crate) fn stored_states(&self) -> Option<[&'static str; 2]> {
        let other = |state: State| match state {
            State::Unknown => State::Running.as_str(),
            State::Queued => WAITING,
            _ => state.as_str(),
        };
        self.state.map(|state| [state.as_str(), other(state)])
    }

    /// Gives the condition on the column `scope`, in SQL that every database takes.
    pub(super) fn scope_condition(&self) -> String {
        let [reviews, registers, responses] =
            [&Scope::DuplicateReview, &Scope::Register, &Scope::Response].map(Scope::as_str);
        match self.reviews {
            true => format!("scope = '{reviews}'"),
            false if self.responses_too => format!("scope NOT IN ('{reviews}', '{registers}')"),
            false => format!("scope NOT IN ('{reviews}', '{registers}', '{responses}')"),
        }
    }

    pub(super) fn lead(&self) -> Lead {
        match self {
            Self { key: Some(_), .. } => Lead::Key,
            Self { caller: Some(caller), .. } if !caller.is_empty() => Lead::Caller,
            Self { field: Some(_), .. } if !self.is_for_lasting() => Lead::Field,
            _ if self.is_for_lasting() => Lead::Lasting,
            _ => Lead::Newest,
        }
    }

    /// Whether the search is for one key, one caller's order or one order's reviews. Requests make such searches,
    /// and any other may have to read a large part of the ledger.
    pub(crate) fn is_narrow(&self) -> bool {
        match self.lead() {
            Lead::Key => true,
            Lead::Caller => self.field.is_some(),
            Lead::Field => self.reviews,
            Lead::Lasting | Lead::Newest => false,
        }
    }

    fn is_for_lasting(&self) -> bool {
        self.state.is_some_and(State::is_lasting)
    }
}

/// A record's place in a store's order, which never changes. A newer record's is greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, DeserializeFromStr)]
pub struct Cursor(pub(super) i64, pub(super) Id);

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.0, self.1)
    }
}

impl FromStr for Cursor {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        // The bound is ten thousand years in microseconds, which a timestamp can hold.
        let is_plausible = |place: &i64| *place < 1 << 58;
        let read = |(place, id): (&str, &str)| {
            Some(Self(place.parse().ok().filter(is_plausible)?, id.parse().ok()?))
        };
        text.split_once('-')
            .and_then(read)
            .ok_or_else(|| Invalid::new("expected the `next` of a page"))
    }
}
