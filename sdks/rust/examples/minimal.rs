//! The least that records a priced trace.

use mcpd_sdk::{Client, SpanKind};

fn main() {
    let client = Client::new();
    let chat = client.span("chat").kind(SpanKind::ModelGeneration).model("gpt-4o", "openai");
    chat.run(|span| span.set_tokens(1000, 100));
}
