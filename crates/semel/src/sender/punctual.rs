//! Writing no byte of a request after its deadline.
//!
//! A connection has a task of its own, so on a busy node a request waits between being handed over and
//! being written. A process that is paused just then must not write it when it wakes: by that time a
//! lookup may have found nothing, and the key may have run elsewhere.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::SendBy;

/// What a connection's stream knows of the request that it is on.
#[derive(Clone, Default)]
pub(super) struct Watch(Arc<Mutex<Progress>>);

#[derive(Default)]
struct Progress {
    send_by: Option<SendBy>,
    has_written: bool,
    was_late: bool,
}

impl Watch {
    pub(super) fn begin(&self, send_by: Option<SendBy>) {
        *self.0.lock() = Progress { send_by, ..Progress::default() };
    }

    /// Whether the request was stopped before its first byte.
    pub(super) fn has_withheld_all(&self) -> bool {
        let progress = self.0.lock();
        progress.was_late && !progress.has_written
    }

    fn allow_write(&self) -> io::Result<()> {
        let mut progress = self.0.lock();
        progress.was_late = progress.send_by.is_some_and(|it| it.check().is_err());
        progress.has_written |= !progress.was_late;
        if progress.was_late { Err(io::ErrorKind::TimedOut.into()) } else { Ok(()) }
    }
}

pub(super) struct Punctual<S>(pub(super) S, pub(super) Watch);

impl<S: AsyncWrite + Unpin> AsyncWrite for Punctual<S> {
    fn poll_write(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.1.allow_write()?;
        Pin::new(&mut self.get_mut().0).poll_write(cx, bytes)
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        pieces: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.1.allow_write()?;
        Pin::new(&mut self.get_mut().0).poll_write_vectored(cx, pieces)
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

impl<S: AsyncRead + Unpin> AsyncRead for Punctual<S> {
    fn poll_read(
        self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.get_mut().0).poll_read(cx, into)
    }
}
