package mcpd

import (
	"context"
	"errors"
	"fmt"
	"net/http"
)

// A partialError says that the daemon answered, but did not keep all of a batch.
type partialError struct {
	failed int
	cause  error
}

func (e *partialError) Error() string {
	return fmt.Sprintf("mcpd: %d signals were not stored: %v", e.failed, e.cause)
}

func (e *partialError) Unwrap() error { return e.cause }

// httpSink is the default sink: the daemon's ingest route.
type httpSink struct{ client *Client }

func (s httpSink) Export(ctx context.Context, batch *Batch) error {
	ctx, cancel := context.WithTimeout(ctx, 3*s.client.timeout)
	defer cancel()
	return s.send(ctx, batch)
}

func (s httpSink) send(ctx context.Context, batch *Batch) error {
	body, err := marshal(batch)
	if err != nil {
		return err
	}
	// The queue only estimates sizes, and escapes can make a string six times as long.
	if len(body) > maxBatchBytes && batch.count() > 1 {
		return s.sendHalves(ctx, batch)
	}
	post := request{method: http.MethodPost, path: "ingest", body: compress(body), idempotencyKey: batch.IdempotencyKey, export: true}
	var reply IngestReply
	err = retry(ctx, func() error { return s.client.do(ctx, post, &reply) })
	switch {
	case statusOf(err) == http.StatusRequestEntityTooLarge && batch.count() > 1:
		return s.sendHalves(ctx, batch)
	case statusOf(err) == http.StatusRequestEntityTooLarge:
		return &partialError{1, err}
	case err == nil && len(reply.Rejected) > 0:
		return &partialError{len(reply.Rejected), errors.New(reply.Rejected[0].Message)}
	}
	return err
}

func (s httpSink) sendHalves(ctx context.Context, batch *Batch) error {
	var total partialError
	for _, half := range batch.halves() {
		err := s.send(ctx, half)
		if err == nil {
			continue
		}
		lost := &partialError{half.count(), err}
		errors.As(err, &lost)
		total = partialError{total.failed + lost.failed, lost.cause}
	}
	if total.cause == nil {
		return nil
	}
	return &total
}

func (b *Batch) count() int {
	return len(b.Spans) + len(b.Logs) + len(b.Metrics) + len(b.Scores) + len(b.Feedback)
}

func (b *Batch) halves() [2]*Batch {
	x := &Batch{Resource: b.Resource, IdempotencyKey: b.IdempotencyKey + "a"}
	y := &Batch{Resource: b.Resource, IdempotencyKey: b.IdempotencyKey + "b"}
	room := b.count() / 2
	x.Spans, y.Spans = splitOff(b.Spans, &room)
	x.Logs, y.Logs = splitOff(b.Logs, &room)
	x.Metrics, y.Metrics = splitOff(b.Metrics, &room)
	x.Scores, y.Scores = splitOff(b.Scores, &room)
	x.Feedback, y.Feedback = splitOff(b.Feedback, &room)
	return [2]*Batch{x, y}
}

func splitOff[T any](records []T, room *int) (taken, rest []T) {
	n := min(len(records), *room)
	*room -= n
	return records[:n], records[n:]
}
