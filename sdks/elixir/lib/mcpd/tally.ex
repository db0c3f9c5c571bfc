defmodule Mcpd.Tally do
  @moduledoc false
  # Reports the usage of the spans in a step to its attempt, each model call once.
  #
  # A span with usage marks those around it, which may be in other processes. The marks are in the
  # atomics whose first slot says that a span has ended.

  defstruct [:attempt, :run_id, :step_id, path: []]

  @type t :: %__MODULE__{}

  @usage_below 2
  @call_below 3
  @call_fields ~w(model provider usage response_id start_time end_time)a

  @spec enter(t() | nil, :atomics.atomics_ref(), String.t() | nil) :: t() | nil
  def enter(nil, _flags, _kind), do: nil
  def enter(tally, flags, kind), do: %{tally | path: [{flags, kind} | tally.path]}

  @doc "Counts a span that has ended, and gives its fields as they are to be sent."
  @spec count(t() | nil, map()) :: map()
  def count(%__MODULE__{path: [{flags, _} | outer]} = tally, %{usage: usage} = fields)
      when map_size(usage) > 0 do
    call? = model_call?(fields)
    for {flags, _kind} <- outer, do: :atomics.put(flags, @usage_below, 1)
    if call?, do: mark_wrappers(outer)

    if :atomics.get(flags, if(call?, do: @call_below, else: @usage_below)) == 0 do
      send(tally.attempt, {:spent, Map.take(fields, @call_fields)})
      Map.merge(fields, %{run_id: tally.run_id, step_id: tally.step_id})
    else
      fields
    end
  end

  def count(%__MODULE__{} = tally, %{model: _} = fields) do
    send(tally.attempt, {:model, Map.take(fields, [:model, :provider])})
    fields
  end

  def count(_tally, fields), do: fields

  defp model_call?(%{kind: kind}) when kind in ~w(model_generation embedding), do: true
  defp model_call?(fields), do: fields[:kind] in [nil, "generic"] and is_map_key(fields, :model)

  # A call that a tool makes is not the call that asked for the tool.
  defp mark_wrappers(outer) do
    outer
    |> Enum.take_while(fn {_flags, kind} -> kind not in ~w(tool_call mcp_tool_call) end)
    |> Enum.each(fn {flags, _kind} -> :atomics.put(flags, @call_below, 1) end)
  end
end
