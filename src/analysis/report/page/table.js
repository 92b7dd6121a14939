// A table that sorts by any column, and filters by name.

const FIRST_ROWS = 15;

// A column is {title, value, show, left, sums}. `value` gives what to sort by, or undefined for an
// empty cell; `show` gets that and the row. Only a column that `sums` has cells in the `footer`.
function sortableTable(allColumns, rows, sortedBy, footer = []) {
  const columns = allColumns.filter(
    column => column && rows.some(row => column.value(row) !== undefined));
  const body = h('tbody');
  const filter = h('input.filter', {
    type: 'search', placeholder: 'Filter by name', 'aria-label': 'Filter by name', oninput: draw,
  });
  const more = h('button.more', {onclick: () => {
    showsAll = !showsAll;
    draw();
  }});
  const heads = columns.map(column => h(
    column.left ? 'th.left' : 'th', {scope: 'col'},
    h('button', {title: column.help ?? 'Sort', onclick: () => sortBy(column)}, column.title)));
  let key = columns.find(column => column.title === sortedBy) ?? columns[0];
  let direction = -1, showsAll = false;

  function cell(column, row, shown = true) {
    const value = shown ? column.value(row) : undefined;
    const td = h(column.left ? 'td.left' : 'td', value !== undefined && column.show(value, row));
    if (column === columns[0]) td.onclick = () => td.classList.toggle('open');
    return td;
  }

  // Empty cells come last either way.
  function compare(left, right) {
    const a = key.value(left), b = key.value(right);
    if (a === undefined || b === undefined) return (a === undefined) - (b === undefined);
    return direction * (typeof a === 'string' ? a.localeCompare(b, 'en', {numeric: true}) : a - b);
  }

  function sortBy(column) {
    direction = column === key ? -direction : typeof column.value(rows[0]) === 'string' ? 1 : -1;
    key = column;
    draw();
  }

  function draw() {
    const wanted = filter.value.toLowerCase();
    const found = rows.filter(
      row => `${row.name} ${row.api ?? ''} ${row.file ?? ''}`.toLowerCase().includes(wanted));
    body.replaceChildren(...found.sort(compare).slice(0, showsAll ? undefined : FIRST_ROWS).map(
      row => h('tr', columns.map(column => cell(column, row)))));
    heads.forEach((head, i) => {
      if (columns[i] !== key) head.removeAttribute('aria-sort');
      else head.setAttribute('aria-sort', direction < 0 ? 'descending' : 'ascending');
    });
    more.hidden = found.length <= FIRST_ROWS;
    more.textContent = showsAll ? 'Show fewer' : `Show all ${count(found.length)} rows`;
  }

  draw();
  const foot = footer.map(row => h('tr', h('td.left', row.name), columns.slice(1).map(
    column => cell(column, row, Boolean(column.sums)))));
  return h('div', rows.length > FIRST_ROWS && filter,
           h('div.scroll', h('table', h('thead', h('tr', heads)), body, h('tfoot', foot))), more);
}

const placeOf = row => (row.file ? `${baseName(row.file)}:${row.line}` : '');

const nameColumn = {
  title: 'Name', left: true, value: row => row.name,
  show: (name, row) => h(
    'span', {title: row.file ? `${name}\n${row.file}:${row.line}` : name},
    h('span.name', name), row.file && h('span.soft', ` ${placeOf(row)}`)),
};
