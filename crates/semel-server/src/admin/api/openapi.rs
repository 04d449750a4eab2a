//! What the OpenAPI document says of all routes alike.

use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{self, Content, Ref, ResponseBuilder};
use utoipa::{OpenApi, ToSchema};

use crate::admin::access::Role;

/// Why a request was refused. Act on `code`; the words may change.
#[derive(ToSchema)]
#[expect(dead_code, reason = "only its schema is used")]
struct Problem {
    status: u16,
    code: String,
    title: String,
    detail: String,
}

#[derive(OpenApi)]
#[openapi(
    info(
        title = "Semel",
        description = "The admin API. Later releases may add members, states and causes; pass over what you do not know."
    ),
    components(schemas(Problem)),
    security(("token" = []))
)]
struct Head;

pub(super) fn document(paths: openapi::OpenApi) -> openapi::OpenApi {
    let mut document = Head::openapi().merge_from(paths);
    let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", bearer);
    document
}

/// Gives each route the role that it needs, and its refusals.
pub(super) fn describe_access(group: &mut openapi::OpenApi, role: Role) {
    let problem = Content::new(Some(Ref::from_schema_name("Problem")));
    let refusal = ResponseBuilder::new()
        .description("A refusal.")
        .content("application/problem+json", problem)
        .build();
    for operation in group
        .paths
        .paths
        .values_mut()
        .flat_map(|path| [&mut path.get, &mut path.post, &mut path.patch, &mut path.delete])
        .flatten()
    {
        let said = operation.description.take().unwrap_or_default();
        operation.description =
            Some(format!("{said}\n\nIt needs {}.", role.holders()).trim().into());
        operation.responses.responses.insert("default".into(), refusal.clone().into());
    }
}
