//! A connection to an SMTP server that writes nothing after its deadline, and knows whether a mail's
//! final dot has left.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use rustls::pki_types::ServerName;
use tokio::io::{
    AsyncBufReadExt, AsyncRead, AsyncWrite, AsyncWriteExt, BufReader, ReadHalf, WriteHalf, split,
};
use tokio::time::{Instant, timeout};
use tokio_rustls::TlsConnector;

use super::reply::Reply;
use crate::http::body::Body;
use crate::http::client::SendBy;
use crate::http::client::deadline_stream::{DeadlineStream, Watch};
use crate::http::client::proxy::{Proxy, dial};
use crate::relay::deadline::before;

const QUIT_TIME: Duration = Duration::from_secs(2);

pub(super) type Tls = (TlsConnector, ServerName<'static>);

trait Stream: AsyncRead + AsyncWrite + Send + Unpin {}
impl<S: AsyncRead + AsyncWrite + Send + Unpin> Stream for S {}

pub(super) struct Connection {
    reader: BufReader<ReadHalf<Box<dyn Stream>>>,
    writer: WriteHalf<Box<dyn Stream>>,
    watch: Watch,
    deadline: Instant,
}

/// How the writing of a mail ended.
pub(super) enum DataResult {
    /// The server's reply to the final dot.
    Replied(Reply),
    /// The server spoke before the mail's end, so the dot was not written.
    Interrupted(Reply),
    BrokeBeforeDot(io::Error),
    BrokeAfterDot(io::Error),
}

impl Connection {
    pub(super) async fn open(
        host: &str,
        port: u16,
        proxy: Option<&Proxy>,
        deadline: Instant,
    ) -> io::Result<Self> {
        let socket = before(deadline, "connecting", socket(host, port, proxy)).await?;
        let watch = Watch::default();
        watch.begin(Some(SendBy(deadline)));
        // The deadline is checked below TLS, because TLS holds bytes back while the socket is full.
        Ok(Self::on(Box::new(DeadlineStream(socket, watch.clone())), watch, deadline))
    }

    fn on(stream: Box<dyn Stream>, watch: Watch, deadline: Instant) -> Self {
        let (reader, writer) = split(stream);
        Self { reader: BufReader::new(reader), writer, watch, deadline }
    }

    /// Starts TLS. Whatever was read ahead in the clear is dropped, so that it cannot pose as a
    /// reply over TLS.
    pub(super) async fn encrypt(self, (connector, name): &Tls) -> io::Result<Self> {
        let handshake =
            connector.connect(name.clone(), self.reader.into_inner().unsplit(self.writer));
        let stream = before(self.deadline, "starting TLS", handshake).await?;
        Ok(Self::on(Box::new(stream), self.watch, self.deadline))
    }

    pub(super) async fn greeting(&mut self) -> io::Result<Reply> {
        before(self.deadline, "waiting for the greeting", Reply::read(&mut self.reader)).await
    }

    /// Sends one command and reads its reply. An error shows `verb`, and never `line`.
    pub(super) async fn command(&mut self, verb: &str, line: &str) -> io::Result<Reply> {
        let exchange = async {
            write(&mut self.writer, format!("{line}\r\n").as_bytes()).await?;
            Reply::read(&mut self.reader).await
        };
        before(self.deadline, &format!("waiting for the reply to {verb}"), exchange).await
    }

    /// Writes `data`, which ends in a line break, and then the final dot. Once the dot has left, it
    /// waits for the reply until it is dropped.
    pub(super) async fn data(&mut self, data: Body) -> DataResult {
        let dot = Body::from(Bytes::from_static(b".\r\n"));
        for (body, is_dot) in [(data, false), (dot, true)] {
            self.watch.begin(Some(SendBy(self.deadline)));
            let written = before(self.deadline, "writing the mail", async {
                tokio::select! {
                    biased;
                    // A server that has hung up or refused the mail is not given the dot.
                    read = self.reader.fill_buf() => read.map(|_| false),
                    written = write_body(&mut self.writer, body) => written.map(|()| true),
                }
            });
            let written = written.await;
            if is_dot && self.watch.has_written() {
                break;
            } else if matches!(written, Ok(true)) {
                continue;
            }
            // A server that finds a mail too large may say so and hang up, which fails the write.
            let reply = before(self.deadline, "writing the mail", Reply::read(&mut self.reader));
            return match reply.await {
                Ok(reply) => DataResult::Interrupted(reply),
                Err(error) => DataResult::BrokeBeforeDot(written.err().unwrap_or(error)),
            };
        }
        Reply::read(&mut self.reader)
            .await
            .map_or_else(DataResult::BrokeAfterDot, DataResult::Replied)
    }

    /// Sends `QUIT` in the background, since no verdict depends on it.
    pub(super) fn quit(mut self) {
        tokio::spawn(timeout(QUIT_TIME, async move { self.command("QUIT", "QUIT").await }));
    }
}

async fn socket(host: &str, port: u16, proxy: Option<&Proxy>) -> io::Result<Box<dyn Stream>> {
    #[cfg(all(test, feature = "gateway"))]
    if host == crate::testing::simulation::HOST {
        return Ok(Box::new(crate::testing::simulation::mail::connect()?));
    }
    Ok(Box::new(dial(host, port, proxy).await?))
}

async fn write(writer: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> io::Result<()> {
    writer.write_all(bytes).await?;
    writer.flush().await
}

async fn write_body(writer: &mut (impl AsyncWrite + Unpin), mut body: Body) -> io::Result<()> {
    while let Some(chunk) = body.chunk().await.map_err(io::Error::other)? {
        writer.write_all(&chunk).await?;
    }
    writer.flush().await
}

#[cfg(test)]
mod tests {
    use std::pin::Pin;
    use std::task::{Context, Poll};

    use tokio::io::{AsyncReadExt, DuplexStream, duplex, join};

    use super::*;

    const TIME: Duration = Duration::from_millis(200);

    fn hello() -> Body {
        Bytes::from("Hello\r\n").into()
    }

    fn connection(stream: impl Stream + 'static) -> Connection {
        let (watch, deadline) = (Watch::default(), Instant::now() + TIME);
        Connection::on(Box::new(DeadlineStream(stream, watch.clone())), watch, deadline)
    }

    async fn received(connection: Connection, mut server: DuplexStream) -> String {
        drop(connection);
        let mut text = String::new();
        server.read_to_string(&mut text).await.unwrap();
        text
    }

    /// A socket whose every read takes `TIME`, as when the process is stopped between two calls.
    struct Stalling;

    impl AsyncRead for Stalling {
        fn poll_read(
            self: Pin<&mut Self>,
            _: &mut Context<'_>,
            _: &mut tokio::io::ReadBuf<'_>,
        ) -> Poll<io::Result<()>> {
            std::thread::sleep(TIME);
            Poll::Pending
        }
    }

    #[tokio::test]
    async fn a_stop_just_before_a_write_withholds_the_write() {
        let (near, server) = duplex(64);
        let mut connection = connection(join(Stalling, near));
        assert!(matches!(connection.data(hello()).await, DataResult::BrokeBeforeDot(_)));
        assert_eq!(received(connection, server).await, "");
    }

    #[tokio::test(start_paused = true)]
    async fn a_dot_that_the_socket_had_no_room_for_was_not_written() {
        let (near, server) = duplex(7);
        let mut connection = connection(near);
        assert!(matches!(connection.data(hello()).await, DataResult::BrokeBeforeDot(_)));
        assert_eq!(received(connection, server).await, "Hello\r\n");
    }

    #[tokio::test(start_paused = true)]
    async fn a_server_that_has_already_refused_is_not_given_the_dot() {
        let (near, mut server) = duplex(64);
        server.write_all(b"552 Too large\r\n").await.unwrap();
        let mut connection = connection(near);
        let DataResult::Interrupted(reply) = connection.data(hello()).await else { panic!() };
        assert_eq!(reply.code, 552);
        assert_eq!(received(connection, server).await, "");
    }
}
