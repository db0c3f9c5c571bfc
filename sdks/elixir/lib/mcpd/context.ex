defmodule Mcpd.Context do
  @moduledoc """
  The place in a trace at which a process is working. It lives in the process dictionary.

  Give `current/0` to `Mcpd.continue/2` in another process, and its spans join the trace. Unlike a
  `traceparent`, a context also keeps their usage counting towards the step that they are in.
  """

  @enforce_keys [:trace_id, :span_id, :sampled]
  defstruct [:trace_id, :span_id, :sampled, :tally]

  @type t :: %__MODULE__{
          trace_id: String.t(),
          span_id: String.t(),
          sampled: boolean(),
          tally: Mcpd.Tally.t() | nil
        }

  @spare_random :mcpd_spare_random
  @digits List.to_tuple(for a <- ~c"0123456789abcdef", b <- ~c"0123456789abcdef", do: a * 256 + b)

  @doc "The context of this process, or `nil` outside any span."
  @spec current() :: t() | nil
  def current do
    with %Mcpd.Span{context: context} <- active(), do: context
  end

  @doc "The context as a W3C `traceparent`."
  @spec to_traceparent(t()) :: String.t()
  def to_traceparent(%__MODULE__{} = context) do
    "00-#{context.trace_id}-#{context.span_id}-#{if context.sampled, do: "01", else: "00"}"
  end

  @doc "Reads a W3C `traceparent`. A malformed one gives `nil`."
  @spec from_traceparent(term()) :: t() | nil
  def from_traceparent(header) when is_binary(header) do
    with <<version::binary-2, ?-, trace_id::binary-32, ?-, span_id::binary-16, ?-,
           flags::binary-2, rest::binary>> <- String.trim(header),
         {:ok, <<version>>} when version != 0xFF <- Base.decode16(version, case: :lower),
         true <- rest == "" or (version > 0 and String.starts_with?(rest, "-")),
         true <- id?(trace_id, 16) and id?(span_id, 8),
         {:ok, <<_::7, sampled::1>>} <- Base.decode16(flags, case: :lower) do
      %__MODULE__{trace_id: trace_id, span_id: span_id, sampled: sampled == 1}
    else
      _ -> nil
    end
  end

  def from_traceparent(_other), do: nil

  @doc false
  @spec root(number()) :: t()
  def root(sample_rate) do
    <<high::binary-8, low::binary-8, span::binary-8>> = random(24)
    <<_, rank::56>> = low
    sampled = rank >= ceil((1 - sample_rate) * 0x100000000000000)
    trace_id = <<hex(high)::binary-16, hex(low)::binary-16>>
    %__MODULE__{trace_id: trace_id, span_id: hex(span), sampled: sampled}
  end

  @doc false
  @spec span_id() :: String.t()
  def span_id, do: hex(random(8))

  @doc false
  @spec random_id(pos_integer()) :: String.t()
  def random_id(bytes), do: Base.encode16(:crypto.strong_rand_bytes(bytes), case: :lower)

  @doc false
  @spec id?(term(), pos_integer()) :: boolean()
  def id?(id, bytes) do
    is_binary(id) and byte_size(id) == 2 * bytes and
      case Base.decode16(id, case: :lower) do
        {:ok, raw} -> :binary.decode_unsigned(raw) != 0
        :error -> false
      end
  end

  @doc false
  @spec active() :: Mcpd.Span.t() | t() | nil
  def active, do: Process.get(__MODULE__)

  @doc false
  @spec activate(Mcpd.Span.t() | t() | nil) :: Mcpd.Span.t() | t() | nil
  def activate(nil), do: Process.delete(__MODULE__)
  def activate(active), do: Process.put(__MODULE__, active)

  # A call to the generator costs about the same for one id as for many. The pid keeps a process
  # that was given a copy of another's dictionary from repeating its ids.
  defp random(size) do
    <<bytes::binary-size(^size), rest::binary>> =
      case Process.get(@spare_random) do
        {pid, spare} when pid == self() and byte_size(spare) >= size -> spare
        _ -> :crypto.strong_rand_bytes(384)
      end

    Process.put(@spare_random, {self(), rest})
    bytes
  end

  # Of a fixed size, so that it is built on the heap and not as a shared binary.
  defp hex(<<a, b, c, d, e, f, g, h>>) do
    <<digits(a)::16, digits(b)::16, digits(c)::16, digits(d)::16, digits(e)::16, digits(f)::16,
      digits(g)::16, digits(h)::16>>
  end

  @compile {:inline, digits: 1}
  defp digits(byte), do: elem(@digits, byte)
end
