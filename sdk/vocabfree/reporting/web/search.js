// Which images a view shows, in which groups and in what order.

const folded = text => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();

function searchable(image, deep) {
  image.words ??= folded([image.source, image.error, ...image.names.map(name => name.text)].join("\n"));
  if (deep) image.details ??= folded(linesOf(image).flatMap(line => [line.text, line.note]).join("\n"));
  return `${image.words}\n${folded(verdictOf(image) ?? "")}\n${deep ? image.details : ""}`;
}

// For "tree": 4 for tree, 3 for oak tree, 2 for treehouse, 1 for street and 0 for dog.
function fit(label, words) {
  const text = folded(label), own = text.split(/[^\p{L}\p{N}]+/u);
  if (text === words.join(" ")) return 4;
  const ofWord = word => (own.includes(word) ? 3 : own.some(each => each.startsWith(word)) ? 2 : +text.includes(word));
  return words.reduce((sum, word) => sum + ofWord(word), 0) / (words.length || 1);
}

// An image is in the group of each of its names. Where the filter finds some of those names, only in theirs.
function grouped({ filter, deep, unsure, pending, order }) {
  const words = folded(filter).split(/\s+/).filter(Boolean), groups = new Map(), fits = new Map();
  const fitOf = key => fits.get(key) ?? fits.set(key, typeof key === "string" ? fit(key, words) : 0).get(key);
  for (const image of images) {
    if ((unsure && !image.unsure) || (pending && (!image.reviewable || verdictOf(image)))) continue;
    if (!words.every(word => searchable(image, deep).includes(word))) continue;
    const found = image.names.filter(name => fitOf(name.text)).sort((a, b) => fitOf(b.text) - fitOf(a.text));
    const names = found.length ? found : image.names.length ? image.names : [null];
    for (const name of names) {
      const key = name?.text ?? (image.error ? FAILED : NOTHING);
      if (!groups.has(key)) groups.set(key, { key, members: [] });
      groups.get(key).members.push({ image, name, isFirst: name === names[0] });
    }
  }
  for (const { members } of groups.values()) members.sort((a, b) => (b.name?.score ?? 0) - (a.name?.score ?? 0));
  const { compare } = new Intl.Collator();
  return [...groups.values()].sort((a, b) =>
    fitOf(b.key) - fitOf(a.key) ||
    (b.key === FAILED) - (a.key === FAILED) ||
    (order !== "name" && b.members.length - a.members.length) ||
    compare(nameOf(a.key), nameOf(b.key)));
}
