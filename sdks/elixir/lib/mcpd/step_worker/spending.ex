defmodule Mcpd.StepWorker.Spending do
  @moduledoc false
  # What one attempt has spent, as its lease reports it.

  defstruct calls: [], last: %{}, override: nil

  @type t :: %__MODULE__{}

  @max_calls 10_000
  @reported [:model, :provider, :usage]

  @spec apply_message(t(), {:spent | :model | :override, map()}) :: t()
  def apply_message(spending, {:spent, call}) do
    last = if call[:model], do: Map.take(call, [:model, :provider]), else: spending.last
    %{spending | calls: add_call(spending.calls, call), last: last}
  end

  def apply_message(spending, {:model, last}), do: %{spending | last: last}

  def apply_message(spending, {:override, fields}) do
    %{spending | override: merge(spending.override || %{}, fields, fn _old, new -> new end)}
  end

  @spec report(t()) :: map()
  def report(%{calls: [], override: nil} = spending), do: spending.last

  def report(%{override: nil} = spending) do
    calls = spending.calls |> Enum.reverse() |> Enum.map(&Map.take(&1, @reported))
    Map.merge(spending.last, %{usage: sum(calls), calls: within_limit(calls)})
  end

  def report(spending) do
    spending.last
    |> Map.put(:usage, sum(spending.calls))
    |> merge(spending.override, fn _old, new -> new end)
  end

  # Calls that share a response id and overlap are one, and the last to start counts. The id alone
  # proves nothing, since caches and local servers repeat them.
  defp add_call(calls, %{response_id: id} = call) do
    {same, others} =
      Enum.split_with(calls, &(&1[:response_id] == id and &1.end_time > call.start_time))

    [Enum.max_by([call | same], & &1.start_time) | others]
  end

  defp add_call(calls, call), do: [call | calls]

  defp within_limit(calls) when length(calls) <= @max_calls, do: calls

  # The latest are summed by model, which is wrong only for prices that depend on a call's size.
  defp within_limit(calls) do
    {alone, rest} = Enum.split(calls, @max_calls - 100)
    groups = Enum.group_by(rest, &Map.delete(&1, :usage))
    alone ++ for {model, calls} <- groups, do: Map.put(model, :usage, sum(calls))
  end

  defp sum(calls), do: Enum.reduce(calls, %{}, fn call, sum -> merge(sum, call.usage, &+/2) end)

  defp merge(left, right, combine) do
    Map.merge(left, right, fn
      _key, %{} = left, %{} = right -> merge(left, right, combine)
      _key, left, right -> combine.(left, right)
    end)
  end
end
