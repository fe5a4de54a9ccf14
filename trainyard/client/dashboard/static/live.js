// Talks to the server. What a view asks for while it is drawn is kept up to date for as long as it asks.

const POLL_MS = 600;
const MOST_KEPT = 30;
const GONE = "The dashboard does not answer. Start `trainyard dashboard` again.";
const resources = new Map();
let draw = () => {};
let drawing = 0;
let isDue = false;

/** Takes the token out of the address, and keeps it for this origin, which includes the port. */
export function takeToken() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (!given) return;
  localStorage.setItem("token", given);
  history.replaceState(null, "", location.pathname + location.search);
}

export function drawWith(drawPage) {
  draw = drawPage;
}

/** Draws the page again before the next frame. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  requestAnimationFrame(drawIfDue);
}

export function drawIfDue() {
  if (!isDue) return;
  isDue = false;
  drawing += 1;
  draw();
}

async function send(path, options = {}) {
  const headers = { Authorization: `Bearer ${localStorage.getItem("token")}`, ...options.headers };
  const response = await fetch(`/api${path}`, { ...options, headers }).catch(() => {
    throw Object.assign(new Error(GONE), { status: 0 });
  });
  if (response.ok || response.status === 304) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw Object.assign(new Error(error), { status: response.status });
}

export async function post(path, body = {}) {
  return (await send(path, { method: "POST", body: JSON.stringify(body) })).json();
}

const sleep = (ms) => new Promise((wake) => setTimeout(wake, ms));

/**
 * Returns {data, error} for a path, and draws the page again when either changes.
 * Paths with the same `slot` show the last data until the new has come. `suffix` adds to the path of each request,
 * and `merge` joins an answer to the data so far.
 */
export function live(path, { slot = path, every = POLL_MS, suffix, merge } = {}) {
  const resource = resources.get(slot) ?? {};
  resources.delete(slot);
  resources.set(slot, resource);
  if (resources.size > MOST_KEPT) resources.delete(resources.keys().next().value);
  const isMoved = resource.path !== path;
  Object.assign(resource, { path, every, suffix, merge, drawing });
  if (!resource.isPolled) poll(resource);
  else if (isMoved) resource.wake?.();
  return resource;
}

async function poll(resource) {
  resource.isPolled = true;
  while (resource.drawing === drawing) {
    const path = resource.path;
    if (!document.hidden || !resource.data) await refresh(resource, path);
    if (path !== resource.path) continue;
    await Promise.race([sleep(resource.every), new Promise((wake) => (resource.wake = wake))]);
  }
  resource.isPolled = false;
  if (resource.merge) resource.data = resource.tag = undefined; // a log is too large to keep
}

async function refresh(resource, path) {
  const before = resource.error?.message;
  try {
    const headers = resource.tag ? { "If-None-Match": resource.tag } : {};
    const response = await send(path + (resource.suffix?.(resource.data) ?? ""), { headers });
    resource.error = undefined;
    if (response.status !== 304) {
      const answer = await response.json();
      resource.data = resource.merge ? resource.merge(resource.data, answer) : answer;
      resource.tag = response.headers.get("ETag");
      redraw();
    }
  } catch (error) {
    resource.error = error;
  }
  if (resource.error?.message !== before) redraw();
}

/** Starts long work on the server. The result has `lines`, `done`, `result` and `error`, which change as it goes on. */
export function task(path, body, whenDone = () => {}, whenFailed = () => {}) {
  const state = { lines: [], done: false };
  (async () => {
    try {
      const key = (await post(path, body)).task;
      for (let pause = 40; !state.done; pause = Math.min(pause * 1.5, 500)) {
        await sleep(pause);
        Object.assign(state, await (await send(`/tasks/${key}`)).json());
        redraw();
      }
    } catch (error) {
      Object.assign(state, { done: true, error: error.message });
    }
    if (state.error) whenFailed();
    else whenDone(state.result);
    redraw();
  })();
  redraw();
  return state;
}
