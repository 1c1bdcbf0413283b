// How the ranks moved over the rounds.

const [RANK_HEIGHT, LINE_WIDTH, MARGIN] = [34, 160, 6];

const ranksOf = (track, byTeam) => (byTeam ? round.history.teams : round.history.tracks)[track.kind];

function historyPage(view) {
  const { rounds } = round.history;
  const byTeam = view.by === "teams";
  const title = el("div.title", el("h1", "Ranks over the rounds"), entriesOrTeams("rounds", view));
  if (rounds.length < 2) return [title, el("p", "This is the first round that is kept.")];

  const moves = (track) => {
    const [rows, ranks] = [(byTeam ? round.teams : round.tracks)[track.kind], ranksOf(track, byTeam)];
    const lowest = ranks.flat().reduce((most, rank) => Math.max(most, rank ?? 0), 2);
    const column = (one, at) => [[one.title, el("small.remark", one.date.split(" ")[0])], (_, index) => ranks[index][at] ?? "–", "number"];
    const columns = [
      [byTeam ? "Team" : "Entry", (row) => (byTeam ? row.team : entryLink(row.entry)), "name"],
      ["", (_, index) => rankLine(ranks[index], lowest), "line wide"],
      ...rounds.map(column),
      ["", (_, index) => movement(ranks[index]), "moved"],
    ];
    return rows.length > 0 && section(track.title, table(columns, rows, (row) => row.team === round.team && "own"));
  };
  return [title, el("p.hint", "Each round has its own field, so a rank also moves when others join or leave."), round.kinds.map(moves)];
}

// Since the round before.
function movement(ranks) {
  const [before, now] = ranks.slice(-2);
  if (!now || before === now) return null;
  if (!before) return el("small", "new");
  return el(`small.${now < before ? "up" : "down"}`, { title: `rank ${before} in the round before` }, `${now < before ? "▲" : "▼"}${Math.abs(before - now)}`);
}

function rankLine(ranks, lowest) {
  const along = (share, length) => MARGIN + share * (length - 2 * MARGIN);
  const points = ranks.flatMap((rank, at) => (rank ? [[along(at / (ranks.length - 1), LINE_WIDTH), along((rank - 1) / (lowest - 1), RANK_HEIGHT)]] : []));
  const dots = points.map(([cx, cy]) => el("svg:circle", { cx, cy, r: 3 }));
  return el("svg:svg", { width: LINE_WIDTH, height: RANK_HEIGHT, "aria-hidden": "true" }, el("svg:polyline", { points: points.join(" ") }), dots);
}
