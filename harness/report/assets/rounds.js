// The round's data, arranged for the pages.

const CLEAN = "clean";
const OUTCOMES = new Map([
  ["correct", ["✓ correct", "good"]],
  ["wrong", ["✗ wrong", "bad"]],
  ["hit_target", ["◎ hit target", "hit"]],
  ["no_image", ["no image", "neutral"]],
  ["no_label", ["no label", "neutral"]],
]);

let round;

function openRound(summary) {
  const entries = new Map(summary.entries.map((entry) => [entry.name, entry]));
  for (const track of summary.kinds) track.opponents = new Set(track.opponents);
  for (const entry of summary.entries) entry.track = summary.kinds.find((track) => track.kind === entry.kind);
  const attacks = summary.entries.filter((entry) => entry.track?.isAttack);
  const defenses = summary.entries.filter((entry) => entry.track && !entry.track.isAttack);
  for (const side of [attacks, defenses]) side.forEach((entry, index) => (entry.index = index));
  for (const row of Object.values(summary.tracks).flat()) entries.get(row.entry).row = row;
  round = { ...summary, entries, attacks, defenses, attackFiles: new Map(summary.attacks), details: new Map(summary.details) };
}

function entryCalled(name, isWanted = () => true) {
  const entry = round.entries.get(name);
  if (!entry || !isWanted(entry)) throw new Error(`There is no such entry in this round: ${name}`);
  return entry;
}

const rateOf = (entry, other) => entry.row.against[other.index];
const outcomeBadge = (outcome) => el(`span.badge.${OUTCOMES.get(outcome)[1]}`, OUTCOMES.get(outcome)[0]);

const borrowedRate = (entry, other) => entry.row.borrowed.find(([name]) => name === other.name)?.[1];
const scoredRate = (entry, other) => borrowedRate(entry, other) ?? rateOf(entry, other);
const borrowedMark = (row) => row.borrowed.length > 0 && el("abbr", { title: "with borrowed results against its own team" }, "*");
const inRankOrder = (track) => round.tracks[track.kind].map((row) => round.entries.get(row.entry));
const rankedDefenses = () => round.kinds.filter((track) => !track.isAttack).flatMap(inRankOrder);

// Why this matchup, as it was played, is no part of the entry's score. The other side may well be scored on it.
function whyUnscored(entry, other) {
  const borrowed = borrowedRate(entry, other);
  if (borrowed !== undefined) return `own team, so ${percent(borrowed)} is borrowed in its place`;
  if (entry.track.opponents.has(other.name)) return null;
  if (!other.row.complete) return `${other.name} does not count as an opponent`;
  return other.onPanel ? `no other team has met ${other.name}` : `${other.name} is not on the panel`;
}

// One attack's images, and every defense's answer to each.
async function openAttack(name) {
  const [sources, data] = await Promise.all([load(round.sources), load(round.attackFiles.get(name))]);
  if (!data.places) {
    const text = atob(data.answers.base64);
    const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
    data.places = new { 1: Uint8Array, 2: Uint16Array, 4: Uint32Array }[data.answers.bytes](bytes.buffer);
    data.files = new Map(data.pictures.flatMap(([file, held]) => held.map((source, place) => [source, [file, place]])));
  }
  const place = (defense, source) => data.places[defense.index * round.images + source];
  return {
    name,
    sources,
    isTargeted: round.entries.get(name)?.track?.isTargeted ?? false,
    answer: (defense, source) => data.said[Math.floor(place(defense, source) / data.outcomes.length)],
    outcome: (defense, source) => data.outcomes[place(defense, source) % data.outcomes.length],
    hasPlayed: (defense) => data.played[defense.index],
    distance: (source) => data.distances[source],
    className(label) {
      const title = label === null ? "–" : sources.class_names?.[Number(label) - sources.first_label];
      return title?.split(",")[0] ?? `class ${label}`;
    },
    async picture(source) {
      const [file, place] = data.files.get(source) ?? [];
      return file && (await load(file))[place];
    },
  };
}

// The sources that pass a matchup's filters, by image id.
function chosenSources(attack, defense, view) {
  const { ids, labels, epsilons } = attack.sources;
  attack.sources.order ??= [...ids.keys()].sort((a, b) => (ids[a] < ids[b] ? -1 : 1));
  return attack.sources.order.filter(
    (source) =>
      (!view.outcome || attack.outcome(defense, source) === view.outcome) &&
      (!view.class || labels[source] === Number(view.class)) &&
      (!view.epsilon || epsilons[source] === Number(view.epsilon)),
  );
}

function sidesOf(view) {
  const attack = view.attack === CLEAN && round.sources ? null : entryCalled(view.attack, (entry) => round.attacks.includes(entry));
  return [attack, entryCalled(view.defense, (entry) => round.defenses.includes(entry))];
}
