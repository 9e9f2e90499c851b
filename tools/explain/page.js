// Draws the report. What comes from the module goes into the page only as text nodes.
"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const MOST_ROWS = 400;
const MOST_DRAWN = 40;

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  for (const child of children.flat(Infinity)) if (child) element.append(child);
  return element;
}
const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(Math.max(count, 1)) / 3), 4);
  return `${+(count / 1000 ** power).toPrecision(3)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}
const clip = (text, length) => (text.length > length ? text.slice(0, length - 1) + "\u2026" : text);
// A name's end tells it from its neighbours.
const clipName = (name) => (name.length > 17 ? clip(name, 10) + name.slice(-7) : name);
const moved = (node) => (node.step ? node.step.read + node.step.written : 0);
const kindOf = (node) => (!node.step ? "" : "kernel" in node.step ? "kernel" : "library");
const workOf = (node) => node.step?.work.replace(/^kernel .*>>> /, "") ?? node.opcode;
const bullets = (lines) => html("ul", {}, lines.map((line) => html("li", {}, line)));

// Graphs.

// The steps, joined through the tuples and reshapes that only rename their arrays.
function stepsOnly(nodes) {
  const steps = [];
  const writers = [];
  for (const node of nodes) {
    const operands = [...new Set(node.operands.flatMap((operand) => writers[operand]))];
    writers.push(node.step ? [steps.push({ ...node, operands }) - 1] : operands);
  }
  return steps;
}

// Positions of the nodes nearest to one, in the graph's order.
function around(nodes, chosen) {
  if (nodes.length <= MOST_DRAWN) return [...nodes.keys()];
  const neighbours = nodes.map((node) => [...node.operands]);
  nodes.forEach((node, i) => node.operands.forEach((operand) => neighbours[operand].push(i)));
  const found = new Set([chosen]);
  for (const i of found) {
    const isHub = i !== chosen && neighbours[i].length > 8;
    for (const next of isHub ? [] : neighbours[i]) if (found.size < MOST_DRAWN / 2) found.add(next);
  }
  return [...found].sort((a, b) => a - b);
}

// Rows from top to bottom, with each node as late as its readers allow.
function arrange(nodes, shown) {
  const height = new Map(shown.map((i) => [i, 0]));
  for (const i of shown.toReversed()) {
    for (const operand of nodes[i].operands) {
      if (height.has(operand)) height.set(operand, Math.max(height.get(operand), height.get(i) + 1));
    }
  }
  const rows = Array.from({ length: Math.max(...height.values()) + 1 }, () => []);
  for (const i of shown) rows[rows.length - 1 - height.get(i)].push(i);
  return rows.flatMap((row) =>
    Array.from({ length: Math.ceil(row.length / 4) }, (_, k) => row.slice(4 * k, 4 * k + 4)));
}

function drawGraph(nodes, shown, chosen, choose) {
  const [WIDTH, HEIGHT, ACROSS, DOWN] = [126, 34, 136, 58];
  const rows = arrange(nodes, shown);
  const width = ACROSS * Math.max(...rows.map((row) => row.length)) + 60;
  const places = new Map();
  rows.forEach((row, r) => row.forEach((i, c) =>
    places.set(i, { x: width / 2 + (c - (row.length - 1) / 2) * ACROSS, y: r * DOWN + 2 })));

  const edges = shown.flatMap((i) => nodes[i].operands.filter((o) => places.has(o)).map((o) => {
    const [from, to] = [places.get(o), places.get(i)];
    // An edge that passes rows swings out, so that it does not seem to end in them.
    const swing = to.y - from.y > DOWN ? Math.min(100 + (to.y - from.y) / 20, 125) * (o % 2 ? 1 : -1) : 0;
    const d = `M${from.x},${from.y + HEIGHT} C${from.x + swing},${from.y + DOWN} ` +
      `${to.x + swing},${to.y + HEIGHT - DOWN} ${to.x},${to.y}`;
    return svg("path", { d, class: i === chosen || o === chosen ? "chosen" : "" });
  }));
  const boxes = shown.map((i) => {
    const [node, { x, y }] = [nodes[i], places.get(i)];
    const classes = `node ${kindOf(node)} ${i === chosen ? "chosen" : ""}`;
    return svg("g", { class: classes, onclick: () => choose(i) },
      svg("title", {}, clip(node.text, 400)),
      svg("rect", { x: x - WIDTH / 2, y, width: WIDTH, height: HEIGHT, rx: 5 }),
      svg("text", { x, y: y + 14, "font-weight": 600 }, clipName(node.name)),
      svg("text", { x, y: y + 28 }, clip(node.step ? workOf(node) : node.shape, 20)));
  });
  return svg("svg", { width, viewBox: `0 0 ${width} ${rows.length * DOWN}` }, edges, boxes);
}

// Details.

// Drawn only when it is opened, since a bundle has many bodies and PTX is long.
function folded(title, contents, isOpen) {
  const element = html("details", isOpen ? { open: "" } : {}, html("summary", {}, title));
  element.ontoggle = () => element.children.length === 1 && fill(element, {}, [contents()]);
  return element;
}

function describeStep({ step }) {
  const floor = (step.read + step.written) / data.bytesPerUs;
  const body = (nodes) => drawGraph(nodes, [...nodes.keys()], -1, (i) => show("before", nodes[i].name));
  return [
    html("pre", { class: "wrapped" }, step.work),
    html("p", {}, `Reads ${bytes(step.read)} and writes ${bytes(step.written)}: ` +
      `${floor.toFixed(1)} \u00b5s at copy speed.${step.stream ? ` On stream ${step.stream}.` : ""}`),
    step.sources.length > 0 && folded("Comes from", () => bullets(step.sources), step.sources.length <= 8),
    step.reasons.length > 0 && [html("h3", {}, "Why"), bullets(step.reasons)],
    "kernel" in step && folded("PTX", () => html("pre", {}, data.ptx[step.kernel])),
    step.bodies.length > 0 && folded("Fused graph", () => step.bodies.map(body), step.bodies.length === 1),
  ];
}

function describeInstruction(node, tab) {
  const holds = (other) => other.name === node.name && other.opcode === node.opcode;
  const steps = tab !== "before" ? [] : data.after.flatMap((graph) => graph.nodes).filter(
    (each) => each.step && (holds(each) || each.step.bodies.some((body) => body.some(holds))));
  const link = ({ name }) => html("button", { class: "link", onclick: () => show("after", name) }, name);
  return [
    html("pre", { class: "wrapped" }, node.text),
    node.source && html("p", {}, `From ${node.source}`),
    steps.length > 0 && html("p", {}, "Computed in ", steps.map(link)),
  ];
}

// Tabs.

function graphTab(tab, wanted) {
  const graphs = data[tab].map(({ name, nodes }) => ({ name, nodes: tab === "after" ? stepsOnly(nodes) : nodes }));
  const isWanted = (node) => node.name === wanted;
  const picker = html("select", { "aria-label": "Computation" }, graphs.map(({ name }) => html("option", {}, name)));
  picker.selectedIndex = Math.max(graphs.findIndex(({ nodes }) => nodes.some(isWanted)), 0);
  const filter = html("input", { type: "search", placeholder: "Filter by name, op or shape", "aria-label": "Filter" });
  const order = html("select", { "aria-label": "Order" },
    ["In running order", "Most bytes first"].map((name) => html("option", {}, name)));
  const rows = html("div", {});
  const [picture, details] = ["wide", "details"].map((name) => html("section", { class: name }));
  const nodes = () => graphs[picker.selectedIndex].nodes;
  let chosen;

  function list() {
    const words = (node) => [node.name, node.shape, node.source, workOf(node), ...(node.step?.sources ?? [])];
    const found = [...nodes().entries()].filter(([, node]) =>
      words(node).join(" ").toLowerCase().includes(filter.value.toLowerCase()));
    if (order.selectedIndex) found.sort(([, a], [, b]) => moved(b) - moved(a));
    const first = Math.max(found.findIndex(([i]) => i === chosen) - MOST_ROWS / 2, 0);
    const start = Math.min(first, Math.max(found.length - MOST_ROWS, 0));
    rows.replaceChildren();
    fill(rows, {}, [
      found.length > MOST_ROWS && html("small", {}, `${MOST_ROWS} of ${found.length}, around the chosen one`),
      found.slice(start, start + MOST_ROWS).map(([i, node]) =>
        html("button", { class: `row ${kindOf(node)}`, "aria-current": i === chosen, onclick: () => choose(i) },
          node.name, html("small", {}, `${node.step ? bytes(moved(node)) : node.shape}  ${workOf(node)}`))),
    ]);
  }

  function choose(i) {
    chosen = i;
    list();
    details.replaceChildren();
    const node = nodes()[i];
    if (!node) return picture.replaceChildren("Nothing here needs a kernel.");
    const shown = around(nodes(), i);
    picture.replaceChildren(
      html("small", {}, shown.length < nodes().length && `The ${shown.length} nearest of ${nodes().length}. Click one to move.`),
      drawGraph(nodes(), shown, i, choose));
    fill(details, {}, [html("h2", {}, node.name), node.step ? describeStep(node) : describeInstruction(node, tab)]);
    requestAnimationFrame(() => {
      picture.querySelector("g.chosen").scrollIntoView({ block: "nearest", inline: "center" });
      rows.querySelector("[aria-current=true]")?.scrollIntoView({ block: "nearest" });
    });
  }

  const firstWork = () => Math.max(nodes().findIndex((node) => node.step || node.operands.length), 0);
  filter.oninput = order.onchange = list;
  picker.onchange = () => choose(firstWork());
  choose(nodes().some(isWanted) ? nodes().findIndex(isWanted) : firstWork());
  const controls = [graphs.length > 1 && picker, filter, tab === "after" && order];
  return [html("section", { class: "list" }, controls, rows), picture, details];
}

function routesTab() {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("section", { class: "wide" },
    data.notes.length > 0 && [html("h2", {}, "Refusals and other notes"), bullets(data.notes), html("br", {})],
    html("h2", {}, "Who computes the ops that a library has"),
    !data.routes.length ? "There are no others." : html("table", {},
      row("th", ["Instruction", "Result", "From", "Route"]),
      data.routes.map((route) => row("td", [route.name, route.shape, route.source, route.decision]))));
}

// Each array of the arena, from the step that writes it to the last that reads it.
function lifetimes() {
  const all = [];
  const latest = new Map();
  data.schedule.forEach(({ name, reads, writes, scratch }, step) => {
    for (const [offset] of reads) if (latest.has(offset)) latest.get(offset).last = step;
    for (const [offset, size] of [...writes, ...scratch]) {
      latest.set(offset, { name, offset, size, first: step, last: step });
      all.push(latest.get(offset));
    }
  });
  return all;
}

function memoryTab() {
  const title = html("h2", {}, `The arena: ${bytes(data.arenaBytes)}`);
  if (!data.arenaBytes) return html("section", { class: "wide" }, title, "Every array is an argument or a result.");
  const [WIDTH, HEIGHT, LEFT] = [1100, 520, 70];
  const x = (step) => LEFT + ((WIDTH - LEFT) * step) / data.schedule.length;
  const y = (offset) => 10 + HEIGHT * (1 - offset / data.arenaBytes);
  const boxes = lifetimes().map(({ name, offset, size, first, last }) =>
    svg("g", { class: "node library array", onclick: () => show("after", name) },
      svg("title", {}, `${name}: ${bytes(size)} at ${offset}, steps ${first} to ${last}`),
      svg("rect", { x: x(first), y: y(offset + size), width: x(last + 1) - x(first), height: y(offset) - y(offset + size) })));
  const ticks = [0, 0.25, 0.5, 0.75, 1].map((share) => [
    svg("text", { x: LEFT - 8, y: y(share * data.arenaBytes) + 4, "text-anchor": "end" }, bytes(share * data.arenaBytes)),
    svg("text", { x: x(share * data.schedule.length), y: HEIGHT + 28, "text-anchor": share < 1 ? "start" : "end" },
      `step ${Math.round(share * data.schedule.length)}`),
  ]);
  return html("section", { class: "wide" }, title,
    html("small", {}, "Each box is an array: its place, and the steps that it lives through. Click one for its writer."),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT + 36}`, style: "max-height: 90%" }, boxes, ticks));
}

const TABS = {
  input: "Module", before: "Before fusion", after: "After fusion", routes: "Routes", memory: "Memory",
};

function show(tab, wanted) {
  document.querySelector("nav").replaceChildren(...Object.entries(TABS).map(([name, title]) =>
    html("button", { "aria-current": name === tab, onclick: () => show(name) }, title)));
  const contents = tab === "routes" ? routesTab() : tab === "memory" ? memoryTab() : graphTab(tab, wanted);
  document.querySelector("main").replaceChildren(...[contents].flat());
}

const steps = data.after.flatMap((graph) => graph.nodes).filter((node) => node.step);
document.title = `${data.name} - Fusor`;
document.querySelector("h1").textContent = data.name;
document.getElementById("summary").textContent =
  `${data.arch} \u00b7 ${data.input.reduce((sum, graph) => sum + graph.nodes.length, 0)} instructions ` +
  `\u2192 ${steps.length} step(s), ${data.ptx.length} distinct kernel(s) \u00b7 ` +
  `${bytes(steps.reduce((sum, node) => sum + moved(node), 0))} moved \u00b7 arena ${bytes(data.arenaBytes)}`;
show("after");
