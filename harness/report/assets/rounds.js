// The round's data, arranged for the pages.

const CLEAN = "clean";
const TRACKS = [["attack", "Attacks"], ["targeted_attack", "Targeted attacks"], ["defense", "Defenses"]];
const POINT = { attack: "wrong labels", targeted_attack: "target hits", defense: "right labels" };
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
  const attacks = summary.entries.filter((entry) => entry.kind && entry.kind !== "defense");
  const defenses = summary.entries.filter((entry) => entry.kind === "defense");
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

function whyUnscored(entry, other) {
  if (entry.team === other.team && !round.countOwnTeam) return "own team";
  return other.row.complete ? null : "incomplete";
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
  const isTargeted = round.entries.get(name)?.kind === "targeted_attack";
  const answer = (defense, source) => data.said[data.places[defense.index * round.images + source]];
  return {
    name,
    sources,
    isTargeted,
    answer,
    hasPlayed: (defense) => data.played[defense.index],
    distance: (source) => (data.distances[source] < 0 ? null : data.distances[source]),
    outcome(defense, source) {
      const said = answer(defense, source);
      if (said === null) return data.distances[source] < 0 ? "no_image" : "no_label";
      if (Number(said) === sources.labels[source]) return "correct";
      return isTargeted && Number(said) === sources.targets[source] ? "hit_target" : "wrong";
    },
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
  return [attack, entryCalled(view.defense, (entry) => entry.kind === "defense")];
}
