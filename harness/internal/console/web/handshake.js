// Handshakes side by side, their messages drawn to one scale.

import { get, on, perform, post, request, resultOf } from './api.js';
import { attempt, count, empty, field, fill, fixed, h, heading, notice } from './dom.js';
import { algorithmSelect, form, submit } from './forms.js';
import { chip } from './marks.js';

const size = trace => trace.messages.reduce((sum, m) => sum + m.size, 0);

// inside is the part of a message that the algorithms decide: [its name, its bytes].
function inside(trace, m) {
  const auth = m.sent ? trace.client_auth : trace.server_auth;
  const share = trace.messages.findLast(other => other.name === m.name) === m && { ClientHello: trace.client_share, ServerHello: trace.server_share }[m.name];
  if (share) return ['key share', share.length / 2];
  if (auth && m.name === 'Certificate') return ['certificates', auth.chain.reduce((sum, c) => sum + c.size, 0)];
  if (auth && m.name === 'CertificateVerify') return ['signature', auth.signature_size];
  return ['', 0];
}

function column({ evidence, client: trace }, scale, smallest) {
  const percent = bytes => `${(100 * bytes) / scale}%`;
  const total = size(trace);
  return h('div.handshake', { class: evidence?.security_level },
    h('div.between', h('h2', trace.group ?? 'No key exchange', h('span.soft', ` with ${trace.server_auth?.signature ?? 'no signature'}`)), chip(evidence?.security_level ?? 'refused')),
    trace.error && notice('bad', 'It failed.', trace.error),
    h('p.total', h('b', count(total)), ' bytes', smallest > 0 && total > smallest && h('span.ratio', `${fixed(total / smallest, 1)} times as many`)),
    h('div.flights', { style: { '--packet': percent(1500) } }, trace.messages.map(m => {
      const [part, bytes] = inside(trace, m);
      return h('div.flight', { class: m.sent ? 'sent' : 'received' },
        h('div.between', h('b', m.sent ? `${m.name} →` : `← ${m.name}`), h('span', h('span.soft', part && `${part} ${count(bytes)} of `), count(m.size))),
        h('div.track', h('div.bytes', { 'data-bytes': m.size, style: { width: percent(m.size) } }, h('i', { style: { width: `${(100 * bytes) / m.size}%` } }))));
    })));
}

export function handshakesView(docs) {
  const handshakes = docs.map(doc => doc.handshakes[0]).filter(Boolean);
  const scale = Math.max(1500, ...handshakes.flatMap(({ client }) => client.messages.map(m => m.size)));
  const smallest = handshakes.every(({ client }) => client.finished) ? Math.min(...handshakes.map(({ client }) => size(client))) : 0;
  return [h('div.columns', handshakes.map(one => column(one, scale, smallest))),
    h('p.soft', 'All bars have one scale, with a line at every 1,500 bytes: about one packet. The solid part is the key share, the certificates or the signature. Arrows to the right are the client’s.')];
}

// pair makes two real handshakes with a reference server of its own.
async function pair(values) {
  let server = await post('/jobs/server', { groups: [...new Set([values.group0, values.group1])], signatures: [...new Set([values.signature0, values.signature1])] });
  const cancel = () => request(`/jobs/${server.id}/cancel`, { method: 'POST', body: '{}', keepalive: true });
  addEventListener('pagehide', cancel);
  try {
    while (server.status === 'running' && !server.address) {
      await new Promise(resolve => setTimeout(resolve, 100));
      server = await get(`/jobs/${server.id}`);
    }
    if (!server.address) throw new Error(server.progress);
    for (const i of [0, 1]) await perform('handshake', { target: server.address, groups: [values[`group${i}`]], signatures: [values[`signature${i}`]] });
  } finally {
    removeEventListener('pagehide', cancel);
    await cancel();
  }
}

export function handshakePage(signal) {
  const drawing = h('section.card', empty('Make two handshakes to see them side by side.'));
  let shown;
  on(signal, 'jobs', ({ jobs }) => {
    const latest = jobs.filter(job => job.kind === 'handshake').slice(0, 2).reverse();
    const key = latest.map(job => job.id).join();
    const isWhole = latest.length === 2 && latest.every(job => job.result) && latest[0].command.at(-1) === latest[1].command.at(-1);
    if (!isWhole || key === shown) return;
    shown = key;
    attempt(async () => fill(drawing, handshakesView(await Promise.all(latest.map(resultOf)))))();
  });
  const choose = (i, side, group, signature) => [
    field(`${side}: key exchange`, algorithmSelect(`group${i}`, 'groups', group)), field('Signature', algorithmSelect(`signature${i}`, 'signatures', signature))];
  const run = async (values, button) => {
    button.disabled = true;
    await pair(values).finally(() => (button.disabled = false));
  };
  return [
    heading('What post-quantum costs in bytes', 'Two real TLS 1.3 handshakes with the reference server, message by message.'),
    h('section.card', form(run, choose(0, 'Left', 'X25519', 'ECDSA-P256'), choose(1, 'Right', 'X25519MLKEM768', 'ML-DSA-65'), h('div', submit('Shake hands')))),
    drawing,
  ];
}
