// Draws zones, lines, ignored and hidden areas on a snapshot, and writes them as the config's YAML.

const KINDS = {
  zones: { noun: "zone", isNamed: true, hint: "Set its corners around the ground on which feet count." },
  lines: { noun: "line", isNamed: true, hint: "Set its two ends. The short stroke shows which way is “in”." },
  ignore: { noun: "ignored area", hint: "Set its corners. What moves there is not a subject." },
  hide: { noun: "hidden area", hint: "Set its corners. It will be black in new pictures and video." },
};
const MOST_NAMED = 32;
// A finger cannot hit the very edge, and a hidden area must leave no strip there.
const EDGE = 0.02;
const STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const [board, hint, list, yaml] = ["board", "hint", "shapes", "yaml"].map((id) => document.getElementById(id));
const svg = board.querySelector("svg");
const fields = document.forms.pen.elements;
const given = JSON.parse(board.dataset.areas);
const shapes = Object.entries(KINDS).flatMap(([kind, { isNamed }]) =>
  Object.entries(given[kind]).map(([name, points]) => ({ kind, name: isNamed ? name : "", points })),
);
let draft = [];
let pen = [0.5, 0.5];

const ofKind = (kind) => shapes.filter((shape) => shape.kind === kind);
const inPixels = ([x, y]) => [x * given.width, y * given.height];
const onPicture = (point) => point.map((each) => (each < EDGE ? 0 : each > 1 - EDGE ? 1 : Number(each.toFixed(3))));

// JSON's strings are YAML's too, but for a few characters that YAML refuses or takes for a line's end.
function quoted(name) {
  const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(name).replace(/[\x7f-\xa0\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

function yamlOf(kind) {
  const { isNamed } = KINDS[kind];
  const rows = ofKind(kind).map(
    ({ name, points }) => `\n    ${isNamed ? `${quoted(name)}:` : "-"} ${JSON.stringify(points).replaceAll(",", ", ")}`,
  );
  return `  ${kind}:${rows.join("") || (isNamed ? " {}" : " []")}\n`;
}

function put(tag, attributes, text = "") {
  const element = svg.appendChild(document.createElementNS(svg.namespaceURI, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
}

function drawShape({ kind, name, points }, unit) {
  const corners = points.map(inPixels);
  let [x, y] = [0, 1].map((axis) => corners.reduce((sum, each) => sum + each[axis], 0) / corners.length);
  let anchor = "middle";
  put("polygon", { points: corners.join(" "), class: kind });
  if (kind === "lines" && corners.length === 2) {
    // Facing along the line from its first point, "in" is from left to right.
    const [across, down] = [0, 1].map((axis) => corners[1][axis] - corners[0][axis]);
    const inward = (length) => [-down, across].map((each, axis) => [x, y][axis] + (each * length) / Math.hypot(across, down));
    put("polygon", { points: [[x, y], inward(18 * unit)].join(" "), class: kind });
    [[x, y], name] = [inward(28 * unit), name ? `${name}: in` : "in"];
    // Beside an upright line, centred words would cover the stroke.
    if (Math.abs(down) > Math.abs(across)) anchor = down > 0 ? "end" : "start";
  }
  if (name) put("text", { x, y, "font-size": 14 * unit, "text-anchor": anchor }, name);
}

function draw() {
  // How many of the picture's pixels one on the screen is.
  const unit = given.width / board.clientWidth;
  const dot = (point, style) => {
    const [cx, cy] = inPixels(point);
    put("circle", { cx, cy, r: 5 * unit, class: style });
  };
  svg.replaceChildren();
  for (const shape of shapes) drawShape(shape, unit);
  if (draft.length) drawShape({ kind: fields.kind.value, name: "", points: draft }, unit);
  for (const point of draft) dot(point, "corner");
  dot(pen, "pen");
}

function itemOf(shape) {
  const [item, name, remove] = ["li", "bdi", "button"].map((tag) => document.createElement(tag));
  const { noun } = KINDS[shape.kind];
  name.textContent = `${noun} ${shape.name || ofKind(shape.kind).indexOf(shape) + 1}`;
  Object.assign(remove, { className: "button", textContent: "Remove", ariaLabel: `Remove ${name.textContent}` });
  remove.addEventListener("click", () => {
    shapes.splice(shapes.indexOf(shape), 1);
    show();
    board.focus({ preventScroll: true });
  });
  item.className = shape.kind;
  item.append(name, remove);
  return item;
}

function show(problem = "") {
  const kind = KINDS[fields.kind.value];
  draw();
  list.replaceChildren(...shapes.map(itemOf));
  yaml.textContent = `select:\n${yamlOf("zones")}${yamlOf("lines")}${yamlOf("ignore")}picture:\n${yamlOf("hide")}`;
  fields.label.hidden = !kind.isNamed;
  hint.textContent = problem || `${kind.hint} Then choose Add.`;
  hint.classList.toggle("warning", Boolean(problem));
  hint.classList.toggle("present", !problem);
}

function setPoint(point) {
  pen = onPicture(point);
  // A double tap gives one corner.
  if (String(pen) !== String(draft.at(-1))) draft = [...(fields.kind.value === "lines" ? draft.slice(-1) : draft), pen];
  show();
}

function problemWith({ kind, name, points }) {
  const { noun, isNamed } = KINDS[kind];
  if (kind === "lines" ? points.length !== 2 : points.length < 3) {
    return kind === "lines" ? "A line needs two ends." : "An area needs at least three corners.";
  }
  if (!isNamed) return "";
  if (!name) return `Give the ${noun} a name.`;
  if (ofKind(kind).some((each) => each.name === name)) return `A ${noun} has this name. Remove it, or take another name.`;
  return ofKind(kind).length < MOST_NAMED ? "" : `A camera has at most ${MOST_NAMED} ${noun}s.`;
}

board.addEventListener("click", (event) => {
  const box = svg.getBoundingClientRect();
  setPoint([(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height]);
});
board.addEventListener("keydown", (event) => {
  if (event.key in STEPS) {
    pen = onPicture(pen.map((each, axis) => each + STEPS[event.key][axis] * (event.shiftKey ? 0.1 : 1.25 * EDGE)));
    draw();
  } else if (event.key === "Enter") {
    setPoint(pen);
  } else if (event.key === "Backspace") {
    fields.undo.click();
  } else {
    return;
  }
  event.preventDefault();
});
document.forms.pen.addEventListener("submit", (event) => {
  event.preventDefault();
  const kind = fields.kind.value;
  const shape = { kind, name: KINDS[kind].isNamed ? fields.label.value.normalize().trim() : "", points: draft };
  const problem = problemWith(shape);
  if (!problem) {
    shapes.push(shape);
    [draft, fields.label.value] = [[], ""];
  }
  show(problem);
});
fields.undo.addEventListener("click", () => {
  draft = draft.slice(0, -1);
  show();
});
fields.kind.addEventListener("change", () => {
  if (fields.kind.value === "lines") draft = draft.slice(0, 2);
  show();
});
// The clipboard's own interface exists only under HTTPS and on localhost.
document.getElementById("copy").addEventListener("click", () => {
  getSelection().selectAllChildren(yaml);
  document.execCommand("copy");
});
// The page saves nothing, so a drawing that was not copied would be lost.
addEventListener("copy", () => (safeYaml = yaml.textContent));
addEventListener("beforeunload", (event) => yaml.textContent === safeYaml || event.preventDefault());
addEventListener("resize", draw);
show();
let safeYaml = yaml.textContent;
