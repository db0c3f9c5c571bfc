package mcpd

import (
	"math"
	"slices"
)

// update changes an open span. Values are captured before it is called, since
// a MarshalJSON of the user's must not run under the lock.
func (s *Span) update(change func()) {
	if s == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.ended {
		change()
	}
}

// SetInput records v as it is now. A value that encoding/json cannot encode, or
// that is over 4 MiB, is replaced by a note that says so.
func (s *Span) SetInput(v any) {
	if s != nil && s.captures {
		p := s.client.capture(v)
		s.update(func() { s.input = p })
	}
}

// SetOutput records v in the manner of [Span.SetInput].
func (s *Span) SetOutput(v any) {
	if s != nil && s.captures {
		p := s.client.capture(v)
		s.update(func() { s.output = p })
	}
}

// SetMetadata adds to the span's metadata.
func (s *Span) SetMetadata(values map[string]any) {
	if s != nil && s.recording {
		o := s.client.captureObject(values)
		s.update(func() { s.metadata.merge(o) })
	}
}

// SetAttributes adds to the span's attributes.
func (s *Span) SetAttributes(values map[string]any) {
	if s != nil && s.recording {
		o := s.client.captureObject(values)
		s.update(func() { s.attributes.merge(o) })
	}
}

// SetTags adds the tags that the span does not have yet.
func (s *Span) SetTags(tags ...string) {
	s.update(func() {
		for _, tag := range tags {
			if !slices.Contains(s.tags, tag) {
				s.tags = append(s.tags, tag)
			}
		}
	})
}

// SetStatus sets the status that the span will end with.
func (s *Span) SetStatus(status Status) { s.update(func() { s.status = status }) }

// SetSession names the conversation that the span is part of.
func (s *Span) SetSession(id string) { s.update(func() { s.session = id }) }

// SetThread names a thread within the session.
func (s *Span) SetThread(id string) { s.update(func() { s.thread = id }) }

// SetUser names the person that the work is for.
func (s *Span) SetUser(id string) { s.update(func() { s.user = id }) }

// SetModel names the model by which the span's usage is priced.
func (s *Span) SetModel(model, provider string) {
	s.update(func() { s.model, s.provider = model, provider })
}

// SetResponseID records the provider's id of the reply. Model calls that share
// one and overlap in time count once.
func (s *Span) SetResponseID(id string) { s.update(func() { s.responseID = id }) }

// SetTokens sets the two totals of the span's usage.
func (s *Span) SetTokens(input, output uint64) {
	s.SetUsage(TokenUsage{InputTokens: &input, OutputTokens: &output})
}

// SetUsage sets the counts that are not nil in usage. Totals include their details.
func (s *Span) SetUsage(usage TokenUsage) {
	s.update(func() { s.usage = combineUsage(s.usage, &usage, overrideCount) })
}

// SetModelParameters records how the model was called, whether or not payloads
// are captured.
func (s *Span) SetModelParameters(p ModelParameters) {
	own := &ModelParameters{
		Temperature:       cloneFinite(p.Temperature),
		TopP:              cloneFinite(p.TopP),
		TopK:              clonePtr(p.TopK),
		MaxTokens:         clonePtr(p.MaxTokens),
		Seed:              clonePtr(p.Seed),
		StopSequences:     slices.Clone(p.StopSequences),
		HasResponseFormat: clonePtr(p.HasResponseFormat),
	}
	s.update(func() { s.parameters = own })
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }

// cloneFinite drops what JSON cannot carry, which would fail the whole batch.
func cloneFinite(p *float64) *float64 {
	if p == nil || !finite(*p) {
		return nil
	}
	return Ptr(*p)
}
