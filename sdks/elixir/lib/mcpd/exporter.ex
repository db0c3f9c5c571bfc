defmodule Mcpd.Exporter do
  @moduledoc false
  # Moves batches from the queue to the sink, one at a time. The sink runs in a task, so that the
  # exporter can keep its deadlines whatever the sink does.

  use GenServer, shutdown: :infinity

  require Logger

  alias Mcpd.{Batch, Client, Config, Error, Fields, Queue, Span}

  # `due` is the key below which everything is to be sent, full batch or not. `open` has the scoped
  # spans whose start was sent: if their process is killed, no one else is left to end them.
  defstruct [:client, :export, :due, :cause, :warned_at, lost: 0, flushes: [], open: []]

  @spec start_link({pid(), Client.t()}) :: GenServer.on_start()
  def start_link(arg), do: GenServer.start_link(__MODULE__, arg)

  @spec flush(pid()) :: :ok
  def flush(exporter) do
    GenServer.call(exporter, :flush, :infinity)
  catch
    :exit, _ -> :ok
  end

  @impl true
  def init({supervisor, client}) do
    Process.flag(:trap_exit, true)
    # A batch that the exporter before this one had taken went down with it.
    Queue.settle(client.queue, 0)
    Process.send_after(self(), :tick, client.config.flush_interval_ms)
    {:ok, %__MODULE__{client: Client.register(supervisor, client), due: Queue.next_key()}}
  end

  @impl true
  def handle_call(:flush, from, state) do
    state = make_all_due(state)
    {:noreply, advance(%{state | flushes: [{from, state.due} | state.flushes]})}
  end

  @impl true
  def handle_info(:tick, state) do
    Process.send_after(self(), :tick, state.client.config.flush_interval_ms)
    {:noreply, state |> make_all_due() |> advance() |> warn()}
  end

  def handle_info(:wakeup, state), do: {:noreply, advance(state)}

  def handle_info({ref, result}, %{export: %{task: %{ref: ref}}} = state) do
    Process.demonitor(ref, [:flush])
    {:noreply, state |> settle(result) |> advance()}
  end

  def handle_info({:DOWN, ref, _, _, reason}, %{export: %{task: %{ref: ref}}} = state) do
    {:noreply, state |> settle({:error, {:exit, reason}}) |> advance()}
  end

  def handle_info({:overdue, ref}, %{export: %{task: %{ref: ref}}} = state) do
    {:noreply, state |> await(0) |> advance()}
  end

  def handle_info(_message, state), do: {:noreply, state}

  @impl true
  def terminate(_reason, state) do
    state |> make_all_due() |> advance() |> drain(now() + state.client.config.timeout_ms)
    Client.unregister()
  end

  defp drain(%{export: nil} = state, _deadline), do: state

  defp drain(state, deadline) do
    state = await(state, max(deadline - now(), 0))
    if now() < deadline, do: state |> advance() |> drain(deadline), else: state
  end

  defp await(%{export: %{task: task}} = state, timeout) do
    case Task.yield(task, timeout) || Task.shutdown(task, :brutal_kill) do
      {:ok, result} ->
        settle(state, result)

      {:exit, reason} ->
        settle(state, {:error, {:exit, reason}})

      nil ->
        settle(state, {:error, %Error{code: "unreachable", message: "the sink took too long"}})
    end
  end

  defp make_all_due(state) do
    open = Enum.filter(state.open, &still_open?(&1, state.client))
    %{state | open: open, due: Queue.next_key()}
  end

  defp still_open?({span, fields}, client) do
    reaped = Span.reap(span, fields)
    with {:cancelled, ended} <- reaped, do: Client.push(client, :spans, ended)
    reaped == :open
  end

  defp advance(%{export: nil, client: %{queue: queue}} = state) do
    {waiting, done} = Enum.split_with(state.flushes, &Queue.any_before?(queue, elem(&1, 1)))
    state = reply(%{state | flushes: waiting}, done)
    Queue.allow_wakeup(queue)

    if Queue.any_before?(queue, state.due) or Queue.full_batch?(queue),
      do: start_export(state, Queue.take_batch(queue)),
      else: state
  end

  defp advance(state), do: state

  defp start_export(state, []), do: advance(state)

  defp start_export(%{client: %{config: config}} = state, entries) do
    {records, open} = Enum.map_reduce(entries, state.open, &watch/2)
    task = Task.async(fn -> export(records, config) end)
    timer = Process.send_after(self(), {:overdue, task.ref}, 4 * config.timeout_ms)
    %{state | open: open, export: %{task: task, timer: timer, count: length(records)}}
  end

  defp watch({_key, _bytes, signal, fields, nil}, open), do: {{signal, fields}, open}

  defp watch({_key, _bytes, :spans, fields, span}, open) do
    case Span.reap(span, fields) do
      :open -> {{:spans, fields}, [{span, fields} | open]}
      :ended -> {{:spans, fields}, open}
      {:cancelled, ended} -> {{:spans, ended}, open}
    end
  end

  defp export(records, %{sink: {sink, arg}} = config) do
    records = for {signal, fields} <- records, do: {signal, Fields.encode(fields)}
    sink.export(%Batch{resource: Config.resource(config), records: records}, arg)
  catch
    kind, reason -> {:error, Exception.format_banner(kind, reason, __STACKTRACE__)}
  end

  defp settle(%{export: %{count: count, timer: timer}, client: %{queue: queue}} = state, result) do
    Process.cancel_timer(timer)

    {failed, cause} =
      case result do
        :ok -> {0, nil}
        {:error, cause} -> {count, cause}
        {:error, cause, failed} when failed in 0..count//1 -> {failed, cause}
        other -> {count, {:bad_return, other}}
      end

    Queue.settle(queue, count - failed)
    state = warn(%{state | export: nil, cause: cause || state.cause})

    # With the daemon away, each batch behind this one would take as long to give up.
    if Error.retryable?(cause), do: reply(%{state | flushes: []}, state.flushes), else: state
  end

  defp reply(state, flushes) do
    for {from, _due} <- flushes, do: GenServer.reply(from, :ok)
    state
  end

  defp warn(%{client: %{queue: queue, config: config}} = state) do
    %{dropped: dropped, failed: failed, rejected: rejected} = Queue.stats(queue)
    lost = dropped + failed + rejected
    rested? = is_nil(state.warned_at) or now() - state.warned_at >= config.flush_interval_ms

    if lost > state.lost and rested? do
      counts = "#{dropped} dropped, #{failed} failed, #{rejected} rejected"

      Logger.warning("mcpd: signals lost so far: #{counts}#{describe(state.cause)}",
        domain: [:mcpd]
      )

      %{state | lost: lost, cause: nil, warned_at: now()}
    else
      state
    end
  end

  defp describe(nil), do: ""
  defp describe(cause) when is_binary(cause), do: "; " <> cause
  defp describe(cause) when is_exception(cause), do: describe(Exception.message(cause))
  defp describe(cause), do: describe(inspect(cause))

  defp now, do: System.monotonic_time(:millisecond)
end
