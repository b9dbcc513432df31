/** Hearing of what this user does in other tabs and on other devices, and of approvals that they may decide. */

import { threads } from "./api";
import { callProgressed, threadChanged } from "./chat/conversations";
import { refreshInbox } from "./inbox/inbox";
import { useRoute } from "./router";
import { refreshSchedules } from "./schedules/schedules";
import { refreshOffer } from "./session";
import { refreshList } from "./thread-list";

/** Until the returned function is called. */
export function followChanges(): () => void {
  let stop: (() => void) | undefined;
  const catchUp = () => {
    refreshList();
    refreshInbox();
    refreshSchedules();
    threadChanged(useRoute.getState().id);
  };
  // A browser has six connections for each server, so a tab that is out of view gives its own back.
  const follow = () => {
    stop?.();
    if (document.hidden) return;
    stop = threads.watch(
      ({ threadId, status }) => {
        refreshList();
        // A run may have come from a schedule, or have set one.
        refreshSchedules();
        threadChanged(threadId, status === "deleted");
      },
      {
        onReady: catchUp,
        onApproval: refreshInbox,
        onProgress: callProgressed,
        // The server may have come back with other agents and tools.
        onConnection(connected) {
          refreshOffer();
          if (connected) catchUp();
        },
        onError: refreshOffer,
      },
    );
  };
  follow();
  document.addEventListener("visibilitychange", follow);
  return () => {
    stop?.();
    document.removeEventListener("visibilitychange", follow);
  };
}
