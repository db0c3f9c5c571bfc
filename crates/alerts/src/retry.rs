//! When a failed delivery is tried again.

use std::time::Duration;

const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;

/// In seconds. They add up to about three days.
const DELAYS: [u64; 13] = [
    1,
    5,
    30,
    2 * MINUTE,
    5 * MINUTE,
    15 * MINUTE,
    30 * MINUTE,
    HOUR,
    2 * HOUR,
    5 * HOUR,
    12 * HOUR,
    24 * HOUR,
    24 * HOUR,
];

const MAX_RETRY_AFTER: Duration = Duration::from_secs(HOUR);

/// `None` once `attempts` are all that it gets.
pub(crate) fn delay(attempts: u32, retry_after: Option<Duration>) -> Option<Duration> {
    let planned = Duration::from_secs(*DELAYS.get(attempts.saturating_sub(1) as usize)?);
    Some(planned.mul_f64(1.0 + fastrand::f64() / 10.0).max(retry_after.unwrap_or_default().min(MAX_RETRY_AFTER)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retries_end_after_about_three_days_and_heed_the_receiver_within_reason() {
        let total: Duration = (1..100).map_while(|attempts| delay(attempts, None)).sum();
        assert!((68..77).contains(&(total.as_secs() / HOUR)), "{total:?}");
        assert_eq!(delay(1, Some(Duration::from_secs(90))), Some(Duration::from_secs(90)));
        assert_eq!(delay(1, Some(Duration::MAX)), Some(MAX_RETRY_AFTER));
    }
}
