// One image of one attack, and what every defense made of it.

async function imagePage(view) {
  if (!round.sources) throw new Error("Single images are in the organiser's report only.");
  const [attacker, defense] = sidesOf(view);
  const [attack, clean] = await Promise.all([openAttack(view.attack), openAttack(CLEAN)]);
  const { ids, labels, targets, epsilons } = attack.sources;
  const source = ids.indexOf(view.image);
  if (source < 0) throw new Error(`There is no such image in this round: ${view.image}`);

  const chosen = chosenSources(attack, defense, view);
  const place = chosen.indexOf(source);
  const turn = (to) => place >= 0 && to in chosen && address("image", { ...view, image: ids[chosen[to]] });
  const [original, changed] = await Promise.all([clean.picture(source), attack.picture(source)]);
  const [epsilon, distance] = [epsilons[source], attack.distance(source)];
  const reach = Math.min(epsilon, distance);
  const named = (label) => (label === null ? "–" : [attack.className(label), " ", el("small", label)]);
  const said = (side, one) => (side.hasPlayed(one) ? [outcomeBadge(side.outcome(one, source)), " ", named(side.answer(one, source))] : "not played");
  const figure = (content, caption) => el("figure", el("span.picture", content), el("figcaption", caption));
  const back = { ...view, image: null, page: place >= PER_PAGE ? 1 + Math.floor(place / PER_PAGE) : null };
  const defenses = rankedDefenses();
  const otherDefense = (one) => link("image", { ...view, outcome: null, defense: one.name }, one.name);
  return [
    el("p.crumb", link("matchup", back, `${view.attack} vs ${defense.name}`)),
    el("div.title", el("h1", `Image ${view.image}`), pager(place < 0 ? "" : `${place + 1} of ${chosen.length}`, turn(place - 1), turn(place + 1))),
    original &&
      el(
        "div.triptych",
        figure(pictureOf(original, "the original image"), "Original"),
        attacker && figure(changed ? pictureOf(changed, "the adversarial image") : "no image", "Adversarial"),
        attacker && changed && figure(...(await perturbation(original, changed))),
      ),
    facts([
      ["True class", named(labels[source])],
      attack.isTargeted && ["Target", named(targets[source])],
      [`Answer of ${defense.name}`, said(attack, defense)],
      attacker && distance !== null && [`${round.threat.title} distance`, [`${reach} `, el("small", `of ${epsilon} ${round.threat.unit}`)]],
      attacker && distance !== null && ["Clipped", distance > epsilon ? `yes, from ${distance}` : "no"],
      attacker && ["Already wrong when clean", { correct: "no", wrong: "yes" }[clean.outcome(defense, source)] ?? "no answer"],
    ]),
    section(
      "Every defense's answer",
      table(
        [["Defense", otherDefense, "name"], attacker && ["Attacked", (one) => said(attack, one)], ["Clean", (one) => said(clean, one)]],
        defenses,
        (one) => one === defense && "own",
      ),
    ),
  ];
}

// Grey is no change, and the largest change is black or white. Returns the picture and its caption.
async function perturbation(original, changed) {
  const canvas = el("canvas.blocks", { role: "img", "aria-label": "the amplified perturbation" });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  const pixels = [];
  for (const src of [original, changed]) {
    const image = el("img", { src });
    await image.decode();
    [canvas.width, canvas.height] = [image.naturalWidth, image.naturalHeight];
    context.drawImage(image, 0, 0);
    pixels.push(context.getImageData(0, 0, canvas.width, canvas.height));
  }
  const [before, after] = pixels;
  const reach = after.data.reduce((most, value, index) => Math.max(most, Math.abs(value - before.data[index])), 0);
  after.data.forEach((value, index) => (after.data[index] = index % 4 === 3 ? 255 : 128 + ((value - before.data[index]) * 127) / (reach || 1)));
  context.putImageData(after, 0, 0);
  return [canvas, reach ? `Perturbation × ${Math.round(127 / reach)}` : "No perturbation"];
}
