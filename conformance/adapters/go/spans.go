package main

import (
	"context"
	"encoding/json"
	"math"
	"net/http"
	"strings"

	"mcpd.dev/mcpd"
)

type spanOptions struct {
	Kind            *mcpd.SpanKind
	Input           json.RawMessage
	SessionID       string `json:"session_id"`
	UserID          string `json:"user_id"`
	Tags            []string
	Model, Provider string
	CapturePayloads *bool  `json:"capture_payloads"`
	ExternalParent  string `json:"external_parent_span_id"`
	Traceparent     *string
}

type spanFields struct {
	Output          json.RawMessage
	Attributes      object
	Usage           *mcpd.TokenUsage
	ResponseID      string                `json:"response_id"`
	ModelParameters *mcpd.ModelParameters `json:"model_parameters"`
}

func (a *adapter) start(ctx context.Context, c command) (context.Context, *mcpd.Span) {
	o := c.Options
	if o.Traceparent != nil {
		ctx = mcpd.Extract(ctx, http.Header{"Traceparent": {*o.Traceparent}})
	}
	return a.client.Start(ctx, c.Name,
		given(o.Kind, mcpd.WithSpanKind),
		mcpd.WithInput(optional(o.Input)),
		mcpd.WithSession(o.SessionID),
		mcpd.WithUser(o.UserID),
		mcpd.WithTags(o.Tags...),
		mcpd.WithModel(o.Model, o.Provider),
		given(o.CapturePayloads, mcpd.WithSpanCapturePayloads),
		mcpd.WithExternalParent(o.ExternalParent),
	)
}

// span runs a scoped span, which in Go is Start and a deferred End. Its
// exception is a panic.
func (a *adapter) span(ctx context.Context, c command) (result object, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if c.Raise != nil {
		defer func() { result["raised"] = recover() }()
	}
	ctx, span := a.start(ctx, c)
	defer span.End()

	header := http.Header{}
	mcpd.Inject(ctx, header)
	result = object{"trace_id": span.TraceID(), "span_id": span.SpanID(), "traceparent": header.Get("traceparent")}
	span.SetOutput(optional(c.Set.Output))
	span.SetAttributes(c.Set.Attributes)
	span.SetResponseID(c.Set.ResponseID)
	if c.Set.Usage != nil {
		span.SetUsage(*c.Set.Usage)
	}
	if c.Set.ModelParameters != nil {
		span.SetModelParameters(*c.Set.ModelParameters)
	}
	result["results"], err = a.doAll(ctx, c.Body)
	switch {
	case err != nil:
		span.RecordError(err)
	case c.Raise != nil:
		panic(*c.Raise)
	case c.Cancel:
		cancel()
		span.RecordError(ctx.Err())
	default:
		result["value"] = c.Value
	}
	return result, err
}

func (a *adapter) awkward(ctx context.Context, kind string) {
	list := []any{"before"}
	var input any = list
	switch kind {
	case "cycle":
		list[0] = list
	case "nan":
		input = math.NaN()
	case "function":
		input = main
	case "invalid_utf8":
		input = "\xff\xfe"
	case "huge":
		input = strings.Repeat("x", 5<<20)
	case "doubling":
		for i := 0; i < 40; i++ {
			input = []any{input, input}
		}
	}
	_, span := a.client.Start(ctx, kind, mcpd.WithInput(input))
	defer span.End()
	list[0] = "after"
	span.SetOutput("kept")
}
