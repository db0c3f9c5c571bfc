defmodule Mcpd.Queue do
  @moduledoc false
  # The bounded queue between the processes that record and the exporter.
  #
  # Callers write to the table and evict from it themselves, and at most one wake-up is ever on
  # its way to the exporter. So no mailbox grows, however far behind the exporter is.

  @enforce_keys [:table, :counters, :capacity, :batch_size]
  defstruct @enforce_keys

  @type t :: %__MODULE__{}
  @type key :: integer()
  @type signal :: :spans | :logs | :metrics | :scores | :feedback
  @type entry :: {key(), non_neg_integer(), signal(), map(), Mcpd.Span.watched() | nil}

  @max_bytes 64 * 1024 * 1024
  @record_bytes 32 * 1024 * 1024
  @batch_bytes 8 * 1024 * 1024
  @field_bytes 32

  @slots [made: 1, dropped: 2, exported: 3, failed: 4, rejected: 5, bytes: 6, woken: 7, taken: 8]
  @made @slots[:made]
  @bytes @slots[:bytes]
  @woken @slots[:woken]
  @taken @slots[:taken]

  @spec new(pos_integer(), pos_integer()) :: t()
  def new(capacity, batch_size) do
    # The size is read at every push, which decentralized counters would make slow.
    opts = [:ordered_set, :public, write_concurrency: true, decentralized_counters: false]

    %__MODULE__{
      table: :ets.new(__MODULE__, opts),
      counters: :atomics.new(length(@slots), []),
      capacity: capacity,
      batch_size: min(batch_size, capacity)
    }
  end

  @doc "A key above that of every entry so far."
  @spec next_key() :: key()
  def next_key, do: System.unique_integer([:monotonic])

  @spec push(t(), signal(), map(), Mcpd.Span.watched() | nil) :: key() | nil
  def push(queue, signal, fields, open_span) do
    key = next_key()
    {fields, bytes} = fit(fields)
    :atomics.add(queue.counters, @made, 1)
    :ets.insert(queue.table, {key, bytes, signal, fields, open_span})
    evict(queue, :atomics.add_get(queue.counters, @bytes, bytes))
    key
  rescue
    # The table went with its client.
    ArgumentError -> nil
  end

  @doc "Takes an entry back, if it still waits, as if it had never been made."
  @spec withdraw(t(), key()) :: :ok
  def withdraw(queue, key) do
    if take(queue, key), do: :atomics.sub(queue.counters, @made, 1), else: :ok
  rescue
    ArgumentError -> :ok
  end

  @spec take_batch(t()) :: [entry()]
  def take_batch(queue), do: take_batch(queue, queue.batch_size, 0, [])

  defp take_batch(_queue, 0, _bytes, taken), do: Enum.reverse(taken)

  defp take_batch(queue, room, bytes, taken) do
    with key when is_integer(key) <- :ets.first(queue.table),
         bytes = bytes + :ets.lookup_element(queue.table, key, 2, 0),
         true <- taken == [] or bytes <= @batch_bytes do
      case take(queue, key) do
        nil ->
          take_batch(queue, room, bytes, taken)

        entry ->
          :atomics.add(queue.counters, @taken, 1)
          take_batch(queue, room - 1, bytes, [entry | taken])
      end
    else
      _ -> Enum.reverse(taken)
    end
  end

  @doc "Counts the batch that was last taken: that many as exported, and the rest as failed."
  @spec settle(t(), non_neg_integer()) :: :ok
  def settle(queue, exported) do
    taken = :atomics.exchange(queue.counters, @taken, 0)
    count(queue, :exported, exported)
    count(queue, :failed, taken - exported)
  end

  @spec any_before?(t(), key()) :: boolean()
  def any_before?(queue, key), do: is_integer(:ets.prev(queue.table, key))

  @spec full_batch?(t()) :: boolean()
  def full_batch?(queue) do
    size(queue) >= queue.batch_size or :atomics.get(queue.counters, @bytes) >= @batch_bytes
  end

  @doc "True for the one caller that is to tell the exporter of a full batch."
  @spec claim_wakeup(t()) :: boolean()
  def claim_wakeup(queue) do
    :atomics.get(queue.counters, @woken) == 0 and full_batch?(queue) and
      :atomics.compare_exchange(queue.counters, @woken, 0, 1) == :ok
  end

  @spec allow_wakeup(t()) :: :ok
  def allow_wakeup(queue), do: :atomics.put(queue.counters, @woken, 0)

  @spec count(t(), :dropped | :exported | :failed | :rejected, non_neg_integer()) :: :ok
  def count(queue, outcome, count), do: :atomics.add(queue.counters, @slots[outcome], count)

  # `queued` is what is left over, so the counts add up even while a batch changes hands.
  @spec stats(t()) :: Mcpd.stats()
  def stats(queue) do
    [dropped, exported, failed, rejected, made] =
      for name <- [:dropped, :exported, :failed, :rejected, :made] do
        :atomics.get(queue.counters, @slots[name])
      end

    %{
      queued: made - dropped - exported - failed,
      dropped: dropped,
      capacity: queue.capacity,
      exported: exported,
      failed: failed,
      rejected: rejected
    }
  end

  # A record heavier than the queue would push out all the others, and then itself.
  defp fit(fields) do
    case weigh(fields) do
      bytes when bytes <= @record_bytes ->
        {fields, bytes}

      _ ->
        {name, _} = Enum.max_by(fields, fn {_name, value} -> weigh(value) end)
        fit(Map.delete(fields, name))
    end
  end

  defp evict(queue, bytes) do
    with true <- bytes > @max_bytes or size(queue) > queue.capacity,
         key when is_integer(key) <- :ets.first(queue.table) do
      if take(queue, key), do: count(queue, :dropped, 1)
      evict(queue, :atomics.get(queue.counters, @bytes))
    end
  end

  defp take(queue, key) do
    case :ets.take(queue.table, key) do
      [{_, bytes, _, _, _} = entry] ->
        :atomics.sub(queue.counters, @bytes, bytes)
        entry

      [] ->
        nil
    end
  end

  defp size(queue), do: with(:undefined <- :ets.info(queue.table, :size), do: 0)

  defp weigh(text) when is_binary(text), do: byte_size(text)
  defp weigh(%Mcpd.JSON{encoded: encoded}), do: byte_size(encoded)
  defp weigh(%{} = fields), do: weigh(:maps.values(fields), 0)
  defp weigh(list) when is_list(list), do: weigh(list, 0)
  defp weigh(_scalar), do: 0

  defp weigh([], sum), do: sum
  defp weigh([value | rest], sum), do: weigh(rest, sum + @field_bytes + weigh(value))
end
