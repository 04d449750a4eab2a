//! Reaching a server through an outbound proxy's `CONNECT` tunnel.
//!
//! Plain HTTP is tunnelled too. A proxy that forwards a request may answer 502 or 504 for itself, or send
//! the request twice. A tunnel that does not open has certainly carried nothing.

use std::str::FromStr;
use std::{fmt, io};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::percent_decode_str;
use semel_core::{Invalid, parse_http_url};
use serde_with::DeserializeFromStr;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

const MAX_HEAD: usize = 16 * 1024;

/// An outbound proxy, such as `http://user:password@proxy.internal:3128`. Make one with
/// [`str::parse`]. Neither `Debug` nor an error shows it.
#[derive(Clone, DeserializeFromStr)]
pub struct Proxy {
    host: String,
    port: u16,
    /// The user name and the password, as `Basic` authentication spells them.
    login: Option<String>,
}

impl FromStr for Proxy {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let expected = || {
            Invalid::new(
                "expected http://host:3128 or http://user:password@host:3128, with no path",
            )
        };
        let (scheme, rest) = text.trim().split_once("://").unwrap_or(("http", text.trim()));
        // The login is all that comes before the last `@`, since passwords are pasted in as they are.
        let (login, address) = rest.rsplit_once('@').map_or((None, rest), |(a, b)| (Some(a), b));
        let url = parse_http_url(&format!("http://{address}")).map_err(|_| expected())?;
        if !scheme.eq_ignore_ascii_case("http") || url.path() != "/" || url.query().is_some() {
            return Err(expected());
        }
        let encode = |login: &str| {
            let colon = if login.contains(':') { "" } else { ":" };
            let login = percent_decode_str(login.trim_end_matches(['\r', '\n']));
            STANDARD.encode(login.chain(colon.bytes()).collect::<Vec<_>>())
        };
        Ok(Self {
            host: url.host().unwrap_or_default().trim_matches(['[', ']']).into(),
            port: url.port_u16().unwrap_or(80),
            login: login.map(encode),
        })
    }
}

impl fmt::Debug for Proxy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Proxy").finish_non_exhaustive()
    }
}

/// Connects to a server, through the proxy if there is one.
pub(crate) async fn dial(host: &str, port: u16, proxy: Option<&Proxy>) -> io::Result<TcpStream> {
    let stream = match proxy {
        None => TcpStream::connect((host, port)).await?,
        Some(proxy) => proxy.tunnel(host, port).await.map_err(|error| {
            io::Error::new(error.kind(), format!("the proxy opened no tunnel: {error}"))
        })?,
    };
    stream.set_nodelay(true)?;
    Ok(stream)
}

impl Proxy {
    async fn tunnel(&self, host: &str, port: u16) -> io::Result<TcpStream> {
        let mut stream = TcpStream::connect((self.host.as_str(), self.port)).await?;
        let to =
            if host.contains(':') { format!("[{host}]:{port}") } else { format!("{host}:{port}") };
        let login = self.login.as_ref().map(|it| format!("Proxy-Authorization: Basic {it}\r\n"));
        let login = login.unwrap_or_default();
        let request = format!("CONNECT {to} HTTP/1.1\r\nHost: {to}\r\n{login}\r\n");
        stream.write_all(request.as_bytes()).await?;

        // The head is read a byte at a time, since a mail server's greeting may be right behind it.
        let mut head = Vec::new();
        while head.len() < MAX_HEAD && !head.ends_with(b"\n\r\n") && !head.ends_with(b"\n\n") {
            head.push(stream.read_u8().await?);
        }
        let mut headers = [httparse::EMPTY_HEADER; 64];
        let mut response = httparse::Response::new(&mut headers);
        let is_whole = response.parse(&head).is_ok_and(|it| it.is_complete());
        match response.code.filter(|_| is_whole) {
            Some(200..=299) => Ok(stream),
            Some(407) => Err(io::Error::other("it answered 407, so its login is missing or wrong")),
            Some(status) => Err(io::Error::other(format!("it answered {status}"))),
            None => Err(io::Error::other("its response is not HTTP")),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proxy_is_read_as_people_write_it() {
        let read = |text: &str| {
            let Proxy { host, port, login } = text.parse().ok()?;
            let login = login.map(|it| STANDARD.decode(it).unwrap()).unwrap_or_default();
            Some(format!("{} {host} {port}", String::from_utf8(login).unwrap()))
        };
        assert_eq!(read(" HTTP://proxy:3128/\n").unwrap(), " proxy 3128");
        assert_eq!(read("proxy:3128").unwrap(), " proxy 3128");
        assert_eq!(read("http://shop:a@b%2F@[::1]").unwrap(), "shop:a@b/ ::1 80");
        assert_eq!(read("http://token@proxy:1").unwrap(), "token: proxy 1");
        for wrong in ["", "socks5://proxy:1", "https://proxy", "http://proxy/a", "http://proxy:x"] {
            assert_eq!(read(wrong), None, "{wrong}");
        }
    }
}
