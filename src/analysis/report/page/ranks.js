// How the time is spread over the ranks, and who sent what to whom.

// A row's `spread` is [least, mean, most, the rank of the least, the rank of the most].
const SPREAD_TALLIES = ['host', 'device', 'python', 'running'];
const spreadRows = () => SPREAD_TALLIES.flatMap(
  key => data.tallies[key].rows.filter(row => row.spread).map(row => ({...row, key})));
const imbalance = ({spread}) => spread[2] - spread[1];

function spreadTable() {
  const rows = spreadRows(), more = sum(SPREAD_TALLIES, key => data.tallies[key].more);
  const longest = largest(rows, row => row.spread[2]), at = ns => `${100 * ns / longest}%`;
  const extreme = which => (ns, row) =>
    [duration(ns), h('span.soft', ` rank ${row.spread[which]}`)];
  const kinds = {device: 'device', running: 'sampled'};
  return rows.length && [h('h3', 'Time in each function, from rank to rank'), sortableTable([
    nameColumn,
    {title: 'Of', left: true, value: row => kinds[row.key] ?? row.api, show: String},
    {title: 'Least', value: row => row.spread[0], show: extreme(3)},
    {title: 'Mean', value: row => row.spread[1], show: duration},
    {title: 'Most', value: row => row.spread[2], show: extreme(4)},
    {title: 'Imbalance', help: 'The most, less the mean', value: imbalance, show: duration},
    {title: 'Range', left: true, value: row => row.spread[2] - row.spread[0],
     show: (range, {spread}) => h(
       'div.range', h('i', {style: `left:${at(spread[0])};width:${at(range)}`}),
       h('b', {style: `left:calc(${at(spread[1])} - 2px)`}))},
  ], rows, 'Imbalance'), more && aside(`The ${count(more)} smallest rows of the tallies are left out.`)];
}

const outsideSpread = row => [row.least, row.ns[0], row.most, row.least_rank, row.most_rank];
const extremes = ([least, , most, leastRank, mostRank]) =>
  `from ${duration(least)} on rank ${leastRank} to ${duration(most)} on rank ${mostRank}`;

function rankSection() {
  const {ranks, all_ranks: all} = data.time, table = spreadTable();
  return (ranks || table) && [
    ranks && [
      lead('Each rank’s threads, added up. The rank that spends the most time outside APIs is ',
           'often the one that the others wait for.'),
      bars(ranks.map(row => ({
        label: `${row.count > 1 ? 'ranks' : 'rank'} ${span(row.first, row.last)}`,
        parts: kindParts(row.ns), value: duration(sum(row.ns)),
        tip: kindLines(row.ns) +
             (row.count > 1 ? `\n\nOutside APIs ${extremes(outsideSpread(row))}` : ''),
      })), ranks.length > 16 ? 'div.rows.dense' : 'div.rows'),
      legend(KINDS.filter((_, kind) => all.ns[kind])),
      ranks[0].count > 1 && aside(`The ${count(all.count)} ranks are binned: a bar is the mean of ` +
                                  `${ranks[0].count}. Point at one for its extremes.`),
    ],
    table,
  ];
}

// A cell of `data.messages` is [index, messages, bytes].
const MESSAGES = 1, BYTES = 2;
const traffic = cell => `${counted(cell[MESSAGES], 'message')}, ${size(cell[BYTES])}`;

function ranksOfCell(index) {
  const {ranks, ranks_a_cell: each} = data.messages;
  return span(index * each, Math.min((index + 1) * each, ranks) - 1);
}

function matrix(measure, format) {
  const {rows, ranks_a_cell: each} = data.messages, side = rows.length;
  const most = largest(rows.flat(), cell => cell[measure]), gap = side <= 32 ? 0.03 : 0;

  // One path for each shade, since there may be 16,384 cells.
  const shades = Array(33).fill('');
  rows.forEach((row, from) => row.forEach(cell => {
    shades[Math.round(32 * cell[measure] / (most || 1))] +=
      `M${cell[0] + gap} ${from + gap}h${1 - 2 * gap}v${1 - 2 * gap}h${2 * gap - 1}z`;
  }));
  const plot = svg(
    'svg', {class: 'plot', viewBox: `0 0 ${side} ${side}`, role: 'img', 'aria-label': 'Messages'},
    shades.map((d, shade) =>
      d && svg('path', {d, fill: 'var(--accent)', 'fill-opacity': 0.14 + 0.86 * shade / 32})));
  withTip(plot, (x, y) => {
    const from = Math.floor(y * side), to = Math.floor(x * side);
    const cell = rows[from].find(([index]) => index === to);
    return `From ${ranksOfCell(from)} to ${ranksOfCell(to)}\n${cell ? traffic(cell) : 'Nothing'}`;
  });

  const step = 2 ** Math.max(Math.ceil(Math.log2(side / 8)), 0);
  const ticks = edge => rows.map((_, i) => i % step === 0 &&
    h('span', {style: `${edge}:${100 * (i + 0.5) / side}%`}, `${i * each}`));
  return h('div.matrix', h('div'), h('div.across', ticks('left')), h('div.down', ticks('top')), plot,
           h('div'), h('div.legend', '0', h('div.ramp'), format(most)));
}

function messageSection() {
  const {rows, sizes, ranks, ranks_a_cell: each} = data.messages;
  const pairs = rows.flatMap((row, from) => row.map(cell => ({from, cell})));
  const heaviest = descending(pairs, pair => pair.cell[BYTES]).slice(0, 6);

  // A wide range of sizes takes fewer rows in steps of sixteen than of two.
  const bits = sizes.length > 8 ? 4 : 1, classes = new Map();
  for (const [length, messages, bytes] of sizes) {
    const top = Math.ceil(length / bits) * bits, known = classes.get(top) ?? [top, 0, 0];
    classes.set(top, [top, known[MESSAGES] + messages, known[BYTES] + bytes]);
  }
  const power = exponent => size(2 ** exponent).replace(/\.0+ /, ' ');

  return pairs.length && [
    lead('Point-to-point messages, from the rank on the left to the rank above. Collectives are ',
         'in the tallies.'),
    h('div.pair', h('div', tabs([['Bytes', matrix(BYTES, size)],
                                 ['Messages', matrix(MESSAGES, count)]])),
      h('div', h('h3', 'Heaviest pairs'), bars(heaviest.map(({from, cell}) => ({
        label: `${ranksOfCell(from)} → ${ranksOfCell(cell[0])}`, parts: [[cell[BYTES], 'bar']],
        value: size(cell[BYTES]), tip: traffic(cell),
      }))), h('h3', 'Messages by size'), bars([...classes.values()].map(cell => ({
        label: cell[0] ? `${power(cell[0] - bits)} to under ${power(cell[0])}` : 'Empty',
        parts: [[cell[MESSAGES], 'bar']], value: count(cell[MESSAGES]), tip: traffic(cell),
      }))))),
    each > 1 && aside(`The ${count(ranks)} ranks are binned: a cell adds up ${count(each)} senders ` +
                      `and ${count(each)} receivers.`),
  ];
}
