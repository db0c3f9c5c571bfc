defmodule Mcpd.StepWorker do
  @moduledoc """
  Registers workflows, polls for their steps, and runs each body in a process of its own.

      children = [
        {Mcpd, project: "library"},
        {Mcpd.StepWorker, workflows: [Loans.workflow()], concurrency: 4}
      ]

  A body that is told to stop, or whose lease is lost, gets the exit signal `:shutdown`. If it
  traps exits, it has half a second before it is killed.

  ## Options

    * `:workflows` - required
    * `:client` - `Mcpd` by default. It must run for as long as the worker does
    * `:concurrency` - how many bodies run at once, 10 by default
    * `:drain_ms` - how long they get to finish at shutdown, 30,000 by default
    * `:poll_wait_ms` - 30,000 by default
    * `:worker_id`, `:name`

  ## Hooks

  Keep them short, since the lease waits for them. One that raises is logged.

    * `on_lease: fn lease -> ... end`
    * `on_step_start: fn ctx -> ... end`, in the body's process
    * `on_step_end: fn ctx, outcome -> ... end`, with `{:ok, output}`, `{:error, reason}` or
      `{:stopped, why}`
    * `on_conflict: fn lease, reason -> ... end`, when the lease turns out to be lost
    * `on_error: fn exception -> ... end`, when a call to the daemon fails. By default it is logged
  """

  use GenServer

  require Logger

  alias Mcpd.StepWorker.{Attempt, Calls, Settings}

  @type stats :: %{
          claims: non_neg_integer(),
          in_flight: non_neg_integer(),
          completions: non_neg_integer(),
          failures: %{Mcpd.Types.error_class() => pos_integer()},
          conflicts: %{(atom() | String.t()) => pos_integer()},
          unservable: non_neg_integer()
        }

  @release_ms 5_000
  @warn_every_ms 10_000
  @counts %{claims: 0, completions: 0, failures: %{}, conflicts: %{}, unservable: 0}

  defstruct [:settings, :served, :poll, :warned_at, attempts: %{}, counts: @counts]

  @doc """
  Starts a worker. It fails if the daemon refuses a workflow. If the daemon is away, the worker
  starts, and registers once it is back.
  """
  @spec start_link(keyword()) :: GenServer.on_start()
  def start_link(opts) do
    {process_opts, opts} = Keyword.split(opts, [:name])
    GenServer.start_link(__MODULE__, Settings.new(opts), process_opts)
  end

  @doc "The same as `start_link/1`, with the client first."
  @spec start_link(Mcpd.client(), keyword()) :: GenServer.on_start()
  def start_link(client, opts), do: start_link(Keyword.put(opts, :client, client))

  @doc false
  def child_spec(opts) do
    %{
      id: Keyword.get(opts, :name, __MODULE__),
      start: {__MODULE__, :start_link, [opts]},
      restart: :transient,
      shutdown: Keyword.get(opts, :drain_ms, Settings.default_drain_ms()) + 2 * @release_ms
    }
  end

  @doc "What the worker has done so far."
  @spec stats(GenServer.server()) :: stats()
  def stats(worker), do: GenServer.call(worker, :stats, :infinity)

  @doc "Takes no more steps, gives running bodies `:drain_ms` to finish, and releases the rest."
  @spec stop(GenServer.server(), keyword()) :: :ok
  def stop(worker, opts \\ []) do
    drain_ms = Keyword.validate!(opts, [:drain_ms])[:drain_ms]
    if drain_ms, do: GenServer.cast(worker, {:drain_ms, drain_ms})
    GenServer.stop(worker)
  catch
    :exit, _already_stopped -> :ok
  end

  @impl true
  def init(settings) do
    Process.flag(:trap_exit, true)
    settings = %{settings | pid: self()}
    state = %__MODULE__{settings: settings}

    case Calls.register(settings) do
      {:ok, served} ->
        {:ok, poll(%{state | served: served})}

      {:error, error} ->
        if Mcpd.Error.retryable?(error), do: {:ok, poll(state)}, else: {:stop, error}
    end
  end

  @impl true
  def handle_call(:stats, _from, state), do: {:reply, counts(state), state}

  @impl true
  def handle_cast({:drain_ms, ms}, state), do: {:noreply, put_in(state.settings.drain_ms, ms)}

  @impl true
  def handle_info(message, state), do: {:noreply, state |> handle(message) |> poll()}

  @impl true
  def terminate(_reason, state) do
    Settings.start_draining(state.settings)

    state =
      case state.poll && Task.shutdown(state.poll, :brutal_kill) do
        {:ok, {:leases, leases}} -> start_attempts(state, leases)
        _ -> state
      end

    state = drain(%{state | poll: nil}, now() + state.settings.drain_ms)
    for {_ref, task} <- state.attempts, do: send(task.pid, :abort)
    state = drain(state, now() + @release_ms)
    for {_ref, task} <- state.attempts, do: Task.shutdown(task, :brutal_kill)
  end

  defp drain(state, _deadline) when state.attempts == %{}, do: state

  defp drain(state, deadline) do
    receive do
      # A body or a hook that asks would otherwise wait for the drain, which waits for it.
      {:"$gen_call", from, :stats} ->
        GenServer.reply(from, counts(state))
        drain(state, deadline)

      message ->
        state |> handle(message) |> drain(deadline)
    after
      max(deadline - now(), 0) -> state
    end
  end

  defp handle(%{poll: %{ref: ref}} = state, {ref, result}) do
    Process.demonitor(ref, [:flush])

    case result do
      {:served, served} -> %{state | poll: nil, served: served}
      {:leases, leases} -> start_attempts(%{state | poll: nil}, leases)
    end
  end

  defp handle(state, {ref, {counter, leases}}) when is_map_key(state.attempts, ref) do
    Process.demonitor(ref, [:flush])
    start_attempts(count(%{state | attempts: Map.delete(state.attempts, ref)}, counter), leases)
  end

  defp handle(%{poll: %{ref: ref}}, {:DOWN, ref, _, _, reason}), do: exit(reason)

  defp handle(state, {:DOWN, ref, _, _, _reason}) do
    %{state | attempts: Map.delete(state.attempts, ref)}
  end

  defp handle(state, {:unhandled, error}) do
    if is_nil(state.warned_at) or now() - state.warned_at >= @warn_every_ms do
      Logger.warning("mcpd: worker: #{Exception.message(error)}", domain: [:mcpd])
      %{state | warned_at: now()}
    else
      state
    end
  end

  defp handle(state, _message), do: state

  defp poll(%{poll: nil, served: nil, settings: settings} = state) do
    register = fn -> Calls.register(settings) end
    %{state | poll: Task.async(fn -> {:served, Calls.insist(settings, register)} end)}
  end

  # One poll asks for all the free slots, and an attempt's `next` only for its own, so together
  # they never claim more than can start.
  defp poll(%{poll: nil, settings: settings, served: served} = state)
       when map_size(state.attempts) < settings.concurrency do
    free = settings.concurrency - map_size(state.attempts)

    poll = fn ->
      request =
        Map.put(Calls.poll_request(settings, served, free), :wait_ms, settings.poll_wait_ms)

      Mcpd.API.poll(settings.client, request)
    end

    %{state | poll: Task.async(fn -> {:leases, Calls.insist(settings, poll).leases} end)}
  end

  defp poll(state), do: state

  defp start_attempts(%{settings: settings} = state, leases) do
    next = Calls.poll_request(settings, state.served, 1)

    Enum.reduce(leases, state, fn lease, state ->
      task = Task.async(Attempt, :run, [settings, lease, next])
      count(put_in(state.attempts[task.ref], task), :claims)
    end)
  end

  defp counts(state), do: Map.put(state.counts, :in_flight, map_size(state.attempts))

  defp count(state, nil), do: state
  defp count(state, {group, key}), do: update_in(state.counts[group][key], &((&1 || 0) + 1))
  defp count(state, counter), do: update_in(state.counts[counter], &(&1 + 1))

  defp now, do: System.monotonic_time(:millisecond)
end
