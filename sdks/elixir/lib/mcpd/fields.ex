defmodule Mcpd.Fields do
  @moduledoc false
  # Turns what callers give into the fields of a record. Nothing here raises, and what comes out
  # can always be encoded. A value of the wrong type is left out, since the daemon would refuse the
  # whole record for it.

  import Mcpd.JSON, only: [capture: 1]

  @times ~w(time start_time end_time cumulative_since)a
  @payloads ~w(input output input_messages output_messages)a
  @objects ~w(attributes metadata)a
  @numbers ~w(reported_cost time_to_first_token_ms min max count)a
  @structures ~w(entity model_parameters error events links resource)a
  @texts ~w(trace_id span_id parent_span_id external_parent_span_id name kind status session_id
            thread_id user_id model provider response_id run_id step_id message unit id scorer_id
            reason version comment author_id author_type)a
  @names Map.new(
           @times ++
             @payloads ++ @objects ++ @numbers ++ @structures ++ @texts ++ [:usage, :tags],
           &{Atom.to_string(&1), &1}
         )

  @spec put(map(), term(), boolean()) :: map()
  def put(fields, [{name, value} | rest], capture?) do
    fields |> put(name, value, capture?) |> put(rest, capture?)
  end

  def put(fields, %{} = given, capture?), do: put(fields, Map.to_list(given), capture?)
  def put(fields, _end, _capture?), do: fields

  @spec text(term()) :: String.t()
  def text(value) when is_binary(value) do
    value = Mcpd.JSON.hold(value)
    if String.valid?(value, :fast_ascii), do: value, else: String.replace_invalid(value)
  end

  def text(value) when is_atom(value) or is_number(value), do: to_string(value)
  def text(value), do: inspect(value)

  @doc "Token counts, with string keys at every level."
  @spec usage(term()) :: map()
  def usage(given) do
    for {name, value} <- pairs(given), counts = counts(text(name), value), into: %{} do
      {text(name), counts}
    end
  end

  @doc "What was raised, exited or thrown, as the `error` of a span or a step."
  @spec error(:error | :exit | :throw, term(), Exception.stacktrace()) :: map()
  def error(kind, reason, stack) do
    {name, message} =
      case Exception.normalize(kind, reason, stack) do
        %module{} = error when is_exception(error) -> {inspect(module), Exception.message(error)}
        _ when kind == :exit -> {"exit", Exception.format_exit(reason)}
        _ -> {"throw", inspect(reason)}
      end

    # The arguments of a failed call may be payloads, which are perhaps not to leave the process.
    stack = Enum.map(stack, &without_arguments/1)
    message = if message == "", do: name, else: text(binary_slice(message, 0, 65_536))
    %{kind: name, message: message, stack: text(Exception.format_stacktrace(stack))}
  end

  @spec encode(map()) :: binary()
  def encode(fields) do
    times =
      for {name, ns} when is_integer(ns) <- Map.take(fields, @times), do: {name, rfc3339(ns)}

    texts =
      for {name, text} when is_binary(text) <- Map.take(fields, @payloads),
          do: {name, Mcpd.JSON.check(text)}

    case fields |> Map.merge(Map.new(times ++ texts)) |> Mcpd.JSON.encode() do
      {:ok, json} -> json
      {:error, _} when map_size(fields) > 0 -> fields |> without_largest() |> encode()
    end
  end

  defp without_largest(fields) do
    {name, _} = Enum.max_by(fields, &:erlang.external_size/1)
    Map.delete(fields, name)
  end

  # `encode/1` checks it for UTF-8, so that a long prompt costs the caller no more than a short one.
  defp put(fields, name, text, true) when name in @payloads and is_binary(text),
    do: Map.put(fields, name, Mcpd.JSON.hold(text))

  defp put(fields, name, value, true) when name in @payloads,
    do: Map.put(fields, name, capture(value))

  defp put(fields, _name, nil, _capture?), do: fields

  defp put(fields, name, value, _capture?) when name in @texts,
    do: Map.put(fields, name, text(value))

  defp put(fields, :usage, value, _capture?), do: Map.put(fields, :usage, usage(value))

  defp put(fields, :tags, tags, _capture?) when length(tags) >= 0 do
    Map.put(fields, :tags, Enum.uniq(Map.get(fields, :tags, []) ++ Enum.map(tags, &text/1)))
  end

  defp put(fields, name, value, _capture?) when name in @objects do
    known = Map.get(fields, name, %{})
    Map.put(fields, name, for({k, v} <- pairs(value), into: known, do: {text(k), capture(v)}))
  end

  defp put(fields, name, value, _capture?) when name in @numbers and is_number(value) do
    Map.put(fields, name, value)
  end

  defp put(fields, :error, error, _capture?) when is_exception(error) do
    Map.put(fields, :error, error(:error, error, []))
  end

  defp put(fields, :error, reason, _capture?) when not is_map(reason) and not is_list(reason) do
    Map.put(fields, :error, %{message: text(reason)})
  end

  defp put(fields, name, value, _capture?) when name in @structures do
    case capture(value) do
      %Mcpd.JSON{} = json -> Map.put(fields, name, json)
      _scalar_or_cut -> fields
    end
  end

  defp put(fields, name, time, _capture?) when name in @times do
    case time do
      %DateTime{} -> Map.put(fields, name, DateTime.to_iso8601(time))
      ns when ns in 0..0x7FFFFFFFFFFFFFFF -> Map.put(fields, name, ns)
      rfc3339 when is_binary(rfc3339) -> Map.put(fields, name, text(rfc3339))
      _ -> fields
    end
  end

  defp put(fields, name, value, capture?) when is_map_key(@names, name) do
    put(fields, @names[name], value, capture?)
  end

  defp put(fields, _name, _value, _capture?), do: fields

  defp counts(name, details) when name in ~w(input_details output_details), do: usage(details)
  defp counts(_name, count) when is_integer(count) and count >= 0, do: count
  defp counts(_name, _other), do: nil

  defp pairs(%{} = map), do: map |> Map.delete(:__struct__) |> Map.to_list()
  defp pairs(list) when length(list) >= 0, do: list
  defp pairs(_other), do: []

  defp without_arguments({module, name, arguments, place}) when is_list(arguments) do
    {module, name, length(arguments), place}
  end

  defp without_arguments(entry), do: entry

  defp rfc3339(ns) do
    ns |> :calendar.system_time_to_rfc3339(unit: :nanosecond, offset: ~c"Z") |> List.to_string()
  end
end
