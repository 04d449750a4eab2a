//! Guarding one write of a browser's under the key that its secret gives.

use std::sync::Arc;

use http::request::Parts;
use http::{Request, Response};
use semel_core::ledger::{self, Comparison, State};
use semel_core::{Caller, Name, OUTCOME_HEADER, Scope};
use tokio::time::Instant;

use super::cookies::{NewCookies, OwnCookies};
use super::latest::{Click, Running, Share};
use super::marker::Marker;
use super::refusal::Refused;
use super::sender::{Sender, digest_credentials};
use super::site::Site;
use super::spool::Spooled;
use super::submission::{Replay, Submission};
use super::summary::{SpooledForm, Summary, without_tokens};
use super::unmarked;
use crate::gateway::app::App;
use crate::gateway::buffered::{BufferedRequest, with_body};
use crate::gateway::caller::Visitor;
use crate::gateway::dispatch::{enter, outliving_client};
use crate::gateway::flow;
use crate::gateway::intake::KeyedRequest;
use crate::gateway::origin::{client_url, is_cross_site};
use crate::gateway::places::{Applicant, is_crowded};
use crate::gateway::reply::Reply;
use crate::gateway::route_policy::RoutePolicy;
use crate::gateway::shared::Gateway;
use crate::gateway::suspect::Comparable;
use crate::http::body::Body;
use crate::http::problem::Problem;
use crate::http::upload::discard;

/// A write that has a marker with a secret, or else is a form that a browser will show the response to.
pub(super) struct Write<'a> {
    pub(super) gateway: &'a Arc<Gateway>,
    pub(super) site: &'a Site,
    pub(super) policy: &'a Arc<RoutePolicy>,
    pub(super) marker: Option<&'a Marker>,
    pub(super) cookies: &'a OwnCookies,
    pub(super) sender: &'a Sender,
}

pub(super) enum Written {
    Replied(Reply),
    /// The write has a key of the app's own, or cannot be held or compared. It is handed back.
    Declined(Box<Request<Body>>),
}

impl Write<'_> {
    pub(super) async fn guard(
        &self,
        app: &App,
        request: Request<Body>,
        new_cookies: &mut NewCookies,
    ) -> Result<Written, Problem> {
        let Self { gateway, site, policy, marker, cookies, sender } = *self;
        let ((head, body), arrived_at) = (request.into_parts(), Instant::now());
        let admitted = async { Ok((enter(gateway)?, self.identify(&head).await?)) };
        let (permit, visitor) = match admitted.await {
            Ok(admitted) => admitted,
            Err(problem) => {
                discard(&head, body);
                return Err(problem);
            }
        };
        let spool = match site.spooler.read(body, || is_crowded(gateway)).await? {
            Spooled::Whole(spool) => spool,
            Spooled::NoRoom(body) => {
                return Ok(Written::Declined(Request::from_parts(head, body).into()));
            }
        };
        let head = Arc::new(head);
        let form = SpooledForm { uploads: &gateway.uploads, policy, head: &head, spool: &spool };
        let Some(summary) = form.summarize().await.filter(|it| !it.has_own_key) else {
            return Ok(Written::Declined(with_body(head, spool.to_body(), spool.len()).into()));
        };

        let print = summary.print.clone();
        let (secret, running, client) = match marker.and_then(|it| it.secret.clone()) {
            Some(secret) => (secret, None, None),
            None => {
                let click = Click { sender, cookies, print: &print, arrived_at };
                let Share { running, client } = self.share(&head, &click).await?;
                (running.0.secret.clone(), Some(running), Some(client))
            }
        };
        let browser = sender.name().map_or_else(|| secret.browser_name(), str::to_owned);
        let submission = Arc::new(Submission {
            secret,
            spool: spool.clone(),
            head: head.clone(),
            credentials: site.credentials.clone(),
            caller: caller_of(&visitor),
            last: cookies.last.clone(),
        });
        let keyed = Box::new(self.keyed(&submission, summary, self.owner_of(visitor, &browser)));
        let (shared, own_policy, app) = (gateway.clone(), policy.clone(), app.clone());
        let work = async move {
            let _running: Option<Running> = running;
            // An attempt that has outlasted its timeout reads as unknown, but its response may still come.
            if let Some(end) = shared.attempts.end_of(keyed.id) {
                let (head, caller) = (&*keyed.request.head, keyed.name.caller.as_ref());
                let applicant = Applicant { gateway: &shared, head, caller };
                if let Some(_places) = applicant.guarded().zip(applicant.waiter()) {
                    end.wait().await;
                }
            }
            flow::serve(shared, own_policy, app, keyed, permit).await
        };
        let reply = outliving_client(work).await.unwrap_or_else(Reply::interrupted);
        client.into_iter().for_each(|client| client.replied());

        let (reply, is_latest) = match reply {
            Reply::Replayed(sealed) => self.open(&submission, sealed).await,
            Reply::Refused(problem) => {
                let has_run = problem.is_own_attempt_unknown();
                (Reply::Refused(problem), has_run)
            }
            ran => (ran, true),
        };
        // Another site's form must not choose this browser's name.
        if !is_cross_site(&head) {
            if cookies.browser.is_none() {
                new_cookies.name_browser(&browser);
            }
            if is_latest {
                new_cookies.mark_last(&submission.secret.mark());
            }
        }
        let Reply::Refused(problem) = reply else { return Ok(Written::Replied(reply)) };
        let refused = Refused {
            cors: &gateway.plan.cors,
            form,
            submission: &submission,
            print: &print,
            marker,
        };
        Ok(Written::Replied(Reply::Refused(refused.offer(problem).await)))
    }

    /// A form needs no caller, since a visitor must be able to sign in. Only a lookup by caller needs one.
    async fn identify(&self, head: &Parts) -> Result<Visitor, Problem> {
        let found =
            self.gateway.plan.callers.identify(head, !self.policy.looks_up_by_caller()).await;
        found.or_else(
            |problem| if self.goes_by_caller() { Err(problem) } else { Ok(Visitor::Shared(None)) },
        )
    }

    fn goes_by_caller(&self) -> bool {
        self.policy.lookup.is_some() || !self.policy.similar.is_empty()
    }

    /// The browser owns a form's key, so that signing in between two clicks does not part them.
    fn owner_of(&self, visitor: Visitor, browser: &str) -> Visitor {
        match visitor {
            Visitor::Caller(_) | Visitor::Shared(Some(_)) if self.goes_by_caller() => visitor,
            _ => Visitor::Browser(browser.into()),
        }
    }

    async fn share(&self, head: &Parts, click: &Click<'_>) -> Result<Share, Problem> {
        let credentials = digest_credentials(&self.site.credentials, &head.headers, None);
        let share =
            unmarked::join_or_begin(&self.gateway.ledger, &self.site.latest, click, &credentials);
        share.await.map_err(|_| Problem::store_unavailable())
    }

    fn keyed(
        &self,
        submission: &Arc<Submission>,
        summary: Summary,
        visitor: Visitor,
    ) -> KeyedRequest {
        let (policy, callers, head) = (self.policy, &self.gateway.plan.callers, &submission.head);
        let name = Name {
            scope: Scope::Gateway,
            caller: visitor.key_space(),
            key: submission.secret.key(),
        };
        let (id, path) = (name.id(), head.uri.path());
        let request = ledger::Request {
            fingerprint: Some(submission.secret.blind(&summary.print)),
            owner: callers.owner(&visitor, id, &head.headers),
            route: (*policy.name).into(),
            method: head.method.as_str().into(),
            path: if policy.lookup.is_some() { path.into() } else { without_tokens(path).into() },
            fields: summary.fields,
            report_to: policy.report_to.clone(),
        };
        let comparable = (!policy.similar.is_empty()).then(|| {
            let customer = callers.customer(&visitor, &head.headers);
            Box::new(Comparable { customer, visitor, confirms: summary.confirms })
        });
        KeyedRequest {
            id,
            summary: request,
            comparison: Comparison { url: client_url(head), ..Comparison::default() },
            kind: summary.kind,
            secrets: Vec::new(),
            request: BufferedRequest::of_form(submission.clone(), head.clone(), name.key.clone()),
            comparable,
            name,
        }
    }

    /// Gives the reply to a repeat, and whether the write is still its browser's latest.
    async fn open(&self, submission: &Submission, replayed: Response<Body>) -> (Reply, bool) {
        let (head, mut body) = replayed.into_parts();
        let sealed = body.chunk().await.ok().flatten().unwrap_or_default();
        let Replay { response, is_latest } =
            submission.open(&head, &sealed, &self.site.secret_headers);
        let withheld = || {
            let state =
                head.headers.get(OUTCOME_HEADER).and_then(|it| it.to_str().ok()?.parse().ok());
            Reply::Refused(Problem::response_not_kept(state.unwrap_or(State::Unknown)))
        };
        (response.map_or_else(withheld, Reply::Replayed), is_latest)
    }
}

fn caller_of(visitor: &Visitor) -> Option<Caller> {
    match visitor {
        Visitor::Caller(caller) | Visitor::Shared(Some(caller)) => Some(caller.clone()),
        _ => None,
    }
}
