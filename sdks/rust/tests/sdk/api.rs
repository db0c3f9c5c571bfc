use std::io::read_to_string;
use std::time::Duration;

use mcpd_sdk::types::*;
use mcpd_sdk::workflow::WaitFor;
use mcpd_sdk::{Client, Error, Step, Worker, Workflow, json};

use crate::support::{Daemon, Outcome, PATIENCE};

fn register_waiting(client: &Client) -> mcpd_sdk::Result<Registered> {
    let workflow = Workflow::new("waiting").then(WaitFor::new("a", "go").timeout(Duration::from_secs(3600)));
    client.register_workflow(workflow.name(), workflow.definition()).wait()
}

#[test]
fn schedules_are_set_paused_listed_and_deleted() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    register_waiting(&client)?;
    let yearly = NewSchedule::new("waiting", "0 9 1 1 *").overlap(Overlap::Skip).priority(-1).tags(["yearly"]);
    let schedule = client.set_schedule("new-year", yearly).wait()?;
    assert_eq!((schedule.overlap, schedule.priority), (Overlap::Skip, Some(-1)));
    assert!(schedule.next_fire_times[0].to_string().contains("-01-01T09:00:00"));

    assert!(client.pause_schedule("new-year").wait()?.paused);
    assert_eq!(client.list_schedules().wait()?.items[0].tags, ["yearly"]);
    client.delete_schedule("new-year").wait()?;
    assert_eq!(client.get_schedule("new-year").wait().unwrap_err().code(), Some("not_found"));
    Ok(())
}

#[tokio::test]
async fn runs_start_once_for_a_key_and_are_cancelled_in_bulk() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    register_waiting(&client)?;
    for key in ["a", "a", "b"] {
        client.start_run(StartRun::new("waiting")).idempotency_key(key).await?;
    }
    assert_eq!(client.act_in_bulk(Bulk::new(BulkAction::Cancel, "workflow:waiting")).await?.changed, 2);

    let (mut runs, mut statuses) = (client.list_runs().limit(1).items(), Vec::new());
    while let Some(run) = runs.next().await {
        statuses.push(run?.status);
    }
    assert_eq!(statuses, [RunStatus::Cancelled, RunStatus::Cancelled]);
    Ok(())
}

#[test]
fn a_fork_reuses_earlier_steps_under_an_executor_that_is_not_tokio() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    let run_id = |id| Step::new(id).async_body(async |step| Ok(step.lease().run_id.clone()));
    let workflow = Workflow::new("w").then(run_id("a")).then(run_id("b")).output(json!(["${steps.a.output}"]));
    pollster::block_on(async {
        let worker = Worker::builder(&client).workflow(workflow).start().await?;
        let first = client.start_run(StartRun::new("w")).await?.run_id;
        client.wait_run(&first).await?;
        let fork = client.fork_run(&first, Fork::new().from_step("b")).await?.run_id;

        assert_eq!(client.wait_run(&fork).await?.output.decode::<[String; 1]>()?, [first.as_str()]);
        let steps = client.compare_runs(&first).with(&fork).await?.steps;
        assert_eq!(steps.iter().map(|step| step.same_output).collect::<Vec<_>>(), [true, false]);
        Ok(worker.shutdown(PATIENCE).await?)
    })
}

#[test]
fn a_price_is_set_for_a_name_that_needs_escaping() -> Outcome {
    let daemon = Daemon::start();
    let (client, model) = (daemon.client(), "acme/tiny v2");
    client.span("chat").kind(SpanKind::ModelGeneration).model(model, "acme").run(|span| span.set_tokens(1_000_000, 0));
    client.flush().wait()?;
    client.set_price(model, NewPrice::new().input_per_million(2.0).output_per_million(4.0)).wait()?;

    assert_eq!(client.reprice(RepriceRequest::new().from("-1h")).wait()?.spans_changed, 1);
    assert_eq!(client.analytics_summary().wait()?.total_cost, Some(2.0));
    assert_eq!(client.get_price(model).wait()?.price_source, PriceSource::Project);
    client.delete_price(model).wait()?;
    assert_eq!(client.list_prices().wait()?.items, []);
    Ok(())
}

#[test]
fn traces_are_tailed_paged_and_exported() -> Outcome {
    let daemon = Daemon::start();
    let client = daemon.client();
    let tail = client.tail().wait()?;
    (0..5).for_each(|_| client.span("a").user("ana").start().end());
    client.flush().wait()?;

    assert_eq!(tail.into_iter().next().unwrap()?.record.decode::<Trace>()?.name, "a");
    assert_eq!(client.list_traces().limit(2).items().into_iter().collect::<Result<Vec<_>, _>>()?.len(), 5);
    assert_eq!(client.list_users().wait()?.items[0].trace_count, 5);
    assert_eq!(client.list_facets("user").wait()?.items[0].value, "ana");
    let export = read_to_string(client.export().format("csv").wait()?)?;
    let chunks: Result<Vec<_>, _> = client.export().format("csv").wait()?.chunks().into_iter().collect();
    assert_eq!((export.lines().count(), export.into_bytes()), (6, chunks?.concat()));
    Ok(())
}

#[test]
fn what_a_newer_daemon_adds_is_tolerated() -> Outcome {
    let waiting: Waiting = serde_json::from_str(r#"{"reason": "full_moon", "message": "", "phase": 1}"#)?;
    assert_eq!(waiting.reason, WaitReason::Other("full_moon".into()));
    assert_eq!(serde_json::to_value(&waiting)?["reason"], "full_moon");
    Ok(())
}

#[test]
fn a_malformed_endpoint_is_an_error_that_is_not_retried() {
    let error = Client::builder().endpoint("not a url").build().list_projects().wait().unwrap_err();
    assert!(matches!(error, Error::Request(_)) && !error.is_transient(), "{error}");
}
