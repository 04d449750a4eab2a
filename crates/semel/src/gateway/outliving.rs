//! Work that goes on when its caller stops waiting.
//!
//! Most repeats are answered after one read, and a task would be a good part of what they cost. So the
//! work runs in its caller's task, and gets one of its own only if it is dropped unfinished.

use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::runtime::Handle;

pub(super) struct Outliving<F: Future + Send + 'static> {
    /// `None` once it has ended or panicked.
    work: Option<Pin<Box<F>>>,
    runtime: Handle,
}

impl<F: Future + Send + 'static> Outliving<F> {
    pub(super) fn new(work: Pin<Box<F>>) -> Self {
        Self { work: Some(work), runtime: Handle::current() }
    }
}

impl<F: Future + Send + 'static> Future for Outliving<F> {
    type Output = F::Output;

    fn poll(mut self: Pin<&mut Self>, cx: &mut Context<'_>) -> Poll<F::Output> {
        let Some(mut work) = self.work.take() else { return Poll::Pending };
        let poll = work.as_mut().poll(cx);
        self.work = poll.is_pending().then_some(work);
        poll
    }
}

impl<F: Future + Send + 'static> Drop for Outliving<F> {
    fn drop(&mut self) {
        if let Some(work) = self.work.take() {
            self.runtime.spawn(async move { drop(work.await) });
        }
    }
}
