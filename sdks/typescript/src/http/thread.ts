import { Worker } from "node:worker_threads";

const PRELUDE = `
const { parentPort, workerData } = require("node:worker_threads");

// Gives { status, body }, or { error } if there was no answer.
function post(url, headers, body, timeoutMs) {
  return new Promise((resolve) => {
    const fail = (error) => resolve({ error: error.code || error.message });
    const { request } = require(/^https:/i.test(url) ? "node:https" : "node:http");
    const read = (response) =>
      require("node:stream/consumers").text(response).then((body) => resolve({ status: response.statusCode, body }), fail);
    request(url, { method: "POST", headers, signal: AbortSignal.timeout(Math.ceil(timeoutMs)) }, read).on("error", fail).end(body);
  });
}
`;

/**
 * Runs a script on a thread of its own, with `parentPort`, `workerData` and `post` in scope.
 *
 * The script is text because a bundler would leave a file behind, and would rewrite a function to use helpers that the
 * thread lacks. The application's loaders and preloads are kept out of it.
 */
export function startThread(script: string, workerData: unknown): Worker {
  const env = { ...process.env, NODE_OPTIONS: "" };
  return new Worker(PRELUDE + script, { eval: true, workerData, execArgv: [], env });
}
