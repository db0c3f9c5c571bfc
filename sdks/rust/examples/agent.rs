//! Traces an agent that calls a tool and a model, and reads back what that cost.

use mcpd_sdk::{BoxError, Client, Level, SpanKind};

fn main() -> Result<(), BoxError> {
    let client = Client::builder().service_name("tide-guide").build();
    let question = "When can we walk to the island?";

    let trace_id = client.span("guide").kind(SpanKind::AgentRun).input(question).try_run(|agent| {
        let low_tide = client.span("tide_table").kind(SpanKind::ToolCall).try_run(|_| "14".parse::<u8>())?;
        client.log(Level::Info, "found the tide").attribute("hour", low_tide).emit();

        let answer = client.span("chat").kind(SpanKind::ModelGeneration).model("gpt-4o", "openai").run(|chat| {
            chat.set_tokens(1000, 100);
            format!("Set out shortly before {low_tide}:00.")
        });
        agent.set_output(&answer);
        client.score("names_a_time", 1.0, 0.0..=1.0).emit();
        Ok::<_, BoxError>(agent.trace_id())
    })?;

    client.shutdown().wait()?;
    let trace = client.get_trace(&trace_id).wait()?.trace;
    println!("{} spans for ${:.4}", trace.span_count, trace.total_cost.unwrap_or_default());
    Ok(())
}
