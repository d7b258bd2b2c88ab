// What the pages that start jobs share.

import { isOperator, post, state } from './api.js';
import { attempt, field, h, select } from './dom.js';

export const submit = text => h('button.primary', { disabled: !isOperator() }, text);

// form calls back with the values that are not empty. A field of the type number gives a number.
export const form = (action, ...children) => h('form.form', {
  onsubmit: attempt(event => action(Object.fromEntries([...event.target.elements].filter(e => e.name && e.value.trim()).map(e =>
    [e.name, e.type === 'number' ? e.valueAsNumber : e.value.trim()])), event.submitter)),
}, children);

export async function open(kind, body) {
  location.hash = `#/jobs/${(await post(`/jobs/${kind}`, body)).id}`;
}

export const algorithmSelect = (name, kind, chosen, any) =>
  select(name, [...(any ? [['', any]] : []), ...state.catalog.algorithms[kind].map(a => a.name)], chosen);

const pem = (label, name) => field(label, h('textarea', { name, rows: 3, placeholder: '-----BEGIN …', spellcheck: 'false', autocomplete: 'off' }));

export const credentials = () => h('details.whole', h('summary', 'Trust and client certificate'),
  h('div.form', pem('CA certificates', 'ca'), pem('Client certificate', 'cert'), pem('Its key, which is not kept', 'key'), field('Server name', h('input', { name: 'server_name' }))));
