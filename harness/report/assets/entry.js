// One entry: how it did, against whom, and how its jobs went.

const EXTREMES = 5;

async function entryPage(view) {
  const entry = entryCalled(view.name);
  const { row } = entry;
  const details = round.details.has(entry.name) ? await load(round.details.get(entry.name)) : null;
  const remedy = details?.advice;
  const clean = row && percent(row.clean_accuracy);
  return [
    el("h1", entry.name, " ", verdictBadge(entry.verdict)),
    el("p.hint", [entry.kind?.replace("_", " "), entry.team !== entry.name && `team ${entry.team}`, row && !row.complete && row.score !== null && "it does not count as an opponent", row?.note].filter(Boolean).join(" · ")),
    (remedy || details?.detail) && el("div.callout", details?.detail && el("p", details.detail), remedy && el("p", el("b", "What to do: "), remedy)),
    row &&
      facts([
        ["Rank", row.rank ?? "–"],
        ["Score", [borrowedMark(row), percent(row.score), " ", row.score !== null && el("small", `${percent(row.low)} to ${percent(row.high)}`)]],
        ["Hardest opponent", percent(row.worst)],
        ["Images won against all", percent(row.worst_per_image)],
        !entry.track.isAttack && ["Clean accuracy", round.sources ? link("matchup", { attack: CLEAN, defense: entry.name }, clean) : clean],
        ["Slowest job", timeUsed(entry)],
        ...Object.entries(row.by_epsilon).map(([epsilon, score]) => [`At epsilon ${epsilon}`, percent(score)]),
      ]),
    row?.borrowed.length > 0 && el("p.hint", el("b", "*"), " Its results against its own team are borrowed from ", row.borrowed_from.map(lender), "."),
    row && opponents(entry),
    details?.jobs.length > 0 && section("Jobs", jobs(details.jobs)),
    details?.digest && el("p.hint.digest", `Content hash ${details.digest}`),
  ];
}

const lender = ([name, share], index) => [index > 0 && ", ", entryLink(name), ` (${percent(share, 0)})`];

function opponents(entry) {
  const isDefense = !entry.track.isAttack;
  const met = (isDefense ? round.attacks : round.defenses).filter((other) => scoredRate(entry, other) !== null);
  met.sort((a, b) => scoredRate(entry, a) - scoredRate(entry, b));
  const pair = (other) => (isDefense ? { attack: other.name, defense: entry.name } : { attack: entry.name, defense: other.name });
  const isScored = (other) => entry.track.opponents.has(other.name);
  const remark = (other) => {
    if (borrowedRate(entry, other) !== undefined) return `borrowed; as played, ${percent(rateOf(entry, other))}`;
    return !isScored(other) && `not scored: ${whyUnscored(entry, other)}`;
  };
  const list = (others) =>
    table(
      [
        ["Opponent", (other) => [link("matchup", pair(other), other.name), remark(other) && el("small.remark", remark(other))], "name"],
        ["", (other) => bar(scoredRate(entry, other), "good"), "plot"],
        [entry.track.point, (other) => percent(scoredRate(entry, other)), "number"],
      ],
      others,
    );
  const scored = met.filter(isScored);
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
