/** The messages of the worker protocol, as far as this SDK reads them. */

import { encode } from "./arguments.js";
import { TeamwakeError } from "./errors.js";
import type * as types from "./openapi.js";

export const PROTOCOL_VERSION = 1;
export const MESSAGE_BYTES = 256 << 20;

export interface Welcome {
  link: string | null;
  received: number;
  lease_ms: number;
  unused_agents: string[];
  unused_checks: string[];
}

export interface OpenSession {
  session: number;
  provider: string;
  thread: types.ThreadContext;
  tools: types.ToolDefinition[];
}

export interface RunTurn {
  session: number;
  turn: string;
  text: string;
  envelope: types.Envelope;
  mail: types.Mail[];
  resumes: string | null;
  owed: string[];
  model: string | null;
  mode: string | null;
  permissions: types.Permissions;
  needs_plan: boolean;
}

export interface SteerTurn {
  turn: string;
  mail: types.Mail[];
  text: string;
}

export interface CallCheck {
  check: string;
  work: types.Submission;
}

type Calls<Params> = {
  [Method in keyof Params]: { id?: number; method: Method; params: Params[Method] };
}[keyof Params];

export type Call = Calls<{
  "session/open": OpenSession;
  "session/usable": { session: number };
  "session/close": { session: number };
  "turn/run": RunTurn;
  "turn/steer": SteerTurn;
  "turn/cancel": { turn: string };
  "check/call": CallCheck;
  "request/cancel": { id: number };
}>;

export interface Response {
  id: number;
  method?: undefined;
  result?: unknown;
  error?: { message: string; data: { code: string } };
}

export type Message =
  | Call
  | Response
  | Calls<{ "link/pong": { at_ms: number; received: number }; "link/end": { cause: string } }>;

export function frame(fields: object): string {
  const text = encode({ jsonrpc: "2.0", ...fields });
  // The other end would refuse it, and it would be sent again for ever.
  if (Buffer.byteLength(text) > MESSAGE_BYTES) {
    throw new TeamwakeError("limit_exceeded", `a message has at most ${MESSAGE_BYTES} bytes`);
  }
  return text;
}

export function refusal({ error }: Response): TeamwakeError | undefined {
  return error && new TeamwakeError(error.data.code, error.message);
}
