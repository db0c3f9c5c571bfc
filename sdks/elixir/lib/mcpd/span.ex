defmodule Mcpd.Span do
  @moduledoc """
  A span that is open. Most code uses `Mcpd.span/4` and never holds one.

  ## Options

    * `:kind` - see `t:Mcpd.Types.span_kind/0`
    * `:input`, `:output` - any term with a JSON form. Tuples become lists, and keyword lists and
      structs become objects
    * `:attributes`, `:metadata`, `:tags` - added to those that the span has
    * `:model`, `:provider`, `:usage`, `:model_parameters`, `:response_id`, `:reported_cost`,
      `:time_to_first_token_ms`
    * `:session_id`, `:thread_id`, `:user_id`, `:entity`, `:links`, `:external_parent_span_id`
    * `:error` - an exception, a message or a reason, which marks the span as failed
    * `:status` - `:ok`, `:error` or `:cancelled`

  These are read only as a span starts:

    * `:capture_payloads` - replaces the client's setting
    * `:parent` - a span, a context or a `traceparent`, in place of the active span. With `nil`,
      the span starts a trace
  """

  alias Mcpd.{Client, Context, Fields, Queue, Tally}

  @derive {Inspect, only: [:context]}
  defstruct [:context, :client, :fields, :capture?, :started, :flags, :start_key]

  @type t :: %__MODULE__{context: Context.t()}

  @typedoc false
  @type watched :: {owner :: pid(), flags :: :atomics.atomics_ref(), started :: integer()}

  @ended 1
  @fixed ~w(trace_id span_id parent_span_id start_time end_time)a

  @doc "Gives the span with more of its fields set."
  @spec put(t(), keyword()) :: t()
  def put(%__MODULE__{} = span, []), do: span

  def put(%__MODULE__{fields: fields} = span, opts) do
    %{
      span
      | fields: fields |> Fields.put(opts, span.capture?) |> Map.merge(Map.take(fields, @fixed))
    }
  end

  @doc false
  @spec start(Mcpd.client() | Client.t(), term(), keyword(), pid() | nil) :: t()
  def start(server, name, opts, owner) do
    span = new(server, name, opts)

    if span.client do
      # Only what it takes to end the span, since the queue copies it in and out.
      watched = owner && {owner, span.flags, span.started}
      %{span | start_key: Client.push(span.client, :spans, span.fields, watched)}
    else
      span
    end
  end

  @doc false
  @spec finish(t()) :: :ok
  def finish(%__MODULE__{} = span) do
    if claim_end(span.flags) do
      fields = Tally.count(span.context.tally, ended_fields(span.fields, span.started))
      if span.start_key, do: Queue.withdraw(span.client.queue, span.start_key)
      if span.client, do: Client.push(span.client, :spans, fields)
    end

    :ok
  end

  @doc false
  @spec run(Mcpd.client() | Client.t(), term(), keyword(), (-> result)) :: result
        when result: var
  def run(server, name, opts, fun) do
    span = start(server, name, opts, self())
    outer = Context.activate(span)

    try do
      fun.()
    catch
      kind, reason ->
        span |> leave(outer) |> put(unwound(kind, reason, __STACKTRACE__)) |> finish()
        :erlang.raise(kind, reason, __STACKTRACE__)
    else
      value ->
        span |> leave(outer) |> default_output(value) |> finish()
        value
    end
  end

  @doc false
  @spec event(Mcpd.client(), term(), keyword()) :: :ok
  def event(server, name, opts) do
    %{client: client, fields: fields} = new(server, name, opts)
    instant = %{kind: "event", status: "ok", end_time: fields.start_time}
    if client, do: Client.push(client, :spans, Map.merge(fields, instant))
    :ok
  end

  # Ends a span whose process died in it.
  @doc false
  @spec reap(watched(), map()) :: :open | :ended | {:cancelled, map()}
  def reap({owner, flags, started}, fields) do
    cond do
      :atomics.get(flags, @ended) == 1 ->
        :ended

      Process.alive?(owner) ->
        :open

      claim_end(flags) ->
        {:cancelled, ended_fields(Map.put(fields, :status, "cancelled"), started)}

      true ->
        :ended
    end
  end

  defp new(server, name, opts) do
    opts = if is_list(opts), do: opts, else: []
    client = Client.lookup(server)
    parent = parent(opts)
    flags = :atomics.new(3, [])

    context =
      if parent,
        do: %{parent | span_id: Context.span_id()},
        else: Context.root(if client, do: client.config.sample_rate, else: 1)

    client = if client && client.config.enabled && context.sampled, do: client
    capture? = client != nil and capture?(opts, client)

    own = %{
      trace_id: context.trace_id,
      span_id: context.span_id,
      start_time: System.os_time(:nanosecond)
    }

    own = if parent, do: Map.put(own, :parent_span_id, parent.span_id), else: own
    fields = %{name: Fields.text(name)} |> Fields.put(opts, capture?) |> Map.merge(own)

    %__MODULE__{
      context: %{context | tally: Tally.enter(context.tally, flags, fields[:kind])},
      client: client,
      fields: fields,
      capture?: capture?,
      started: System.monotonic_time(:nanosecond),
      flags: flags
    }
  end

  @doc false
  @spec capture?(keyword(), Client.t()) :: boolean()
  def capture?(opts, client) do
    case List.keyfind(opts, :capture_payloads, 0) do
      {_, own} when is_boolean(own) -> own
      _ -> client.config.capture_payloads
    end
  end

  defp parent(opts) do
    case List.keyfind(opts, :parent, 0) do
      nil -> Context.current()
      {_, %__MODULE__{context: context}} -> context
      {_, %Context{} = context} -> context
      {_, header} -> Context.from_traceparent(header)
    end
  end

  # The block may have updated the span, or erased the process dictionary.
  defp leave(%{flags: flags} = span, outer) do
    case Context.activate(outer) do
      %__MODULE__{flags: ^flags} = updated -> updated
      _ -> span
    end
  end

  defp default_output(%{capture?: true, fields: fields} = span, value)
       when not is_map_key(fields, :output) and value != nil do
    %{span | fields: Fields.put(fields, [output: value], true)}
  end

  defp default_output(span, _value), do: span

  defp unwound(:throw, _value, _stack), do: []
  defp unwound(:exit, :normal, _stack), do: []
  defp unwound(:exit, :shutdown, _stack), do: [status: :cancelled]
  defp unwound(:exit, {:shutdown, _}, _stack), do: [status: :cancelled]

  defp unwound(kind, reason, stack),
    do: [status: :error, error: Fields.error(kind, reason, stack)]

  defp ended_fields(fields, started) do
    end_time = fields.start_time + System.monotonic_time(:nanosecond) - started
    status = fields[:status] || if is_map_key(fields, :error), do: "error", else: "ok"
    Map.merge(fields, %{end_time: end_time, status: status})
  end

  defp claim_end(flags), do: :atomics.compare_exchange(flags, @ended, 0, 1) == :ok
end
