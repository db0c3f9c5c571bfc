package mcpd

import (
	"log/slog"
	"math"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"
)

type config struct {
	endpoint        string
	project         string
	apiKey          string
	resource        Resource
	enabled         bool
	capturePayloads bool
	logLevel        LogLevel
	sampleRate      float64
	maxQueue        int
	maxBatch        int
	flushInterval   time.Duration
	timeout         time.Duration
	sink            Sink
	httpClient      *http.Client // nil for the shared pools
	logger          *slog.Logger

	// ignored names the settings whose values could not be used.
	ignored []string
}

// An Option configures a [Client]. It overrides the environment variable named
// in its comment. A value out of range is logged and ignored.
type Option func(*config)

// WithEndpoint sets the daemon's base URL (MCPD_ENDPOINT). The default is
// http://localhost:4317.
func WithEndpoint(url string) Option {
	return func(c *config) { setIf(c, "endpoint", &c.endpoint, strings.TrimRight(url, "/"), url != "") }
}

// WithProject sets the project that is written and read (MCPD_PROJECT).
func WithProject(name string) Option { return func(c *config) { c.project = name } }

// WithAPIKey sets the bearer token (MCPD_API_KEY).
func WithAPIKey(key string) Option { return func(c *config) { c.apiKey = key } }

// WithEnvironment names the deployment, such as "staging" (MCPD_ENVIRONMENT).
func WithEnvironment(name string) Option { return func(c *config) { c.resource.Environment = name } }

// WithService names the program (MCPD_SERVICE_NAME, MCPD_SERVICE_VERSION). An
// empty argument leaves its variable in force.
func WithService(name, version string) Option {
	return func(c *config) {
		if name != "" {
			c.resource.ServiceName = name
		}
		if version != "" {
			c.resource.ServiceVersion = version
		}
	}
}

// WithEnabled turns recording on or off (MCPD_ENABLED). Spans keep their ids
// when it is off, and reads and runs are not affected.
func WithEnabled(on bool) Option { return func(c *config) { c.enabled = on } }

// WithCapturePayloads says whether inputs and outputs are recorded
// (MCPD_CAPTURE_PAYLOADS). [WithSpanCapturePayloads] makes exceptions.
func WithCapturePayloads(on bool) Option { return func(c *config) { c.capturePayloads = on } }

// WithLogLevel sets the least level of a recorded log (MCPD_LOG_LEVEL). The
// default is debug.
func WithLogLevel(level LogLevel) Option {
	return func(c *config) { setIf(c, "log level", &c.logLevel, level, level.rank() >= 0) }
}

// WithSampleRate sets the share of traces kept, from 0 to the default of 1
// (MCPD_SAMPLE_RATE).
func WithSampleRate(rate float64) Option {
	return func(c *config) { setIf(c, "sample rate", &c.sampleRate, rate, rate >= 0 && rate <= 1) }
}

// WithMaxQueue sets how many signals may wait before the oldest is dropped
// (MCPD_MAX_QUEUE). The default is 10,000. They also never exceed 64 MiB.
func WithMaxQueue(signals int) Option {
	return func(c *config) { setIf(c, "max queue", &c.maxQueue, signals, signals > 0) }
}

// WithMaxBatch sets the most signals in a batch (MCPD_MAX_BATCH). A full batch
// is sent without waiting for the interval. The default is 500.
func WithMaxBatch(signals int) Option {
	return func(c *config) { setIf(c, "max batch", &c.maxBatch, signals, signals > 0) }
}

// WithFlushInterval sets how long a signal waits for company
// (MCPD_FLUSH_INTERVAL_MS). The default is one second.
func WithFlushInterval(d time.Duration) Option {
	return func(c *config) { setIf(c, "flush interval", &c.flushInterval, d, d > 0) }
}

// WithTimeout bounds one request, and [Client.Shutdown] (MCPD_TIMEOUT_MS). A
// batch is retried for three times as long. The default is ten seconds.
func WithTimeout(d time.Duration) Option {
	return func(c *config) { setIf(c, "timeout", &c.timeout, d, d > 0) }
}

// WithSink sends batches to sink in place of the daemon.
func WithSink(sink Sink) Option { return func(c *config) { c.sink = sink } }

// WithHTTPClient sets the client for all requests. Its own Timeout should be
// zero, or it will cut long polls short.
func WithHTTPClient(client *http.Client) Option {
	return func(c *config) { setIf(c, "HTTP client", &c.httpClient, client, client != nil) }
}

// WithLogger sets where the SDK reports its own trouble. The default is
// standard error, since slog's default logger may lead back to the SDK.
func WithLogger(logger *slog.Logger) Option {
	return func(c *config) { setIf(c, "logger", &c.logger, logger, logger != nil) }
}

func setIf[T any](c *config, name string, field *T, value T, valid bool) {
	if valid {
		*field = value
	} else {
		c.ignored = append(c.ignored, name)
	}
}

func newConfig(options []Option) config {
	c := config{
		endpoint:        "http://localhost:4317",
		enabled:         true,
		capturePayloads: true,
		logLevel:        LogLevelDebug,
		sampleRate:      1,
		maxQueue:        10_000,
		maxBatch:        500,
		flushInterval:   time.Second,
		timeout:         10 * time.Second,
		logger:          slog.New(slog.NewTextHandler(os.Stderr, nil)),
	}
	c.readEnvironment()
	apply(&c, options)
	return c
}

func (c *config) readEnvironment() {
	text := func(s string) (string, error) { return s, nil }
	level := func(s string) (LogLevel, error) { return LogLevel(strings.ToLower(s)), nil }
	number := func(s string) (float64, error) { return strconv.ParseFloat(s, 64) }
	millis := func(s string) (time.Duration, error) {
		n, err := strconv.ParseInt(s, 10, 64)
		return time.Duration(min(n, math.MaxInt32)) * time.Millisecond, err
	}
	fromEnv(c, "MCPD_ENDPOINT", text, WithEndpoint)
	fromEnv(c, "MCPD_PROJECT", text, WithProject)
	fromEnv(c, "MCPD_API_KEY", text, WithAPIKey)
	fromEnv(c, "MCPD_ENVIRONMENT", text, WithEnvironment)
	fromEnv(c, "MCPD_ENABLED", strconv.ParseBool, WithEnabled)
	fromEnv(c, "MCPD_CAPTURE_PAYLOADS", strconv.ParseBool, WithCapturePayloads)
	fromEnv(c, "MCPD_LOG_LEVEL", level, WithLogLevel)
	fromEnv(c, "MCPD_SAMPLE_RATE", number, WithSampleRate)
	fromEnv(c, "MCPD_MAX_QUEUE", strconv.Atoi, WithMaxQueue)
	fromEnv(c, "MCPD_MAX_BATCH", strconv.Atoi, WithMaxBatch)
	fromEnv(c, "MCPD_FLUSH_INTERVAL_MS", millis, WithFlushInterval)
	fromEnv(c, "MCPD_TIMEOUT_MS", millis, WithTimeout)
	WithService(os.Getenv("MCPD_SERVICE_NAME"), os.Getenv("MCPD_SERVICE_VERSION"))(c)
}

func fromEnv[T any](c *config, name string, parse func(string) (T, error), option func(T) Option) {
	text := strings.TrimSpace(os.Getenv(name))
	if text == "" {
		return
	}
	before := len(c.ignored)
	value, err := parse(text)
	if err == nil {
		option(value)(c)
	}
	if err != nil || len(c.ignored) > before {
		c.ignored = append(c.ignored[:before], name+"="+text)
	}
}

// apply runs options on target. A nil one is skipped, so that an option can be
// chosen by a condition.
func apply[T any, O ~func(*T)](target *T, options []O) {
	for _, option := range options {
		if option != nil {
			option(target)
		}
	}
}
