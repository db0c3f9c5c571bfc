defmodule Mcpd.Client do
  @moduledoc false
  # A client's supervisor, and the struct through which callers reach it without a message.
  # The supervisor owns the queue, so a crash of the exporter loses nothing that is waiting.

  use Supervisor

  alias Mcpd.{Config, Exporter, Queue}

  @enforce_keys [:config, :queue]
  defstruct [:config, :queue, :exporter]

  @type t :: %__MODULE__{config: Config.t(), queue: Queue.t(), exporter: pid() | nil}

  @spec start_link(keyword()) :: Supervisor.on_start()
  def start_link(opts) do
    {process_opts, opts} = Keyword.split(opts, [:name])
    Supervisor.start_link(__MODULE__, Config.new(opts), process_opts)
  end

  # Nothing else gives a supervised client's pid to the code that records.
  @spec start_child(keyword()) :: Supervisor.on_start()
  def start_child(opts) do
    with {:error, {:already_started, _}} <- start_link(Keyword.put_new(opts, :name, Mcpd)) do
      start_link(opts)
    end
  end

  @spec register(pid(), t()) :: t()
  def register(supervisor, client) do
    client = %{client | exporter: self()}
    {:ok, _} = Registry.register(Mcpd.Registry, supervisor, client)
    client
  end

  @spec unregister() :: :ok
  def unregister do
    Mcpd.Registry |> Registry.keys(self()) |> Enum.each(&Registry.unregister(Mcpd.Registry, &1))
  end

  @spec lookup(Mcpd.client() | t()) :: t() | nil
  def lookup(%__MODULE__{} = client), do: client

  def lookup(server) do
    case Registry.lookup(Mcpd.Registry, GenServer.whereis(server)) do
      [{_exporter, client}] -> client
      [_, _ | _] = restarted -> restarted |> List.last() |> elem(1)
      [] -> nil
    end
  rescue
    # The application is not running, or this is not the name of a process.
    _ in [ArgumentError, FunctionClauseError] -> nil
  end

  @doc "The client, if it is running and enabled."
  @spec recording(Mcpd.client() | t()) :: t() | nil
  def recording(server) do
    with %{config: %{enabled: false}} <- lookup(server), do: nil
  end

  @spec push(t(), Queue.signal(), map(), Mcpd.Span.watched() | nil) :: Queue.key() | nil
  def push(%__MODULE__{queue: queue} = client, signal, fields, open_span \\ nil) do
    key = Queue.push(queue, signal, fields, open_span)
    if Queue.claim_wakeup(queue), do: send(client.exporter, :wakeup)
    key
  end

  @impl true
  def init(config) do
    client = %__MODULE__{config: config, queue: Queue.new(config.max_queue, config.max_batch)}
    Supervisor.init([{Exporter, {self(), client}}], strategy: :one_for_one)
  end
end
