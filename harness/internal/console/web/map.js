// The map. The nodes have fixed places. Every mark on a link comes from the run's wire document.

import { count, fill, gradeTone, nodeName, refill, svg } from './dom.js';
import { known, line, protections, sign } from './marks.js';

// Each node is [x, y, a word for it, what it does].
export const nodes = {
  nrf: [640, 36, 'Directory', 'The Network Repository Function. Every function registers here, and asks it where the others are.'],
  nssf: [250, 150, 'Slices', 'The Network Slice Selection Function tells the AMF which part of the network serves a session.'],
  ausf: [445, 150, 'Authentication', 'The Authentication Server Function checks that the phone holds its subscriber’s key.'],
  udm: [640, 150, 'Subscribers', 'Unified Data Management makes the challenge for the phone, and knows what its subscriber may do.'],
  udr: [835, 150, 'Database', 'The Unified Data Repository stores the subscribers’ keys and data.'],
  pcf: [1030, 150, 'Policy', 'The Policy Control Function decides on rates and priorities.'],
  amf: [445, 285, 'Access', 'The Access and Mobility Management Function is the phone’s contact in the core, and leads its registration.'],
  smf: [835, 285, 'Sessions', 'The Session Management Function gives the phone an address, and tells the UPF where its packets go.'],
  ric: [100, 235, 'RAN control', 'The near-real-time RAN Intelligent Controller reads the gNB’s measurements, and steers it.'],
  gateway: [285, 285, 'IPsec', 'A security gateway, at which N2’s tunnel ends in front of the AMF.'],
  'gateway-n3': [680, 500, 'IPsec', 'A security gateway, at which N3’s tunnel ends in front of the UPF.'],
  ue: [72, 500, 'Phone', 'The User Equipment. The lab has no radio: the phones run in the gNB’s process.'],
  gnb: [250, 500, 'Base station', 'The gNB passes the phone’s signalling to the AMF over N2, and its packets to the UPF over N3.'],
  upf: [835, 500, 'User plane', 'The User Plane Function carries the phone’s packets to and from the data network.'],
  dn: [1060, 500, 'Data network', 'What stands for the internet. Here it is one host, which echoes packets.'],
};

export const interfaces = {
  n2: 'N2 carries the signalling between the base station and the core.',
  n3: 'N3 carries the phone’s own packets.',
  n4: 'N4 carries the SMF’s rules to the UPF.',
  e2: 'E2 carries measurements and controls between the base station and the RIC.',
  sbi: 'The functions call each other over HTTP/2: the service-based interface.',
};

// bends keeps lines and their signs clear of the nodes and of each other: a control point, and how far along the sign is.
const bends = {
  'amf pcf': { control: [790, 236], at: 0.28 }, 'amf nrf': { at: 0.77 }, 'smf nrf': { at: 0.77 }, 'gnb ric': { control: [90, 400], at: 0.66 },
  'nssf nrf': { control: [330, 50], at: 0.4 }, 'pcf nrf': { control: [950, 50], at: 0.4 }, 'smf udm': { at: 0.62 },
};

export const linkKey = link => `${link.interface} ${link.from} ${link.to}`;

// ends gives the places of a link's ends. A gateway that serves N3 is drawn on N3's way, whatever else it serves.
const ends = link => [link.from, link.interface === 'n3' && link.to === 'gateway' ? 'gateway-n3' : link.to];
export const hasPlace = link => ends(link).every(node => Object.hasOwn(nodes, node));

function curve(from, to, isPaired) {
  const shift = isPaired ? Math.sign(nodes[to][0] - nodes[from][0]) * 10 + 8 : 0;
  const [a, b] = [from, to].map(node => [nodes[node][0], nodes[node][1] + shift]);
  const { control = [(a[0] + b[0]) / 2, (a[1] + b[1]) / 2], at = isPaired ? 0.44 : 0.5 } = bends[`${from} ${to}`] ?? {};
  const point = t => [0, 1].map(i => (1 - t) ** 2 * a[i] + 2 * t * (1 - t) * control[i] + t * t * b[i]);
  return { d: `M${a}Q${control} ${b}`, point, mark: point(at) };
}

const clip = (text, most) => (text.length > most ? `${text.slice(0, most - 1)}…` : text);

function label(link) {
  const inClear = link.protection === 'cleartext';
  const packets = inClear ? link.clear_packets : link.packets;
  const lines = [
    !inClear && link.key_exchange && clip(link.key_exchange, 36),
    typeof packets === 'number' && (packets || link.key_exchange) && `${count(packets)} packets ${inClear ? 'readable' : 'in ESP'}`,
  ].filter(Boolean);
  const width = Math.max(186, ...lines.map(text => 30 + text.length * 7.8));
  const height = 36 + 18 * lines.length;
  return svg('g', { transform: `translate(${-width / 2} ${-height / 2})` },
    svg('rect.pill', { width, height, rx: 12 }),
    svg('g', { transform: 'translate(21 18) scale(1.15)' }, sign(link.protection)),
    svg('text.title', { x: 38, y: 24 }, `${link.interface.toUpperCase()} · ${protections[known(link.protection)].word}`),
    lines.map((text, i) => svg('text.detail', { x: 14, y: 43 + 18 * i }, text)));
}

// createMap calls onSelect with a node's name or a link's key.
export function createMap(onSelect) {
  const [halos, still, moving] = [svg('g.travel'), svg('g'), svg('g.travel')];
  const element = svg('svg.map', { viewBox: '0 0 1132 542', role: 'group', 'aria-label': 'The lab, with each link marked as the wire shows it' }, halos, still, moving);
  let curves = {};
  let frame;

  const selectable = (key, name, selected) => ({
    'data-key': key, tabindex: 0, role: 'button', 'aria-label': name, 'aria-pressed': String(key === selected),
    onclick: () => onSelect(key), onkeydown: event => ['Enter', ' '].includes(event.key) && (event.preventDefault(), onSelect(key)),
  });

  function draw(allLinks, grades, selected, core) {
    const links = allLinks.filter(hasPlace);
    const named = new Set(links.flatMap(ends));
    const seen = new Set(links.filter(link => link.protection !== 'unseen').flatMap(ends));
    curves = Object.fromEntries(links.map(link => [linkKey(link), curve(...ends(link), links.some(l => l.from === link.to && l.to === link.from))]));
    const classes = link => `link ${known(link.protection)} ${link.interface === 'sbi' ? 'sbi' : 'tunnel'} ${link.suspect ? 'suspect' : ''}`;
    const unwatched = [['ue', 'gnb', 'radio'], ['upf', 'dn', 'N6'], named.has('gateway') && ['gateway', 'amf', ''], named.has('gateway-n3') && ['gateway-n3', 'upf', '']].filter(Boolean);
    refill(still,
      svg('text.zone', { x: 12, y: 22 }, core ? `5G core, ${core}` : '5G core'), svg('text.zone', { x: 12, y: 458 }, 'Radio network'),
      unwatched.map(([from, to, name]) => {
        const { d, mark } = curve(from, to);
        return svg('g.unwatched', svg('title', 'No probe watches this link'), svg('path', { d }), svg('text', { x: mark[0], y: mark[1] - 9 }, name));
      }),
      links.map(link => svg('g', { class: classes(link) }, line(curves[linkKey(link)].d))),
      links.map(link => {
        const name = `${nodeName(link.from)} to ${nodeName(link.to)}: ${protections[known(link.protection)].word}`;
        return svg('g', { class: classes(link), transform: `translate(${curves[linkKey(link)].mark})`, ...selectable(linkKey(link), name, selected) },
          svg('title', name), link.interface === 'sbi' ? [svg('circle.badge', { r: link.suspect ? 14 : 11 }), sign(link.protection)] : label(link));
      }),
      Object.entries(nodes).filter(([node]) => named.has(node) || !/^(ric|gateway)/.test(node)).map(([node, [x, y, word]]) => {
        const isQuiet = !seen.has({ ue: 'gnb', dn: 'upf' }[node] ?? node);
        return svg('g.node', { class: isQuiet && 'quiet', transform: `translate(${x} ${y})`, ...selectable(node, `${nodeName(node)}: ${word}`, selected) },
          svg('rect', { x: -62, y: -27, width: 124, height: 54, rx: 12 }), svg('text.name', { y: -2 }, nodeName(node)), svg('text.word', { y: 17 }, word),
          grades[node] && svg('g.grade', { class: gradeTone(grades[node]), transform: 'translate(-52 -25)' }, svg('path', { d: 'M-9-11H9q6 0 6 6V5q0 6-6 6H-9q-6 0-6-6V-5q0-6 6-6Z' }), svg('text', { y: 5 }, grades[node])));
      }));
  }

  // travel sends a dot along a message's link. Without a message it takes the dot away.
  function travel(message, milliseconds) {
    cancelAnimationFrame(frame);
    [halos, moving].forEach(layer => fill(layer));
    if (!message || !nodes[message.from] || !nodes[message.to]) return;
    const [out, back] = [curves[linkKey(message)], curves[linkKey({ ...message, from: message.to, to: message.from })]];
    const isBack = back && (message.answer || !out);
    const path = isBack ? back : out ?? curve(message.from, message.to);
    const dot = svg('circle', { r: 9 });
    fill(halos, [message.from, message.to].map(node => svg('rect', { x: nodes[node][0] - 66, y: nodes[node][1] - 31, width: 132, height: 62, rx: 15 })));
    fill(moving, dot);
    const began = performance.now();
    const isStill = matchMedia('(prefers-reduced-motion: reduce)').matches;
    const inset = Math.min(0.36, 60 / Math.hypot(...[0, 1].map(i => path.point(0)[i] - path.point(1)[i])));
    (function step(now) {
      const done = isStill ? 1 : Math.min(1, Math.max(0, now - began) / milliseconds);
      const t = inset + (1 - 2 * inset) * done;
      dot.setAttribute('transform', `translate(${path.point(isBack ? 1 - t : t)})`);
      if (done < 1) frame = requestAnimationFrame(step);
    })(began);
  }

  return { element, draw, travel };
}
