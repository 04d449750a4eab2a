//! A database for the conformance suite, and what is particular to PostgreSQL's URLs.

use std::sync::atomic::{AtomicU32, Ordering};

use super::trust::Trust;
use super::*;

/// A new database on the throwaway server that `scripts/test` starts.
pub(crate) async fn empty() -> (String, ()) {
    static MADE: AtomicU32 = AtomicU32::new(0);
    let server = std::env::var("SEMEL_TEST_POSTGRES").expect("no server; run scripts/test");
    let name = format!("unit_{}_{}", std::process::id(), MADE.fetch_add(1, Ordering::Relaxed));
    let mut link = Link::new(&format!("{server}/postgres").parse().unwrap()).unwrap();
    link.execute(&format!("CREATE DATABASE {name}")).await.unwrap();
    (format!("{server}/{name}"), ())
}

#[test]
fn a_url_means_what_it_means_to_psql_and_never_shows_its_password() {
    for (query, trust) in [
        ("", Trust::Anyone),
        ("?sslmode=require&pool_size=8", Trust::Anyone),
        ("?sslmode=require&sslrootcert=ca.pem", Trust::Issuer),
        ("?sslrootcert=system", Trust::IssuerAndName),
        ("?application_name=a&sslmode=verify-full", Trust::IssuerAndName),
    ] {
        let url: Url = format!("postgresql://me:hush%40@db/shop{query}").parse().unwrap();
        assert_eq!((url.trust, url.config.get_password()), (trust, Some(&b"hush@"[..])));
        assert_eq!(format!("{url} {url:?}"), "postgres://db:5432/shop postgres://db:5432/shop");
    }
    for wrong in ["me:a@hush@db/shop", "me:hush@db/shop?sslmode=hush", "me:hush@/shop"] {
        let error = format!("postgres://{wrong}").parse::<Url>().unwrap_err().to_string();
        assert!(!error.contains("hush"), "{error}");
    }
}
