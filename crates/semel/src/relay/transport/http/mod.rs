//! The transport that sends a message as an HTTP request.

mod encoder;
mod multipart;
mod request;
mod transport;

pub(super) use self::transport::HttpTransport;
