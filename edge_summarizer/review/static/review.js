// The server renders every page. This adds keys, and applies a filter as soon as it is chosen.
import { isLargeOpen } from "./large.js";
import { fetchPage } from "./news.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// A menu changes with every key, so what is typed into one is applied after a pause.
const TYPING_PAUSE_MS = 1200;

function tileToward(tiles, current, [across, down]) {
  if (across) return tiles[tiles.indexOf(current) + across];
  const from = current.getBoundingClientRect();
  const distance = (tile) => {
    const to = tile.getBoundingClientRect();
    const rows = (to.top - from.top) * down;
    return rows > 1 ? rows * 1000 + Math.abs(to.left - from.left) : Infinity;
  };
  return tiles.filter((tile) => distance(tile) < Infinity).sort((a, b) => distance(a) - distance(b))[0];
}

// A narrow screen has wider bars, and the others are hidden.
const visibleBars = () => [...document.querySelectorAll("#chart a")].filter((bar) => bar.getBoundingClientRect().width);

function nextFocus(direction) {
  const current = document.activeElement;
  const bars = visibleBars();
  if (bars.includes(current) && direction[0]) return bars[bars.indexOf(current) + direction[0]];
  const tiles = [...document.querySelectorAll("a.tile[href]")];
  if (tiles.includes(current)) return tileToward(tiles, current, direction);
  // Until a picture is chosen, up and down scroll as usual.
  return direction[0] ? tiles.find((tile) => tile.getBoundingClientRect().top >= 0) : undefined;
}

function applyBoxes() {
  document.documentElement.classList.toggle("no-boxes", sessionStorage.boxes === "off");
}

function onKey(event) {
  // Many keyboards need AltGr or Option for brackets.
  const isModified = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(event.key));
  if (event.key === "Escape" && event.target.matches("input, select")) return event.target.blur();
  if (isModified || event.target.matches("input, select, video")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const scope = isLargeOpen() ? document.getElementById("large") : document;
  const link = scope.querySelector(`a[data-key="${CSS.escape(key)}"]`);
  if (link) {
    event.preventDefault();
    link.click();
  } else if (key === "b") {
    sessionStorage.boxes = sessionStorage.boxes === "off" ? "on" : "off";
    applyBoxes();
  } else if (key === "t") {
    const bars = isLargeOpen() ? [] : visibleBars();
    (bars.find((bar) => bar.matches("[aria-current]")) ?? bars[0])?.focus();
  } else if (key in DIRECTIONS && !isLargeOpen()) {
    const next = nextFocus(DIRECTIONS[key]);
    if (next) event.preventDefault();
    next?.focus();
  }
}

// The next page gives the focus back to the control that was used, so that a keyboard keeps its place.
function keepFocusOn(control) {
  if (control?.dataset.focus) sessionStorage.focus = JSON.stringify([control.dataset.focus, control.rel]);
}

function restoreFocus() {
  const [name, rel] = JSON.parse(sessionStorage.focus ?? "[]");
  delete sessionStorage.focus;
  const controls = [...document.querySelectorAll("[data-focus]")].filter((each) => each.dataset.focus === name);
  // The last page has no link to a later one, so the link back takes its place.
  const focus = () => (controls.find((each) => each.rel === rel) ?? controls[0])?.focus({ preventScroll: true });
  focus();
  // Going to the address's fragment takes the focus away again.
  addEventListener("load", () => document.activeElement === document.body && focus());
}

function watchChoice(form) {
  let timer;
  let isKeyDown = false;
  let isTyped = false;
  const apply = () => {
    clearTimeout(timer);
    if (!form.checkValidity()) return;
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const hours = query.getAll("hours").join("-");
    query.delete("hours");
    if (hours !== "00:00-24:00") query.set("hours", hours);
    // After a choice with the mouse, a menu that kept the focus would swallow the page's keys.
    if (form.dataset.means === "keys") keepFocusOn(document.activeElement);
    isTyped = false;
    location.assign(`${form.action}?${query.toString().replaceAll("%3A", ":")}`);
  };
  // A date takes several keys, and may be valid halfway, so it waits for Enter or for leaving the field.
  const applyLater = (field) => {
    isTyped = true;
    clearTimeout(timer);
    if (field.matches("select")) timer = setTimeout(apply, TYPING_PAUSE_MS);
  };
  form.addEventListener("pointerdown", () => (form.dataset.means = "pointer"));
  form.addEventListener("keydown", (event) => {
    // Keys that go to an open calendar or menu never get here, so a choice made there applies at once.
    form.dataset.means = "keys";
    isKeyDown = true;
    setTimeout(() => (isKeyDown = false), 100);
    if (!isTyped || !event.target.matches("input, select")) return;
    if (event.key !== "Enter") return applyLater(event.target);
    event.preventDefault();
    apply();
  });
  form.addEventListener("change", (event) => (isKeyDown ? applyLater(event.target) : apply()));
  form.elements.day.addEventListener("blur", () => isTyped && document.hasFocus() && setTimeout(apply));
}

function goToMarked() {
  const first = document.querySelector(".marked");
  first?.scrollIntoView({ block: "center" });
  first?.focus({ preventScroll: true });
}

// The search reads every picture's header, so the visit's page does not wait for it.
async function loadSimilar(link) {
  link.textContent = "Looking for them…";
  const found = await fetchPage(link.getAttribute("href")).then((page) => page.getElementById("similar"), () => null);
  if (found) link.parentElement.replaceWith(found);
  else link.textContent = "Look for them";
}

// The cookie has the token now. Left in the address, it would be passed on with every bookmark.
const address = new URL(location);
if (address.searchParams.has("token")) {
  address.searchParams.delete("token");
  history.replaceState(history.state, "", address);
}

document.addEventListener("keydown", onKey);
// A link to the very address that is shown loads nothing.
document.addEventListener("click", (event) => {
  if (event.target === document.activeElement && event.target.matches("a")) keepFocusOn(event.target);
  const link = event.target.closest("a[href$='#marked']");
  if (link && new URL(link.getAttribute("href"), location).search === location.search) setTimeout(goToMarked);
});
// A picture that fails to load says so, where it would leave a black frame.
const noteFailure = (image) => image.closest(".frame")?.classList.add("failed");
document.addEventListener("error", (event) => noteFailure(event.target), true);
document.querySelector("video")?.addEventListener("error", async ({ target }) => {
  const reason = (await fetchPage(target.getAttribute("src")).catch(() => null))?.querySelector("#notice p");
  const textContent = reason?.textContent ?? "This browser cannot play the video.";
  Object.assign(target.nextElementSibling, { textContent, className: "warning" });
});
[...document.images].filter((image) => image.complete && image.currentSrc && !image.naturalWidth).forEach(noteFailure);

applyBoxes();
restoreFocus();
document.querySelectorAll("#visit #similar > a").forEach(loadSimilar);
if (document.forms.choice) watchChoice(document.forms.choice);
if (location.hash === "#marked" && performance.getEntriesByType("navigation")[0].type === "navigate") goToMarked();
