// The cards and the list of labels. Only what is near the screen is drawn, which keeps 10,000 images quick.

const CARDS_AT_FIRST = 11, CARDS_A_STEP = 120, GROUPS_A_STEP = 24, LABELS_A_STEP = 200, LINES_A_CARD = 3;
const FILE_ENDING = 14; // the letters of a name that are never cut

let shownGroups = [], shown = []; // the images of those groups in order, whether drawn yet or not

// As the address spells a group.
const idOf = key => (typeof key === "symbol" ? `!${key.description}` : `:${key}`);

function fileRow(source) {
  const letters = [...source.split(/[\\/]/).at(-1)];
  const [start, ending] = [letters.slice(0, -FILE_ENDING), letters.slice(-FILE_ENDING)].map(each => each.join(""));
  return span("file", span("start", start), span("ending", ending));
}

function labelRow(image, name) {
  const verdict = verdictOf(image), mark = (text, title) => element("span", { className: "mark", title }, text);
  if (verdict) return row("span", "done", verdict, "", mark("✓", verdict === name.text ? "Accepted" : "Changed"));
  return image.unsure ? lineRow("span", "warning", name, mark("?", "Unsure")) : lineRow("span", "", name);
}

function checkbox(ariaLabel, onclick) {
  return element("input", { type: "checkbox", className: "tick", ariaLabel, onclick });
}

function item({ image, name }) {
  const lines = distinct(image.sections[0]?.lines ?? []), own = lines.filter(line => line.text === name?.text);
  const others = lines.filter(line => !own.includes(line)).slice(0, LINES_A_CARD - 1);
  let verdict = verdictOf(image), label = name && labelRow(image, name);
  const card = element("button", { className: "card", title: image.source, image, onclick: () => openDetails(image) },
    picture(image, [...own, ...others], 0.036), fileRow(image.source), label,
    ...others.map(line => lineRow("span", "quiet", line)));
  const box = image.reviewable && checkbox(`Select ${image.source}`, event => tick(image, event));
  function refresh() {
    if (box) box.checked = selection.has(image);
    if (verdict === verdictOf(image)) return;
    verdict = verdictOf(image);
    label.replaceWith((label = labelRow(image, name)));
  }
  refresh();
  return element("div", { className: "item", refresh }, card, box);
}

// With `total`, the group is one of many, and its heading leads to all of its images.
function groupSection({ key, members, total }, atFirst) {
  const cards = [], own = members.map(each => each.image);
  const more = element("button", { className: "action more" });
  function drawTo(count) {
    for (const member of members.slice(cards.length, count)) more.before((cards[cards.length] = item(member)));
    more.textContent = `${(members.length - cards.length).toLocaleString("en")} more`;
    more.hidden = cards.length === members.length;
    return cards;
  }
  more.onclick = () => {
    const first = cards.length;
    drawTo(first + CARDS_A_STEP)[first].firstChild.focus({ preventScroll: true });
  };
  const number = share(members.length, total ?? members.length);
  const heading = row(total ? "button" : "span", key === FAILED ? "warning" : "", nameOf(key), number);
  if (total) Object.assign(heading, { title: `Show all ${total} of ${nameOf(key)}`, onclick: () => choose(idOf(key)) });
  const ticked = own.filter(image => image.reviewable);
  const box = ticked.length > 1 && checkbox(`Select all of ${nameOf(key)}`, () => select(own, box.checked));
  const refresh = () => box && (box.checked = ticked.every(image => selection.has(image)));
  const section = element("section", { drawTo, refresh },
    element("h2", {}, box, heading), element("div", { className: "cards" }, more));
  drawTo(members.length === atFirst + 1 ? members.length : atFirst);
  refresh();
  return section;
}

// The card of a shown image, which is drawn now if it was not yet.
function cardOf(image) {
  for (const [place, { members }] of shownGroups.entries()) {
    const index = members.findIndex(each => each.image === image);
    if (index >= 0) return byId("groups").drawTo(place + 1)[place].drawTo(index + 1)[index].firstChild;
  }
}

function showGroups(groups, label) {
  const one = groups.find(group => idOf(group.key) === label), main = byId("groups");
  // With no group chosen, an image with many names is shown once, under its first.
  shownGroups = one ? [one] : groups
    .map(({ key, members }) => ({ key, members: members.filter(each => each.isFirst), total: members.length }))
    .filter(({ members }) => members.length);
  shown = shownGroups.flatMap(({ members }) => members.map(each => each.image));
  const labels = (one ? [one] : groups).filter(({ key }) => typeof key === "string").length;
  byId("count").value = `${counted("image", shown.length, images.length)}, ${counted("label", labels)}`;
  const atFirst = shownGroups.length === 1 ? CARDS_A_STEP : CARDS_AT_FIRST;
  selection.clear(); // or photos that are no longer shown would be changed
  fill(main, shownGroups, GROUPS_A_STEP, group => groupSection(group, atFirst));
  if (one) main.prepend(element("button", { className: "link all", onclick: () => choose("") }, "← All labels"));
  if (!groups.length) main.prepend(element("p", { className: "quiet" }, "No images match."));
  const buttons = byId("labels").drawTo(groups.indexOf(one) + 2);
  buttons.forEach((button, place) => press(button, place === groups.indexOf(one) + 1));
  showReview();
}

// The list is one stop for Tab, and the arrow keys move within it.
function press(button, isPressed) {
  return Object.assign(button, { ariaPressed: isPressed, tabIndex: isPressed ? 0 : -1 });
}

function showLabels(groups) {
  const count = groups.reduce((sum, { members }) => sum + members.filter(each => each.isFirst).length, 0);
  const entries = [["", "All", count], ...groups.map(({ key, members }) => [idOf(key), nameOf(key), members.length])];
  fill(byId("labels"), entries, LABELS_A_STEP, ([id, text, number]) =>
    press(Object.assign(row("button", "", text, number.toLocaleString("en")), { onclick: () => choose(id) }), false));
}

function drawAll() {
  for (const section of byId("groups").drawTo(Infinity)) section.drawTo(Infinity);
}

function startGroups() {
  byId("labels").onkeydown = event => {
    const { previousSibling, nextSibling } = event.target;
    const other = { ArrowUp: previousSibling, ArrowDown: nextSibling }[event.key];
    if (!other) return;
    event.preventDefault();
    other.focus();
  };
  byId("groups").onkeydown = event => {
    if (event.target.image && stepOf(event)) cardOf(shown[shown.indexOf(event.target.image) + stepOf(event)])?.focus();
  };
  byId("skip").onclick = () => cardOf(shown[0])?.focus();
  byId("menu").onclick = ({ target }) => (target.ariaExpanded = target.ariaExpanded === "false");
  addEventListener("beforeprint", drawAll);
  matchMedia("print").onchange = ({ matches }) => matches && drawAll();
}
