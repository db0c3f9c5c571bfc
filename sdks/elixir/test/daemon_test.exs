defmodule Mcpd.DaemonTest do
  use ExUnit.Case
  use Mcpd

  import ExUnit.CaptureIO
  import Mcpd.Workflow, only: [where: 3]

  alias Mcpd.{StepContext, StepWorker, Workflow}

  @moduletag :daemon

  describe "with a client" do
    setup do
      %{mcpd: start_supervised!({Mcpd, project: "p#{System.unique_integer([:positive])}"})}
    end

    test "a trace is read, exported and tailed", %{mcpd: mcpd} do
      {:ok, tail} = Mcpd.tail(mcpd, signal: :traces)
      trace_id = Mcpd.span(mcpd, "lend", do: Mcpd.Context.current().trace_id)
      Mcpd.score(mcpd, trace_id, "speed", 4, min: 1, max: 5, reason: "same day")
      Mcpd.feedback(mcpd, trace_id, :thumbs, "down", comment: "wrong edition", author_id: "r2")
      :ok = Mcpd.flush(mcpd)

      assert {:ok, detail} = Mcpd.get_trace(mcpd, trace_id, include: ["scores", "feedback"])

      assert %{
               trace: %{name: "lend"},
               scores: [%{reason: "same day"}],
               feedback: [%{kind: :thumbs}]
             } = detail

      assert [%{data: %{"trace_id" => ^trace_id}}] = Enum.take(tail, 1)
      assert {:ok, lines} = Mcpd.export(mcpd)
      assert Enum.join(lines) =~ trace_id
    end

    test "a price is set and deleted by a name with a slash", %{mcpd: mcpd} do
      assert {:ok, _} =
               Mcpd.set_price(mcpd, "own/model", input_per_million: 1, output_per_million: 2)

      assert {:ok, %Mcpd.Page{items: [%{model: "own/model"}]}} = Mcpd.list_prices(mcpd)
      assert Mcpd.delete_price(mcpd, "own/model") == :ok
    end

    test "a guard skips a wait, and a body's tasks add to its usage", %{mcpd: mcpd} do
      call = [kind: :model_generation, model: "gpt-4o", usage: %{"input_tokens" => 40}]

      read = fn ctx, _input, _prior ->
        1..3
        |> Task.async_stream(fn n -> StepContext.span(ctx, "page", call, fn -> n end) end)
        |> Enum.count()
      end

      workflow =
        Workflow.new("read")
        |> Workflow.agent("pages", read)
        |> Workflow.wait_for("more", event: "more", when: where("steps.pages.output", :lt, 3))
        |> Workflow.output(%{"pages" => "${steps.pages.output}"})

      assert %{output: %{"pages" => 3}, usage: %{input_tokens: 120}} = run(mcpd, workflow)
    end

    test "a body that is killed, or gives what has no JSON form, fails its step", %{mcpd: mcpd} do
      workflow =
        Workflow.new("broken")
        |> Workflow.step("killed", fn _, _, _ -> Process.exit(self(), :kill) end,
          on_failure: :continue
        )
        |> Workflow.step("pid", fn _, _, _ -> self() end)

      assert %{status: :failed, steps: [killed, pid]} = run(mcpd, workflow)
      assert killed.error.message == "killed"
      assert pid.error.message =~ "no JSON form"
    end

    test "a body is stopped at its timeout, long before its next heartbeat", %{mcpd: mcpd} do
      test = self()
      opts = [timeout_ms: 1_200, lease_ms: 600_000, retry: [max_attempts: 1]]

      workflow =
        Workflow.step(Workflow.new("slow"), "a", fn _, _, _ -> Process.sleep(:infinity) end, opts)

      assert %{status: :failed} =
               run(mcpd, workflow, on_step_end: fn _ctx, outcome -> send(test, outcome) end)

      assert_receive {:stopped, _why}
    end

    test "a worker gives its stats while it drains", %{mcpd: mcpd} do
      test = self()

      body = fn ctx, _input, _prior ->
        send(test, :started)
        draining? = fn -> Process.sleep(5) && StepWorker.Settings.draining?(ctx.worker) end
        draining? |> Stream.repeatedly() |> Enum.find(& &1)
        StepWorker.stats(ctx.worker.pid).in_flight
      end

      workflow = Workflow.step(Workflow.new("drained"), "a", body)
      {:ok, worker} = StepWorker.start_link(mcpd, workflows: [workflow])
      {:ok, run} = Mcpd.start_run(mcpd, "drained")
      assert_receive :started
      StepWorker.stop(worker)
      assert {:ok, %{status: :completed, output: 1}} = Mcpd.get_run(mcpd, run.run_id)
    end

    test "a worker does not start with a workflow that the daemon refuses", %{mcpd: mcpd} do
      Process.flag(:trap_exit, true)
      workflow = Workflow.sleep(Workflow.new("wrong"), "nap", duration: 1)

      assert {:error, %Mcpd.Error{status: 400}} =
               StepWorker.start_link(mcpd, workflows: [workflow])
    end
  end

  test "the traced agent example" do
    assert example("traced_agent") == "Take the lakeside trail. (4 spans, $0.0035)\n"
  end

  test "the durable workflow example" do
    assert example("durable_workflow") == "completed: 2 pages, signed off by Ines ($0.007)\n"
  end

  defp example(name), do: capture_io(fn -> Code.eval_file("examples/#{name}.exs") end)

  defp run(mcpd, workflow, opts \\ []) do
    start_supervised!({StepWorker, [client: mcpd, workflows: [workflow]] ++ opts})
    {:ok, run} = Mcpd.start_run(mcpd, workflow.name, input: %{}, tags: ["test"])
    {:ok, run} = Mcpd.watch_run(mcpd, run.run_id, [])
    run
  end
end
