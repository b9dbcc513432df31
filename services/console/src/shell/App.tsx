import { Menu } from "lucide-react";
import { useEffect, useState } from "react";
import { AccountPage } from "../account/AccountPage";
import { AdminPage } from "../admin/AdminPage";
import { useAccess } from "../api";
import { EventPage } from "../cards/EventPage";
import { followChanges } from "../changes";
import { Chat } from "../chat/Chat";
import { conversationOf, sendLeftovers } from "../chat/conversations";
import { InboxPage } from "../inbox/InboxPage";
import { useInbox } from "../inbox/inbox";
import { Inspector } from "../inspector/Inspector";
import { useRoute } from "../router";
import { SchedulesPage } from "../schedules/SchedulesPage";
import { useSession } from "../session";
import { StaffPage } from "../staff/StaffPage";
import { inTab } from "../storage";
import { useWords } from "../words";
import { Dialog, Fallback, IconButton, Notice, useMedia } from "./controls";
import { Connecting, Shut, SignIn } from "./FirstRun";
import { Sidebar } from "./Sidebar";

const PAGES = {
  event: EventPage,
  approvals: InboxPage,
  schedules: SchedulesPage,
  account: AccountPage,
  staff: StaffPage,
  admin: AdminPage,
};

export function App() {
  const refusal = useAccess((access) => access.refusal);
  const ready = useSession((session) => session.ready);
  if (refusal === "suspended" || refusal === "erasing" || refusal === "erased") return <Shut why={refusal} />;
  if (refusal) return <SignIn refusal={refusal} />;
  return ready ? <Workspace /> : <Connecting />;
}

/** Where there is no room beside the chat, the list and the inspector are drawers over it. */
function Workspace() {
  const t = useWords();
  const route = useRoute();
  const roomForList = useMedia("(min-width: 860px)");
  const roomForInspector = useMedia("(min-width: 1180px)");
  const isNeeded = useInbox(({ waiting }) => waiting.count > 0);
  const [listing, setListing] = useState(false);
  const [inspecting, setInspecting] = useState(() => roomForInspector && inTab.get("inspecting") === true);
  const inspect = (open: boolean) => {
    inTab.set("inspecting", open);
    setInspecting(open);
  };

  useEffect(sendLeftovers, []);
  useEffect(followChanges, []);

  const conversation = route.page === "chat" && conversationOf(route.id);
  const Other = route.page !== "chat" && PAGES[route.page];
  const sidebar = <Sidebar onLeave={() => setListing(false)} />;
  const inspector = conversation && inspecting && (
    <Inspector conversation={conversation} onClose={() => inspect(false)} />
  );
  const menu = !roomForList && (
    <IconButton label={t.chats} className="menu" onClick={() => setListing(true)}>
      <Menu />
      {isNeeded && <i className="dot waiting" />}
    </IconButton>
  );

  return (
    <div className="workspace">
      {conversation && (
        <a className="skip button" href="#message">
          {t.skip}
        </a>
      )}
      {roomForList
        ? sidebar
        : listing && (
            <Dialog label={t.chats} className="drawer left" onClose={() => setListing(false)}>
              {sidebar}
            </Dialog>
          )}
      <main>
        <Fallback key={route.page + route.id} instead={<Notice tone="bad">{t.crashed}</Notice>}>
          {conversation ? (
            <Chat
              conversation={conversation}
              menu={menu}
              inspecting={inspecting}
              onInspect={() => inspect(!inspecting)}
            />
          ) : (
            Other && <Other id={route.id} menu={menu} />
          )}
        </Fallback>
      </main>
      {roomForInspector
        ? inspector
        : inspector && (
            <Dialog label={t.inspector} className="drawer right" onClose={() => inspect(false)}>
              {inspector}
            </Dialog>
          )}
    </div>
  );
}
