import {
  CalendarClock,
  CircleUserRound,
  Headset,
  Inbox,
  Languages,
  LogOut,
  Plus,
  ShieldCheck,
  SunMoon,
} from "lucide-react";
import { useAccess } from "../api";
import { useInbox } from "../inbox/inbox";
import { type Preferences, usePreferences } from "../preferences";
import { pathOf, useRoute } from "../router";
import { signOut, useSession } from "../session";
import { useWords } from "../words";
import { ActAs } from "./ActAs";
import { IconButton, Mark } from "./controls";
import { ThreadList } from "./ThreadList";

export function Sidebar({ onLeave }: { onLeave: () => void }) {
  const t = useWords();
  return (
    <nav className="sidebar" aria-label={t.chats}>
      <p className="brand">
        <Mark />
        Sureloop
      </p>
      <a className="button new" href="/" onClick={onLeave}>
        <Plus />
        {t.newChat}
      </a>
      <ThreadList onLeave={onLeave} />
      <Places onLeave={onLeave} />
      <Settings />
    </nav>
  );
}

const PLACES = [
  ["approvals", Inbox],
  ["staff", Headset],
  ["schedules", CalendarClock],
  ["account", CircleUserRound],
  ["admin", ShieldCheck],
] as const;

function Places({ onLeave }: { onLeave: () => void }) {
  const t = useWords();
  const open = useRoute((route) => route.page);
  const status = useSession((session) => session.status);
  const { count, more } = useInbox((inbox) => inbox.waiting);
  return (
    <div className="places">
      {PLACES.filter(([page]) => (page !== "admin" && page !== "staff") || status?.[page]).map(
        ([page, Icon]) => (
          <a
            key={page}
            href={pathOf({ page, id: "" })}
            aria-current={page === open ? "page" : undefined}
            onClick={onLeave}
          >
            <Icon />
            {t.pages[page]}
            {page === "approvals" && count > 0 && (
              <span className="tag waiting">{`${count}${more ? "+" : ""}`}</span>
            )}
          </a>
        ),
      )}
      {status?.tokens === false && <ActAs />}
    </div>
  );
}

function Settings() {
  const t = useWords();
  const { language, theme } = usePreferences();
  const signedIn = useAccess((access) => Boolean(access.token && !access.token.startsWith("dev:")));
  const choose = (key: keyof Preferences) => (event: { target: { value: string } }) =>
    usePreferences.setState({ [key]: event.target.value });
  return (
    <div className="settings">
      <label className="picker">
        <Languages />
        <select aria-label={t.language} title={t.language} value={language} onChange={choose("language")}>
          <option value="auto">{t.auto}</option>
          <option value="en" lang="en">
            English
          </option>
          <option value="zh" lang="zh-CN">
            中文
          </option>
        </select>
      </label>
      <label className="picker">
        <SunMoon />
        <select aria-label={t.theme} title={t.theme} value={theme} onChange={choose("theme")}>
          {(["auto", "light", "dark"] as const).map((name) => (
            <option key={name} value={name}>
              {t[name]}
            </option>
          ))}
        </select>
      </label>
      {signedIn && (
        <IconButton label={t.signOut} onClick={signOut}>
          <LogOut />
        </IconButton>
      )}
    </div>
  );
}
