//! Checking and making the signatures that a [`Scheme`] describes.

use std::time::Duration;

use http::HeaderName;

use super::headers::{only, only_text, set};
use super::public_url::PublicUrl;
use super::scheme::{Header, Piece, Scheme};
use super::signature_keys::SignatureKeys;
use super::verifier::Verifier;
use crate::settings::Checked;
use crate::text::Invalid;
use crate::time::Moment;
use crate::webhook::posting::WebhookRequest;
use crate::webhook::refusal::Refusal;
use crate::webhook::source::Source;

const TOLERANCE: Duration = Duration::from_secs(5 * 60);
/// How many of a request's signatures are tried, which is more than any rotation needs. Each costs a
/// stranger nothing, and may cost Semel a verification.
const MAX_SIGNATURES: usize = 8;

pub(super) struct Signed {
    scheme: Scheme,
    keys: SignatureKeys,
    url: Option<PublicUrl>,
    tolerance: Duration,
}

impl Signed {
    pub(super) fn new(scheme: &Scheme, source: &Source) -> Checked<Self> {
        scheme.check().map_err(|wrong| wrong.inside("scheme"))?;
        let tolerance = source.tolerance.unwrap_or(TOLERANCE);
        let url = scheme.signed.0.contains(&Piece::Url).then(|| PublicUrl::of(source));
        let (keys, url) = (scheme.keys(&source.secret)?, url.transpose()?);
        Ok(Self { scheme: scheme.clone(), keys, url, tolerance })
    }

    fn over<T>(
        &self,
        posting: &WebhookRequest,
        timestamp: &str,
        work: impl FnOnce(&[&[u8]]) -> T,
    ) -> Result<T, Refusal> {
        let url = self.url.as_ref().map(|url| url.with(&posting.query)).unwrap_or_default();
        let pieces = self.scheme.signed.0.iter().map(|piece| match piece {
            Piece::Text(text) => Ok(text.as_bytes()),
            Piece::Body => Ok(&posting.body[..]),
            Piece::Timestamp => Ok(timestamp.as_bytes()),
            Piece::Url => Ok(url.as_bytes()),
            Piece::Header(name) => only(&posting.headers, name),
        });
        Ok(work(&pieces.collect::<Result<Vec<_>, _>>()?))
    }
}

impl Verifier for Signed {
    fn verify(&self, posting: &WebhookRequest, now: Moment) -> Result<(), Refusal> {
        let Scheme { header: Header(header), separator, prefix, encoding, .. } = &self.scheme;
        let text = |name| only_text(&posting.headers, name);
        let items: Vec<_> = match separator {
            // A proxy may have joined the header's lines with commas.
            _ if self.scheme.repeated && posting.headers.contains_key(header) => {
                let lines =
                    posting.headers.get_all(header).iter().filter_map(|it| it.to_str().ok());
                lines.flat_map(|line| line.split(',')).map(str::trim).collect()
            }
            Some(separator) => text(header)?.split(separator).map(str::trim).collect(),
            None => vec![text(header)?.trim()],
        };
        let timestamp = match (&self.scheme.timestamp_header, &self.scheme.timestamp_prefix) {
            (Some(Header(name)), _) => text(name)?,
            (_, Some(prefix)) => {
                let missing = || Refusal::Unsigned(format!("{prefix} in its {header} header"));
                items.iter().find_map(|item| item.strip_prefix(prefix)).ok_or_else(missing)?
            }
            _ => "",
        };
        let signatures = items.iter().filter_map(|it| encoding.decode(it.strip_prefix(prefix)?));
        let signatures: Vec<_> = signatures.take(MAX_SIGNATURES).collect();
        if !self.over(posting, timestamp, |signed| self.keys.made_any(&signatures, signed))? {
            return Err(Refusal::Mismatch);
        }
        if self.scheme.is_timed() {
            self.scheme.timestamp_format.check(timestamp, now, self.tolerance)?;
        }
        Ok(())
    }

    fn sign(&self, posting: &mut WebhookRequest, now: Moment) -> Result<(), Invalid> {
        let Scheme { header: Header(header), separator, prefix, encoding, .. } = &self.scheme;
        if self.lacks_private_key() {
            posting.headers.remove(header);
            return Ok(());
        }
        let timestamp = self.scheme.timestamp_format.write(now);
        if let Some(Header(name)) = &self.scheme.timestamp_header {
            set(&mut posting.headers, name, &timestamp)?;
        }
        let signatures = self.over(posting, &timestamp, |signed| self.keys.sign(signed));
        let mut signatures = signatures.map_err(|why| Invalid::new(why.to_string()))?;
        signatures.truncate(if separator.is_some() { MAX_SIGNATURES } else { 1 });
        let time = self.scheme.timestamp_prefix.iter().map(|prefix| format!("{prefix}{timestamp}"));
        // Paddle's SDK reads only the last, so that is the first secret's.
        let signatures =
            signatures.iter().rev().map(|it| format!("{prefix}{}", encoding.encode(it)));
        let items: Vec<_> = time.chain(signatures).collect();
        self.url.iter().for_each(|url| url.forward(&mut posting.headers));
        set(&mut posting.headers, header, &items.join(separator.as_deref().unwrap_or_default()))
    }

    fn header(&self) -> Option<&HeaderName> {
        Some(&self.scheme.header.0)
    }

    fn needs(&self) -> Vec<HeaderName> {
        let named =
            |piece: &Piece| if let Piece::Header(name) = piece { Some(name.clone()) } else { None };
        self.scheme.signed.0.iter().filter_map(named).collect()
    }

    fn signs_url(&self) -> bool {
        self.url.is_some()
    }

    fn lacks_private_key(&self) -> bool {
        self.keys.lacks_private_key()
    }

    fn use_private_key(&mut self, der: &[u8]) -> Result<(), Invalid> {
        self.keys.use_private_key(der)
    }
}
