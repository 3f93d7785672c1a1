// The server renders every page. This adds keys, and swaps in the parts that have changed.
"use strict";

const POLL_MS = 2000;
const DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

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

function moveFocus(event, direction) {
  const tiles = [...document.querySelectorAll("a.tile")];
  const hasChosen = tiles.includes(document.activeElement);
  if (!hasChosen && direction[1]) return; // Until a picture is chosen, up and down scroll as usual.
  const next = hasChosen
    ? tileToward(tiles, document.activeElement, direction)
    : tiles.find((tile) => tile.getBoundingClientRect().top >= 0);
  if (next) {
    event.preventDefault();
    next.focus();
  }
}

function applyBoxes() {
  document.documentElement.classList.toggle("no-boxes", sessionStorage.boxes === "off");
}

function onKey(event) {
  // Many keyboards need AltGr or Option for brackets.
  const isModified = event.metaKey || ((event.ctrlKey || event.altKey) && !"[]".includes(event.key));
  if (isModified || event.target.matches("input")) return;
  const key = event.key.length === 1 ? event.key.toLowerCase() : event.key;
  const link = document.querySelector(`a[data-key="${CSS.escape(key)}"]`);
  if (link) {
    event.preventDefault();
    link.click();
  } else if (key === "b") {
    sessionStorage.boxes = sessionStorage.boxes === "off" ? "on" : "off";
    applyBoxes();
  } else if (key in DIRECTIONS) {
    moveFocus(event, DIRECTIONS[key]);
  }
}

async function fetchText(address) {
  // Built from the origin, because fetch refuses a base address that holds a password.
  const response = await fetch(location.origin + address, { signal: AbortSignal.timeout(15000) });
  if (response.status > 500) throw new Error(response.statusText);
  return response.text();
}

function swapIn(fresh) {
  const focused = document.activeElement;
  for (const part of fresh.querySelectorAll("[data-live]")) {
    const shown = document.getElementById(part.id);
    if (!shown) return location.reload();
    const isBeingEdited = focused.matches("input") && shown.contains(focused);
    if (!isBeingEdited && !shown.isEqualNode(part)) shown.replaceChildren(...part.childNodes);
  }
  if (focused.id && !focused.isConnected) document.getElementById(focused.id)?.focus({ preventScroll: true });
  document.title = fresh.title;
}

async function poll() {
  const { dataset } = document.body;
  try {
    const stamp = document.hidden ? dataset.stamp : await fetchText(dataset.stampUrl);
    if (stamp !== dataset.stamp) {
      swapIn(new DOMParser().parseFromString(await fetchText(location.pathname + location.search), "text/html"));
      dataset.stamp = stamp;
    }
    document.getElementById("offline").hidden = true;
  } catch {
    document.getElementById("offline").hidden = false;
  }
  setTimeout(poll, POLL_MS);
}

// A date that is being typed changes with every digit, so that waits for Enter.
let isTyping = false;
document.addEventListener("pointerdown", () => (isTyping = false));
document.addEventListener("keydown", (event) => {
  isTyping = true;
  if (event.key === "Enter" && event.target.matches("input[type=date]")) event.target.form.requestSubmit();
  onKey(event);
});
document.addEventListener("change", (event) => {
  if (!isTyping && event.target.matches("input[type=date]")) event.target.form.requestSubmit();
});
applyBoxes();
setTimeout(poll, POLL_MS);
