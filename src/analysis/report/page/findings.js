// Findings and advice, and what the trace lacks.

const FIRST_FINDINGS = 5;

const ranksText = ranks => `${/\D/.test(ranks) ? 'ranks' : 'rank'} ${ranks}`;
const callAt = ({call, place}) => [call && [' ', code(call)], place && [' at ', code(place)]];

function severities(findings) {
  return ['error', 'warning', 'note'].filter(severity => findings[severity]).map(
    severity => counted(findings[severity], severity)).join(', ');
}

function detailLine(detail) {
  const remedy = detail.text.match(/^try: (.*)/);
  return h('p', remedy ? [h('b', 'Try: '), remedy[1]] : detail.text, callAt(detail));
}

function findingCard(finding) {
  const stake = finding.details.find(detail => detail.text.startsWith('at stake: '));
  const {call, place, ranks, pid} = finding;
  const who = ranks ? ranksText(ranks) : pid && data.processes > 1 && `pid ${pid}`;
  return h(
    `div.finding.${finding.severity}`,
    h('div.label', h('span.toned', stake?.text ?? finding.severity),
      h('span.soft', finding.rule)),
    h('p.message', finding.message),
    (call || place) && h('p.soft', call && 'in', callAt(finding), who && `, ${who}`,
                         finding.count > 1 && `, ${count(finding.count)} times`),
    finding.details.filter(detail => detail !== stake).map(detailLine),
    finding.more && h('p.soft', `and ${counted(finding.more, 'more line')}`));
}

function findingSection(command, introduction) {
  const {list, more} = data[command], cards = list.map(findingCard);
  const rest = h('div', {hidden: ''}, cards.slice(FIRST_FINDINGS));
  const reveal = event => {
    rest.hidden = false;
    event.target.remove();
  };
  return list.length && [
    lead(introduction), cards.slice(0, FIRST_FINDINGS), rest,
    list.length > FIRST_FINDINGS &&
      h('button.more', {onclick: reveal}, `Show ${count(list.length - FIRST_FINDINGS)} more`),
    more && aside(`These are the first ${count(list.length)} of ${count(list.length + more)}; `,
                  code(`hetrace ${command}`), ' has them all.'),
  ];
}

function listed(title, items, more) {
  return items.length && [
    h('h3', title), h('ul', items.map(item => h('li', item)), more && h('li', `${count(more)} more`)),
  ];
}

function lossSentence() {
  return data.lost_events ? `The trace is incomplete: ${counted(data.lost_events, 'event')} lost.`
                          : 'The trace is incomplete.';
}

function lackSection() {
  const {warnings, limits, stood_down: rules, messages} = data;
  const parts = [
    listed('Warnings', warnings.list, warnings.more),
    listed('Not recorded', limits.list, limits.more),
    listed('Rules', rules.list, rules.more),
    messages.left_out && listed('Not in the message matrix', [
      `${counted(messages.left_out, 'send')} whose end, receiver or size the trace does not show`,
    ]),
  ].filter(Boolean);
  return (parts.length || !data.complete) && [
    lead(!data.complete && [h('span.warning.toned', lossSentence()), ' '],
         'The figures above are of what the trace holds.'),
    parts,
  ];
}
