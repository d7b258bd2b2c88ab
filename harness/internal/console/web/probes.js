// The panel of the probes: what they have seen so far.

import { count, empty, h, nodeName, notice, plural, status, table } from './dom.js';
import { chip, exchange } from './marks.js';

const kinds = [['post_quantum', 'post-quantum'], ['classical', 'classical'], ['undecided', 'refused or undecided']];
const total = outcomes => kinds.reduce((sum, [key]) => sum + outcomes[key], 0);

const bar = outcomes => (total(outcomes) === 0 ? h('span.soft', '–') : h('div.outcomes',
  h('div.stack', kinds.map(([key]) => outcomes[key] > 0 && h('i', { class: key, style: { flex: outcomes[key] } }))),
  h('small', kinds.filter(([key]) => outcomes[key]).map(([key, word]) => `${count(outcomes[key])} ${word}`).join(', '))));

function outcome(session) {
  if (session.post_quantum === null) return chip(session.refusal ? 'refused' : 'unseen', session.refusal ?? 'undecided');
  return exchange(session.post_quantum, session.key_exchange);
}

export function probesPanel(wire) {
  if (!wire?.recent.length) return empty('The probes have seen no session yet.');
  const sum = key => wire.servers.reduce((n, server) => n + server.for_peers[key] + server.for_scanner[key], 0);
  const tile = (value, label) => h('div.tile', h('b', value), h('span.soft', label));
  const verdict = wire.attestation;
  const inClear = wire.links.map(link => link.clear_packets);
  return [
    h('div.tiles',
      tile({ ebpf: 'eBPF', socket: 'Packet socket' }[wire.source] ?? '–', 'source of the sessions'),
      tile(count(sum('post_quantum')), 'post-quantum key exchanges'), tile(count(sum('classical')), 'classical ones, with the scanner’s'),
      tile(inClear.every(n => n === null) ? 'unknown' : count(inClear.reduce((a, b) => a + b, 0)), 'packets in clear'),
      tile(verdict ? status(verdict.verdict) : 'open', verdict ? `the wire’s verdict; ${plural(verdict.lost, 'event')} lost` : 'the verdict comes when the lab ends')),
    verdict?.alerts.map(alert => notice(alert.excuse ? 'warn' : 'bad', `Alert: ${alert.kind}.`, alert.details, alert.excuse && ` (excused: ${alert.excuse})`)),
    h('div.columns',
      h('div', h('h3', 'By server'), table([
        ['Node', s => `${nodeName(s.node)} (${s.protocol === 'tls' ? 'TLS' : 'IKEv2'})`], ['For its peers', s => bar(s.for_peers)], ['For the scanner', s => bar(s.for_scanner)],
      ], wire.servers), verdict && [h('h3', 'Counted by the probes'), table([
        ['Probe', t => t.probe], ['Service', t => t.service], ['Packets', t => count(t.packets), 'n'], ['Bytes', t => count(t.bytes), 'n'],
      ], verdict.traffic)]),
      h('div', h('h3', 'Latest sessions'), table([
        ['UTC', s => s.time.slice(11, 23)], ['From', s => nodeName(s.from)], ['To', s => nodeName(s.to)], ['Key exchange', outcome],
      ], wire.recent.slice(0, 22)))),
  ];
}
