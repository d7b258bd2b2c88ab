// The REST API, and the one stream of events that a page keeps open.

import { released } from './dom.js';

// state has the latest of each event, with info and catalog.
export const state = {};

export const isOperator = () => state.info.role === 'operator';

export async function request(path, options = {}) {
  const response = await fetch(`api/v1${path}`, { ...options, headers: { Authorization: `Bearer ${sessionStorage.getItem('token') ?? ''}` } });
  if (!response.ok) {
    const problem = await response.json().catch(() => ({ error: response.statusText }));
    throw Object.assign(new Error(problem.error), { status: response.status });
  }
  return response;
}

export const get = async path => (await request(path)).json();
export const post = async (path, body = {}) => (await request(path, { method: 'POST', body: JSON.stringify(body) })).json();
export const segment = encodeURIComponent;
export const filePath = name => name.split('/').map(segment).join('/');

export async function ended(job) {
  while (job.status === 'running') job = await get(`/jobs/${job.id}?wait=25`);
  return job;
}

export const perform = async (kind, body) => ended(await post(`/jobs/${kind}`, body));
export const resultOf = job => get(`/jobs/${segment(job.id)}/result`);

const listeners = new Set();

// on calls back with an event's latest data, now if there is any and then at each change, until the signal aborts.
export function on(signal, event, callback) {
  if (signal?.aborted) return;
  const listener = { event, callback };
  listeners.add(listener);
  signal?.addEventListener('abort', () => listeners.delete(listener));
  if (state[event] !== undefined) callback(state[event]);
}

function publish(event, data) {
  state[event] = data;
  for (const listener of [...listeners]) {
    if (listener.event === event && listeners.has(listener)) listener.callback(data);
  }
}

let stream;
let followed = '';

// follow opens the stream anew, for a run or for none. EventSource cannot send the token, so this reads it by hand.
export async function follow(run = '') {
  stream?.abort();
  const { signal } = (stream = new AbortController());
  if (run !== followed) [followed, state.run, state.wire] = [run, undefined, undefined];
  while (!signal.aborted && !document.hidden) {
    try {
      const response = await request(`/events?run=${segment(run)}`, { signal });
      const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
      publish('offline', '');
      for (let text = '', part; !(part = await reader.read()).done && !signal.aborted;) {
        const events = (text + part.value).split('\n\n');
        text = events.pop();
        await released();
        for (const [, name, data] of events.map(event => /^event: (\w+)\ndata: (.*)$/s.exec(event)).filter(Boolean)) {
          if (!signal.aborted) publish(name, JSON.parse(data));
        }
      }
    } catch (error) {
      if (signal.aborted) return;
      if (!error.status && !(error instanceof TypeError && /fetch|network|load failed|stream/i.test(error.message))) reportError(error);
      publish('offline', error.status ? error.message : 'The console cannot be reached. Trying again.');
    }
    await new Promise(resolve => setTimeout(resolve, 1500));
  }
}

// A browser allows six connections to a host, so a tab that is not shown gives its own up.
document.addEventListener('visibilitychange', () => stream && follow(followed));
