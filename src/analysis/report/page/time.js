// Where the threads' time went, and how busy the devices were.

// In the order of `enum kind` in threads.c.
const KINDS = [
  ['outside', 'Outside APIs'], ['launching', 'Launching'], ['moving', 'Moving data'],
  ['waiting', 'Waiting'], ['other', 'Other calls'],
];

const kindParts = ns => ns.map((value, kind) => [value, KINDS[kind][0]]);
const kindLines = ns =>
  ns.flatMap((value, kind) => (value ? `${KINDS[kind][1]}: ${duration(value)}` : [])).join('\n');

function threadsOverTime() {
  const {series} = data.time;
  const layers = [];
  let below = series[0].map(() => 0);
  for (let kind = KINDS.length; kind--;) {
    const lower = below;
    below = series[kind].map((value, bin) => lower[bin] + value);
    layers.unshift([below, KINDS[kind][0]]);
  }
  const most = Math.max(Math.ceil(largest(below) / 1000 - 0.01), 1);
  const describe = bin => KINDS.flatMap(([, title], kind) =>
    (series[kind][bin] ? `${title}: ${(series[kind][bin] / 1000).toFixed(2)} threads` : []));
  return h('div.rows.strips.threads',
           h('div', h('strong', 'Threads over time'),
             h('small', `Full height is ${counted(most, 'thread')}`)),
           areas(layers, most * 1000, 120, 'Threads over time', bin => describe(bin).join('\n')),
           h('div'), h('div'), timeAxis());
}

function topRows(title, table, colourOf = () => 'bar') {
  const rows = descending(table.rows, row => row.self).slice(0, 6).filter(row => row.self);
  return rows.length && h('div', h('h3', title), bars(rows.map(row => ({
    label: h('span.name', row.name), parts: [[row.self, colourOf(row)]], value: duration(row.self),
    tip: `${row.name} ${placeOf(row)}`,
  }))));
}

function timeSection() {
  const {ns, apis, api_count: apiCount, threads} = data.time, whole = sum(ns);
  const {host, device, python, running} = data.tallies;
  const used = apis.filter(api => sum(api.ns));
  const tops = [
    topRows('Calls and ranges, by self time', host),
    topRows('Device work', device, row => (row.bytes ? 'moving' : 'kernels')),
    topRows('Python functions, by self time', python),
    topRows('Sampled functions, while running', running),
  ].filter(Boolean);
  return (whole || tops.length) && [
    whole && [
      lead(`${duration(whole)} in the ${threads === 1 ? 'one thread' : `${count(threads)} threads`} `,
           'that made traced calls. Time outside APIs is the program’s own code, and whatever ',
           'was not traced. A blocking copy, message or collective counts as moving data, ',
           'with any wait inside it.'),
      withTip(stack(kindParts(ns), whole, 'div.stack.large'), () => kindLines(ns)),
      legend(KINDS.flatMap(([colour, title], kind) => (ns[kind] ? [[
        colour, title, ' ', h('b', percent(ns[kind], whole)), ' ',
        h('span.soft', duration(ns[kind])),
      ]] : []))),
      threadsOverTime(),
    ],
    h('div.pair', tops, used.length > 1 && h('div', h('h3', 'By API'), bars(used.map(api => ({
      label: api.name, parts: kindParts(api.ns), value: duration(sum(api.ns)),
      tip: kindLines(api.ns),
    }))), apiCount > apis.length && aside(`${count(apiCount - apis.length)} more are left out.`))),
  ];
}

const deviceCount = () => sum(data.devices, row => row.count);
const meanBusy = () => sum(data.devices, row => row.busy_ns * row.count) / deviceCount();

function deviceLabel({first, last, count: devices}) {
  const owner = device => ('rank' in device ? `rank ${device.rank}` : `pid ${device.pid}`);
  if (last) {
    const title = 'rank' in last ? `ranks ${span(first.rank, last.rank)}` : `from ${owner(first)}`;
    return h('div', title, h('small', `mean of ${devices} devices`));
  }
  const title = `${first.api} device ${first.number}`;
  const users = first.shared ? `${owner(first)} and others` : owner(first);
  return h('div', {title: `${title} of ${users} on ${first.host}\n${first.name ?? ''}`},
           data.processes > 1 && `${users}: `, title, h('small', first.name ?? first.host));
}

function deviceSection() {
  const rows = data.devices, late = sum(rows, row => row.late);
  const height = rows.length > 8 ? 32 : rows.length > 2 ? 44 : 80;
  return rows.length && [
    lead('How much of each moment a device had work. Kernels and copies that overlap count once.',
         data.processes > 1 && ' A device that several processes share has a row for each.'),
    h('div.rows.strips', rows.map(row => [
      deviceLabel(row),
      areas([[row.busy, 'moving'], [row.kernels, 'kernels']], 1000, height, 'Device use over time',
            bin => `Busy: ${percent(row.busy[bin], 1000)}\n` +
                   `In kernels: ${percent(row.kernels[bin], 1000)}`),
      h('div', {title: `${counted(row.operations, 'operation')}; ` +
                       `${duration(row.kernel_ns)} in kernels`},
        h('b', percent(row.busy_ns, data.duration_ns)), h('small', duration(row.busy_ns))),
    ]), h('div'), timeAxis()),
    legend([['kernels', 'Kernels'], ['moving', 'Copies, with no kernel running'], ['well', 'Idle']]),
    rows[0].last && aside(`The ${count(deviceCount())} devices are binned, ${rows[0].count} a row.`),
    late && aside(`${counted(late, 'operation')} reached the trace too long after the rest to be ` +
                  'placed in full, so the true use may be higher.'),
  ];
}
