//! The ways in which a message reaches its receiver.
//!
//! A transport is a folder here that implements [`Transport`], a variant of
//! [`Target`](super::endpoint::Target) for its URL, and an arm in [`for_destination`].

mod file;
mod http;
mod interface;
mod select;
#[cfg(feature = "smtp")]
pub(super) mod smtp;

pub(super) use self::interface::Transport;
pub(super) use self::select::for_destination;
