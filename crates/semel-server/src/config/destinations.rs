//! The `[destination.NAME]` tables, and the sources and other settings that name them.

use anyhow::Result;
use semel::inbox::Inbox;
use semel::relay::Settings;

use super::document::Document;
use super::gateway::GatewayConfig;
use super::top::CasesTable;

pub(super) fn read(
    document: &Document,
    gateway: Option<&GatewayConfig>,
    cases: &CasesTable,
) -> Result<Settings> {
    let mut relay: Settings = document.only(&["destination", "source"])?;
    let destinations = relay.destinations.values_mut();
    let files =
        destinations.flat_map(|it| [&mut it.ca_file, &mut it.client_cert, &mut it.client_key]);
    for file in files.flatten() {
        *file = document.folder().join(&file);
    }
    relay
        .check()
        .and_then(|()| Inbox::check(&relay))
        .map_err(|wrong| document.invalid(wrong.key(), wrong.message()))?;

    let routes = gateway.iter().flat_map(|gateway| gateway.guard.routes.iter().enumerate());
    let reporters = routes
        .map(|(index, route)| (format!("gateway.route[{index}].report_to"), &route.report_to))
        .chain(
            relay
                .destinations
                .iter()
                .map(|(name, it)| (format!("destination.{name}.report_to"), &it.report_to)),
        )
        .chain(cases.named());
    for (key, name) in reporters.filter_map(|(key, name)| Some((key, name.as_ref()?))) {
        let fault = match relay.destinations.get(name) {
            None => format!("there is no [destination.{name}]"),
            Some(it) if !it.can_take_reports() => {
                format!("{name} needs `from` and `to` to mail a report")
            }
            Some(_) => continue,
        };
        return Err(document.invalid(&key, fault));
    }
    Ok(relay)
}
