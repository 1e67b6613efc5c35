"use strict";
// Only what is near the screen is in the document, which is what keeps 10,000 images quick.
const CARDS_AT_FIRST = 11, CARDS_A_STEP = 120, GROUPS_A_STEP = 24, LABELS_A_STEP = 200, LINES_A_CARD = 3;
// Symbols, so that no label can be taken for one of these groups.
const FAILED = Symbol("Could not be read"), NOTHING = Symbol("No tags");

const byId = id => document.getElementById(id);
const nameOf = key => (typeof key === "symbol" ? key.description : key);
const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
const share = (part, whole) => (part < whole ? `${part.toLocaleString("en")} of ` : "") + whole.toLocaleString("en");
const counted = (noun, count, whole = count) => `${share(count, whole)} ${noun}${whole === 1 ? "" : "s"}`;
const asLine = ([text, score, note, colour]) => ({ text, score, note, colour });

const images = Array.from(document.querySelectorAll("script[data-picture]"), holder => {
  const image = JSON.parse(holder.textContent);
  const sections = Object.entries(image.sections).map(([title, lines]) => ({ title, lines: lines.map(asLine) }));
  return { ...image, holder, names: image.names.map(asLine), sections: sections.filter(each => each.lines.length) };
});
let chosen = null; // the key of the one group to show

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

function row(tag, className, text, number, ...between) {
  const last = element("span", { className: "number" }, number);
  return element(tag, { className: `row ${className}`, title: text }, element("bdi", {}, text), ...between, last);
}

function lineRow(line, className, ...between) {
  const made = row("span", className, line.text, line.score?.toFixed(2), ...between);
  if (line.colour) {
    made.prepend(element("span", { className: "swatch" }));
    made.firstChild.style.background = line.colour;
  }
  return made;
}

function picture(image) {
  const src = image.holder.dataset.picture;
  if (src) return element("img", { className: "picture", src, alt: "", loading: "lazy" });
  return element("span", { className: "picture" }, image.error || "No picture");
}

// Fills a scrolling box with the first few items, and with more whenever its end comes near.
function fill(box, items, step, draw) {
  box.observer?.disconnect();
  const end = element("div", { className: "end" });
  let shown = 0;
  const more = () => {
    end.before(...items.slice(shown, (shown += step)).map(draw));
    box.observer.unobserve(end);
    if (shown < items.length) box.observer.observe(end);
  };
  box.observer = new IntersectionObserver(seen => seen.at(-1).isIntersecting && more(), { root: box, rootMargin: "800px" });
  box.replaceChildren(end);
  box.scrollTop = 0;
  more();
}

function showDetails(members, place) {
  const { image } = members[place], dialog = byId("details");
  const go = step => members[place + step] && showDetails(members, place + step);
  const action = (text, onclick) => element("button", { className: "action", onclick }, text);
  const close = action("Close", () => dialog.close());
  const bar = element("div", { className: "row bar" }, element("bdi", {}, image.source),
    action("Previous", () => go(-1)), action("Next", () => go(1)), close);
  const detail = line => lineRow(line, "", line.note && element("bdi", { className: "quiet" }, line.note));
  const [first] = image.names;
  const facts = element("div", { className: "facts" },
    element("h2", {}, image.error ? nameOf(FAILED) : image.names.map(name => name.text).join(", ") || nameOf(NOTHING)),
    image.names.length === 1 && element("div", { className: image.unsure ? "warning" : "quiet" },
      [`score ${first.score.toFixed(2)}`, image.unsure && "unsure", first.note].filter(Boolean).join(", ")),
    ...image.sections.flatMap(({ title, lines }) => [element("h3", {}, title), ...lines.map(detail)]));
  dialog.replaceChildren(element("div", {}, bar, picture(image), facts));
  dialog.onkeydown = ({ key }) => { if (key === "ArrowLeft" || key === "ArrowRight") go(key === "ArrowLeft" ? -1 : 1); };
  if (!dialog.open) dialog.showModal();
  close.focus();
}

function card(members, place) {
  const { image, name } = members[place];
  const others = (image.sections[0]?.lines ?? []).filter(line => line.text !== name?.text);
  return element("button", { className: "card", title: image.source, onclick: () => showDetails(members, place) },
    picture(image),
    row("span", "file", image.source.split(/[\\/]/).at(-1)),
    name && lineRow({ ...name, text: name.text + (image.unsure ? " ?" : "") }, image.unsure ? "warning" : ""),
    ...others.slice(0, LINES_A_CARD - 1).map(line => lineRow(line, "quiet")));
}

function groupSection([key, members, total = members.length], atFirst) {
  const more = element("button", { className: "action more", onclick: () => show(CARDS_A_STEP) });
  let shown = 0;
  function show(count) {
    const until = Math.min(members.length, shown + count);
    while (shown < until) more.before(card(members, shown++));
    more.textContent = `${(members.length - shown).toLocaleString("en")} more`;
    more.hidden = shown === members.length;
  }
  const heading = row("h2", key === FAILED ? "warning" : "", nameOf(key), share(members.length, total));
  const section = element("section", {}, heading, element("div", { className: "cards" }, more));
  show(members.length === atFirst + 1 ? members.length : atFirst);
  return section;
}

// An image is in the group of each of its names. Where the filter finds some of those names, only in theirs.
function grouped() {
  const words = folded(byId("filter").value).split(/\s+/).filter(Boolean), deep = byId("deep").checked;
  const unsureOnly = byId("unsure").checked, groups = new Map();
  let count = 0;
  for (const image of images) {
    if ((unsureOnly && !image.unsure) || !words.every(word => searchable(image, deep).includes(word))) continue;
    count++;
    const found = words.length ? image.names.filter(name => words.some(word => folded(name.text).includes(word))) : [];
    const names = found.length ? found : image.names.length ? image.names : [null];
    for (const name of names) {
      const key = name?.text ?? (image.error ? FAILED : NOTHING);
      if (!groups.has(key)) groups.set(key, []);
      groups.get(key).push({ image, name, isFirst: name === names[0] });
    }
  }
  const { compare } = new Intl.Collator(), bySize = byId("order").value === "size";
  for (const members of groups.values()) members.sort((a, b) => (b.name?.score ?? 0) - (a.name?.score ?? 0));
  const order = ([a, ofA], [b, ofB]) =>
    (b === FAILED) - (a === FAILED) || (bySize && ofB.length - ofA.length) || compare(nameOf(a), nameOf(b));
  return { groups: [...groups].sort(order), count };
}

function searchable(image, deep) {
  image.words ??= folded([image.source, image.error, ...image.names.map(name => name.text)].join("\n"));
  if (!deep) return image.words;
  const lines = () => image.sections.flatMap(section => section.lines).flatMap(line => [line.text, line.note]);
  return (image.allWords ??= `${image.words}\n${folded(lines().join("\n"))}`);
}

function update() {
  const { groups, count } = grouped(), labels = groups.filter(([key]) => typeof key === "string").length;
  byId("count").value = `${counted("image", count, images.length)}, ${counted("label", labels)}`;
  // With no group chosen, an image with many names is shown once, under its first.
  const overview = groups.map(([key, members]) => [key, members.filter(each => each.isFirst), members.length])
    .filter(([, members]) => members.length);

  function choose(key) {
    const one = groups.filter(group => group[0] === key);
    chosen = one.length ? key : null;
    const atFirst = one.length || overview.length === 1 ? CARDS_A_STEP : CARDS_AT_FIRST;
    fill(byId("groups"), one.length ? one : overview, GROUPS_A_STEP, group => groupSection(group, atFirst));
    if (!groups.length) byId("groups").prepend(element("p", { className: "quiet" }, "No images match."));
    for (const button of byId("labels").querySelectorAll("button")) button.ariaPressed = button.key === chosen;
  }
  fill(byId("labels"), [[null, { length: count }], ...groups], LABELS_A_STEP, ([key, { length }]) => {
    const button = row("button", "", key === null ? "All" : nameOf(key), length.toLocaleString("en"));
    return Object.assign(button, { key, ariaPressed: key === chosen, onclick: () => choose(key) });
  });
  choose(chosen);
}

byId("unsure").parentElement.hidden = !images.some(image => image.unsure);
document.querySelector("header").oninput = update;
byId("details").onclick = ({ target }) => { if (target === byId("details")) target.close(); };
update();
