//! The ways that a request can show a key.

use axum::http::HeaderMap;
use axum::http::header::{AUTHORIZATION, COOKIE};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use cookie::Cookie;

pub const COOKIE_NAME: &str = "mcpd_sign_in";

pub enum Credential {
    Bearer(String),
    /// The password, which is where Langfuse's SDK puts its secret key. A browser may send one unasked.
    Basic(String),
    SignIn(String),
}

/// A proxy in front may have Basic credentials of its own, so a sign-in wins over those.
pub fn read(headers: &HeaderMap) -> Option<Credential> {
    let authorization = headers.get(AUTHORIZATION).and_then(|value| value.to_str().ok()?.trim().split_once(' '));
    let given =
        |scheme: &str| authorization.filter(|(name, _)| name.eq_ignore_ascii_case(scheme)).map(|(_, rest)| rest.trim());
    let password = || {
        let pair = String::from_utf8(BASE64_STANDARD.decode(given("Basic")?).ok()?).ok()?;
        Some(Credential::Basic(pair.split_once(':')?.1.to_owned()))
    };
    let bearer = given("Bearer").map(|secret| Credential::Bearer(secret.to_owned()));
    bearer.or_else(|| sign_in_token(headers).map(Credential::SignIn)).or_else(password)
}

pub fn sign_in_token(headers: &HeaderMap) -> Option<String> {
    let lines = headers.get_all(COOKIE).into_iter().map(|line| String::from_utf8_lossy(line.as_bytes()));
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == COOKIE_NAME).map(|cookie| cookie.value().to_owned())
}
