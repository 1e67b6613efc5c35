// One image, large, with its reasons. The dialog's buttons are never made again, so the focus stays where it is.

const HINTS = {
  Candidates: "The label and its rivals, each with its chance.",
  Evidence: "The texts and examples most like the photo. A higher cosine means more alike; it is not a chance.",
  Tags: "Each with the estimated chance that the photo shows it.",
  Regions: "Point at a row to find it. The number is the name's share of the evidence there, not a chance.",
  Objects: "Point at a row to find it.",
};

const dialog = byId("details");
let current = null, wasClicked = false;

const isPlain = event => !(event.altKey || event.ctrlKey || event.metaKey);
const stepOf = event => isPlain(event) && { ArrowLeft: -1, ArrowRight: 1 }[event.key];
const meaningOf = term => [...byId("help").querySelectorAll("dt")].find(each => each.textContent === term)?.nextSibling;

function step(by) {
  const image = shown[shown.indexOf(current) + by];
  if (image) go({ photo: String(image.index) });
}

function summary(image) {
  const [name] = image.names, verdict = verdictOf(image);
  if (verdict) return span("done", verdict === name.text ? "✓ Accepted." : `✓ Changed from “${name.text}”.`);
  if (image.names.length !== 1 || name.colour || name.score === null) return "";
  const meaning = meaningOf(name.note);
  return span("quiet", image.unsure && span("warning", "Unsure (?). "),
    `Score ${name.score.toFixed(2)}: the estimated chance that this is right. `,
    meaning ? `It is ${name.note}. ${meaning.textContent}` : name.note);
}

// Dims all but the line's shape.
function highlight(line) {
  const frame = dialog.querySelector(".frame");
  frame?.querySelector("svg")?.remove();
  for (const each of dialog.querySelectorAll(".name, .row")) each.classList.toggle("lit", !!line && each.line === line);
  if (!frame || !line) return;
  const outline = line.shape[0].map(points => `M${points.join(" ")}Z`).join("");
  const drawn = (tag, attributes, ...children) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    made.append(...children);
    return made;
  };
  frame.firstChild.after(drawn("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none" },
    drawn("path", { class: "rest", d: `M0 0H1V1H0Z${outline}` }), drawn("path", { class: "outline", d: outline })));
}

function detailRow(image, title, line) {
  const note = line.note && element("bdi", { className: "quiet" }, line.note);
  const made = lineRow(line.shape ? "button" : "div", "", line, note);
  if (image.reviewable && title === "Candidates") {
    const onclick = () => byId("verdict").decide(() => line.text);
    made.append(element("button", { className: "link", ariaLabel: `Use ${line.text}`, onclick }, "Use"));
  }
  return Object.assign(made, { line });
}

function showDetails(image) {
  const last = current;
  current = image;
  if (!image) {
    dialog.close();
    return cardOf(last)?.focus();
  }
  const place = shown.indexOf(image), large = picture(image, linesOf(image), 0.018), photo = large.querySelector("img");
  if (photo) photo.onload = () => large.style.setProperty("--ratio", photo.naturalWidth / photo.naturalHeight);
  byId("source").textContent = image.source;
  byId("position").value = `${(place + 1).toLocaleString("en")} of ${shown.length.toLocaleString("en")}`;
  byId("previous").ariaDisabled = place === 0;
  byId("next").ariaDisabled = place === shown.length - 1;
  byId("large").replaceChildren(large);
  byId("verdict").hidden = !image.reviewable;
  byId("verdict").reset();
  byId("sections").replaceChildren(...image.sections.map(({ title, lines }) => element("div", {},
    element("h3", {}, title), HINTS[title] && element("p", { className: "hint" }, HINTS[title]),
    ...lines.map(line => detailRow(image, title, line)))));
  dialog.refresh();
  if (!dialog.open) {
    wasClicked = false;
    dialog.showModal();
  }
  if (!dialog.contains(document.activeElement) || !document.activeElement.checkVisibility()) byId("next").focus();
}

function startDetails() {
  const form = byId("verdict");
  verdictForm(form, () => [current], () => {
    if (document.activeElement === form.elements.label) form.elements.accept.focus(); // so that the keys work again
    step(1);
  });
  dialog.refresh = () => {
    const names = current.names.map(name => name.text).join(", ");
    byId("title").textContent = verdictOf(current) ?? (names || nameOf(current.error ? FAILED : NOTHING));
    byId("summary").replaceChildren(summary(current));
    form.elements.undo.ariaDisabled = !verdictOf(current);
  };
  byId("previous").onclick = () => step(-1);
  byId("next").onclick = () => step(1);
  byId("close").onclick = closeDetails;
  dialog.addEventListener("click", ({ target }) => target === dialog && closeDetails());
  dialog.onclose = () => !dialog.open && closeDetails();
  // The second half of the double click that opened the details must not press what now lies under it.
  for (const type of ["mousedown", "click"]) {
    dialog.addEventListener(type, event => {
      if ((wasClicked ||= event.detail < 2)) return;
      event.preventDefault();
      event.stopPropagation();
    }, true);
  }
  dialog.addEventListener("keydown", event => {
    if (event.target === form.elements.label || !isPlain(event)) return;
    const { accept, label } = form.elements;
    const keys = form.hidden || event.repeat ? {} : { a: () => accept.click(), c: () => label.focus() };
    const action = stepOf(event) ? () => step(stepOf(event)) : keys[event.key.toLowerCase()];
    if (!action) return;
    event.preventDefault();
    action();
  });
  for (const type of ["mouseover", "focusin"]) {
    dialog.addEventListener(type, ({ target }) => {
      const line = [target.closest(".row, .name")?.line, document.activeElement.line].find(each => each?.shape);
      highlight(line);
    });
  }
}
