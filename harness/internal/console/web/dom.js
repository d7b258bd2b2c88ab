// Building elements. All text goes in as text nodes, and the page's policy forbids the other ways.

function build(element, tag, attributes, children) {
  element.classList.add(...tag.split('.').slice(1).filter(Boolean));
  if (attributes?.constructor !== Object) {
    [attributes, children] = [{}, [attributes, children]];
  }
  for (const [name, value] of Object.entries(attributes)) {
    if (value === undefined || value === null || value === false) continue;
    if (name.startsWith('on')) element.addEventListener(name.slice(2), value);
    else if (name === 'class') element.classList.add(...value.split(/\s+/).filter(Boolean));
    else if (name === 'style') Object.entries(value).forEach(([key, v]) => element.style.setProperty(key, v));
    else element.setAttribute(name, value === true ? '' : value);
  }
  return fill(element, children);
}

// h('p.soft', {attributes}, ...children). The attributes may be left out, and so are children that are null, false or ''.
export const h = (tag, attributes, ...children) => build(document.createElement(tag.split('.')[0]), tag, attributes, children);
export const svg = (tag, attributes, ...children) =>
  build(document.createElementNS('http://www.w3.org/2000/svg', tag.split('.')[0]), tag, attributes, children);

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(child => child || child === 0));
  return element;
}

// refill is fill that keeps the focus on the element of the same data-key.
export function refill(element, ...children) {
  const key = element.contains(document.activeElement) && document.activeElement.dataset.key;
  fill(element, children);
  if (key) [...element.querySelectorAll('[data-key]')].find(e => e.dataset.key === key)?.focus({ preventScroll: true });
}

// released waits while a button of the mouse is down, for up to a second: replacing what it is on would lose the click.
let pressed = Promise.resolve();
export const released = () => pressed;
addEventListener('pointerdown', () => {
  pressed = new Promise(resolve => {
    addEventListener('pointerup', () => setTimeout(resolve), { once: true });
    setTimeout(resolve, 1000);
  });
}, true);

export const count = n => n.toLocaleString('en-US');
export const plural = (n, word) => `${count(n)} ${word}${n === 1 ? '' : 's'}`;
export const fixed = (n, places) => (typeof n === 'number' ? n.toFixed(places) : '–');
export const when = time => (time ? new Date(time).toLocaleString('sv-SE') : '–');
export const nodeName = node => ({ gnb: 'gNB', scanner: 'Scanner', gateway: 'Gateway', 'gateway-n3': 'Gateway' })[node] ?? node.toUpperCase();

const tones = {
  passed: 'good', done: 'good', pass: 'good', improvement: 'good', running: 'busy',
  failed: 'bad', fail: 'bad', error: 'bad', regression: 'bad', unreadable: 'bad', inconclusive: 'warn', interrupted: 'warn',
};
const signs = { good: '✓', bad: '✕', warn: '?' };

export function status(word) {
  const tone = tones[word] ?? 'plain';
  return h(`span.status.${tone}`, h('i', { 'aria-hidden': 'true' }, signs[tone]), word.replace('-', ' '));
}

export const gradeTone = grade => ({ A: 'good', B: 'fair', C: 'warn' })[grade?.[0]] ?? (grade ? 'bad' : 'plain');

// table takes columns as [title, cell, class].
export function table(columns, rows) {
  return h('div.scroll', h('table',
    h('thead', h('tr', columns.map(([title, , kind]) => h('th', { class: kind }, title)))),
    h('tbody', rows.map(row => h('tr', columns.map(([, cell, kind]) => h('td', { class: kind }, cell(row))))))));
}

export const facts = pairs => h('dl.facts', pairs.filter(pair => pair?.[1] || pair?.[1] === 0).map(([name, value]) => [h('dt', name), h('dd', value)]));
export const field = (label, control) => h('label.field', h('span', label), control);
export const empty = (...text) => h('p.empty', text);
export const notice = (tone, title, ...text) => h(`div.notice.${tone}`, h('b', title), ' ', text);
export const heading = (title, lead, ...actions) => h('div.heading', h('div', h('h1', title), h('p.soft', lead)), h('div.actions', actions));

export function select(name, options, chosen) {
  return h('select', { name }, options.map(option => {
    const [value, text] = Array.isArray(option) ? option : [option, option];
    return h('option', { value, selected: value === chosen }, text);
  }));
}

// tabs shows one of the panels, which stay as they are while they are hidden.
export function tabs(panels) {
  const body = h('div', { role: 'tabpanel' });
  const buttons = Object.keys(panels).map(name => h('button', { role: 'tab', 'data-tab': name, onclick: () => show(name) }, name));
  function show(name) {
    buttons.forEach(button => button.setAttribute('aria-selected', button.dataset.tab === name));
    fill(body, panels[name]);
  }
  show(Object.keys(panels)[0]);
  return Object.assign(h('section.card.tabbed', h('div.tabs', { role: 'tablist' }, buttons), body), { show });
}

let toastTimer;
export function toast(text) {
  const box = fill(document.getElementById('toast'), text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(box), 9000);
}

// attempt makes a handler whose failure is shown.
export const attempt = action => async event => {
  event?.preventDefault?.();
  try {
    await action(event);
  } catch (error) {
    toast(error.message);
  }
};

export function save(name, blob) {
  const url = URL.createObjectURL(blob);
  h('a', { href: url, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(url), 60000);
}
