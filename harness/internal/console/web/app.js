const headers = { Authorization: `Bearer ${new URLSearchParams(location.hash.slice(1)).get('token')}` };
const get = async path => (await fetch(`api/v1/${path}`, { headers })).json();
const [info, { runs = [] }] = await Promise.all([get('info'), get('runs')]);
document.getElementById('state').textContent = [
  info.error, info.no_labs && `Labs cannot be started: ${info.no_labs}`, ...runs.map(run => `${run.id}  ${run.status}`),
].filter(Boolean).join('\n');
