//! The page that a browser gets in place of a problem document.

use std::collections::BTreeMap;
use std::path::Path;

use http::{HeaderMap, header};
use minijinja::{Environment, Value};
use serde_json::Value as Json;

/// The `.html` makes the engine escape every value.
const NAME: &str = "page.html";

pub(super) struct Page(Environment<'static>);

impl Page {
    pub(super) fn new(template: Option<&Path>) -> Result<Self, String> {
        let source = match template {
            Some(path) => std::fs::read_to_string(path)
                .map_err(|error| format!("cannot read {}: {error}", path.display()))?,
            None => include_str!("page.html").to_owned(),
        };
        let mut engine = Environment::new();
        engine.add_template_owned(NAME, source).map_err(|error| error.to_string())?;
        Ok(Self(engine))
    }

    /// `None` if the user's template fails, and then the problem document is the better answer.
    pub(super) fn render(&self, problem: &Json, form: Option<Json>) -> Option<String> {
        let mut values = problem.clone();
        values["form"] = form.into();
        let page = self.0.get_template(NAME).and_then(|template| template.render(value(values)));
        page.inspect_err(|error| tracing::error!(%error, "the page's template failed")).ok()
    }
}

fn value(json: Json) -> Value {
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => number.as_i64().unwrap_or_default().into(),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(value).collect::<Vec<_>>().into(),
        Json::Object(members) => members
            .into_iter()
            .map(|(name, it)| (name, value(it)))
            .collect::<BTreeMap<_, _>>()
            .into(),
    }
}

/// Whether a browser will show the answer to this request as a page.
pub(super) fn is_navigation(request: &HeaderMap) -> bool {
    match request.get("sec-fetch-mode") {
        Some(mode) => mode == "navigate",
        // Browsers send that header only to secure origins. Java's default `Accept` also starts
        // with HTML, but goes on with images.
        None => request.get(header::ACCEPT).is_some_and(|accept| {
            accept == "text/html"
                || accept.as_bytes().starts_with(b"text/html,application/xhtml+xml")
        }),
    }
}
