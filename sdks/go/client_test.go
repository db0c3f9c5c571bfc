package mcpd_test

import (
	"bytes"
	"context"
	"errors"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"mcpd.dev/mcpd"
)

func TestNothingIsNeededToRecord(t *testing.T) {
	for _, m := range []*mcpd.Client{nil, {}} {
		var none context.Context
		ctx, span := m.Start(none, "s", nil, mcpd.WithInput(math.NaN()), mcpd.WithSpanCapturePayloads(true))
		equal(t, len(span.TraceID()), 32)
		for _, span := range []*mcpd.Span{span, nil} {
			span.SetOutput("out")
			span.SetTokens(1, 1)
			span.SetAttributes(object{"a": 1})
			span.RecordError(errors.New("failed"))
			span.Event("event", nil)
			span.Child(ctx, "child")
			span.End()
		}
		m.Log(ctx, mcpd.LogLevelInfo, "log", nil)
		m.Metric(ctx, "metric", 1, mcpd.MetricKindGauge)
		m.Score(ctx, mcpd.Target{}, "score", 1, 0, 1)
		m.Feedback(ctx, mcpd.Target{}, mcpd.FeedbackKindThumbs, "down")
		m.Record(mcpd.SpanData{})
		succeed(t, errors.Join(m.Flush(ctx), m.Shutdown(ctx)))
		equal(t, m.Stats(), mcpd.Stats{})
		_, err := m.GetTrace(ctx, span.TraceID())
		equal(t, err, mcpd.ErrNoClient)
	}
}

func TestMalformedSignalsAreRejected(t *testing.T) {
	record(t, func(ctx context.Context, m *mcpd.Client) {
		m.Log(ctx, "loud", "log", nil)
		m.Metric(ctx, "metric", math.Inf(1), mcpd.MetricKindCounter)
		m.Score(ctx, mcpd.Target{}, "no span", 1, 0, 1)
		m.Feedback(ctx, mcpd.TraceTarget("nonsense"), mcpd.FeedbackKindThumbs, "up")
		m.Record(mcpd.SpanData{Name: "no ids"})
		equal(t, m.Stats(), mcpd.Stats{Rejected: 5, Capacity: 10_000})
	})
}

func TestConcurrentRecordsAddUp(t *testing.T) {
	sink := record(t, func(ctx context.Context, m *mcpd.Client) {
		ctx, shared := m.Start(ctx, "shared")
		defer shared.End()
		var wg sync.WaitGroup
		for g := 0; g < 8; g++ {
			wg.Add(1)
			go func() {
				defer wg.Done()
				for i := 0; i < 200; i++ {
					shared.SetAttributes(object{"i": i})
					_, span := m.Start(ctx, "child")
					span.End()
					if i%50 == 0 {
						equal(t, m.Flush(ctx), nil)
					}
				}
			}()
		}
		wg.Wait()
	}, mcpd.WithMaxBatch(7))
	ended := map[string]int{}
	for _, span := range sink.Spans() {
		if span.EndTime != nil {
			ended[span.SpanID]++
			equal(t, ended[span.SpanID], 1)
		}
	}
	equal(t, len(ended), 8*200+1)
}

func TestShutdownOutlivesItsContext(t *testing.T) {
	var out bytes.Buffer
	m := newClient(t, mcpd.WithSink(mcpd.NewConsoleSink(&out)))
	ctx, cancel := context.WithCancel(context.Background())
	m.Log(ctx, mcpd.LogLevelInfo, "last words", nil)
	cancel()
	succeed(t, m.Shutdown(ctx))
	equal(t, strings.HasPrefix(out.String(), `{"signal":"log",`), true)
}

func TestShutdownGivesUpOnAStuckSink(t *testing.T) {
	stuck := make(chan struct{})
	defer close(stuck)
	m := newClient(t, mcpd.WithTimeout(20*time.Millisecond),
		mcpd.WithSink(mcpd.SinkFunc(func(context.Context, *mcpd.Batch) error { <-stuck; return nil })))
	ctx := testContext(t)
	m.Log(ctx, mcpd.LogLevelInfo, "before", nil)
	equal(t, errors.Is(m.Shutdown(ctx), context.DeadlineExceeded), true)
	m.Log(ctx, mcpd.LogLevelInfo, "after", nil)
	equal(t, m.Stats(), mcpd.Stats{Failed: 1, Dropped: 1, Capacity: 10_000})
}

func TestASinkMayReturnATypedNil(t *testing.T) {
	ctx := testContext(t)
	m := newClient(t, mcpd.WithSink(mcpd.SinkFunc(func(context.Context, *mcpd.Batch) error { return (*net.OpError)(nil) })))
	m.Log(ctx, mcpd.LogLevelInfo, "log", nil)
	equal(t, m.Flush(ctx) != nil, true)
	equal(t, m.Stats(), mcpd.Stats{Failed: 1, Capacity: 10_000})
}

func TestARecordLargerThanTheQueueIsDroppedAlone(t *testing.T) {
	record(t, func(ctx context.Context, m *mcpd.Client) {
		m.Log(ctx, mcpd.LogLevelInfo, "kept", nil)
		m.Metric(ctx, strings.Repeat("x", 64<<20), 1, mcpd.MetricKindGauge)
		equal(t, m.Stats(), mcpd.Stats{Queued: 1, Dropped: 1, Capacity: 10_000})
	})
}

func TestAbandonedClientsShareConnections(t *testing.T) {
	const clients = 1000
	var connections atomic.Int64
	batches := make(chan struct{}, clients)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"accepted":1}`))
		batches <- struct{}{}
	}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	ctx, before := testContext(t), runtime.NumGoroutine()
	for i := 0; i < clients; i++ {
		mcpd.New(mcpd.WithEndpoint(server.URL), mcpd.WithFlushInterval(10*time.Millisecond)).Start(ctx, "s")
	}
	eventually(t, func() bool { return len(batches) == clients && runtime.NumGoroutine() < before+20 })
	// On a busy machine, net/http replaces a connection now and then.
	if n := connections.Load(); n > 32 {
		t.Errorf("%d connections were made", n)
	}
}
