defmodule Mcpd.HTTPTest do
  use ExUnit.Case

  alias Mcpd.{Error, Page}

  @page ~s({"items":[]})

  test "HTTPS needs a trusted certificate that names the host" do
    key = [key: {:namedCurve, :secp256r1}, digest: :sha256]
    name = {:Extension, {2, 5, 29, 17}, false, [dNSName: ~c"localhost"]}
    certs = :public_key.pkix_test_data(%{root: key, peer: [extensions: [name]] ++ key})
    {:ok, listener} = :ssl.listen(0, [ip: {127, 0, 0, 1}, active: false] ++ certs)
    {:ok, {_, port}} = :ssl.sockname(listener)
    start_supervised!({Task, fn -> serve_tls(listener) end})

    list = fn host ->
      Mcpd.list_traces(
        start_supervised!({Mcpd, endpoint: "https://#{host}:#{port}"}, id: make_ref())
      )
    end

    assert {:error, %Error{code: "unreachable", message: untrusted}} = list.("localhost")
    assert untrusted =~ "unknown_ca"

    pem =
      :public_key.pem_encode(for der <- certs[:cacerts], do: {:Certificate, der, :not_encrypted})

    path = Path.join(System.tmp_dir!(), "mcpd-#{Mcpd.Context.random_id(8)}.pem")
    File.write!(path, pem)
    on_exit(fn -> File.rm(path) end)
    on_exit(&:public_key.cacerts_clear/0)
    :ok = :public_key.cacerts_load(path)

    assert {:ok, %Page{items: []}} = list.("localhost")
    assert {:error, %Error{message: misnamed}} = list.("127.0.0.1")
    assert misnamed =~ "hostname_check_failed"
  end

  test "a 503 with Retry-After goes to the caller, and is not repeated" do
    {task, socket} = request(&Mcpd.list_traces/1)

    :ok =
      :gen_tcp.send(socket, "HTTP/1.1 503 Busy\r\nretry-after: 1\r\ncontent-length: 0\r\n\r\n")

    assert {:error, %Error{status: 503, retry_after_ms: 1_000}} = Task.await(task, :infinity)
  end

  test "a long poll's connection closes with its process" do
    {task, socket} = request(&Mcpd.get_run(&1, "a", wait_ms: 300_000))
    Task.shutdown(task, :brutal_kill)
    assert :gen_tcp.recv(socket, 0, 20_000) == {:error, :closed}
  end

  defp request(call) do
    {:ok, listener} = :gen_tcp.listen(0, ip: {127, 0, 0, 1}, active: false)
    {:ok, port} = :inet.port(listener)
    mcpd = start_supervised!({Mcpd, endpoint: "http://127.0.0.1:#{port}"})
    task = Task.async(fn -> call.(mcpd) end)
    {:ok, socket} = :gen_tcp.accept(listener)
    {:ok, _request} = :gen_tcp.recv(socket, 0)
    {task, socket}
  end

  defp serve_tls(listener) do
    with {:ok, socket} <- :ssl.transport_accept(listener) do
      with {:ok, socket} <- :ssl.handshake(socket), {:ok, _request} <- :ssl.recv(socket, 0) do
        :ssl.send(
          socket,
          "HTTP/1.1 200 OK\r\ncontent-length: #{byte_size(@page)}\r\n\r\n#{@page}"
        )
      end

      serve_tls(listener)
    end
  end
end
