// The heat map of all matchups.

// From dark blue to yellow with rising lightness, which reads the same with any colour vision.
const RAMP = [[0, 34, 78], [53, 69, 108], [125, 124, 120], [188, 175, 111], [254, 232, 56]];
const [FEW_COLUMNS, ROOMY_COLUMNS] = [7, 16];

function heat(rate) {
  const place = Math.min(RAMP.length - 2, Math.floor(rate * (RAMP.length - 1)));
  const share = rate * (RAMP.length - 1) - place;
  return `rgb(${RAMP[place].map((value, channel) => Math.round(value + share * (RAMP[place + 1][channel] - value)))})`;
}

function matrixPage(view) {
  if (round.isWithheld) return standingsPage(view);
  const tracks = round.kinds.filter((track) => track.isAttack);
  const track = tracks.find(({ kind }) => kind === view.track) ?? tracks.find(({ kind }) => round.tracks[kind].length) ?? tracks[0];
  const [attacks, defenses] = [inRankOrder(track), rankedDefenses()];
  const scale = el("span.scale", { style: { background: `linear-gradient(to right, ${[0, 0.25, 0.5, 0.75, 1].map(heat)})` } });
  return [
    el("div.title", el("h1", "Matchups"), tabs("track", tracks.map(({ kind, title }) => [kind, title]), track.kind, (kind) => address("matchups", { track: kind }))),
    el("p.hint", `The share of ${track.point} that each attack drew from each defense: 0% `, scale, " 100%. Both sides are in rank order, and hatched cells are not scored for the attack. Within a team, a * rate is borrowed in their place. Arrow keys move, Enter opens."),
    attacks.length && defenses.length ? heatMap(attacks, defenses) : el("p", "This needs an attack and a defense."),
  ];
}

// Cells are bare and share their handlers: there may be ten thousand.
function heatMap(attacks, defenses) {
  const isRoomy = defenses.length <= ROOMY_COLUMNS;
  const header = (entry, scope) => el("th", { scope }, el("a", { href: address("entry", { name: entry.name }), title: entry.name, tabindex: -1 }, entry.name));
  const body = el("tbody");
  for (const attack of attacks) {
    const row = body.insertRow();
    row.append(header(attack, "row"));
    for (const defense of defenses) {
      const [cell, rate] = [row.insertCell(), rateOf(attack, defense)];
      if (rate !== null) cell.style.backgroundColor = heat(rate);
      if (rate === null || whyUnscored(attack, defense)) cell.className = "unscored";
      if (isRoomy) cell.textContent = percent(rate, 0);
      const borrowed = isRoomy ? borrowedRate(attack, defense) : undefined;
      if (borrowed !== undefined) cell.append(el("span.remark", `*${percent(borrowed, 0)}`));
      if (isRoomy && rate !== null) cell.style.color = rate > 0.5 ? "#000" : "#fff";
    }
  }
  body.rows[0].cells[1].tabIndex = 0;

  const readout = el("p.readout", { "aria-live": "polite" }, "Choose a cell.");
  const onCell = (act) => (event) => {
    const cell = event.target.closest("td");
    if (cell?.parentNode.parentNode === body) act(attacks[cell.parentNode.sectionRowIndex], defenses[cell.cellIndex - 1], cell, event);
  };
  const describe = onCell((attack, defense) => {
    const why = whyUnscored(attack, defense);
    readout.textContent = `${attack.name} vs ${defense.name}: ${percent(rateOf(attack, defense))}${why ? ` (${why})` : ""}`;
  });
  const open = (attack, defense) => (location.hash = address("matchup", { attack: attack.name, defense: defense.name }));
  const onKey = onCell((attack, defense, cell, event) => {
    if (event.key === "Enter") open(attack, defense);
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    const next = step && !event.altKey && body.rows[cell.parentNode.sectionRowIndex + step[0]]?.cells[cell.cellIndex + step[1]];
    if (next?.tagName !== "TD") return;
    event.preventDefault();
    cell.removeAttribute("tabindex");
    next.tabIndex = 0;
    next.focus();
  });
  const head = el("thead", el("tr", el("td"), defenses.map((defense) => header(defense, "col"))));
  const handlers = { onclick: onCell(open), onkeydown: onKey, onmouseover: describe, onfocusin: describe };
  const layout = defenses.length <= FEW_COLUMNS ? "roomy.few" : isRoomy ? "roomy" : "dense";
  const grid = el(`table.heat.${layout}`, { role: "grid", ...handlers }, head, body);
  grid.style.setProperty("--columns", defenses.length);
  return [readout, el("div.scroll", grid)];
}
