// The order of the sections, the head of the page and its summary. An empty section is left out.

const SECTIONS = [
  ['failure', 'Failure', 'What went wrong',
   () => findingSection('explain', 'Why the run hung, crashed or did not finish.')],
  ['time', 'Time', 'Where the time went', timeSection],
  ['devices', 'Devices', 'Device use', deviceSection],
  ['advice', 'Advice', 'Advice',
   () => findingSection('advise', 'What could be faster, the largest first. Gains may overlap.')],
  ['findings', 'Findings', 'Findings',
   () => findingSection('validate', 'Where the program breaks the rules of its APIs.')],
  ['ranks', 'Ranks', 'The spread over ranks', rankSection],
  ['messages', 'Messages', 'Messages', messageSection],
  ['flames', 'Flame graph', 'Flame graph', flameSection],
  ['tallies', 'Tallies', 'Tallies', tallySection],
  ['lacks', 'Gaps', 'What the trace lacks', lackSection],
];

function timeSummary() {
  const {ns, unreturned_ns: open} = data.time, inCalls = sum(ns) - ns[0];
  const [top] = descending(data.tallies.host.rows, row => row.self);
  return inCalls && [
    `${percent(inCalls, sum(ns))} of the threads’ time was in API calls.`,
    open > (top?.self ?? 0)
      ? ` Calls that never returned took ${duration(open)}, which the tallies leave out.`
      : top?.self && [' The costliest call or range is ', code(top.name), `, with ${duration(top.self)}.`],
  ];
}

function deviceSummary() {
  const [top] = data.tallies.device.rows, devices = deviceCount();
  return devices && [
    devices > 1 ? `On average the ${count(devices)} devices were` : 'The device was',
    ` busy for ${percent(meanBusy(), data.duration_ns)} of the run.`,
    top && [' The costliest work is ', code(top.name), `, with ${duration(top.total)}.`],
  ];
}

function rankSummary() {
  const all = data.time.all_ranks;
  const [top] = descending([...spreadRows(), ...(all ? [{spread: outsideSpread(all)}] : [])], imbalance);
  return top && imbalance(top) &&
    ['The most uneven is the time ', 'name' in top ? ['in ', code(top.name)] : 'outside APIs',
     `, ${extremes(top.spread)}.`];
}

// Each line is its section, its label, its tone and its text.
function summary() {
  const [failure] = data.explain.list, [advice] = data.advise.list, [finding] = data.validate.list;
  const lines = [
    ['failure', 'Failure', failure?.severity,
     failure && [h('b', `${failure.rule}: `), failure.message]],
    ['lacks', 'Gaps', 'warning', data.complete ? data.limits.list.join('. ') : lossSentence()],
    ['time', 'Time', 'note', timeSummary()],
    ['devices', 'Devices', 'note', deviceSummary()],
    ['ranks', 'Ranks', 'note', rankSummary()],
    ['advice', 'Advice', 'note', advice &&
      [advice.stake_ns && h('b', `${duration(advice.stake_ns)} at stake: `), advice.message,
       advice.call && h('span.soft', ' (', code(advice.call), ')')]],
    ['findings', 'Findings', finding?.severity,
     finding && [h('b', `${severities(data.validate)}. `), `First: ${finding.message}`]],
  ].filter(line => line[3]);
  return lines.length && h('section', {id: 'summary'}, lines.map(([id, label, tone, text]) =>
    h(`div.${tone}`, h('a', {href: `#${id}`}, label), h('p', text))));
}

function header() {
  const some = ({list, more}, name) =>
    [...new Set(list.map(name))].join(', ') + (more ? ` and ${count(more)} more` : '');
  const started = new Date(data.start_ms).toISOString().slice(0, 19).replace('T', ' ');
  const facts = [
    ['Run time', duration(data.elapsed_ns)],
    ...('status' in data ? [['Exit status', String(data.status)]] : []),
    ...('signal' in data ? [['Killed by', data.signal]] : []),
    ...[['Hosts', data.hosts], ['Ranks', data.ranks], ['Processes', data.processes],
        ['Threads', data.threads]].filter(([, n]) => n > 1).map(([what, n]) => [what, count(n)]),
    ['Events', count(data.events)],
  ];
  return h('header', h('h1', some(data.programs, baseName) || data.trace),
           h('p.soft', 'Trace ', code(data.trace),
             `, recorded ${started} UTC on ${some(data.host_names, String)}`),
           h('dl.facts', facts.map(([title, text]) => h('div', h('dt', title), h('dd', text)))));
}

function themeButton() {
  const system = matchMedia('(prefers-color-scheme: dark)'), {classList} = document.documentElement;
  const button = h('button', {onclick: () => choose(!classList.contains('dark'))});
  const choose = dark => {
    classList.toggle('dark', dark);
    button.textContent = dark ? 'Light' : 'Dark';
  };
  system.onchange = () => choose(system.matches);
  choose(system.matches);
  return button;
}

function drawPage() {
  const sections = SECTIONS.map(([id, link, title, draw]) => ({id, link, title, body: draw()}))
    .filter(section => section.body);
  document.getElementById('plain').replaceWith(
    h('nav', h('div', h('a', {href: '#'}, 'hetrace'),
               sections.map(({id, link}) => h('a', {href: `#${id}`}, link)), themeButton())),
    h('main', header(), summary(),
      sections.map(({id, title, body}) => h('section', {id}, h('h2', title), body)),
      !data.time.threads && !data.devices.length && !data.flames.length &&
        h('section', 'The trace holds no calls, device work or samples.'),
      h('footer', 'Written by ', code('hetrace report'), '.', data.texts_cut &&
        ` Long names were cut in the middle, at “…”, in ${counted(data.texts_cut, 'place')}.`)),
    tip);
}

drawPage();
