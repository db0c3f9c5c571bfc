package mcpd

import (
	"slices"
	"sync"
	"time"
)

func overrideCount(_, b uint64) uint64 { return b }
func addCount(a, b uint64) uint64      { return a + b }

// combineUsage returns a new usage, with join applied to the counts that both
// have. Either may be nil. The result shares no memory with them.
func combineUsage(a, b *TokenUsage, join func(a, b uint64) uint64) *TokenUsage {
	count := func(x, y *uint64) *uint64 {
		switch {
		case x == nil:
			return clonePtr(y)
		case y == nil:
			return clonePtr(x)
		}
		return Ptr(join(*x, *y))
	}
	return combine(a, b, func(a, b TokenUsage) TokenUsage {
		return TokenUsage{
			InputTokens:  count(a.InputTokens, b.InputTokens),
			OutputTokens: count(a.OutputTokens, b.OutputTokens),
			InputDetails: combine(a.InputDetails, b.InputDetails, func(a, b InputTokenDetails) InputTokenDetails {
				return InputTokenDetails{
					CacheRead:    count(a.CacheRead, b.CacheRead),
					CacheWrite:   count(a.CacheWrite, b.CacheWrite),
					CacheWrite1h: count(a.CacheWrite1h, b.CacheWrite1h),
					Audio:        count(a.Audio, b.Audio),
					Image:        count(a.Image, b.Image),
				}
			}),
			OutputDetails: combine(a.OutputDetails, b.OutputDetails, func(a, b OutputTokenDetails) OutputTokenDetails {
				return OutputTokenDetails{
					Reasoning: count(a.Reasoning, b.Reasoning),
					Audio:     count(a.Audio, b.Audio),
					Image:     count(a.Image, b.Image),
				}
			}),
		}
	})
}

// combine joins two optional values. It is nil only if both are.
func combine[T any](a, b *T, join func(a, b T) T) *T {
	if a == nil && b == nil {
		return nil
	}
	return Ptr(join(valueOf(a), valueOf(b)))
}

func valueOf[T any](p *T) (v T) {
	if p != nil {
		v = *p
	}
	return v
}

// maxCalls is the most calls that the daemon takes in a report.
const maxCalls = 10_000

// A ledger collects what one attempt of a step has spent.
type ledger struct {
	runID, stepID string
	changed       chan struct{} // asks for a heartbeat

	mu              sync.Mutex
	closed          bool
	spenders        []*tally
	responses       map[string]*tally // by id, the call that counts for the latest
	model, provider string            // the last seen

	// What the body set on the step itself.
	ownModel, ownProvider string
	ownUsage              *TokenUsage
}

// A tally is a span's place in the tree under a step, which decides whether its
// usage is its own or repeats that of its descendants.
type tally struct {
	ledger *ledger
	parent *tally
	kind   SpanKind

	// These are guarded by the ledger's lock.
	call       ModelCall
	usageBelow bool
	wraps      bool // there is usage below with no tool in between
	isCopy     bool // another span has the same response
	start, end time.Time
}

func (t *tally) child(kind SpanKind) *tally { return &tally{ledger: t.ledger, parent: t, kind: kind} }

// counts follows the daemon's rules for a trace: a model call counts unless it
// wraps another, and any other span only if nothing below it has usage.
func (t *tally) counts() bool {
	if t.isModelCall() {
		return !t.wraps && !t.isCopy
	}
	return !t.usageBelow
}

func (t *tally) isModelCall() bool {
	return t.kind == SpanKindModelGeneration || t.kind == SpanKindEmbedding || t.kind == SpanKindGeneric && t.call.Model != ""
}

// claimResponse marks the earlier of two overlapping calls with one id as a
// copy. The id alone proves nothing, since caches and local servers repeat them.
func (l *ledger) claimResponse(id string, t *tally) {
	if other := l.responses[id]; other != nil && other.end.After(t.start) {
		if other.start.After(t.start) {
			t.isCopy = true
			return
		}
		other.isCopy = true
	}
	if l.responses == nil {
		l.responses = map[string]*tally{}
	}
	l.responses[id] = t
}

// report enters a span that has ended, and says whether the step's report covers it.
func (t *tally) report(s *Span) bool {
	l, model, provider, usage := t.ledger, s.model, s.provider, s.usage
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return false
	}
	if model != "" {
		l.model, l.provider = model, provider
	}
	if valueOf(usage) == (TokenUsage{}) {
		return false
	}
	t.call = ModelCall{Model: model, Provider: provider, Usage: *usage}
	t.start, t.end = s.start, s.start.Add(s.duration)
	if s.responseID != "" && t.isModelCall() && !t.wraps {
		l.claimResponse(s.responseID, t)
	}
	l.spenders = append(l.spenders, t)
	direct := true
	for above := t.parent; above != nil; above = above.parent {
		above.usageBelow = true
		above.wraps = above.wraps || direct
		direct = direct && above.kind != SpanKindToolCall && above.kind != SpanKindMCPToolCall
	}
	l.notify()
	return true
}

func (l *ledger) notify() {
	select {
	case l.changed <- struct{}{}:
	default:
	}
}

// close returns the final spending. Spans that end later count in the trace by themselves.
func (l *ledger) close() HeartbeatRequest {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	return l.spending()
}

func (l *ledger) isClosed() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.closed
}

// spending returns the totals so far.
func (l *ledger) spending() HeartbeatRequest {
	l.mu.Lock()
	defer l.mu.Unlock()
	report := HeartbeatRequest{Model: l.model, Provider: l.provider}
	if l.ownModel != "" {
		report.Model, report.Provider = l.ownModel, l.ownProvider
	}
	for _, t := range l.spenders {
		if !t.counts() {
			continue
		}
		call := t.call
		if call.Model == "" {
			call.Model, call.Provider = l.ownModel, l.ownProvider
		}
		report.Usage = combineUsage(report.Usage, &call.Usage, addCount)
		report.Calls = appendCall(report.Calls, call)
	}
	if l.ownUsage != nil {
		report.Usage, report.Calls = combineUsage(report.Usage, l.ownUsage, overrideCount), nil
	}
	return report
}

// appendCall folds a call into an earlier one of its model as the limit nears,
// which leaves room for models not yet seen.
func appendCall(calls []ModelCall, call ModelCall) []ModelCall {
	if len(calls) >= maxCalls-100 {
		same := func(c ModelCall) bool { return c.Model == call.Model && c.Provider == call.Provider }
		if i := slices.IndexFunc(calls, same); i >= 0 {
			calls[i].Usage = *combineUsage(&calls[i].Usage, &call.Usage, addCount)
			return calls
		}
	}
	return append(calls, call)
}
