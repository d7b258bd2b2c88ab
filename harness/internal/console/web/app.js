// The frame: signing in, the bar, and which page is shown.

import { follow, get, isOperator, on, post, state } from './api.js';
import { attempt, field, fill, h, notice, refill, status, toast } from './dom.js';
import { experimentPage } from './experiment.js';
import { handshakePage } from './handshake.js';
import { jobPage, jobsPage, lastWords } from './jobs.js';
import { kubernetesPage } from './kubernetes.js';
import { labPage } from './lab.js';
import { runPage } from './run.js';
import { comparePage, runsPage } from './runs.js';
import { toolsPage } from './tools.js';

const element = id => document.getElementById(id);

// Each page is [its entry in the bar, its function]. That gets a signal which aborts when the page is left.
const pages = {
  '': ['Lab', labPage],
  experiment: ['Experiments', experimentPage],
  runs: ['Runs', (signal, id) => (id ? runPage(signal, id) : runsPage(signal))],
  handshake: ['Handshakes', handshakePage],
  tools: ['Validator', toolsPage],
  kubernetes: ['Kubernetes', kubernetesPage],
  jobs: ['Jobs', (signal, id) => (id ? jobPage(signal, id) : jobsPage(signal))],
  compare: [null, comparePage],
};

let leave = new AbortController();

async function route() {
  leave.abort();
  const { signal } = (leave = new AbortController());
  try {
    const [name, ...rest] = location.hash.replace(/^#\/?/, '').split('/').map(decodeURIComponent);
    const [title, page] = Object.hasOwn(pages, name) ? pages[name] : pages[''];
    fill(element('nav'), Object.entries(pages).map(([path, [entry]]) =>
      entry && h('a', { href: `#/${path}`, 'aria-current': entry === (title ?? 'Runs') && 'page' }, entry)));
    document.title = `${title ?? 'Compare'} · pq5g`;
    toast('');
    follow();
    const content = await page(signal, ...rest);
    if (!signal.aborted) fill(element('page'), content);
  } catch (error) {
    if (!signal.aborted) fill(element('page'), notice('bad', 'This cannot be shown.', error.message));
  }
  scrollTo(0, 0);
}

function showActivity() {
  const job = state.jobs?.jobs.find(j => j.status === 'running' && j.kind !== 'server');
  refill(element('activity'), state.offline ? h('span.offline', state.offline) : job && [
    h('a', { href: `#/jobs/${job.id}` }, status('running'), h('b', job.kind), h('span', lastWords(job) || job.title)),
    isOperator() && h('button.small', { 'data-key': 'cancel', onclick: attempt(() => post(`/jobs/${job.id}/cancel`)) }, 'Cancel'),
  ]);
}

function switchTheme() {
  const root = document.documentElement;
  const isDark = root.dataset.theme ? root.dataset.theme === 'dark' : matchMedia('(prefers-color-scheme: dark)').matches;
  localStorage.setItem('theme', (root.dataset.theme = isDark ? 'light' : 'dark'));
}

function share() {
  const link = h('input', { readonly: true, value: `${location.origin}${location.pathname}#token=${state.info.viewer_token}` });
  const dialog = h('dialog.card', { onclose: () => dialog.remove() },
    h('h2', 'Let others watch'),
    h('p.soft', 'This link shows all that you see, and can start or stop nothing. Other machines reach it only if the console listens beyond the loopback.'),
    field('Link', link), h('form.actions', { method: 'dialog' }, h('button', { type: 'button', onclick: () => dialog.close() }, 'Close')));
  document.body.append(dialog);
  dialog.showModal();
  link.select();
}

function signIn(error) {
  const token = h('input', { type: 'password', name: 'token', required: true, autocomplete: 'off' });
  const submit = attempt(() => {
    sessionStorage.setItem('token', token.value.trim());
    location.reload();
  });
  if (sessionStorage.getItem('token') || error.status !== 401) toast(error.status === 401 ? 'That token is not this console’s.' : error.message);
  fill(element('page'), h('form.card.sign-in', { onsubmit: submit },
    h('h1', 'This console needs a token'), h('p.soft', 'Open the link that pq5g serve printed, or enter what its --token-file holds.'),
    field('Token', token), h('button.primary', 'Open the console')));
}

// takeToken moves a link's token out of the address, where a projector would show it.
function takeToken() {
  const token = /^#token=(.+)/.exec(location.hash)?.[1];
  if (token) {
    sessionStorage.setItem('token', token.replace(/%[0-7][\da-f]/gi, decodeURIComponent));
    history.replaceState(null, '', '#/');
  }
  return token;
}

if (localStorage.getItem('theme')) document.documentElement.dataset.theme = localStorage.getItem('theme');
takeToken();
addEventListener('hashchange', () => (takeToken() ? location.reload() : state.info && route()));
try {
  [state.info, state.catalog, state.jobs, state.labs] = await Promise.all(['/info', '/catalog', '/jobs', '/labs'].map(get));
  fill(element('switches'),
    isOperator() ? h('button.small', { onclick: share }, 'Share') : h('span.status.plain', { id: 'watching' }, 'Watching'),
    h('button.small', { id: 'theme', onclick: switchTheme, title: 'Light or dark', 'aria-label': 'Light or dark' }, '◐'));
  on(null, 'jobs', showActivity);
  on(null, 'offline', showActivity);
  route();
} catch (error) {
  signIn(error);
}
