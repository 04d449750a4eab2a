//! A stream that writes no byte of a request after the request's deadline.
//!
//! A connection has a task of its own, so on a busy node a request waits between being handed over and
//! being written. A process that is paused just then must not write it when it wakes: by that time a
//! lookup may have found nothing, and the key may have run elsewhere.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use rustls::AlertDescription;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::send_by::SendBy;

/// The deadline and the progress of the request that a connection is sending. The sender shares it
/// with the connection's stream.
#[derive(Clone, Default)]
pub(crate) struct Watch(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    send_by: Option<SendBy>,
    has_written: bool,
    was_late: bool,
    /// The alert with which the server ended its TLS handshake. It concerns the whole connection.
    refusal: Option<AlertDescription>,
}

impl Watch {
    /// Starts to watch the next request on the connection.
    pub(crate) fn begin(&self, send_by: Option<SendBy>) {
        let mut progress = self.0.lock();
        *progress = Progress { send_by, refusal: progress.refusal, ..Progress::default() };
    }

    pub(super) fn note_refusal(&self, alert: AlertDescription) {
        self.0.lock().refusal = Some(alert);
    }

    /// Says so if the server refused the client's certificate, and so has read no request.
    pub(super) fn refusal(&self) -> Option<String> {
        let alert = self.0.lock().refusal?;
        Some(format!("the server wants a client certificate that it trusts ({alert:?})"))
    }

    /// Whether the deadline stopped the request before its first byte.
    pub(super) fn has_withheld_all(&self) -> bool {
        let progress = self.0.lock();
        progress.was_late && !progress.has_written
    }

    /// Whether the socket has taken any byte since [`begin`](Self::begin).
    #[cfg(feature = "smtp")]
    pub(crate) fn has_written(&self) -> bool {
        self.0.lock().has_written
    }

    fn write(&self, write: impl FnOnce() -> Poll<io::Result<usize>>) -> Poll<io::Result<usize>> {
        let mut progress = self.0.lock();
        progress.was_late = progress.send_by.is_some_and(|it| it.check().is_err());
        if progress.was_late {
            return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
        }
        let written = write();
        progress.has_written |= matches!(written, Poll::Ready(Ok(1..)));
        written
    }
}

/// Wraps a stream, and fails every write after the deadline that its [`Watch`] holds.
pub(crate) struct DeadlineStream<S>(pub(crate) S, pub(crate) Watch);

impl<S: AsyncWrite + Unpin> AsyncWrite for DeadlineStream<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let Self(stream, watch) = self.get_mut();
        watch.write(|| Pin::new(stream).poll_write(cx, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let Self(stream, watch) = self.get_mut();
        watch.write(|| Pin::new(stream).poll_write_vectored(cx, pieces))
    }

    fn is_write_vectored(&self) -> bool {
        self.0.is_write_vectored()
    }

    fn poll_flush(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().0).poll_flush(cx)
    }

    fn poll_shutdown(self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().0).poll_shutdown(cx)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for DeadlineStream<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().0).poll_read(cx, into)
    }
}
