// One run, live or past: its map, its messages, its functions, its probes and its files.

import { filePath, follow, get, on, request, resultOf, segment, state } from './api.js';
import { attempt, empty, fill, fixed, h, heading, nodeName, notice, refill, save, status, table, tabs, when } from './dom.js';
import { createMap, hasPlace, interfaces, linkKey, nodes } from './map.js';
import { chip, legend } from './marks.js';
import { probesPanel } from './probes.js';
import { createSequence } from './sequence.js';
import { roleOf, validationView } from './validation.js';

const linkCard = link => h('div.explained', { class: link.protection },
  h('div', chip(link.protection), h('b', ` ${link.interface.toUpperCase()}, ${nodeName(link.from)} to ${nodeName(link.to)}. `), link.explanation, ' ',
    h('span.soft', interfaces[link.interface])));

const welcome = () => h('div.welcome', h('h1', 'Watch a phone join a post-quantum 5G network'),
  h('p', 'Start a lab, and each link appears as the probes see its keys agreed on the wire. Choose any box to learn what it does.'));

function filesPanel(run) {
  const url = name => run.files_url + filePath(name);
  const plots = run.files.filter(name => /^plots\/.*\.svg$/.test(name));
  const folders = Map.groupBy(run.files, name => (name.includes('/') ? name.split('/')[0] : '.'));
  return [
    plots.length ? h('div.plots', plots.map(name => h('figure', h('img', { src: url(name), alt: name, loading: 'lazy' }),
      h('figcaption', ['svg', 'png', 'pdf'].map(kind => name.replace(/svg$/, kind)).filter(file => run.files.includes(file)).map(file =>
        h('a', { href: url(file), download: true }, file.slice(6)))))))
      : empty(run.status === 'running' ? 'Plots are drawn when the run ends.' : 'This run has no plots.'),
    [...folders].map(([folder, names]) => h('details', { open: folder === '.' }, h('summary', `${folder === '.' ? 'At the top' : `${folder}/`} (${names.length})`),
      h('div.files', names.map(name => h('a', { href: url(name), download: true }, name))))),
  ];
}

const stepsPanel = run => table([
  ['Step', s => (s.directory ? h('a', { href: `#/runs/${segment(`${run.id}/${s.directory}`.replaceAll('/', '~'))}` }, s.name) : s.name)],
  ['Status', s => stepStatus(run, s)], ['Seconds', s => (run.software_emulation ? '–' : fixed(s.seconds, 1)), 'n'],
  ['Result', s => [s.result, s.findings?.map(text => h('div.problem', text)), s.details?.map(text => h('div.soft', text))], 'long'],
], run.steps);

// A step that is under way says interrupted, so that it is right if the run is killed.
const stepStatus = (run, step) => status(run.status === 'running' && step.status === 'interrupted' ? 'running' : step.status);

// workbench follows a run, or shows an empty map for none. It puts side beside the map.
export function workbench(signal, id, side) {
  let [selected, grades, registrations, view, validated, charted, listed] = ['', {}, 0];
  let announced = state.jobs.jobs.find(job => job.kind === 'step' && job.status !== 'running')?.id;
  const [why, functions, probes, steps, files] = [h('div.why', { 'aria-live': 'polite' }), h('div'), h('div'), h('div'), h('div')];
  const map = createMap(key => {
    selected = key === selected ? '' : key;
    draw();
  });
  const loadChart = async (ue, play) => {
    const chart = await get(`/runs/${segment(id)}/sequence?ue=${ue}`);
    if (!signal.aborted) sequence.load(chart, play && chart.ues > registrations); // a call that failed early has added none
    registrations = chart.ues;
  };
  const sequence = createSequence(signal, map.travel, ue => attempt(() => loadChart(ue))());
  const below = tabs({ Messages: sequence.panel, Functions: functions, 'Wire probes': probes, Steps: steps, 'Plots and files': files });

  function nodeCard(node) {
    const open = () => {
      view.choose(node);
      below.show('Functions');
      below.scrollIntoView({ behavior: 'smooth' });
    };
    return h('div.explained', h('div', h('b', `${nodeName(node)}. `), nodes[node][3]), grades[node] && h('button.small', { onclick: open }, `Why grade ${grades[node]}?`));
  }

  function draw() {
    const { links = [], notes = [] } = (id && state.wire) || {};
    map.draw(links, grades, selected, id && state.run?.core);
    const [chosen, suspects] = [links.find(link => linkKey(link) === selected), links.filter(link => link.suspect && hasPlace(link))];
    refill(why, nodes[selected] ? nodeCard(selected) : chosen ? linkCard(chosen) : [
      !id && welcome(), suspects.slice(0, 2).map(linkCard), suspects.length > 2 && h('p.soft', `${suspects.length - 2} more links are marked. Choose one on the map.`),
    ], links.filter(link => !hasPlace(link)).map(linkCard), notes.map(note => h('p.soft', note)));
  }

  const stepJobs = title => state.jobs.jobs.filter(job => job.run === id && job.kind === 'step' && job.title === title && job.status !== 'running');

  async function loadValidation(run) {
    const job = stepJobs('validate').find(j => j.result);
    const file = run.steps.filter(s => s.kind === 'validate' && !['interrupted', 'not-run'].includes(s.status))
      .map(s => `raw/${s.name}/scanner.json`).findLast(name => run.files.includes(name));
    const source = job?.id ?? file;
    if (!source || source === validated) return;
    validated = source;
    const doc = await (job ? resultOf(job) : get(`/runs/${segment(id)}/files/${filePath(file)}`));
    grades = Object.fromEntries(doc.targets.map(t => [roleOf(t), t.grade]));
    fill(functions, run.core === 'emulated' && h('p.soft', 'The core is emulated. It copies a real core’s TLS posture, so these verdicts hold by construction.'),
      (view = validationView(doc)));
    if (!signal.aborted) draw();
  }

  // The chart is read again after each call. That of a call which ended while the page was open is replayed.
  async function loadLatestCall(run) {
    const call = stepJobs('call')[0];
    const source = [call?.id, run.steps.find(s => s.kind === 'call')?.status, run.status].join();
    if (source === charted) return;
    const isFresh = call && call.id !== announced && run.status === 'running';
    [charted, announced] = [source, call?.id];
    await loadChart(run.experiment ? 1 : -1, isFresh);
  }

  const refresh = attempt(async () => {
    if (id && state.run) await Promise.all([loadValidation(state.run), loadLatestCall(state.run)]);
  });

  fill(functions, empty('The functions have not been graded.'));
  follow(id);
  draw();
  on(signal, 'wire', wire => {
    draw();
    fill(probes, probesPanel(wire));
  });
  on(signal, 'jobs', refresh);
  on(signal, 'run', run => {
    draw();
    fill(steps, stepsPanel(run));
    if (listed !== (listed = [run.status, run.files_url, run.files].join())) fill(files, filesPanel(run));
    refresh();
  });
  return [h('div.bench', h('section.card.stage', why, map.element, h('div.foot', sequence.player, legend())), side), id && below];
}

export function downloads(run) {
  const archive = attempt(async () => save(`${run.id}.zip`, await (await request(`/runs/${segment(run.id)}/archive`)).blob()));
  return run.files.includes('report.html') && [
    h('a.button', { href: `${run.files_url}report.html`, target: '_blank', rel: 'noopener' }, 'Report'), h('button', { onclick: archive }, 'Download all')];
}

export async function runPage(signal, id) {
  const first = await get(`/runs/${segment(id)}`);
  if (signal.aborted) return null;
  const [top, side, study] = [h('div'), h('aside.card.side'), h('div')];
  const body = first.study ? study : workbench(signal, id, side);
  function show(run) {
    const about = [when(run.started), `${run.core} core`, `${run.runtime} runtime`, run.software_emulation && 'emulated processor: times are no performance data'];
    fill(top, heading([run.topology, h('span.soft', ` ${run.experiment ?? 'lab'} `), status(run.status)], about.filter(Boolean).join(' · '), downloads(run)));
    if (run.study) {
      fill(study, run.reason && notice('bad', 'It did not pass.', run.reason), h('section.card', h('h2', 'Runs'), stepsPanel(run)), h('section.card', filesPanel(run)));
    }
    fill(side, h('h2', 'Steps'), h('ol.steps', run.steps.map(s => h('li', h('div.between', h('b', s.name), stepStatus(run, s)),
      h('small', { class: s.findings ? 'problem' : 'soft' }, s.findings?.[0] ?? s.result)))),
    run.reason && !run.steps.some(s => s.findings) && h('p.problem', run.reason));
  }
  if (first.study) follow(id);
  show(first);
  on(signal, 'run', show);
  return [top, body];
}
