//! Values written into the text of a script, which can have no parameters.

use std::fmt::{self, Display, Formatter, Write};

#[derive(Clone, Copy)]
pub(super) enum Literal<'a> {
    Number(Option<i64>),
    Bytes(Option<&'a [u8]>),
}

impl<'a> Literal<'a> {
    pub(super) fn text(text: &'a str) -> Self {
        Self::Bytes(Some(text.as_bytes()))
    }
}

/// These bytes stand for themselves between quotes, in every character set and SQL mode.
fn is_inert(byte: &u8) -> bool {
    matches!(byte, b'\n' | b' '..=b'~') && !matches!(byte, b'\'' | b'\\')
}

/// Hexadecimal is twice as long, and is what keeps any other text from being read as SQL.
impl Display for Literal<'_> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        let bytes = match self {
            Self::Number(Some(number)) => return number.fmt(f),
            Self::Number(None) | Self::Bytes(None) => return f.write_str("NULL"),
            Self::Bytes(Some(bytes)) => bytes,
        };
        if bytes.chunks(32).all(|chunk| chunk.iter().fold(true, |all, it| all & is_inert(it))) {
            f.write_char('\'')?;
            f.write_str(str::from_utf8(bytes).map_err(|_| fmt::Error)?)?;
        } else {
            f.write_str("x'")?;
            for chunk in bytes.chunks(64) {
                let digits = &mut [0; 128][..2 * chunk.len()];
                hex::encode_to_slice(chunk, digits).map_err(|_| fmt::Error)?;
                f.write_str(str::from_utf8(digits).map_err(|_| fmt::Error)?)?;
            }
        }
        f.write_char('\'')
    }
}

/// Puts commas between the items.
pub(super) fn list(items: impl IntoIterator<Item: Display>) -> String {
    let mut text = String::with_capacity(512);
    for item in items {
        _ = write!(text, "{item}");
        text.push(',');
    }
    text.pop();
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_that_could_end_its_quotes_is_written_in_hexadecimal() {
        let written = list(["a \"b\"\n", "", "a'", "a\\", "é", "\0"].map(Literal::text));
        assert_eq!(written, "'a \"b\"\n','',x'6127',x'615c',x'c3a9',x'00'");
        assert_eq!(
            Literal::Bytes(Some(&[255; 130])).to_string(),
            format!("x'{}'", "ff".repeat(130))
        );
    }
}
