// The first page: three rankings.

function standingsPage(view) {
  if (round.isWithheld) return [el("h1", "Standings"), el("p", "There are none yet. They come when the round has finished.")];
  const byTeam = view.by === "teams";
  const lists = byTeam ? round.teams : round.tracks;
  const idle = [...round.entries.values()].filter((entry) => !entry.kind).map((entry) => [entryLink(entry.name), verdictBadge(entry.verdict)]);
  const absent = [...idle, ...(round.benched ?? [])];
  return [
    el("div.title", el("h1", "Standings"), entriesOrTeams("standings", view)),
    el("p.hint", "A dot is the score and its line the 95% interval. ", el("b", "≈"), " marks a rank that the data can't tell from the one above, by a paired bootstrap."),
    Object.values(lists).flat().some((row) => row.borrowed.length) && el("p.hint", el("b", "*"), " marks a score whose results against its own team are borrowed from the nearest rivals."),
    round.kinds.map((track) => section([track.title, el("small", `share of ${track.point}`)], ranking(track, lists[track.kind], byTeam))),
    absent.length > 0 && section("Not playing", table([["Entry", (row) => row[0]], ["Why", (row) => row[1]]], absent)),
  ];
}

const entriesOrTeams = (page, view) => tabs("by", [["", "Entries"], ["teams", "Teams"]], view.by ?? "", (by) => address(page, { by }));

function ranking(track, rows, byTeam) {
  if (!rows.length) return el("p.hint", "No entries.");
  const ranked = rows.filter((row) => row.rank);
  const close = new Set(ranked.filter((row, place) => place && !ranked[place - 1].clear_of_next && ranked[place - 1].rank < row.rank));
  const top = Math.min(1, Math.ceil(20 * Math.max(0.01, ...rows.map((row) => row.high ?? 0))) / 20);
  const bottom = Math.min(top - 0.05, Math.floor(20 * Math.min(...rows.map((row) => row.low ?? 1))) / 20);
  const entryOf = (row) => round.entries.get(row.entry);
  const remarks = (row) => [!row.complete && row.score !== null && "not an opponent", row.note].filter(Boolean).join("; ");
  return table(
    [
      ["Rank", (row) => [close.has(row) && el("abbr", { title: "not told apart from the rank above" }, "≈ "), row.rank ?? "–"], "number rank"],
      round.history.rounds.length > 1 && ["", (row, index) => movement(ranksOf(track, byTeam)[index]), "moved"],
      [byTeam ? "Team" : "Entry", (row) => [byTeam && row.team !== row.entry && [el("b", row.team), " "], entryLink(row.entry), remarks(row) && el("small.remark", remarks(row))], "name"],
      ["Score", (row) => [borrowedMark(row), el("b", percent(row.score))], "number"],
      [el("span.axis", el("span", percent(bottom, 0)), el("span", percent(top, 0))), (row) => intervalPlot(row, bottom, top), "plot"],
      ["Worst", (row) => percent(row.worst), "number wide"],
      [el("span", { title: "the share of images that it won against every opponent" }, "Won all"), (row) => percent(row.worst_per_image), "number wide"],
      ["Clean", (row) => (track.isAttack ? "" : percent(row.clean_accuracy)), `number wide ${track.isAttack ? "blank" : ""}`],
      ["Time", (row) => timeUsed(entryOf(row)), "number wide time"],
      ["Verdict", (row) => verdictBadge(entryOf(row).verdict), "wide verdict"],
    ],
    rows,
    (row) => [close.has(row) && "close", row.team === round.team && "own"].filter(Boolean).join(" "),
  );
}

function intervalPlot(row, bottom, top) {
  if (row.score === null) return null;
  const at = (rate) => (rate - bottom) / (top - bottom);
  const label = `95% interval: ${percent(row.low)} to ${percent(row.high)}`;
  return el(
    "span.interval",
    { role: "img", "aria-label": label, title: label },
    el("span.range", { style: { left: within(at(row.low)), width: within(at(row.high) - at(row.low)) } }),
    el("span.dot", { style: { left: within(at(row.score)) } }),
  );
}

const timeUsed = ({ seconds, limit }) => (limit ? [`${seconds.toFixed(1)} `, el("small", `/ ${limit} s`)] : "–");
