// A job's result, by its schema.

import { count, empty, facts, fixed, h, notice, plural, table } from './dom.js';
import { handshakesView } from './handshake.js';
import { discoveryView } from './kubernetes.js';
import { exchange } from './marks.js';
import { checksTable, validationView } from './validation.js';

function benchView(doc) {
  const longest = Math.max(...doc.results.map(r => r.handshake_ms.median ?? 0));
  return [
    h('p.soft', `Full TLS 1.3 handshakes with ${doc.target}, in the mode ${doc.mode}. P95 needs 100 samples.`),
    doc.results.filter(r => r.generator_limit).map(r => notice('warn', `${r.group}:`, `${r.generator_limit}, so it may be the limit and not the server.`)),
    table([
      ['Group', r => exchange(r.post_quantum, r.group)], ['Signature', r => r.signature],
      ['OK', r => count(r.ok), 'n'], ['Failed', r => (r.refused ? 'refused' : count(r.failed)), 'n'], ['A second', r => fixed(r.per_second, 0), 'n'],
      ['Bytes', r => (r.bytes_sent ? count(r.bytes_sent.median + r.bytes_received.median) : '–'), 'n'],
      ['P95 ms', r => fixed(r.handshake_ms.p95, 3), 'n'], ['Median ms', r => fixed(r.handshake_ms.median, 3), 'n'],
      ['', r => h('div.meter', { style: { width: `${(100 * (r.handshake_ms.median ?? 0)) / longest}%` } }), 'wide'],
    ], doc.results),
  ];
}

const probeView = doc => [
  doc.error && notice('bad', 'The probe did not finish.', doc.error),
  h('p.soft', `${doc.address}: ${doc.cases.filter(c => c.verdict === 'fail').length} of ${plural(doc.cases.length, 'case')} failed. `,
    doc.survived !== null && (doc.survived ? 'It still answered afterwards.' : 'It no longer answered afterwards.')),
  checksTable(doc.cases),
];

// callStory is one UE's call in a sentence.
export function callStory(doc, isTimed) {
  const ue = doc.ues[0];
  if (doc.error || !ue || ue.error) return `The call failed: ${doc.error || ue?.error}`;
  const took = ue.legs.find(leg => leg.name === 'registration');
  return `Registered${isTimed && took ? ` in ${fixed(took.ms, 0)} ms` : ''}, got ${ue.address}, and ${ue.packets_returned} of ${ue.packets_sent} packets came back.`;
}

const callView = doc => [doc.error && notice('bad', 'The call failed.', doc.error), table([
  ['UE', ue => ue.supi], ['Address', ue => ue.address], ['Packets back', ue => `${ue.packets_returned} of ${ue.packets_sent}`],
  ['Completed', ue => ue.legs.map(leg => leg.name).join(', '), 'long'], ['Error', ue => ue.error, 'long'],
], doc.ues.slice(0, 100)), doc.ues.length > 100 && empty('The JSON has the other UEs.')];

export function resultView(doc) {
  const view = {
    'pq5g.validate/v1': validationView, 'pq5g.bench/v1': benchView, 'pq5g.probe/v1': probeView, 'pq5g.call/v1': callView,
    'pq5g.handshake/v1': d => handshakesView([d]), 'pq5g.discover/v1': discoveryView,
    'pq5g.summary/v1': d => facts(d.steps.map(step => [step.name, `${step.status}: ${step.result}`])),
  }[doc.schema];
  return view?.(doc);
}
