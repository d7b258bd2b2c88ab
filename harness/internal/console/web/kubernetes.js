// A Kubernetes namespace's functions.

import { get, isOperator, on, post, resultOf } from './api.js';
import { attempt, empty, field, fill, h, heading, notice, plural, select, status } from './dom.js';
import { credentials, form, open, submit } from './forms.js';

function port(p) {
  const [tone, speaks] = p.error ? ['warn', 'no answer'] : { tls: ['good', 'TLS'], h2c: ['bad', 'HTTP/2 in clear'], other: ['plain', 'in clear'] }[p.speaks] ?? ['plain', p.protocol];
  return h(`span.status.${tone}`, { title: p.error }, [p.name, p.number, '·', speaks].filter(Boolean).join(' '));
}

const card = service => h('div.service',
  h('div.between', h('h3', service.nf_type || 'Other'), h('code', service.name)), h('small.soft', service.cluster_ip || service.external_name || 'headless'),
  h('div.actions', service.ports.map(port)),
  service.endpoints.length === 0 && h('small.soft', 'No pod is behind it.'),
  service.endpoints.map(e => h('div.pod', h('small', e.pod ?? 'endpoint', ' ', h('span.soft', e.address, !e.ready && ', not ready')), h('div.actions', e.ports.map(port)))));

export function discoveryView(doc) {
  const functions = doc.services.filter(service => service.nf_type);
  return [
    h('h2', `${doc.namespace}: ${plural(functions.length, 'network function')} among ${plural(doc.services.length, 'Service')}`),
    doc.incomplete.map(gap => notice('warn', 'Could not read', gap)),
    h('div.services', [...functions, ...doc.services.filter(service => !service.nf_type)].map(card)),
  ];
}

export function kubernetesPage(signal) {
  const [found, about] = [h('section.card', empty('Choose a namespace to see its functions.')), h('div')];
  const namespace = h('input', { name: 'namespace', required: true, list: 'namespaces', autocomplete: 'off', spellcheck: 'false' });
  const names = h('datalist', { id: 'namespaces' });
  const via = select('via', [['direct', 'Directly'], ['forward', 'Through the API server']]);
  let shown;
  if (isOperator()) {
    get('/namespaces').then(list => {
      fill(names, list.namespaces.map(value => h('option', { value })));
      fill(about, h('p.soft', `${list.server}: `, list.error ?? list.namespaces.map(name =>
        [h('button.small', { onclick: () => { namespace.value = name; namespace.form.requestSubmit(); } }, name), ' '])));
      [namespace.value, via.value] = [namespace.value || list.default, list.in_cluster ? 'direct' : 'forward'];
    }, error => fill(about, notice('warn', 'There is no cluster to ask:', error.message)));
  }
  on(signal, 'jobs', ({ jobs }) => {
    const job = jobs.find(j => j.kind === 'discover');
    if (!job || shown === (shown = `${job.id} ${job.status}`)) return;
    fill(found, job.status === 'running' ? status('running') : job.status !== 'passed' && notice('bad', `${job.title}:`, job.progress));
    if (job.result) attempt(async () => found.append(h('div', discoveryView(await resultOf(job)))))();
  });
  const start = ({ via: way, namespace: name, ...client }, button) => {
    const where = { namespace: name, port_forward: way === 'forward' };
    return button?.value === 'validate' ? open('validate', { ...where, ...client }) : post('/jobs/discover', where);
  };
  return [
    heading('Kubernetes', 'The network functions of a namespace, in the cluster of this console’s kubeconfig or pod.'), names,
    h('section.card', about, form(start, field('Namespace', namespace), field('Reach its ports', via),
      h('div.actions.double', submit('Find functions'), h('button', { value: 'validate', disabled: !isOperator() }, 'Validate them')), credentials())),
    found,
  ];
}
