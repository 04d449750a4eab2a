//! The commands, one in each file or folder.

mod allocator;
mod backup;
mod bulk;
mod cases;
mod check;
mod common;
mod demo;
mod destinations;
mod dispatch;
mod erase;
mod exchange;
mod keys;
mod messages;
mod migrate;
mod observed;
mod print;
mod probe;
mod replay;
mod restore;
mod run;
mod serve;
mod signals;
mod webhook;

pub(crate) use self::dispatch::main;
