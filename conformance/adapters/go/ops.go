package main

import (
	"context"
	"encoding/json"
	"log"
	"runtime"
	"strconv"
	"strings"
	"time"

	"mcpd.dev/mcpd"
)

func ms(n int) time.Duration { return time.Duration(n) * time.Millisecond }

func (a *adapter) do(ctx context.Context, c command) (any, error) {
	m := a.client
	switch c.Op {
	case "new":
		a.client = mcpd.New(append(c.Config.options(), a.sink(c.Sink))...)
	case "abandon":
		for i := 0; i < c.Count; i++ {
			_, span := mcpd.New(c.Config.options()...).Trace(ctx, strconv.Itoa(i))
			span.End()
		}
		return true, nil
	case "absent":
		a.client = nil
	case "span":
		return a.span(ctx, c)
	case "start":
		_, span := a.start(ctx, c)
		a.mu.Lock()
		defer a.mu.Unlock()
		a.handles[string(c.Handle)] = span
		return object{"trace_id": span.TraceID(), "span_id": span.SpanID()}, nil
	case "end":
		a.mu.Lock()
		defer a.mu.Unlock()
		a.handles[string(c.Handle)].End()
	case "spans":
		for i := 0; i < c.Count; i++ {
			_, span := m.Trace(ctx, strconv.Itoa(i), mcpd.WithInput(strings.Repeat("x", c.Bytes)))
			span.End()
		}
	case "awkward":
		a.awkward(ctx, c.Kind)
		return true, nil
	case "event":
		mcpd.SpanFromContext(ctx).Event(c.Name, nil)
	case "log":
		m.Log(ctx, c.Level, c.Message, nil)
	case "metric":
		m.Metric(ctx, c.Name, number(c.Value), mcpd.MetricKind(c.Kind))
	case "score":
		m.Score(ctx, mcpd.Target{}, c.ScorerID, number(c.Value), c.Min, c.Max)
	case "feedback":
		m.Feedback(ctx, mcpd.Target{}, mcpd.FeedbackKind(c.Kind), c.Value)
	case "record":
		m.Record(c.Span)
	case "sleep":
		return nil, a.sleep(ctx, ms(c.Ms))
	case "block":
		time.Sleep(ms(c.Ms))
	case "flush":
		_ = m.Flush(ctx)
	case "shutdown":
		_ = m.Shutdown(ctx)
	case "stats":
		return m.Stats(), nil
	case "recorded":
		names := []string{}
		for _, span := range a.recorded.Spans() {
			names = append(names, span.Name)
		}
		return names, nil
	case "tasks":
		runtime.GC()
		return runtime.NumGoroutine(), nil
	case "memory":
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc + stats.StackInuse, nil
	default:
		return a.doAPI(ctx, c)
	}
	return nil, nil
}

func (a *adapter) doAPI(ctx context.Context, c command) (any, error) {
	m := a.client
	switch c.Op {
	case "get_trace":
		return m.GetTrace(ctx, c.TraceID, c.Include...)
	case "list_traces":
		return m.ListTraces(ctx, &mcpd.ListTracesParams{Q: c.Q})
	case "analytics_summary":
		return m.AnalyticsSummary(ctx, time.Now().Add(-time.Hour), time.Now(), c.GroupBy)
	case "start_run":
		return m.StartRun(ctx, mcpd.StartRunRequest{Workflow: c.Workflow, Input: optional(c.Input)})
	case "get_run":
		return m.GetRun(ctx, c.RunID, nil)
	case "cancel_run":
		return m.CancelRun(ctx, c.RunID)
	case "publish_event":
		return m.PublishEvent(ctx, mcpd.PublishEventRequest{Name: c.Name, Key: optional(c.Key), Payload: optional(c.Payload)})
	case "watch_run":
		var types []mcpd.HistoryType
		err := m.WatchRun(ctx, c.RunID, func(entry mcpd.HistoryEntry) error {
			types = append(types, entry.Type)
			return nil
		})
		return types, err
	case "register_everything":
		registered, err := m.RegisterWorkflow(ctx, "everything", everything())
		if err != nil {
			return nil, err
		}
		return registered.Version, nil
	}
	return a.doWorker(ctx, c)
}

func number(value json.RawMessage) float64 {
	x, err := strconv.ParseFloat(string(value), 64)
	if err != nil {
		log.Fatal(err)
	}
	return x
}

func (a *adapter) sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		a.mu.Lock()
		defer a.mu.Unlock()
		a.interrupted++
		return ctx.Err()
	}
}

func (a *adapter) sink(name string) mcpd.Option {
	switch name {
	case "recording":
		a.recorded = mcpd.NewRecordingSink()
		return mcpd.WithSink(a.recorded)
	case "console":
		return mcpd.WithSink(&mcpd.ConsoleSink{})
	case "throwing":
		return mcpd.WithSink(mcpd.SinkFunc(func(context.Context, *mcpd.Batch) error { panic("the sink threw") }))
	}
	return nil
}

type settings struct {
	Endpoint, Project, Environment *string
	APIKey                         *string `json:"api_key"`
	ServiceName                    string  `json:"service_name"`
	ServiceVersion                 string  `json:"service_version"`
	Enabled                        *bool
	CapturePayloads                *bool          `json:"capture_payloads"`
	LogLevel                       *mcpd.LogLevel `json:"log_level"`
	SampleRate                     *float64       `json:"sample_rate"`
	MaxQueue                       *int           `json:"max_queue"`
	MaxBatch                       *int           `json:"max_batch"`
	FlushIntervalMs                *int           `json:"flush_interval_ms"`
	TimeoutMs                      *int           `json:"timeout_ms"`
}

func (s settings) options() []mcpd.Option {
	return []mcpd.Option{
		given(s.Endpoint, mcpd.WithEndpoint),
		given(s.Project, mcpd.WithProject),
		given(s.Environment, mcpd.WithEnvironment),
		given(s.APIKey, mcpd.WithAPIKey),
		mcpd.WithService(s.ServiceName, s.ServiceVersion),
		given(s.Enabled, mcpd.WithEnabled),
		given(s.CapturePayloads, mcpd.WithCapturePayloads),
		given(s.LogLevel, mcpd.WithLogLevel),
		given(s.SampleRate, mcpd.WithSampleRate),
		given(s.MaxQueue, mcpd.WithMaxQueue),
		given(s.MaxBatch, mcpd.WithMaxBatch),
		given(duration(s.FlushIntervalMs), mcpd.WithFlushInterval),
		given(duration(s.TimeoutMs), mcpd.WithTimeout),
	}
}

// given returns the option for a value, or the nil one if it is absent.
func given[T, O any](value *T, option func(T) O) (none O) {
	if value == nil {
		return none
	}
	return option(*value)
}

func duration(millis *int) *time.Duration {
	return given(millis, func(n int) *time.Duration { return mcpd.Ptr(ms(n)) })
}
