/** Reads the server-sent events that have data. */
export async function* readEvents(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<{ id: string; data: string }> {
  const decoder = new TextDecoder();
  let [unfinished, id, data] = ["", "", ""];
  for await (const chunk of chunks) {
    const lines = decoder.decode(chunk, { stream: true }).split("\n");
    lines[0] = unfinished + lines[0];
    unfinished = lines.pop() ?? "";
    for (const line of lines) {
      if (line.startsWith("id:")) id = line.slice(3).trim();
      else if (line.startsWith("data:")) data += line.slice(5);
      else if (line.trim() === "" && data !== "") {
        yield { id, data };
        data = "";
      }
    }
  }
}
