//! Keys, and what they allow.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::wire::{nullable, word_enum};
use crate::{ProjectName, Timestamp};

word_enum! {
    /// `admin` includes the others, and no other includes another.
    pub enum KeyRole { Ingest, Read, Worker, Operator, Admin }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ApiKey {
    pub id: String,
    pub name: Option<String>,
    /// Null for a key to every project.
    pub project: Option<ProjectName>,
    pub roles: Vec<KeyRole>,
    pub created_at: Timestamp,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct NewApiKey {
    /// What it is for. A run's history shows it.
    pub name: Option<String>,
    pub roles: Vec<KeyRole>,
    /// Only a key to every project can make another.
    #[serde(default, deserialize_with = "nullable")]
    pub all_projects: bool,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CreatedApiKey {
    pub key: ApiKey,
    /// What goes in `Authorization: Bearer`. It cannot be read again.
    pub secret: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Identity {
    /// Null when the daemon asks for no key.
    pub key: Option<ApiKey>,
}
