import { clock } from "../format";
import { useNow } from "../shell/controls";
import { useWords, type Words } from "../words";

/** Only for show. The server's clock decides, so the buttons stay even if this one is wrong. */
export function TimeLeft({ until }: { until?: string }) {
  const t = useWords();
  const left = Date.parse(until ?? "") - useNow(1000);
  return !Number.isNaN(left) && <span role="timer">{inWords(left, t)}</span>;
}

function inWords(ms: number, t: Words): string {
  const minutes = Math.floor(ms / 60_000);
  if (ms <= 0) return t.expired;
  if (minutes < 10) return t.timeLeft(clock(ms));
  const parts = [
    minutes >= 60 && t.hours(Math.floor(minutes / 60)),
    minutes % 60 > 0 && t.minutes(minutes % 60),
  ];
  return t.timeLeft(parts.filter(Boolean).join(" "));
}
