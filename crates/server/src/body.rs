//! Reads request bodies within a limit for each, and a budget for all together.

use std::io::Read;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use axum::http::{HeaderMap, StatusCode};
use http_body_util::BodyExt;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::error::{ApiError, ApiResult};

/// Room for ordinary requests beside one of the largest size.
const SPARE_BYTES: usize = 16 << 20;

/// How long a request waits for room before it is told to come back.
const WAIT_FOR_ROOM: Duration = Duration::from_secs(2);

const READ_TIMEOUT: Duration = Duration::from_secs(120);
const DRAIN_TIMEOUT: Duration = Duration::from_secs(2);

/// The memory for request bodies that are not yet on disk, in KiB.
#[derive(Clone)]
pub struct Budget {
    room: Arc<Semaphore>,
    size: usize,
    max_request_bytes: usize,
}

/// A request's share of the [`Budget`], given back when it is dropped.
pub struct Reservation {
    budget: Budget,
    held: Option<OwnedSemaphorePermit>,
}

impl Budget {
    pub fn new(max_request_bytes: usize) -> Self {
        let size = max_request_bytes.saturating_add(SPARE_BYTES) / 1_024;
        Self { room: Arc::new(Semaphore::new(size)), size, max_request_bytes }
    }

    pub fn held_bytes(&self) -> usize {
        (self.size - self.room.available_permits()) * 1_024
    }

    pub fn reservation(&self) -> Reservation {
        Reservation { budget: self.clone(), held: None }
    }

    /// Gives the body as it was before any compression.
    pub async fn read(&self, headers: &HeaderMap, mut body: Body) -> ApiResult<(Vec<u8>, Reservation)> {
        let mut memory = self.reservation();
        let sent = timeout(READ_TIMEOUT, self.receive(headers, &mut body, &mut memory)).await;
        let sent = sent.unwrap_or_else(|_| Err(ApiError::new(StatusCode::REQUEST_TIMEOUT, "the body came too slowly")));
        let sent = match sent {
            Ok(sent) => sent,
            Err(error) => {
                drop(memory);
                drain(body).await;
                return Err(error);
            }
        };
        let encoding =
            headers.get(CONTENT_ENCODING).map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase());
        let plain = match encoding.as_deref().map(str::trim) {
            None | Some("" | "identity") => sent,
            Some("gzip" | "x-gzip") => inflate(sent, &mut memory).await?,
            Some(other) => {
                let message = format!("Content-Encoding: expected gzip or none, got {other:?}");
                return Err(ApiError::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
            }
        };
        Ok((plain, memory))
    }

    async fn receive(&self, headers: &HeaderMap, body: &mut Body, memory: &mut Reservation) -> ApiResult<Vec<u8>> {
        let announced = headers.get(CONTENT_LENGTH).and_then(|value| value.to_str().ok()?.parse().ok()).unwrap_or(0);
        self.check_size(announced)?;
        // Only what has come is reserved, so that a client cannot take the budget by announcing a length.
        let mut bytes = Vec::with_capacity(announced.min(4 << 20));
        while let Some(frame) = body.frame().await {
            let frame = frame.map_err(|cause| ApiError::invalid("the body could not be read", cause))?;
            let Some(data) = frame.data_ref() else { continue };
            memory.grow_to(bytes.len() + data.len()).await?;
            bytes.extend_from_slice(data);
        }
        Ok(bytes)
    }

    fn check_size(&self, bytes: usize) -> ApiResult<()> {
        if bytes <= self.max_request_bytes { Ok(()) } else { Err(self.too_large()) }
    }

    pub fn too_large(&self) -> ApiError {
        let limit = self.max_request_bytes;
        let message =
            format!("the request is over the size limit of {limit} bytes after decompression (max_request_bytes)");
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    }
}

impl Reservation {
    pub async fn grow_to(&mut self, bytes: usize) -> ApiResult<()> {
        self.budget.check_size(bytes)?;
        let held = self.held.as_ref().map_or(0, OwnedSemaphorePermit::num_permits);
        let more = u32::try_from(bytes.div_ceil(1_024).saturating_sub(held)).unwrap_or(u32::MAX);
        let Ok(Ok(permit)) = timeout(WAIT_FOR_ROOM, Arc::clone(&self.budget.room).acquire_many_owned(more)).await
        else {
            return Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "too much data is waiting; try again shortly"));
        };
        match &mut self.held {
            Some(held) => held.merge(permit),
            None => self.held = Some(permit),
        }
        Ok(())
    }
}

/// Most clients read a reply only after sending everything, and would see a reset instead of a refusal's cause.
pub async fn drain(mut body: Body) {
    _ = timeout(DRAIN_TIMEOUT, async { while let Some(Ok(_)) = body.frame().await {} }).await;
}

/// In steps, so that a bomb meets the limit early and other requests get their turn.
async fn inflate(compressed: Vec<u8>, memory: &mut Reservation) -> ApiResult<Vec<u8>> {
    const STEP: u64 = 256 << 10;
    let (mut gzip, mut plain) = (flate2::bufread::MultiGzDecoder::new(compressed.as_slice()), Vec::new());
    while !compressed.is_empty() {
        let step = gzip.by_ref().take(STEP).read_to_end(&mut plain);
        if step.map_err(|cause| ApiError::invalid("the body is not valid gzip", cause))? == 0 {
            break;
        }
        memory.grow_to(plain.len()).await?;
        tokio::task::yield_now().await;
    }
    Ok(plain)
}
