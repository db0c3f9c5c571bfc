use std::collections::BTreeMap;
use std::future::poll_fn;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, mpsc};
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use mcpd_sdk::workflow::Retry;
use mcpd_sdk::{Client, Failure, Step, StepContext, Worker, Workflow};
use serde_json::{Value, json};

use crate::{Answer, count, encoded, execute_all, fields, list, millis, text, throw};

static INTERRUPTED: AtomicUsize = AtomicUsize::new(0);

pub struct Observed {
    pub worker: Worker,
    hooks: Arc<Mutex<BTreeMap<&'static str, usize>>>,
}

impl Observed {
    pub fn start(client: &Client, command: &Value) -> mcpd_sdk::Result<Self> {
        INTERRUPTED.store(0, Relaxed);
        let hooks = Arc::<Mutex<BTreeMap<_, _>>>::default();
        let throws = command["throwing_hooks"] == true;
        let hook = |name| {
            let hooks = Arc::clone(&hooks);
            move || {
                *hooks.lock().unwrap().entry(name).or_default() += 1;
                if throws {
                    throw("the hook broke");
                }
            }
        };
        let [error, lease, start, end, conflict] =
            ["on_error", "on_lease", "on_step_start", "on_step_end", "on_conflict"].map(hook);
        let workflow = Workflow::new(text(&command["workflow"]));
        let worker = Worker::builder(client)
            .workflow(list(&command["steps"]).iter().map(step).fold(workflow, Workflow::then))
            .concurrency(count(&command["concurrency"]))
            .poll_wait(millis(&command["poll_wait_ms"]))
            .on_error(move |_| error())
            .on_lease(move |_| lease())
            .on_step_start(move |_| start())
            .on_step_end(move |_, _| end())
            .on_conflict(move |_, _| conflict())
            .start()
            .wait()?;
        Ok(Self { worker, hooks })
    }

    pub fn stats(&self) -> Answer {
        let mut stats = encoded(self.worker.stats())?;
        stats["hooks"] = encoded(&*self.hooks)?;
        stats["interrupted"] = INTERRUPTED.load(Relaxed).into();
        Ok(stats)
    }
}

fn step(given: &Value) -> Step {
    fields(given).fold(Step::new(text(&given["id"])), |step, (name, value)| match name {
        "body" => {
            let body = value.clone();
            step.async_body(move |step| {
                let body = body.clone();
                async move { execute_all(&body, Some(&step)).await }
            })
        }
        "effect" if value == "at_most_once" => step.at_most_once(),
        "lease_ms" => step.lease(millis(value)),
        "timeout_ms" => step.timeout(millis(value)),
        "max_attempts" => step.retry(Retry::attempts(count(value) as u32)),
        "id" | "effect" => step,
        _ => panic!("unknown field {name}"),
    })
}

pub async fn execute_in_step(command: &Value, step: &StepContext) -> Answer {
    match text(&command["op"]) {
        "context" => Ok(json!({
            "input": step.input::<Value>()?,
            "prior": step.lease().prior,
            "attempt": step.attempt(),
            "idempotency_key": step.idempotency_key(),
        })),
        "set_usage" => {
            step.set_usage(serde_json::from_value(command["usage"].clone())?);
            Ok(Value::Null)
        }
        "checkpoint" => {
            let compute = || async { execute_all(&command["body"], Some(step)).await.map(|_| step.attempt().into()) };
            step.checkpoint_async(text(&command["name"]), compute).await
        }
        "fail" if command["on_attempt"].as_u64().is_some_and(|only| only != step.attempt()) => Ok(Value::Null),
        "fail" if command["retryable"] == true => {
            Err(Failure::retry_after(text(&command["message"]), Duration::from_millis(10)))
        }
        "fail" => Err(text(&command["message"]).into()),
        other => panic!("unknown command {other}"),
    }
}

/// A timer that needs no runtime, and counts the times that it is dropped early.
pub async fn sleep(duration: Duration) {
    struct Until(Instant);

    impl Drop for Until {
        fn drop(&mut self) {
            INTERRUPTED.fetch_add(usize::from(Instant::now() < self.0), Relaxed);
        }
    }

    let until = Until(Instant::now() + duration);
    let mut timer = None;
    poll_fn(|cx| {
        let Some(left) = until.0.checked_duration_since(Instant::now()) else { return Poll::Ready(()) };
        // Dropping the sender ends the thread.
        let ((cancel, cancelled), waker) = (mpsc::channel::<()>(), cx.waker().clone());
        timer.replace(cancel);
        thread::spawn(move || {
            if cancelled.recv_timeout(left) == Err(mpsc::RecvTimeoutError::Timeout) {
                waker.wake();
            }
        });
        Poll::Pending
    })
    .await;
}
