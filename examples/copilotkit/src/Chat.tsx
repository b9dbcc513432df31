import {
  CopilotChat,
  useAgent,
  useConfigureSuggestions,
  useCopilotKit,
  useFrontendTool,
  useInterrupt,
  useRenderTool,
} from "@copilotkit/react-core/v2";
import { isCard, readCard, readFailure, readPending } from "@sureloop/client";
import { useSureloopChat } from "@sureloop/client/copilotkit";
import { Asked } from "./Asked";

const suggests = new URLSearchParams(location.search).has("suggestions");

export function Chat({ threadId, token }: { threadId: string; token?: string }) {
  const { agent } = useAgent();
  const { copilotkit } = useCopilotKit();
  const { edit, regenerate } = useSureloopChat({ agent, copilotkit, token });

  useInterrupt({
    render: ({ interrupts, resolve, cancel }) => (
      <div>
        {interrupts.map((interrupt) => (
          <Asked key={interrupt.id} interrupt={interrupt} resolve={resolve} cancel={cancel} />
        ))}
      </div>
    ),
  });
  useRenderTool({
    name: "*",
    render: ({ name, toolCallId, result }) => <Result name={name} callId={toolCallId} given={result} />,
  });
  useFrontendTool({
    name: "read_page_title",
    description: "The title of the page that the user has open.",
    handler: async () => document.title,
  });
  useConfigureSuggestions(
    suggests ? { instructions: "Suggest what to do next.", available: "after-first-message" } : null,
  );

  return (
    <CopilotChat
      threadId={threadId}
      messageView={{
        assistantMessage: { onRegenerate: (message) => regenerate(message.id) },
        userMessage: {
          onEditMessage({ message }) {
            const text = prompt(
              "Edit your message",
              typeof message.content === "string" ? message.content : "",
            );
            if (text) edit(message.id, text);
          },
        },
      }}
    />
  );
}

function Result({ name, callId, given }: { name: string; callId: string; given: unknown }) {
  const { agent } = useAgent();
  const stored = agent.messages.find((message) => message.role === "tool" && message.toolCallId === callId);
  const result = stored?.metadata?.settled?.content ?? given;
  const pending = readPending(result);
  if (pending) return <p className="call">Waiting for approval: {pending.message}</p>;
  const card = readCard(result);
  if (!isCard(card, "calendar_card.v1"))
    return <p className="call">{readFailure(result)?.message ?? name}</p>;
  return (
    <article>
      <h2>{card.data.title}</h2>
      <p>{card.data.when}</p>
    </article>
  );
}
