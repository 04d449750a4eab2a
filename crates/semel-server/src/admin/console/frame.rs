//! What surrounds every page.

use askama::Template;
use axum::response::{Html, IntoResponse};
use http::StatusCode;
use semel_core::ledger::Cause;
use serde::Deserialize;

use super::Page;
use super::fault::Fault;
use super::session::Visit;
use crate::admin::Role;

#[derive(Default)]
pub(super) struct Frame {
    pub(super) title: String,
    /// The item of the menu that the page belongs to.
    pub(super) section: &'static str,
    /// Empty on a page that needs no sign-in.
    pub(super) user: String,
    pub(super) is_admin: bool,
    pub(super) proof: String,
    pub(super) here: String,
    pub(super) zone: String,
    pub(super) open_cases: u64,
    pub(super) open_by_cause: Vec<(Cause, u64)>,
    /// What the form that led here did.
    pub(super) news: &'static str,
}

impl Frame {
    pub(super) fn outside(title: &str) -> Self {
        Self { title: title.into(), ..Self::default() }
    }
}

impl Visit {
    pub(super) async fn frame(&self, section: &'static str, title: &str) -> Result<Frame, Fault> {
        #[derive(Deserialize, Default)]
        struct Query {
            said: String,
        }

        let query =
            self.here.split_once('?').and_then(|(_, query)| serde_html_form::from_str(query).ok());
        let Query { said } = query.unwrap_or_default();
        let open_by_cause = self.desk.count_open_cases().await?;
        Ok(Frame {
            title: title.into(),
            section,
            user: self.token.name.clone(),
            is_admin: self.token.may(Role::Admin),
            proof: self.proof.clone(),
            here: self
                .here
                .split("said=")
                .next()
                .unwrap_or_default()
                .trim_end_matches(['?', '&'])
                .into(),
            zone: self.zone.iana_name().unwrap_or("UTC").into(),
            open_cases: open_by_cause.iter().map(|(_, count)| count).sum(),
            open_by_cause,
            news: match said.as_str() {
                "made" => "Your decision is recorded.",
                "already" => "That had been done already, so nothing changed.",
                _ => "",
            },
        })
    }
}

/// Sends the browser to a page that says whether anything changed.
pub(super) fn back_to(path: &str, has_changed: bool) -> Page {
    let (joint, said) =
        (if path.contains('?') { '&' } else { '?' }, if has_changed { "made" } else { "already" });
    Ok(axum::response::Redirect::to(&format!("{path}{joint}said={said}")).into_response())
}

pub(super) fn render(page: impl Template) -> Page {
    let broken =
        |error| Fault::new(StatusCode::INTERNAL_SERVER_ERROR, "This page cannot be shown", error);
    Ok(Html(page.render().map_err(broken)?).into_response())
}
