"use strict";
// Draws a profile. Names come from the model, so they enter the page only as text nodes.

const { title, profile, groups, comparisons } = JSON.parse(byId("data").textContent);
const { kernels, timeline, roofline, memory } = profile;
const endMs = timeline.reduce((end, event) => Math.max(end, event.start_ms + event.ms), 1e-6);
const state = { grouping: "", sort: "ms", descending: true, selected: null, zoom: [0, endMs], colours: [] };

// Elements

function byId(id) {
  return document.getElementById(id);
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else element.setAttribute(name, value);
  }
  element.append(...children);
  return element;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS(byId("timeline").namespaceURI, tag), attributes, children);
const label = (x, y, text, anchor = "start") => svg("text", { x, y, "text-anchor": anchor }, text);
const gridLine = (x1, y1, x2, y2) => svg("line", { class: "grid", x1, y1, x2, y2 });

// Numbers and names

const sum = (items, value) => items.reduce((total, item) => total + value(item), 0);
const most = (items, value) => items.reduce((best, item) => Math.max(best, value(item)), -Infinity);
const short = (value) => (Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(3))));
const percent = (share, decimals = 0) => `${(100 * share).toFixed(decimals)}%`;
const time = (ms) => (ms < 0.1 ? `${short(ms * 1e3)} µs` : `${short(ms)} ms`);
const fixedMs = (ms) => ms.toFixed(profile.total_ms < 0.1 ? 5 : 3);
const counted = (count, noun, plural = `${noun}s`) => `${count} ${count === 1 ? noun : plural}`;

function bytes(count) {
  const power = Math.min(Math.max(Math.floor(Math.log10(count) / 3), 0), 3);
  return `${short(count / 1000 ** power)} ${["B", "kB", "MB", "GB"][power]}`;
}

const mainNode = (kernel) => kernel.onnx_nodes[0] ?? kernel.name;
const swatch = (colour) => html("span", { class: "swatch", style: `background: ${colour}` });

// The slowest groups get a colour each, and the others share the last.
function assignColours() {
  groups[byId("colouring").value].forEach((group, rank) => {
    for (const index of group.kernels) state.colours[index] = `var(--c${Math.min(rank, 7)})`;
  });
}

// Colours say little if one group has nearly all the time, or if most of it is in groups that have none.
function tellingColouring() {
  const shareOf = (by, count) => sum(groups[by].slice(0, count), (group) => group.total_ms) / profile.kernel_ms;
  return ["operator", "kernel", "scope"].find((by) => shareOf(by, 1) < 0.75 && shareOf(by, 7) > 0.75) ?? "operator";
}

function describeKernel(kernel) {
  const roof = kernel.of_roofline === null ? "" : `, ${percent(kernel.of_roofline)} of the roofline`;
  return [
    mainNode(kernel),
    `${time(kernel.total_ms)} in ${counted(kernel.calls, "call")}, ${percent(kernel.share, 1)} of the inference`,
    `${short(kernel.gflops)} GFLOP/s, ${short(kernel.gb_per_second)} GB/s${roof}`,
    `${kernel.name}: ${kernel.shapes}`,
  ].join("\n");
}

// The selection is a list of kernels, which every view picks out.

const isSelected = (members) => String(state.selected) === String(members);

function select(members) {
  state.selected = members.length === 0 || isSelected(members) ? null : members;
  draw();
}

function kernelMarks() {
  const selected = state.selected && new Set(state.selected);
  return (tag, index, attributes) =>
    svg(tag, {
      ...attributes,
      "data-kernel": index,
      fill: state.colours[index],
      class: selected && !selected.has(index) ? "dim" : "",
    });
}

function showTooltip(event) {
  const tooltip = byId("tooltip");
  const { kernel, live } = event.target.dataset ?? {};
  tooltip.hidden = kernel === undefined;
  if (tooltip.hidden) return;
  tooltip.textContent = describeKernel(kernels[kernel]) + (live ? `\nLive tensors: ${bytes(Number(live))}` : "");
  const below = event.clientY + 16 + tooltip.offsetHeight < innerHeight;
  tooltip.style.left = `${Math.max(Math.min(event.clientX + 12, innerWidth - tooltip.offsetWidth - 20), 0)}px`;
  tooltip.style.top = `${below ? event.clientY + 16 : event.clientY - tooltip.offsetHeight - 10}px`;
}

// The top of the page

function drawSummary() {
  document.title = `${title}: Ingot profile`;
  byId("title").textContent = title;
  const inputs = Object.entries(profile.inputs).map(([name, type]) => `${name}: ${type}`);
  const conditions = [profile.target, counted(profile.threads, "thread"), counted(profile.runs, "run"), ...inputs];
  byId("conditions").textContent = [...conditions, ...(comparisons?.node.differences ?? [])].join(" · ");

  const operations = sum(kernels, (kernel) => kernel.operations);
  const gflops = operations / profile.total_ms / 1e6;
  const beforeMs = comparisons?.node.before_ms;
  const figures = [
    ["An inference", time(profile.total_ms),
      beforeMs ? `${time(beforeMs)} before: ${(beforeMs / profile.total_ms).toFixed(2)}× the speed` : "the median"],
    ["In kernels", time(profile.kernel_ms), counted(profile.launches, "launch", "launches")],
    ["In the VM", time(profile.overhead_ms), `${percent(profile.overhead_ms / profile.total_ms, 1)} of the inference`],
    ["Arithmetic", `${short(gflops)} GFLOP/s`,
      roofline ? `${percent(gflops / roofline.gflops)} of this machine's peak` : `${short(operations / 1e9)} GFLOP`],
    ["Peak memory", bytes(memory.peak_bytes), `${bytes(memory.weight_bytes)} of it weights`],
  ];
  byId("figures").replaceChildren(...figures.map(([name, value, note]) =>
    html("div", { class: "figure" },
      html("p", { class: "quiet" }, name), html("strong", {}, value), html("p", { class: "quiet" }, note))));
}

function drawShares() {
  const shares = groups[byId("colouring").value];
  byId("shares").replaceChildren(...shares.map((group) => {
    const width = percent(group.total_ms / shares[0].total_ms, 1);
    const classes = isSelected(group.kernels) ? "share selected" : "share";
    return html("button", { class: classes, onclick: () => select(group.kernels) },
      html("span", { class: "label", title: group.name }, group.name),
      html("span", { class: "bar", style: `width: ${width}; background: ${state.colours[group.kernels[0]]}` }),
      html("span", {}, time(group.total_ms)),
      html("span", { class: "quiet" }, percent(group.share, 1)));
  }));
}

// The timeline, with memory below it on the same axis

const timelineMargins = { left: 74, right: 10 };
const slicesOf = (event) => (event.threads.length > 0 ? event.threads : [{ ...event, thread: 0 }]);

function timeScale() {
  const [from, to] = state.zoom;
  const { left, right } = timelineMargins;
  const width = byId("timeline").clientWidth - left - right;
  const clamp = (share) => Math.min(Math.max(share, 0), 1);
  return {
    x: (ms) => left + width * clamp((ms - from) / (to - from)),
    ms: (x) => from + (to - from) * clamp((x - left) / width),
    width,
  };
}

function drawThreads(chart, x) {
  const [from, to] = state.zoom;
  const isHost = timeline.some((event) => event.threads.length > 0);
  const lanes = isHost ? most(timeline.flatMap(slicesOf), (slice) => slice.thread) + 1 : 1;
  const pitch = lanes > 8 ? 14 : 30;
  for (let lane = 0; lane < lanes; ++lane) {
    chart.append(
      svg("rect", { class: "lane", x: x(from), y: lane * pitch, width: x(to) - x(from), height: pitch - 3 }),
      label(x(from) - 8, (lane + 0.5) * pitch + 3, isHost ? `thread ${lane}` : "device", "end"));
  }
  const mark = kernelMarks();
  const covered = new Array(lanes).fill(0);
  for (const event of timeline) {
    for (const { thread, start_ms: start, ms } of slicesOf(event)) {
      // A long loop has many more launches than the chart has pixels.
      if (start > to || start + ms < from || x(start + ms) < covered[thread]) continue;
      const width = Math.max(x(start + ms) - x(start) - 0.8, 0.5);
      covered[thread] = x(start) + width;
      chart.append(mark("rect", event.kernel,
        { x: x(start), y: thread * pitch, width, height: pitch - 3, "data-live": event.live_bytes }));
    }
  }
  return lanes * pitch;
}

function drawMemory(chart, x, top, bottom) {
  const peak = Math.max(most(timeline, (event) => event.live_bytes), 1);
  const y = (count) => bottom - ((bottom - top) * count) / peak;
  const steps = timeline.map((event) => `H${x(event.start_ms).toFixed(1)}V${y(event.live_bytes).toFixed(1)}`);
  chart.append(
    gridLine(x(0), top, x(endMs), top),
    svg("path", { class: "memory", d: `M${x(0)} ${bottom}${steps.join("")}H${x(endMs)}V${bottom}Z` }),
    label(x(0) - 8, top + 4, bytes(peak), "end"),
    label(x(0) - 8, (top + bottom) / 2 + 4, "live", "end"),
    label(x(0) - 8, (top + bottom) / 2 + 18, "tensors", "end"));
}

function drawTimeline() {
  const chart = byId("timeline");
  const [from, to] = state.zoom;
  const { x, width } = timeScale();
  chart.replaceChildren();
  const top = drawThreads(chart, x) + 12;
  const bottom = top + 70;
  const rough = ((to - from) * 90) / Math.max(width, 90);
  const unit = 10 ** Math.floor(Math.log10(rough));
  const step = unit * [1, 2, 5, 10].find((factor) => factor * unit >= rough);
  const decimals = Math.min(Math.max(-Math.floor(Math.log10(step) + 1e-9), 0), 9);
  for (let tick = Math.ceil(from / step); tick * step <= to; ++tick) {
    const at = x(tick * step);
    chart.append(gridLine(at, top, at, bottom + 4));
    if (at < x(to) - 15) chart.append(label(at, bottom + 17, `${(tick * step).toFixed(decimals)} ms`, "middle"));
  }
  drawMemory(chart, x, top, bottom);
  chart.setAttribute("height", bottom + 22);
  const cut = timeline.length < profile.launches ? `, cut to its first ${timeline.length} launches` : "";
  byId("timeline-note").textContent = `One run${cut}. Drag to zoom, click to pick a kernel.`;
  byId("reset-zoom").hidden = from === 0 && to === endMs;
}

function zoomTo(range) {
  state.zoom = range;
  drawTimeline();
}

function startDrag(down) {
  if (down.button !== 0) return;
  const chart = byId("timeline");
  const scale = timeScale();
  const rangeTo = (event) => [down, event]
    .map(({ clientX }) => scale.ms(clientX - chart.getBoundingClientRect().left))
    .sort((a, b) => a - b);
  const shade = chart.appendChild(svg("rect", { class: "drag", height: "100%" }));
  const finish = () => {
    window.onpointermove = window.onpointerup = window.onpointercancel = null;
    shade.remove();
  };
  window.onpointercancel = finish;
  window.onpointermove = (move) => {
    const [left, right] = rangeTo(move).map(scale.x);
    fill(shade, { x: left, width: right - left }, []);
  };
  window.onpointerup = (up) => {
    finish();
    const [from, to] = rangeTo(up);
    if (scale.x(to) - scale.x(from) > 4 && to - from > 1e-6) zoomTo([from, to]);
    else selectMark(down);
  };
}

function selectMark({ target }) {
  if (target.dataset.kernel !== undefined) select([Number(target.dataset.kernel)]);
}

// The roofline

function logScale(values, from, to) {
  const low = Math.floor(-most(values, (value) => -Math.log10(value)) * 2 - 0.2) / 2;
  const high = Math.ceil(most(values, Math.log10) * 2 + 0.2) / 2;
  const scale = (value) => from + ((to - from) * (Math.log10(value) - low)) / (high - low);
  const ticks = [];
  for (let power = Math.ceil(low); power <= high; ++power) ticks.push(10 ** power);
  return Object.assign(scale, { ticks, low: 10 ** low, high: 10 ** high });
}

function drawRoofs(chart, x, y) {
  const fastest = roofline.bandwidths.reduce((a, b) => (b.gb_per_second > a.gb_per_second ? b : a));
  const largest = roofline.bandwidths.at(-1);
  for (const level of new Set([fastest, largest])) {
    const start = Math.max(x.low, y.low / level.gb_per_second);
    const ridge = roofline.gflops / level.gb_per_second;
    const path = `M${x(start)} ${y(start * level.gb_per_second)}L${x(ridge)} ${y(roofline.gflops)}H${x(x.high)}`;
    chart.append(svg("path", { class: level === largest ? "roof" : "roof cache", d: path }));
  }
  chart.append(label(x(x.high), y(roofline.gflops) - 6, `${short(roofline.gflops)} GFLOP/s`, "end"));
  const slope = (level) => `${short(level.gb_per_second)} GB/s from ${bytes(level.bytes)}`;
  return `Slopes: ${slope(largest)}${fastest === largest ? "" : `; dashed, ${slope(fastest)}`}.`;
}

function drawRoofline() {
  const chart = byId("roofline");
  const intensity = (kernel) => kernel.operations / kernel.bytes;
  const shown = kernels.filter((kernel) => kernel.gflops > 0 && kernel.bytes > 0);
  const hasRoofs = roofline?.bandwidths.length > 0;
  const ridges = hasRoofs ? roofline.bandwidths.map((level) => roofline.gflops / level.gb_per_second) : [];
  const [left, right, top, bottom] = [52, chart.clientWidth - 16, 8, 262];
  const x = logScale([...shown.map(intensity), ...ridges, 1], left, right);
  const y = logScale([...shown.map((kernel) => kernel.gflops), hasRoofs ? roofline.gflops : 1], bottom, top);
  chart.setAttribute("height", bottom + 38);
  chart.replaceChildren(
    ...x.ticks.flatMap((at) => [gridLine(x(at), top, x(at), bottom), label(x(at), bottom + 15, short(at), "middle")]),
    ...y.ticks.flatMap((at) => [gridLine(left, y(at), right, y(at)), label(left - 6, y(at) + 4, short(at), "end")]),
    label((left + right) / 2, bottom + 33, "operations for each byte; the area of a dot is its time", "middle"),
    fill(label(-(top + bottom) / 2, 11, "GFLOP/s", "middle"), { transform: "rotate(-90)" }, []));
  byId("roofline-note").textContent = hasRoofs ? drawRoofs(chart, x, y) : "No roof was measured.";
  const mark = kernelMarks();
  for (const kernel of shown) {
    const r = Math.max(11 * Math.sqrt(kernel.total_ms / kernels[0].total_ms), 2.5);
    chart.append(mark("circle", kernels.indexOf(kernel), { cx: x(intensity(kernel)), cy: y(kernel.gflops), r }));
  }
}

// The tables

function tableRows() {
  if (!state.grouping) {
    const spreadOf = (kernel) => (kernel.p90_ms - kernel.p10_ms) / kernel.total_ms;
    return kernels.map((kernel, i) => ({ ...kernel, label: mainNode(kernel), spread: spreadOf(kernel), kernels: [i] }));
  }
  const rows = new Map(groups[state.grouping].map((group) => [group.name, { ...group, label: group.name }]));
  for (const change of comparisons?.[state.grouping].groups ?? [])
    rows.set(change.name, { label: change.name, kernels: [], ...rows.get(change.name), ...change });
  return [...rows.values()];
}

function showName(name, row) {
  const colours = new Set(row.kernels.map((index) => state.colours[index]));
  const more = row.onnx_nodes?.length > 1 ? ` +${row.onnx_nodes.length - 1}` : "";
  return html("span", {}, colours.size === 1 ? swatch(...colours) : "", name, html("span", { class: "quiet" }, more));
}

function tableColumns() {
  const text = (name, key, kind = "", show = String) => ({ name, kind, show, value: (row) => row[key] });
  const number = (name, key, show) => text(name, key, "number", show);
  const change = (ms) => html("span", { class: ms > 0 ? "worse" : "better" }, (ms > 0 ? "+" : "") + fixedMs(ms));
  const isGrouped = state.grouping !== "";
  return [
    text(isGrouped ? byId("grouping").selectedOptions[0].text : "ONNX node", "label", "name", showName),
    !isGrouped && text("kernel", "name", "kernel"),
    isGrouped && comparisons && number("before, ms", "before_ms", fixedMs),
    number("ms", "total_ms", fixedMs),
    isGrouped && comparisons && number("change", "change_ms", change),
    number("share", "share", (share) => percent(share, 1)),
    !isGrouped && number("spread", "spread", (share) => percent(share)),
    number("calls", "calls", String),
    number("GFLOP/s", "gflops", (value) => value.toFixed(1)),
    number("GB/s", "gb_per_second", (value) => value.toFixed(1)),
    roofline && number("of roofline", "of_roofline", (share) => percent(share)),
    !isGrouped && text("scheduled by", "scheduled_by"),
    !isGrouped && text("precision", "precision"),
  ].filter(Boolean);
}

function describeRow(row) {
  if (state.grouping) return row.kernels.map((index) => `${mainNode(kernels[index])}: ${kernels[index].name}`);
  return [`${row.name}: ${row.shapes}`, ...row.onnx_nodes.map((name, i) => `${name} (${row.onnx_op_types[i]})`)];
}

function sortBy(column) {
  state.descending = state.sort === column.name ? !state.descending : column.kind === "number";
  state.sort = column.name;
  drawTable();
  byId("kernels").querySelector("[aria-sort] button").focus({ preventScroll: true });
}

function visibleRows(sorter) {
  const filter = byId("filter").value.toLowerCase();
  const words = (kernel) => [kernel.name, ...kernel.onnx_nodes, ...kernel.onnx_op_types];
  const matches = (row) => [row.label, ...row.kernels.flatMap((index) => words(kernels[index]))]
    .some((word) => word.toLowerCase().includes(filter));
  const order = (a, b) =>
    sorter.kind === "number" ? (a || 0) - (b || 0) : a.localeCompare(b, "en", { numeric: true });
  const sign = state.descending ? -1 : 1;
  return tableRows().filter(matches).sort((a, b) => sign * order(sorter.value(a), sorter.value(b)));
}

function drawTable() {
  const columns = tableColumns();
  const sorter = columns.find(({ name }) => name === state.sort) ?? columns.find(({ name }) => name === "ms");
  const sorting = { "aria-sort": state.descending ? "descending" : "ascending" };
  const head = html("tr", {}, ...columns.map((column) =>
    html("th", { class: column.kind, ...(column === sorter && sorting) },
      html("button", { onclick: () => sortBy(column) }, column.name))));
  const body = html("tbody");
  for (const row of visibleRows(sorter)) {
    const cells = columns.map(({ kind, value, show }) =>
      html("td", { class: kind }, value(row) == null || Number.isNaN(value(row)) ? "–" : show(value(row), row)));
    const isOpen = row.kernels.length > 0 && isSelected(row.kernels);
    body.append(html("tr", { class: isOpen ? "row selected" : "row", onclick: () => select(row.kernels) }, ...cells));
    if (isOpen)
      body.append(html("tr", { class: "details" }, html("td", { colspan: cells.length }, describeRow(row).join("\n"))));
  }
  byId("kernels").replaceChildren(html("thead", {}, head), body);
}

function drawAbsentNodes() {
  const nodes = profile.absent_nodes;
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  byId("absent-section").hidden = nodes.length === 0;
  byId("absent-summary").textContent = `${counted(nodes.length, "ONNX node")} in no kernel`;
  byId("absent").append(row("th", ["ONNX node", "operator", "fate", "why"]));
  for (const node of nodes) byId("absent").append(row("td", [node.name, node.op_type, node.fate, node.reason]));
}

// The whole

function draw() {
  assignColours();
  drawTable();
  drawShares();
  drawTimeline();
  drawRoofline();
}

function setTheme(isDark) {
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  byId("theme").textContent = isDark ? "Light" : "Dark";
  byId("theme").onclick = () => setTheme(!isDark);
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.onchange = () => setTheme(prefersDark.matches);
setTheme(prefersDark.matches);
byId("colouring").value = tellingColouring();
byId("colouring").onchange = draw;
byId("grouping").value = state.grouping = comparisons ? "node" : "";
byId("grouping").onchange = ({ target }) => {
  state.grouping = target.value;
  drawTable();
};
byId("filter").oninput = drawTable;
byId("reset-zoom").onclick = () => zoomTo([0, endMs]);
byId("timeline").onpointerdown = startDrag;
byId("roofline").onclick = selectMark;
document.onpointermove = showTooltip;
window.onresize = draw;
drawSummary();
drawAbsentNodes();
draw();
