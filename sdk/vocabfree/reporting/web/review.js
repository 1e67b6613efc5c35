// Accepting and changing labels. The work is kept in the browser, until it is saved as a file for `vocabfree review`.

const STORAGE_KEY = `vocabfree review ${location.pathname}`;
const PAGE_NAME = location.pathname.split("/").at(-1).replace(/\.\w+$/, "").replace(/%\w\w|[^\w.-]/g, "_");
const REVIEW_FILE = `${PAGE_NAME || "report"}.review.json`;

const reviewable = images.filter(image => image.reviewable), selection = new Set();
// By file rather than by place, so that the work outlasts the report's being made again.
const keyOf = image => (image.key ??= `${image.size} ${image.source}`);
const verdictOf = image => (image.reviewable ? work.labels[keyOf(image)] : undefined);
let work = storedWork(), lastTicked = null;

// A browser may refuse storage. Leaving the page with unsaved work asks first in any case.
function storedWork() {
  try {
    return { labels: {}, ...JSON.parse(localStorage.getItem(STORAGE_KEY)) };
  } catch {
    return { labels: {} };
  }
}

function storeWork(isUnsaved) {
  work.isUnsaved = isUnsaved;
  try {
    localStorage.setItem(STORAGE_KEY, JSON.stringify(work));
  } catch {}
  showReview();
}

// `labelFor` gives an image's label, or nothing to take its review back.
function decide(chosen, labelFor) {
  for (const image of chosen) work.labels[keyOf(image)] = labelFor(image);
  storeWork(true);
}

// Wires a form's Accept, Change and Undo. Accept keeps the label that is shown, also one that was changed.
function verdictForm(form, chosen, then) {
  const { accept, label, undo } = form.elements;
  form.decide = labelFor => {
    decide(chosen(), labelFor);
    form.reset();
    then();
  };
  accept.onclick = () => form.decide(image => verdictOf(image) ?? image.names[0].text);
  undo.onclick = () => decide(chosen(), () => undefined);
  label.onfocus = suggestLabels;
  form.onsubmit = event => {
    event.preventDefault();
    const text = label.value.toWellFormed().replace(/[\s\p{Cc}]+/gu, " ").trim();
    if (/[\p{L}\p{N}\p{S}]/u.test(text)) form.decide(() => text);
    else label.focus();
  };
}

function suggestLabels() {
  const labels = new Set([...reviewable.map(verdictOf), ...reviewable.map(image => image.names[0].text)]);
  byId("known").replaceChildren(...[...labels].filter(Boolean).map(value => element("option", { value })));
}

function select(chosen, isSelected) {
  for (const image of chosen) if (image.reviewable) selection[isSelected ? "add" : "delete"](image);
  showReview();
}

function tick(image, { target, shiftKey }) {
  const ends = [image, shiftKey && shown.includes(lastTicked) ? lastTicked : image].map(each => shown.indexOf(each));
  select(shown.slice(Math.min(...ends), Math.max(...ends) + 1), target.checked);
  lastTicked = image;
}

function save() {
  const photos = reviewable.filter(verdictOf)
    .map(image => ({ file: image.source, label: verdictOf(image), was: image.names[0].text, size: image.size }));
  const text = JSON.stringify({ vocabfree_review: 1, folder: JSON.parse(byId("folder").textContent), photos }, null, 1);
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  element("a", { href, download: REVIEW_FILE }).click();
  storeWork(false);
}

function showReview() {
  const done = reviewable.filter(verdictOf), changed = done.filter(image => verdictOf(image) !== image.names[0].text);
  const state = `${counted("photo", done.length, reviewable.length)} reviewed, ${changed.length.toLocaleString("en")} changed. `;
  const command = element("code", {}, `vocabfree review ${REVIEW_FILE} --store STORE`);
  const next = work.isUnsaved ? [span("warning", "Not saved yet.")] : ["Saved. Apply it with ", command];
  const hint = "Open a photo, or tick several, to accept or change labels.";
  byId("progress").replaceChildren(...(done.length ? [state, ...next] : [hint]));
  byId("save").disabled = !done.length;
  byId("selection").hidden = !selection.size;
  byId("selected").textContent = `${selection.size.toLocaleString("en")} selected`;
  for (const part of document.querySelectorAll(".item, section, dialog[open]")) part.refresh();
}

function startReview() {
  byId("review").hidden = byId("pending").parentElement.hidden = !reviewable.length;
  const selectNone = () => {
    select([...selection], false);
    (cardOf(lastTicked) ?? byId("groups")).focus({ preventScroll: true });
  };
  verdictForm(byId("selection"), () => selection, selectNone);
  byId("select-all").onclick = () => select(shown, true);
  byId("select-none").onclick = selectNone;
  byId("save").onclick = save;
  addEventListener("beforeunload", event => work.isUnsaved && reviewable.some(verdictOf) && event.preventDefault());
  addEventListener("storage", ({ key }) => {
    if (key !== STORAGE_KEY) return;
    work = storedWork(); // the report is open in another tab too
    showReview();
  });
}
