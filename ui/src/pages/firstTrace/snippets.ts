// The shortest program that records a trace, in each SDK. None is published, so each is installed from a checkout.

export interface Snippet {
  shell: string;
  program?: string;
}

const SDKS: Record<string, Snippet> = {
  Python: {
    shell: "pip install /path/to/mcpd/sdks/python",
    program: `import mcpd

# Or trace every call of a model client: mcpd.wrap_openai(OpenAI())
with mcpd.span("hello", model="gpt-4o", input="Hi") as span:
    span.set(output="Hello!", usage={"input_tokens": 1000, "output_tokens": 100})`,
  },
  TypeScript: {
    shell: `(cd /path/to/mcpd/sdks/typescript && npm ci && npm pack)
npm install /path/to/mcpd/sdks/typescript/mcpd-sdk-0.1.0.tgz`,
    program: `import { Mcpd } from "@mcpd/sdk";

// Or trace every call of a model client: wrapOpenAI(new OpenAI())
new Mcpd().span("hello", { model: "gpt-4o", input: "Hi" }, (span) => {
  span.set({ output: "Hello!", usage: { input_tokens: 1000, output_tokens: 100 } });
});`,
  },
  Go: {
    shell: "go mod edit -require mcpd.dev/mcpd@v0.0.0 -replace mcpd.dev/mcpd=/path/to/mcpd/sdks/go",
    program: `package main

import (
	"context"

	"mcpd.dev/mcpd"
)

func main() {
	ctx, client := context.Background(), mcpd.New()
	defer client.Shutdown(ctx)

	_, span := client.Start(ctx, "hello", mcpd.WithModel("gpt-4o", "openai"), mcpd.WithInput("Hi"))
	defer span.End()
	span.SetTokens(1000, 100)
}`,
  },
  Kotlin: {
    shell: "mvn -f /path/to/mcpd/sdks/kotlin install -Dmaven.test.skip  # gives dev.mcpd:mcpd-kotlin:0.1.0",
    program: `import dev.mcpd.Mcpd

suspend fun main() = Mcpd().use { mcpd ->
    mcpd.span("hello", input = "Hi") { span ->
        span.setModel("gpt-4o", provider = "openai")
        span.setUsage(inputTokens = 1_000, outputTokens = 100)
    }
}`,
  },
  Elixir: {
    shell: `# In mix.exs, add {:mcpd, path: "/path/to/mcpd/sdks/elixir"}`,
    program: `require Mcpd

{:ok, client} = Mcpd.start_link([])

Mcpd.span client, "hello", model: "gpt-4o", input: "Hi" do
  Mcpd.update_span(usage: [input_tokens: 1000, output_tokens: 100])
  "Hello!"
end

Mcpd.shutdown(client)`,
  },
  Rust: {
    shell: "cargo add mcpd-sdk --path /path/to/mcpd/sdks/rust",
    program: `fn main() {
    let client = mcpd_sdk::Client::new();
    let hello = client.span("hello").model("gpt-4o", "openai").input("Hi");
    hello.run(|span| span.set_tokens(1000, 100));
}`,
  },
};

const shellWord = (text: string): string => `'${text.replaceAll("'", "'\\''")}'`;

export function snippets(endpoint: string, project: string): [string, Snippet][] {
  const settings = `export MCPD_ENDPOINT=${shellWord(endpoint)} MCPD_PROJECT=${shellWord(project)}`;
  const openTelemetry = `export OTEL_EXPORTER_OTLP_ENDPOINT=${shellWord(endpoint)}
export OTEL_EXPORTER_OTLP_HEADERS=${shellWord(`x-mcpd-project=${encodeURIComponent(project)}`)}
# Then run your application as you do now, over HTTP or gRPC.`;
  return [
    ...Object.entries(SDKS).map(([name, sdk]): [string, Snippet] => [
      name,
      { ...sdk, shell: `${sdk.shell}\n${settings}` },
    ]),
    ["OpenTelemetry", { shell: openTelemetry }],
  ];
}
