//! One destination: its settings checked and made ready, and what its attempts share.

use std::sync::Arc;
use std::time::Duration;

use http::header::SET_COOKIE;
use semel_core::ledger::{Record, Terms};
use semel_core::{CREDENTIAL_HEADERS, Scope};
use tokio::time::Instant;

use super::call::Caller;
use super::ending::Ending;
use super::gate::Gate;
use super::settings::Place;
use super::sources::Sources;
use super::{Destination, Settings};
use crate::buffer::Budget;
use crate::lookup::{Asker, check_placeholders};
use crate::receive::Receiver;
use crate::recorder::Recorder;
use crate::settings::{Checked, DAY, MIB, TIMEOUTS, WAITS, repeat_window, require, sound, within};
use crate::store::Payload;
use crate::{InvalidSettings, Ledger, Lookup, Rule, UrlTemplate, Verdict};

const MAX_CONCURRENCY: u32 = 1024;
const MAX_JOB_TIMEOUT: Duration = DAY.saturating_mul(30);
const MAX_ANSWER: usize = MIB;
/// For each destination, so that one which is slow cannot use up another's.
const ANSWER_BUDGET: usize = 8 * MIB;
const PAYLOAD_BUDGET: usize = 16 * MIB;

#[async_trait::async_trait]
pub(super) trait Transport: Send + Sync {
    /// Sends nothing that could take effect after `deadline`, and listens until it is dropped.
    async fn deliver(
        &self,
        plan: &Plan,
        record: &Record,
        payload: Payload,
        deadline: Instant,
    ) -> Ending;
}

pub(super) struct Plan {
    pub(super) name: Arc<str>,
    pub(super) transport: Box<dyn Transport>,
    pub(super) terms: Terms,
    pub(super) rules: Vec<Rule>,
    pub(super) recorder: Recorder,
    pub(super) receiver: Receiver,
    /// With its `give_up_after`.
    pub(super) lookup: Option<(Asker, Duration)>,
    pub(super) report_to: Option<String>,
    pub(super) gate: Arc<Gate>,
}

pub(super) struct Courier {
    pub(super) plan: Plan,
    pub(super) ledger: Ledger,
    pub(super) payloads: Budget,
}

impl Plan {
    pub(super) fn of_all(settings: &Settings) -> Checked<Vec<Self>> {
        let sources = Arc::new(Sources::new(settings)?);
        let plan = |(name, destination): (&String, _)| {
            let mut settled = settings.sources.values().filter_map(|it| it.settles.as_ref());
            let has_source = settled.any(|settles| settles.destination == *name);
            let key = format!("destination.{name}");
            Scope::destination(name).map_err(|rule| InvalidSettings::new(&key, rule))?;
            Self::new(name, destination, &sources, has_source).map_err(|error| error.inside(&key))
        };
        settings.destinations.iter().map(plan).collect()
    }

    /// `has_source` is whether some source settles its messages.
    fn new(
        name: &str,
        settings: &Destination,
        sources: &Arc<Sources>,
        has_source: bool,
    ) -> Checked<Self> {
        let Destination { concurrency, rules, report_to, .. } = settings;
        let range = format!("must be from 1 to {MAX_CONCURRENCY}");
        require((1..=MAX_CONCURRENCY).contains(concurrency), "concurrency", range)?;
        let reported = report_to.as_deref().map(Scope::destination).transpose();
        reported.map_err(|rule| InvalidSettings::new("report_to", rule))?;
        sound(rules)?;
        let starts_jobs = rules.iter().any(|rule| rule.verdict() == Verdict::Accepted);
        let unfollowed = "a rule says accepted, and there is no lookup to learn how the job ends";
        require(!starts_jobs || settings.lookup.is_some(), "rules", unfollowed)?;

        let only_judges = |it: &&Lookup| has_source && it.url.is_none() && it.once.is_none();
        let lookup = settings.lookup.as_ref().filter(|it| !only_judges(it));
        let lookup = lookup.map(|lookup| prepare(lookup, settings));
        Ok(Self {
            name: name.into(),
            transport: match &settings.url.0 {
                Place::Http(url) => Box::new(Caller::new(url, settings, sources.clone())?),
                #[cfg(feature = "smtp")]
                Place::Mail(server) => Box::new(super::mail::Mailer::new(server, settings)?),
            },
            terms: settings.terms()?,
            rules: rules.clone(),
            recorder: settings.recorder()?,
            receiver: Receiver { limit: MAX_ANSWER, budget: Budget::new(ANSWER_BUDGET) },
            lookup: lookup.transpose().map_err(|error| error.inside("lookup"))?,
            report_to: report_to.clone(),
            gate: Gate::new(*concurrency, settings.rate).into(),
        })
    }

    pub(super) fn on(self, ledger: Ledger) -> Courier {
        Courier { plan: self, ledger, payloads: Budget::new(PAYLOAD_BUDGET) }
    }

    /// How long a lookup goes on asking about the record, if one can ask at all.
    pub(super) fn patience(&self, record: &Record) -> Option<Duration> {
        let (asker, patience) = self.lookup.as_ref()?;
        asker.can_ask_about(record).then_some(*patience)
    }
}

impl Destination {
    /// `answered` is whether it is used after an answer.
    pub(super) fn check_url(&self, url: &UrlTemplate, answered: bool) -> Checked {
        check_placeholders(url, &self.record, answered)?;
        require(url.placeholders().all(|name| name != "caller"), "url", "a message has no {caller}")
    }
    pub(crate) fn recorder(&self) -> Checked<Recorder> {
        Recorder::new(&self.record, &[&CREDENTIAL_HEADERS[..], &[SET_COOKIE]].concat())
    }

    pub(crate) fn terms(&self) -> Checked<Terms> {
        let Destination { idempotent, idempotent_for, job_timeout, retry, .. } = *self;
        require(retry.attempts > 0, "retry.attempts", "must be at least 1")?;
        within(TIMEOUTS, "retry.first", retry.first)?;
        within(TIMEOUTS, "retry.max", retry.max)?;
        let is_plausible = !job_timeout.is_zero() && job_timeout <= MAX_JOB_TIMEOUT;
        require(is_plausible, "job_timeout", "must be above zero and at most 30 days")?;
        let timeout = within(TIMEOUTS, "timeout", self.timeout)?;
        Ok(Terms {
            timeout,
            settle_after: within(WAITS, "settle_after", self.settle_after)?,
            idempotent_for: repeat_window(idempotent, idempotent_for, timeout)?,
            job_timeout,
            retry,
        })
    }
}

fn prepare(lookup: &Lookup, settings: &Destination) -> Checked<(Asker, Duration)> {
    let (Some(url), None) = (&lookup.url, &lookup.once) else {
        return Err(InvalidSettings::new(
            "url",
            "a destination's lookup needs url, unless a source settles it, and takes no once",
        ));
    };
    settings.check_url(url, true)?;
    Ok((Asker::new(lookup, url, settings.ca_file.as_deref())?, lookup.give_up_after))
}
