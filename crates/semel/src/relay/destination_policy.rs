//! One destination's settings, checked and made ready for its attempts and lookups.

use std::sync::Arc;
use std::time::Duration;

use http::header::SET_COOKIE;
use semel_core::ledger::{DeliveryLimits, Record};
use semel_core::{
    CREDENTIAL_HEADERS, HeaderTemplates, InvalidSettings, Preset, Rule, Scope, Verdict,
    handover_rule,
};

use super::access::Access;
use super::secrets::Secrets;
use super::sent_key::SentKeys;
use super::settings::{Destination, Settings};
use crate::capacity::{Budget, Part};
use crate::http::receive::Receiver;
use crate::policy::lookup::{HttpLookup, Lookup};
use crate::policy::placeholders::check_placeholders;
use crate::policy::recorder::Recorder;
use crate::policy::settings::{
    Checked, DAY, MIB, TIMEOUTS, WAITS, check_rules, refuse_answered, repeat_window, require,
    within,
};

const MAX_CONCURRENCY: u32 = 1024;
const MAX_JOB_TIMEOUT: Duration = DAY.saturating_mul(30);
const MAX_RESPONSE: usize = MIB;
/// The most memory that one destination's responses may have, so that a slow one leaves some for others.
const RESPONSE_BUDGET: usize = 8 * MIB;

/// How a destination's messages are retried, judged, recorded and looked up, whatever its transport.
pub(super) struct DestinationPolicy {
    pub(super) name: Arc<str>,
    pub(super) limits: DeliveryLimits,
    /// The destination's own rules, followed by those that Semel has for its receiver.
    pub(super) rules: Vec<Rule>,
    pub(super) preset: Preset,
    pub(super) access: Access,
    pub(super) recorder: Recorder,
    pub(super) receiver: Receiver,
    pub(super) lookup: Option<PreparedLookup>,
    pub(super) report_to: Option<String>,
    /// Whether the destination's headers have placeholders.
    fills_headers: bool,
    /// Whether the URL has `{key}`. The receiver may then know a message by its own key, whatever
    /// key it was sent under.
    pub(super) has_key_in_url: bool,
    pub(super) secrets: Secrets,
    /// These are the secrets that are masked in a success too.
    pub(super) credentials: Secrets,
    /// Whether a response is kept with its headers, as the reply to a live request is.
    pub(super) keeps_headers: bool,
    pub(super) sent_keys: SentKeys,
}

pub(super) struct PreparedLookup {
    pub(super) asker: HttpLookup,
    pub(super) give_up_after: Duration,
    /// Whether the lookup is sent the destination's API key or token.
    pub(super) shares_access: bool,
}

impl DestinationPolicy {
    /// Checks `destination`, which `settings` has under `name`. An error names a key in its table.
    pub(super) fn new(name: &str, destination: &Destination, settings: &Settings) -> Checked<Self> {
        let Destination { concurrency, rules, report_to, headers, .. } = destination;
        let range = format!("must be from 1 to {MAX_CONCURRENCY}");
        require((1..=MAX_CONCURRENCY).contains(concurrency), "concurrency", range)?;
        let reported = report_to.as_deref().map(Scope::destination).transpose();
        reported.map_err(|rule| InvalidSettings::new("report_to", rule))?;
        check_rules(rules)?;
        refuse_answered(rules)?;
        let (preset, access) =
            (destination.preset.clone().unwrap_or_default(), Access::new(destination)?);
        let mut rules = preset.rules_after(rules);
        rules.push(handover_rule(&destination.http_path()));
        let starts_jobs = rules.iter().any(|rule| rule.verdict() == Verdict::Accepted);
        let unfollowed = "a rule says accepted, and there is no lookup to learn how the job ends";
        require(!starts_jobs || destination.lookup.is_some(), "rules", unfollowed)?;

        // A lookup with no URL only lends its rules to a source whose events settle the messages.
        let mut settled = settings.sources.values().filter_map(|it| it.settles.as_ref());
        let has_source = settled.any(|settles| settles.destination == name);
        let only_judges = |it: &&Lookup| has_source && it.url.is_none() && it.once.is_none();
        let lookup = destination.lookup.as_ref().filter(|it| !only_judges(it));
        // An error of the network's settings must not be named as the lookup's.
        destination.network()?;
        let lookup = lookup.map(|lookup| PreparedLookup::new(lookup, destination, &access));
        let url = destination.http_url();
        Ok(Self {
            name: name.into(),
            limits: destination.limits()?,
            rules,
            preset,
            recorder: destination.recorder()?,
            receiver: Receiver {
                limit: MAX_RESPONSE,
                budget: Budget::new(Part::DeliveryResponses, RESPONSE_BUDGET),
            },
            lookup: lookup.transpose().map_err(|error| error.inside("lookup"))?,
            report_to: report_to.clone(),
            fills_headers: HeaderTemplates::new(headers).placeholders().next().is_some(),
            has_key_in_url: url.is_some_and(|url| url.placeholders().any(|it| it == "key")),
            secrets: Secrets::of_destination(destination)
                .and(Secrets::of_request("", &access.headers(None))),
            credentials: Secrets::in_headers(destination)
                .and(Secrets::of_request("", &access.headers(None))),
            access,
            sent_keys: SentKeys::new(name, destination, settings)?,
            keeps_headers: false,
        })
    }

    /// The terms for this record. It is not treated as idempotent if a repeat would carry other
    /// headers than the attempt that is unknown.
    pub(super) fn limits_for(&self, record: &Record) -> DeliveryLimits {
        let differs = self.fills_headers && record.details.sent_unfilled;
        DeliveryLimits {
            idempotent_for: self.limits.idempotent_for.filter(|_| !differs),
            ..self.limits
        }
    }

    /// How long lookups go on asking about the record, or `None` if no lookup can ask about it.
    pub(super) fn lookup_patience(&self, record: &Record) -> Option<Duration> {
        let PreparedLookup { asker, give_up_after, .. } = self.lookup.as_ref()?;
        asker.can_ask_about(record).then_some(*give_up_after)
    }
}

impl Destination {
    /// Refuses a placeholder that could never be filled. `after_response` is whether `setting` is
    /// used once a response has come.
    pub(super) fn check_placeholders<'a>(
        &self,
        setting: &str,
        names: impl Iterator<Item = &'a str>,
        after_response: bool,
    ) -> Checked {
        let names: Vec<_> = names.collect();
        require(!names.contains(&"caller"), setting, "a message has no {caller}")?;
        check_placeholders(setting, names.into_iter(), &self.record, after_response)
    }

    pub(crate) fn recorder(&self) -> Checked<Recorder> {
        Recorder::new(&self.record, &[&CREDENTIAL_HEADERS[..], &[SET_COOKIE]].concat())
    }

    pub(crate) fn limits(&self) -> Checked<DeliveryLimits> {
        let Destination { idempotent, idempotent_for, job_timeout, retry, .. } = *self;
        require(retry.attempts > 0, "retry.attempts", "must be at least 1")?;
        within(TIMEOUTS, "retry.first", retry.first)?;
        within(TIMEOUTS, "retry.max", retry.max)?;
        let is_plausible = !job_timeout.is_zero() && job_timeout <= MAX_JOB_TIMEOUT;
        require(is_plausible, "job_timeout", "must be above zero and at most 30 days")?;
        let timeout = within(TIMEOUTS, "timeout", self.timeout)?;
        Ok(DeliveryLimits {
            timeout,
            settle_after: within(WAITS, "settle_after", self.settle_after)?,
            idempotent_for: repeat_window(idempotent, idempotent_for, timeout)?,
            job_timeout,
            retry,
        })
    }
}

impl PreparedLookup {
    fn new(lookup: &Lookup, settings: &Destination, access: &Access) -> Checked<Self> {
        let (Some(url), None) = (&lookup.url, &lookup.once) else {
            return Err(InvalidSettings::new(
                "url",
                "a destination's lookup needs url, unless a source settles it, and takes no once",
            ));
        };
        refuse_answered(&lookup.rules)?;
        settings.check_placeholders("url", url.placeholders(), true)?;
        settings.check_placeholders(
            "headers",
            HeaderTemplates::new(&lookup.headers).placeholders(),
            true,
        )?;
        let asker = HttpLookup::new(lookup, url, &settings.network()?)?;
        // A lookup may ask the app itself, which must not be given a provider's credentials.
        let is_at_receiver = settings.http_url().is_some_and(|own| own.origin() == url.origin());
        let has_own = access.header_name().is_some_and(|it| lookup.headers.contains_key(it));
        Ok(Self {
            asker,
            give_up_after: lookup.give_up_after,
            shares_access: is_at_receiver && !has_own,
        })
    }
}
