const usualTimeoutMs = 8000;

// A Refusal is an answer from the daemon itself, as opposed to a proxy's or none.
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

// request fetches JSON from a path relative to the page.
export async function request(path, { timeoutMs = usualTimeoutMs, signal, ...options } = {}) {
  const controller = new AbortController();
  signal?.addEventListener("abort", () => controller.abort());
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  let response, text;
  try {
    response = await fetch(path, { ...options, signal: controller.signal });
    text = await response.text();
  } catch {
    throw new Error(controller.signal.aborted ? `no answer in ${timeoutMs / 1000}s` : "cannot connect");
  } finally {
    clearTimeout(timer);
  }
  let body;
  try {
    body = JSON.parse(text);
  } catch {
    throw new Error(`something else answered, with HTTP ${response.status}`);
  }
  if (!response.ok) throw new Refusal(response.status, body?.error ?? `HTTP ${response.status}`);
  return body;
}
