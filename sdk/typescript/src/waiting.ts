/** The handles of what waits for a person or for a time. Each has the fields of its record. */

import type { Client } from "./client.js";
import type * as types from "./openapi.js";

/** A request for permission that waits for the host. */
export interface Approval extends types.Approval {
  /** Allows what it asks for, this once. */
  approve(): Promise<void>;
  /** Refuses what it asks for. */
  deny(): Promise<void>;
}

/** A question that waits for a person. */
export interface Question extends types.Question {
  /** Answers it, which wakes the thread that asked. */
  answer(text: string): Promise<void>;
  /** Wakes the thread that asked with word that it gets no answer. */
  decline(reason?: string): Promise<void>;
}

/** A reminder, or a prompt that recurs. */
export interface Timer extends types.Timer {
  /** What it has already put in an inbox stays. */
  cancel(): Promise<void>;
}

export function approval<Record extends { id: string }>(
  client: Client,
  record: Record,
): Record & Pick<Approval, "approve" | "deny"> {
  return {
    ...record,
    async approve() {
      await client.postKeyed("/v1/approvals/{id}/approve", [record.id]);
    },
    async deny() {
      await client.postKeyed("/v1/approvals/{id}/deny", [record.id]);
    },
  };
}

export function question<Record extends { id: string }>(
  client: Client,
  record: Record,
): Record & Pick<Question, "answer" | "decline"> {
  return {
    ...record,
    async answer(text) {
      await client.postKeyed("/v1/questions/{id}/answer", [record.id], { text });
    },
    async decline(reason) {
      await client.postKeyed("/v1/questions/{id}/decline", [record.id], { reason });
    },
  };
}

export function timer<Record extends { id: string }>(
  client: Client,
  record: Record,
): Record & Pick<Timer, "cancel"> {
  return {
    ...record,
    async cancel() {
      await client.postKeyed("/v1/timers/{id}/cancel", [record.id]);
    },
  };
}
