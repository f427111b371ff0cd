/**
 * Supervised, durable teams of LLM agents that are your own async functions.
 *
 * Begin with `start` or `connect`. Methods and their options are in camelCase. The records in
 * `types` are those of the HTTP API, and keep its field names.
 */

export { ProviderError, TeamwakeError, type FailureKind } from "./errors.js";
export { connect, start, type ConnectOptions, type StartOptions } from "./open.js";
export type * as types from "./openapi.js";
export type { Budget, NewTask, Quota, Role, Schedule, Submission, Usage } from "./openapi.js";
export type { Request } from "./request.js";
export type { Runtime } from "./runtime.js";
export type { Agent, Check } from "./shift.js";
export type { Receipt, Team } from "./team.js";
export type { Tenant } from "./tenant.js";
export type { Spawned, Thread } from "./thread.js";
export type { Journal, RunningTool, Steer, Tools, Turn } from "./turn.js";
export { VERSION } from "./version.js";
export type { Approval, Question, Timer } from "./waiting.js";
