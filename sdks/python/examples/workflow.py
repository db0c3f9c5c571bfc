"""Serves one durable run that fans out, waits for a person and then acts once. It needs only a daemon."""

import asyncio
from datetime import timedelta

import mcpd
from mcpd import flow


async def translate(step: mcpd.AsyncStep) -> str:
    with mcpd.span("translate", kind="model_generation", model="gpt-4o-mini") as span:
        span.set_usage(input_tokens=1000, output_tokens=100)
        return f"[{step.input}] The shop is closed on Monday."


async def publish(step: mcpd.AsyncStep) -> str:
    return f"{len(step.prior['translations'])} notices published"


NOTICE = mcpd.Workflow(
    "publish_notice",
    [
        flow.map("translations", "${input.languages}", [flow.agent(translate)]),
        flow.wait_for("review", event="reviewed", key="${run.id}", timeout=timedelta(days=1), ask="Publish these?"),
        flow.step(publish, effect="at_most_once"),
    ],
    budget=mcpd.Budget(max_cost=0.05),
)


async def main() -> None:
    async with mcpd.AsyncClient(service_name="notices") as client, mcpd.AsyncWorker(NOTICE, client=client):
        run = await client.start_run(NOTICE.name, input={"languages": ["fr", "ja"]})
        async for entry in client.watch_run(run.run_id):
            print(entry.type, entry.path or "")
            if (entry.type, entry.step_id) == ("step_waiting", "review"):
                await client.publish_event("reviewed", key=run.run_id, payload={"by": "ana"})
        run = await client.get_run(run.run_id)
        print(f"{run.status}: {run.output}")


if __name__ == "__main__":
    asyncio.run(main())
