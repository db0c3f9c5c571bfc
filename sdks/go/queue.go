package mcpd

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

const (
	maxQueueBytes = 64 << 20
	maxBatchBytes = 8 << 20
	// recordOverhead stands for a record's ids, times and field names.
	recordOverhead = 512
)

// A signal takes its wire form only when it leaves the queue, which keeps that
// work off the goroutine that recorded it.
type signal interface{ addTo(*Batch) }

type signalFunc func(*Batch)

func (f signalFunc) addTo(b *Batch) { f(b) }

type entry struct {
	signal signal
	size   int
}

// A position numbers the entries of a queue from 1, in order of arrival.
type position uint64

// A waiter is a flush of the entries before a position.
type waiter struct {
	before     position
	persistent bool // goes on waiting after a batch is given up
	err        error
	done       chan struct{}
}

// A queue holds signals and feeds them to a sink, one batch at a time. Its
// goroutine and timer exist only while there is work, so a client that is
// dropped without Shutdown can be collected.
type queue struct {
	config *config
	warn   func(string, error)
	ctx    context.Context // of exports
	cancel context.CancelFunc
	once   sync.Once

	mu       sync.Mutex
	entries  []entry
	head     position // of entries[0]
	due      position // entries before it are sent even in a batch that is not full
	bytes    int
	inFlight int
	flightAt position // of the first entry in flight
	draining bool
	closed   bool
	timer    *time.Timer
	waiters  []*waiter
	stats    Stats
}

func newQueue(config *config, warn func(string, error)) *queue {
	ctx, cancel := context.WithCancel(context.Background())
	return &queue{config: config, warn: warn, ctx: ctx, cancel: cancel, head: 1}
}

// put queues e and returns its position. If the entry at replaces is still
// waiting, e takes its place.
func (q *queue) put(e entry, replaces position) position {
	q.mu.Lock()
	defer q.mu.Unlock()
	at := replaces
	switch {
	case e.size > maxQueueBytes:
		// It would push out everything else, and then itself.
		q.stats.Dropped++
		return 0
	case replaces >= q.head:
		old := &q.entries[replaces-q.head]
		q.bytes += e.size - old.size
		*old = e
	case q.closed:
		q.stats.Dropped++
		return 0
	default:
		at = q.tail()
		q.entries = append(q.entries, e)
		q.bytes += e.size
	}
	for len(q.entries) > q.config.maxQueue || q.bytes > maxQueueBytes {
		q.pop()
		q.stats.Dropped++
	}
	q.schedule()
	return at
}

func (q *queue) reject() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.stats.Rejected++
}

func (q *queue) snapshot() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	stats := q.stats
	stats.Queued = len(q.entries) + q.inFlight
	stats.Capacity = q.config.maxQueue
	return stats
}

func (q *queue) flush(ctx context.Context) error { return q.await(ctx, false) }

func (q *queue) await(ctx context.Context, persistent bool) error {
	q.mu.Lock()
	w := &waiter{before: q.tail(), persistent: persistent, done: make(chan struct{})}
	q.waiters = append(q.waiters, w)
	q.due = w.before
	// Nothing is left for the timer to send, and it would keep a dropped client alive.
	if q.timer != nil && q.timer.Stop() {
		q.timer = nil
	}
	q.wake(nil, false)
	q.schedule()
	q.mu.Unlock()

	select {
	case <-w.done:
		return w.err
	case <-ctx.Done():
		q.mu.Lock()
		defer q.mu.Unlock()
		q.waiters = slices.DeleteFunc(q.waiters, func(other *waiter) bool { return other == w })
		return fmt.Errorf("mcpd: flush: %w", ctx.Err())
	}
}

func (q *queue) close(limit time.Duration) (err error) {
	q.once.Do(func() {
		q.mu.Lock()
		q.closed = true
		q.mu.Unlock()

		ctx, cancel := context.WithTimeout(context.Background(), limit)
		defer cancel()
		if err = q.await(ctx, true); err != nil {
			q.warn("signals were lost at shutdown", err)
		}

		// The batch in flight is written off here, since a sink may ignore its context.
		q.mu.Lock()
		defer q.mu.Unlock()
		q.cancel()
		q.stats.Failed += len(q.entries) + q.inFlight
		q.head = q.tail()
		q.entries, q.bytes, q.inFlight = nil, 0, 0
		q.wake(err, true)
	})
	return err
}

func (q *queue) tick() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.timer = nil
	q.due = q.tail()
	q.schedule()
}

func (q *queue) drain() {
	for signals := q.take(); signals != nil; signals = q.take() {
		err := protect(func() error {
			batch := &Batch{Resource: q.config.origin(), IdempotencyKey: newTraceID().String()}
			for _, s := range signals {
				s.addTo(batch)
			}
			return q.config.sink.Export(q.ctx, batch)
		})
		if err != nil && q.ctx.Err() == nil {
			q.warn("export failed", err)
		}
		q.settle(err)
	}
}

// take puts the next batch in flight. Nil means that drain must end.
func (q *queue) take() []signal {
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.ready() {
		q.draining = false
		// What a flush waits for may have been dropped since the last batch.
		q.wake(nil, false)
		return nil
	}
	q.flightAt = q.head
	signals := make([]signal, 0, min(len(q.entries), q.config.maxBatch))
	for size := 0; len(signals) < cap(signals); {
		if size += q.entries[0].size; size > maxBatchBytes && len(signals) > 0 {
			break
		}
		signals = append(signals, q.pop())
	}
	q.inFlight = len(signals)
	return signals
}

// settle accounts for the batch in flight.
func (q *queue) settle(err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	failed := 0
	// Not errors.As, which would run a sink's Unwrap here, unprotected.
	partial, _ := err.(*partialError)
	if partial != nil {
		failed = min(partial.failed, q.inFlight)
	} else if err != nil {
		failed = q.inFlight
	}
	q.stats.Failed += failed
	q.stats.Exported += q.inFlight - failed
	q.inFlight = 0
	q.wake(err, err != nil && partial == nil)
}

// The methods below need q.mu held.

func (q *queue) tail() position { return q.head + position(len(q.entries)) }

func (q *queue) pop() signal {
	e := q.entries[0]
	q.entries[0] = entry{}
	q.entries = q.entries[1:]
	q.head++
	q.bytes -= e.size
	return e.signal
}

func (q *queue) ready() bool {
	full := len(q.entries) >= q.config.maxBatch || q.bytes >= maxBatchBytes
	return full || len(q.entries) > 0 && q.head < q.due
}

// schedule sees to it that whatever is waiting will be sent.
func (q *queue) schedule() {
	if !q.draining && q.ready() {
		q.draining = true
		go q.drain()
	}
	if q.timer == nil && q.due < q.tail() {
		q.timer = time.AfterFunc(q.config.flushInterval, q.tick)
	}
}

// wake tells the waiters how a batch ended, and releases those that are done.
func (q *queue) wake(err error, gaveUp bool) {
	unsent := q.head
	if q.inFlight > 0 {
		unsent = q.flightAt
	}
	q.waiters = slices.DeleteFunc(q.waiters, func(w *waiter) bool {
		if w.err == nil {
			w.err = err
		}
		if w.before > unsent && (w.persistent || !gaveUp) {
			return false
		}
		close(w.done)
		return true
	})
}
