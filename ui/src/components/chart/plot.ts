// uPlot's settings for mcpd's charts.

import uPlot from "uplot";

export interface Series {
  label: string;
  values: (number | null)[];
  /** Which of the palette's colours, or the name of another. */
  colour: number | string;
}

export interface Plotted {
  /** The start of each bucket, in milliseconds. */
  times: number[];
  bucketMs: number;
  series: Series[];
  format: (value: number) => string;
  /** For the axis, if `format` is too long for it. */
  tick?: (value: number) => string;
  /** Bars are stacked, so they suit only amounts that add up. */
  bars?: boolean;
  /** So that one outlier does not flatten the rest. */
  logarithmic?: boolean;
}

export interface PlotEvents {
  onHover: (bucket: number | null) => void;
  onPick: (bucket: number, series: number) => void;
  onDrag: (from: number, to: number) => void;
}

export const HEIGHT = 170;
const LEAST_DRAG_PX = 6;

export const colourName = (colour: number | string): string =>
  typeof colour === "number" ? `--series-${colour % 8}` : `--${colour}`;

/** What is drawn for each series: with bars, the top of its part of the stack. */
function heights({ series, bars, logarithmic }: Plotted): (number | null)[][] {
  let below: number[] = [];
  return series.map(({ values }) => {
    if (!bars) return logarithmic ? values.map((value) => value || null) : values;
    below = values.map((value, index) => (value ?? 0) + (below[index] ?? 0));
    return below;
  });
}

export function draw(element: HTMLElement, plotted: Plotted, events: PlotEvents): uPlot {
  const { times, bucketMs, series, format, tick = format, bars } = plotted;
  const style = getComputedStyle(element);
  const colour = (name: number | string): string => style.getPropertyValue(colourName(name));
  const drawn = heights(plotted);
  const axis = { stroke: colour("faint"), font: `11px ${style.fontFamily}`, ticks: { show: false } };
  const labelled = (_: uPlot, ticks: number[]): (number | null)[] =>
    ticks.map((value) => (plotted.logarithmic && !Number.isInteger(Math.log10(value)) ? null : value));
  const start = times[0] ?? 0;
  const shapes = series.map(({ colour: name }) => ({
    stroke: colour(name),
    ...(bars
      ? { fill: colour(name), width: 0, paths: uPlot.paths.bars?.({ size: [0.85, 60] }), points: { show: false } }
      : { width: 1.5, points: { show: true, size: 3, fill: colour(name) } }),
  }));
  const plot = new uPlot(
    {
      width: element.clientWidth,
      height: HEIGHT,
      ms: 1,
      padding: [10, 12, 0, 0],
      legend: { show: false },
      cursor: { y: false, points: { show: false }, drag: { setScale: false, dist: LEAST_DRAG_PX } },
      scales: {
        x: { range: [start, start + times.length * bucketMs] },
        y: plotted.logarithmic
          ? { distr: 3 }
          : { range: (_, least, most) => [Math.min(0, least), Math.max(0, most) * 1.08 || 1] },
      },
      axes: [
        { ...axis, grid: { show: false }, size: 26, space: 80, values: (_, ticks) => ticks.map(tickLabel) },
        {
          ...axis,
          grid: { stroke: colour("line"), width: 1, filter: labelled },
          filter: labelled,
          size: 56,
          values: (_, ticks) => ticks.map((value) => (value === null ? "" : tick(value))),
        },
      ],
      // The tallest first, so that each lower part of a stack is drawn over it.
      series: [{}, ...shapes.toReversed()],
      hooks: {
        setCursor: [({ cursor }) => events.onHover(cursor.idx ?? null)],
        setSelect: [
          (plot) => {
            const { left, width } = plot.select;
            if (width >= LEAST_DRAG_PX) events.onDrag(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
            plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          },
        ],
      },
    },
    [times.map((time) => time + bucketMs / 2), ...drawn.toReversed()],
    element,
  );
  // uPlot swallows the click that ends a drag.
  plot.over.addEventListener("click", ({ offsetX, offsetY }) => {
    const bucket = plot.posToIdx(offsetX);
    const value = plot.posToVal(offsetY, "y");
    const tops = drawn.map((values) => values[bucket] ?? Number.POSITIVE_INFINITY);
    const distances = tops.map((top) => Math.abs(top - value));
    events.onPick(bucket, bars ? tops.findIndex((top) => top >= value) : distances.indexOf(Math.min(...distances)));
  });
  return plot;
}

function tickLabel(time: number): string {
  const date = new Date(time);
  if (date.getSeconds()) return date.toLocaleTimeString(undefined, { hourCycle: "h23" });
  return date.getHours() || date.getMinutes()
    ? date.toLocaleTimeString(undefined, { hour: "2-digit", minute: "2-digit", hourCycle: "h23" })
    : date.toLocaleDateString(undefined, { month: "short", day: "numeric" });
}
