defmodule Adapter do
  @moduledoc "Drives the Elixir SDK by the protocol in conformance/README.md."

  use Mcpd

  alias Mcpd.{Context, Sink, StepContext, StepWorker, Workflow}

  @hooks [:on_error, :on_lease, :on_step_start, :on_step_end, :on_conflict]

  defmodule ThrowingSink do
    @moduledoc false
    @behaviour Mcpd.Sink

    @impl true
    def export(_batch, _arg), do: raise("the sink is broken")
  end

  def main do
    :ok = :logger.remove_handler(:default)
    :ok = :logger.add_handler(:default, :logger_std_h, %{config: %{type: :standard_error}})
    {:ok, _} = Application.ensure_all_started(:mcpd)
    :ets.new(__MODULE__, [:named_table, :public])

    for line <- IO.stream() do
      IO.puts(JSON.encode!(answer(JSON.decode!(line))))
    end
  end

  defp answer(command) do
    %{ok: plain(run(command, nil))}
  rescue
    error in Mcpd.Error -> %{error: Map.take(error, [:status, :code, :message])}
  end

  defp run(%{"op" => op} = command, step), do: run(op, command, get(:client), step)

  defp run("new", command, _client, _step) do
    {:ok, client} = Mcpd.start_link(keywords(command["config"]) ++ sink(command["sink"]))
    put(:client, client)
  end

  defp run("absent", _command, _client, _step), do: put(:client, NeverStarted)

  # A client is a process, which runs whether or not anything refers to it.
  defp run("abandon", _command, _client, _step), do: false
  defp run("tasks", _command, _client, _step), do: length(Process.list())

  defp run("span", command, client, step) do
    {context, results, ending} = scoped(command, client, step)

    Map.merge(ending, %{results: results, traceparent: Context.to_traceparent(context)})
    |> Map.merge(ids(context))
  end

  defp run("start", command, client, _step) do
    span = Mcpd.start_span(client, command["name"], span_options(command))
    put({:span, command["handle"]}, span)
    ids(span.context)
  end

  defp run("end", command, _client, _step), do: Mcpd.end_span(get({:span, command["handle"]}))

  defp run("spans", %{"count" => count, "bytes" => bytes}, client, _step) do
    input = String.duplicate("x", bytes)
    Enum.each(0..(count - 1)//1, &Mcpd.with_span(client, "#{&1}", [input: input], fn -> nil end))
  end

  defp run("awkward", %{"kind" => kind}, client, _step) do
    with {:ok, input} <- awkward(kind) do
      Mcpd.with_span(client, "awkward", [input: input], fn -> "kept" end)
      true
    end
  end

  defp run("event", command, client, _step), do: Mcpd.event(client, command["name"])

  defp run("log", command, client, _step),
    do: Mcpd.log(client, command["level"], command["message"])

  defp run("metric", command, client, _step) do
    Mcpd.metric(client, command["name"], command["value"], take(command, ["kind"]))
  end

  defp run("score", command, client, _step) do
    Mcpd.score(client, nil, command["scorer_id"], command["value"], take(command, ~w(min max)))
  end

  defp run("feedback", command, client, _step) do
    Mcpd.feedback(client, nil, command["kind"], command["value"])
  end

  defp run("record", command, client, _step), do: Mcpd.record(client, command["span"])
  defp run("block", %{"ms" => ms}, _client, _step), do: Process.sleep(ms)

  defp run("sleep", %{"ms" => ms}, _client, _step) do
    trapping? = Process.flag(:trap_exit, true)

    receive do
      {:EXIT, _from, :shutdown} ->
        count(:interrupted)
        Process.flag(:trap_exit, false)
        Process.exit(self(), :shutdown)
    after
      ms -> Process.flag(:trap_exit, trapping?)
    end

    nil
  end

  defp run("flush", _command, client, _step), do: Mcpd.flush(client)
  defp run("shutdown", _command, client, _step), do: Mcpd.shutdown(client)
  defp run("stats", _command, client, _step), do: Mcpd.stats(client)

  defp run("recorded", _command, _client, _step) do
    Enum.map(Sink.Recorder.spans(get(:recorder)), & &1.name)
  end

  defp run("memory", _command, _client, _step) do
    Enum.each(Process.list(), &:erlang.garbage_collect/1)
    :erlang.memory(:total)
  end

  defp run("get_trace", command, client, _step) do
    ok!(Mcpd.get_trace(client, command["trace_id"], take(command, ["include"])))
  end

  defp run("list_traces", command, client, _step),
    do: ok!(Mcpd.list_traces(client, take(command, ["q"])))

  defp run("analytics_summary", command, client, _step) do
    ok!(Mcpd.summary(client, [from: "-1h"] ++ take(command, ["group_by"])))
  end

  defp run("start_run", command, client, _step) do
    ok!(Mcpd.start_run(client, command["workflow"], command["input"]))
  end

  defp run("get_run", command, client, _step), do: ok!(Mcpd.get_run(client, command["run_id"]))

  defp run("cancel_run", command, client, _step),
    do: ok!(Mcpd.cancel_run(client, command["run_id"]))

  defp run("publish_event", command, client, _step) do
    ok!(Mcpd.publish_event(client, command["name"], command["key"], command["payload"]))
  end

  defp run("watch_run", command, client, _step) do
    put(:history, [])
    ok!(Mcpd.watch_run(client, command["run_id"], &put(:history, [&1.type | get(:history)])))
    Enum.reverse(get(:history))
  end

  defp run("register_everything", _command, client, _step) do
    ok!(Mcpd.register_workflow(client, Adapter.Everything.workflow())).version
  end

  defp run("worker", command, client, _step) do
    for name <- [:interrupted | @hooks], do: put(name, 0)
    workflow = Enum.reduce(command["steps"], Workflow.new(command["workflow"]), &add_step/2)
    opts = take(command, ~w(concurrency poll_wait_ms)) ++ hooks(command["throwing_hooks"])
    put(:worker, ok!(StepWorker.start_link(client, [workflows: [workflow]] ++ opts)))
  end

  defp run("worker_stats", _command, _client, _step) do
    own = %{hooks: Map.new(@hooks, &{&1, get(&1)}), interrupted: get(:interrupted)}
    Map.merge(StepWorker.stats(get(:worker)), own)
  end

  defp run("stop_worker", command, _client, _step) do
    StepWorker.stop(get(:worker), take(command, ["drain_ms"]))
  end

  defp run("context", _command, _client, {ctx, input, prior}) do
    %{input: input, prior: prior, attempt: ctx.attempt, idempotency_key: ctx.idempotency_key}
  end

  defp run("set_usage", command, _client, {ctx, _, _}),
    do: StepContext.set_usage(ctx, command["usage"])

  defp run("checkpoint", command, _client, {ctx, _, _} = step) do
    StepContext.checkpoint(ctx, command["name"], fn ->
      run_body(command, step)
      ctx.attempt
    end)
  end

  defp run("fail", %{"message" => message} = command, _client, {ctx, _, _}) do
    cond do
      command["on_attempt"] not in [nil, ctx.attempt] ->
        nil

      command["retryable"] ->
        raise Mcpd.StepException, message: message, class: :retryable, retry_after_ms: 10

      true ->
        raise message
    end
  end

  defp run_body(command, step), do: Enum.map(command["body"] || [], &plain(run(&1, step)))

  # What the block saw leaves it by message, since it may not return.
  defp scoped(command, client, step) do
    {caller, ref} = {self(), make_ref()}

    block = fn ->
      Mcpd.span client, command["name"], span_options(command) do
        Mcpd.update_span(keywords(command["set"]))
        send(caller, {ref, Context.current(), run_body(command, step)})
        if command["cancel"], do: Process.exit(self(), :kill)
        if command["raise"], do: raise(command["raise"]), else: command["value"]
      end
    end

    ending = ending(command, block)
    receive do: ({^ref, context, results} -> {context, results, ending})
  end

  defp ending(%{"cancel" => true}, block) do
    context = Context.current()
    {_pid, monitor} = spawn_monitor(fn -> Mcpd.continue(context, block) end)
    receive do: ({:DOWN, ^monitor, _, _, :killed} -> %{})
  end

  defp ending(%{"raise" => _}, block) do
    block.()
  rescue
    error in RuntimeError -> %{raised: error.message}
  end

  defp ending(_command, block), do: %{value: block.()}

  defp span_options(command) do
    for {name, value} <- keywords(command["options"]) do
      {if(name == :traceparent, do: :parent, else: name), value}
    end
  end

  defp awkward("function"), do: {:ok, &Function.identity/1}
  defp awkward("invalid_utf8"), do: {:ok, <<"a", 0xFF>>}
  defp awkward("huge"), do: {:ok, String.duplicate("x", 5 * 1024 * 1024)}
  defp awkward("doubling"), do: {:ok, Enum.reduce(1..40, "x", fn _, x -> [x, x] end)}
  defp awkward(_impossible), do: false

  defp add_step(step, workflow) do
    body = step["body"] && fn ctx, input, prior -> run_body(step, {ctx, input, prior}) end
    retry = if step["max_attempts"], do: [retry: take(step, ["max_attempts"])], else: []
    Workflow.step(workflow, step["id"], body, take(step, ~w(effect lease_ms timeout_ms)) ++ retry)
  end

  defp hooks(throwing?) do
    for name <- @hooks do
      hook = fn _ ->
        count(name)
        if throwing?, do: raise("the hook is broken")
      end

      {name, if(name in [:on_step_end, :on_conflict], do: fn a, _ -> hook.(a) end, else: hook)}
    end
  end

  defp sink(nil), do: []
  defp sink("console"), do: [sink: Sink.Console]
  defp sink("throwing"), do: [sink: ThrowingSink]

  defp sink("recording") do
    put(:recorder, ok!(Sink.Recorder.start_link()))
    [sink: {Sink.Recorder, get(:recorder)}]
  end

  defp ids(context), do: Map.take(context, [:trace_id, :span_id])

  defp ok!({:ok, value}), do: value
  defp ok!({:error, error}), do: raise(error)

  defp plain(:ok), do: nil
  defp plain(value), do: without_structs(value)

  defp without_structs(%_{} = struct), do: without_structs(Map.from_struct(struct))
  defp without_structs(%{} = map), do: Map.new(map, fn {k, v} -> {k, without_structs(v)} end)
  defp without_structs(list) when is_list(list), do: Enum.map(list, &without_structs/1)
  defp without_structs(scalar), do: scalar

  defp take(command, names), do: keywords(Map.take(command, names))
  defp keywords(map), do: for({name, value} <- map || %{}, do: {String.to_atom(name), value})

  defp get(key), do: :ets.lookup_element(__MODULE__, key, 2, nil)
  defp count(key), do: :ets.update_counter(__MODULE__, key, 1, {key, 0})

  defp put(key, value) do
    :ets.insert(__MODULE__, {key, value})
    nil
  end
end
