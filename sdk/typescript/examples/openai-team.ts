/**
 * A team of agents on OpenAI's API, whose conversations survive a crash. It reads OPENAI_API_KEY.
 *
 *     npx tsx openai-team.ts "Have one critic argue for tabs and one for spaces, then decide."
 */

import { createHash } from "node:crypto";

import OpenAI from "openai";
import { ProviderError, start, TeamwakeError, type Turn } from "teamwake";

type Message = OpenAI.ChatCompletionMessageParam;

const client = new OpenAI();

async function gpt(turn: Turn): Promise<string> {
  const messages = await turn.journal.read<Message>();
  const add = async (message: Message): Promise<void> => {
    messages.push(message);
    await turn.journal.append(message);
  };
  const runTools = async (): Promise<void> => {
    for (const call of unanswered(messages)) {
      await add({ role: "tool", tool_call_id: call.id, content: await runTool(turn, call) });
    }
  };

  // A crash may have come between the model's last calls and their results.
  await runTools();
  await add({ role: "user", content: turn.text });
  for (;;) {
    const { choices, usage } = await askModel(turn, messages);
    const { content, tool_calls } = choices[0]?.message ?? {};
    const [input_tokens, output_tokens] = [
      usage?.prompt_tokens ?? 0,
      usage?.completion_tokens ?? 0,
    ];
    turn.report({ text: content ?? "", usage: { input_tokens, output_tokens, cost: 0 } });
    await add({ role: "assistant", content: content ?? "", tool_calls });
    if (!tool_calls?.length) return content ?? "";
    await runTools();
  }
}

async function askModel(turn: Turn, messages: Message[]): Promise<OpenAI.ChatCompletion> {
  const tools = turn.tools.definitions.map(({ name, description, input_schema }) => ({
    type: "function" as const,
    function: { name, description, parameters: input_schema },
  }));
  try {
    const model = turn.model ?? "gpt-5";
    return await client.chat.completions.create(
      { model, messages, tools },
      { signal: turn.signal },
    );
  } catch (cause) {
    if (cause instanceof OpenAI.RateLimitError) throw ProviderError.rateLimited(cause.message);
    if (cause instanceof OpenAI.AuthenticationError) throw ProviderError.fatal(cause.message);
    throw cause;
  }
}

function unanswered(messages: Message[]): OpenAI.ChatCompletionMessageFunctionToolCall[] {
  const at = messages.findLastIndex((message) => message.role !== "tool");
  const [last, answered] = [messages[at], messages.length - at - 1];
  const calls = last?.role === "assistant" ? (last.tool_calls ?? []) : [];
  return calls.filter((call) => call.type === "function").slice(answered);
}

/** With its key, no call has its effect twice. */
async function runTool(
  turn: Turn,
  { id, function: tool }: OpenAI.ChatCompletionMessageFunctionToolCall,
): Promise<string> {
  try {
    return JSON.stringify(await turn.tools.call(tool.name, tool.arguments, { key: id }));
  } catch (error) {
    // A refusal tells the model what to do instead.
    if (error instanceof TeamwakeError) return `Error: ${error.message}`;
    throw error;
  }
}

const job = process.argv.slice(2).join(" ");
const runtime = await start({
  dataDir: "state",
  agents: { lead: gpt },
  roles: {
    // Nobody here would answer a question.
    lead: { deny_tools: ["host_ask"] },
    critic: { based_on: "lead", description: "Argues one side", may_spawn: [] },
  },
});
try {
  // With these keys, a second run after a crash finds the same job, and it goes on.
  const key = createHash("sha256").update(job).digest("hex");
  const lead = await runtime.createThread("lead", { key });
  const { status, text } = await (await lead.prompt(job, { key })).outcome();
  console.log(`${status}: ${text}`);
} finally {
  await runtime.close();
}
