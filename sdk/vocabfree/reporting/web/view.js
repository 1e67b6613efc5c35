// What is shown lives in the address, so that Back, Forward and a reload all bring it back.

const CONTROLS = ["filter", "deep", "unsure", "pending", "order"];

let view = {}, groups = [];

function viewInAddress() {
  const found = new URLSearchParams(location.hash.slice(1));
  return Object.fromEntries([...CONTROLS, "label", "photo"].map(name => [name, found.get(name) ?? ""]));
}

// Draws only what differs, so that closing the details finds the page as it was left.
function show(next) {
  const differs = name => next[name] !== view[name], isFiltered = CONTROLS.some(differs), isChosen = differs("label");
  view = next;
  for (const name of CONTROLS) {
    const control = byId(name);
    if (control.type === "checkbox") control.checked = !!view[name];
    else if (control.value !== view[name]) control.value = view[name];
  }
  if (isFiltered) showLabels((groups = grouped(view)));
  if (isFiltered || isChosen) showGroups(groups, view.label);
  const image = shown.includes(images[view.photo]) ? images[view.photo] : null;
  if (image !== current) showDetails(image);
}

// With `state`, the change is a step of its own in the browser's history.
function go(changes, state) {
  const next = { ...view, ...changes }, address = `#${new URLSearchParams(Object.entries(next).filter(([, value]) => value))}`;
  if (state) history.pushState(state, "", address);
  else history.replaceState(history.state, "", address);
  show(next);
}

function choose(label) {
  byId("menu").ariaExpanded = false;
  if (label !== view.label) go({ label }, {});
  if (!document.activeElement.checkVisibility() || document.activeElement === document.body) cardOf(shown[0])?.focus();
}

function openDetails(image) {
  go({ photo: String(image.index) }, { isDetails: true });
}

function closeDetails() {
  if (!current) return;
  if (!history.state?.isDetails) return go({ photo: "" });
  show({ ...view, photo: "" });
  history.back();
}

byId("unsure").parentElement.hidden = !images.some(image => image.unsure);
document.querySelector("header").oninput = ({ target }) =>
  go({ [target.id]: target.type === "checkbox" ? (target.checked ? "1" : "") : target.value });
history.scrollRestoration = "manual";
addEventListener("popstate", () => show(viewInAddress()));
startReview();
startGroups();
startDetails();
show(viewInAddress());
