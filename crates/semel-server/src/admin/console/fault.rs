//! The page of a refusal.

use askama::Template;
use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;

use super::frame::Frame;
use crate::admin::refusal::Refusal;

pub(super) struct Fault {
    status: StatusCode,
    title: &'static str,
    detail: String,
}

#[derive(Template)]
#[template(path = "fault.html")]
struct FaultPage {
    frame: Frame,
    detail: String,
}

impl Fault {
    pub(super) fn new(status: StatusCode, title: &'static str, detail: impl ToString) -> Self {
        Self { status, title, detail: detail.to_string() }
    }
}

impl<T: Into<Refusal>> From<T> for Fault {
    fn from(error: T) -> Self {
        let Refusal(problem) = error.into();
        Self::new(problem.code.status(), problem.code.title(), problem.detail)
    }
}

impl IntoResponse for Fault {
    fn into_response(self) -> Response {
        let page = FaultPage { frame: Frame::outside(self.title), detail: self.detail };
        (self.status, Html(page.render().unwrap_or_default())).into_response()
    }
}
