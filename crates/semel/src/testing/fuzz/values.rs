//! The properties of the readers of keys, paths, URLs and settings.

use std::time::SystemTime;

use bytes::Bytes;
use http::HeaderValue;
use semel_core::{FieldSelector, Id, Key, Selector, SigningSecret, UrlTemplate, retry_after};

use super::target::Targets;
use crate::gateway::{self, Credential};
use crate::http::path::normal;
use crate::ledger::Location;
use crate::relay::{self, Endpoint, Rate};
use crate::store::{Cursor, StoredBody};

pub(super) fn a_key_survives_its_header(targets: &mut Targets) {
    targets.text(&["abc-123", r#""quoted \" \\ key""#, " spaced "], move |text| {
        let key: Key = text.parse().ok()?;
        assert_eq!(
            HeaderValue::from_str(&key.to_header()).unwrap().to_str().unwrap().parse(),
            Ok(key)
        );
        Some(())
    });
}

pub(super) fn a_value_stays_inside_its_part_of_a_url(targets: &mut Targets) {
    let template: UrlTemplate = "http://app/a/{x}/b?q={x}".parse().unwrap();
    targets.text(&["../..//?#&=", "%2e%2E", "ก x"], move |value| {
        let url = template.fill(|_| Some(value)).ok()?;
        let segments: Vec<_> = url.path().split('/').collect();
        assert!(matches!(segments[..], ["", "a", own, "b"] if !["", ".", ".."].contains(&own)));
        assert!(url.host() == Some("app") && !url.query().unwrap().contains('&'));
        Some(())
    });
}

pub(super) fn a_normal_path_has_no_dot_or_empty_segment(targets: &mut Targets) {
    targets.text(&["Orders//./%2e%2E/x;a=1/%2F/../"], move |rest| {
        let path = format!("/{rest}");
        let path = normal(&path);
        assert!(path == "/" || path.split('/').skip(1).all(|it| !["", ".", ".."].contains(&it)));
        Some(())
    });
}

pub(super) fn a_selector_reads_back_as_itself(targets: &mut Targets) {
    targets.text(
        &["header:X-User", "query:a", "form:b[]", "/a/~0~1/0", "answer:/id"],
        move |text| {
            _ = text.parse::<FieldSelector>();
            let selector: Selector = text.parse().ok()?;
            assert_eq!(
                selector.to_string().parse::<Selector>().unwrap().to_string(),
                selector.to_string()
            );
            Some(())
        },
    );
}

pub(super) fn small_values_are_read_or_refused(targets: &mut Targets) {
    let seeds = [
        "postgres://u:p%40@h:5/d?sslmode=verify-full&pool_size=6&connect_timeout=3",
        "mysql://u:p%40@h:5/d?ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem&pool_size=6",
        "postgresql://u@a:1,[::1]:2/d?hostaddr=127.0.0.1,::1&target_session_attrs=primary&options=-c%20a%3Db",
        "smtp://u:p@[::1]:25",
        "https://h/{id}/x?k={key}",
        "600/15min",
        "cookie:name",
        "whsec_MDEyMzQ1Njc4OTAxMjM0NTY3ODkwMTIz",
        "17-9d6f0c1e5b7a4c02a8e3f1d47b60c95e",
        "Wed, 21 Oct 2026 07:28:00 GMT",
        "location:/a\ncontent-type:text/plain\n",
    ];
    targets.text(&seeds, move |text| {
        let asked = HeaderValue::from_str(text)
            .into_iter()
            .map(|it| (http::header::RETRY_AFTER, it))
            .collect();
        let stored =
            StoredBody { headers: Bytes::copy_from_slice(text.as_bytes()), body: Bytes::new() };
        let results = [
            text.parse::<Location>().is_ok_and(|it| it.to_string().contains("://")),
            text.parse::<Endpoint>().is_ok(),
            text.parse::<Rate>().is_ok(),
            text.parse::<Credential>().is_ok(),
            text.parse::<SigningSecret>().is_ok(),
            text.parse::<Cursor>().is_ok() || text.parse::<Id>().is_ok(),
            retry_after(&asked, SystemTime::UNIX_EPOCH).is_some(),
            stored.header_map().len() > 1 && stored.parts().0.is_some(),
        ];
        results.contains(&true).then_some(())
    });
}

pub(super) fn settings_are_made_ready_or_refused(targets: &mut Targets) {
    let seeds = [
        "wait = '1m 3s'\nmax_body = '5 MiB'\n[[route]]\nmatch = 'POST /a/{b}/{*c}'\nkey = ['/k']\nrecord.x = 'answer:/x'",
        "rules = [{ status = [429, '5xx'], when = { '/a' = 'x*', 'header:b' = 1 }, then = 'not-done' }]",
        "destination.a = { url = 'http://h/{key}', idempotent = true, retry.first = '1s', rate = '5/s' }
         [source.s]\nsecret = 'x'\ndeliver_to = 'a'\nevents = '/e'\nrepeats = 'drop'
         scheme = { header = 'sig', encoding = 'hex', signed = '{timestamp}.{header:a}.{body}', timestamp_header = 't' }",
    ];
    targets.text(&seeds, move |text| {
        let gateway = toml::from_str::<gateway::Settings>(text).is_ok_and(|it| it.check().is_ok());
        (gateway || toml::from_str::<relay::Settings>(text).is_ok_and(|it| it.check().is_ok()))
            .then_some(())
    });
}

#[test]
fn a_route_with_more_placeholders_than_the_router_takes_is_refused() {
    for (segment, count, is_valid) in
        [("/{a}", 25, true), ("/{a}", 26, false), ("/%7Ba%7D", 40, false)]
    {
        let routes = vec![gateway::Route::new(segment.repeat(count))];
        assert_eq!(gateway::Settings { routes, ..Default::default() }.check().is_ok(), is_valid);
    }
}
