//! Whether a receiver acts on a call, and how it responds. As with real frameworks, a refusal, a redirect
//! or a page may come before the effect or after it.

use std::collections::{BTreeMap, BTreeSet};

use http::Response;
use semel_checker::Effect;
use semel_core::Id;

use super::call::Call;
use super::responses::{Kind, with_header};
use crate::testing::simulation::faults::{Fault, Situation};
use crate::testing::simulation::settings::{ONCE, drops_repeats};
use crate::testing::simulation::world::World;

const BEFORE_EFFECT: [Fault; 3] =
    [Fault::RefusalBeforeEffect, Fault::RedirectBeforeEffect, Fault::PageBeforeEffect];
const AFTER_EFFECT: [Fault; 3] =
    [Fault::RefusalAfterEffect, Fault::RedirectAfterEffect, Fault::PageAfterEffect];

#[derive(Default)]
pub(in crate::testing::simulation) struct Memory {
    /// The first response under each key, of the receivers that drop repeats.
    responses: BTreeMap<String, (Kind, String)>,
    /// A receiver that has stated a rejection keeps its word.
    declined: BTreeSet<(Id, String)>,
}

pub(super) fn handle(world: &mut World, call: &Call) -> Response<String> {
    if let Some(kind) = turn_away(world, call) {
        return kind.response(call, refuse(world, call, kind));
    }
    if let Some(result) = world.store.claim_result(call.id, world.now) {
        return Kind::SUCCESS.response(call, result);
    }
    // The app tells a correction from a repeat. A provider goes by the key alone, whatever the path.
    let key = match call.is_form {
        true => format!("{} {}", call.id, call.sent.request),
        false => call.key.clone(),
    };
    if let Some((kind, body)) = world.receivers.responses.get(&key).cloned()
        && drops_repeats(call.intent.entry_point)
    {
        if world.strikes(Fault::ReplayIsUnmarked, 0.2) {
            return kind.response(call, body);
        }
        world.comes_to(Situation::ReplayMarked);
        return with_header(kind.response(call, body), "idempotent-replayed", "true");
    }

    let (kind, body) = run(world, call);
    if drops_repeats(call.intent.entry_point) {
        world.receivers.responses.insert(key, (kind, body.clone()));
    }
    kind.response(call, body)
}

/// What stands before the handler can answer any call, even a repeat of one that had its effect.
fn turn_away(world: &mut World, call: &Call) -> Option<Kind> {
    if call.intent.entry_point == ONCE && world.store.is_down(world.now) {
        return Some(Kind::Status(500));
    }
    let refusals = [
        (Fault::ErrorBeforeEffect, Kind::Status(500)),
        (Fault::RateLimited, Kind::RateLimit { names_a_time: world.random.bool() }),
        (Fault::AccountRefused, Kind::Status(401)),
    ];
    let struck = refusals.into_iter().find(|(fault, _)| world.strikes(*fault, 0.05));
    struck.map(|(_, kind)| kind).or_else(|| unproven(world, call, BEFORE_EFFECT, 0.03))
}

fn run(world: &mut World, call: &Call) -> (Kind, String) {
    let request = (call.id, call.sent.request.clone());
    if world.receivers.declined.contains(&request) || world.strikes(Fault::Declined, 0.05) {
        world.receivers.declined.insert(request);
        return (Kind::StatedRejection, refuse(world, call, Kind::StatedRejection));
    }
    if let Some(kind) = unproven(world, call, BEFORE_EFFECT, 0.05) {
        return (kind, refuse(world, call, kind));
    }
    let kind = unproven(world, call, AFTER_EFFECT, 0.12).unwrap_or(Kind::SUCCESS);
    (kind, act(world, call, kind))
}

/// Gives a response that proves nothing, if one of these faults strikes.
fn unproven(world: &mut World, call: &Call, faults: [Fault; 3], chance: f32) -> Option<Kind> {
    let [refusal, redirect, page] = faults;
    if world.strikes(refusal, 1.5 * chance) {
        world.random.choice([400, 403, 404, 409, 422]).map(Kind::Status)
    } else if world.strikes(redirect, chance) {
        world.random.choice([302, 307]).map(Kind::Status)
    } else if call.is_form && world.strikes(page, chance) {
        Some(Kind::Page { has_key_in_form: world.random.bool() })
    } else {
        None
    }
}

/// Logs a response that has no effect, and gives its body.
fn refuse(world: &mut World, call: &Call, kind: Kind) -> String {
    let body = kind.body(call, world.random.u64(..));
    let response = semel_checker::Response { body: body.clone(), to: Some(call.sent.clone()) };
    world.evidence.of(&call.intent).responses.push(response);
    body
}

/// Makes the effect, and gives the body of its response.
fn act(world: &mut World, call: &Call, kind: Kind) -> String {
    if call.intent.entry_point == ONCE {
        let result = world.log_finding(&call.intent);
        world.store.claim(call.id, result, world.now);
    }
    for (situation, holds) in [
        (Situation::CorrectionHadEffect, world.first_effect(call.id).is_some()),
        (Situation::ConfirmedOrderRan, call.compared.as_ref().is_some_and(|it| it.is_confirmed)),
        (Situation::KeySharedByDestinations, call.key != call.intent.key),
    ] {
        if holds {
            world.comes_to(situation);
        }
    }
    let receipt = kind.body(call, world.random.u64(..));
    let effect = Effect {
        receipt: receipt.clone(),
        cause: call.sent.clone(),
        since: Some(call.came_at),
        at: world.now,
        said: kind.said(),
        invites_change: kind.invites_change(call),
        compared: call.compared.clone(),
    };
    world.log_effect(&call.intent, effect);
    receipt
}
