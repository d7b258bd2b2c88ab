// How protection is marked. Each kind has its own word, sign and line, so colour is never the only clue.

import { h, svg } from './dom.js';

const diamond = 'M0-7 7 0 0 7-7 0Z';

export const protections = {
  'full-pq': { word: 'Full PQ', outline: diamond, solid: diamond, meaning: 'Key exchange and signature are post-quantum' },
  'hybrid-pq': { word: 'Hybrid PQ', outline: diamond, solid: 'M0-7V7L-7 0Z', meaning: 'The key exchange is post-quantum. The signature is not, or cannot be seen' },
  classical: { word: 'Classical', outline: 'M0-6.5 6.5 5H-6.5Z', meaning: 'Encrypted, but a quantum computer could read a recording' },
  cleartext: { word: 'Cleartext', outline: 'M-8 0Q0-9 8 0 0 9-8 0Z', solid: 'M-2 0A2 2 0 1 0 2 0 2 2 0 1 0-2 0', meaning: 'Not encrypted' },
  refused: { word: 'Refused', outline: 'M-5-5 5 5M5-5-5 5', meaning: 'The ends agreed on nothing' },
  unseen: { word: 'Not seen', outline: 'M-4 0H4', meaning: 'The wire has shown nothing yet' },
};

export const known = protection => (Object.hasOwn(protections, protection) ? protection : 'unseen');

export function sign(protection) {
  const { outline, solid } = protections[known(protection)];
  return svg('g.sign', svg('path', { d: outline }), solid && svg('path.solid', { d: solid }));
}

export const line = d => [svg('path.line', { d }), svg('path.core', { d })];

export const chip = (protection, word = protections[known(protection)].word) =>
  h(`span.chip.${known(protection)}`, svg('svg', { viewBox: '-10 -10 20 20', 'aria-hidden': 'true' }, sign(protection)), word);

// exchange is for a key exchange alone, which does not tell the level.
export const exchange = (isPostQuantum, name) => [h(`span.status.${isPostQuantum ? 'good' : 'warn'}`, isPostQuantum ? 'PQ' : 'classical'), ' ', name];

export const legend = () => h('ul.legend', Object.entries(protections).filter(([name]) => name !== 'refused').map(([name, { word, meaning }]) =>
  h('li', { title: meaning, class: name },
    svg('svg.link', { viewBox: '0 -11 70 22', 'aria-hidden': 'true' }, line('M2 0H68'), svg('g', { transform: 'translate(35 0)' }, svg('circle.badge', { r: 10 }), sign(name))),
    word)));
