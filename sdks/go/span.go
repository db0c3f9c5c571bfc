package mcpd

import (
	"context"
	"slices"
	"sync"
	"time"
)

// A Span is an operation being timed. Changes after its end are ignored, and
// the methods of a nil *Span do nothing.
type Span struct {
	// These are fixed once the span has started.
	spanContext
	client         *Client
	parent         spanID
	externalParent string
	name           string
	kind           SpanKind
	entity         *Entity
	start          time.Time
	recording      bool
	captures       bool
	initial        struct{ input, output any } // from options, until it is known whether to capture them

	mu                    sync.Mutex
	queuedAt              position
	ended                 bool
	reported              bool // its usage is part of a step's report
	duration              time.Duration
	status                Status
	input, output         payload
	metadata, attributes  object
	tags                  []string
	session, thread, user string
	model, provider       string
	responseID            string
	parameters            *ModelParameters
	usage                 *TokenUsage
	failure               *SpanError
}

// Start opens a span under the active one, or a new trace if ctx has none. The
// returned context has it active. End it with a deferred [Span.End].
func (c *Client) Start(ctx context.Context, name string, options ...SpanOption) (context.Context, *Span) {
	return c.open(ctx, SpanFromContext(ctx), name, options)
}

// Trace is like [Client.Start], but begins a new trace whatever ctx holds.
func (c *Client) Trace(ctx context.Context, name string, options ...SpanOption) (context.Context, *Span) {
	return c.open(ctx, nil, name, options)
}

// Child is like [Client.Start], with s as the parent whatever ctx holds.
func (s *Span) Child(ctx context.Context, name string, options ...SpanOption) (context.Context, *Span) {
	var c *Client
	if s != nil {
		c = s.client
	}
	return c.open(ctx, s, name, options)
}

// Event records a moment: a child of kind event with no duration.
func (s *Span) Event(name string, attributes map[string]any) {
	if s == nil {
		return
	}
	event := s.client.newSpan(s, name, []SpanOption{WithSpanKind(SpanKindEvent), WithAttributes(attributes)})
	event.finish("", 0)
}

func (c *Client) open(ctx context.Context, parent *Span, name string, options []SpanOption) (context.Context, *Span) {
	s := c.newSpan(parent, name, options)
	if s.recording {
		s.queuedAt = c.queue.put(entry{runningSpan{s}, s.size()}, 0)
	}
	return ContextWithSpan(ctx, s), s
}

func (c *Client) newSpan(parent *Span, name string, options []SpanOption) *Span {
	s := &Span{client: c, name: name, kind: SpanKindGeneric, start: time.Now()}
	if parent != nil {
		s.spanContext, s.parent = parent.spanContext, parent.id
	} else {
		s.trace = newTraceID()
		s.sampled = c.absent() || s.trace.sampledAt(c.sampleRate)
	}
	s.id = newSpanID()
	s.recording = s.sampled && c.recording()
	s.captures = s.recording && c.capturePayloads
	apply(s, options)
	if s.captures {
		s.input, s.output = c.capture(s.initial.input), c.capture(s.initial.output)
	}
	s.initial.input, s.initial.output = nil, nil
	if s.tally != nil {
		s.tally = s.tally.child(s.kind)
	}
	return s
}

// TraceID returns the trace's id, as 32 hex digits.
func (s *Span) TraceID() string {
	if s == nil {
		return ""
	}
	return s.trace.String()
}

// SpanID returns the span's id, as 16 hex digits.
func (s *Span) SpanID() string {
	if s == nil {
		return ""
	}
	return s.id.String()
}

// Traceparent returns the W3C value that makes s the parent of a span elsewhere.
func (s *Span) Traceparent() string {
	if s == nil {
		return ""
	}
	return s.traceparent()
}

// Sampled reports whether the span's trace is kept.
func (s *Span) Sampled() bool { return s != nil && s.sampled }

// End closes the span; only the first call counts. When it is deferred
// directly, it records a panic under way and lets that continue.
func (s *Span) End() {
	if s == nil {
		return
	}
	if p := recover(); p != nil {
		defer panic(p)
		s.RecordError(panicError{p, Stack()})
	}
	s.finish("", time.Since(s.start))
}

// EndWithStatus closes the span with the given status.
func (s *Span) EndWithStatus(status Status) {
	if s != nil {
		s.finish(status, time.Since(s.start))
	}
}

func (s *Span) finish(status Status, duration time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended {
		return
	}
	s.ended, s.duration = true, duration
	if status != "" {
		s.status = status
	}
	if s.status == "" || s.status == StatusRunning {
		s.status = StatusOK
	}
	if s.tally != nil {
		s.reported = s.tally.report(s)
	}
	if s.recording {
		s.client.queue.put(entry{endedSpan{s}, s.size()}, s.queuedAt)
	}
}

func (s *Span) size() int {
	n := recordOverhead + len(s.name) + s.input.size() + s.output.size() + s.metadata.size + s.attributes.size +
		len(s.externalParent) + len(s.session) + len(s.thread) + len(s.user) + len(s.model) + len(s.provider) +
		len(s.responseID)
	for _, tag := range s.tags {
		n += len(tag)
	}
	if s.failure != nil {
		n += len(s.failure.Message) + len(s.failure.Stack)
	}
	return n
}

// A span is queued as running, and again as ended.
type (
	runningSpan struct{ *Span }
	endedSpan   struct{ *Span }
)

func (s runningSpan) addTo(b *Batch) { b.Spans = append(b.Spans, s.data()) }

func (s endedSpan) addTo(b *Batch) {
	data := s.data()
	data.Status, data.EndTime = s.status, Ptr(data.StartTime.Add(s.duration))
	if s.reported {
		data.RunID, data.StepID = s.tally.ledger.runID, s.tally.ledger.stepID
	}
	b.Spans = append(b.Spans, data)
}

// data returns the wire form of the span while it runs.
func (s *Span) data() SpanData {
	s.mu.Lock()
	data := SpanData{
		TraceID:              s.trace.String(),
		SpanID:               s.id.String(),
		ParentSpanID:         s.parent.String(),
		ExternalParentSpanID: s.externalParent,
		Name:                 s.name,
		Kind:                 s.kind,
		Status:               StatusRunning,
		StartTime:            s.start.UTC(),
		Tags:                 slices.Clone(s.tags),
		SessionID:            s.session,
		ThreadID:             s.thread,
		UserID:               s.user,
		Entity:               s.entity,
		Model:                s.model,
		Provider:             s.provider,
		ResponseID:           s.responseID,
		ModelParameters:      s.parameters,
		Usage:                s.usage,
		Error:                s.failure,
	}
	input, output, metadata, attributes := s.input, s.output, s.metadata.clone(), s.attributes.clone()
	s.mu.Unlock()
	// Encoding is slow, and the span's owner must not wait for it.
	data.Input, data.Output = input.json(), output.json()
	data.Metadata, data.Attributes = metadata.json(), attributes.json()
	return data
}
