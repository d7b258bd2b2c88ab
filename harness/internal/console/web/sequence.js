// The message sequence chart, and its replay on the map.

import { count, empty, fill, fixed, h, nodeName, refill, released } from './dom.js';

const stories = {
  'Registration request': 'The phone asks to join, and gives its identity in concealed form.',
  Nausf_UEAuthentication_Authenticate: 'The AMF has the AUSF authenticate the phone.',
  Nudm_UEAuthentication_Get: 'The UDM uncovers the identity, and makes a challenge from the subscriber’s key.',
  'Authentication request': 'The network challenges the phone, and proves itself in the same message.',
  'Authentication response': 'The phone answers with what only its SIM can compute.',
  'Security mode command': 'The AMF switches on ciphering and integrity between itself and the phone.',
  Nudm_UECM_Registration: 'The AMF notes that it now serves this subscriber.',
  Nudm_SDM_Get: 'The core looks up what the subscription allows.',
  Npcf_AMPolicyControl_Create: 'The AMF asks for the subscriber’s access policy.',
  'Registration accept': 'The phone is registered, and gets a temporary identity.',
  'PDU session establishment request': 'The phone asks for a data connection.',
  Nsmf_PDUSession_CreateSMContext: 'The AMF hands the request to the SMF.',
  Npcf_SMPolicyControl_Create: 'The SMF asks which rates and priority the session gets.',
  'Session Establishment Request': 'The SMF tells the UPF how to forward the phone’s packets.',
  'PDU session establishment accept': 'The phone gets its IP address, and the base station a tunnel to the UPF.',
  'Session Modification Request': 'The UPF learns the base station’s end of the tunnel.',
  'First user packet': 'The phone’s own traffic now flows over N3.',
};

const between = m => `${nodeName(m.from)} → ${nodeName(m.to)}`;

const details = m => [
  h('h3', m.name), h('p.soft', `${between(m)} on ${m.interface.toUpperCase()}, ${count(m.bytes)} bytes${m.at_ms === null ? '' : `, at ${fixed(m.at_ms, 2)} ms`}`),
  Object.hasOwn(stories, m.name) && h('p', stories[m.name]), m.carrier && h('p', h('code', m.carrier)),
  h('dl.fields', m.fields.map(f => [h('dt', f.name), h('dd', f.value)])),
];

// createSequence returns the chart's panel and the player's strip. travel shows a message on the map.
export function createSequence(signal, travel, chooseUE) {
  const [panel, player, inspector] = [h('div.sequence'), h('div.player'), h('aside.message')];
  let chart = { messages: [] };
  let rows = [];
  let at = -1;
  let turn = 0;

  const pace = m => (Object.hasOwn(stories, m.name) && m.interface !== 'sbi' ? 1500 : m.answer ? 260 : 480);

  function show(index, isPlaying) {
    const own = ++turn;
    const m = chart.messages[(at = index)];
    rows.forEach((row, i) => row.setAttribute('aria-pressed', i === at));
    fill(inspector, m ? details(m) : empty('Choose a message to see its fields.'));
    travel(m, m && Math.min(700, pace(m) * 0.85));
    if (m && isPlaying) setTimeout(() => released().then(() => turn === own && !signal.aborted && show(at + 1 < rows.length ? at + 1 : -1, true)), pace(m));
    const story = chart.messages.slice(0, at + 1).findLast(told => Object.hasOwn(stories, told.name));
    const button = (name, text, action) => h('button.small', { 'data-key': name, 'aria-label': name, onclick: action }, text);
    refill(player, rows.length > 0 && [
      h('div.actions',
        button('Previous message', '‹', () => show(Math.max(0, at - 1))),
        button('Play or pause', m && isPlaying ? 'Pause' : 'Replay', () => (m && isPlaying ? show(at) : show(at + 1 < rows.length ? at + 1 : 0, true))),
        button('Next message', '›', () => show(Math.min(rows.length - 1, at + 1)))),
      m ? h('div.caption', h('b', m.name), h('span.soft', ` ${between(m)} · ${at + 1} of ${rows.length}`), h('div', stories[story?.name]))
        : h('div.caption', h('b', `${rows.length} messages were captured for one phone.`), h('div.soft', 'Replay them on the map, slowed down.')),
    ]);
  }

  function row(m, i) {
    const [from, to] = [m.from, m.to].map(node => ((chart.nodes.indexOf(node) + 0.5) * 100) / chart.nodes.length);
    const kind = [m.interface, m.answer && 'answer', m.failure && 'failure', to < from && 'leftwards', Math.min(from, to) > 60 && 'end'].filter(Boolean).join(' ');
    return h('button.row', { onclick: () => show(i) }, h('span', m.at_ms === null ? '' : fixed(m.at_ms, 2)), h('span', m.interface.toUpperCase()),
      h('span.lanes', h('span.arrow', { class: kind, style: { left: `${Math.min(from, to)}%`, width: `${Math.abs(to - from)}%` } }, h('span', m.name))));
  }

  function load(next, play) {
    rows = (chart = next).messages.map(row);
    const ue = h('input', { type: 'number', min: 1, max: chart.ues, value: chart.ue, 'aria-label': 'Registration', onchange: () => ue.reportValidity() && chooseUE(ue.value) });
    fill(panel, !rows.length ? empty('No registration has been captured. ', chart.notes.join(' ')) : [
      h('div',
        h('p.soft.which', 'Registration ', ue, ` of ${count(chart.ues)}`, chart.supi && `, by ${chart.supi}`, '. ', chart.notes.join(' '),
          chart.messages[0].at_ms === null && ' The processor was emulated in software, so times are left out.'),
        h('div.chart', { style: { '--lanes': chart.nodes.length } },
          h('div.row.head', h('span', 'ms'), h('span'), h('span.lanes', chart.nodes.map(node => h('b', node === 'gnb' ? 'UE, gNB' : nodeName(node))))), rows)),
      inspector]);
    show(play ? 0 : -1, play);
  }

  load({ messages: [], notes: [] });
  return { panel, player, load };
}
