// The list of runs, and two of them compared.

import { get, on, segment } from './api.js';
import { attempt, count, empty, fill, fixed, h, heading, notice, plural, refill, status, table, when } from './dom.js';

const pageSize = 50;

export async function runsPage(signal) {
  const list = h('div');
  let [offset, chosen, asked, running] = [0, [], 0];
  const compare = h('button.primary', {
    id: 'compare', disabled: true, title: 'Tick two runs',
    onclick: () => (location.hash = `#/compare/${chosen.toSorted((a, b) => Date.parse(a.started) - Date.parse(b.started)).map(run => segment(run.id)).join('/')}`),
  }, 'Compare two');
  const turn = to => attempt(() => load((offset = to)));
  const search = h('input', { type: 'search', placeholder: 'Topology, experiment, status or date', 'aria-label': 'Search', oninput: turn(0) });

  function show({ runs, total }) {
    const tick = run => h('input', {
      type: 'checkbox', 'data-key': run.id, 'aria-label': `Compare ${run.id}`, checked: chosen.some(c => c.id === run.id),
      onchange: event => {
        chosen = [...chosen.filter(c => c.id !== run.id), ...(event.target.checked ? [run] : [])].slice(-2);
        show({ runs, total });
      },
    });
    compare.disabled = chosen.length !== 2;
    refill(list, total === 0 ? empty(search.value ? 'No run matches.' : 'There are no runs yet.') : [
      table([
        ['', tick], ['Started', run => h('a', { href: `#/runs/${segment(run.id)}` }, run.started ? when(run.started) : run.id)], ['Topology', run => h('b', run.topology)],
        ['Experiment', run => [run.experiment ?? h('span.soft', 'a lab by hand'), run.study && h('span.soft', ' (study)')]], ['Core', run => run.core], ['Runtime', run => run.runtime],
        ['Seconds', run => fixed(run.seconds, 1), 'n'], ['Status', run => status(run.status)], ['Why', run => h('span.soft', { title: run.reason }, run.reason), 'cut'],
      ], runs),
      h('div.between.pager', h('span.soft', `${count(offset + 1)} to ${count(offset + runs.length)} of ${count(total)}`), h('div.actions',
        h('button.small', { 'data-key': 'newer', disabled: offset === 0, onclick: turn(offset - pageSize) }, 'Newer'),
        h('button.small', { 'data-key': 'older', disabled: offset + pageSize >= total, onclick: turn(offset + pageSize) }, 'Older'))),
    ]);
  }

  async function load() {
    const own = ++asked;
    const page = await get(`/runs?limit=${pageSize}&offset=${offset}&q=${segment(search.value)}`);
    if (own === asked) show(page);
  }

  await load();
  on(signal, 'labs', ({ labs }) => {
    const before = running;
    running = labs.map(lab => lab.run).join();
    if (before !== undefined && before !== running) attempt(load)();
  });
  return [heading('Runs', 'Every result directory in the results folder, whoever made it.', search, compare), h('section.card', list)];
}

export async function comparePage(signal, older, newer) {
  const c = await get(`/compare?old=${segment(older)}&new=${segment(newer)}`);
  const side = (title, s) => h('div.tile', h('span.soft', title), h('a', { href: `#/runs/${segment(s.directory)}` }, s.directory), h('small.soft', `commit ${s.commit.slice(0, 12)}`));
  return [
    heading(['Two runs compared ', status(c.regression ? 'regression' : 'passed')], `${plural(c.facts, 'fact')} and ${plural(c.timings, 'timing')}, as pq5g compare judges them.`),
    h('section.card', h('div.tiles', side('Old', c.old), side('New', c.new)), c.warnings.map(text => notice('warn', '', text)),
      c.changes.length === 0 ? empty('Nothing changed.') : table([
        ['', change => status(change.direction)], ['What', change => [h('code', change.id), change.condition && h('div.soft', change.condition)]],
        ['Old', change => change.old || '–', 'long'], ['New', change => change.new || '–', 'long'],
        ['Slower by', change => change.timing && `${fixed(change.timing.slower_percent, 0)}%`, 'n'],
      ], c.changes)),
  ];
}
