//! Noticing that a server has refused the client's certificate after the request was written.
//!
//! In TLS 1.3 the client's handshake ends before the server has judged its certificate. A server that
//! then refuses it has never finished its own handshake, so it has read nothing of the request.

use std::io::{self, ErrorKind, IoSlice};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use rustls::AlertDescription as Alert;
use tokio::io::{AsyncBufRead, AsyncRead, AsyncWrite, ReadBuf};

use super::deadline_stream::Watch;

/// A server sends these alerts only in its handshake.
const REFUSALS: [Alert; 9] = [
    Alert::AccessDenied,
    Alert::BadCertificate,
    Alert::CertificateExpired,
    Alert::CertificateRequired,
    Alert::CertificateRevoked,
    Alert::CertificateUnknown,
    Alert::DecryptError,
    Alert::UnknownCA,
    Alert::UnsupportedCertificate,
];

/// Wraps a TLS stream, and tells its [`Watch`] if the first thing that the server says is a refusal.
pub(super) struct NewSession<S> {
    stream: S,
    /// This is `None` once the server has sent any data.
    watch: Option<Watch>,
    failed_write: Option<io::Error>,
}

impl<S: AsyncBufRead + Unpin> NewSession<S> {
    pub(super) fn new(stream: S, watch: Watch) -> Self {
        Self { stream, watch: Some(watch), failed_write: None }
    }

    fn note(&self, error: &io::Error) {
        if let Some(watch) = &self.watch
            && let Some(rustls::Error::AlertReceived(alert)) =
                error.get_ref().and_then(|it| it.downcast_ref())
            && REFUSALS.contains(alert)
        {
            watch.note_refusal(*alert);
        }
    }

    /// Makes a write. If the server has hung up, its reason is read before the write fails.
    fn write<T>(
        &mut self,
        cx: &mut Context<'_>,
        write: impl FnOnce(Pin<&mut S>, &mut Context<'_>) -> Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        let is_hang_up = |it: &io::Error| {
            matches!(it.kind(), ErrorKind::BrokenPipe | ErrorKind::ConnectionReset)
        };
        let error = match self.failed_write.take() {
            Some(error) => error,
            None => match ready!(write(Pin::new(&mut self.stream), cx)) {
                Err(error) if self.watch.is_some() && is_hang_up(&error) => error,
                result => return Poll::Ready(result),
            },
        };
        let Poll::Ready(read) = Pin::new(&mut self.stream).poll_fill_buf(cx).map_ok(drop) else {
            self.failed_write = Some(error);
            return Poll::Pending;
        };
        _ = read.inspect_err(|reason| self.note(reason));
        Poll::Ready(Err(error))
    }
}

impl<S: AsyncBufRead + Unpin> AsyncRead for NewSession<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let session = self.get_mut();
        let read = ready!(Pin::new(&mut session.stream).poll_read(cx, into));
        match &read {
            Ok(()) => session.watch = None,
            Err(error) => session.note(error),
        }
        Poll::Ready(read)
    }
}

impl<S: AsyncBufRead + AsyncWrite + Unpin> AsyncWrite for NewSession<S> {
    fn poll_write(self: Pin<&mut Self>, cx: &mut Context, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.get_mut().write(cx, |stream, cx| stream.poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context,
        pieces: &[IoSlice],
    ) -> Poll<io::Result<usize>> {
        self.get_mut().write(cx, |stream, cx| stream.poll_write_vectored(cx, pieces))
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        self.get_mut().write(cx, S::poll_flush)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().stream).poll_shutdown(cx)
    }
}
