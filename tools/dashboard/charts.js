/* global Dygraph */
/* exported element, number, drawTimeline, drawScatter, drawDistribution, drawRate */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @param {number} value */
function number(value) {
  const extreme = value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9);
  return extreme ? value.toExponential(2) : value.toLocaleString("en", { maximumSignificantDigits: 4 });
}

/** @param {string} name */
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** @param {string} name @param {number} pointSize */
const dots = (name, pointSize) => ({ color: colour(name), strokeWidth: 0, drawPoints: true, pointSize });

/** @type {Map<string, Dygraph>} */
const charts = new Map();

/**
 * Dygraphs writes labels as HTML, so none of them may be users' text.
 * @param {string} id @param {ChartRow[]} rows @param {object[]} series @param {object} [more]
 */
function draw(id, rows, series, more = {}) {
  charts.get(id)?.destroy();
  charts.delete(id);
  element(id).replaceChildren();
  if (rows.length === 0) return;
  rows.sort((a, b) => Number(a[0]) - Number(b[0]));
  const labelled = { axisLabelFormatter: number };
  const options = {
    labels: ["x", ...series.map((_, i) => `s${i}`)],
    series: Object.fromEntries(series.map((one, i) => [`s${i}`, one])),
    axes: { x: { drawGrid: false, ...(rows[0][0] instanceof Date ? {} : labelled) }, y: labelled },
    gridLineColor: colour("rule"),
    axisLineColor: colour("rule"),
    xRangePad: 6,
    yRangePad: 8,
    legend: "never",
    highlightCircleSize: 0,
    interactionModel: {},
    ...more,
  };
  charts.set(id, new Dygraph(element(id), rows, options));
}

/** @param {Observation[]} observations */
function drawTimeline(observations) {
  // Records that came in one batch share a time, and would hide each other.
  const timed = new Set(observations.map((o) => o.time)).size > Math.max(1, observations.length / 10);
  const place = (/** @type {Observation} */ o) => (timed ? Number(o.time) : o.record);
  const sorted = observations.toSorted((a, b) => place(a) - place(b));
  /** @param {CanvasRenderingContext2D} canvas @param {unknown} _ @param {Dygraph} chart */
  function underlayCallback(canvas, _, chart) {
    canvas.beginPath();
    for (const o of sorted) canvas.lineTo(...chart.toDomCoords(place(o), o.high));
    for (const o of sorted.toReversed()) canvas.lineTo(...chart.toDomCoords(place(o), o.low));
    canvas.fillStyle = colour("band");
    canvas.fill();
  }
  const rows = sorted.map((o) => [
    timed ? new Date(place(o)) : place(o), o.low, o.high, o.middle, o.outside ? null : o.y, o.outside ? o.y : null,
  ]);
  const edge = { strokeWidth: 0 };
  draw("timeline", rows, [edge, edge, { color: colour("line") }, dots("dot", 1.8), dots("alarm", 3)], { underlayCallback });
}

/** @param {Detail} detail @param {number} term */
function drawScatter({ series, observations }, term) {
  const fits = [...series.quantile_regressions, series.least_squares].map((fit) => fit?.coefficients ?? []);
  const means = series.terms.map((_, t) => observations.reduce((sum, o) => sum + o.x[t], 0) / observations.length);
  const rows = observations.map((o) => [
    o.x[term], o.outside ? null : o.y, o.outside ? o.y : null,
    ...fits.map((fit) => (fit.length ? fit.reduce((sum, b, t) => sum + b * (t === term ? o.x[t] : means[t]), 0) : null)),
  ]);
  const lines = series.quantile_regressions.map(() => ({ color: colour("line"), strokeWidth: 1.5 }));
  const mean = { color: colour("mean"), strokeWidth: 2, strokePattern: [7, 4] };
  draw("scatter", rows, [dots("dot", 1.8), dots("alarm", 3), ...lines, mean]);
}

/** @param {number[]} percentiles */
function drawDistribution(percentiles) {
  const curve = { color: colour("line"), strokeWidth: 2, fillGraph: true };
  draw("distribution", percentiles.map((value, k) => [value, k + 1]), [curve], { valueRange: [0, 100] });
}

/** The first and last seconds are not whole, and are left out. @param {Dashboard["ingest"]} ingest */
function drawRate(ingest) {
  element("rate").hidden = ingest.length === 0;
  const seconds = new Map(ingest.map((second) => [second.time, second]));
  const end = ingest.at(-1)?.time ?? 0;
  const rows = [];
  for (let time = Math.max((ingest[0]?.time ?? 0) + 1, end - 300); time < end; time += 1) {
    rows.push([new Date(1000 * time), seconds.get(time)?.accepted ?? 0, seconds.get(time)?.rejected ?? 0]);
  }
  const series = [{ color: colour("line"), fillGraph: true }, { color: colour("alarm") }];
  draw("rate", rows, series, { includeZero: true });
}
