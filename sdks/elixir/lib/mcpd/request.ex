defmodule Mcpd.Request do
  @moduledoc false
  # The API's conventions: where the project and the key go, and what replies and errors look like.

  alias Mcpd.{Client, Config, Decoder, Error, HTTP}

  @spec call(Mcpd.client() | Client.t(), atom(), String.t(), term(), term(), keyword()) ::
          :ok | {:ok, term()} | {:error, Error.t()}
  def call(client, method, path, body, shape, opts) do
    body = if is_list(body), do: Map.new(body), else: body
    {own, query} = Keyword.split(opts, [:idempotency_key, :timeout_ms])
    wait_ms = query[:wait_ms] || (body && Map.get(body, :wait_ms))

    with {:ok, %{config: config}} <- client(client),
         {:ok, json} <- encode(body),
         {:ok, headers} <- idempotency(own[:idempotency_key]),
         timeout = (own[:timeout_ms] || config.timeout_ms) + longest(wait_ms),
         {:ok, reply} <- exchange(config, method, path <> query(query), headers, json, timeout) do
      if shape == :none, do: :ok, else: {:ok, Decoder.cast(reply, shape)}
    end
  end

  @spec stream(Mcpd.client(), String.t(), keyword()) ::
          {:ok, Enumerable.t(binary())} | {:error, Error.t()}
  def stream(client, path, opts) do
    {timeout, query} = Keyword.pop(opts, :timeout_ms)

    with {:ok, %{config: config}} <- client(client),
         {:ok, conn} <-
           open(config, :get, path <> query(query), [], "", timeout || config.timeout_ms) do
      conn = %{conn | deadline: :infinity}
      {:ok, Stream.resource(fn -> conn end, &next_part(&1, config), &HTTP.close/1)}
    end
  end

  @spec exchange(Config.t(), atom(), String.t(), HTTP.headers(), iodata(), pos_integer()) ::
          {:ok, Mcpd.Types.json()} | {:error, Error.t()}
  def exchange(config, method, path, headers, body, timeout) do
    with {:ok, conn} <- open(config, method, path, headers, body, timeout) do
      case HTTP.read_all(conn) do
        {:ok, ""} when conn.status == 204 -> {:ok, nil}
        {:ok, text} -> with :error <- Mcpd.JSON.decode(text), do: {:error, unexpected(conn, text)}
        {:error, reason} -> {:error, unreachable(config, reason)}
      end
    end
  end

  @spec client(Mcpd.client() | Client.t()) :: {:ok, Client.t()} | {:error, Error.t()}
  def client(server) do
    case Client.lookup(server) do
      nil ->
        {:error, %Error{code: "not_started", message: "no client runs as #{inspect(server)}"}}

      client ->
        {:ok, client}
    end
  end

  @spec segment(String.Chars.t()) :: String.t()
  def segment(value), do: URI.encode(to_string(value), &URI.char_unreserved?/1)

  defp open(config, method, path, headers, body, timeout) do
    url = "#{config.endpoint}/api/v1/#{path}"

    case HTTP.open(method, url, headers ++ headers(config), body, timeout) do
      {:ok, conn} when conn.status in 200..299 -> {:ok, conn}
      {:ok, conn} -> {:error, refusal(conn)}
      {:error, reason} -> {:error, unreachable(config, reason)}
    end
  end

  defp next_part(conn, config) do
    case HTTP.read(conn) do
      {:ok, data, conn} -> {[data], conn}
      :done -> {:halt, conn}
      {:error, reason} -> raise unreachable(config, reason)
    end
  end

  defp headers(config) do
    headers = [
      {"content-type", "application/json"},
      {"user-agent", "mcpd-elixir/#{Application.spec(:mcpd, :vsn)}"},
      {"x-mcpd-project", config.project},
      {"authorization", config.api_key && "Bearer #{config.api_key}"}
    ]

    Enum.filter(headers, &elem(&1, 1))
  end

  defp idempotency(nil), do: {:ok, []}

  defp idempotency(key) do
    if String.contains?("#{key}", ["\r", "\n"]),
      do: invalid("idempotency_key: expected one line of text"),
      else: {:ok, [{"idempotency-key", "#{key}"}]}
  end

  defp encode(nil), do: {:ok, ""}

  defp encode(body),
    do: with({:error, cause} <- Mcpd.JSON.encode(body), do: invalid("body: #{cause}"))

  defp invalid(message), do: {:error, %Error{code: "invalid_argument", message: message}}

  defp longest(wait_ms) when is_integer(wait_ms), do: wait_ms |> max(0) |> min(300_000)
  defp longest(_none), do: 0

  defp query(opts) do
    case for({name, value} <- opts, value != nil, do: {name, parameter(value)}) do
      [] -> ""
      pairs -> "?" <> URI.encode_query(pairs, :rfc3986)
    end
  end

  defp parameter(%DateTime{} = time), do: DateTime.to_iso8601(time)
  defp parameter(values) when is_list(values), do: Enum.join(values, ",")
  defp parameter(value), do: to_string(value)

  defp refusal(conn) do
    text =
      case HTTP.read_all(conn) do
        {:ok, text} -> text
        {:error, _} -> ""
      end

    error =
      case Mcpd.JSON.decode(text) do
        {:ok, %{"error" => %{"code" => code, "message" => message}}} when is_binary(message) ->
          %Error{status: conn.status, code: code, message: message}

        _ ->
          unexpected(conn, text)
      end

    case Integer.parse(conn.headers["retry-after"] || "") do
      {seconds, ""} when seconds >= 0 -> %{error | retry_after_ms: seconds * 1_000}
      _ -> error
    end
  end

  defp unexpected(conn, text) do
    excerpt = text |> binary_slice(0, 200) |> String.replace_invalid()

    %Error{
      status: conn.status,
      code: "unexpected_reply",
      message: "HTTP #{conn.status}: #{excerpt}"
    }
  end

  defp unreachable(config, reason) do
    %Error{code: "unreachable", message: "no answer from #{config.endpoint}: #{inspect(reason)}"}
  end
end
