use std::sync::mpsc;
use std::time::Duration;

use mcpd_sdk::types::{ErrorClass, Run, RunStatus, StartRun, Status, StepStatus, StopReason};
use mcpd_sdk::workflow::{Compensation, Retry, Steps};
use mcpd_sdk::{Client, Error, Failure, Interruption, RecordingSink, SpanKind, Step, StepContext, Worker, Workflow};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};

use crate::support::{Daemon, Outcome, PATIENCE, eventually};

fn serve(client: &Client, steps: impl Into<Steps>) -> mcpd_sdk::Result<(Worker, String)> {
    let worker = Worker::builder(client).workflow(Workflow::new("w").then(steps)).start().wait()?;
    Ok((worker, client.start_run(StartRun::new("w")).wait()?.run_id))
}

fn run(steps: impl Into<Steps>) -> mcpd_sdk::Result<Run> {
    let daemon = Daemon::start();
    let client = daemon.client();
    let (worker, run_id) = serve(&client, steps)?;
    let run = client.wait_run(&run_id).wait();
    worker.shutdown(PATIENCE).wait().and(run)
}

#[test]
fn a_blocking_body_is_retried_without_paying_for_its_checkpoint_again() -> Outcome {
    let run = run(Step::new("a").body(|step| {
        let paid_on = step.checkpoint("turn", || {
            let chat = step.client().span("chat").kind(SpanKind::ModelGeneration).model("gpt-4o", "openai");
            chat.run(|span| span.set_tokens(1000, 100));
            Ok(step.attempt())
        })?;
        match step.attempt() {
            1 => Err(Failure::retry_after("busy", Duration::ZERO)),
            attempt => Ok([paid_on, attempt]),
        }
    }))?;
    assert_eq!((run.output.as_str(), run.total_cost), ("[1,2]", Some(0.0035)));
    Ok(())
}

#[test]
fn a_panic_fails_the_step_and_earlier_ones_are_undone() -> Outcome {
    let refund = Compensation::new("refund").body(|_| Ok(()));
    let ship = Step::new("ship").body(|_| -> Result<(), _> { panic!("no van") });
    let run = run(Steps::new().then(Step::new("charge").body(|_| Ok(5)).compensate(refund)).then(ship))?;
    let error = run.error.unwrap();
    assert!(error.message.contains("no van"), "{error:?}");
    assert_eq!((run.status, run.steps[0].compensated), (RunStatus::Failed, Some(true)));
    Ok(())
}

#[test]
fn a_timeout_interrupts_a_blocking_body() -> Outcome {
    let (tell, heard) = mpsc::channel();
    let body = move |step: &StepContext| Ok(step.sleep(PATIENCE).inspect_err(|why| _ = tell.send(why.clone()))?);
    let run = run(Step::new("a").timeout(Duration::from_millis(50)).retry(Retry::attempts(1)).body(body))?;
    assert!(matches!(heard.recv()?, Error::Interrupted(Interruption::Stopped(StopReason::Timeout))));
    assert_eq!(run.error.unwrap().class, Some(ErrorClass::Timeout));
    Ok(())
}

#[test]
fn a_span_that_a_stop_cuts_short_is_cancelled() -> Outcome {
    let (daemon, sink) = (Daemon::start(), RecordingSink::new());
    let client = Client::builder().endpoint(&daemon.url).sink(sink.clone()).build();
    let nap = Step::new("a").body(|step| Ok(step.client().span("nap").try_run(|_| step.sleep(PATIENCE))?));
    let (worker, run_id) = serve(&client, nap.lease(Duration::from_secs(3)))?;
    eventually(|| (worker.stats().in_flight == 1).then_some(()));
    client.cancel_run(&run_id).wait()?;
    worker.shutdown(PATIENCE).wait()?;
    client.flush().wait()?;

    assert_eq!(sink.spans()[0].status, Some(Status::Cancelled));
    Ok(())
}

#[test]
fn a_shutdown_releases_the_lease_of_a_body_that_ignores_it() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    let (began, has_begun) = mpsc::channel();
    let deaf = Step::new("a").body(move |_| {
        let (hold, held) = mpsc::channel::<()>();
        began.send(hold).map_err(|_| "the test has ended")?;
        Ok(held.recv()?)
    });
    let (worker, run_id) = serve(&client, deaf.lease(Duration::from_secs(600)))?;
    let _hold = has_begun.recv_timeout(PATIENCE)?;

    assert!(matches!(worker.shutdown(Duration::ZERO).wait(), Err(Error::Timeout)));
    worker.join().wait()?;
    let released =
        client.get_history(&run_id).wait()?.items.iter().any(|entry| entry.r#type.as_str() == "lease_released");
    assert!(released);
    assert_ne!(client.get_step(&run_id, "a").wait()?.status, StepStatus::Completed);
    Ok(())
}

#[tokio::test]
async fn an_async_body_does_tokio_io_on_the_users_runtime() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let address = listener.local_addr()?;
    let read =
        Step::new("a").async_body(move |_| async move { Ok(TcpStream::connect(address).await?.read_u8().await?) });
    let runtime = tokio::runtime::Handle::current();
    let builder = Worker::builder(&client).workflow(Workflow::new("w").then(read));
    let worker = builder.spawner(move |body| runtime.spawn(body)).start().await?;

    let run_id = client.start_run(StartRun::new("w")).await?.run_id;
    tokio::time::timeout(PATIENCE, listener.accept()).await??.0.write_u8(7).await?;
    assert_eq!(client.wait_run(&run_id).await?.output.as_str(), "7");
    Ok(worker.shutdown(PATIENCE).await?)
}

#[test]
fn an_invalid_workflow_fails_the_start() {
    let daemon = Daemon::start();
    let twice = Workflow::new("w").then(Step::new("a")).then(Step::new("a"));
    assert_eq!(Worker::builder(&daemon.client()).workflow(twice).start().wait().unwrap_err().status(), Some(400));
}
