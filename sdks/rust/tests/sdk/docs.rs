//! Runs the examples, and the snippets of `docs/sdk-rust.md`.

use std::process::Command;
use std::time::Duration;
use std::{env, fs};

use mcpd_sdk::types::{RunStatus, StartRun};
use mcpd_sdk::workflow::Map;
use mcpd_sdk::{Level, SpanKind, Step, Worker, Workflow, json};

use crate::support::{Daemon, Outcome, eventually};

fn run_example(name: &str, daemon: &Daemon) -> String {
    let program = env::current_exe().unwrap().parent().unwrap().with_file_name("examples").join(name);
    let output = Command::new(program).env_clear().env("MCPD_ENDPOINT", &daemon.url).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_examples_run() {
    let daemon = Daemon::start();
    run_example("minimal", &daemon);
    let client = daemon.client();
    // It waits only a second for the daemon's reply.
    let trace = eventually(|| client.list_traces().wait().unwrap().items.pop());
    assert_eq!(trace.total_cost, Some(0.0035));
    assert_eq!(run_example("agent", &daemon), "3 spans for $0.0035\n");
    assert_eq!(run_example("workflow", &daemon), "completed: 2 for $0.0070\n");
}

#[test]
fn every_snippet_is_in_a_program_that_runs() -> Outcome {
    let squeeze = |text: &str| text.split_whitespace().collect::<String>();
    let programs = squeeze(concat!(include_str!("docs.rs"), include_str!("../../examples/minimal.rs")));
    let page = fs::read_to_string(concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/sdk-rust.md"))?;
    for block in page.split("```rust").skip(1) {
        let (snippet, _) = block.split_once("```").unwrap();
        assert!(programs.contains(&squeeze(snippet)), "{snippet}");
    }
    Ok(())
}

#[tokio::test]
async fn recording_and_reading() -> Outcome {
    let daemon = Daemon::start();
    let (client, question) = (daemon.client(), "tide?");
    let ask = async |_| Ok::<_, std::io::Error>("low");

    let agent = client.span("guide").kind(SpanKind::AgentRun).input(question);
    let answer = agent.try_run_async(async |span| {
        client.log(Level::Info, "asking").attribute("turn", 1).emit();
        ask(question).await.inspect(|answer| span.set_output(answer))
    });
    println!("{}", answer.await?);

    client.flush().await?;

    let page = client.list_traces().q("kind:agent_run").limit(20).await?;
    for trace in client.list_traces().from("-7d").items() {
        println!("{}", trace?.name);
    }

    assert_eq!(client.get_trace(&page.items[0].trace_id).await?.spans[0].output.as_str(), r#""low""#);
    Ok(())
}

#[tokio::test]
async fn workflows() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();

    let measure = Step::agent("measure").async_body(async |step| Ok(step.input::<String>()?.len()));
    let total = Step::new("total").body(|step| Ok(step.prior::<Vec<u64>>("lengths")?.iter().sum::<u64>()));
    let workflow = Workflow::new("count").then(Map::new("lengths", "${input}", measure)).then(total);

    let runtime = tokio::runtime::Handle::current();
    let worker = Worker::builder(&client).workflow(workflow).spawner(move |body| runtime.spawn(body)).start().await?;

    let run = client.start_run(StartRun::new("count").input(json!(["ebb", "flow"]))).await?;
    let run = client.wait_run(&run.run_id).await?;
    worker.shutdown(Duration::from_secs(30)).await?;

    assert_eq!((run.status, run.output.decode::<u64>()?), (RunStatus::Completed, 7));
    Ok(())
}
