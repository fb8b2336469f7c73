import type { VNode } from "preact";
import type { Activity, ActivityQuery } from "../../sdk/browser.ts";
import { useLoad } from "../state/use-load.ts";
import { vault } from "../state/vault.ts";
import { Await } from "../ui/await.tsx";
import { dateTime, number, plural } from "../ui/format.ts";
import { Card } from "../ui/page.tsx";

const TICKS = 5;
const CLOCK = new Intl.DateTimeFormat("en-GB", { timeStyle: "short" });
const DAY = new Intl.DateTimeFormat("en-GB", { day: "numeric", month: "short", timeZone: "UTC" });

interface ChartProps {
  onChoose(since: string, until: string): void;
}

export function ActivityCard({ query, onChoose }: ChartProps & { query: ActivityQuery }): VNode {
  const activity = useLoad(
    (options) => vault.audit.activity(query, options),
    [query],
    () => 5000,
  );
  const total = (name: "reads" | "denials"): number =>
    activity.value?.points.reduce((sum, point) => sum + point[name], 0) ?? 0;
  const legend = activity.value && (
    <>
      <span class="legend" data-series="reads">
        {plural(total("reads"), "read")}
      </span>
      <span class="legend" data-series="denials">
        {plural(total("denials"), "denial")}
      </span>
    </>
  );
  return (
    <Card
      title="Reads and denials"
      note={`In the whole tenant, by ${query.step}. Click a bar to see its events.`}
      actions={legend}
    >
      <Await of={activity}>{(value) => <Chart activity={value} onChoose={onChoose} />}</Await>
    </Card>
  );
}

function Chart({ activity: { points, step_seconds }, onChoose }: ChartProps & { activity: Activity }): VNode {
  const top = roundUp(Math.max(...points.map(({ reads, denials }) => reads + denials), 4));
  const format = step_seconds < 86_400 ? CLOCK : DAY;
  const ticks = new Set(Array.from({ length: TICKS }, (_, tick) => Math.floor(((tick + 0.5) * points.length) / TICKS)));
  return (
    <div class="chart">
      <div class="chart-scale muted small" aria-hidden="true">
        {[top, top / 2, 0].map((count) => (
          <span key={count}>{number(count)}</span>
        ))}
      </div>
      <div class="chart-bars">
        {points.map(({ time, reads, denials }, index) => {
          const label = `${dateTime(time)}: ${plural(reads, "read")}, ${plural(denials, "denial")}`;
          const until = new Date(Date.parse(time) + step_seconds * 1000).toISOString();
          return (
            <div key={time}>
              {reads + denials > 0 && (
                <button type="button" title={label} aria-label={label} onClick={() => onChoose(time, until)}>
                  {denials > 0 && <span data-series="denials" style={{ height: `${(100 * denials) / top}%` }} />}
                  {reads > 0 && <span data-series="reads" style={{ height: `${(100 * reads) / top}%` }} />}
                </button>
              )}
              {ticks.has(index) && (
                <span class="chart-tick muted small" aria-hidden="true">
                  {format.format(new Date(time))}
                </span>
              )}
            </div>
          );
        })}
      </div>
    </div>
  );
}

/** To a number whose half is whole and easy to read. */
function roundUp(count: number): number {
  const unit = 2 * 10 ** Math.floor(Math.log10(count / 2));
  return Math.ceil(count / unit) * unit;
}
