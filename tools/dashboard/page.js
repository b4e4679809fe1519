/* global element, number, drawTimeline, drawScatter, drawDistribution, drawRate */

const ABNORMAL = 3; // Standard deviations.
const embedded = element("report").textContent ?? "";
/** @type {Dashboard | null} */
const report = embedded.startsWith("{") ? JSON.parse(embedded) : null;
const search = /** @type {HTMLInputElement} */ (element("search"));
const predictor = /** @type {HTMLSelectElement} */ (element("predictor"));
const models = /** @type {HTMLSelectElement} */ (element("models"));
const modelName = new URLSearchParams(location.search).get("model") ?? "";
let chosen = location.hash.slice(1);
let requests = 0;

/** @param {string} count */
const whole = (count) => Number(count).toLocaleString("en");
/** @param {number} share */
const percent = (share) => `${(100 * share).toFixed(2)}%`;

/** Strings become text, never markup. @param {string} tag @param {...(string | Node)} children */
function make(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** @param {string} id @param {string[]} head @param {(string | Node)[][]} rows */
function fillTable(id, head, rows) {
  element(id).replaceChildren(
    make("tr", ...head.map((text) => make("th", text))),
    ...rows.map((row) => make("tr", ...row.map((cell) => make("td", cell)))),
  );
}

/** Leaves an unchanged list alone, as it may be open. @param {HTMLSelectElement} select @param {string[]} names */
function offer(select, names) {
  if ([...select.options].map((option) => option.value).join("\n") === names.join("\n")) return;
  const before = select.value;
  select.replaceChildren(...names.map((name) => new Option(name, name, false, name === before)));
}

/** @param {Fit & Partial<Level> | undefined} fit @param {string} term @param {number} t */
function coefficient(fit, term, t) {
  if (!fit?.coefficients.length) return "–";
  if (fit.unidentified.includes(term)) return "not identified";
  const interval = fit.lower?.length && fit.upper ? `${number(fit.lower[t])} to ${number(fit.upper[t])}` : "";
  return make("span", number(fit.coefficients[t]), make("small", interval));
}

/** @param {Detail} detail @param {Totals} totals */
function showDetail(detail, totals) {
  const { series, observations } = detail;
  const levels = series.quantile_regressions;
  element("title").textContent = [totals.y, ...totals.by.map((column) => series.key[column])].join(" · ");
  element("summary").textContent =
    `${whole(series.count)} records${series.window ? ` from ${series.window.start} to ${series.window.end}` : ""}. ` +
    `Here are the last ${observations.length} in the band of their forecasts; red ones fell outside it.`;
  drawTimeline(observations);
  element("response").textContent = totals.y;
  offer(predictor, series.terms.filter((term) => term !== "(intercept)"));
  element("scatter-card").hidden = predictor.length === 0;
  if (predictor.length > 0) drawScatter(detail, series.terms.indexOf(predictor.value));
  drawDistribution(detail.percentiles);
  const fits = [...levels, series.least_squares];
  fillTable("coefficients", ["Term", ...levels.map((level) => `q${level.tau}`), "Mean"],
    series.terms.map((term, t) => [term, ...fits.map((fit) => coefficient(fit, term, t))]));
  fillTable("coverage", ["Level", "Target", "Actual", "Forecast loss"],
    levels.map(({ tau, coverage, forecast_loss: loss }) => [
      `q${tau}`, percent(tau), coverage === undefined ? "–" : percent(coverage), loss === undefined ? "–" : number(loss),
    ]));
}

/** Buttons are reused, so that focus and a click in progress survive. @param {Entry[]} entries */
function showEntries(entries) {
  const list = element("entries");
  while (list.children.length > entries.length) list.lastElementChild?.remove();
  entries.forEach((entry, i) => {
    const button = /** @type {HTMLElement} */ (list.children[i] ?? list.appendChild(make("button", make("span"), make("span"))));
    const [label, share] = button.children;
    label.textContent = button.title = entry.label;
    share.textContent = `${Math.round(100 * entry.outside)}%`;
    share.classList.toggle("alarm", entry.abnormality > ABNORMAL);
    button.setAttribute("aria-current", String(entry.id === chosen));
    button.onclick = () => {
      chosen = location.hash = entry.id;
      refresh();
    };
  });
}

/** @param {Partition[]} partitions */
function troubles(partitions) {
  /** @param {string} what @param {Partition[]} some */
  const list = (what, some) => (some.length ? [`${what}: ${some.map(({ number }) => number).join(", ")}`] : []);
  return [
    ...list("Stale partitions", partitions.filter(({ stale }) => stale)),
    ...list("Records lost in partitions", partitions.filter(({ lost_messages }) => lost_messages !== "0")),
  ].join(" · ");
}

/** @param {Dashboard} data */
function show(data) {
  const { totals } = data;
  const reasons = Object.entries(totals.rejected_by_reason).map(([reason, count]) => `${whole(count)} ${reason}`);
  const rejects = reasons.length ? `Rejected: ${reasons.join(", ")}.` : "Nothing has been rejected.";
  element("totals").textContent = `${whole(totals.accepted)} accepted · ${whole(totals.rejected)} rejected`;
  element("partitions").textContent = troubles(totals.partitions);
  element("rejects").textContent = (report ? "" : "Records a second; rejected ones in red. ") + rejects;
  element("empty-rejects").textContent = rejects;
  offer(models, data.models);
  models.hidden = data.models.length < 2;
  if (modelName) models.value = modelName;
  element("layout").hidden = totals.accepted === "0";
  element("empty").hidden = totals.accepted !== "0";
  element("columns").textContent = [...new Set(data.columns)].join(", ");
  const query = modelName ? `?model=${encodeURIComponent(modelName)}` : "";
  element("how").textContent = `curl --data-binary @records.csv '${location.origin}/v1/records${query}'`;
  const detail = data.details.find(({ id }) => id === chosen) ?? data.details[0];
  if (detail) chosen = detail.id;
  const part = data.entries.length < Number(data.matches) ? `${data.entries.length} of ` : "";
  element("matches").textContent = `${part}${whole(data.matches)} series, by the share of recent records outside their forecasts`;
  showEntries(data.entries);
  if (detail) showDetail(detail, totals);
  drawRate(data.ingest);
}

/** @returns {Promise<Dashboard>} */
async function load() {
  if (report) {
    const wanted = search.value.toLowerCase();
    const entries = report.entries.filter(({ label }) => label.toLowerCase().includes(wanted));
    return { ...report, entries, matches: wanted ? String(entries.length) : report.matches };
  }
  const query = new URLSearchParams({ search: search.value, chosen, ...(modelName ? { model: modelName } : {}) });
  const response = await fetch(`v1/dashboard?${query}`, { signal: AbortSignal.timeout(10000) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

async function refresh() {
  const request = (requests += 1);
  const data = await load().catch(() => null);
  if (request !== requests) return;
  element("status").textContent = data ? (report ? "Report" : "Live") : "Reconnecting…";
  element("status").classList.toggle("alarm", !data);
  if (data) show(data);
}

async function poll() {
  try {
    if (!document.hidden || requests === 0) await refresh();
  } finally {
    if (!report) setTimeout(poll, 1000);
  }
}

search.oninput = predictor.onchange = refresh;
models.onchange = () => location.assign(`?model=${encodeURIComponent(models.value)}`);
matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
poll();
