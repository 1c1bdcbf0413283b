// The first page: three rankings.

function standingsPage(view) {
  const byTeam = view.by === "teams";
  const lists = byTeam ? round.teams : round.tracks;
  const idle = [...round.entries.values()].filter((entry) => !entry.kind).map((entry) => [entryLink(entry.name), verdictBadge(entry.verdict)]);
  const absent = [...idle, ...(round.benched ?? [])];
  return [
    el("div.title", el("h1", "Standings"), tabs("by", [["", "Entries"], ["teams", "Teams"]], view.by ?? "", (by) => address("standings", { by }))),
    el("p.hint", "A dot is the score and its line the 95% interval. ", el("b", "≈"), " marks a rank that the data can't tell from the one above, by a paired bootstrap."),
    TRACKS.map(([kind, title]) => section([title, el("small", `share of ${POINT[kind]}`)], ranking(kind, lists[kind], byTeam))),
    absent.length > 0 && section("Not playing", table([["Entry", (row) => row[0]], ["Why", (row) => row[1]]], absent)),
  ];
}

function ranking(kind, rows, byTeam) {
  if (!rows.length) return el("p.hint", "No entries.");
  const ranked = rows.filter((row) => row.rank);
  const close = new Set(ranked.filter((row, place) => place && !ranked[place - 1].clear_of_next && ranked[place - 1].rank < row.rank));
  const top = Math.min(1, Math.ceil(20 * Math.max(0.01, ...rows.map((row) => row.high ?? 0))) / 20);
  const bottom = Math.min(top - 0.05, Math.floor(20 * Math.min(...rows.map((row) => row.low ?? 1))) / 20);
  const entryOf = (row) => round.entries.get(row.entry);
  const remarks = (row) => [!row.complete && "incomplete", row.note].filter(Boolean).join("; ");
  return table(
    [
      ["Rank", (row) => [close.has(row) && el("abbr", { title: "not told apart from the rank above" }, "≈ "), row.rank ?? "–"], "number rank"],
      [byTeam ? "Team" : "Entry", (row) => [byTeam && row.team !== row.entry && [el("b", row.team), " "], entryLink(row.entry), remarks(row) && el("small.remark", remarks(row))], "name"],
      ["Score", (row) => el("b", percent(row.score)), "number"],
      [el("span.axis", el("span", percent(bottom, 0)), el("span", percent(top, 0))), (row) => intervalPlot(row, bottom, top), "plot"],
      ["Worst", (row) => percent(row.worst), "number wide"],
      ["Clean", (row) => (kind === "defense" ? percent(row.clean_accuracy) : ""), `number wide ${kind === "defense" ? "" : "blank"}`],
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
