// One entry: how it did, against whom, and how its jobs went.

const EXTREMES = 5;

async function entryPage(view) {
  const entry = entryCalled(view.name);
  const { row } = entry;
  const details = round.details.has(entry.name) ? await load(round.details.get(entry.name)) : null;
  const remedy = round.remedies[entry.verdict];
  const clean = row && percent(row.clean_accuracy);
  return [
    el("h1", entry.name, " ", verdictBadge(entry.verdict)),
    el("p.hint", [entry.kind?.replace("_", " "), entry.team !== entry.name && `team ${entry.team}`, row && !row.complete && "incomplete, so it is nobody's opponent", row?.note].filter(Boolean).join(" · ")),
    (remedy || details?.detail) && el("div.callout", details?.detail && el("p", details.detail), remedy && el("p", el("b", "What to do: "), remedy)),
    row &&
      facts([
        ["Rank", row.rank ?? "–"],
        ["Score", [percent(row.score), " ", row.score !== null && el("small", `${percent(row.low)} to ${percent(row.high)}`)]],
        ["Worst case", percent(row.worst)],
        entry.kind === "defense" && ["Clean accuracy", round.sources ? link("matchup", { attack: CLEAN, defense: entry.name }, clean) : clean],
        ["Slowest job", timeUsed(entry)],
        ...Object.entries(row.by_epsilon).map(([epsilon, score]) => [`At epsilon ${epsilon}`, percent(score)]),
      ]),
    row && opponents(entry),
    details?.jobs.length > 0 && section("Jobs", jobs(details.jobs)),
    details?.digest && el("p.hint.digest", `Content hash ${details.digest}`),
  ];
}

function opponents(entry) {
  const isDefense = entry.kind === "defense";
  const met = (isDefense ? round.attacks : round.defenses).filter((other) => rateOf(entry, other) !== null);
  met.sort((a, b) => rateOf(entry, a) - rateOf(entry, b));
  const pair = (other) => (isDefense ? { attack: other.name, defense: entry.name } : { attack: entry.name, defense: other.name });
  const list = (others) =>
    table(
      [
        ["Opponent", (other) => [link("matchup", pair(other), other.name), whyUnscored(entry, other) && el("small.remark", `not scored: ${whyUnscored(entry, other)}`)], "name"],
        ["", (other) => bar(rateOf(entry, other), "good"), "plot"],
        [POINT[entry.kind], (other) => percent(rateOf(entry, other)), "number"],
      ],
      others,
    );
  const scored = met.filter((other) => !whyUnscored(entry, other));
  const count = Math.min(EXTREMES, Math.ceil(scored.length / 2));
  const [hardest, easiest] = [scored.slice(0, count), scored.slice(count).slice(-count).reverse()];
  return [
    el("div.columns", count > 0 && section("Hardest opponents", list(hardest)), easiest.length > 0 && section("Easiest opponents", list(easiest))),
    met.length > hardest.length + easiest.length && folded(`All ${counted(met.length, "matchup")}`, () => list(met)),
  ];
}

function jobs(all) {
  const failedFirst = all.toSorted((a, b) => (a.verdict === "ok") - (b.verdict === "ok"));
  const about = (job) => [job.job, job.detail && el("small.remark", job.detail), job.log && folded("Log", async () => el("pre", { tabindex: 0 }, await load(job.log)))];
  return table(
    [
      ["Job", about, "name"],
      ["Verdict", (job) => verdictBadge(job.verdict)],
      ["Of the limit", (job) => bar(job.limit && job.seconds / job.limit, job.verdict === "timeout" ? "bad" : "good"), "plot wide"],
      ["Time", timeUsed, "number"],
    ],
    failedFirst,
  );
}
