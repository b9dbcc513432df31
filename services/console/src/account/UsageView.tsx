import { ChevronRight } from "lucide-react";
import type { ReactNode } from "react";
import type { Spent, UsageReport } from "../api";
import { count, day, dollars } from "../format";
import { Rows } from "../shell/Rows";
import { useWords, type Words } from "../words";

const DAYS = 30;
const DAY_MS = 86_400_000;

export function UsageView({ usage }: { usage: UsageReport }) {
  const t = useWords();
  const { quota, days = [] } = usage;
  return (
    <>
      <dl className="figures">
        <Figure name={t.inputTokens}>{count(usage.inputTokens)}</Figure>
        <Figure name={t.outputTokens}>{count(usage.outputTokens)}</Figure>
        <Figure name={t.cost}>
          {usage.cost === null ? t.unknown : dollars(usage.cost)}
          {usage.cost === null && (
            <small>{t.unpriced(usage.knownCost ? dollars(usage.knownCost) : "")}</small>
          )}
        </Figure>
      </dl>
      {quota && (
        <label className={quota.usedToday >= quota.tokensPerDay ? "quota full" : "quota"}>
          {t.quotaUsed(count(quota.usedToday), count(quota.tokensPerDay))}
          <progress value={quota.tokensPerDay ? quota.usedToday / quota.tokensPerDay : 1} />
        </label>
      )}
      {days.length > 0 && (
        <>
          <Chart days={days} />
          <details className="step">
            <summary>
              {t.asTable}
              <ChevronRight className="chevron" />
            </summary>
            <Rows
              label={t.tokensByDay}
              items={days}
              columns={[{ name: t.groups.day, cell: (it) => day(it.day) }, ...spentColumns(t)]}
            />
          </details>
        </>
      )}
    </>
  );
}

export const spentColumns = (t: Words) => [
  { name: t.inputTokens, number: true, cell: (it: Spent) => count(it.inputTokens) },
  { name: t.outputTokens, number: true, cell: (it: Spent) => count(it.outputTokens) },
  { name: t.cost, number: true, cell: (it: Spent) => costOf(it, t) },
];

const costOf = ({ cost, knownCost }: Spent, t: Words) =>
  cost !== null ? dollars(cost) : knownCost ? t.atLeast(dollars(knownCost)) : t.unknown;

function Figure({ name, children }: { name: string; children: ReactNode }) {
  return (
    <div>
      <dt className="eyebrow">{name}</dt>
      <dd>{children}</dd>
    </div>
  );
}

/** A screen reader has the table instead. */
function Chart({ days }: Pick<UsageReport, "days">) {
  const t = useWords();
  const spent = new Map(days.map((it) => [it.day, it]));
  // This clock may be behind the server's.
  const end = Math.max(Date.now(), ...days.map((it) => Date.parse(it.day)));
  const dates = Array.from({ length: DAYS }, (_, place) =>
    new Date(end - (DAYS - 1 - place) * DAY_MS).toISOString().slice(0, 10),
  );
  const totalOf = (it?: Spent) => (it ? it.inputTokens + it.outputTokens : 0);
  const most = Math.max(1, ...dates.map((date) => totalOf(spent.get(date))));
  return (
    <figure className="chart">
      <figcaption className="row">
        <b className="grow">{t.tokensByDay}</b>
        <span className="input">{t.inputTokens}</span>
        <span className="output">{t.outputTokens}</span>
      </figcaption>
      <div aria-hidden>
        <small>{count(most)}</small>
        <div className="bars">
          {dates.map((date) => {
            const it = spent.get(date);
            const height = (tokens = 0) => (tokens ? `max(2px, ${(100 * tokens) / most}%)` : 0);
            const facts = it
              ? ` · ${t.tokens(it.inputTokens, it.outputTokens)} · ${t.cost}: ${costOf(it, t)}`
              : "";
            return (
              <div key={date} title={day(date) + facts}>
                <i className="output" style={{ height: height(it?.outputTokens) }} />
                <i className="input" style={{ height: height(it?.inputTokens) }} />
              </div>
            );
          })}
        </div>
        <p className="axis">
          {[0, DAYS / 2, DAYS - 1].map((place) => (
            <small key={place}>{day(dates[place] as string)}</small>
          ))}
        </p>
      </div>
    </figure>
  );
}
