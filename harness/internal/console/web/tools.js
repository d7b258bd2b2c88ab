// The validator's tools, for any endpoint, and the reference server to try them on.

import { on, post } from './api.js';
import { field, fill, h, heading, refill, select, tabs } from './dom.js';
import { algorithmSelect, credentials, form, open, submit } from './forms.js';
import { cancelButton, jobList } from './jobs.js';

const listed = ({ group, signature, ...rest }) => ({ ...rest, groups: group && [group], signatures: signature && [signature] });

export function toolsPage(signal) {
  const [servers, suggestions] = [h('div'), h('datalist', { id: 'servers' })];
  const inputs = [];
  const target = (label, name) => {
    inputs.push(h('input', { name, required: true, list: 'servers', placeholder: 'nrf.example:8000', spellcheck: 'false' }));
    return h('label.field.whole', h('span', label), inputs.at(-1));
  };
  const tools = tabs({
    Validate: form(({ targets, ...rest }) => open('validate', { targets: targets.split(/[\s,]+/).filter(Boolean), ...rest }),
      target('Targets, with spaces between', 'targets'),
      field('They are', select('profile', [['sbi', '5G network functions'], ['generic', 'Any TLS servers']])),
      field('Fail below the level', select('min_level', [['', 'None'], 'hybrid-pq', 'full-pq'])),
      field('Fail below the grade', select('min_grade', [['', 'None'], 'A+', 'A', 'B', 'C'])), credentials(), h('div.whole', submit('Validate'))),
    Probe: form(values => open('probe', values), target('Target', 'target'),
      h('p.soft.whole', 'This sends malformed hellos. A faulty server may crash, so probe only one that is yours to test.'), credentials(), h('div.whole', submit('Probe'))),
    Benchmark: form(values => open('bench', listed(values)), target('Target', 'target'),
      field('Group', algorithmSelect('group', 'groups', '', 'Each that it accepts')), field('Signature', algorithmSelect('signature', 'signatures', '', 'Its choice')),
      field('Mode', select('mode', ['sequential', 'pool'])), field('Handshakes', h('input', { name: 'count', type: 'number', min: 1, max: 2000, value: 200 })),
      credentials(), h('div.whole', submit('Measure'))),
  });
  on(signal, 'jobs', ({ jobs }) => {
    const running = jobs.filter(job => job.kind === 'server' && job.status === 'running');
    refill(servers, running.map(job => h('div.between.server', h('div', h('code', job.address ?? 'starting'), h('div.soft', job.title)), cancelButton(job))));
    fill(suggestions, running.map(job => job.address && h('option', { value: job.address })));
    inputs.forEach(input => (input.value ||= running[0]?.address ?? ''));
  });
  return [
    heading('Validator', 'Grade, probe or measure any TLS endpoint that this host can reach and that you may test.'), suggestions,
    h('div.bench', tools, h('aside.card.side', h('h2', 'Reference server'), h('p.soft', 'A TLS 1.3 server on this host’s loopback, with any algorithm.'),
      form(values => post('/jobs/server', listed(values)), field('Group', algorithmSelect('group', 'groups', '', 'All')),
        field('Signature', algorithmSelect('signature', 'signatures', 'ML-DSA-65')), h('div.whole', submit('Start a server'))), servers)),
    h('section.card', h('h2', 'Earlier results'), jobList(signal, job => ['validate', 'probe', 'bench'].includes(job.kind))),
  ];
}
