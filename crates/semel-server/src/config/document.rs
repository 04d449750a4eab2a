//! The settings file: TOML with `${NAME}` in strings, and errors that name their line.
//!
//! An error never quotes a line or a string of the file, since any of them may be a secret.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Error, Result, anyhow, ensure};
use serde::de::{DeserializeOwned, IntoDeserializer};
use toml::Spanned;
use toml::de::{DeTable, DeValue};

type Node = Spanned<DeValue<'static>>;

pub(super) struct Document {
    path: PathBuf,
    text: &'static str,
    root: DeTable<'static>,
}

impl Document {
    /// With no path, an empty document.
    pub(super) fn read(path: Option<&Path>) -> Result<Self> {
        let mut document = Self { path: PathBuf::new(), text: "", root: DeTable::new() };
        let Some(path) = path else { return Ok(document) };
        let bytes =
            std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
        ensure!(!malformed, "{} is not UTF-8; save it in that encoding", path.display());
        // The tree borrows from the text, and a process reads one file once.
        (document.path, document.text) = (path.into(), text.into_owned().leak());
        let parsed = DeTable::parse(document.text);
        document.root =
            parsed.map_err(|it| document.error_at(it.span(), "", it.message()))?.into_inner();
        Ok(document)
    }

    /// Where the file's relative paths start.
    pub(super) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    /// Reads the top of the file, leaving out the named tables.
    pub(super) fn top<T: DeserializeOwned>(&self, without: &[&str]) -> Result<T> {
        let (_, rest) = partition(self.root.clone(), without);
        self.deserialize(Spanned::new(0..0, DeValue::Table(rest)), "", &[])
    }

    /// Reads the named tables alone.
    pub(super) fn only<T: DeserializeOwned>(&self, tables: &[&str]) -> Result<T> {
        let (named, _) = partition(self.root.clone(), tables);
        self.deserialize(Spanned::new(0..0, DeValue::Table(named)), "", &[])
    }

    /// Reads `[table.name]` alone.
    pub(super) fn inner<T: DeserializeOwned>(&self, table: &str, name: &str) -> Result<Option<T>> {
        let node = self.root.get(table).and_then(|table| table.get_ref().get(name));
        node.map(|node| self.deserialize(node.clone(), &format!("{table}.{name}"), &[])).transpose()
    }

    pub(super) fn has(&self, table: &str) -> bool {
        self.root.contains_key(table)
    }

    /// Reads one table as two values: the first from `keys`, the second from all its other keys.
    pub(super) fn split<A, B>(&self, table: &str, keys: &[&str]) -> Result<(A, B)>
    where
        A: DeserializeOwned,
        B: DeserializeOwned,
    {
        let (span, whole) = match self.root.get(table).map(|node| (node.span(), node.get_ref())) {
            None => (0..0, DeTable::new()),
            Some((span, DeValue::Table(whole))) => (span, whole.clone()),
            Some(_) => return Err(self.fault(table, format!("expected one table, [{table}]"))),
        };
        let (first, second) = partition(whole, keys);
        let node = |part| Spanned::new(span.clone(), DeValue::Table(part));
        Ok((
            self.deserialize(node(first), table, &[])?,
            self.deserialize(node(second), table, keys)?,
        ))
    }

    /// An error about the setting at `key`, such as `gateway.route[0].lookup`. If the file does not
    /// set it, the line is that of the nearest table around it.
    pub(super) fn fault(&self, key: &str, message: impl Display) -> Error {
        let mut steps = key.split(['.', '[', ']']).filter(|step| !step.is_empty());
        let outermost = steps.next().and_then(|step| self.root.get(step));
        let nodes = std::iter::successors(outermost, |node| match steps.next()? {
            step if node.get_ref().is_array() => node.get_ref().get(step.parse::<usize>().ok()?),
            step => node.get_ref().get(step),
        });
        self.error_at(nodes.last().map(Spanned::span), key, message)
    }

    fn deserialize<T: DeserializeOwned>(
        &self,
        mut node: Node,
        at: &str,
        also: &[&str],
    ) -> Result<T> {
        let mut expansions = Vec::new();
        self.expand(&mut node, &mut expansions)?;
        serde_path_to_error::deserialize(node.into_deserializer()).map_err(|error| {
            let (path, error) = (error.path().clone(), error.into_inner());
            let mut message =
                without_values(error.message()).replace("unknown field", "unknown key");
            if message == "missing field `idempotent`" {
                message = "add `idempotent = true` if the receiver drops repeats of a key, and \
                           otherwise `idempotent = false`"
                    .into();
            }
            if message.starts_with("unknown key") && path.iter().len() == 1 {
                message.extend(also.iter().map(|key| format!(", `{key}`")));
            }
            let span = error.span().unwrap_or_default();
            for (_, written, value) in expansions.iter().filter(|(at, ..)| span.contains(at)) {
                message = message.replace(value.trim(), written);
            }
            self.error_at(error.span(), format!("{at}.{path}").trim_matches('.'), message)
        })
    }

    /// Replaces each `${NAME}`, and lists (position, text as written, text as read) for each string.
    fn expand(&self, node: &mut Node, done: &mut Vec<(usize, String, String)>) -> Result<()> {
        let span = node.span();
        match node.get_mut() {
            DeValue::Table(table) => table.iter_mut().try_for_each(|(_, it)| self.expand(it, done)),
            DeValue::Array(items) => items.iter_mut().try_for_each(|it| self.expand(it, done)),
            // As a secret, the name itself could be guessed.
            DeValue::String(text) if text.trim().strip_prefix('$').is_some_and(is_usual_name) => {
                Err(self.error_at(Some(span), "", "write ${NAME}, with braces, to read a variable"))
            }
            DeValue::String(text) if text.contains("${") => {
                let read =
                    expand(text).map_err(|why| self.error_at(Some(span.clone()), "", why))?;
                done.push((span.start, text.to_string(), read.clone()));
                *text = read.into();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn error_at(&self, span: Option<Range<usize>>, key: &str, message: impl Display) -> Error {
        let before = span.and_then(|span| self.text.get(..span.start));
        let line = before.map(|before| before.split('\n').count());
        let place = line.map(|line| format!("{}, line {line}: ", self.path.display()));
        let separator = if key.is_empty() { "" } else { ": " };
        anyhow!("{}{key}{separator}{message}", place.unwrap_or_default())
    }
}

fn partition(table: DeTable<'static>, keys: &[&str]) -> (DeTable<'static>, DeTable<'static>) {
    table.into_iter().partition(|(key, _)| keys.contains(&key.get_ref().as_ref()))
}

/// `$${` stands for a plain `${`.
fn expand(text: &str) -> Result<String, String> {
    let (mut expanded, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${") {
        expanded.push_str(before);
        if before.ends_with('$') {
            expanded.push('{');
            rest = after;
            continue;
        }
        let is_name = |name: &str| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let named = after.split_once('}').filter(|(name, _)| is_name(name));
        let (name, after) =
            named.ok_or("write ${NAME} to read a variable, or $${ for a plain ${")?;
        match std::env::var(name) {
            Ok(value) if !value.trim().is_empty() => expanded.push_str(&value),
            _ => return Err(format!("the environment variable {name} is not set, or is empty")),
        }
        rest = after;
    }
    Ok(expanded + rest)
}

fn is_usual_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit() || c == '_')
}

/// serde writes `invalid type: string "the text", expected …`, and quotes a number likewise.
fn without_values(message: &str) -> String {
    let quoted =
        [("string \"", "a string"), ("integer `", "a number"), ("floating point `", "a number")];
    let first = quoted.into_iter().filter_map(|(it, kind)| Some((message.find(it)?, kind))).min();
    match (first, message.rfind("\", expected").max(message.rfind("`, expected"))) {
        (Some((start, kind)), Some(end)) if message.starts_with("invalid") && start < end => {
            format!("{}{kind}{}", &message[..start], &message[end + 1..])
        }
        _ => message.to_owned(),
    }
}

#[test]
fn every_short_text_of_dollars_and_braces_is_expanded_or_refused_and_comes_back_when_it_is_escaped()
{
    const LETTERS: [char; 5] = ['$', '{', '}', 'Q', 'é'];
    for length in 0..7 {
        for number in 0..LETTERS.len().pow(length) {
            let text: String = (0..length)
                .map(|at| LETTERS[number / LETTERS.len().pow(at) % LETTERS.len()])
                .collect();
            assert!(expand(&text).is_ok() || text.contains("${"), "{text}");
            assert_eq!(expand(&text.replace("${", "$${")), Ok(text));
        }
    }
}
