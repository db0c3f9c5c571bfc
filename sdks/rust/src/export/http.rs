//! The default sink: the daemon's ingest route.

use std::time::Instant;

use super::Loss;
use super::queue::MAX_BATCH_BYTES;
use crate::Error;
use crate::client::Core;
use crate::retry::retry;
use crate::span::random;
use crate::sync::after;
use crate::transport::Request;
use crate::types::{Batch, IngestReply};

const GZIP_ABOVE: usize = 1 << 10;
const TOO_LARGE: Option<u16> = Some(413);

pub(super) fn export(core: &Core, batch: Batch) -> Result<(), Loss> {
    send(core, batch, after(core.config.timeout.saturating_mul(3)))
}

fn send(core: &Core, batch: Batch, deadline: Option<Instant>) -> Result<(), Loss> {
    let count = batch.len();
    let key = format!("{:016x}{:016x}", random(), random());
    let mut request = Request::to(&core.config, "POST", "ingest".to_owned()).json(&batch).idempotency_key(key);
    // The queue only estimates sizes, and escapes can make a string six times as long.
    if request.body_len() > MAX_BATCH_BYTES && count > 1 {
        drop(request);
        return send_halves(core, batch, deadline);
    }
    if request.body_len() > GZIP_ABOVE {
        request = request.gzip();
    }
    let reply = retry(deadline, &core.queue.written_off, || {
        if let Some(deadline) = deadline {
            request.shorten_timeout(deadline.saturating_duration_since(Instant::now()));
        }
        request.send::<IngestReply>()
    });
    match reply {
        Ok(IngestReply { rejected, .. }) => rejected.first().map_or(Ok(()), |first| {
            Err(Loss { count: rejected.len(), error: Error::export(first.message.clone()), gave_up: false })
        }),
        Err(error) if error.status() == TOO_LARGE && count > 1 => send_halves(core, batch, deadline),
        Err(error) => Err(Loss { count, gave_up: error.status() != TOO_LARGE, error }),
    }
}

fn send_halves(core: &Core, mut first: Batch, deadline: Option<Instant>) -> Result<(), Loss> {
    fn split<T>(records: &mut Vec<T>, room: &mut usize) -> Vec<T> {
        let kept = records.len().min(*room);
        *room -= kept;
        records.split_off(kept)
    }

    let room = &mut (first.len() / 2);
    let second = Batch {
        resource: first.resource.clone(),
        spans: split(&mut first.spans, room),
        logs: split(&mut first.logs, room),
        metrics: split(&mut first.metrics, room),
        scores: split(&mut first.scores, room),
        feedback: split(&mut first.feedback, room),
    };
    match (send(core, first, deadline), send(core, second, deadline)) {
        (Err(a), Err(b)) => Err(Loss { count: a.count + b.count, gave_up: a.gave_up || b.gave_up, error: b.error }),
        (a, b) => a.and(b),
    }
}
