//! A file in a JSON payload, for a mail's attachment or a part of a multipart form.

use base64::Engine;
use base64::alphabet::STANDARD;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use serde::Deserialize;

const ANY_PADDING: GeneralPurpose = GeneralPurpose::new(
    &STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a file with name, type and base64")]
pub(super) struct File {
    pub(super) name: String,
    r#type: Option<String>,
    base64: String,
}

impl File {
    /// Decodes base64 in any of its usual forms. PostgreSQL's `encode` and the `base64` command break
    /// the text into lines, and other encoders use the URL-safe alphabet or leave out the padding.
    pub(super) fn bytes(&self) -> Option<Vec<u8>> {
        let encoded = self.data_url().map_or(self.base64.as_str(), |(_, encoded)| encoded);
        let standard = encoded.bytes().filter(|it| !it.is_ascii_whitespace()).map(|it| match it {
            b'-' => b'+',
            b'_' => b'/',
            byte => byte,
        });
        ANY_PADDING.decode(standard.collect::<Vec<_>>()).ok()
    }

    /// The type that the payload states, or else the one that the name suggests. It is not checked.
    pub(super) fn media_type(&self) -> &str {
        let stated = [self.r#type.as_deref(), self.data_url().map(|(media_type, _)| media_type)];
        let stated = stated.into_iter().flatten().map(str::trim).find(|it| !it.is_empty());
        // MIME does not allow base64 for a part that is itself a mail.
        let is_leaf = |it: &&str| !it.starts_with("message/") && !it.starts_with("multipart/");
        let suggested = || mime_guess::from_path(self.name.trim()).first_raw().filter(is_leaf);
        stated.or_else(suggested).unwrap_or("application/octet-stream")
    }

    /// A browser's `readAsDataURL` puts the type in front of the base64.
    fn data_url(&self) -> Option<(&str, &str)> {
        self.base64.trim_start().strip_prefix("data:")?.split_once(";base64,")
    }
}
