// The tallies and the flame graphs.

const unlessZero = key => row => row[key] || undefined;
const ifReturned = value => row => (row.returned ? value(row) : undefined);

function shareColumn(key, whole) {
  return {
    title: 'Share', value: ifReturned(row => row[key]), sums: true,
    show: (part, row) => h('div.share', percent(part, whole[key]),
                           stack([[row === whole ? 0 : part, 'bar']], whole[key])),
  };
}

// Nested calls overlap, so a sum of rows shows their self time.
function timeColumns(rows, whole, unit) {
  return [
    {title: 'Time', value: ifReturned(row => (row.api ? row.total : row.self)), show: duration,
     sums: true},
    rows.some(row => row.self !== row.total) &&
      {title: 'Self', help: 'Less the time in traced calls inside it',
       value: ifReturned(row => row.self), show: duration, sums: true},
    shareColumn('self', whole),
    {title: unit, value: row => row.calls, show: count, sums: true},
    // Recursion can bring the mean of a time that is counted once below the least.
    {title: 'Average', show: duration,
     value: ifReturned(({total, returned, min, file}) =>
       (file && total / returned < min ? undefined : total / returned))},
    {title: 'Min', value: ifReturned(row => row.min), show: duration},
    {title: 'Max', value: ifReturned(row => row.max), show: duration},
    {title: 'Failed', value: unlessZero('failed'), sums: true,
     show: failed => h('span.error.toned', count(failed))},
    {title: 'Open', help: 'Calls that never returned', sums: true,
     value: row => row.calls - row.returned || undefined,
     show: open => h('span.warning.toned', count(open))},
  ];
}

const callColumns = (rows, whole) => timeColumns(rows, whole, 'Calls');

const byteColumns = (rows, whole) => [
  {title: 'Bytes', value: row => row.bytes, show: size, sums: true},
  shareColumn('bytes', whole),
  {title: 'Calls', value: row => row.calls, show: count, sums: true},
  {title: 'Average', value: ifReturned(row => row.bytes / row.returned), show: size},
];

const sampleColumns = (rows, whole) => [
  {title: 'Self', value: row => row.self, show: duration, sums: true},
  shareColumn('self', whole),
  {title: 'With callees', value: row => row.total, show: duration},
  {title: 'Samples', value: row => row.calls, show: count},
];

// Each has its key in `data.tallies`, its title, the column that it is in order of, and the rest.
const TALLIES = [
  ['host', 'Host calls', 'Time', callColumns],
  ['device', 'Device work', 'Time', (rows, whole) => [
    ...timeColumns(rows, whole, 'Count'),
    {title: 'Bytes', value: unlessZero('bytes'), show: size, sums: true},
    {title: 'Rate', show: rate => `${size(rate)}/s`,
     value: row => (row.bytes && row.total ? 1e9 * row.bytes / row.total : undefined)},
  ]],
  ['memory', 'Memory traffic', 'Bytes', byteColumns],
  ['sent', 'Bytes sent', 'Bytes', byteColumns],
  ['python', 'Python functions', 'Share', callColumns],
  ['lines', 'Python lines', 'Device time', () => [
    {title: 'Device time', value: row => row.total, show: duration, sums: true},
    {title: 'Operations', value: unlessZero('operations'), show: count, sums: true},
    {title: 'API time', value: row => row.self, show: duration, sums: true},
    {title: 'API calls', value: row => row.calls, show: count, sums: true},
  ]],
  ['running', 'Sampled running', 'Self', sampleColumns],
  ['waiting', 'Sampled waiting', 'Self', sampleColumns],
];

function tallyPane([key, title, sortedBy, columnsOf]) {
  const {rows, more, rest} = data.tallies[key], whole = {name: 'Total'};
  if (!rows.length) return [];
  for (const field of ['calls', 'returned', 'failed', 'total', 'self', 'bytes', 'operations'])
    whole[field] = sum([...rows, rest], row => row[field] ?? 0);

  const columns = [
    nameColumn,
    rows.some(row => row.api !== rows[0].api) &&
      {title: 'API', left: true, value: row => row.api, show: String},
    ...columnsOf(rows, whole),
  ];
  const footer = more ? [{...rest, name: `${count(more)} more`}, whole] : [whole];
  return [[title, h(
    'div', {id: `tally-${key}`}, sortableTable(columns, rows, sortedBy, footer),
    more && aside(`These are the largest ${count(rows.length)} of ${count(rows.length + more)} ` +
                  'rows; ', code('hetrace tally --format csv'), ' has them all.'))]];
}

function tallySection() {
  const panes = TALLIES.flatMap(tallyPane);
  return panes.length && [
    lead('Added up over all threads and ranks. Click a heading to sort, or a long name to see it.'),
    tabs(panes),
  ];
}

function flameSection() {
  const graphs = [...document.getElementById('graphs').children];
  const panes = data.flames.map((flame, i) => [flame.title, h(
    'div', h('div.graph', graphs[i]),
    flame.left_out && aside(
      `Left out: ${counted(flame.left_out, 'frame')} under ` +
      `${(100 * flame.least / flame.total).toPrecision(2)}% of the whole or over ` +
      `${flame.deepest} deep. `, code('hetrace flame -o FILE.folded'), ' has them all.'))]);
  return panes.length && [
    lead('Callers are above what they call, and a frame is as wide as the time under it.'),
    panes.length > 1 ? tabs(panes) : panes[0][1],
  ];
}
