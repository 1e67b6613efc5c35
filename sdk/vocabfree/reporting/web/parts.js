// The report's data, and the pieces that cards and details are both made of.

// Symbols, so that no label can be taken for one of these groups.
const FAILED = Symbol("Could not be read"), NOTHING = Symbol("No tags");

const byId = id => document.getElementById(id);
const nameOf = key => (typeof key === "symbol" ? key.description : key);
const share = (part, whole) => (part < whole ? `${part.toLocaleString("en")} of ` : "") + whole.toLocaleString("en");
const counted = (noun, count, whole = count) => `${share(count, whole)} ${noun}${whole === 1 ? "" : "s"}`;
const distinct = lines => [...Map.groupBy(lines, line => line.text).values()].map(([first]) => first);
const asLine = ([text, score, note, colour, shape]) => ({ text, score, note, colour, shape });
const linesOf = image => image.sections.flatMap(section => section.lines);

const images = Array.from(document.querySelectorAll("script[data-picture]"), (holder, index) => {
  const image = JSON.parse(holder.textContent);
  const sections = Object.entries(image.sections).map(([title, lines]) => ({ title, lines: lines.map(asLine) }));
  const names = distinct(image.names.map(asLine));
  return { ...image, holder, index, names, sections: sections.filter(each => each.lines.length) };
});

// Strings among the children become text nodes, never markup.
function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);

// Only the text is cut short where there is no room. What follows it is always seen.
function row(tag, className, text, number, ...between) {
  const parts = [element("bdi", {}, text), ...between, span("number", number)];
  return element(tag, { className: `row ${className}`, title: text }, ...parts);
}

function lineRow(tag, className, line, ...between) {
  const made = row(tag, className, line.text, line.score?.toFixed(2), ...between);
  if (line.colour) {
    made.prepend(span("swatch"));
    made.style.setProperty("--colour", line.colour);
  }
  return made;
}

// The picture with the names of `lines` on it. A letter is about `letter` of its width, which tells when names collide.
function picture(image, lines, letter) {
  const src = image.holder.dataset.picture;
  if (!src) return span("picture missing", image.error || "No picture");
  const frame = span("frame", element("img", { src, alt: "" })), taken = [];
  for (const line of lines.filter(each => each.shape)) {
    const [, x, y, isCentred] = line.shape, name = Object.assign(span("name", line.text), { line });
    // Moving a name back by its own place keeps it inside the picture, and over that place.
    const width = (line.text.length + 2) * letter, back = isCentred || x + width > 1 ? x : 0;
    const box = { left: x - back * width, right: x + (1 - back) * width, y };
    const collides = other => other.left < box.right && box.left < other.right && Math.abs(other.y - y) < 3 * letter;
    if (taken.some(collides)) name.classList.add("covered");
    else taken.push(box);
    const translate = `${-100 * back}% ${isCentred || y > 0.9 ? -100 * y : 0}%`;
    Object.assign(name.style, { left: `${100 * x}%`, top: `${100 * y}%`, translate, borderColor: line.colour });
    frame.append(name);
  }
  return span("picture", frame);
}

// Fills a scrolling box with the first few items, and with more whenever its end comes near or `box.drawTo` asks.
function fill(box, items, step, draw) {
  box.observer?.disconnect();
  const end = element("div", { className: "end" }), drawn = [];
  box.drawTo = count => {
    for (const item of items.slice(drawn.length, count)) end.before((drawn[drawn.length] = draw(item)));
    box.observer.unobserve(end);
    if (drawn.length < items.length) box.observer.observe(end);
    return drawn;
  };
  const more = seen => seen.at(-1).isIntersecting && box.drawTo(drawn.length + step);
  box.observer = new IntersectionObserver(more, { root: box, rootMargin: "800px" });
  box.replaceChildren(end);
  box.scrollTop = 0;
  box.drawTo(step);
}
