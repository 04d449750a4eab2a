//! Erasing one caller's data.

use askama::Template;
use semel::internal::{Code, Erasure};
use serde::Deserialize;

use super::Page;
use super::frame::{Frame, render};
use super::parts::Text;
use super::session::{Posted, Visit};
use crate::admin::Role;
use crate::admin::refusal::Refusal;

#[derive(Template)]
#[template(path = "erase.html")]
struct ErasePage {
    frame: Frame,
    erased: Option<(Text, Erasure)>,
}

#[derive(Deserialize)]
pub(super) struct Whose {
    caller: String,
}

fn require_admin(visit: &Visit) -> Result<(), Refusal> {
    let refusal =
        || Refusal::new(Code::RoleInsufficient, format!("erasing needs {}", Role::Admin.holders()));
    visit.token.may(Role::Admin).then_some(()).ok_or_else(refusal)
}

async fn page(visit: &Visit, erased: Option<(Text, Erasure)>) -> Page {
    render(ErasePage { frame: visit.frame("erase", "Erase a caller's data").await?, erased })
}

pub(super) async fn ask(visit: Visit) -> Page {
    require_admin(&visit)?;
    page(&visit, None).await
}

pub(super) async fn make(Posted(visit, Whose { caller }): Posted<Whose>) -> Page {
    require_admin(&visit)?;
    let erasure = visit.desk.erase(&caller, &visit.token.name).await?;
    page(&visit, Some((Text::of(caller.trim()), erasure))).await
}
