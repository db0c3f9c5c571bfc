package mcpd_test

import (
	"context"
	"encoding/csv"
	"errors"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"mcpd.dev/mcpd"
)

// must returns a call's reply. It panics, since it cannot take both a call's results and t.
func must[T any](reply T, err error) T {
	if err != nil {
		panic(err)
	}
	return reply
}

func each[T, F any](items []T, field func(T) F) (fields []F) {
	for _, item := range items {
		fields = append(fields, field(item))
	}
	return fields
}

// pages follows a list to its end, and returns a field of each page's items.
func pages[T any](list func(cursor string) (*mcpd.Page[T], error), field func(T) string) (all [][]string) {
	for cursor := ""; ; {
		page := must(list(cursor))
		all = append(all, each(page.Items, field))
		if cursor = page.NextCursor; cursor == "" {
			return all
		}
	}
}

func refused(t *testing.T, err error, status int) {
	t.Helper()
	var refusal *mcpd.APIError
	if !errors.As(err, &refusal) || refusal.Status != status {
		t.Errorf("got %v, want a %d", err, status)
	}
}

func TestListsAndAnalytics(t *testing.T) {
	ctx := testContext(t)
	m := newClient(t, mcpd.WithEndpoint(startDaemon(t)), mcpd.WithProject("kitchen"))
	const table = "table 4/b" // needs escaping in a path
	var spans []*mcpd.Span
	for i, dish := range []string{"soup", "roast", "tart"} {
		ctx, span := m.Trace(ctx, dish, mcpd.WithSession(table), mcpd.WithUser("al"), mcpd.WithInput(dish+", please"),
			mcpd.WithSpanKind(mcpd.SpanKindModelGeneration), mcpd.WithModel("acme/large", ""), mcpd.WithTokens(1_000_000, 0))
		m.Log(ctx, mcpd.LogLevelInfo, dish, object{"course": i})
		m.Metric(ctx, dish, float64(i), mcpd.MetricKindGauge)
		m.Score(ctx, mcpd.Target{}, dish, 1, 0, 1)
		m.Feedback(ctx, mcpd.Target{}, mcpd.FeedbackKindThumbs, "up", mcpd.FeedbackComment(dish))
		if dish == "roast" {
			span.RecordError(errors.New("burnt"), mcpd.ErrorKind("Oven"))
		}
		span.End()
		spans = append(spans, span)
	}
	succeed(t, m.Flush(ctx))

	newestFirst := [][]string{{"tart", "roast"}, {"soup"}}
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Trace], error) {
		return m.ListTraces(ctx, &mcpd.ListTracesParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Trace) string { return r.Name }), newestFirst)
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.SpanData], error) {
		return m.ListSpans(ctx, &mcpd.ListSpansParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.SpanData) string { return r.Name }), newestFirst)
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Log], error) {
		return m.ListLogs(ctx, &mcpd.ListLogsParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Log) string { return r.Message }), newestFirst)
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Metric], error) {
		return m.ListMetrics(ctx, &mcpd.ListMetricsParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Metric) string { return r.Name }), newestFirst)
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Score], error) {
		return m.ListScores(ctx, &mcpd.ListScoresParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Score) string { return r.ScorerID }), newestFirst)
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Feedback], error) {
		return m.ListFeedback(ctx, &mcpd.ListFeedbackParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Feedback) string { return r.Comment }), newestFirst)

	soup := spans[0]
	equalJSON(t, must(m.GetSpan(ctx, soup.TraceID(), soup.SpanID())).Input, `"soup, please"`)
	equal(t, must(m.GetTraceWith(ctx, soup.TraceID(), &mcpd.GetTraceParams{Payloads: mcpd.Ptr(false)})).Spans[0].Input, nil)

	session := must(m.ListSessions(ctx, nil)).Items[0]
	equal(t, []any{session.SessionID, session.TraceCount, session.ErrorCount}, []any{table, int64(3), int64(1)})
	first := must(m.GetSession(ctx, table, &mcpd.GetSessionParams{Limit: 2}))
	rest := must(m.GetSession(ctx, table, &mcpd.GetSessionParams{Cursor: first.NextCursor}))
	equal(t, each(append(first.Turns, rest.Turns...), func(turn mcpd.Turn) string { return turn.Input }),
		[]string{"soup, please", "roast, please", "tart, please"})
	user := must(m.ListUsers(ctx, nil)).Items[0]
	equal(t, []any{user.UserID, user.InputTokens}, []any{"al", uint64(3_000_000)})
	failure := must(m.ListErrors(ctx, nil)).Items[0]
	equal(t, []string{failure.Kind, failure.Message, failure.SpanName}, []string{"Oven", "burnt", "roast"})
	equal(t, must(m.ListFacets(ctx, &mcpd.ListFacetsParams{Field: "model"})).Items, []mcpd.Facet{{Value: "acme/large", Count: 3}})
	equal(t, slices.ContainsFunc(must(m.ListProjects(ctx)).Items, func(p mcpd.Project) bool { return p.Name == "kitchen" }), true)

	must(m.SetPrice(ctx, "acme/large", mcpd.NewPrice{InputPerMillion: mcpd.Ptr(2.0), OutputPerMillion: mcpd.Ptr(0.0), EffectiveFrom: "2020-01-01"}))
	equal(t, each(must(m.ListPrices(ctx)).Items, func(p mcpd.Price) string { return p.Model }), []string{"acme/large"})
	price := must(m.GetPrice(ctx, "acme/large", nil))
	equal(t, []any{price.PriceSource, price.InputPerMillion}, []any{mcpd.PriceSourceProject, 2.0})
	equal(t, *must(m.Reprice(ctx, mcpd.RepriceRequest{})), mcpd.RepriceReply{SpansChanged: 3, TracesChanged: 3})

	comparison := must(m.AnalyticsCompare(ctx, &mcpd.AnalyticsCompareParams{AQ: "status:error", BQ: "status:ok"}))
	equal(t, []any{comparison.A.TraceCount, comparison.B.TraceCount, comparison.CostChange}, []any{int64(1), int64(2), 2.0})
	var traces int64
	hourAgo := time.Now().Add(-time.Hour).Format(time.RFC3339)
	series := must(m.AnalyticsTimeseries(ctx, &mcpd.AnalyticsTimeseriesParams{From: hourAgo, BucketMs: 600_000}))
	for _, bucket := range series.Buckets {
		traces += bucket.TraceCount
	}
	equal(t, []int64{series.BucketMs, traces}, []int64{600_000, 3})

	export := must(m.Export(ctx, &mcpd.ExportParams{Format: "csv", Q: "status:error"}))
	defer export.Close()
	rows := must(csv.NewReader(export).ReadAll())
	equal(t, []any{len(rows), rows[1][slices.Index(rows[0], "name")]}, []any{2, "roast"})

	batch := mcpd.Batch{IdempotencyKey: "once", Logs: []mcpd.Log{{Time: time.Now(), Level: mcpd.LogLevelWarn, Message: "by hand"}}}
	equal(t, must(m.Ingest(ctx, batch, nil)).Accepted, 1)
	equal(t, must(m.Ingest(ctx, batch, nil)).Duplicate, true)
}

func TestSchedules(t *testing.T) {
	ctx, m := testContext(t), newClient(t, mcpd.WithEndpoint(startDaemon(t)))
	version := must(m.RegisterWorkflow(ctx, "stock", mcpd.NewWorkflow("stock").Step("count", nil))).Version
	equal(t, must(m.GetWorkflow(ctx, "stock", &mcpd.GetWorkflowParams{Version: version})).UnservedSteps, []string{"count"})
	equal(t, must(m.ListWorkflows(ctx, nil)).Items[0].Version, version)

	for _, id := range []string{"cellar", "pantry"} {
		must(m.SetSchedule(ctx, id, mcpd.NewSchedule{
			Workflow: "stock", Cron: "30 9 29 2 *", Timezone: "Asia/Tokyo", Overlap: mcpd.OverlapQueue, Input: object{"room": id},
		}))
	}
	schedule := must(m.GetSchedule(ctx, "pantry"))
	equalJSON(t, schedule.Input, `{"room":"pantry"}`)
	equal(t, schedule.Overlap, mcpd.OverlapQueue)
	equal(t, schedule.NextFireTimes[0].UTC().Format("Jan 2 15:04"), "Feb 29 00:30")
	equal(t, pages(func(cursor string) (*mcpd.Page[mcpd.Schedule], error) {
		return m.ListSchedules(ctx, &mcpd.ListSchedulesParams{Limit: 1, Cursor: cursor})
	}, func(s mcpd.Schedule) string { return s.ID }), [][]string{{"cellar"}, {"pantry"}})

	equal(t, must(m.PauseSchedule(ctx, "pantry")).Paused, true)
	equal(t, must(m.ResumeSchedule(ctx, "pantry")).Paused, false)
	succeed(t, m.DeleteSchedule(ctx, "pantry"))
	_, err := m.GetSchedule(ctx, "pantry")
	refused(t, err, http.StatusNotFound)
}

func TestRetryAndFork(t *testing.T) {
	ctx, m := testContext(t), newClient(t, mcpd.WithEndpoint(startDaemon(t)))
	var mixes, bakes atomic.Int64
	worker := mcpd.NewWorker(m, mcpd.NewWorkflow("cake").
		Step("mix", func(context.Context, *mcpd.StepContext) (any, error) { return mixes.Add(1), nil }).
		Step("bake", func(context.Context, *mcpd.StepContext) (any, error) {
			if bakes.Add(1) == 1 {
				return nil, errors.New("cold oven")
			}
			return bakes.Load(), nil
		}).
		Output("${steps.bake.output}"))
	succeed(t, worker.Start(ctx))
	defer func() { succeed(t, worker.Shutdown(ctx)) }()

	id := must(m.StartRun(ctx, mcpd.StartRunRequest{Workflow: "cake"})).RunID
	equal(t, must(m.WaitRun(ctx, id)).Status, mcpd.RunStatusFailed)
	equal(t, must(m.GetStep(ctx, id, "bake")).Error.Message, "cold oven")
	equal(t, must(m.ListWorkers(ctx)).Items[0].Workflows[0].Name, "cake")
	must(m.RetryRun(ctx, id))
	equalJSON(t, must(m.WaitRun(ctx, id)).Output, "2")

	again := mcpd.ForkRequest{FromStep: "bake", IdempotencyKey: "once"}
	fork := must(m.WaitRun(ctx, must(m.ForkRun(ctx, id, again)).RunID))
	equal(t, must(m.ForkRun(ctx, id, again)).RunID, fork.RunID)
	equal(t, []any{fork.ForkedFrom, string(fork.Output), mixes.Load()}, []any{id, "3", int64(1)})
	steps := must(m.CompareRuns(ctx, id, &mcpd.CompareRunsParams{With: fork.RunID})).Steps
	equal(t, each(steps, func(s mcpd.StepComparison) bool { return s.SameOutput }), []bool{true, false})
}

func TestPauseAndBulkActions(t *testing.T) {
	ctx, m := testContext(t), newClient(t, mcpd.WithEndpoint(startDaemon(t)))
	must(m.RegisterWorkflow(ctx, "dough", mcpd.NewWorkflow("dough").Sleep("rise", time.Hour)))
	var ids []string
	for i := 0; i < 3; i++ {
		ids = append(ids, must(m.StartRun(ctx, mcpd.StartRunRequest{Workflow: "dough"})).RunID)
	}
	listed := pages(func(cursor string) (*mcpd.Page[mcpd.Run], error) {
		return m.ListRuns(ctx, &mcpd.ListRunsParams{Limit: 2, Cursor: cursor})
	}, func(r mcpd.Run) string { return r.RunID })
	equal(t, listed, [][]string{{ids[2], ids[1]}, {ids[0]}})

	equal(t, must(m.PauseRun(ctx, ids[0])).Status, mcpd.RunStatusPaused)
	equal(t, must(m.PauseRun(ctx, ids[1])).Status, mcpd.RunStatusPaused)
	equal(t, must(m.ResumeRun(ctx, ids[1], mcpd.ResumeRequest{})).Status, mcpd.RunStatusWaiting)

	cancel := mcpd.BulkRequest{Action: mcpd.BulkActionCancel, Q: "status:waiting", DryRun: mcpd.Ptr(true)}
	equalJSON(t, must(m.ActInBulk(ctx, cancel)), `{"count":2,"changed":0,"refusals":[]}`)
	cancel.DryRun = nil
	equalJSON(t, must(m.ActInBulk(ctx, cancel)), `{"count":2,"changed":2,"refusals":[]}`)
	equal(t, each(ids, func(id string) mcpd.RunStatus { return must(m.GetRun(ctx, id, nil)).Status }),
		[]mcpd.RunStatus{mcpd.RunStatusPaused, mcpd.RunStatusCancelled, mcpd.RunStatusCancelled})
	_, err := m.PauseRun(ctx, ids[2])
	refused(t, err, http.StatusConflict)
}

func TestResolveStep(t *testing.T) {
	ctx, m := testContext(t), newClient(t, mcpd.WithEndpoint(startDaemon(t)))
	must(m.RegisterWorkflow(ctx, "bill", mcpd.NewWorkflow("bill").Step("charge", nil, mcpd.AtMostOnce()).Output("${steps.charge.output}")))
	id := must(m.StartRun(ctx, mcpd.StartRunRequest{Workflow: "bill"})).RunID
	poll := mcpd.PollRequest{WorkerID: "till", Workflows: []mcpd.Served{{Name: "bill"}}, WaitMs: mcpd.Ptr[int64](30_000)}
	lease := must(m.PollLeases(ctx, poll)).Leases[0]
	must(m.HeartbeatLease(ctx, lease.LeaseID, mcpd.HeartbeatRequest{}))
	must(m.ReleaseLease(ctx, lease.LeaseID, mcpd.ReleaseRequest{Started: mcpd.Ptr(true)}))
	equal(t, must(m.GetStep(ctx, id, "charge")).Status, mcpd.StepStatusOutcomeUnknown)

	must(m.ResolveStep(ctx, id, "charge", mcpd.ResolveRequest{Action: mcpd.ResolveActionComplete, Output: "paid"}))
	equalJSON(t, must(m.WaitRun(ctx, id)).Output, `"paid"`)
}
