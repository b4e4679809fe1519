// The JSON of proto/tauline/v1/dashboard.proto, as far as the page reads it.
interface Fit { coefficients: number[]; unidentified: string[] }
interface Level extends Fit {
  tau: number; lower: number[]; upper: number[]; coverage?: number; forecast_loss?: number;
}
interface Series {
  key: Record<string, string>; count: string; terms: string[]; quantile_regressions: Level[];
  least_squares?: Fit; window?: { start: string; end: string };
}
interface Observation {
  record: number; time?: number; y: number; low: number; middle: number; high: number;
  outside: boolean; x: number[];
}
interface Detail { id: string; series: Series; observations: Observation[]; percentiles: number[] }
interface Entry { id: string; label: string; outside: number; abnormality: number }
interface Partition { number: number; stale: boolean; lost_messages: string }
interface Totals {
  accepted: string; rejected: string; rejected_by_reason: Record<string, string>; y: string; by: string[];
  partitions: Partition[];
}
interface Dashboard {
  totals: Totals; entries: Entry[]; matches: string; details: Detail[]; models: string[];
  columns: string[]; ingest: { time: number; accepted: number; rejected: number }[];
}

type ChartRow = (number | Date | null)[];
declare class Dygraph {
  constructor(element: HTMLElement, rows: ChartRow[], options: object);
  destroy(): void;
  toDomCoords(x: number, y: number): [number, number];
}
