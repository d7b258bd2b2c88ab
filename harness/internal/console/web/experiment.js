// Running an experiment.

import { on, post, segment, state } from './api.js';
import { field, h, heading, notice, select } from './dom.js';
import { form, submit } from './forms.js';

const choices = (legend, name, options, chosen) => h('fieldset.choices.whole', h('legend', legend), options.map(option =>
  h('label', h('input', { type: 'radio', name, value: option.name, checked: option.name === chosen }), h('b', option.title ?? option.name), h('small', option.description))));

export function experimentPage(signal) {
  const { topologies, experiments, faults, runtimes, keys } = state.catalog;
  const start = async (values, button) => {
    const chosen = name => button.form.elements[name].value;
    const own = (values.set ?? '').split(/\s+/).filter(Boolean).map(pair => [pair.split('=')[0], pair.split('=').slice(1).join('=')]);
    const set = { ...faults.find(f => f.name === values.fault)?.set, ...Object.fromEntries(own) };
    const { id } = await post('/jobs/run', {
      experiment: chosen('experiment'), topology: chosen('topology') || undefined, runtime: values.runtime, seed: values.seed, repeats: values.repeats, set,
    });
    on(signal, 'jobs', ({ jobs }) => {
      const job = jobs.find(j => j.id === id);
      if (job?.run) location.hash = `#/runs/${segment(job.run)}`;
      else if (job && job.status !== 'running') location.hash = `#/jobs/${id}`;
    });
  };
  return [
    heading('Run an experiment', 'A fresh lab is started, measured and removed. Its results stay, as after pq5g run.'),
    state.info.no_labs && notice('warn', 'The runtime netns cannot start labs here:', state.info.no_labs),
    h('section.card', form(start,
      choices('Experiment', 'experiment', experiments, 'default'),
      choices('Topology', 'topology', [{ name: '', title: 'The experiment’s own', description: 'qore-ipsec, unless it names another' }, ...topologies], ''),
      field('Fault', select('fault', [['', 'None'], ...faults.map(f => [f.name, f.title])])),
      field('Runtime', select('runtime', [['', 'The topology’s'], ...runtimes])),
      field('Seed', h('input', { name: 'seed', type: 'number', min: 0, placeholder: '1' })),
      field('Repeats', h('input', { name: 'repeats', type: 'number', min: 1, max: 20 })),
      h('label.field.whole', h('span', 'Overrides, as key=value with spaces between'), h('input', { name: 'set', placeholder: 'ues.count=10 links.n3.preset=radio-poor' })),
      h('details.whole', h('summary', 'The keys that the console allows'), h('p', h('code', keys.join(' ')))),
      h('div.whole', submit('Run')))),
  ];
}
