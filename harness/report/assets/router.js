// From the address to a page, inside the frame that all pages share.

const PAGES = new Map([["standings", standingsPage], ["matchups", matrixPage], ["matchup", matchupPage], ["image", imagePage], ["entry", entryPage], ["rounds", historyPage]]);
const main = document.querySelector("main");
let shown = null;

async function show() {
  const hash = location.hash;
  const [name, query] = hash.slice(1).split("?");
  const page = PAGES.has(name) ? name : "standings";
  const view = Object.fromEntries(new URLSearchParams(query));
  const content = await Promise.resolve(view).then(PAGES.get(page)).catch(failure);
  if (hash !== location.hash) return; // a later click has overtaken this one

  // A filter or a page turn keeps the reader's place and focus.
  const subject = JSON.stringify([page, view.name, view.attack, view.defense]);
  const focused = document.activeElement.id;
  main.style.minHeight = subject === shown ? `${main.offsetHeight}px` : "";
  main.replaceChildren(el("div", content));
  (document.getElementById(focused) ?? main).focus({ preventScroll: true });
  if (subject !== shown) scrollTo(0, 0);
  shown = subject;
  document.title = `${main.querySelector("h1").textContent} · advarena`;
  for (const item of document.querySelectorAll("header nav a")) item.ariaCurrent = item.hash === `#${page}` ? "page" : null;
}

const failure = (error) => [el("h1", "Nothing to show"), el("p", error.message), link("standings", {}, "Back to the standings")];

function frame() {
  const root = document.documentElement;
  const flipTheme = () => {
    const isDark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = isDark ? "light" : "dark";
  };
  const banner = {
    organiser: ["The organiser's report.", " It shows true labels, images and logs. Publish the public folder beside it instead."],
    team: [`For team ${round.team}.`, " It shows that team's own verdicts and logs."],
  }[round.audience];
  return [
    el(
      "div.top",
      el("b.brand", "advarena"),
      el("nav", { "aria-label": "pages" }, link("standings", {}, "Standings"), link("matchups", {}, "Matchups"), round.history.rounds.length > 1 && link("rounds", {}, "Rounds")),
      el("span.about", el("b", round.heading), ` · ${round.dataset} · ${counted(round.images, "image")} · epsilon ${round.epsilons.join(", ")}`),
      el("button", { onclick: flipTheme, "aria-label": "Switch between light and dark", title: "Light or dark" }, "◐"),
    ),
    round.provisional && el("p.banner.provisional", el("b", round.provisional)),
    banner && el("p.banner", el("b", banner[0]), banner[1]),
    (round.notices ?? []).map((notice) => el("p.banner", notice)),
  ];
}

function turnPage(event) {
  if (event.target.closest("select, pre") || event.altKey || event.ctrlKey || event.metaKey) return;
  document.getElementById({ ArrowLeft: "previous", ArrowRight: "next" }[event.key])?.click();
}

load(document.body.dataset.summary).then(
  (summary) => {
    openRound(summary);
    document.querySelector("header").append(el("div", frame()));
    addEventListener("hashchange", show);
    addEventListener("keydown", turnPage);
    show();
  },
  (error) => main.append(el("div", failure(error))),
);
