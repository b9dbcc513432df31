/** Plain assistant-ui. Nothing here knows of Sureloop but the card, the questions and staff's name. */

import {
  ActionBarPrimitive,
  ComposerPrimitive,
  ErrorPrimitive,
  MessagePrimitive,
  makeAssistantTool,
  ThreadPrimitive,
  useAuiState,
} from "@assistant-ui/react";
import { useAgUiInterrupts } from "@assistant-ui/react-ag-ui";
import { Questions } from "./Questions";
import { ToolCall } from "./ToolCall";

const ReadPageTitle = makeAssistantTool({
  toolName: "read_page_title",
  type: "frontend",
  description: "The title of the page that the user has open.",
  parameters: { type: "object", properties: {} },
  execute: async () => document.title,
});

// assistant-ui starts no run while an approval or a question waits.
const useIsFree = () => useAgUiInterrupts().length === 0;

const useIsStaffs = () => useAuiState(({ message }) => message.metadata.custom.name === "staff");
// While staff have the thread, a run ends with no answer.
const useIsBlank = () =>
  useAuiState(({ message }) => message.status?.type === "complete" && !message.content.length);

const Text = ({ text }: { text: string }) => text && <p className="text">{text}</p>;

const UserMessage = () => (
  <MessagePrimitive.Root className="message user">
    <MessagePrimitive.Parts components={{ Text }} />
    {useIsFree() && <ActionBarPrimitive.Edit>Edit</ActionBarPrimitive.Edit>}
  </MessagePrimitive.Root>
);

const EditComposer = () => (
  <ComposerPrimitive.Root>
    <ComposerPrimitive.Input aria-label="Edited message" />
    <ComposerPrimitive.Send>Save</ComposerPrimitive.Send>
  </ComposerPrimitive.Root>
);

const AssistantMessage = () => (
  <MessagePrimitive.Root className="message" hidden={useIsBlank()}>
    {useIsStaffs() && <small>Member of staff</small>}
    <MessagePrimitive.Parts components={{ Text, tools: { Fallback: ToolCall } }} />
    <MessagePrimitive.Error>
      <ErrorPrimitive.Message className="error" role="alert" />
    </MessagePrimitive.Error>
    {useIsFree() && (
      <ActionBarPrimitive.Root hideWhenRunning autohide="not-last">
        <ActionBarPrimitive.Reload>Regenerate</ActionBarPrimitive.Reload>{" "}
        <ActionBarPrimitive.FeedbackPositive>Helpful</ActionBarPrimitive.FeedbackPositive>
      </ActionBarPrimitive.Root>
    )}
  </MessagePrimitive.Root>
);

export const Chat = () => (
  <>
    <ReadPageTitle />
    <ThreadPrimitive.Messages components={{ UserMessage, EditComposer, AssistantMessage }} />
    <Questions />
    <ComposerPrimitive.Root>
      <ComposerPrimitive.Input aria-label="Message" placeholder="Book a meeting with Sam tomorrow at 3pm" />
      <ComposerPrimitive.Send>Send</ComposerPrimitive.Send>
      <ComposerPrimitive.Cancel>Stop</ComposerPrimitive.Cancel>
    </ComposerPrimitive.Root>
  </>
);
