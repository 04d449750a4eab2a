//! Finding the route that a method and a path belong to.

use std::borrow::Cow;

use matchit::{InsertError, Router};

use crate::settings::WRITES;

const MAX_PLACEHOLDERS: usize = 25;

pub(super) fn is_guarded(method: &str) -> bool {
    WRITES.iter().any(|guarded| guarded == method)
}

pub(super) struct Routes<T> {
    /// One for each guarded method, then one for the patterns that name none.
    routers: [Router<T>; WRITES.len() + 1],
    fallback: T,
}

impl<T> Routes<T> {
    pub(super) fn new(fallback: T) -> Self {
        Self { routers: std::array::from_fn(|_| Router::new()), fallback }
    }

    pub(super) fn add(&mut self, pattern: &str, route: T) -> Result<(), String> {
        let (router, path) = match *pattern.split_whitespace().collect::<Vec<_>>() {
            [path] if path.starts_with('/') => (WRITES.len(), path),
            [method, path] if path.starts_with('/') => {
                let found = WRITES.iter().position(|it| it.as_str().eq_ignore_ascii_case(method));
                (found.ok_or("only POST, PUT, PATCH and DELETE are guarded")?, path)
            }
            _ => return Err(r#"expected a method and a path, such as "POST /orders""#.into()),
        };
        if path.contains(['?', '#']) {
            return Err("a route matches a path, without its query".into());
        }
        // The router would panic. A brace may have been escaped, so count them in the normal form.
        let (written, path) = (path, normal(path));
        if path.matches('{').count() > MAX_PLACEHOLDERS {
            return Err(format!("a route has at most {MAX_PLACEHOLDERS} placeholders"));
        }
        // Other routers' spellings would be taken as plain text here, and never match.
        if written.split('/').any(|segment| segment.starts_with([':', '*', '<'])) {
            return Err("write {name} for one segment, and {*rest} for all that remain".into());
        }
        self.routers[router].insert(path, route).map_err(|error| match error {
            InsertError::Conflict { with } => format!("an earlier route already matches {with}"),
            other => other.to_string(),
        })
    }

    /// `None` for a method that is not guarded.
    pub(super) fn find(&self, method: &str, path: &str) -> Option<&T> {
        let own = &self.routers[WRITES.iter().position(|guarded| guarded == method)?];
        let path = normal(path);
        let found = [own, &self.routers[WRITES.len()]].into_iter().find_map(|it| it.at(&path).ok());
        Some(found.map_or(&self.fallback, |found| found.value))
    }
}

/// Some apps take `/orders/`, `//Orders`, `/./%6Frders` or `/orders;jsessionid=1` for `/orders`, so
/// its route must apply to them too. An escaped slash stays escaped, and so inside its segment.
pub(crate) fn normal(path: &str) -> Cow<'_, str> {
    let odd = |c: char| matches!(c, '%' | ';' | '.' | 'A'..='Z');
    if path == "/" || !(path.contains(odd) || path.contains("//") || path.ends_with('/')) {
        return path.into();
    }
    let mut segments = Vec::new();
    for segment in path.split('/').filter_map(|segment| segment.split(';').next()) {
        match &*percent_encoding::percent_decode_str(segment).decode_utf8_lossy() {
            "" | "." => {}
            ".." => drop(segments.pop()),
            plain => segments.push(plain.to_ascii_lowercase().replace('/', "%2f")),
        }
    }
    format!("/{}", segments.join("/")).into()
}
