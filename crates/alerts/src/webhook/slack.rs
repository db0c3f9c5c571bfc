//! A delivery as a message for an incoming webhook of Slack.

use mcpd_model::{AlertDelivery, AlertEvent, AlertEventType, AlertMatch, AlertMeasure, AlertThreshold};
use serde_json::{Value, json};

pub(super) fn message(AlertDelivery { event_type, event, .. }: &AlertDelivery) -> Value {
    let news = match (event_type, &event.threshold) {
        (AlertEventType::Test, _) => "this is a test".to_owned(),
        (AlertEventType::Crossed, Some(threshold)) => reading(event, threshold),
        (_, Some(threshold)) => format!("cleared, {}", reading(event, threshold)),
        (_, None) => format!("{} matched", counted(event)),
    };
    let mut lines = vec![format!("{}: {news}", link(&event.link, &format!("{} in {}", event.alert_id, event.project)))];
    lines.extend(event.matches.iter().map(line));
    let left_out = event.count.saturating_sub(event.matches.len() as u64);
    if *event_type == AlertEventType::Matched && left_out > 0 {
        lines.push(format!("and {left_out} more"));
    }
    json!({"text": lines.join("\n"), "unfurl_links": false})
}

fn line(found: &AlertMatch) -> String {
    let id = found.run_id.map_or_else(|| format!("{:.8}", found.trace_id), |id| format!("{id:.8}"));
    let cost = found.total_cost.filter(|cost| cost.0 > 0).map(|cost| format!(", {}", dollars(cost.dollars())));
    let label = format!("{} {id}", found.name);
    format!("• {} {}{}", link(&found.link, &label), found.status.replace('_', " "), cost.unwrap_or_default())
}

fn counted(event: &AlertEvent) -> String {
    let plural = event.source.as_str();
    format!("{} {}", event.count, if event.count == 1 { plural.trim_end_matches('s') } else { plural })
}

fn reading(event: &AlertEvent, &AlertThreshold { measure, above, window_ms, .. }: &AlertThreshold) -> String {
    let (all, value) = (counted(event), event.value.unwrap_or_default());
    let (found, limit) = match measure {
        AlertMeasure::Count => (all, above.to_string()),
        AlertMeasure::Cost => (format!("{all} cost {}", dollars(value)), dollars(above)),
        AlertMeasure::ErrorRate => (format!("{:.1}% of {all} failed", value * 100.0), format!("{:.1}%", above * 100.0)),
    };
    let units = [(86_400_000, "d"), (3_600_000, "h"), (60_000, "min"), (1_000, "s")];
    let (size, unit) = units.into_iter().find(|(size, _)| window_ms.is_multiple_of(*size)).unwrap_or((1, "ms"));
    format!("{found} in the last {} {unit} (the threshold is {limit})", window_ms / size)
}

fn dollars(amount: f64) -> String {
    format!("${amount:.*}", if amount < 1.0 { 4 } else { 2 })
}

/// Users' text goes only into labels. Escaped, it can mention no one, end no link and start no line.
fn link(url: &str, label: &str) -> String {
    let escape = |text: &str| {
        text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(char::is_control, " ")
    };
    format!("<{}|{}>", escape(url), escape(label))
}
