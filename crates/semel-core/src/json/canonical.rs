//! One spelling for each meaning: no spaces, members in order, strings and numbers written one way.
//!
//! Stored fingerprints hash this spelling, so it can change only with a new fingerprint version.

use std::fmt::Write as _;
use std::ops::Range;

use super::number::Number;
use super::reader::{Reader, unquote};
use super::{Json, Pointer};
use crate::MAX_JSON_DEPTH;

#[derive(Debug, PartialEq, Eq)]
pub(crate) enum NoCanonicalForm {
    TooDeep,
    /// Parsers disagree on what it means: a repeated member, half of a surrogate pair, or an
    /// exponent beyond 64 bits.
    Ambiguous,
}

type Written = Result<(), NoCanonicalForm>;

impl Json<'_> {
    /// An ignored member is left out. An ignored array item becomes `null`, and keeps its place.
    pub(crate) fn canonical(self, ignore: &[&Pointer]) -> Result<String, NoCanonicalForm> {
        let ignore: Vec<&[String]> = ignore.iter().map(|pointer| pointer.0.as_slice()).collect();
        let out = String::with_capacity(self.0.len());
        let mut writer = Writer { reader: Reader::new(self), out };
        writer.value(&ignore, 0)?;
        Ok(writer.out)
    }
}

struct Writer<'a> {
    reader: Reader<'a>,
    out: String,
}

impl Writer<'_> {
    fn value(&mut self, ignore: &[&[String]], depth: usize) -> Written {
        match self.reader.token() {
            "[" | "{" if depth == MAX_JSON_DEPTH => Err(NoCanonicalForm::TooDeep),
            "[" => self.array(ignore, depth + 1),
            "{" => self.object(ignore, depth + 1),
            literal @ ("true" | "false" | "null") => {
                self.out.push_str(literal);
                Ok(())
            }
            quoted if quoted.starts_with('"') => self.string(quoted),
            number => {
                let number = Number::read(number).ok_or(NoCanonicalForm::Ambiguous)?;
                _ = write!(self.out, "{number}");
                Ok(())
            }
        }
    }

    fn array(&mut self, ignore: &[&[String]], depth: usize) -> Written {
        self.out.push('[');
        let mut index = 0_usize;
        while self.reader.next_item() {
            if index > 0 {
                self.out.push(',');
            }
            match descend(ignore, |step| step.parse() == Ok(index)) {
                Some(ignore) => self.value(&ignore, depth)?,
                None => {
                    self.reader.value();
                    self.out.push_str("null");
                }
            }
            index += 1;
        }
        self.out.push(']');
        Ok(())
    }

    fn object(&mut self, ignore: &[&[String]], depth: usize) -> Written {
        let start = self.out.len();
        // Offsets of 32 bits halve what an object with a million members costs.
        let offset =
            |out: &str| u32::try_from(out.len() - start).or(Err(NoCanonicalForm::Ambiguous));
        let mut members: Vec<Range<u32>> = Vec::new();
        while self.reader.next_item() {
            let name = self.reader.member_name();
            match descend(ignore, |step| unquote(name).is_some_and(|name| name == step)) {
                Some(ignore) => {
                    let from = offset(&self.out)?;
                    self.string(name)?;
                    self.out.push(':');
                    self.value(&ignore, depth)?;
                    members.push(from..offset(&self.out)?);
                }
                None => drop(self.reader.value()),
            }
        }

        let written = self.out.split_off(start);
        let text = |member: &Range<u32>| &written[member.start as usize..member.end as usize];
        // A member starts with its quoted name, so this sorts by name and brings repeats together.
        members.sort_unstable_by(|a, b| text(a).cmp(text(b)));
        self.out.push('{');
        let mut previous = None;
        for member in members.iter().map(text) {
            let name = Reader::new(Json(member)).token();
            match previous.replace(name) {
                Some(previous) if previous == name => return Err(NoCanonicalForm::Ambiguous),
                Some(_) => self.out.push(','),
                None => {}
            }
            self.out.push_str(member);
        }
        self.out.push('}');
        Ok(())
    }

    /// Escapes only `"`, `\` and control characters, the last always as `\u00xx`.
    fn string(&mut self, quoted: &str) -> Written {
        if !quoted.contains('\\') {
            self.out.push_str(quoted);
            return Ok(());
        }
        self.out.push('"');
        for character in unquote(quoted).ok_or(NoCanonicalForm::Ambiguous)?.chars() {
            match character {
                '"' | '\\' => self.out.extend(['\\', character]),
                '\0'..='\x1f' => _ = write!(self.out, "\\u{:04x}", u32::from(character)),
                _ => self.out.push(character),
            }
        }
        self.out.push('"');
        Ok(())
    }
}

/// What is left to ignore inside one item, or `None` if the item itself is ignored.
fn descend<'p>(
    ignore: &[&'p [String]],
    names_item: impl Fn(&str) -> bool,
) -> Option<Vec<&'p [String]>> {
    let steps = ignore.iter().filter_map(|pointer| pointer.split_first());
    let inside = steps.filter(|(step, _)| names_item(step)).map(|(_, rest)| rest);
    inside.map(|rest| (!rest.is_empty()).then_some(rest)).collect()
}
