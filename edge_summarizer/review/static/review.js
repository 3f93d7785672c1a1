// The server renders every page. This adds keys, and applies a filter as soon as it is chosen.
import { isLargeOpen } from "./large.js";
import "./news.js";

const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
// A field changes with every key, so what is typed is applied after a pause.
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

function nextFocus(direction) {
  const current = document.activeElement;
  const bars = [...document.querySelectorAll("#chart a")];
  if (bars.includes(current) && direction[0]) return bars[bars.indexOf(current) + direction[0]];
  const tiles = [...document.querySelectorAll("a.tile")];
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
  if (isModified || event.target.matches("input, select")) return;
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
    (scope.querySelector("#chart a[aria-current]") ?? scope.querySelector("#chart a"))?.focus();
  } else if (key in DIRECTIONS && !isLargeOpen()) {
    const next = nextFocus(DIRECTIONS[key]);
    if (next) event.preventDefault();
    next?.focus();
  }
}

function watchChoice(form) {
  let timer;
  let isKeyDown = false;
  const apply = () => {
    clearTimeout(timer);
    if (!form.checkValidity()) return;
    const query = new URLSearchParams([...new FormData(form)].filter(([, value]) => value));
    const hours = query.getAll("hours").join("-");
    query.delete("hours");
    if (hours !== "00:00-24:00") query.set("hours", hours);
    sessionStorage.field = document.activeElement.id;
    location.assign(`${form.action}?${query.toString().replaceAll("%3A", ":")}`);
  };
  const applyAfterPause = () => {
    clearTimeout(timer);
    timer = setTimeout(apply, TYPING_PAUSE_MS);
  };
  form.addEventListener("keydown", (event) => {
    // Keys that go to an open calendar or menu never get here, so a choice made there applies at once.
    isKeyDown = true;
    setTimeout(() => (isKeyDown = false), 100);
    if (timer) (event.key === "Enter" ? apply : applyAfterPause)();
  });
  form.addEventListener("change", () => (isKeyDown ? applyAfterPause : apply)());
  // The Back button would otherwise show the fields as they were left, over the pictures from before.
  addEventListener("pageshow", (event) => event.persisted && form.reset());
  if (sessionStorage.field) document.getElementById(sessionStorage.field)?.focus({ preventScroll: true });
  delete sessionStorage.field;
}

function goToMarked() {
  const first = document.querySelector(".marked");
  first?.scrollIntoView({ block: "center" });
  first?.focus({ preventScroll: true });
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
  const link = event.target.closest("a[href$='#marked']");
  if (link && new URL(link.getAttribute("href"), location).search === location.search) setTimeout(goToMarked);
});
// A picture that fails to load says so, where it would leave a black frame.
const noteFailure = (image) => image.closest(".frame")?.classList.add("failed");
document.addEventListener("error", (event) => noteFailure(event.target), true);
[...document.images].filter((image) => image.complete && image.currentSrc && !image.naturalWidth).forEach(noteFailure);

applyBoxes();
if (document.forms.choice) watchChoice(document.forms.choice);
if (location.hash === "#marked" && performance.getEntriesByType("navigation")[0].type === "navigate") goToMarked();
