import { type KeyboardEvent, type ReactNode, useEffect, useEffectEvent, useRef, useState } from "react";
import type uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { localTime, NONE } from "../../lib/format";
import { useSetParams } from "../../lib/params";
import { useTheme } from "../../lib/theme";
import { colourName, draw, HEIGHT, type Plotted } from "./plot";

interface Props {
  title: string;
  plotted: Plotted;
  /** `series` is -1 when none was meant. */
  onPick: (window: { from: string; to: string }, series: number) => void;
}

const instant = (ms: number): string => new Date(Math.round(ms)).toISOString();

/** Dragging narrows the page's time. A click, or the arrow keys and Enter, picks a bucket. */
export function Chart({ title, plotted, onPick }: Props): ReactNode {
  const { times, bucketMs, series, format } = plotted;
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [hovered, setHovered] = useState<number | null>(null);
  const setParams = useSetParams();
  const theme = useTheme();

  const pick = (bucket: number, series: number): void => {
    const start = times[bucket];
    if (start !== undefined) onPick({ from: instant(start), to: instant(start + bucketMs) }, series);
  };
  const onClick = useEffectEvent(pick);
  // biome-ignore lint/correctness/useExhaustiveDependencies: a canvas must be drawn again in a new theme's colours.
  useEffect(() => {
    const element = box.current;
    if (!element) return;
    const drawn = draw(element, plotted, {
      onHover: setHovered,
      onPick: onClick,
      onDrag: (from, to) => setParams({ from: instant(from), to: instant(to) }),
    });
    plot.current = drawn;
    const observer = new ResizeObserver(() => drawn.setSize({ width: element.clientWidth, height: HEIGHT }));
    observer.observe(element);
    return () => {
      observer.disconnect();
      drawn.destroy();
    };
  }, [plotted, theme, setParams]);

  const onKeyDown = ({ key }: KeyboardEvent): void => {
    const step = { ArrowLeft: -1, ArrowRight: 1 }[key];
    const next = step && times[(hovered ?? times.length) + step];
    if (next) plot.current?.setCursor({ left: plot.current.valToPos(next + bucketMs / 2, "x"), top: 0 });
    if (key === "Enter" && hovered !== null) pick(hovered, -1);
  };
  const time = hovered === null ? undefined : times[hovered];
  return (
    <figure className="card chart">
      <figcaption>
        <h2>{title}</h2>
        <span className="faint">{time !== undefined && localTime(time, bucketMs < 60_000 ? "second" : "minute")}</span>
      </figcaption>
      <div
        ref={box}
        className="plot"
        role="slider"
        tabIndex={0}
        aria-label={title}
        aria-valuemax={times.length - 1}
        aria-valuenow={hovered ?? times.length - 1}
        aria-valuetext={time === undefined ? undefined : localTime(time)}
        onKeyDown={onKeyDown}
      />
      <ul className="legend">
        {series.map(({ label, colour, values }) => {
          const value = hovered === null ? undefined : values[hovered];
          return (
            <li key={label}>
              <i style={{ background: `var(${colourName(colour)})` }} />
              <span className="clip">{label}</span>
              {value !== undefined && <b>{value === null ? NONE : format(value)}</b>}
            </li>
          );
        })}
      </ul>
    </figure>
  );
}
