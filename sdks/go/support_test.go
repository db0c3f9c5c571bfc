package mcpd_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"testing"
	"time"

	"mcpd.dev/mcpd"
)

type object = map[string]any

var quiet = mcpd.WithLogger(slog.New(slog.NewTextHandler(io.Discard, nil)))

func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func newClient(t *testing.T, options ...mcpd.Option) *mcpd.Client {
	client := mcpd.New(append([]mcpd.Option{quiet, mcpd.WithFlushInterval(time.Hour)}, options...)...)
	t.Cleanup(func() { _ = client.Shutdown(context.Background()) })
	return client
}

// record returns what a client sent for what work recorded.
func record(t *testing.T, work func(context.Context, *mcpd.Client), options ...mcpd.Option) *mcpd.RecordingSink {
	t.Helper()
	sink := mcpd.NewRecordingSink()
	ctx, client := testContext(t), newClient(t, append(options, mcpd.WithSink(sink))...)
	work(ctx, client)
	succeed(t, client.Flush(ctx))
	return sink
}

// startDaemon runs the binary in MCPD_BIN for the length of the test, and returns its URL.
func startDaemon(t *testing.T) string {
	t.Helper()
	binary := os.Getenv("MCPD_BIN")
	if binary == "" {
		t.Skip("MCPD_BIN is not set: run scripts/test go")
	}
	daemon := exec.Command(binary, "serve", "--data-dir", t.TempDir(), "--listen", "127.0.0.1:0")
	output, err := daemon.StdoutPipe()
	succeed(t, err)
	daemon.Stderr = daemon.Stdout
	succeed(t, daemon.Start())
	t.Cleanup(func() {
		_ = daemon.Process.Kill()
		_ = daemon.Wait()
	})
	listening := regexp.MustCompile(`Listening on (http://[\d.:]+)`)
	for lines := bufio.NewScanner(output); lines.Scan(); {
		if found := listening.FindStringSubmatch(lines.Text()); found != nil {
			go func() { _, _ = io.Copy(io.Discard, output) }()
			return found[1]
		}
	}
	t.Fatal("the daemon ended before it listened")
	return ""
}

func eventually(t *testing.T, holds func() bool) {
	t.Helper()
	for ctx := testContext(t); !holds(); time.Sleep(5 * time.Millisecond) {
		succeed(t, ctx.Err())
	}
}

func succeed(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %+v\nwant %+v", got, want)
	}
}

func equalJSON(t *testing.T, got any, want string) {
	t.Helper()
	data, err := json.Marshal(got)
	succeed(t, err)
	equal(t, string(data), want)
}
