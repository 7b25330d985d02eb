// Draws api/status. Text from the host only ever becomes text nodes.
"use strict";

const REFRESH_MS = 2000, PATIENCE_MS = 10000, TYPING_MS = 150, FIRST_CARDS = 6;

const $ = (id) => document.getElementById(id);
const view = { offset: 0, status: null, timer: 0, request: 0, drawn: new Map(), unfolded: new Set() };

// Building blocks

// `spec` is a tag with classes, as in "div.row". Children that are false or null are left out.
function make(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

function link(text, onclick) {
  return Object.assign(make("button.link", text), { onclick });
}

// Leaves an unchanged part alone, so that a selection in it survives.
function draw(id, data, build) {
  const key = JSON.stringify(data);
  if (view.drawn.get(id) === key) return;
  view.drawn.set(id, key);
  $(id).replaceChildren(...[build(data)].flat());
}

const number = (value) => value.toLocaleString("en");
const count = (value, noun) => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;
const sentence = (text) => text[0].toUpperCase() + text.slice(1);

function duration(seconds) {
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const [size, unit] = units.find(([size]) => seconds >= size) ?? [1, "s"];
  return `${Math.max(0, Math.floor(seconds / size))} ${unit}`;
}

// Filled in by `render`, against the host's clock.
function ago(time) {
  const element = make("time.faint");
  element.dataset.time = time;
  element.title = new Date(time * 1000).toLocaleString();
  return element;
}

// Metrics

const total = (metric) => Object.values(metric.values).reduce((sum, value) => sum + value, 0);

// The bound of the bucket that holds this share of the observations.
function quantile({ buckets }, share) {
  if (!buckets["+Inf"]) return "none yet";
  const bounds = Object.keys(buckets).map(Number).filter(Number.isFinite).sort((a, b) => a - b);
  const bound = bounds.find((each) => buckets[each] >= share * buckets["+Inf"]);
  if (!bound) return `> ${duration(bounds.at(-1))}`;
  return `≤ ${bound < 1 ? `${bound * 1000} ms` : duration(bound)}`.replaceAll(" ", "\u00a0");
}

function breakdown(metric) {
  const parts = Object.entries(metric.values).filter(([which, value]) => which && value);
  return parts.map(([which, value]) => `${number(value)} ${which}`).join(", ");
}

function tiles({ agents, metrics }) {
  const tile = (label, value, note) =>
    make("div.panel", make("span.faint", label), make("strong", value), make("span.faint", note));
  const sum = (name, label, note) => metrics[name] &&
    tile(label, number(total(metrics[name])), note ?? breakdown(metrics[name]));
  const latency = (name, label) => metrics[name] && tile(label, quantile(metrics[name], 0.5),
    metrics[name].buckets["+Inf"] ? `median; 99% ${quantile(metrics[name], 0.99)}` : "");
  const attention = agents.stuck ? make("span.bad", link(
    `${number(agents.stuck)} need${agents.stuck === 1 ? "s" : ""} attention`, () => find("", true),
  )) : "none needs attention";
  return [
    agents.total && tile("Agents", number(agents.total), attention),
    sum("caucus_votes_total", "Votes"),
    sum("caucus_elections_pending", "Pending elections", "summed over agents"),
    latency("caucus_vote_seconds", "Time to vote"),
    sum("caucus_service_tasks_total", "Tasks created"),
    sum("caucus_service_results_total", "Tasks completed"),
    sum("caucus_service_ballots_total", "Ballots"),
    latency("caucus_service_ballot_seconds", "Time to store a ballot"),
    sum("caucus_reloads_total", "Reloads"),
  ].filter(Boolean);
}

function metricRow([name, metric]) {
  const value = metric.buckets
    ? `${number(metric.buckets["+Inf"])} timed; median ${quantile(metric, 0.5)}`
    : breakdown(metric) || number(total(metric));
  return make("div.row", make("div", metric.help, " ", make("code.faint", name)), make("div", value));
}

// Connections

function connection({ name, address, problem }) {
  const element = make("div.panel", make(`span.dot.${problem ? "bad" : ""}`), make("b", name),
    make("code.faint", address), problem && make("p.bad", sentence(problem)));
  element.setAttribute("role", "listitem");
  return element;
}

// Cards: elections, and whatever else a capability describes

const statesOf = (card) => Object.entries(card.states ?? {});
const isStuck = (card) => statesOf(card).some(([, state]) => state.stuck);

function bars(list) {
  const most = Math.max(1, ...list.map((bar) => bar.value));
  return list.map(({ label, value, won }) => {
    const fill = make("div.fill"), name = make("span.label", won && "✓ ", label);
    fill.style.width = `${(100 * Math.max(0, value)) / most}%`;
    name.title = won ? `${label} (winner)` : label;
    return make(`div.bar.${won ? "won" : ""}`, name, make("div.track", fill),
      make("span.value", number(value)));
  });
}

function cardState([words, { agent, count: agents, reason, stuck }]) {
  const others = agents > 1 ? ` and ${count(agents - 1, "other")}` : "";
  const who = agent && [link(agent, () => find(agent, false)), `${others}: `];
  return make(`div.${stuck ? "bad" : "faint"}`, who, agent ? words : sentence(words),
    reason && make(stuck ? "code.reason" : "p", reason));
}

function card([id, facts]) {
  const stuck = isStuck(facts);
  const pill = stuck ? make("span.pill.bad", "stuck")
    : make(`span.pill.${facts.outcome ? "good" : ""}`, facts.outcome ?? facts.state ?? "pending");
  return make(`article.panel.card.${stuck ? "stuck" : ""}`,
    make("div.top",
      make("div", make("h3", facts.title || id),
        facts.title && [make("code.faint", id), make("span.faint", " · ")],
        ago(facts.time ?? facts.since)),
      pill),
    facts.caption ? [bars(facts.bars), make("p.faint", facts.caption)]
      : facts.bars?.map((bar) => make("p", `✓ ${bar.label}`)),
    facts.events?.map((text) => make("p.faint", text)),
    statesOf(facts).map(cardState));
}

function section([heading, byId]) {
  const all = Object.entries(byId).sort(([, a], [, b]) =>
    isStuck(b) - isStuck(a) || (b.time ?? b.since) - (a.time ?? a.since));
  const isPending = (facts) => facts.states || (facts.state && !facts.outcome);
  const pending = all.filter(([, facts]) => isPending(facts));
  const finished = all.filter(([, facts]) => !isPending(facts) && facts.outcome);
  const shown = [...pending, ...finished];
  const folded = view.unfolded.has(heading) ? [] : shown.splice(FIRST_CARDS);
  const unfold = () => {
    view.unfolded.add(heading);
    render();
  };
  return make("section",
    make("div.heading", make("h2", heading),
      folded.length && make("span.faint", link(`Show ${folded.length} more`, unfold))),
    make("div.cards", shown.map(card)));
}

// Agents

function agentNews({ reload_error, version, stopping, remarks, work, last }) {
  const line = (stuck, ...content) => make(`div.${stuck ? "bad" : ""}`, content);
  const news = [
    stopping && line(false, "Stopping."),
    reload_error && line(true, `The newest script did not load, so version ${version} still runs.`,
      make("code.reason", reload_error)),
    work.map(({ id, state, reason, since, stuck }) => line(stuck, make("code", id), `: ${state} `,
      ago(since), stuck && reason && make("code.reason", reason))),
    remarks.map(({ text, stuck }) => line(stuck, text)),
    last && line(last.stuck, last.text, " ", ago(last.time)),
  ];
  return make("div.news", news);
}

function agentRow(agent) {
  const script = make("div.faint", `${agent.script} · version ${agent.version}`);
  script.title = `Handlers: ${agent.handlers.join(", ")}`;
  return make("div.row", make("div", make(`span.dot.${agent.stuck ? "bad" : ""}`), make("b", agent.id)),
    script, agentNews(agent));
}

function renderAgents({ total: all, rows, matching, offset, limit }) {
  $("roster").hidden = all === 0;
  draw("agents", rows, () => (rows.length ? rows.map(agentRow) : make("p.empty", "No agent matches.")));
  $("pager").hidden = matching <= limit;
  $("range").textContent = `${number(offset + 1)} to ${number(offset + rows.length)} of ${number(matching)}`;
  $("previous").disabled = offset === 0;
  $("next").disabled = offset + limit >= matching;
}

function eventRow({ time, level, agent, message }) {
  return make("div.row", make("span.faint", new Date(time * 1000).toLocaleTimeString()),
    make(`span.faint.${level}`, level), make("span", agent && [make("b", agent), " "], message));
}

// The page

function showHealth(words, good, notice) {
  $("health").textContent = words;
  $("health").className = `pill ${good ? "good" : "bad"}`;
  document.title = `${words} · Caucus`;
  $("notice").textContent = notice ?? "";
  $("notice").hidden = !notice;
}

function render() {
  const { agents, metrics, connections, sections, events, ...host } = view.status;
  showHealth(host.ready ? "Ready" : "Not ready", host.ready, host.obstacle && sentence(host.obstacle));
  $("about").textContent =
    `Version ${host.version} · ${count(host.threads, "loop")} · up ${duration(host.time - host.started)}`;
  draw("tiles", { agents: { total: agents.total, stuck: agents.stuck }, metrics }, tiles);
  draw("connections", connections, (list) => list.map(connection));
  draw("sections", [sections, view.unfolded.size], () => Object.entries(sections).map(section));
  renderAgents(agents);
  draw("events", $("problems").checked ? events.problems : events.all,
    (list) => (list.length ? list.map(eventRow) : make("p.empty", "Nothing to show.")));
  draw("metrics", metrics, () => Object.entries(metrics).map(metricRow));
  for (const element of document.querySelectorAll("time")) {
    const text = `${duration(host.time - element.dataset.time)} ago`;
    if (element.textContent !== text) element.textContent = text;
  }
}

async function fetchStatus() {
  const query = new URLSearchParams({
    q: $("search").value.trim(), stuck: Number($("stuck").checked), offset: view.offset,
  });
  const token = sessionStorage.getItem("token");
  const response = await fetch(`api/status?${query}`, {
    headers: token ? { Authorization: `Bearer ${token}` } : {},
    signal: AbortSignal.timeout(PATIENCE_MS),
  });
  return { code: response.status, body: await response.json() };
}

function accept({ code, body }) {
  const main = document.querySelector("main");
  $("login").hidden = code !== 401;
  main.classList.toggle("stale", code !== 200);
  if (code === 200) {
    view.status = body;
    render();
  } else if (code === 401) {
    view.status = null;
    showHealth("Locked", false, sessionStorage.getItem("token") && "That is not the token.");
  } else {
    showHealth("Unavailable", false, body.error);
  }
  main.hidden = !view.status;
}

function refreshIn(milliseconds) {
  clearTimeout(view.timer);
  view.timer = setTimeout(refresh, milliseconds);
}

async function refresh() {
  const request = ++view.request;
  const answer = await fetchStatus().catch(() => ({ body: { error: "The host does not answer. Retrying." } }));
  if (request !== view.request) return;
  if (view.offset > 0 && answer.body.agents?.rows.length === 0) return turnTo(0);
  if (answer.code !== 401 && !document.hidden) refreshIn(REFRESH_MS);
  accept(answer);
}

function turnTo(offset, delay = 0) {
  view.offset = Math.max(0, offset);
  view.request++; // an answer on its way is for the old question
  refreshIn(delay);
}

function find(search, onlyStuck) {
  $("search").value = search;
  $("stuck").checked = onlyStuck;
  $("roster").scrollIntoView({ behavior: "smooth" });
  turnTo(0);
}

$("search").oninput = () => turnTo(0, TYPING_MS);
$("stuck").onchange = () => turnTo(0);
$("problems").onchange = render;
$("previous").onclick = () => turnTo(view.offset - view.status.agents.limit);
$("next").onclick = () => turnTo(view.offset + view.status.agents.limit);
$("login").onsubmit = (event) => {
  event.preventDefault();
  // A header cannot carry other characters, and no token has them.
  sessionStorage.setItem("token", $("token").value.trim().replace(/[^!-~]/g, "?"));
  refresh();
};
document.onvisibilitychange = () => document.hidden || refresh();
refresh();
