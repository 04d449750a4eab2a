//! The first look at a request: let it through, or guard it in a way that outlives its connection.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use futures_util::FutureExt;
use http::{HeaderMap, HeaderName, Request, Response};
use tokio::sync::oneshot;

use super::intake::{self, Intake};
use super::layer::App;
use super::outliving::Outliving;
use super::page::is_navigation;
use super::plan::Policy;
use super::problem::{Code, Problem};
use super::{CALLER_HEADER, Gateway, client, flow, upload};
use crate::Body;
use crate::sender::{ID_HEADER, SOURCE_HEADER, SendError};

/// What a guarded request's connection is told.
pub(super) enum Reply {
    /// The app's own answer, to the attempt that this request made.
    Ran(Response<Body>),
    Replayed(Response<Body>),
    Refused(Problem),
    /// The key would have been in the body, and there was none.
    Unkeyed(Box<(App, Request<Body>)>),
}

/// The way back to a client, which may have gone. Only its first use counts.
pub(super) struct Client(Option<oneshot::Sender<Reply>>);

impl Client {
    /// With the first reply that it is given.
    pub(super) fn new() -> (Self, impl Future<Output = Reply>) {
        let (client, reply) = oneshot::channel();
        (Self(Some(client)), reply.map(|reply| reply.unwrap_or_else(|_| interrupted())))
    }

    pub(super) fn tell(&mut self, reply: Reply) {
        if let Some(client) = self.0.take() {
            _ = client.send(reply);
        }
    }

    pub(super) fn is_waiting(&self) -> bool {
        self.0.is_some()
    }

    pub(super) fn refuse(&mut self, problem: Problem) {
        self.tell(Reply::Refused(problem));
    }
}

pub(super) async fn admit(
    gateway: Arc<Gateway>,
    app: App,
    mut request: Request<Body>,
) -> Response<Body> {
    drop_semel_headers(request.headers_mut());
    let foreign = gateway.plan.cors.allows(&request);
    if let Some(preflight) = foreign.as_ref().and_then(|it| it.preflight(&request)) {
        return preflight;
    }
    let page = is_navigation(request.headers()).then_some(&gateway.plan.page);
    let path = request.uri().path();
    let answer = match gateway.plan.routes.find(request.method().as_str(), path) {
        _ if path.starts_with(client::PREFIX) => Box::pin(client::serve(&gateway, request)).await,
        None => pass(app, request).await,
        Some(policy) => write(&gateway, policy, app, request).await,
    };
    let mut answer = answer.unwrap_or_else(|problem| problem.respond(page));
    foreign.inspect(|origin| origin.mark(answer.headers_mut()));
    answer
}

async fn write(
    gateway: &Arc<Gateway>,
    policy: &Arc<Policy>,
    app: App,
    request: Request<Body>,
) -> Result<Response<Body>, Problem> {
    let reply =
        if policy.require_key || policy.compare_unkeyed || intake::may_have_key(policy, &request) {
            guard(gateway, policy, app, request).await
        } else {
            Reply::Unkeyed(Box::new((app, request)))
        };
    policy.counters.count_request(&reply);
    match reply {
        Reply::Unkeyed(unkeyed) => pass(unkeyed.0, unkeyed.1).await,
        Reply::Ran(answer) | Reply::Replayed(answer) => Ok(answer),
        Reply::Refused(problem) => Err(problem),
    }
}

async fn guard(
    gateway: &Arc<Gateway>,
    policy: &Arc<Policy>,
    app: App,
    request: Request<Body>,
) -> Reply {
    let Ok(place) = gateway.in_flight.clone().try_acquire_owned() else {
        let (head, body) = request.into_parts();
        upload::discard(&head, body);
        let detail = "Too many guarded requests are under way, or Semel is shutting down.";
        return Reply::Refused(Problem::new(Code::Overloaded, detail));
    };
    let (gateway, policy) = (gateway.clone(), policy.clone());
    let work = Outliving::new(Box::pin(async move {
        match intake::take_in(&gateway, &policy, request).await {
            Ok(Intake::Keyed(keyed)) => flow::serve(gateway, policy, app, keyed, place).await,
            Ok(Intake::Unkeyed(request)) => Reply::Unkeyed(Box::new((app, request))),
            Err(problem) => Reply::Refused(problem),
        }
    }));
    AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| interrupted())
}

fn interrupted() -> Reply {
    let problem = Problem::new(Code::OutcomeUnknown, "Semel was interrupted.");
    Reply::Refused(problem.status(http::StatusCode::BAD_GATEWAY))
}

async fn pass(app: App, request: Request<Body>) -> Result<Response<Body>, Problem> {
    app(request).await.map_err(|error| {
        tracing::warn!(%error, "an unguarded request failed");
        let problem = match error.downcast_ref() {
            Some(SendError::NeverWritten(_)) => Problem::upstream_unavailable(),
            _ => Problem::new(Code::UpstreamFailed, "The app gave no answer."),
        };
        problem.without_outcome()
    })
}

/// Only Semel may say these to the app. Servers in the CGI tradition read `_` as `-`.
fn drop_semel_headers(headers: &mut HeaderMap) {
    let is_semels = |name: &&HeaderName| {
        name.as_str().starts_with("semel")
            && [ID_HEADER, CALLER_HEADER, SOURCE_HEADER]
                .iter()
                .any(|ours| *ours == *name.as_str().replace('_', "-"))
    };
    for name in headers.keys().filter(is_semels).cloned().collect::<Vec<_>>() {
        headers.remove(name);
    }
}
