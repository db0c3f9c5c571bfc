defmodule Mcpd.RecordingTest do
  use ExUnit.Case
  use Mcpd

  require Logger

  alias Mcpd.Sink.Recorder

  defmodule HeldSink do
    @behaviour Mcpd.Sink

    @impl true
    def export(_batch, test) do
      send(test, {:exporting, self()})
      receive do: (:release -> :ok)
    end
  end

  setup context do
    recorder = start_supervised!(Recorder)
    opts = [sink: {Recorder, recorder}, flush_interval_ms: 600_000] ++ Map.get(context, :opts, [])
    %{mcpd: start_supervised!({Mcpd, opts}), recorder: recorder}
  end

  defp recorded(%{mcpd: mcpd, recorder: recorder}, signal \\ :spans) do
    :ok = Mcpd.flush(mcpd)
    apply(Recorder, signal, [recorder])
  end

  test "spans nest, and a block's value is the output unless one was set",
       %{mcpd: mcpd} = context do
    value =
      Mcpd.span mcpd, "outer", kind: :agent_run, user_id: 7, tags: [:night] do
        Mcpd.with_span(mcpd, "inner", [], fn -> Mcpd.update_span(output: "set") end)
        {:ok, shelf: 3}
      end

    assert value == {:ok, shelf: 3}
    assert [%{output: "set"} = inner, outer] = recorded(context)

    assert %{kind: :agent_run, user_id: "7", tags: ["night"], output: ["ok", %{"shelf" => 3}]} =
             outer

    assert inner.parent_span_id == outer.span_id
    assert Mcpd.Context.current() == nil
  end

  test "a task starts its own trace unless it is given the traceparent",
       %{mcpd: mcpd} = context do
    work = fn -> Mcpd.span(mcpd, "task", do: nil) end

    Mcpd.span mcpd, "root" do
      header = Mcpd.traceparent()
      Task.await(Task.async(work))
      Task.await(Task.async(fn -> Mcpd.continue(header, work) end))
    end

    assert [alone, joined, root] = recorded(context)
    assert alone.trace_id != root.trace_id
    assert joined.parent_span_id == root.span_id
  end

  @tag opts: [capture_payloads: false]
  test "with capture off, an error's stack has no arguments", %{mcpd: mcpd} = context do
    assert_raise FunctionClauseError, fn ->
      Mcpd.span(mcpd, "parse", input: "secret", do: Enum.take([], Process.get(:none, "secret")))
    end

    Mcpd.span(mcpd, "open", capture_payloads: true, do: "shown")
    assert [%{status: :error} = failed, %{output: "shown"}] = recorded(context)
    refute inspect(failed, printable_limit: :infinity) =~ "secret"
  end

  test "a span whose process is killed after its start was sent is cancelled",
       %{mcpd: mcpd} = context do
    test = self()

    task =
      Task.async(fn ->
        Mcpd.span mcpd, "long" do
          send(test, :open)
          Process.sleep(:infinity)
        end
      end)

    assert_receive :open
    assert [%{end_time: nil}] = recorded(context)
    Task.shutdown(task, :brutal_kill)
    assert [_start, %{status: :cancelled}] = recorded(context)
  end

  test "a value of the wrong type costs only itself", %{mcpd: mcpd} = context do
    opts = [usage: 3, tags: :one, input: [1 | 2], attributes: %{pid: self(), day: ~D[2026-03-01]}]
    Mcpd.span(mcpd, <<"a", 0xFF>>, opts, do: MapSet.new([1]))

    assert [%{name: "a\uFFFD", input: "[mcpd: cut, no JSON form]", output: [1]} = span] =
             recorded(context)

    assert span.attributes == %{"pid" => "[mcpd: cut, no JSON form]", "day" => "2026-03-01"}
  end

  test "a record too heavy for the queue loses its largest field, and no other record",
       %{mcpd: mcpd} = context do
    page = String.duplicate("x", 4 * 1024 * 1024)
    Mcpd.event(mcpd, "before")
    Mcpd.event(mcpd, "heavy", input: "kept", attributes: Map.new(1..17, &{&1, page}))
    Mcpd.log(mcpd, :info, String.duplicate(page, 17))

    assert [%{name: "before"}, %{name: "heavy", input: "kept", attributes: nil}] =
             recorded(context)

    assert [%{message: "[mcpd: cut, over 4 MiB]"}] = recorded(context, :logs)
    assert %{exported: 3, dropped: 0} = Mcpd.stats(mcpd)
  end

  test "a payload that is not UTF-8 is cut, and a longer one beside it is kept",
       %{mcpd: mcpd} = context do
    prompt = String.duplicate("é", 500)
    Mcpd.span(mcpd, "scan", input: prompt, do: <<0xFF>>)
    assert [%{input: ^prompt, output: "[mcpd: cut, invalid UTF-8]"}] = recorded(context)
  end

  test "ids do not repeat, even in a process with a copy of another's dictionary" do
    ids = fn -> for _ <- 1..100, do: Mcpd.span(nil, "a", do: Mcpd.traceparent()) end
    first = ids.()
    dictionary = Process.get()

    copy =
      Task.async(fn ->
        for {key, value} <- dictionary, do: Process.put(key, value)
        ids.()
      end)

    contexts = Enum.map(first ++ ids.() ++ Task.await(copy), &Mcpd.Context.from_traceparent/1)
    assert contexts |> Enum.uniq_by(& &1.trace_id) |> length() == 300
    assert contexts |> Enum.uniq_by(& &1.span_id) |> length() == 300
  end

  test "a batch that is lost with its exporter counts as failed" do
    {:ok, mcpd} =
      Mcpd.start_link(sink: {HeldSink, self()}, max_batch: 2, flush_interval_ms: 600_000)

    for n <- 1..3, do: Mcpd.metric(mcpd, "n", n)
    assert_receive {:exporting, _sink}
    [{_, exporter, _, _}] = Supervisor.which_children(mcpd)
    Process.exit(exporter, :kill)

    flush = Task.async(fn -> flush_after_restart(mcpd, exporter) end)
    assert_receive {:exporting, sink}
    send(sink, :release)
    Task.await(flush)
    assert %{queued: 0, failed: 2, exported: 1} = Mcpd.stats(mcpd)
  end

  defp flush_after_restart(mcpd, old) do
    case Supervisor.which_children(mcpd) do
      [{_, new, _, _}] when is_pid(new) and new != old -> Mcpd.flush(mcpd)
      _ -> flush_after_restart(mcpd, old)
    end
  end

  test "record keeps ids and times, and malformed records are counted", %{mcpd: mcpd} = context do
    ids = [trace_id: String.duplicate("a", 32), span_id: String.duplicate("b", 16)]
    span = ids ++ [start_time: 1_000_000_001, end_time: ~U[1970-01-01 00:00:02Z]]
    Mcpd.record(mcpd, "imported", span)
    Mcpd.record(mcpd, [name: "short id"] ++ span, span_id: "b")
    Mcpd.score(mcpd, ids[:trace_id], "no scale", 1, [])
    Mcpd.metric(mcpd, "no number", "1")

    assert [%{start_time: "1970-01-01T00:00:01.000000001Z", end_time: "1970-01-01T00:00:02Z"}] =
             recorded(context)

    assert %{exported: 1, rejected: 3} = Mcpd.stats(mcpd)
  end

  @tag opts: [log_level: :info]
  test "the logger handler records lines in the active span", %{mcpd: mcpd} = context do
    :ok = :logger.add_handler(:mcpd, Mcpd.LoggerHandler, %{})
    on_exit(fn -> :logger.remove_handler(:mcpd) end)

    Mcpd.span mcpd, "shelve" do
      Logger.debug("too low")
      Logger.warning("shelf full", shelf: 3)
    end

    assert [%{span_id: span_id}] = recorded(context)

    assert [%{level: :warn, message: "shelf full", span_id: ^span_id} = log] =
             recorded(context, :logs)

    assert log.attributes["shelf"] == 3
  end

  test "no mailbox grows while the exporter is behind" do
    {:ok, mcpd} = Mcpd.start_link(sink: {HeldSink, self()}, max_queue: 10, timeout_ms: 50)
    [{_, exporter, _, _}] = Supervisor.which_children(mcpd)
    :sys.suspend(exporter)
    for n <- 1..1_000, do: Mcpd.metric(mcpd, "n", n)

    assert {:message_queue_len, waiting} = Process.info(exporter, :message_queue_len)
    assert waiting <= 2
    assert %{queued: 10, dropped: 990} = Mcpd.stats(mcpd)

    :sys.resume(exporter)
    assert_receive {:exporting, _sink}
    assert {Mcpd.shutdown(mcpd), Mcpd.shutdown(mcpd), Process.alive?(mcpd)} == {:ok, :ok, false}
  end

  test "a client stops with the process that started it, and flushes first", %{recorder: recorder} do
    task =
      Task.async(fn ->
        {:ok, mcpd} = Mcpd.start_link(sink: {Recorder, recorder})
        Mcpd.event(mcpd, "last")
        mcpd
      end)

    monitor = task |> Task.await() |> Process.monitor()
    assert_receive {:DOWN, ^monitor, _, _, _}
    assert [%{name: "last"}] = Recorder.spans(recorder)
  end

  test "a client that was never started records nothing, and says so to reads" do
    assert Mcpd.span(Nobody, "a", do: Mcpd.traceparent()) =~ ~r/^00-[0-9a-f]{32}-/
    assert {:error, %Mcpd.Error{code: "not_started"}} = Mcpd.list_traces(Nobody)
  end

  test "a wrong option is named" do
    assert_raise ArgumentError, ~r/did you mean :project\?/, fn ->
      Mcpd.start_link(projetc: "a")
    end

    assert_raise ArgumentError, ~r/:sample_rate .* got: 2/, fn ->
      Mcpd.start_link(sample_rate: 2)
    end
  end
end
