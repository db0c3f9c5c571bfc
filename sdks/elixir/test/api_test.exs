defmodule Mcpd.APITest do
  use ExUnit.Case
  use Mcpd

  alias Mcpd.{Error, Page, StepWorker, Workflow}

  @moduletag :daemon

  setup do
    project = "api#{System.unique_integer([:positive])}"
    %{mcpd: start_supervised!({Mcpd, project: project}), project: project}
  end

  describe "with three traces" do
    setup %{mcpd: mcpd} do
      ids =
        for n <- 1..3 do
          opts = [kind: :model_generation, model: "own", session_id: "desk 1/a", user_id: "ines"]

          Mcpd.span mcpd,
                    "ask #{n}",
                    [input: "q#{n}", usage: [input_tokens: 1_000 * n]] ++ opts do
            Mcpd.log(mcpd, :warn, "shelf #{n}", shelf: n)
            Mcpd.metric(mcpd, "loans", n, kind: :counter, unit: "{book}")
            Mcpd.score(mcpd, nil, "speed", n, min: 0, max: 5)
            if n == 3, do: Mcpd.feedback(mcpd, nil, :thumbs, "down")
            if n == 3, do: Mcpd.update_span(error: "no such shelf")
            Mcpd.Context.current().trace_id
          end
        end

      :ok = Mcpd.flush(mcpd)
      %{ids: ids}
    end

    test "lists are read a page at a time", %{mcpd: mcpd, ids: ids} do
      assert pages(&Mcpd.list_traces(mcpd, &1), :trace_id) == Enum.chunk_every(ids, 2)
      assert pages(&Mcpd.list_spans(mcpd, &1), :name) == [["ask 1", "ask 2"], ["ask 3"]]
      assert pages(&Mcpd.list_logs(mcpd, &1), :message) == [["shelf 1", "shelf 2"], ["shelf 3"]]
      assert pages(&Mcpd.list_metrics(mcpd, &1), :value) == [[1, 2], [3]]
      assert pages(&Mcpd.list_scores(mcpd, &1), :value) == [[1, 2], [3]]
    end

    test "each signal comes back with its fields", %{mcpd: mcpd, ids: [_, _, id]} do
      assert [%{level: :warn, attributes: %{"shelf" => 3}, trace_id: ^id, span_id: span_id}] =
               items(Mcpd.list_logs(mcpd, limit: 1))

      assert [%{name: "loans", kind: :counter, unit: "{book}", trace_id: ^id}] =
               items(Mcpd.list_metrics(mcpd, limit: 1))

      assert [%{kind: :thumbs, value: "down", trace_id: ^id}] = items(Mcpd.list_feedback(mcpd))
      assert [%{message: "no such shelf", count: 1}] = items(Mcpd.list_errors(mcpd))
      assert {:ok, %{input: "q3", status: :error}} = Mcpd.get_span(mcpd, id, span_id)
      assert {:ok, %{trace: %{name: "ask 3"}, logs: nil}} = Mcpd.get_trace(mcpd, id, include: [])
    end

    test "sessions, users and facets have the totals", %{mcpd: mcpd, project: project} do
      assert [%{session_id: "desk 1/a", trace_count: 3, input_tokens: 6_000}] =
               items(Mcpd.list_sessions(mcpd))

      assert {:ok, %{turns: turns}} = Mcpd.get_session(mcpd, "desk 1/a")
      assert Enum.map(turns, & &1.input) == ~w(q1 q2 q3)
      assert [%{user_id: "ines", error_count: 1}] = items(Mcpd.list_users(mcpd))
      assert [%{value: "own", count: 3}] = items(Mcpd.list_facets(mcpd, field: :model))
      assert project in Enum.map(items(Mcpd.list_projects(mcpd)), & &1.name)
    end

    test "an empty include asks a time series for no scores", %{mcpd: mcpd} do
      scores = fn opts ->
        {:ok, %{buckets: buckets}} = Mcpd.timeseries(mcpd, [from: "-1h"] ++ opts)
        Enum.flat_map(buckets, &Enum.to_list(&1.scores || []))
      end

      assert scores.([]) != []
      assert scores.(include: []) == []
    end

    test "a new price is applied to history", %{mcpd: mcpd} do
      {:ok, _} = Mcpd.set_price(mcpd, "own", input_per_million: 500, output_per_million: 0)
      assert {:ok, price} = Mcpd.get_price(mcpd, "own")
      assert price.input_per_million == 500
      assert {:ok, %{spans_changed: 3, traces_changed: 3}} = Mcpd.reprice(mcpd)
      assert pages(&Mcpd.list_traces(mcpd, &1), :total_cost) == [[0.5, 1], [1.5]]

      assert {:ok, comparison} = Mcpd.compare(mcpd, a_q: "status:ok", b_q: "user:ines")
      assert comparison.cost_change == 1.5
    end

    test "an export has a line for each trace", %{mcpd: mcpd, ids: ids} do
      assert [header, row] = lines(Mcpd.export(mcpd, format: :csv, q: "status:error"))
      assert String.starts_with?(header, ~s("trace_id","name",))
      assert String.starts_with?(row, ~s("#{List.last(ids)}","ask 3",))

      exported = for line <- lines(Mcpd.export(mcpd)), do: JSON.decode!(line)
      assert for(%{"spans" => [span]} <- exported, do: span["input"]) == ~w(q1 q2 q3)
    end
  end

  describe "with a worker" do
    setup %{mcpd: mcpd} do
      shelf = start_supervised!({Agent, fn -> :open end})

      lend = fn _ctx, input, prior ->
        if Agent.get(shelf, & &1) == :shut, do: raise("the shelf is shut")
        [prior["find"], input["book"]]
      end

      loan =
        Workflow.new("loan")
        |> Workflow.step("find", fn _ctx, input, _prior -> input["book"] end)
        |> Workflow.step("lend", lend)

      hold = Workflow.wait_for(Workflow.new("hold"), "back", event: "back", key: "${run.id}")
      start_supervised!({StepWorker, client: mcpd, workflows: [loan], worker_id: "desk"})
      {:ok, _} = Mcpd.register_workflow(mcpd, hold)
      %{shelf: shelf}
    end

    test "a schedule is set, paused, resumed and deleted", %{mcpd: mcpd} do
      yearly = [workflow: "loan", cron: "0 0 1 1 *", input: %{book: "atlas"}]
      assert {:ok, %{next_fire_times: [next | _]}} = Mcpd.set_schedule(mcpd, "yearly", yearly)
      assert next =~ "-01-01T00:00:00"
      assert {:ok, %{paused: true}} = Mcpd.pause_schedule(mcpd, "yearly")
      assert [%{id: "yearly", paused: true}] = items(Mcpd.list_schedules(mcpd))
      assert {:ok, %{paused: false}} = Mcpd.resume_schedule(mcpd, "yearly")
      assert {:ok, %{input: %{"book" => "atlas"}}} = Mcpd.get_schedule(mcpd, "yearly")
      assert Mcpd.delete_schedule(mcpd, "yearly") == :ok
      assert {:error, %Error{status: 404, code: "not_found"}} = Mcpd.get_schedule(mcpd, "yearly")
    end

    test "a fork reuses the steps before its own", %{mcpd: mcpd} do
      %{run_id: id, version: version} = finish(mcpd, Mcpd.start_run(mcpd, "loan", %{book: "a"}))
      fork = finish(mcpd, Mcpd.fork_run(mcpd, id, from_step: "lend", input: %{book: "b"}))

      assert fork.output == ["a", "b"]
      assert {:ok, %{reused: true, output: "a"}} = Mcpd.get_step(mcpd, fork.run_id, "find")
      assert {:ok, %{a: %{run_id: ^id}, steps: [_, _]}} = Mcpd.compare_runs(mcpd, fork.run_id)
      assert {:ok, %{version: ^version}} = Mcpd.get_workflow(mcpd, "loan")
      assert Enum.map(items(Mcpd.list_workflows(mcpd)), & &1.name) == ["hold", "loan"]
      assert [%{worker_id: "desk", live: true}] = items(Mcpd.list_workers(mcpd))
    end

    test "failed runs are retried, alone and in bulk", %{mcpd: mcpd, shelf: shelf} do
      Agent.update(shelf, fn _ -> :shut end)
      runs = for n <- 1..3, do: finish(mcpd, Mcpd.start_run(mcpd, "loan", %{book: n}))
      assert pages(&Mcpd.list_runs(mcpd, &1), :status) == [[:failed, :failed], [:failed]]

      Agent.update(shelf, fn _ -> :open end)
      assert finish(mcpd, Mcpd.retry_run(mcpd, hd(runs).run_id)).output == [1, 1]

      bulk = [action: :retry, q: "status:failed"]
      assert {:ok, %{count: 2, changed: 0}} = Mcpd.act_in_bulk(mcpd, [dry_run: true] ++ bulk)
      assert {:ok, %{count: 2, changed: 2}} = Mcpd.act_in_bulk(mcpd, bulk)
      assert for(run <- runs, do: finish(mcpd, {:ok, run}).output) == [[1, 1], [2, 2], [3, 3]]
    end

    test "a run is paused and resumed", %{mcpd: mcpd} do
      {:ok, %{run_id: id}} = Mcpd.start_run(mcpd, "hold")
      assert {:ok, %{status: :paused}} = Mcpd.pause_run(mcpd, id)
      assert {:ok, %{status: :waiting}} = Mcpd.resume_run(mcpd, id)
      {:ok, _} = Mcpd.publish_event(mcpd, "back", id, %{desk: 2})

      assert {:ok, %{output: %{"desk" => 2}}} =
               Mcpd.watch_run(mcpd, id)
    end
  end

  defp items({:ok, %Page{items: items}}), do: items
  defp lines({:ok, parts}), do: parts |> Enum.join() |> String.split(["\r\n", "\n"], trim: true)

  defp pages(list, field, cursor \\ nil) do
    {:ok, page} = list.(sort: :time, limit: 2, cursor: cursor)
    rest = if page.next_cursor, do: pages(list, field, page.next_cursor), else: []
    [Enum.map(page.items, &Map.fetch!(&1, field)) | rest]
  end

  defp finish(mcpd, {:ok, %{run_id: id}}) do
    {:ok, run} = Mcpd.get_run(mcpd, id, wait_ms: 30_000)
    run
  end
end
