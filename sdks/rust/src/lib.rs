//! Traces AI agents and runs durable workflows with the mcpd daemon.
//!
//! ```no_run
//! use mcpd_sdk::{Client, SpanKind};
//!
//! let client = Client::new();
//! client.span("chat").kind(SpanKind::ModelGeneration).model("gpt-4o", "openai").run(|span| {
//!     span.set_tokens(1000, 100);
//! });
//! ```
//!
//! - **Recording** starts at [`Client::span`]. It never blocks, fails or panics.
//! - **The HTTP API** has a method of [`Client`] for each route, on the types of [`types`].
//! - **Durable runs** are defined with [`workflow`] and served by a [`Worker`].
//!
//! # Threads and futures
//!
//! Whatever waits for the daemon returns a [`Call`]: `.wait()` blocks the thread, and `.await` works on any executor.
//! The SDK does its I/O on threads of its own, which end when they are idle.
//!
//! # Features
//!
//! - `tls` (default): `https` endpoints, through rustls and Mozilla's root certificates.
//! - `tracing`: `TracingLayer`, which records the spans and events of the `tracing` crate.

pub mod api;
pub mod types;
pub mod worker;
pub mod workflow;

mod call;
mod client;
mod config;
mod error;
mod export;
mod feed;
#[cfg(feature = "tracing")]
mod layer;
mod payload;
mod pool;
mod probe;
mod retry;
mod signals;
mod span;
mod sync;
mod transport;

pub use serde_json::json;

pub use call::{Call, CallFuture};
pub use client::Client;
pub use config::ClientBuilder;
pub use error::{ApiError, BoxError, Error, Interruption, Result};
pub use export::{ConsoleSink, RecordingSink, Sink, Stats};
pub use feed::{Feed, FeedIter};
#[cfg(feature = "tracing")]
pub use layer::TracingLayer;
pub use signals::Draft;
pub use span::{Scoped, Span, SpanBuilder, SpanRef, Traced};
pub use types::{Json, Level, SpanKind};
pub use worker::{Failure, StepContext, Worker};
pub use workflow::{Step, Workflow};
