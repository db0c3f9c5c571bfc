defmodule Mcpd.JSON do
  @moduledoc false
  # Encodes terms within a limit. The struct holds a value that is already encoded.
  #
  # The limit is checked as the text grows, since a small term that shares its parts can stand
  # for more JSON than fits in memory.

  @enforce_keys [:encoded]
  defstruct [:encoded]

  @type t :: %__MODULE__{encoded: binary()}

  @payload_bytes 4 * 1024 * 1024
  @request_bytes 64 * 1024 * 1024

  @doc "A payload as it goes into the queue, or a marker that says why it was left out."
  @spec capture(term()) :: t() | String.t() | number() | atom()
  def capture(scalar) when is_atom(scalar) or is_float(scalar), do: scalar

  # Escaping is left to the exporter: a binary cannot change, and its size is known.
  def capture(text) when is_binary(text), do: text |> hold() |> check()

  def capture(term) do
    case encode(term, @payload_bytes, 127) do
      {:ok, json} -> %__MODULE__{encoded: :binary.copy(json)}
      {:error, cause} -> cut(cause)
    end
  end

  @doc "A binary within the limit, that does not hold on to a larger one that it is a slice of."
  @spec hold(binary()) :: binary()
  def hold(text) when byte_size(text) > @payload_bytes, do: cut(too_large(@payload_bytes))

  def hold(text) do
    if :binary.referenced_byte_size(text) > 2 * byte_size(text),
      do: :binary.copy(text),
      else: text
  end

  @spec check(binary()) :: String.t()
  def check(text), do: if(String.valid?(text, :fast_ascii), do: text, else: cut("invalid UTF-8"))

  @spec encode(term(), pos_integer(), pos_integer()) :: {:ok, binary()} | {:error, String.t()}
  def encode(term, max_bytes \\ @request_bytes, max_depth \\ 512) do
    json = value(term, <<>>, max_bytes, max_depth)
    if byte_size(json) > max_bytes, do: {:error, too_large(max_bytes)}, else: {:ok, json}
  catch
    {:cut, cause} -> {:error, cause}
    :error, {:invalid_byte, _} -> {:error, "invalid UTF-8"}
    _kind, _reason -> {:error, "no JSON form"}
  end

  @spec decode(binary()) :: {:ok, Mcpd.Types.json()} | :error
  def decode(json), do: with({:error, _} <- JSON.decode(json), do: :error)

  defp cut(cause), do: "[mcpd: cut, #{cause}]"
  defp too_large(max), do: "over #{div(max, 1024 * 1024)} MiB"

  defp value(_term, out, max, _depth) when byte_size(out) > max, do: throw({:cut, too_large(max)})
  defp value(nil, out, _max, _depth), do: <<out::binary, "null">>
  defp value(true, out, _max, _depth), do: <<out::binary, "true">>
  defp value(false, out, _max, _depth), do: <<out::binary, "false">>

  defp value(atom, out, max, _depth) when is_atom(atom),
    do: string(Atom.to_string(atom), out, max)

  defp value(text, out, max, _depth) when is_binary(text), do: string(text, out, max)
  defp value(number, out, _max, _depth) when is_number(number), do: out <> to_string(number)
  defp value(%__MODULE__{encoded: json}, out, _max, _depth), do: out <> json
  defp value(_term, _out, _max, 0), do: throw({:cut, "nested too deeply"})
  defp value(%_{} = struct, out, max, depth), do: value(plain(struct), out, max, depth)
  defp value(%{} = map, out, max, depth), do: object(Map.to_list(map), out, max, depth)

  defp value(tuple, out, max, depth) when is_tuple(tuple),
    do: array(Tuple.to_list(tuple), out, max, depth)

  defp value([{key, _} | _] = list, out, max, depth) when is_atom(key) do
    if keyword_object?(list),
      do: object(list, out, max, depth),
      else: array(list, out, max, depth)
  end

  defp value(list, out, max, depth) when is_list(list), do: array(list, out, max, depth)
  defp value(_term, _out, _max, _depth), do: throw({:cut, "no JSON form"})

  # `[ok: 1, ok: 2]` is a list of results, and as an object would lose one.
  defp keyword_object?(list),
    do: Keyword.keyword?(list) and map_size(Map.new(list)) == length(list)

  defp string(text, _out, max) when byte_size(text) > max, do: throw({:cut, too_large(max)})
  defp string(text, out, _max), do: out <> IO.iodata_to_binary(:json.encode_binary(text))

  defp array([], out, _max, _depth), do: <<out::binary, "[]">>
  defp array(items, out, max, depth), do: items(items, ?[, out, max, depth - 1)

  defp items([], _before, out, _max, _depth), do: <<out::binary, ?]>>

  defp items([item | rest], before, out, max, depth) do
    items(rest, ?,, value(item, <<out::binary, before>>, max, depth), max, depth)
  end

  defp object([], out, _max, _depth), do: <<out::binary, "{}">>
  defp object(pairs, out, max, depth), do: pairs(pairs, ?{, out, max, depth - 1)

  defp pairs([], _before, out, _max, _depth), do: <<out::binary, ?}>>

  defp pairs([{key, item} | rest], before, out, max, depth)
       when is_binary(key) or is_atom(key) or is_number(key) do
    out = string(to_string(key), <<out::binary, before>>, max)
    pairs(rest, ?,, value(item, <<out::binary, ?:>>, max, depth), max, depth)
  end

  defp plain(%MapSet{} = set), do: MapSet.to_list(set)

  defp plain(%module{} = struct) do
    cond do
      JSON.Encoder.impl_for(struct) ->
        %__MODULE__{encoded: JSON.encode!(struct)}

      Code.ensure_loaded?(module) and function_exported?(module, :__shapes__, 0) ->
        struct |> Map.from_struct() |> Map.reject(fn {_, value} -> is_nil(value) end)

      true ->
        Map.from_struct(struct)
    end
  end
end
