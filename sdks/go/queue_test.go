package mcpd

import (
	"context"
	"testing"
)

// These cases need an order of events that the public API cannot force.

func TestFlushEndsWhenItsSignalsAreDropped(t *testing.T) {
	q := New(WithSink(NewRecordingSink()), WithMaxQueue(1), WithFlushInterval(1<<62)).queue
	nothing := entry{signal: signalFunc(func(*Batch) {})}
	q.put(nothing, 0)
	// A flush has begun, and its goroutine has not run yet.
	w := &waiter{before: q.tail(), done: make(chan struct{})}
	q.waiters, q.due, q.draining = []*waiter{w}, w.before, true
	q.put(nothing, 0)
	q.drain()
	select {
	case <-w.done:
	default:
		t.Error("the flush still waits")
	}
}

func TestFlushLeavesNoTimer(t *testing.T) {
	c := New(WithSink(NewRecordingSink()), WithFlushInterval(1<<62))
	c.Log(context.Background(), LogLevelInfo, "log", nil)
	timer := c.queue.timer
	if err := c.Flush(context.Background()); err != nil {
		t.Fatal(err)
	}
	if timer.Stop() {
		t.Error("a timer keeps the client alive")
	}
}
