// Draws the report. Data only ever becomes text nodes, and long lists are drawn a page at a time.
"use strict";
const data = JSON.parse(document.getElementById("data").textContent);
const PAGE = 100;

function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.className = classes.join(" ");
  element.append(...children.flat().filter((child) => child != null));
  return element;
}

const number = (n) => n.toLocaleString("en");
const count = (n, noun, plural = noun + "s") => `${number(n)} ${n === 1 ? noun : plural}`;
const row = (spec, cells, tag = "td") => make(spec, cells.map((cell) => make(tag, cell ?? "")));
const seconds = (us) => (us < 1e6 ? `${(us / 1e3).toFixed(0)} ms` : `${(us / 1e6).toFixed(1)} s`);

function paged(items, draw, holder = make("div")) {
  const more = make("button");
  let shown = 0;
  more.onclick = () => {
    holder.append(...items.slice(shown, (shown += PAGE)).map(draw));
    more.textContent = `Show more (${number(items.length - shown)} left)`;
    if (shown >= items.length) more.remove();
  };
  const whole = make("div", holder, more);
  more.onclick();
  return whole;
}

function searchable(items, text, draw) {
  const input = make("input");
  const results = make("div");
  input.type = "search";
  input.placeholder = "Filter";
  input.oninput = () => {
    const wanted = input.value.toLowerCase();
    const found = items.filter((item) => text(item).toLowerCase().includes(wanted));
    results.replaceChildren(paged(found, draw));
  };
  input.oninput();
  return [items.length > 10 ? input : null, results];
}

function origins() {
  const tally = new Map(["compiled", "cached", "up to date", "failed"].map((name) => [name, 0]));
  for (const shader of data.shaders)
    for (const [, binaries] of shader.variants)
      for (const binary of binaries) if (binary) tally.set(binary[0], tally.get(binary[0]) + 1);
  return make("p", "Artifacts: " + [...tally].map(([name, n]) => `${number(n)} ${name}`).join(", "));
}

function timeline() {
  const { spans, length } = data.timeline;
  if (!spans.length) return make("p.dim", `No stage had to run. The build took ${seconds(length)}.`);
  const stages = new Map();
  let tracks = 0;
  for (const [stage, , track, , time] of spans) {
    const colour = `hsl(${(stages.size * 137 + 210) % 360} 60% 55%)`;
    if (!stages.has(stage)) stages.set(stage, { colour, runs: 0, time: 0 });
    stages.get(stage).runs += 1;
    stages.get(stage).time += time;
    tracks = Math.max(tracks, track);
  }
  const canvas = make("canvas");
  const height = 40;
  const top = (track) => Math.max(track - 1, 0) * height;
  canvas.width = 2200;
  canvas.height = top(tracks) + height;
  const scale = canvas.width / length;
  const pen = canvas.getContext("2d");
  for (const [stage, , track, start, time] of spans) {
    pen.fillStyle = stages.get(stage).colour;
    pen.fillRect(start * scale, top(track), Math.max(time * scale - 1, 0.5), height - 6);
  }
  canvas.onmousemove = ({ offsetX, offsetY }) => {
    const zoom = canvas.width / canvas.clientWidth;
    const [at, y] = [(offsetX * zoom) / scale, Math.floor((offsetY * zoom) / height) * height];
    const span = spans.find(([, , track, start, time]) => top(track) === y && start <= at && at <= start + time);
    canvas.title = span ? `${span[1]}: ${seconds(span[4])}` : "";
  };
  const legend = [...stages].map(([stage, { colour, runs, time }]) => {
    const swatch = make("span.swatch");
    swatch.style.background = colour;
    return make("span", swatch, `${stage} `, make("span.dim", `${number(runs)} in ${seconds(time)}`));
  });
  return [make("p.dim", `${seconds(length)}, one row for each worker`), canvas, make("p.legend", legend)];
}

function finding({ code, severity, file, line, details, first, source }) {
  const place = file ? `${file}${line ? ":" + line : ""}: ` : "";
  const lines = source.map((text, n) =>
    make(first + n === line ? "span.here" : "span", `${String(first + n).padStart(5)}  ${text}`));
  return make("div",
    make("p", make("b", place), make(`b.${severity}`, `${severity}[${code}] `), details[0]),
    details.slice(1).map((text) => make("p.dim", text)),
    lines.length ? make("pre", lines) : null);
}

function layouts(label, interfaceNumber) {
  const resources = data.interfaces[interfaceNumber].map((n) => data.resources[n]);
  if (!resources.length) return make("p.dim", "No bindings.");
  const marked = (spec, differs) => spec + (differs ? ".differs" : "");
  const rows = resources.flatMap(({ name, kind, bindings, differs, members }) => [
    () => row(marked("tr.resource", differs), [[make("b", name), make("span.dim", ` ${kind}`)], ...bindings]),
    ...members.map(([path, differs, cells]) => () => row(marked("tr.member", differs), [path, ...cells])),
  ]);
  const heading = row("tr", [`Bindings and offsets${label ? " of " + label : ""}`, ...data.targets], "th");
  return paged(rows, (draw) => draw(), make("table", heading));
}

// For each binary, the first variant that has it.
const firsts = new Map();
for (const shader of data.shaders)
  for (const variant of shader.variants)
    for (const binary of variant[1])
      if (binary?.[2] != null && !firsts.has(binary[2])) firsts.set(binary[2], { shader, variant });

function binaryCell(shader, variant, binary) {
  if (!binary) return "";
  const [origin, size, same] = binary;
  if (size == null) return make("span.failed", origin);
  const first = firsts.get(same);
  const name = [first.shader === shader ? "" : first.shader.source, first.variant[0]].join(" ").trim();
  const note = first.variant === variant ? origin : `same as ${name || first.shader.entry}`;
  return [`${number(size)} B `, make("span.dim", note)];
}

function variants(shader) {
  const below = make("div");
  const table = make("table", row("tr", ["Variant", ...data.targets], "th"));
  const list = paged(shader.variants, (variant) => {
    const [label, binaries, interfaceNumber] = variant;
    const line = row("tr.variant", [label || "(no defines)", ...binaries.map((b) => binaryCell(shader, variant, b))]);
    line.onclick = () => {
      table.querySelector(".chosen")?.classList.remove("chosen");
      line.classList.add("chosen");
      below.replaceChildren(layouts(label, interfaceNumber));
    };
    return line;
  }, table);
  table.rows[1].onclick();
  return make("div", list, below);
}

function shaderEntry(shader) {
  const binaries = shader.variants.flatMap((variant) => variant[1]).filter(Boolean);
  const built = binaries.filter(([, size]) => size != null);
  const duplicates = built.length - new Set(built.map(([, , same]) => same)).size;
  const facts = [shader.stage, count(shader.variants.length, "variant")];
  facts.push(`${number(built.reduce((sum, [, size]) => sum + size, 0))} B`);
  if (duplicates) facts.push(count(duplicates, "duplicate binary", "duplicate binaries"));
  const failed = binaries.length - built.length;
  const details = make("details", make("summary",
    make("b", shader.source), shader.entry === "main" ? " " : ` ${shader.entry} `,
    make("span.dim", facts.join(", ")), failed ? make("span.failed", ` ${number(failed)} failed`) : null));
  const fill = () => details.children.length > 1 || details.append(variants(shader));
  details.ontoggle = fill;
  if (shader === data.shaders[0]) {
    details.open = true;
    fill();
  }
  return details;
}

function caseEntry({ file, title, status, textures }) {
  const figure = ([label, url]) =>
    make("figure", Object.assign(make("img"), { src: url, alt: label }), make("figcaption", label));
  return make("div",
    make("p", make(`b.${status}`, status), ` ${file}: ${title}`),
    textures.map(({ name, pictures }) => make("div", make("p.dim", name), pictures.map(figure))));
}

const sections = [
  ["Build", [origins(), timeline()].flat()],
  ["Findings", data.findings.length && searchable(data.findings, (f) => `${f.file} ${f.code} ${f.details}`, finding)],
  ["Cases", data.cases.length && searchable(data.cases, (c) => `${c.status} ${c.file} ${c.title}`, caseEntry)],
  ["Shaders", searchable(data.shaders, (s) => `${s.source} ${s.entry} ${s.stage}`, shaderEntry)],
].filter(([, content]) => content);

document.title = `${data.project}: shaderbuild report`;
document.body.append(
  make("h1", data.project),
  make("p", data.summary),
  make("nav", sections.map(([name]) => Object.assign(make("a", name), { href: `#${name}` }))),
  ...sections.map(([name, content]) => Object.assign(make("section", make("h2", name), content), { id: name })),
);
