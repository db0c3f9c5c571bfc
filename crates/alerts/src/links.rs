//! Links into the UI.

use std::fmt::Display;

use mcpd_model::{Invalid, ProjectName};

use crate::webhook::parse_url;

pub struct Links {
    base: String,
}

impl Links {
    /// `base` is where people reach the UI, with its path prefix if it has one.
    pub fn new(base: &str) -> Result<Self, Invalid> {
        if parse_url(base).is_none() || base.contains(['?', '#', '|']) {
            return Err(Invalid::new("an http or https URL without a query, such as https://mcpd.example.com", base));
        }
        Ok(Self { base: base.trim_end_matches('/').to_owned() })
    }

    pub(crate) fn to(&self, project: &ProjectName, page: &str, id: impl Display) -> String {
        let project: String = form_urlencoded::byte_serialize(project.as_str().as_bytes()).collect();
        format!("{}/{page}/{id}?project={project}", self.base)
    }
}
