// A validation: each target's grade, why it got that, the evidence, and what to change.

import { count, empty, facts, fill, gradeTone, h, nodeName, notice, status, table } from './dom.js';
import { chip } from './marks.js';

const grade = (target, size) => h('span.letter', { class: `${gradeTone(target.grade)} ${size}` }, target.grade ?? '–');
const yesNo = value => (value === null || value === undefined ? 'not settled' : value ? 'yes' : 'no');

// roleOf names the node of a lab's target, which is called after it, as in udm.localdomain:8000.
export const roleOf = target => target.nf_type?.toLowerCase() ?? target.address.split(/[.:]/)[0];

export const checksTable = checks => table([
  ['Verdict', c => status(c.verdict)], ['Check', c => h('code', c.id)], ['Severity', c => c.severity], ['Seen', c => c.actual, 'long'], ['Source', c => c.citation],
], checks);

const finding = (check, deduction) => h('li.finding',
  h('div', deduction ? h('span.cap', { class: gradeTone(deduction.cap) }, `At best ${deduction.cap}`) : h('span.cap.plain', 'No deduction')),
  h('div',
    h('div', h('code', deduction?.id ?? check.id), ' ', h('span.soft', [check?.severity, (deduction ?? check).verdict !== 'fail' && 'not settled', check?.citation].filter(Boolean).join(' · '))),
    h('div', check?.actual ?? deduction?.reason), check?.fix && h('div.fix', h('b', 'Fix: '), check.fix)));

function evidence(t) {
  const e = t.evidence;
  return facts([
    ['Key exchange', `${e.kex_evidence.negotiated_group} (${e.kex_evidence.type}), a share of ${count(e.kex_evidence.server_key_share_size)} bytes`],
    ['Signature', `${e.sig_evidence.negotiated_scheme} (${e.sig_evidence.type}), ${count(e.sig_evidence.signature_size)} bytes`],
    ['Session', [`TLS ${e.tls_version}`, e.cipher_suite, e.alpn].filter(Boolean).join(', ')],
    ['Accepts', t.accepted_groups.join(', ')],
    ['Trusted', e.chain_evidence.trusted === null ? 'not checked: no CA was given' : e.chain_evidence.trust_error ?? yesNo(e.chain_evidence.trusted)],
    t.mutual_tls && ['Client certificate', t.mutual_tls.requested ? `requested; required: ${yesNo(t.mutual_tls.required)}` : 'not requested'],
    ...(t.certificates ?? []).map((c, i) => [i ? 'Above it' : 'Certificate', [c.subject, h('div.soft', `${c.key_algorithm}, signed with ${c.signature_algorithm}, until ${c.not_after.slice(0, 10)}`),
      h('div.soft', c.names?.join(', '))]]),
    ...(t.clients ?? []).map(c => [c.client, c.connects ? chip(c.level, `${c.group}, ${c.signature}`) : c.connects === null ? 'not settled' : 'cannot connect']),
  ]);
}

function details(t) {
  if (t.error) return [h('h2', t.address), notice('bad', 'It could not be judged.', t.error)];
  const trail = t.trail ?? [];
  const others = t.checks.filter(c => c.verdict === 'fail' && !trail.some(d => d.id === c.id));
  return [
    h('div.verdict', grade(t, 'large'), h('div', h('h2', t.address),
      h('div.actions', chip(t.level), t.grade_at_best && h('span.soft', `${t.grade_at_best} if what was not settled passes`), t.conformance && ['3GPP:', status(t.conformance.verdict)]))),
    h('div.columns',
      h('div', h('h3', 'Deductions and fixes'), trail.length + others.length === 0 ? empty('No check failed.')
        : h('ul.findings', trail.map(d => finding(t.checks.find(c => c.id === d.id), d)), others.map(c => finding(c)))),
      h('div', h('h3', 'Evidence'), t.evidence && evidence(t))),
    h('details', h('summary', `All ${t.checks.length} checks`), checksTable(t.checks)),
  ];
}

// validationView has a method choose, which takes a node's name.
export function validationView(doc) {
  const body = h('div.target');
  const buttons = doc.targets.map((t, i) => h('button', { onclick: () => show(i) }, grade(t, ''),
    h('span', h('b', t.nf_type ? nodeName(t.nf_type) : t.address), h('small.soft', t.kubernetes?.pod ?? (t.nf_type && t.address)))));
  function show(index) {
    buttons.forEach((button, i) => button.setAttribute('aria-pressed', i === index));
    if (doc.targets[index]) fill(body, details(doc.targets[index]));
  }
  show(0);
  const choose = node => show(Math.max(0, doc.targets.findIndex(t => roleOf(t) === node)));
  return Object.assign(h('div.validation', buttons.length > 1 && h('div.targets', buttons), body), { choose });
}
