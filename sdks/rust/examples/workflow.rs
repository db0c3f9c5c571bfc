//! Serves one run on Tokio: it translates a notice, waits for an editor, and publishes it at most once.

use std::time::Duration;

use mcpd_sdk::types::{PublishEvent, StartRun};
use mcpd_sdk::workflow::{Map, WaitFor};
use mcpd_sdk::{Client, Failure, SpanKind, Step, StepContext, Worker, Workflow, json};

#[tokio::main]
async fn main() -> mcpd_sdk::Result<()> {
    let client = Client::new();
    let workflow = Workflow::new("publish_notice")
        .then(Map::new("translations", "${input.languages}", Step::agent("translate").async_body(translate)))
        .then(WaitFor::new("review", "reviewed").key("${run.id}").timeout(Duration::from_secs(86_400)))
        .then(Step::new("publish").at_most_once().body(publish));

    let runtime = tokio::runtime::Handle::current();
    let worker = Worker::builder(&client).workflow(workflow).spawner(move |body| runtime.spawn(body)).start().await?;

    let run = client.start_run(StartRun::new("publish_notice").input(json!({"languages": ["pt", "ja"]}))).await?;
    // An event that comes before its wait is kept for it.
    client.publish_event(PublishEvent::new("reviewed").key(&run.run_id)).await?;
    let run = client.wait_run(&run.run_id).await?;
    println!("{}: {} for ${:.4}", run.status, run.output, run.total_cost.unwrap_or_default());

    worker.shutdown(Duration::from_secs(30)).await?;
    client.shutdown().await
}

async fn translate(step: StepContext) -> Result<String, Failure> {
    let language: String = step.input()?;
    let ask_model = || {
        let chat = step.client().span("chat").kind(SpanKind::ModelGeneration).model("gpt-4o", "openai");
        chat.try_run_async(async |span| {
            tokio::time::sleep(Duration::from_millis(10)).await;
            span.set_tokens(1000, 100);
            Ok(format!("the notice in {language}"))
        })
    };
    // A later attempt gets the saved text, and does not pay for the model again.
    step.checkpoint_async("text", ask_model).await
}

fn publish(step: &StepContext) -> Result<usize, Failure> {
    Ok(step.prior::<Vec<String>>("translations")?.len())
}
