use std::time::{Duration, Instant};

use crate::span::random;
use crate::sync::{Latch, after};
use crate::{Error, Result};

/// Doubles from 100 ms to 2 s, with jitter. The cap is low because a lease gets only one fresh term after a restart
/// of the daemon.
#[derive(Default)]
pub(crate) struct Backoff {
    ceiling: Duration,
}

impl Backoff {
    pub fn delay_after(&mut self, error: &Error) -> Duration {
        self.ceiling = (2 * self.ceiling).clamp(Duration::from_millis(100), Duration::from_secs(2));
        let delay = self.ceiling.mul_f64(1.0 - f64::from(random() as u8) / 512.0);
        delay.max(error.refusal().and_then(|refusal| refusal.retry_after).unwrap_or_default())
    }
}

/// Repeats `attempt` after transient errors, until the deadline is too near or `cancel` is raised.
pub(crate) fn retry<T>(deadline: Option<Instant>, cancel: &Latch, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut backoff = Backoff::default();
    loop {
        let error = match attempt() {
            Err(error) if error.is_transient() => error,
            settled => return settled,
        };
        let delay = backoff.delay_after(&error);
        let is_too_late = deadline.is_some_and(|deadline| after(delay).is_none_or(|next| next >= deadline));
        if is_too_late || !cancel.sleep(delay) {
            return Err(error);
        }
    }
}
