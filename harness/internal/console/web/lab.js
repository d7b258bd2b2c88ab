// The first page: start a lab, register a phone, break something. A viewer's page follows the operator's.

import { isOperator, on, perform, post, resultOf, segment, state } from './api.js';
import { attempt, fill, h, notice, refill, select } from './dom.js';
import { callStory } from './results.js';
import { workbench } from './run.js';

const latestStart = () => state.jobs.jobs.find(job => job.kind === 'up');

// The lab on show is the one that was started last. If it did not come up, its run shows why.
function current() {
  const [labs, start] = [state.labs.labs, latestStart()];
  const lab = labs.find(l => l.run === start?.run) ?? labs.find(l => !l.busy);
  return { lab, run: lab?.run ?? start?.run ?? '', start: !lab || lab.run === start?.run ? start : undefined };
}

const faultOf = start => state.catalog.faults.find(fault =>
  Object.entries(fault.set).every(([key, value]) => start?.command.includes(`--set=${key}=${value}`)));

export function labPage(signal) {
  const [page, side] = [h('div'), h('aside.card.side.guide')];
  const topologies = state.catalog.topologies;
  const topology = select('topology', topologies.map(t => t.name), current().lab?.topology ?? 'pq-strict');
  let [shown, leave, isBusy, told] = [undefined, undefined, false, {}];
  Object.assign(topology, { ariaLabel: 'Topology', onchange: guide }).dataset.key = 'topology';
  signal.addEventListener('abort', () => leave?.abort());

  const act = action => attempt(async () => {
    isBusy = true;
    guide();
    try {
      await action(current().lab);
    } finally {
      isBusy = false;
      guide();
    }
  });
  // A call tells its own story, and so does a job that has a result.
  const insist = job => {
    if (job.status === 'error' && !job.result && job.title !== 'call') throw new Error(job.progress);
  };
  const step = async (lab, kind) => insist(await perform('step', { lab, kind }));
  const stop = async lab => insist(await perform('down', { lab: lab.name }));
  const restart = (fault, thenCall) => act(async lab => {
    const name = topologies.some(t => t.name === lab?.topology) ? lab.topology : topology.value;
    if (lab) await stop(lab);
    const started = await perform('up', { topology: name, set: fault?.set });
    if (started.status === 'passed' && thenCall) await step(started.lab, 'call');
  });
  const inspect = kind => attempt(async () => {
    location.hash = `#/jobs/${(await post('/jobs/step', { lab: current().lab.name, kind })).id}`;
  });

  function story(run) {
    const call = state.jobs.jobs.find(job => job.run === run && job.title === 'call' && job.status !== 'running');
    if (call?.result && told.id !== call.id) {
      told = { id: call.id };
      attempt(async () => {
        const doc = await resultOf(call);
        if (told.id === call.id) told.doc = doc;
        guide();
      })();
    }
    const text = call && (call.result ? told.doc && callStory(told.doc, state.run && !state.run.software_emulation) : call.progress);
    return text && h('p.outcome', { class: call.status === 'passed' ? '' : 'problem' }, text);
  }

  function guide() {
    const { lab, run, start } = current();
    const [isUp, fault] = [lab?.state === 'up', faultOf(start)];
    const isWorking = isBusy || state.jobs.jobs.some(job => job.status === 'running' && ['up', 'down', 'step'].includes(job.kind));
    const isLocked = !isOperator() || Boolean(state.info.no_labs) || isWorking;
    const button = (key, text, onclick, isReady, kind = '') => h(`button.${kind}`, { 'data-key': key, onclick, disabled: isLocked || !isReady }, text);
    const part = (number, title, isDone, ...body) => h('li', { class: isDone && 'done' }, h('h2', h('i', isDone ? '✓' : number), title), body);
    const outcome = story(run);
    const hasFailed = !lab && start?.status === 'error';
    if (topologies.some(t => t.name === lab?.topology)) topology.value = lab.topology;
    topology.disabled = isLocked || Boolean(lab);
    refill(side,
      h('ol',
        part(1, 'Start a 5G network', isUp,
          h('div.actions', topology, lab ? button('stop', 'Stop', act(stop), true) : button('start', 'Start', restart(), true, 'primary')),
          hasFailed ? h('p.problem', 'It did not come up. ', h('a', { href: `#/jobs/${start.id}` }, 'See the log.'))
            : !lab && run && start.status !== 'running' ? h('p.soft', 'The lab is down. ', h('a', { href: `#/runs/${segment(run)}` }, 'Open its results.'))
              : h('p.soft', topologies.find(t => t.name === topology.value)?.description)),
        part(2, 'Register a phone', isUp && outcome,
          h('div.actions', button('call', 'Register', act(l => step(l.name, 'call')), isUp, 'primary'),
            button('validate', 'Grade', act(l => step(l.name, 'validate')), isUp), button('probe', 'Probe', inspect('probe'), isUp), button('bench', 'Bench', inspect('bench'), isUp)),
          outcome || h('p.soft', 'It signs in, opens a session and sends packets, and the map replays each message.')),
        part(3, 'Break it', false,
          h('div.faults', state.catalog.faults.map(f => h('button', {
            'data-key': f.name, 'aria-pressed': String(f === fault && (Boolean(lab) || hasFailed)), onclick: restart(f, true), disabled: isLocked,
          }, h('b', f.title), h('small', f.description)))),
          fault && (lab || hasFailed) && button('repair', 'Repair', restart(undefined, true), true))));
  }

  function update() {
    const { run } = current();
    if (run !== shown && (run || !shown)) {
      leave?.abort();
      [shown, leave] = [run, new AbortController()];
      fill(page, workbench(leave.signal, run, side));
    }
    guide();
  }

  on(signal, 'labs', update);
  on(signal, 'jobs', update);
  on(signal, 'run', guide);
  return [state.info.no_labs && notice('warn', 'Labs cannot be started here:', state.info.no_labs, '. The other pages work.'), page];
}
