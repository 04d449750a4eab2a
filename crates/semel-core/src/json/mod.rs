//! JSON read for its meaning, without building a tree and without rounding a number.
//!
//! `serde_json` decides what is JSON. Its values would pass numbers through `f64`, which gives two
//! large ids one meaning, so the text that it has accepted is walked here instead.

pub(crate) mod canonical;
pub(crate) mod edit;
mod number;
pub(crate) mod pointer;
mod reader;
pub(crate) mod value;
