export { type History, SureloopAgent, type SureloopAgentConfig } from "./agent.js";
export {
  type Approval,
  type ApprovalChange,
  type ApprovalPage,
  type ApprovalStatus,
  Approvals,
  type Pending,
  type PendingCall,
  readPending,
  type Settled,
  type Verdict,
} from "./approvals.js";
export {
  type CalendarCard,
  type CalendarEvent,
  type CalendarList,
  type Card,
  type CardAction,
  type Failure,
  isCard,
  type KnownCard,
  readCard,
  readFailure,
  safeLink,
  type TableCard,
} from "./cards.js";
export { Gateway, type GatewayConfig, Problem } from "./gateway.js";
export { type NewSchedule, type Schedule, type SchedulePage, Schedules } from "./schedules.js";
export { nestSubagents, type Subagent, type SubagentTree, subagentsOf } from "./subagents.js";
export {
  type CallProgress,
  type Citation,
  type Feedback,
  type ThreadChange,
  type ThreadPage,
  type ThreadQuery,
  type ThreadStatus,
  type ThreadSummary,
  Threads,
  type WatchOptions,
} from "./threads.js";
