// One attack against one defense.

const PER_PAGE = 48;
const CLASSES_SHOWN = 10;

async function matchupPage(view) {
  const [attacker, defense] = sidesOf(view);
  const side = (title, entry, other) => {
    const why = whyUnscored(entry, other);
    return [`${title}: ${entry.track.point}`, [percent(rateOf(entry, other)), why && el("small.remark", `not scored: ${why}`)]];
  };
  const top = [
    el("h1", entryLink(view.attack), el("span.versus", " vs "), entryLink(defense.name)),
    facts([
      attacker && side("Attack", attacker, defense),
      attacker && side("Defense", defense, attacker),
      ["Defense on clean images", percent(defense.row.clean_accuracy)],
    ]),
  ];
  if (!round.sources) return [top, el("p.hint", "Single images are in the organiser's report only.")];
  const [attack, clean] = await Promise.all([openAttack(view.attack), openAttack(CLEAN)]);
  if (!attack.hasPlayed(defense)) return [top, el("p", "This matchup has not been played yet.")];

  const { labels, epsilons } = attack.sources;
  const changed = (options) => address("matchup", { ...view, page: null, ...options });
  const all = chosenSources(attack, defense, {});
  const outcomes = tally(all, () => 0, attack, defense)[0].counts;
  const byEpsilon = tally(all, (source) => epsilons[source], attack, defense);
  const byClass = tally(all, (source) => labels[source], attack, defense);
  const rightShare = (group) => (group.counts.get("correct") ?? 0) / group.total;
  const weakest = byClass.toSorted((a, b) => rightShare(a) - rightShare(b) || b.total - a.total);
  const breakdown = (title, option, groups, nameOf) =>
    table(
      [
        [title, (group) => el("a", { href: changed({ [option]: group.key }) }, nameOf(group.key))],
        ["Images", (group) => group.total, "number"],
        ["Outcomes", stackedBar, "plot"],
        ["Correct", (group) => percent(rightShare(group), 0), "number"],
      ],
      groups,
    );
  const classes = (groups) => breakdown("True class", "class", groups, attack.className);
  const choice = (label, option, choices) => {
    const options = [["", "all"], ...choices].map(([value, text]) => el("option", { value, selected: String(value) === (view[option] ?? "") }, text));
    return el("label", label, el("select", { id: option, onchange: (event) => (location.hash = changed({ [option]: event.target.value })) }, options));
  };
  const present = [...OUTCOMES.keys()].filter((outcome) => outcomes.has(outcome));
  return [
    top,
    el("p.legend", present.map((outcome) => el("span", outcomeBadge(outcome), ` ${outcomes.get(outcome)}`))),
    el(
      "div.columns",
      attacker && section("By epsilon", breakdown("Epsilon", "epsilon", byEpsilon, String)),
      section(
        ["By class", el("small", "weakest first")],
        classes(weakest.slice(0, CLASSES_SHOWN)),
        weakest.length > CLASSES_SHOWN && folded(`The other ${weakest.length - CLASSES_SHOWN}`, () => classes(weakest.slice(CLASSES_SHOWN))),
      ),
    ),
    section(
      "Images",
      el(
        "div.filters",
        choice("Outcome", "outcome", present.map((outcome) => [outcome, `${OUTCOMES.get(outcome)[0]} (${outcomes.get(outcome)})`])),
        choice("Class", "class", byClass.map((group) => [group.key, attack.className(group.key)])),
        attacker && choice("Epsilon", "epsilon", byEpsilon.map((group) => [group.key, group.key])),
      ),
      gallery(attack, clean, defense, view),
    ),
  ];
}

// Its content is made when it is first opened.
function folded(title, make) {
  const details = el("details", el("summary", title));
  details.addEventListener("toggle", async () => details.append(await Promise.resolve(make()).catch((error) => error.message)), { once: true });
  return details;
}

function tally(sources, keyOf, attack, defense) {
  const groups = new Map();
  for (const source of sources) {
    const [key, outcome] = [keyOf(source), attack.outcome(defense, source)];
    if (!groups.has(key)) groups.set(key, { key, total: 0, counts: new Map() });
    const group = groups.get(key);
    group.total += 1;
    group.counts.set(outcome, (group.counts.get(outcome) ?? 0) + 1);
  }
  return [...groups.values()].sort((a, b) => a.key - b.key);
}

function stackedBar({ counts, total }) {
  const parts = [...OUTCOMES].filter(([outcome]) => counts.has(outcome));
  const label = parts.map(([outcome, [text]]) => `${text}: ${counts.get(outcome)}`).join(", ");
  const part = ([outcome, [, kind]]) => el("span", { class: kind, style: { width: within(counts.get(outcome) / total) } });
  return el("span.bar", { role: "img", "aria-label": label, title: label }, parts.map(part));
}

function gallery(attack, clean, defense, view) {
  const chosen = chosenSources(attack, defense, view);
  const pages = Math.max(1, Math.ceil(chosen.length / PER_PAGE));
  const page = Math.min(pages, Math.max(1, Math.floor(Number(view.page)) || 1));
  const card = (source) => {
    const [id, outcome, picture] = [attack.sources.ids[source], attack.outcome(defense, source), el("span.picture")];
    attack.picture(source).then((src) => src && picture.append(pictureOf(src, `image ${id}`)), () => picture.append("missing"));
    const wasWrong = attack.name !== CLEAN && clean.outcome(defense, source) === "wrong";
    return el(
      "a.card",
      { href: address("image", { ...view, page: null, image: id }), title: id },
      picture,
      outcomeBadge(outcome),
      el("span", attack.className(attack.sources.labels[source])),
      ["wrong", "hit_target"].includes(outcome) && el("small", `→ ${attack.className(attack.answer(defense, source))}`),
      wasWrong && el("small", "wrong when clean"),
    );
  };
  const turn = (to) => to >= 1 && to <= pages && address("matchup", { ...view, page: to });
  return [
    pager(`${counted(chosen.length, "image")}${pages > 1 ? `, page ${page} of ${pages}` : ""}`, turn(page - 1), turn(page + 1)),
    el("div.gallery", chosen.slice((page - 1) * PER_PAGE, page * PER_PAGE).map(card)),
  ];
}

// Small pictures are enlarged in blocks, since smoothing would hide the perturbation.
const pictureOf = (src, alt) => el("img", { src, alt, onload: ({ target }) => target.classList.toggle("blocks", target.naturalWidth < 112) });

function pager(text, previous, next) {
  const step = (id, href, title) => (href ? el("a", { id, href }, title) : el("span.hint", title));
  return el("p.pager", step("previous", previous, "← Previous"), el("span.count", text), step("next", next, "Next →"));
}
