//! Keys, and a browser's sign-in with one.

use axum::extract::State;
use axum::http::HeaderMap;
use axum::http::header::{ORIGIN, SET_COOKIE};
use axum::response::IntoResponse;
use axum::{Extension, Json};
use cookie::{Cookie, SameSite};
use mcpd_access::{Caller, SIGN_IN_LASTS};
use mcpd_model::{ApiKey, CreatedApiKey, Identity, NewApiKey, Page};

use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::{JsonBody, Path, Scoped};
use crate::guard::credentials::{self, COOKIE_NAME, Credential};

/// Read the key that is being used
#[utoipa::path(get, path = "/identity", responses((status = OK, description = "The caller", body = Identity)))]
pub async fn get_identity(Extension(Caller { key }): Extension<Caller>, _: Scoped) -> Json<Identity> {
    Json(Identity { key })
}

/// List the keys that the caller may manage, without their secrets
#[utoipa::path(get, path = "/keys", responses((status = OK, description = "Revoked ones too", body = Page<ApiKey>)))]
pub async fn list_keys(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    _: Scoped,
) -> ApiResult<Json<Page<ApiKey>>> {
    app.with_keys(move |keys| keys.list(&caller)).await.map(Page::whole).map(Json)
}

/// Create a key
#[utoipa::path(
    post,
    path = "/keys",
    request_body = NewApiKey,
    responses((status = OK, description = "The key, and its secret", body = CreatedApiKey))
)]
pub async fn create_key(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Scoped(project, _): Scoped,
    JsonBody(new): JsonBody<NewApiKey>,
) -> ApiResult<Json<CreatedApiKey>> {
    if new.all_projects && caller.project().is_some() {
        return Err(ApiError::needs_all_projects());
    }
    app.with_keys(move |keys| keys.create(project, new)).await.map(Json)
}

/// Revoke a key
#[utoipa::path(
    delete,
    path = "/keys/{key_id}",
    params(("key_id" = String, Path)),
    responses((status = OK, description = "The key", body = ApiKey))
)]
pub async fn revoke_key(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    Path(id): Path<String>,
    _: Scoped,
) -> ApiResult<Json<ApiKey>> {
    app.with_keys(move |keys| keys.revoke(&caller, &id)).await.map(Json)
}

/// The cookie names no path, so a browser keeps it to the API under whatever prefix that has.
pub async fn sign_in(
    State(app): State<App>,
    Extension(caller): Extension<Caller>,
    headers: HeaderMap,
) -> ApiResult<impl IntoResponse> {
    let (Some(_), Some(Credential::Bearer(secret))) = (&caller.key, credentials::read(&headers)) else {
        return Err(ApiError::invalid("Authorization", "expected a key that this daemon asks for, as a bearer token"));
    };
    let cookie = Cookie::build((COOKIE_NAME, app.with_keys(move |keys| keys.sign_in(&secret)).await?))
        .http_only(true)
        .same_site(SameSite::Strict)
        // The page's own address tells of TLS also when a proxy ends it.
        .secure(headers.get(ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https:")))
        .max_age(SIGN_IN_LASTS.try_into().map_err(|_| ApiError::internal())?);
    Ok(([(SET_COOKIE, cookie.to_string())], Json(Identity { key: caller.key })))
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> ApiResult<impl IntoResponse> {
    if let Some(token) = credentials::sign_in_token(&headers) {
        app.with_keys(move |keys| keys.sign_out(&token)).await?;
    }
    Ok([(SET_COOKIE, Cookie::build(COOKIE_NAME).removal().to_string())])
}
