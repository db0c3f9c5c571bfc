//! The web interface: its files, and its one page for every address that nothing else answers.

use std::io::Read;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, VARY,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use flate2::read::GzDecoder;

use crate::app::App;
use crate::error::{ApiError, ApiResult};
use crate::extract::header;

/// Any host may serve an image, since a person can ask for one in a payload. The pages load none unasked.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
                      img-src 'self' data: https: http:; base-uri 'self'; form-action 'none'; \
                      frame-ancestors 'none'; require-trusted-types-for 'script'";

/// A mistyped address under these is no page. MCP clients look under the last for a way to sign in.
const NOT_PAGES: [&str; 4] = ["api", "v1", "assets", ".well-known"];

pub async fn serve(State(app): State<App>, method: Method, uri: Uri, headers: HeaderMap) -> ApiResult<Response> {
    let path = uri.path().strip_prefix('/').unwrap_or_default();
    let is_page = !NOT_PAGES.contains(&path.split('/').next().unwrap_or_default());
    let name = if is_page { "index.html" } else { path };
    let file = app.options.ui.iter().find(|(known, _)| *known == name && matches!(method, Method::GET | Method::HEAD));
    let Some(&(_, packed)) = file else {
        let hint = if path.is_empty() && app.options.ui.is_empty() { "; this build has no web UI" } else { "" };
        return Err(ApiError::not_found(format!("there is no route {}{hint}", uri.path())));
    };
    let common = [
        (CONTENT_TYPE, media_type(name)),
        // The name of any other file has a hash of its content.
        (CACHE_CONTROL, if is_page { "no-cache" } else { "public, max-age=31536000, immutable" }),
        (CONTENT_SECURITY_POLICY, POLICY),
        (REFERRER_POLICY, "no-referrer"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (VARY, "Accept-Encoding"),
    ];
    if !is_page && header(&headers, ACCEPT_ENCODING.as_str())?.is_some_and(|accepted| accepted.contains("gzip")) {
        return Ok((common, [(CONTENT_ENCODING, "gzip")], Bytes::from_static(packed)).into_response());
    }
    let mut text = String::new();
    GzDecoder::new(packed).read_to_string(&mut text).map_err(|_| ApiError::internal())?;
    if is_page {
        // A relative base needs no knowledge of the prefix that a proxy may have taken off the path.
        let base = format!(r#"<base href="./{}""#, "../".repeat(path.matches('/').count()));
        text = text.replacen(r#"<base href="/""#, &base, 1);
    }
    Ok((common, text).into_response())
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
