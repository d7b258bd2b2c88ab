// The list of jobs, and one job with its log and its result.

import { get, isOperator, on, post, request, resultOf, segment, state } from './api.js';
import { attempt, empty, fill, h, heading, notice, refill, save, status, table, when } from './dom.js';
import { resultView } from './results.js';

export const lastWords = job => job.progress.replace(/^time=\S+ level=\S+ msg=/, '');

export const cancelButton = job => job.status === 'running' && isOperator() &&
  h('button.small', { 'data-key': job.id, onclick: attempt(() => post(`/jobs/${job.id}/cancel`)) }, job.kind === 'server' ? 'Stop' : 'Cancel');

// A validation without a gate passes whatever its grade, so that word would mislead.
const jobStatus = job => status(job.status === 'passed' ? 'done' : job.status);

// jobList shows the jobs that keep accepts, as they change.
export function jobList(signal, keep) {
  const list = h('div');
  on(signal, 'jobs', ({ jobs }) => refill(list, !jobs.some(keep) ? empty('There are none yet.') : table([
    ['Started', job => h('a', { href: `#/jobs/${job.id}` }, when(job.started))], ['Kind', job => h('b', job.kind)], ['Of', job => job.title],
    ['Status', job => jobStatus(job)], ['Last words', job => h('span.soft', lastWords(job)), 'cut'], ['', cancelButton],
  ], jobs.filter(keep))));
  return list;
}

export const jobsPage = signal => [
  heading('Jobs', `Each is a pq5g command. ${state.info.limits.jobs} can run at once.`),
  state.info.not_kept && notice('warn', 'Results last only until a restart:', state.info.not_kept),
  h('section.card', jobList(signal, () => true)),
];

const quoted = word => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

export async function jobPage(signal, id) {
  const [top, result, log] = [h('div'), h('div'), h('pre.log')];
  let [seen, isOver] = ['', false];

  async function load() {
    const job = await get(`/jobs/${segment(id)}`);
    if (isOver) return;
    isOver = job.status !== 'running';
    const download = attempt(async () => save(`${job.id}.json`, await (await request(`/jobs/${job.id}/result`)).blob()));
    refill(top, heading([job.kind, h('span.soft', ` ${job.title} `), jobStatus(job)], [when(job.started), job.exit_code !== null && ` · exit code ${job.exit_code}`],
      cancelButton(job), job.run && h('a.button', { href: `#/runs/${segment(job.run)}` }, 'Open the run'), job.result && h('button', { onclick: download }, 'JSON')));
    fill(log, h('b', `$ ${job.command.map(quoted).join(' ')}\n`), job.log?.join('\n'));
    log.scrollTop = log.scrollHeight;
    const view = job.result && resultView(await resultOf(job));
    const isEmulated = view && job.run && (await get(`/runs/${segment(job.run)}`).catch(() => ({}))).software_emulation;
    fill(result, ['failed', 'error'].includes(job.status) && view && notice('bad', '', lastWords(job)), isEmulated && notice('warn', 'The processor was emulated in software.', 'Times are no performance data.'), view && h('section.card', view));
  }

  await load();
  on(signal, 'jobs', ({ jobs }) => {
    const job = jobs.find(j => j.id === id);
    if (!isOver && seen !== (seen = `${job?.status} ${job?.lines}`)) attempt(load)();
  });
  return [top, result, log];
}
