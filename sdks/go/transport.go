package mcpd

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"
)

// All clients share two pools, so that abandoned ones leave no sockets behind.
// Neither is http.DefaultTransport, which the program may have instrumented.
var (
	// Calls have no limit, since a long poll holds its connection.
	callPool = newPool(func(t *http.Transport) { t.ForceAttemptHTTP2 = true })
	// Batches take turns, or a thousand clients would dial the daemon at once.
	exportPool = newPool(func(t *http.Transport) { t.MaxConnsPerHost = 4 })
)

func newPool(adjust func(*http.Transport)) *http.Client {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
		MaxIdleConnsPerHost: 32,
		IdleConnTimeout:     30 * time.Second,
		TLSHandshakeTimeout: 10 * time.Second,
	}
	adjust(transport)
	return &http.Client{Transport: transport}
}

func (c *Client) pool(r request) *http.Client {
	switch {
	case c.httpClient != nil:
		return c.httpClient
	case r.export:
		return exportPool
	}
	return callPool
}

// ErrNoClient is returned by API calls on a nil [Client].
var ErrNoClient = errors.New("mcpd: no client")

// An APIError is a reply other than success.
type APIError struct {
	Status     int           // the HTTP status
	Code       string        // such as "not_found"; empty if a proxy answered
	Message    string        // for people
	RetryAfter time.Duration // zero if the reply named none
}

func (e *APIError) Error() string {
	return strings.TrimSpace(fmt.Sprintf("mcpd: %d %s", e.Status, e.Code)) + ": " + e.Message
}

func statusOf(err error) int {
	var refusal *APIError
	if errors.As(err, &refusal) {
		return refusal.Status
	}
	return 0
}

// A connectionError leaves it unknown whether the daemon got the request.
type connectionError struct{ cause error }

func (e connectionError) Error() string { return "mcpd: " + e.cause.Error() }
func (e connectionError) Unwrap() error { return e.cause }

type request struct {
	method, path   string
	query          url.Values
	body           any // a value for encoding/json, or an encodedBody
	idempotencyKey string
	export         bool // a batch from the queue
}

// wait returns how long the daemon was asked to hold its reply.
func (r request) wait() time.Duration {
	ms, _ := strconv.ParseInt(r.query.Get("wait_ms"), 10, 64)
	if poll, ok := r.body.(PollRequest); ok && poll.WaitMs != nil {
		ms = *poll.WaitMs
	}
	return time.Duration(max(ms, 0)) * time.Millisecond
}

type encodedBody struct {
	data    []byte
	gzipped bool
}

var gzipWriters = sync.Pool{New: func() any {
	w, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // only a bad level fails
	return w
}}

func compress(data []byte) encodedBody {
	if len(data) <= 1<<10 {
		return encodedBody{data: data}
	}
	var out bytes.Buffer
	w := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(w)
	w.Reset(&out)
	_, _ = w.Write(data) // a bytes.Buffer takes everything
	_ = w.Close()
	return encodedBody{data: out.Bytes(), gzipped: true}
}

func call[T any](ctx context.Context, c *Client, r request) (*T, error) {
	reply := new(T)
	if err := c.do(ctx, r, reply); err != nil {
		return nil, err
	}
	return reply, nil
}

// do makes one request, and decodes its answer into reply unless that is nil.
func (c *Client) do(ctx context.Context, r request, reply any) error {
	if c.absent() {
		return ErrNoClient
	}
	ctx, cancel := context.WithTimeout(orBackground(ctx), c.timeout+r.wait())
	defer cancel()
	body, err := c.stream(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	if err != nil {
		return connectionError{err}
	}
	if reply == nil {
		return nil
	}
	if err := json.Unmarshal(data, reply); err != nil {
		return fmt.Errorf("mcpd: decode the reply to %s %s: %w", r.method, r.path, err)
	}
	return nil
}

// stream makes one request, bounded only by ctx, and returns a successful reply's body.
func (c *Client) stream(ctx context.Context, r request) (io.ReadCloser, error) {
	if c.absent() {
		return nil, ErrNoClient
	}
	req, err := c.newRequest(orBackground(ctx), r)
	if err != nil {
		return nil, fmt.Errorf("mcpd: %s %s: %w", r.method, r.path, err)
	}
	resp, err := c.pool(r).Do(req)
	if err != nil {
		return nil, connectionError{err}
	}
	if resp.StatusCode/100 != 2 {
		defer resp.Body.Close()
		return nil, readAPIError(resp)
	}
	return resp.Body, nil
}

func (c *Client) newRequest(ctx context.Context, r request) (*http.Request, error) {
	body, encoded := r.body.(encodedBody)
	if !encoded && r.body != nil {
		data, err := marshal(r.body)
		if err != nil {
			return nil, err
		}
		body.data = data
	}
	req, err := http.NewRequestWithContext(ctx, r.method, c.endpoint+"/api/v1/"+r.path, bytes.NewReader(body.data))
	if err != nil {
		return nil, err
	}
	req.URL.RawQuery = r.query.Encode()
	set := func(name, value string, wanted bool) {
		if wanted {
			req.Header.Set(name, value)
		}
	}
	set("Content-Type", "application/json", r.body != nil)
	set("Content-Encoding", "gzip", body.gzipped)
	set("Authorization", "Bearer "+c.apiKey, c.apiKey != "")
	set("X-Mcpd-Project", c.project, c.project != "")
	set("Idempotency-Key", r.idempotencyKey, r.idempotencyKey != "")
	return req, nil
}

func readAPIError(resp *http.Response) *APIError {
	e := &APIError{Status: resp.StatusCode, Message: http.StatusText(resp.StatusCode)}
	var body ErrorBody
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(&body) == nil && body.Error.Message != "" {
		e.Code, e.Message = body.Error.Code, body.Error.Message
	}
	after := resp.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(after, 10, 32); err == nil {
		e.RetryAfter = time.Duration(seconds) * time.Second
	} else if date, err := http.ParseTime(after); err == nil {
		e.RetryAfter = max(time.Until(date), 0)
	}
	return e
}

func setNonZero[T comparable](q url.Values, name string, value T) {
	var zero T
	if value != zero {
		q.Set(name, fmt.Sprint(value))
	}
}

func setPointer[T any](q url.Values, name string, value *T) {
	if value != nil {
		q.Set(name, fmt.Sprint(*value))
	}
}
