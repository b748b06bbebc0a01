// Requests to the server.

/** The server did not answer, so what it did is unknown. */
export class ServerGone extends Error {}

/** The server would not do it, and changed nothing. The message says why. */
export class Refusal extends Error {}

/** A view asked about a project that is no longer open. The user is not told, since the view reloads anyway. */
export class Outdated extends Refusal {}

// A restarted server refuses the old token with 403. A proxy sends the others when the server has stopped.
const GONE_STATUSES = [403, 502, 503, 504, 599];

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<ArrayBuffer>}
 */
async function post(route, body) {
  let response, bytes;
  try {
    const url = new URL(`../../api/${route}`, import.meta.url);
    response = await fetch(url, { method: "POST", body: JSON.stringify(body) });
    bytes = await response.arrayBuffer();
  } catch {
    throw new ServerGone("The server is not answering.");
  }
  if (response.ok) return bytes;
  if (GONE_STATUSES.includes(response.status)) throw new ServerGone("The server is not answering.");
  if (response.headers.get("content-type") === "application/json") {
    // Only edits have `seen`. An edit that comes too late must be reported, so it is a plain refusal.
    if (response.status === 410 && !("seen" in body)) throw new Outdated(parse(bytes).error);
    throw new (response.status < 500 ? Refusal : Error)(parse(bytes).error);
  }
  throw new Error(`The server failed (${response.status}). Its terminal has the details.`);
}

/** @param {ArrayBuffer | Uint8Array} bytes */
const parse = (bytes) => JSON.parse(new TextDecoder().decode(bytes));

/**
 * @param {string} route
 * @param {object} body
 * @returns {Promise<any>}
 */
export async function ask(route, body) {
  return parse(await post(route, body));
}

/**
 * Fetch JSON that comes with images. `image` decodes the one that an [offset, length] in the JSON refers to,
 * and `numbers` reads such a span as an array.
 * @param {string} route
 * @param {object} body
 */
export async function askWithImages(route, body) {
  const bytes = await post(route, body);
  const start = 4 + new DataView(bytes).getUint32(0, true);
  /** @param {[number, number] | null | undefined} span */
  const image = async (span) =>
    span ? createImageBitmap(new Blob([new Uint8Array(bytes, start + span[0], span[1])])) : null;
  /** @param {[number, number]} span */
  const numbers = (span) => new Float64Array(bytes.slice(start + span[0], start + span[0] + span[1]));
  return { content: parse(new Uint8Array(bytes, 4, start - 4)), image, numbers };
}

/**
 * Run `work` one at a time. Calls that arrive meanwhile become a single further run, so a slow server never
 * builds a backlog.
 * @param {() => Promise<unknown>} work
 * @returns {() => Promise<void>} resolves when no run is left
 */
export function latestOnly(work) {
  /** @type {Promise<void> | null} */
  let running = null;
  let again = false;
  const loop = async () => {
    try {
      do {
        again = false;
        await work();
      } while (again);
    } finally {
      running = null;
    }
  };
  return () => {
    again = true;
    return (running ??= loop());
  };
}
